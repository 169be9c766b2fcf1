"""Stored pixels go to the device, where they are cropped, mirrored and centred."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from vtl.engines.torch.data.feed import Feed
from vtl.engines.torch.data.reader import Reader


class PictureFeed(Feed):
    """A Data or ImageData layer."""

    def __init__(self, tops: list[str], reader: Reader, device: torch.device) -> None:
        self._reader, self._device, transform = reader, device, reader.transform
        self._buffers = [torch.from_numpy(x) for x in (reader.pictures, reader.facts)]
        self._crop, self._scale = transform.crop, transform.scale
        self._mean = torch.tensor(transform.mean).to(device)
        size, self.may_change_shape = reader.pictures.shape[1], reader.may_change_shape
        self.shapes = dict(zip(tops, [(size, *transform.input_shape), (size,)], strict=False))
        self._pinned = self._buffers if device.type == "cuda" else []
        for buffer in self._pinned:
            if int(torch.cuda.cudart().cudaHostRegister(buffer.data_ptr(), buffer.nbytes, 0)):
                raise MemoryError

    def batches(self, first: int) -> Iterator[list[Tensor]]:
        """Yield stored pixels with each record's label, crop offsets and mirroring."""
        stream = torch.cuda.Stream() if self._pinned else None
        for slot, misfit in self._reader.slots(first):
            batch = [buffer[slot] for buffer in self._buffers]
            if misfit is not None:
                batch[0] = torch.from_numpy(misfit)[None]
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

    def _mean_for(self, pictures: Tensor) -> Tensor:
        """Only a mean that is one value for each channel meets pictures of another size."""
        is_alike = pictures.shape[1:] == self._mean.shape
        return self._mean if is_alike else self._mean[:, :1, :1].expand(pictures.shape[1:])

    def _by_gather(self, pictures: Tensor, facts: Tensor) -> Tensor:
        """One kernel for the batch."""
        (size, channels), sides = pictures.shape[:2], self._crop or pictures.shape[2:]
        _, top, left, mirrored = facts[:, :, None, None, None].unbind(1)
        down, across, deep, records = (
            torch.arange(n, device=pictures.device) for n in (*sides, channels, size)
        )
        rows = top + down[:, None, None]
        columns = left + torch.where(mirrored > 0, across.flip(0)[:, None], across[:, None])
        crops = pictures[records[:, None, None, None], deep, rows, columns]
        return (crops - self._mean_for(pictures)[deep, rows, columns]).permute(0, 3, 1, 2)

    def _by_record(self, pictures: Tensor, facts: Tensor) -> Tensor:
        """Plain slices, which on a CPU are several times faster than a gather."""
        height, width = self._crop or pictures.shape[2:]
        shape = (*pictures.shape[:2], height, width)
        data = torch.empty(shape, dtype=torch.float32, memory_format=torch.channels_last)
        mean, sources, targets = self._mean_for(pictures).numpy(), pictures.numpy(), data.numpy()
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
