"""A Data layer: stored bytes go to the device, where they are cropped, mirrored and centred."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vtl.engines.torch.reader import Reader
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import read_array
from vtl.formats.transform import Transform


class Feed(ABC):
    """Where a net's batches come from. `shapes` has the shape of each top."""

    shapes: dict[str, Sequence[int]]

    @abstractmethod
    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield batches on the device from number `first`. Each is valid until the next."""

    def tops(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """Turn a batch into the layer's tops."""
        return dict(zip(self.shapes, batch, strict=False))


class DatabaseFeed(Feed):
    """Batches from an LMDB database."""

    def __init__(self, layer: pb.LayerParameter, reader: Reader, device: torch.device) -> None:
        self._reader, self._device = reader, device
        self._buffers = [torch.from_numpy(x) for x in (reader.pictures, reader.facts)]
        transform = Transform.of(layer.transform_param, reader.pictures.shape[2:])
        self._sides, self._scale = transform.input_shape[1:], transform.scale
        self._mean = torch.tensor(transform.mean).to(device)
        size = reader.pictures.shape[1]
        self.shapes = dict(zip(layer.top, [(size, *transform.input_shape), (size,)], strict=False))
        self._pinned = self._buffers if device.type == "cuda" else []
        for buffer in self._pinned:
            if int(torch.cuda.cudart().cudaHostRegister(buffer.data_ptr(), buffer.nbytes, 0)):
                raise MemoryError

    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield stored pixels with each record's label, crop offsets and mirroring."""
        stream = torch.cuda.Stream() if self._pinned else None
        for slot in self._reader.slots(first):
            batch = [buffer[slot] for buffer in self._buffers]
            if stream:  # the copy overlaps the step before it
                with torch.cuda.stream(stream):
                    batch = [x.to(self._device, non_blocking=True) for x in batch]
                stream.synchronize()
                for x in batch:
                    x.record_stream(torch.cuda.current_stream())
            yield batch

    def tops(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """Crop, mirror, centre and scale the pixels."""
        pictures, facts = batch
        crop = self._by_gather if pictures.is_cuda else self._by_record
        data = crop(pictures, facts)
        data = data if self._scale == 1 else data * self._scale
        return super().tops([data, facts[:, 0].float()])

    def _by_gather(self, pictures: Tensor, facts: Tensor) -> Tensor:
        """One kernel for the batch."""
        size, channels = pictures.shape[:2]
        _, top, left, mirrored = facts[:, :, None, None, None].unbind(1)
        down, across, deep, records = (
            torch.arange(n, device=pictures.device) for n in (*self._sides, channels, size)
        )
        rows = top + down[:, None, None]
        columns = left + torch.where(mirrored > 0, across.flip(0)[:, None], across[:, None])
        crops = pictures[records[:, None, None, None], deep, rows, columns]
        return (crops - self._mean[deep, rows, columns]).permute(0, 3, 1, 2)

    def _by_record(self, pictures: Tensor, facts: Tensor) -> Tensor:
        """Plain slices, which on a CPU are several times faster than a gather."""
        height, width = self._sides
        data = torch.empty(*pictures.shape[:2], height, width, memory_format=torch.channels_last)
        mean, sources, targets = self._mean.numpy(), pictures.numpy(), data.numpy()
        for row, (_, top, left, mirrored) in enumerate(facts.tolist()):
            window = np.s_[:, top : top + height, left : left + width]
            centred = sources[row][window] - mean[window]
            for plane, values in zip(targets[row], centred, strict=True):
                plane[:] = values[:, ::-1] if mirrored else values
        return data

    def close(self) -> None:
        """Stop reading, and free the pinned buffers."""
        self._reader.close()
        for buffer in self._pinned:
            torch.cuda.cudart().cudaHostUnregister(buffer.data_ptr())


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
