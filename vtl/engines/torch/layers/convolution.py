"""Layers with blobs."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.distributed import SumOverTeam
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb


def pair(both: Sequence[int], height: int, width: int, default: int) -> tuple[int, int]:
    """Caffe's three ways to give a size: once, once for each axis, or as `_h` and `_w`."""
    if len(both) > 2 or (both and (height or width)):
        raise VtlError("give each size once, or for height and width")
    return (
        (height, width) if height or width else (both[0], both[-1]) if both else (default, default)
    )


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
        image = F.pad(
            image, (left, width - left - image.shape[3], top, height - top - image.shape[2])
        )
        cells = image.reshape(*image.shape[:2], height // stride, stride, width // stride, stride)
        return cells.permute(0, 2, 4, 1, 3, 5).flatten(3).permute(0, 3, 1, 2)

    return F.conv2d(
        fold(x, sides[0], sides[1], *pad), fold(weights, taps[0] * stride, taps[1] * stride), bias
    )


@layer("Convolution")
def convolution(setup: Setup) -> Forward:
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
    p = setup.layer.inner_product_param
    axis, transposed = setup.axis(p.axis), p.transpose
    if not p.num_output:
        raise VtlError("needs num_output")
    shape = (p.num_output, math.prod(setup.shapes[0][axis:]))
    weights = setup.blob(shape[::-1] if transposed else shape, p.weight_filler)
    bias = setup.blob([p.num_output], p.bias_filler) if p.bias_term else None
    return lambda x: F.linear(x.flatten(axis), weights.T if transposed else weights, bias)


def _along(values: Tensor, axis: int, x: Tensor) -> Tensor:
    return (
        values.reshape(*values.shape, *[1] * (x.ndim - axis - values.ndim))
        if values.ndim
        else values
    )


@layer("Scale")
def scale(setup: Setup) -> Forward:
    p = setup.layer.scale_param
    axis = setup.axis(p.axis)
    if len(setup.shapes) == 1:
        shape = setup.shapes[0][axis : None if p.num_axes < 0 else axis + p.num_axes]
        own = setup.blob(shape, p.filler if p.HasField("filler") else pb.FillerParameter(value=1))
    else:
        shape, own = setup.shapes[1], None
    bias = setup.blob(shape, p.bias_filler) if p.bias_term else None

    def forward(x: Tensor, factor: Tensor | None = own) -> Tensor:
        assert factor is not None
        factor = _along(factor, axis, x).to(x.dtype)
        return (
            x * factor
            if bias is None
            else torch.addcmul(_along(bias, axis, x).to(x.dtype), x, factor)
        )

    return forward


@layer("PReLU")
def prelu(setup: Setup) -> Forward:
    p = setup.layer.prelu_param
    shape = () if p.channel_shared else setup.shapes[0][1:2]
    slope = setup.blob(shape, p.filler if p.HasField("filler") else pb.FillerParameter(value=0.25))
    return lambda x: F.prelu(x, slope.reshape(-1).to(x.dtype))


@layer("BatchNorm")
def batch_norm(setup: Setup) -> Forward:
    """Caffe keeps decayed sums of the statistics, and the sum of their weights."""
    p, processes = setup.layer.batch_norm_param, setup.processes
    means, variances = (setup.blob(setup.shapes[0][1:2], fixed=True) for _ in range(2))
    weight = setup.blob([1], fixed=True)
    eps, decay = p.eps, p.moving_average_fraction

    def stored(x: Tensor) -> Tensor:
        share = torch.where(weight == 0, 0, 1 / weight).detach()
        return F.batch_norm(x, means.detach() * share, variances.detach() * share, eps=eps)

    def average(values: Tensor) -> Tensor:
        local = values.mean([0, *range(2, values.ndim)])
        return local if processes == 1 else SumOverTeam.apply(local) / processes

    def of_batch(x: Tensor) -> Tensor:
        mean = average(x.float())
        centred = x - _along(mean, 1, x)
        variance = average(centred.square())
        count = processes * x.numel() // len(mean)
        with torch.no_grad():
            weight.mul_(decay).add_(1)
            means.mul_(decay).add_(mean)
            variances.mul_(decay).add_(variance, alpha=count / max(count - 1, 1))
        return (centred * _along((variance + eps).rsqrt(), 1, x)).to(x.dtype)

    return (
        stored
        if (p.use_global_stats if p.HasField("use_global_stats") else not setup.training)
        else of_batch
    )
