"""Reading a database in Caffe's order into reusable batch buffers, ahead of the solver."""

import mmap
import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Database, naming
from vtl.formats.records import parse_datum, pixels
from vtl.system import die_with_parent, forking

_inherited: dict[int, "Reader"] = {}


def _start_worker() -> None:
    die_with_parent()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def _fill(reader: int, slot: int, key: bytes, batch: int) -> None:
    _inherited[reader].fill(slot, key, batch)


class Reader:
    """Batch `n` depends on nothing but `n` and the seed, so a resumed run reads the same.

    Each batch is its records' pixels, and for each record its label, crop offsets and mirroring.
    """

    def __init__(
        self,
        layer: pb.LayerParameter,
        training: bool,
        seed: int,
        workers: int,
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        transform = layer.transform_param
        self._database = Database(Path(layer.data_param.source))
        self._whole, self._training, self._seed = layer.data_param.batch_size, training, seed
        self._count = self._whole // processes
        self._share = slice(rank * self._count, (rank + 1) * self._count)
        self._crop, self._mirror = transform.crop_size, transform.mirror
        self._any_size = self._crop and not transform.mean_file
        self._channels = 3 if transform.force_color else 1 if transform.force_gray else None
        with naming(self._database.path):
            first = parse_datum(next(self._database.records())[1])
            example = pixels(first, self._channels)
        # Raw records share the bytes before their pixels, which can then be copied unparsed.
        header = pb.Datum(
            channels=first.channels, height=first.height, width=first.width, data=first.data
        )
        is_raw = first.data and not first.encoded
        self._header = header.SerializeToString()[: -example.size] if is_raw else None
        self._workers = workers if first.encoded else min(workers, 10)
        slots = self._workers + 2
        self.pictures = _shared((slots, self._count, *example.shape), example.dtype)
        self.facts = _shared((slots, self._count, 4), np.dtype(np.int64))
        _inherited[id(self)] = self
        self._pool: Executor = ThreadPoolExecutor(1)
        if self._workers > 1:
            import cv2

            cv2.setNumThreads(0)
            self._pool = ProcessPoolExecutor(
                self._workers, multiprocessing.get_context("fork"), _start_worker
            )
            with forking():  # now, before the buffers are pinned
                self._pool.submit(int).result()

    def fill(self, slot: int, key: bytes, batch: int) -> None:
        """Read batch number `batch`, which starts at `key`, into a slot of the buffers."""
        pictures, facts, header = self.pictures[slot], self.facts[slot], self._header
        draws = np.random.default_rng([self._seed, batch]).random((self._whole, 3))[self._share]
        facts[:, 1:3] = self._offsets(pictures.shape[2:], draws[:, :2])
        facts[:, 3] = self._mirror and draws[:, 2] < 0.5
        flat = pictures.reshape(self._count, -1)
        laps = chain([self._database.records(key)], iter(self._database.records, None))
        end = len(header or b"") + flat.shape[1]
        with naming(self._database.path):
            for row, (_, value) in enumerate(islice(chain.from_iterable(laps), self._count)):
                if header and value[: len(header)] == header and len(value) >= end:
                    flat[row] = np.frombuffer(value, np.uint8, flat.shape[1], len(header))
                    facts[row, 0] = parse_datum(value[end:]).label
                    continue
                datum, crop = parse_datum(value), self._crop
                picture, facts[row, 0] = pixels(datum, self._channels), datum.label
                can_crop = len(picture) == pictures.shape[1] and min(picture.shape[1:]) >= crop
                if picture.shape == pictures.shape[1:]:
                    pictures[row] = picture
                elif self._any_size and can_crop:
                    top, left = self._offsets(picture.shape[1:], draws[row, :2])
                    window = picture[:, top : top + crop, left : left + crop]
                    pictures[row, :, :crop, :crop], facts[row, 1:3] = window, 0
                else:
                    raise VtlError(f"has records of {pictures.shape[1:]} and of {picture.shape}")

    def _offsets(self, sides: tuple[int, ...], draws: NDArray[Any]) -> NDArray[np.int64]:
        room = np.array(sides) - (self._crop or np.array(sides))
        return np.asarray(draws * (room + 1) if self._training else room // 2).astype(np.int64)

    def slots(self, first_batch: int) -> Iterator[int]:
        """Yield the slot of each batch in turn. A slot is reused once the next is asked for."""
        endless_keys = chain.from_iterable(repeat(self._database))
        start = (first_batch * self._whole + self._share.start) % len(self._database)
        starts = enumerate(islice(endless_keys, start, None, self._whole), first_batch)
        pending: deque[tuple[int, Future[None]]] = deque()

        def request(slot: int) -> None:
            batch, key = next(starts)
            pending.append((slot, self._pool.submit(_fill, id(self), slot, key, batch)))

        for slot in range(len(self.pictures)):
            request(slot)
        while True:
            slot, filling = pending.popleft()
            filling.result()
            yield slot
            request(slot)

    def close(self) -> None:
        """Stop the workers."""
        self._pool.shutdown(cancel_futures=True)
        del _inherited[id(self)]


def _shared(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(mmap.mmap(-1, int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
