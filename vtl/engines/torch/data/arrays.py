"""Feeds whose batches are ready-made arrays: from HDF5 files, from memory, or stored features."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vtl.engines.torch.blob import layout_of
from vtl.engines.torch.data.feed import Feed, Share
from vtl.errors import VtlError
from vtl.files import read_text
from vtl.formats import caffe_pb2 as pb
from vtl.formats import hdf5
from vtl.formats.arrays import read_array


def _on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.tensor(array, dtype=torch.float32)
    return tensor.to(device, memory_format=layout_of(array.ndim))


class Hdf5Feed(Feed):
    """An HDF5Data layer: each top is the dataset of its name, read one whole file at a time."""

    def __init__(
        self, layer: pb.LayerParameter, device: torch.device, seed: int, share: Share
    ) -> None:
        p = layer.hdf5_data_param
        if layer.HasField("transform_param"):
            raise VtlError("HDF5Data takes no transform_param")
        self._paths = [Path(name) for name in read_text(Path(p.source)).split()]
        if not self._paths:
            raise VtlError(f"{p.source}: lists no HDF5 files")
        self._size, self._rows = p.batch_size, share.rows(p.batch_size)
        self._device, self._seed, self._shuffles = device, seed, p.shuffle
        self._counts, self.shapes = [], {}
        for path in self._paths:
            with hdf5.reading(path, f"an HDF5 file with numbers as {list(layer.top)}") as file:
                shapes = {top: (file[top].shape[0], *file[top].shape[1:]) for top in layer.top}
            batch = self._rows.stop - self._rows.start
            batch_shapes = {top: (batch, *shape[1:]) for top, shape in shapes.items()}
            self.shapes = self.shapes or dict(batch_shapes)
            counts = {shape[0] for shape in shapes.values()}
            if len(counts) > 1 or 0 in counts or batch_shapes != self.shapes:
                cause = "each needs the same number of rows, shaped as in the first file"
                raise VtlError(f"{path}: its datasets are {shapes}; {cause}")
            self._counts.append(counts.pop())

    def _order(self, length: int, *key: int) -> NDArray[np.int64]:
        generator = np.random.default_rng([self._seed, *key])
        return generator.permutation(length) if self._shuffles else np.arange(length)

    def _files(self, skipped: int) -> Iterator[tuple[list[NDArray[Any]], NDArray[np.int64]]]:
        """Each file's datasets and the order of their rows, after `skipped` rows in all."""
        first_lap, skipped = divmod(skipped, sum(self._counts))
        loaded, datasets = -1, []
        for lap in count(first_lap):
            for index in self._order(len(self._paths), lap).tolist():
                if skipped >= self._counts[index]:
                    skipped -= self._counts[index]
                    continue
                if index != loaded:
                    with hdf5.reading(self._paths[index], "an HDF5 file of numbers") as file:
                        loaded, datasets = index, [file[top][()] for top in self.shapes]
                yield datasets, self._order(self._counts[index], lap, index + 1)[skipped:]
                skipped = 0

    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield the next rows of each dataset, going on from one file into the next."""
        parts, wanted = [], self._size
        for datasets, order in self._files(first * self._size):
            while len(order):
                rows, order = order[:wanted], order[wanted:]
                parts.append([dataset[rows] for dataset in datasets])
                wanted -= len(rows)
                if not wanted:
                    tops = (np.concatenate(x, dtype=np.float32) for x in zip(*parts, strict=True))
                    yield [_on_device(x[self._rows], self._device) for x in tops]
                    parts, wanted = [], self._size


class MemoryFeed(Feed):
    """A MemoryData layer, which reads the arrays that a script gives it."""

    def __init__(self, layer: pb.LayerParameter, device: torch.device) -> None:
        p, self._device = layer.memory_data_param, device
        self._shape = (p.batch_size, p.channels, p.height, p.width)
        if not all(self._shape) or len(layer.top) != 2:
            raise VtlError("needs two tops, and batch_size, channels, height and width")
        self.shapes = {layer.top[0]: self._shape, layer.top[1]: self._shape[:1]}
        self._arrays: list[NDArray[Any]] = []
        self._position = 0

    def reset(self, data: NDArray[Any], labels: NDArray[Any]) -> None:
        """Read these arrays from their start. They are not copied, so later changes count."""
        size, *picture = self._shape
        if list(data.shape[1:]) != picture or not len(data) or len(data) % size:
            raise ValueError(f"data must be a multiple of {size} rows of {tuple(picture)}")
        if labels.size != len(data):
            raise ValueError(f"needs one label for each of the {len(data)} rows of data")
        self._arrays, self._position = [data, labels.reshape(-1, 1, 1, 1)], 0

    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield the next rows, starting again at the end."""
        return iter(self._next_rows, None)

    def _next_rows(self) -> list[Tensor]:
        if not self._arrays:
            raise VtlError("has no data; a script must give it some with net.set_input_arrays")
        rows = slice(self._position, self._position + self._shape[0])
        self._position = rows.stop % len(self._arrays[0])
        return [_on_device(np.ascontiguousarray(x[rows]), self._device) for x in self._arrays]


class FeatureFeed(Feed):
    """Stands in for a Data layer and the frozen layers after it, in the same order of records."""

    def __init__(
        self, layer: pb.LayerParameter, blob: str, path: Path, device: torch.device
    ) -> None:
        self._rows = read_array(path)
        self._size, self._device = layer.data_param.batch_size, device
        shapes = [(self._size, *self._rows["values"].shape[1:]), (self._size,)]
        self.shapes = dict(zip([blob, *layer.top[1:]], shapes, strict=False))

    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield stored features and labels."""
        for start in count(first * self._size, self._size):
            rows = self._rows[np.arange(start, start + self._size) % len(self._rows)]
            yield [torch.tensor(rows[column]).to(self._device) for column in ("values", "label")]
