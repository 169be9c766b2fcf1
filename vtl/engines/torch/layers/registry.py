"""How a layer is added: one function, from its settings to its forward pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from vtl.engines.torch.parameters import Parameters
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb

Forward = Callable[..., Tensor | Sequence[Tensor]]


@dataclass
class Setup:
    """What a layer is built from, and what it says about itself."""

    layer: pb.LayerParameter
    shapes: list[torch.Size]
    """Of the bottoms at first. Only their number of axes is sure to stay."""
    training: bool
    processes: int
    """How many processes share each batch."""
    parameters: Parameters
    may_overwrite: bool = False
    """Whether nothing else, not even a gradient, needs the first bottom's value."""
    is_probing: bool = False
    """True while the layer is run only to find its shapes, when it must change nothing."""
    blobs: list[Tensor] = field(default_factory=list)
    """Those that it has declared."""
    mixes_records: bool = False
    """Whether the tops' first axis may be anything other than the bottoms'."""
    has_state: bool = False
    """Whether a forward pass changes what the next one does."""
    needs_host: bool = False
    """Whether it waits for values on the host, which rules out a CUDA graph."""
    memo: dict[object, Tensor] | None = None
    """If given, for what is worked out from the first blob. It is emptied when that changes."""
    constant_tops: set[int] = field(default_factory=set)
    """Those that are filled once, so that a script may write its own values into them."""

    def blob(
        self, shape: Sequence[int], filler: pb.FillerParameter | None = None, fixed: bool = False
    ) -> Tensor:
        """Declare the layer's next blob. A `fixed` one holds statistics, and is not learned."""
        filler = pb.FillerParameter() if filler is None else filler
        index = len(self.blobs)
        self.blobs.append(self.parameters.declare(self.layer, index, tuple(shape), filler, fixed))
        return self.blobs[index]

    def axis(self, axis: int) -> int:
        """Count an axis of the first bottom from the front."""
        axes = len(self.shapes[0])
        if not -axes <= axis < axes:
            raise VtlError(f"its bottom {tuple(self.shapes[0])} has no axis {axis}")
        if axis % axes == 0:
            self.mixes_records = True
        return axis % axes


LAYERS: dict[str, Callable[[Setup], Forward]] = {}
PYTHON_LAYERS: dict[str, Callable[[Setup], Forward]] = {}


def layer(kind: str) -> Callable[[Callable[[Setup], Forward]], Callable[[Setup], Forward]]:
    """Register a function as the layer of this type."""
    return lambda build: LAYERS.setdefault(kind, build)


def python_layer(name: str) -> Callable[[Callable[[Setup], Forward]], Callable[[Setup], Forward]]:
    """Register a function to stand in for the class of this name in vtl_layers.py."""
    return lambda build: PYTHON_LAYERS.setdefault(name, build)
