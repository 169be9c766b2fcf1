"""Pooling."""

import math

import torch.nn.functional as F

from vtl.engines.torch.layers.convolution import pair
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError


@layer("Pooling")
def pooling(setup: Setup) -> Forward:
    """Take each window's maximum or mean. Unlike PyTorch, Caffe keeps a last, partial window."""
    p, sides = setup.layer.pooling_param, setup.shapes[0][2:]
    if p.pool == p.STOCHASTIC or len(setup.layer.top) > 1:
        raise VtlError("the torch engine has neither STOCHASTIC pooling nor a mask as second top")
    is_max = p.pool == p.MAX
    if p.global_pooling:
        return lambda x: F.adaptive_max_pool2d(x, 1) if is_max else x.mean((2, 3), keepdim=True)
    kernel = pair([p.kernel_size] if p.HasField("kernel_size") else [], p.kernel_h, p.kernel_w, 0)
    stride = pair([p.stride] if p.HasField("stride") else [], p.stride_h, p.stride_w, 1)
    pad = pair([p.pad] if p.HasField("pad") else [], p.pad_h, p.pad_w, 0)
    outputs = []
    for side, window, step, margin in zip(sides, kernel, stride, pad, strict=True):
        count = math.ceil((side + 2 * margin - window) / step) + 1
        outside = (count - 1) * step >= side + margin
        if window <= margin or (outside and not any(pad)):
            raise VtlError("a pooling window lies wholly outside its input")
        outputs.append(count - 1 if outside else count)
    pool = F.max_pool2d if is_max else F.avg_pool2d
    if all(2 * margin <= window for margin, window in zip(pad, kernel, strict=True)):
        return lambda x: pool(x, kernel, stride, pad, ceil_mode=True)
    margins, outer = (pad[1], pad[1], pad[0], pad[0]), -math.inf if is_max else 0.0
    inside = (..., slice(outputs[0]), slice(outputs[1]))
    return lambda x: pool(F.pad(x, margins, value=outer), kernel, stride, ceil_mode=True)[inside]
