"""The exact sum of many pictures, for their mean."""

import numpy as np
from numpy.typing import NDArray

from vtl.formats.records import Pixels

_FIT_IN_16_BITS = 257


class PixelSum:
    """Adding in 16 bits is twice as fast as in 32, so it does that for as long as it can."""

    def __init__(self, size: int) -> None:
        self._recent, self._count = np.zeros((3, size, size), np.uint16), 0
        self._earlier: NDArray[np.uint32] | None = None

    def add(self, picture: Pixels) -> None:
        if self._count == _FIT_IN_16_BITS:
            self._earlier = self.total().astype(np.uint32)
            self._recent[:], self._count = 0, 0
        self._recent += picture
        self._count += 1

    def total(self) -> NDArray[np.unsignedinteger]:
        """It holds 16 million pictures, more than the longest video gives."""
        return self._recent if self._earlier is None else self._earlier + self._recent
