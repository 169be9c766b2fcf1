"""Telling a video of some class from one that is unlike them all, with no example of the latter."""

from typing import NamedTuple

import numpy as np

from vtl.eval.metrics import Array
from vtl.eval.vectors import unit_length
from vtl.fitting.examples import Examples

_NAME_WEIGHT = 2.0
_DEVIATIONS = 2.45  # about one in forty new videos of a known class lies further below
# Classes that appearance cannot tell apart are not tied to a look, so a new one means less.
_ENOUGH_SKILL, _MORE_DEVIATIONS = 0.6, 3.0
_LEAST_RECORDINGS = 4
# Few recordings say little about their spread, so it leans on what is usual, as if from 20 more.
_USUAL_SPREAD, _USUAL_NAME_SPREAD, _USUAL_WEIGHT = 0.28, 0.016, 20
_LEAST_SPREAD = 0.03  # a fixed camera's clips are near copies, and new light must not reject all


class Familiarity(NamedTuple):
    """A frame is familiar if its product with some prototype is above the threshold."""

    prototypes: Array
    """Classes x features."""
    threshold: float
    spread: float


def _class_centres(examples: Examples, means: Array, videos: Array) -> Array:
    """Each class's direction, from its recordings and one more that is the mean of them all."""
    _, recording, clips = np.unique(examples.recordings, return_inverse=True, return_counts=True)
    shares = examples.truth * (videos / clips[recording])[:, None]
    overall = shares.sum(1) @ means / max(shares.sum(), 1)
    return unit_length(shares.T @ means + overall)


def fit_familiarity(examples: Examples, trust_in_names: float, skill: float) -> Familiarity | None:
    """Set the threshold by how near held-out videos come. None if none can be held out.

    `skill` is how well appearance ranks the classes, from 0 at chance to 1.
    """
    folds, is_labelled = examples.folds, examples.truth.sum(1) > 0
    if len(np.unique(folds[is_labelled])) < 2:
        return None
    means = examples.by_video(examples.appearance)
    names = np.zeros((examples.truth.shape[1], means.shape[1]))
    # A class with a meaningless name would seem less familiar than the others.
    if examples.names is not None and examples.names.any(1).all() and trust_in_names > 0.8:
        names = _NAME_WEIGHT * examples.names
    nearness = np.zeros((len(examples.owners), 2))  # by appearance alone, and with the names
    for fold in np.unique(folds):
        centres, frames = (
            _class_centres(examples, means, folds != fold),
            folds[examples.owners] == fold,
        )
        for column, prototypes in enumerate((centres, centres + names)):
            nearness[frames, column] = (examples.appearance[frames] @ prototypes.T).max(1)
    judged = is_labelled & examples.is_measurable
    if examples.recordings_by_class(judged).sum() < _LEAST_RECORDINGS:
        judged = is_labelled  # these can only be near other classes, which errs towards accepting
    by_appearance, in_all = examples.by_video(nearness)[judged].T
    usual = _USUAL_SPREAD * (1 - np.median(by_appearance))
    usual += _NAME_WEIGHT * _USUAL_NAME_SPREAD if names.any() else 0
    recordings = min(examples.recordings_by_class(judged).sum(), judged.sum())
    variance = np.average([in_all.var(), usual**2], weights=[recordings, _USUAL_WEIGHT])
    spread = max(float(np.sqrt(variance)), _LEAST_SPREAD)
    prototypes = _class_centres(examples, means, folds >= 0) + names
    deviations = _DEVIATIONS + _MORE_DEVIATIONS * float(np.clip(1 - skill / _ENOUGH_SKILL, 0, 1))
    return Familiarity(prototypes, float(np.median(in_all)) - deviations * spread, spread)
