"""`.npy` files."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.files import replacing


def read_array(path: Path) -> NDArray[Any]:
    """A read-only view of the file."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except ValueError:
        raise VtlError(f"{path}: cut off, or not a NumPy array; it can be deleted") from None


def write_array(path: Path, array: NDArray[Any]) -> None:
    """Save an array atomically."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.save(file, array)
