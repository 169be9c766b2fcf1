"""A video's look at a few fixed times, by which it is known again after re-encoding."""

import base64
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vtl.formats.records import Pixels
from vtl.media.pictures import cell_means

RATE = 3
"""The fixed times are ticks of this rate: 0, 1/3, 2/3, 1, 2, 3, 4, 6, 8, 12, 16, ... s."""
TIMES = (0, 1 / 3, 2 / 3, 1, *(x << n for n in range(16) for x in (2, 3)))

_SIDE = 12
_VALUES = _SIDE * _SIDE + 3  # grey cells, then the mean blue, green and red

_ROUNDING = 0.0006  # some containers round a frame's time to a millisecond

# In levels of 255. The limits lie between what was measured on re-encoded clips, and on different
# clips of one person repeating an exercise before a fixed camera.
_MOST_IN_A_CELL = 24
_MOST_ON_AVERAGE = 3
_ENCODING_NOISE = 5.0
_LEAST_CHANGE = 0.4  # less than this over time is only rounding
_LEAST_AGREEMENT, _CLOSE_AGREEMENT = 0.6, 0.98


@dataclass
class Footage:
    """Thumbnails by the index of their time, and the video's length."""

    thumbnails: dict[int, Pixels] = field(default_factory=dict)
    seconds: float = 0.0
    frame_seconds: float = 0.0
    """How long its second thumbnail's frame is on screen, which tells its frame rate."""

    def watch(self, start: float, end: float, picture: Callable[..., Pixels]) -> None:
        """Take note of a frame that is on screen from `start` to `end`. `picture` draws it."""
        for index in range(*(bisect_left(TIMES, x - _ROUNDING) for x in (start, end))):
            if len(self.thumbnails) < 2:
                self.frame_seconds = end - start
            small = picture(_SIDE, cell_means)
            grey, colour = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.mean(small)[:3]
            self.thumbnails[index] = np.frombuffer(
                grey.tobytes() + bytes(map(round, colour)), np.uint8
            )

    def as_text(self) -> str:
        """The form in which a manifest stores it."""
        rows = (bytes([index]) + x.tobytes() for index, x in sorted(self.thumbnails.items()))
        encoded = base64.b64encode(b"".join(rows)).decode()
        return f"{self.seconds:.2f} {self.frame_seconds:.3f} {encoded}"

    @classmethod
    def from_text(cls, text: str) -> "Footage":
        """Read what `as_text` wrote. Empty text gives footage that is like no other."""
        seconds, frame_seconds, encoded = (text or "0 0 ").split(" ")
        rows = np.frombuffer(base64.b64decode(encoded), np.uint8).reshape(-1, 1 + _VALUES)
        return cls({int(row[0]): row[1:] for row in rows}, float(seconds), float(frame_seconds))


def is_same_footage(first: Footage, second: Footage) -> bool:
    """Whether two videos look alike and also change alike. Clips of one scene only look alike."""
    common = sorted(first.thumbnails.keys() & second.thumbnails.keys())
    if not common or not _lengths_agree(first.seconds, np.array(second.seconds)):
        return False
    a, b = (np.array([x.thumbnails[i] for i in common], np.float32) for x in (first, second))
    if np.array_equal(a, b) and a[:, :-3].std(axis=1).max() > _MOST_ON_AVERAGE:
        return True
    change_a, change_b = a - a.mean(axis=0), b - b.mean(axis=0)
    energy = float(np.sum(change_a**2) + np.sum(change_b**2)) / 2
    if energy < _LEAST_CHANGE**2 * a.size:
        return False
    agreement = np.sum(change_a * change_b) / energy
    at_start, at_worst = _unevenness(a[0] - b[0]), np.abs(change_a - change_b).max()
    if agreement < _LEAST_AGREEMENT or np.abs(a[0] - b[0]).max() > _MOST_IN_A_CELL:
        return False
    if abs(first.frame_seconds - second.frame_seconds) > 0.0025:
        # At another frame rate, neighbouring frames are on screen at all times but the first.
        return bool(at_start <= _ENCODING_NOISE)
    allowed = 3 * _ENCODING_NOISE
    if agreement > _CLOSE_AGREEMENT:  # a coarse encoder smears what moves
        allowed += 0.1 * np.abs(change_a).max()
    return bool(2 * at_start + at_worst <= allowed)


def _unevenness(difference: NDArray[Any]) -> NDArray[Any]:
    """The most that a cell of two thumbnails differs by, beyond their difference in brightness."""
    cells = difference[..., :-3]
    return np.asarray(np.abs(cells - cells.mean(axis=-1, keepdims=True)).max(axis=-1))


def _lengths_agree(seconds: float, others: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A length of 0 is unknown, and agrees with any."""
    return np.asarray((np.abs(others - seconds) <= 0.3 + 0.02 * seconds) | (others * seconds == 0))


def starting_alike(
    videos: Sequence[Footage], others: Sequence[Footage]
) -> Iterator[tuple[int, list[int]]]:
    """Each of `videos` that starts like some of `others` and is as long, with those, by index."""
    usable = [index for index, other in enumerate(others) if 0 in other.thumbnails]
    starts = np.array([others[x].thumbnails[0] for x in usable], np.int16).reshape(-1, _VALUES)
    order = np.argsort(starts.mean(axis=1))  # so that only those about as bright are compared
    starts, indices = starts[order], np.array(usable, int)[order]
    brightness, seconds = starts.mean(axis=1), np.array([others[x].seconds for x in indices])
    for index, video in enumerate(videos):
        if (start := video.thumbnails.get(0)) is None:
            continue
        limits = start.mean() - _MOST_ON_AVERAGE, start.mean() + _MOST_ON_AVERAGE
        near = np.arange(*np.searchsorted(brightness, limits))
        near = near[_lengths_agree(video.seconds, seconds[near])]
        for cells in (slice(0, None, 29), slice(None)):  # a few cells rule out nearly all
            difference = np.abs(starts[near, cells] - start[cells])
            near = near[difference.max(axis=1, initial=0) <= _MOST_IN_A_CELL]
        difference = starts[near] - start
        is_close = np.abs(difference).sum(axis=1) <= _MOST_ON_AVERAGE * _VALUES
        near = near[is_close & (_unevenness(difference) <= 1.6 * _ENCODING_NOISE)]
        if near.size:
            yield index, indices[near].tolist()


def same_footage(videos: Sequence[Footage], others: Sequence[Footage]) -> Iterator[tuple[int, int]]:
    """The index in `videos` and in `others` of each pair that is the same footage."""
    changes = None
    for index, alike in starting_alike(videos, others):
        if len(alike) > 20:  # a fixed camera: one product finds those that change alike
            changes = np.array([_early_change(x) for x in others]) if changes is None else changes
            agreement = changes[alike] @ _early_change(videos[index])
            alike = [alike[x] for x in np.argsort(-agreement)[:20]]
        yield from ((index, x) for x in alike if is_same_footage(videos[index], others[x]))


def _early_change(footage: Footage) -> NDArray[np.float32]:
    """How the picture has changed by the first whole seconds, as a vector of length 1."""
    first = footage.thumbnails.get(0, np.zeros(_VALUES)).astype(np.float32)
    change = np.concatenate([footage.thumbnails.get(x, first) - first for x in (2, 3, 4, 6)])
    return np.asarray(change / (np.linalg.norm(change) or 1), np.float32)
