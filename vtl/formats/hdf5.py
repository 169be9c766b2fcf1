"""Weights, solver states and datasets in HDF5 files, laid out as Caffe lays them out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.files import replacing


def is_hdf5(path: Path) -> bool:
    """Say whether a file starts as HDF5 files do."""
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


@contextmanager
def reading(path: Path, description: str) -> Iterator[Any]:
    """Open a file, and report whatever it turns out to lack under its name."""
    import h5py

    with path.open("rb") as content:  # by a handle, so that no lock is taken or respected
        try:
            with h5py.File(content) as file:
                yield file
        except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError):
            raise VtlError(f"{path}: cut off, or not {description}") from None


def numbered_arrays(group: Any) -> list[NDArray[np.float32]]:
    """Read the datasets "0", "1", ... of a group. One that is left out becomes an empty array."""
    numbers = [int(name) for name, x in group.items() if hasattr(x, "shape")]
    names = map(str, range(max(numbers, default=-1) + 1))
    return [np.asarray(group[x][()] if x in group else [], np.float32) for x in names]


def layer_arrays(group: Any) -> dict[str, list[NDArray[np.float32]]]:
    """Read the blobs of each layer that has any. A slash in a layer's name nests its group."""
    names: list[str] = []
    group.visit(names.append)
    layers = {x: numbered_arrays(group[x]) for x in names if not hasattr(group[x], "shape")}
    return {name: blobs for name, blobs in layers.items() if blobs}


def numbered(group: str, arrays: Sequence[NDArray[np.float32]]) -> dict[str, Any]:
    """Name arrays as the datasets "0", "1", ... of a group."""
    return {f"{group}/{index}": array for index, array in enumerate(arrays)}


def write_datasets(path: Path, datasets: Mapping[str, Any]) -> None:
    """Write a whole file. A value of None makes an empty group."""
    import h5py

    with replacing(path) as scratch, scratch.open("w+b") as out, h5py.File(out, "w") as file:
        for name, value in datasets.items():
            if value is None:
                file.require_group(name)
            else:
                file[name] = value


def append_rows(path: Path, datasets: Mapping[str, NDArray[np.float32]], is_new: bool) -> None:
    """Add rows to the end of each dataset, in a file that is first started afresh if `is_new`."""
    import h5py

    with h5py.File(path, "w" if is_new else "r+") as file:
        for name, rows in datasets.items():
            if is_new:
                file.create_dataset(name, data=rows, maxshape=(None, *rows.shape[1:]))
            else:
                file[name].resize(len(file[name]) + len(rows), axis=0)
                file[name][-len(rows) :] = rows
