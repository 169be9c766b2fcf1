"""Layers without blobs that compute."""

import math
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.convolution import pair
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError


@layer("ReLU")
def relu(setup: Setup) -> Forward:
    if slope := setup.layer.relu_param.negative_slope:
        return lambda x: F.leaky_relu(x, slope)
    return torch.relu_ if setup.may_overwrite else torch.relu


@layer("Sigmoid")
def sigmoid(setup: Setup) -> Forward:
    return torch.sigmoid_ if setup.may_overwrite else torch.sigmoid


@layer("TanH")
def tanh(setup: Setup) -> Forward:
    return torch.tanh_ if setup.may_overwrite else torch.tanh


@layer("Power")
def power(setup: Setup) -> Forward:
    p = setup.layer.power_param
    exponent, scale, shift = p.power, p.scale, p.shift

    offset = torch.tensor(shift, device=setup.parameters.device)

    def forward(x: Tensor) -> Tensor:
        base = torch.add(offset, x, alpha=scale)
        return base if exponent == 1 else base.pow_(exponent)

    return forward


@layer("Softmax")
def softmax(setup: Setup) -> Forward:
    axis = setup.axis(setup.layer.softmax_param.axis)
    return lambda x: x.float().softmax(axis)


@layer("Dropout")
def dropout(setup: Setup) -> Forward:
    ratio, training = setup.layer.dropout_param.dropout_ratio, setup.training
    return lambda x: F.dropout(x, ratio) if training else x


@layer("Eltwise")
def eltwise(setup: Setup) -> Forward:
    p, count = setup.layer.eltwise_param, len(setup.shapes)
    if count < 2 or len(set(setup.shapes)) > 1 or len(p.coeff) not in (0, count):
        raise VtlError("needs two or more bottoms of one shape, and a coeff for each or for none")
    if p.operation == p.PROD:
        if p.coeff:
            raise VtlError("a product takes no coeff")
        return lambda *xs: reduce(torch.mul, xs)
    if p.operation == p.MAX:  # on a tie, Caffe favours the second bottom and then the earlier
        return lambda a, b, *rest: reduce(
            lambda best, x: torch.where(x > best, x, best), (b, a, *rest)
        )
    first, *others = list(p.coeff) or [1.0] * count

    def weighted_sum(total: Tensor, *xs: Tensor) -> Tensor:
        total = total if first == 1 else first * total
        for coefficient, x in zip(others, xs, strict=True):
            total = torch.add(total, x, alpha=coefficient)
        return total

    return weighted_sum


@layer("LRN")
def lrn(setup: Setup) -> Forward:
    p, channels = setup.layer.lrn_param, setup.shapes[0][1]
    size, alpha, beta, k, reach = p.local_size, p.alpha, p.beta, p.k, p.local_size // 2
    if size % 2 == 0:
        raise VtlError("local_size must be odd")
    if p.norm_region == p.WITHIN_CHANNEL:  # here Caffe ignores k
        return lambda x: x * (1 + alpha * F.avg_pool2d(x * x, size, 1, reach)) ** -beta

    def across(x: Tensor) -> Tensor:
        if reach >= channels - 1:
            energy = (x * x).sum(1, keepdim=True)
        else:
            squares = F.pad(x * x, (0, 0, 0, 0, reach, reach))
            energy = reduce(torch.add, [squares[:, i : i + channels] for i in range(size)])
        return x * ((k + alpha / size * energy) ** -beta).to(x.dtype)

    return across


@layer("Pooling")
def pooling(setup: Setup) -> Forward:
    p, sides = setup.layer.pooling_param, setup.shapes[0][2:]
    if p.pool == p.STOCHASTIC or len(setup.layer.top) > 1:
        raise VtlError("the torch engine has neither STOCHASTIC pooling nor a mask as second top")
    is_max = p.pool == p.MAX
    if p.global_pooling:
        return lambda x: F.adaptive_max_pool2d(x, 1) if is_max else x.mean((2, 3), keepdim=True)
    kernel = pair([p.kernel_size] * p.HasField("kernel_size"), p.kernel_h, p.kernel_w, 0)
    stride = pair([p.stride] * p.HasField("stride"), p.stride_h, p.stride_w, 1)
    pad = pair([p.pad] * p.HasField("pad"), p.pad_h, p.pad_w, 0)
    outputs = []
    for side, window, step, margin in zip(sides, kernel, stride, pad, strict=True):
        count = math.ceil((side + 2 * margin - window) / step) + 1
        outside = (count - 1) * step >= side + margin
        if window <= margin or (outside and not any(pad)):
            raise VtlError("a pooling window lies wholly outside its input")
        outputs.append(count - outside)
    pool = F.max_pool2d if is_max else F.avg_pool2d
    if all(2 * margin <= window for margin, window in zip(pad, kernel, strict=True)):
        return lambda x: pool(x, kernel, stride, pad, ceil_mode=True)
    margins, outer = (pad[1], pad[1], pad[0], pad[0]), -math.inf if is_max else 0.0
    return lambda x: pool(F.pad(x, margins, value=outer), kernel, stride, ceil_mode=True)[
        ..., : outputs[0], : outputs[1]
    ]
