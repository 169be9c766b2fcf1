"""Average precision, accuracy and loss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def truth_of(labels: list[list[int]], classes: int) -> Array:
    """Items x classes, from each item's labels."""
    truth = np.zeros((len(labels), classes), bool)
    for row, own in zip(truth, labels, strict=True):
        row[own] = True
    return truth


def precision_recall(
    truth: Array, scores: Array, counts: Array | None = None
) -> tuple[Array, Array]:
    """At each distinct score, from the highest down, so that ties stand or fall together.

    Each row of `counts` says how often every item occurs in one resample.
    """
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    weights = np.ones(len(order), np.int32) if counts is None else counts[..., order]
    taken = np.cumsum(weights, axis=-1)[..., ends]
    found = np.cumsum(weights * truth[order].astype(bool), axis=-1)[..., ends]
    with np.errstate(invalid="ignore"):
        return found / np.maximum(taken, 1), found / found[..., -1:]


def average_precision(truth: Array, scores: Array, counts: Array | None = None) -> Array:
    """Uninterpolated, as scikit-learn's. NaN where there is no positive."""
    precision, recall = precision_recall(truth, scores, counts)
    return np.asarray((precision * np.diff(recall, prepend=0)).sum(-1))


def per_class(truth: Array, scores: Array, counts: Array | None = None) -> Array:
    """AP for each column of items x classes."""
    columns = zip(truth.T, scores.T, strict=True)
    return np.array([average_precision(*column, counts) for column in columns])


def mean_average_precision(truth: Array, scores: Array) -> float:
    """The mean AP of the classes that have a positive."""
    return float(np.nanmean(per_class(truth, scores)))


def top_k_accuracy(truth: Array, scores: Array, k: int) -> float:
    """A tie with a wrong class counts against."""
    best_right = np.where(truth, scores, -np.inf).max(1, keepdims=True)
    return float((((scores >= best_right) & ~truth).sum(1) < k).mean())


def log_loss(truth: Array, probabilities: Array) -> float:
    """Caffe's softmax loss, with its floor under a probability."""
    return abs(float(np.log(np.maximum(probabilities[truth], np.finfo(np.float32).tiny)).mean()))
