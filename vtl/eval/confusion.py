"""Comparing a model's answers with the labels. Both are items x classes, true or false."""

from collections import Counter
from itertools import zip_longest

import numpy as np

from vtl.eval.metrics import Array


def is_right(truth: Array, answers: Array, gives_several: bool) -> Array:
    """For each item, whether the answer is its labels. A model that gives one may pick any."""
    is_exact = (truth == answers).all(1)
    return np.asarray(is_exact if gives_several else is_exact | (truth & answers).any(1))


def confusion_counts(truth: Array, answers: Array) -> Counter[tuple[int | None, int | None]]:
    """How often each true class got each answer. None stands for no class.

    Each class that an item's answer misses is paired with one that it wrongly has, or else with
    None. So a class's row sums to its items, and its column to the times that it was given.
    """
    counts = Counter[tuple[int | None, int | None]]()
    for labels, answer in zip(truth, answers, strict=True):
        found, missed, wrong = (
            np.flatnonzero(x).tolist()
            for x in (labels & answer, labels & ~answer, answer & ~labels)
        )
        pairs = [*zip(found, found, strict=True), *zip_longest(missed, wrong)]
        counts.update(pairs or [(None, None)])
    return counts
