"""Judging frozen features by a linear classifier, on groups of videos that it has not seen."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vtl.eval.metrics import Array, mean_average_precision

FOLDS = 4


class Frames(NamedTuple):
    """The frozen features and the label of each training record."""

    features: Array
    labels: Array
    videos: Array
    """Each frame's row in the tables of videos, or -1 for an image, which is never held out."""


def group_folds(groups: Sequence[str], first_labels: Sequence[int]) -> Array:
    """A fold for each video, with each group in one fold and the classes spread evenly."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    folds, count = np.zeros(len(groups), int), min(FOLDS, len(set(groups)))
    if count > 1:
        can_stratify = np.unique(first_labels, return_counts=True)[1].max() >= count
        splitter = (StratifiedGroupKFold if can_stratify else GroupKFold)(count)
        with warnings.catch_warnings(action="ignore"):  # about classes smaller than the fold count
            for fold, (_, held_out) in enumerate(splitter.split(folds, first_labels, groups)):
                folds[held_out] = fold
    return folds


def held_out_scores(frames: Frames, folds: Array, classes: int, decays: Sequence[float]) -> Array:
    """Decays x videos x classes. The objective is Caffe's: mean softmax loss plus weight decay."""
    from sklearn.linear_model import LogisticRegression

    scores = np.zeros((len(decays), len(folds), classes))
    frame_folds = np.where(frames.videos >= 0, folds[frames.videos], -1)
    for fold in np.unique(frame_folds[frame_folds >= 0]):
        held = frame_folds == fold
        if len(np.unique(frames.labels[~held])) < 2:
            continue
        model = LogisticRegression(warm_start=True, max_iter=200, tol=1e-3)
        for table, decay in zip(scores, decays, strict=True):
            with warnings.catch_warnings(action="ignore"):
                model.set_params(C=1 / (decay * (~held).sum()))
                model.fit(frames.features[~held], frames.labels[~held])
            scored = model.classes_ <= classes  # the video classes and the background
            probabilities = model.predict_proba(frames.features[held]) * scored
            probabilities /= np.maximum(probabilities.sum(1, keepdims=True), 1e-30)
            known = model.classes_ < classes
            cells = np.ix_(frames.videos[held], model.classes_[known])
            np.add.at(table, cells, probabilities[:, known])
    counts = np.bincount(frames.videos[frames.videos >= 0], minlength=len(folds))
    return np.asarray(scores / np.maximum(counts, 1)[:, None])


def map_of(truth: Array, scores: Array, videos: Array) -> float:
    """The MAP over some of the videos, or 0 if none of them has a label."""
    return mean_average_precision(truth[videos], scores[videos]) if truth[videos].any() else 0.0


def stable_rate(features: Array) -> float:
    """A learning rate that the loss's steepest direction allows, whatever the features' scale."""
    sample = features[:1000].astype(np.float64)
    return float(f"{len(sample) / (np.linalg.norm(sample, 2) ** 2 + len(sample)):.2g}")
