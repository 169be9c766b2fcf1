"""Reading pictures in Caffe's order into reusable batch buffers, ahead of the solver."""

import mmap
import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.engines.torch.data.feed import Share
from vtl.engines.torch.data.sources import Source
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.transform import Transform
from vtl.system import die_with_parent, forking

_inherited: dict[int, "Reader"] = {}


def _start_worker() -> None:
    die_with_parent()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def _fill(reader: int, slot: int, bookmark: Any, batch: int) -> NDArray[Any] | None:
    return _inherited[reader].fill(slot, bookmark, batch)


class Reader:
    """Batch `n` depends on nothing but `n` and the seed, so a resumed run reads the same.

    Each batch is its records' pixels, and for each record its label, crop offsets and mirroring.
    """

    def __init__(
        self,
        source: Source,
        settings: pb.TransformationParameter,
        training: bool,
        seed: int,
        workers: int,
        share: Share,
    ) -> None:
        self._source, self._training, self._seed = source, training, seed
        self.transform = Transform.of(settings, source.example.shape)
        if problem := self.transform.misfit():
            raise VtlError(problem)
        self._rows, self._crop = share.rows(source.batch_size), settings.crop_size
        self.may_change_shape = source.batch_size == 1 and not self._crop and not settings.mean_file
        workers = workers if source.is_encoded else min(workers, 10)
        batches = (workers + 2, self._rows.stop - self._rows.start)
        self.pictures = _shared((*batches, *source.example.shape), source.example.dtype)
        self.facts = _shared((*batches, 4), np.dtype(np.int64))
        _inherited[id(self)] = self
        self._pool: Executor = ThreadPoolExecutor(1) if workers == 1 else _forked_pool(workers)

    def fill(self, slot: int, bookmark: Any, batch: int) -> NDArray[Any] | None:
        """Read a batch into a slot. A batch of one picture of another size is returned instead."""
        pictures, facts, crop = self.pictures[slot], self.facts[slot], self._crop
        generator, shape = np.random.default_rng([self._seed, batch]), pictures.shape[1:]
        draws = generator.random((self._source.batch_size, 3))[self._rows]
        facts[:, 1:3] = self._offsets(shape[1:], draws[:, :2])
        facts[:, 3] = self.transform.mirror and draws[:, 2] < 0.5
        for row, (picture, label) in enumerate(islice(self._source.read(bookmark), len(facts))):
            facts[row, 0] = label
            may_differ = len(picture) == shape[0] and not self.transform.mean_file
            if picture.shape == shape:
                pictures[row] = picture
            elif may_differ and self.may_change_shape:
                return picture.copy()
            elif may_differ and 0 < crop <= min(picture.shape[1:]):
                top, left = self._offsets(picture.shape[1:], draws[row, :2])
                window = picture[:, top : top + crop, left : left + crop]
                pictures[row, :, :crop, :crop], facts[row, 1:3] = window, 0
            else:
                raise VtlError(
                    f"{self._source.path}: has records of {shape} and of {picture.shape}"
                )
        return None

    def _offsets(self, sides: tuple[int, ...], draws: NDArray[Any]) -> NDArray[np.int64]:
        room = np.array(sides) - (self._crop or np.array(sides))
        return np.asarray(draws * (room + 1) if self._training else room // 2).astype(np.int64)

    def slots(self, first_batch: int) -> Iterator[tuple[int, NDArray[Any] | None]]:
        """Yield each batch's slot and what `fill` returned. The next request reuses the slot."""
        size = self._source.batch_size
        starts = self._source.bookmarks(first_batch * size + self._rows.start, size)
        numbered = enumerate(starts, first_batch)
        pending: deque[tuple[int, Future[NDArray[Any] | None]]] = deque()

        def request(slot: int) -> None:
            batch, bookmark = next(numbered)
            pending.append((slot, self._pool.submit(_fill, id(self), slot, bookmark, batch)))

        for slot in range(len(self.pictures)):
            request(slot)
        while True:
            slot, filling = pending.popleft()
            yield slot, filling.result()
            request(slot)

    def close(self) -> None:
        """Stop the workers."""
        self._pool.shutdown(cancel_futures=True)
        self._source.close()
        del _inherited[id(self)]


def _forked_pool(workers: int) -> Executor:
    """Fork now, before the buffers are pinned, and while OpenCV has no threads to lose."""
    import cv2

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)
    try:
        with forking():
            pool.submit(int).result()
    finally:
        cv2.setNumThreads(threads)
    return pool


def _shared(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(mmap.mmap(-1, int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
