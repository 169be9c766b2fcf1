"""Convolution and InnerProduct."""

import math
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError


def pair(both: Sequence[int], height: int, width: int, default: int) -> tuple[int, int]:
    """Read a size that is given once, once for each axis, or as `_h` and `_w`."""
    if len(both) > 2 or (both and (height or width)):
        raise VtlError("give each size once, or for height and width")
    if height or width:
        return height, width
    return (both[0], both[-1]) if both else (default, default)


def _space_to_depth(
    x: Tensor, weights: Tensor, bias: Tensor | None, stride: int, pad: tuple[int, int]
) -> Tensor:
    """The same strided convolution at stride 1 on more channels, which fills the matrix units."""
    taps = [-(-side // stride) for side in weights.shape[2:]]
    sides = [
        ((side + 2 * margin - kernel) // stride + tap) * stride
        for side, margin, kernel, tap in zip(x.shape[2:], pad, weights.shape[2:], taps, strict=True)
    ]

    def fold(image: Tensor, height: int, width: int, top: int = 0, left: int = 0) -> Tensor:
        right, bottom = width - left - image.shape[3], height - top - image.shape[2]
        image = F.pad(image, (left, right, top, bottom))
        cells = image.reshape(*image.shape[:2], height // stride, stride, width // stride, stride)
        return cells.permute(0, 2, 4, 1, 3, 5).flatten(3).permute(0, 3, 1, 2)

    folded_weights = fold(weights, taps[0] * stride, taps[1] * stride)
    return F.conv2d(fold(x, sides[0], sides[1], *pad), folded_weights, bias)


@layer("Convolution")
def convolution(setup: Setup) -> Forward:
    """Convolve each bottom with the same learned filters."""
    p, channels = setup.layer.convolution_param, setup.shapes[0][1]
    kernel = pair(p.kernel_size, p.kernel_h, p.kernel_w, 0)
    stride, pad = pair(p.stride, p.stride_h, p.stride_w, 1), pair(p.pad, p.pad_h, p.pad_w, 0)
    dilation = pair(p.dilation, 0, 0, 1)
    if len(setup.shapes[0]) != 4 or not all((*kernel, p.num_output, p.group)):
        raise VtlError("needs an input of four axes, num_output and kernel_size")
    weights = setup.blob((p.num_output, channels // p.group, *kernel), p.weight_filler)
    bias = setup.blob([p.num_output], p.bias_filler) if p.bias_term else None
    groups = p.group
    is_thin = channels <= 4 and groups == 1 and dilation == (1, 1) and stride[0] == stride[1] > 1
    if is_thin and weights.is_cuda:
        return lambda *xs: [_space_to_depth(x, weights, bias, stride[0], pad) for x in xs]
    return lambda *xs: [F.conv2d(x, weights, bias, stride, pad, dilation, groups) for x in xs]


@layer("InnerProduct")
def inner_product(setup: Setup) -> Forward:
    """Connect each output to all values from `axis` on."""
    p = setup.layer.inner_product_param
    axis, transposed = setup.axis(p.axis), p.transpose
    if not p.num_output:
        raise VtlError("needs num_output")
    shape = (p.num_output, math.prod(setup.shapes[0][axis:]))
    weights = setup.blob(shape[::-1] if transposed else shape, p.weight_filler)
    bias = setup.blob([p.num_output], p.bias_filler) if p.bias_term else None
    return lambda x: F.linear(x.flatten(axis), weights.T if transposed else weights, bias)
