"""Convolutions and matrix products on weights that are laid out once for oneDNN."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vtl.engines.torch.layers.convolution import Window
from vtl.engines.torch.layers.registry import Forward

_OPS = torch.ops.mkldnn
_TYPICAL_BATCH = 4
# With AVX2's few registers, a GELU inside the product's kernel is slower than one after it.
_FUSES_GELU = torch.backends.cpu.get_cpu_capability() == "AVX512"


class Ending(NamedTuple):
    """What follows a product: first any addition of a second bottom, and then any activation."""

    adds: bool = False
    activation: str = "none"
    approximate: str = ""

    def apply(self, y: Tensor, other: Tensor | None) -> Tensor:
        """Do it all by separate passes over `y`, which may be overwritten."""
        if other is not None:
            y = y + other if other.itemsize > y.itemsize else y.add_(other)  # in the finer type
        if self.activation == "gelu":
            torch.ops.aten.gelu_(y, approximate=self.approximate)
        return y.relu_() if self.activation == "relu" else y

    def split(self) -> tuple[tuple[str, list[float], str], "Ending"]:
        """The arguments for what a kernel does best itself, and the rest."""
        if self.activation == "gelu" and _FUSES_GELU and not self.adds:
            return ("gelu", [], self.approximate), Ending()
        # oneDNN's own ReLU turns NaN into 0, which would hide damaged weights.
        return ("none", [], ""), self


def linear(weights: Tensor, bias: Tensor, rows: int, ending: Ending, dtype: torch.dtype) -> Forward:
    """A product along the last axis, for about `rows` rows a record."""
    packed = _OPS._reorder_linear_weight(weights.to(dtype), _TYPICAL_BATCH * rows)
    inside, after = ending.split()
    return lambda x, other=None: after.apply(
        _OPS._linear_pointwise(x.to(dtype), packed, bias, *inside), other
    )


def convolution(
    weights: Tensor,
    bias: Tensor,
    window: Window,
    shape: Sequence[int],
    ending: Ending,
    dtype: torch.dtype,
) -> Forward:
    """A convolution of bottoms that have about this shape."""
    settings = (window.pad, window.stride, window.dilation, shape[1] // weights.shape[1])
    typical = (_TYPICAL_BATCH, *shape[1:])
    packed = _OPS._reorder_convolution_weight(weights.to(dtype), *settings, typical)
    inside, after = ending.split()

    def forward(x: Tensor, other: Tensor | None = None) -> Tensor:
        x = x.to(dtype).contiguous(memory_format=torch.channels_last)
        y = _OPS._convolution_pointwise.default(x, packed, bias, *settings, *inside)
        return after.apply(y, other)

    return forward
