"""What every data layer offers a net."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torch import Tensor

from vtl.errors import VtlError


class Share(NamedTuple):
    """Which of the processes that split each batch between them this one is."""

    rank: int = 0
    processes: int = 1
    on_this_machine: int = 1

    def rows(self, batch_size: int) -> slice:
        """Return this process's rows of a batch."""
        if not batch_size:
            raise VtlError("needs a batch_size")
        if batch_size % self.processes:
            raise VtlError(f"batch_size does not divide among {self.processes} processes")
        count = batch_size // self.processes
        return slice(self.rank * count, (self.rank + 1) * count)


class Feed(ABC):
    """Where a net's batches come from. `shapes` has the shape of each top."""

    shapes: dict[str, Sequence[int]]
    may_change_shape = False

    @abstractmethod
    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield batches on the device from number `first`. Each is valid until the next."""

    def tops(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """Turn a batch into the layer's tops."""
        return dict(zip(self.shapes, batch, strict=False))

    def close(self) -> None:  # noqa: B027
        """Stop any reading ahead."""
