"""Pooling. Unlike PyTorch, Caffe by default keeps a last window that is only partly filled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from vtl.engines.torch.layers.convolution import Sizes, sizes
from vtl.engines.torch.layers.registry import Forward, Setup, layer
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

_MAX, _AVE = pb.PoolingParameter.MAX, pb.PoolingParameter.AVE
_LOWEST = torch.finfo(torch.float32).min


class _Windows(NamedTuple):
    kernel: Sizes
    stride: Sizes
    pad: Sizes
    round_up: bool = True

    def counts(self, sides: Sequence[int]) -> list[int]:
        """How many windows Caffe places along each axis."""
        counts = []
        for side, size, step, margin in zip(sides, self.kernel, self.stride, self.pad, strict=True):
            room = side + 2 * margin - size
            last = -(-room // step) if self.round_up else room // step
            counts.append(last if any(self.pad) and last * step >= side + margin else last + 1)
            if margin >= size or counts[-1] < 1:
                raise VtlError(f"its window {self.kernel} and pad {self.pad} do not fit {sides}")
        return counts

    def padded(self, x: Tensor, value: float) -> Tensor:
        """`x` with the margins that make each of Caffe's windows a whole one."""
        margins: list[int] = []
        for axis, count in enumerate(self.counts(x.shape[2:])):
            reach = (count - 1) * self.stride[axis] + self.kernel[axis] - self.pad[axis]
            margins[:0] = self.pad[axis], reach - x.shape[2 + axis]
        return F.pad(x, margins, value=value)


def _max_with_mask(x: Tensor, windows: _Windows) -> list[Tensor]:
    padded = windows.padded(x, _LOWEST)
    values, places = F.max_pool2d_with_indices(padded, windows.kernel, windows.stride)
    row = places // padded.shape[3] - windows.pad[0]
    column = places % padded.shape[3] - windows.pad[1]
    return [values, (row * x.shape[3] + column).where(values > _LOWEST, -1).float()]


def _stochastic(x: Tensor, windows: _Windows, setup: Setup) -> Tensor:
    """Pick a value with a chance in proportion to it. Testing takes the expected pick."""
    (height, width), (down, across) = windows.kernel, windows.stride
    cells = windows.padded(x, 0).unfold(2, height, down).unfold(3, width, across).flatten(4)
    total = cells.sum(4)
    if not setup.training or setup.is_probing:
        return (cells.square().sum(4) / total.where(total > 0, 1)).where(total > 0, 0)
    draws = torch.empty_like(total).uniform_(generator=setup.parameters.generator)
    reached = cells.cumsum(4) >= (draws * total)[..., None]
    return cells.gather(4, reached.byte().argmax(4, keepdim=True))[..., 0]


def _pooler(
    method: int, windows: _Windows, sides: Sequence[int], setup: Setup
) -> Callable[[Tensor], Tensor]:
    """The quickest way to pool a bottom of these sides."""
    if len(sides) != 2:
        raise VtlError("needs a bottom of four axes")
    kernel, stride, pad, round_up = windows
    rows, columns = counts = windows.counts(tuple(sides))
    is_inside = all((counts[i] - 1) * stride[i] < sides[i] + pad[i] for i in (0, 1))
    is_native = is_inside and 2 * pad[0] <= kernel[0] and 2 * pad[1] <= kernel[1]
    if method == _MAX and is_native:
        return lambda x: torch.max_pool2d(x, kernel, stride, pad, 1, round_up)
    if method == _MAX:
        return lambda x: torch.max_pool2d(windows.padded(x, _LOWEST), kernel, stride)
    if method != _AVE:
        if any(pad):
            raise VtlError("STOCHASTIC pooling takes no pad")
        return lambda x: _stochastic(x, windows, setup)
    if not is_inside:
        raise VtlError("a window lies wholly outside the bottom, so it has no mean")
    if is_native:
        return lambda x: F.avg_pool2d(x, kernel, stride, pad, round_up)
    margins = (pad[1], pad[1], pad[0], pad[0])
    return lambda x: F.avg_pool2d(F.pad(x, margins), kernel, stride, 0, round_up)[
        ..., :rows, :columns
    ]


@layer("Pooling")
def pooling(setup: Setup) -> Forward:
    """Take each window's maximum, its mean, or one value at random."""
    p, first_sides = setup.layer.pooling_param, setup.shapes[0][2:]
    given = {field.name: [value] for field, value in p.ListFields()}
    kernel = sizes("kernel", given.get("kernel_size", []), (p.kernel_h, p.kernel_w), 0)
    stride = sizes("stride", given.get("stride", []), (p.stride_h, p.stride_w), 1)
    pad = sizes("pad", given.get("pad", []), (p.pad_h, p.pad_w), 0)
    method, is_global, round_up = p.pool, p.global_pooling, p.round_mode == p.CEIL
    if is_global and (any(kernel) or any(pad) or stride != (1, 1)):
        raise VtlError("global_pooling takes no kernel size, pad or stride")
    if not is_global and not all((*kernel, *stride)):
        raise VtlError("needs a kernel size and a stride above 0")

    def windows(sides: Sequence[int]) -> _Windows:
        return _Windows(tuple(sides) if is_global else kernel, stride, pad, round_up)

    first = _pooler(method, windows(first_sides), first_sides, setup)
    if method == _MAX and len(setup.layer.top) == 2:
        return lambda x: _max_with_mask(x, windows(x.shape[2:]))
    if method == _AVE and is_global:
        return lambda x: x.mean((2, 3), keepdim=True)

    def forward(x: Tensor) -> Tensor:
        sides = x.shape[2:]
        return (first if sides == first_sides else _pooler(method, windows(sides), sides, setup))(x)

    return forward


@layer("SPP")
def spp(setup: Setup) -> Forward:
    """Pool into grids of 1, 2, 4, ... cells a side, and join the results."""
    method, levels = setup.layer.spp_param.pool, setup.layer.spp_param.pyramid_height
    if not levels:
        raise VtlError("needs a pyramid_height")

    def grid(x: Tensor, cells: int) -> Tensor:
        sides = x.shape[2:]
        kernel = tuple(-(-side // cells) for side in sides)
        pad = tuple((k * cells - side + 1) // 2 for k, side in zip(kernel, sides, strict=True))
        return _pooler(method, _Windows(kernel, kernel, pad), sides, setup)(x)

    if levels == 1:
        return lambda x: grid(x, 1)
    return lambda x: torch.cat([grid(x, 2**level).flatten(1) for level in range(levels)], 1)
