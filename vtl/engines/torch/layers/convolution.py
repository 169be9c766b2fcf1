"""Convolution and its relatives, over any number of axes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers import kernels
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError

Sizes = tuple[int, ...]


class Window(NamedTuple):
    """A convolution's sizes along each spatial axis."""

    kernel: Sizes
    stride: Sizes
    pad: Sizes
    dilation: Sizes


def sizes(name: str, listed: Sequence[int], sides: Sizes, default: int, axes: int = 2) -> Sizes:
    """Read a size that is given once, once for each axis, or as the `sides` `_h` and `_w`."""
    if any(sides) and (listed or axes != 2):
        raise VtlError(f"{name}_h and {name}_w need two spatial axes, and go without '{name}'")
    if len(listed) not in (0, 1, axes):
        raise VtlError(f"give the {name} once, or once for each of its {axes} spatial axes")
    if any(sides):
        return sides
    return tuple(listed) if len(listed) == axes else (listed[0] if listed else default,) * axes


def window_of(setup: Setup) -> tuple[int, Window]:
    """The channel axis, and the window over the axes after it."""
    p = setup.layer.convolution_param
    axis = setup.axis(p.axis)
    axes = len(setup.shapes[0]) - axis - 1
    window = Window(
        sizes("kernel", p.kernel_size, (p.kernel_h, p.kernel_w), 0, axes),
        sizes("stride", p.stride, (p.stride_h, p.stride_w), 1, axes),
        sizes("pad", p.pad, (p.pad_h, p.pad_w), 0, axes),
        sizes("dilation", p.dilation, (), 1, axes),
    )
    if not all((*window.kernel, *window.stride, *window.dilation)):
        raise VtlError("needs a kernel size, a stride and a dilation above 0 for each spatial axis")
    return axis, window


def _filters(setup: Setup, axis: int, kernel: Sizes, reverse: bool) -> tuple[Tensor, Tensor | None]:
    p, channels = setup.layer.convolution_param, setup.shapes[0][axis]
    if not p.num_output or not p.group:
        raise VtlError("needs num_output, and a group above 0")
    if channels % p.group or p.num_output % p.group:
        raise VtlError(f"group must divide its {channels} channels and its {p.num_output} outputs")
    outer, inner = (channels, p.num_output) if reverse else (p.num_output, channels)
    weights = setup.blob((outer, inner // p.group, *kernel), p.weight_filler)
    return weights, setup.blob([p.num_output], p.bias_filler) if p.bias_term else None


def _on_each_bottom(operation: Callable[[Tensor], Tensor], axis: int) -> Forward:
    """All axes before the channel axis count as the batch."""
    if axis == 1:
        return lambda *xs: [operation(x) for x in xs]

    def as_batch(x: Tensor) -> Tensor:
        y = operation(x[None].flatten(0, axis))
        return y.reshape(*x.shape[:axis], *y.shape[1:])

    return lambda *xs: [as_batch(x) for x in xs]


def _with_room(x: Tensor, window: Window) -> Tensor:
    """Caffe still places one window where the bottom falls short of it by less than a stride."""
    margins: list[int] = []
    for side, size, step, margin, gap in zip(x.shape[2:], *window, strict=True):
        lack = gap * (size - 1) + 1 - 2 * margin - side
        margins[:0] = 0, lack if 0 < lack < step else 0
    return F.pad(x, margins) if any(margins) else x


def _columns(x: Tensor, window: Window) -> Tensor:
    """Each window's values, laid out along the channel axis."""
    axes = len(window.kernel)
    x = F.pad(_with_room(x, window), [margin for margin in window.pad[::-1] for _ in range(2)])
    for axis, (size, step, _, gap) in enumerate(zip(*window, strict=True), 2):
        x = x.unfold(axis, gap * (size - 1) + 1, step)[..., ::gap]
    return x.permute(0, 1, *range(2 + axes, x.ndim), *range(2, 2 + axes)).flatten(1, 1 + axes)


def _by_columns(
    x: Tensor, weights: Tensor, bias: Tensor | None, window: Window, groups: int
) -> Tensor:
    """A convolution over a number of axes that PyTorch has none for."""
    columns = _columns(x, window)
    y = F.conv1d(columns[..., None].flatten(2), weights.flatten(1)[..., None], bias, groups=groups)
    return y.reshape(*y.shape[:2], *columns.shape[2:])


def _space_to_depth(
    x: Tensor, weights: Tensor, bias: Tensor | None, stride: int, pad: Sizes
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
    (axis, window), groups = window_of(setup), setup.layer.convolution_param.group
    kernel, stride, pad, dilation = window
    weights, bias = _filters(setup, axis, kernel, reverse=False)
    native = {1: F.conv1d, 3: F.conv3d}.get(len(kernel))
    is_strided = max(stride, default=1) > 1
    reach = max(kernel, default=1) * max(dilation, default=1)
    is_plain = groups == 1 and dilation == (1, 1)
    is_thin = is_plain and weights.shape[1] <= 4 and stride[0] == stride[1] > 1

    def convolve(x: Tensor) -> Tensor:
        if is_strided and min(x.shape[2:]) < reach:
            x = _with_room(x, window)
        if native:
            return native(x, weights, bias, stride, pad, dilation, groups)
        if len(kernel) != 2:
            return _by_columns(x, weights, bias, window, groups)
        if is_thin and x.is_cuda and not setup.is_probing:
            return _space_to_depth(x, weights, bias, stride[0], pad)
        memo = None if setup.is_probing else setup.memo
        return kernels.conv2d(x, weights, bias, stride, pad, dilation, groups, memo)

    return _on_each_bottom(convolve, axis)


@layer("Deconvolution")
def deconvolution(setup: Setup) -> Forward:
    """Run a convolution backwards, which spreads each value over a window."""
    (axis, window), groups = window_of(setup), setup.layer.convolution_param.group
    kernel, stride, pad, dilation = window
    weights, bias = _filters(setup, axis, kernel, reverse=True)
    native = {1: F.conv_transpose1d, 2: F.conv_transpose2d, 3: F.conv_transpose3d}.get(len(kernel))

    def spread(x: Tensor) -> Tensor:
        sides = [
            step * (side - 1) + gap * (size - 1) + 1 - 2 * margin
            for side, size, step, margin, gap in zip(x.shape[2:], *window, strict=True)
        ]
        if min(sides, default=1) < 1:
            raise VtlError(f"its pad leaves nothing of the top: {sides}")
        if native is not None:
            return native(x, weights, bias, stride, pad, 0, groups, dilation)
        forwards = partial(_by_columns, weights=weights, bias=None, window=window, groups=groups)
        blank = x.new_zeros(len(x), weights.shape[1] * groups, *sides)
        y: Tensor = torch.func.vjp(forwards, blank)[1](x)[0]
        return y if bias is None else y + bias.reshape(-1, *[1] * len(sides))

    return _on_each_bottom(spread, axis)


@layer("Im2col")
def im2col(setup: Setup) -> Forward:
    """Lay each window's values out along the channel axis."""
    axis, window = window_of(setup)
    return _on_each_bottom(partial(_columns, window=window), axis)
