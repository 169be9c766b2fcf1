"""Comparing a recording's segments with the ranges of time that were marked in it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vtl.eval.confusion import confusion_counts
from vtl.eval.metrics import Array

_LEAST_OVERLAP = 0.5  # intersection over union; above a half, a range can have only one match


class Range(NamedTuple):
    """The number of a class, and the seconds between which it applies."""

    label: int
    start: float
    end: float


class Pieces(NamedTuple):
    """Time, cut wherever a mark, an answer or a score changes. All but the first are by class."""

    milliseconds: Array
    truth: Array
    answers: Array
    scores: Array


def joined(ranges: Iterable[Range], seconds: float) -> list[Range]:
    """The ranges within so many seconds, with those of one class that touch or overlap as one."""
    found: list[Range] = []
    for label, start, end in sorted(x for x in ranges if x.start < seconds):
        if found and found[-1].label == label and start <= found[-1].end:
            last = found.pop()
            start, end = last.start, max(end, last.end)
        found.append(Range(label, start, min(end, seconds)))
    return found


def pieces_of(
    stretches: Array, scores: Array, marked: Sequence[Range], answered: Sequence[Range]
) -> Pieces:
    """Of one recording, from the start and end of each keyframe's time, and its scores."""
    times = [time for x in (*marked, *answered) for time in (x.start, x.end)]
    edges = np.unique(np.rint(1000 * np.append(stretches, times)).astype(np.int64))
    middles = (edges[:-1] + edges[1:]) / 2000
    keyframes = np.searchsorted(stretches[:, 0], middles) - 1
    recorded = (keyframes >= 0) & (middles < stretches[keyframes, 1])
    middles = middles[recorded]

    def flags(ranges: Sequence[Range]) -> Array:
        table = np.zeros((len(middles), scores.shape[1]), bool)
        for label, start, end in ranges:
            table[slice(*np.searchsorted(middles, (start, end))), label] = True
        return table

    lengths = np.diff(edges)[recorded]
    return Pieces(lengths, flags(marked), flags(answered), scores[keyframes[recorded]])


def confusion_seconds(pieces: Pieces) -> dict[tuple[int | None, int | None], float]:
    """For how long each true class got each answer. None stands for no class."""
    cases, case = np.unique(np.hstack([pieces.truth, pieces.answers]), axis=0, return_inverse=True)
    total = Counter[tuple[int | None, int | None]]()
    for row, length in zip(cases, np.bincount(case.ravel(), pieces.milliseconds), strict=True):
        for pair, count in confusion_counts(*np.hsplit(row[None], 2)).items():
            total[pair] += count * int(length)
    return {pair: length / 1000 for pair, length in total.items()}


def boundary_errors(marked: Sequence[Range], answered: Sequence[Range]) -> list[float]:
    """For each marked range that a segment matches, how far off its worse end is, in seconds."""
    labels, starts, ends = np.array(answered, float).reshape(-1, 3).T
    errors = []
    for label, start, end in marked:
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        either = np.maximum(ends, end) - np.minimum(starts, start)
        matches = (labels == label) & (shared > _LEAST_OVERLAP * either)
        errors += np.maximum(abs(starts - start), abs(ends - end))[matches].tolist()
    return errors
