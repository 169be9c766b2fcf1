"""How a layer is added: one function, from its settings to its forward pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vtl.engines.torch.parameters import Parameters
from vtl.formats import caffe_pb2 as pb

Forward = Callable[..., Tensor | Sequence[Tensor]]


@dataclass
class Setup:
    """What a layer is built from."""

    layer: pb.LayerParameter
    shapes: list[torch.Size]
    """Of the bottoms. The batch axis may differ when the layer runs."""
    training: bool
    processes: int
    """How many processes share each batch."""
    may_overwrite: bool
    """Whether nothing else, not even a gradient, needs the bottom's value."""
    parameters: Parameters
    declared: int = 0

    def blob(
        self, shape: Sequence[int], filler: pb.FillerParameter | None = None, fixed: bool = False
    ) -> Tensor:
        """Declare the layer's next blob. A `fixed` one holds statistics, and is not learned."""
        self.declared += 1
        filler = pb.FillerParameter() if filler is None else filler
        return self.parameters.declare(self.layer, self.declared - 1, tuple(shape), filler, fixed)

    def axis(self, axis: int) -> int:
        """Count an axis of the first bottom from the front."""
        return range(len(self.shapes[0]))[axis]


LAYERS: dict[str, Callable[[Setup], Forward]] = {}


def layer(kind: str) -> Callable[[Callable[[Setup], Forward]], Callable[[Setup], Forward]]:
    """Register a function as the layer of this type."""
    return lambda build: LAYERS.setdefault(kind, build)
