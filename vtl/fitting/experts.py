"""Three linear judges of a frame: by its appearance, by its motion, and by the classes' names.

Each is fitted to all training videos, and also gives every frame's scores as if it were unseen.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vtl.eval.metrics import Array
from vtl.fitting.examples import Examples

# Ridge penalties, for features whose variances sum to 1. MAP is flat for a factor of 3 each way.
_APPEARANCE_PENALTY, _MOTION_PENALTY = 1.0, 0.3
_LEAST_NAME_SPREAD = 0.008  # names whose cosines differ by less than this tell frames apart less


class Linear(NamedTuple):
    """From features to one score for each unit."""

    weights: Array
    """Units x features."""
    bias: Array

    def __call__(self, features: Array) -> Array:
        return np.asarray(features @ self.weights.T + self.bias)


class Expert(NamedTuple):
    """A judge, and its score for each training frame from the folds that leave the frame out."""

    linear: Linear
    held_out: Array


def _ridge(features: Array, targets: Array, importance: Array, penalty: float) -> Linear:
    """Its scores are 0 for a frame that is like the average."""
    from sklearn.linear_model import Ridge

    centre = np.average(features, axis=0, weights=importance)
    variance = np.average(np.square(features - centre).sum(1), weights=importance)
    model = Ridge(penalty * max(variance, 1e-9), fit_intercept=False, solver="cholesky")
    usual = np.average(targets, axis=0, weights=importance)
    model.fit(features - centre, targets - usual, importance)
    weights = model.coef_.reshape(targets.shape[1], -1)
    return Linear(weights, -weights @ centre)


def _across_folds(examples: Examples, frames: Array, fit: Callable[[Array], Linear]) -> Expert:
    """`fit` takes the videos to learn from."""
    held_out, folds = np.zeros((len(frames), examples.targets.shape[1])), examples.folds
    for fold in np.unique(folds) if folds.any() else ():
        left_out = folds[examples.owners] == fold
        held_out[left_out] = fit(folds != fold)(frames[left_out])
    return Expert(fit(folds >= 0), held_out)


def by_appearance(examples: Examples) -> Expert:
    """Ridge regression on each video's mean features, and on any images."""
    means, units = examples.by_video(examples.appearance), examples.targets.shape[1]
    pictures, labels = examples.images or (means[:0], np.zeros(0, int))

    def fit(videos: Array) -> Linear:
        # All the images of a class together count as half of its videos.
        shares = videos.sum() / (2 * units * np.bincount(labels)[labels])
        return _ridge(
            np.vstack([means[videos], pictures]),
            np.vstack([examples.targets[videos], np.eye(units)[labels]]),
            np.concatenate([examples.importance(videos), np.minimum(shares, 1)]),
            _APPEARANCE_PENALTY,
        )

    return _across_folds(examples, examples.appearance, fit)


def by_motion(examples: Examples) -> Expert:
    """Ridge regression on each video's mean motion. It scores a still image 0."""
    means = examples.usual_motion
    assert means is not None and examples.motion is not None
    is_known = means[:, 0] > 0  # the first value says that motion was measured

    def fit(videos: Array) -> Linear:
        units, videos = examples.targets.shape[1], videos & is_known
        if not videos.any():
            return Linear(np.zeros((units, means.shape[1])), np.zeros(units))
        targets, importance = examples.targets[videos], examples.importance(videos)
        weights, bias = _ridge(means[videos, 1:], targets, importance, _MOTION_PENALTY)
        return Linear(np.column_stack([bias, weights]), np.zeros(units))

    return _across_folds(examples, examples.motion, fit)


def by_names(examples: Examples) -> Expert:
    """The likeness of a frame to each class's name. It uses no label, so nothing is held out."""
    assert examples.names is not None
    weights = np.zeros((examples.targets.shape[1], examples.names.shape[1]))
    named = np.flatnonzero(examples.names.any(1))
    weights[named] = examples.names[named]
    if len(named) == len(weights) and not examples.has_several_labels:
        weights -= weights.mean(0)  # what all names share tells no class from another
    means, everyone = examples.by_video(examples.appearance), examples.folds >= 0
    centre = np.average(means, axis=0, weights=examples.importance(everyone))
    weights /= max(((means - centre) @ weights[named].T).std(), _LEAST_NAME_SPREAD)
    linear = Linear(weights, -weights @ centre)
    return Expert(linear, linear(examples.appearance))
