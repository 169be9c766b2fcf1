"""Weighing the experts' held-out scores so that their sum gives probabilities that come true."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from vtl.eval.metrics import Array, precision_recall
from vtl.fitting.examples import Examples

APPEARANCE, MOTION, NAMES = "appearance", "motion", "names"
# What each weight is taken to be before any video is seen, and how far it may be from that.
# With few recordings these decide, and with many the recordings do.
_EXPECTED = {APPEARANCE: (6.0, 3.0), MOTION: (6.0, 3.0), NAMES: (1.0, 0.5)}
_RARITY, _PREVALENCE = (1.0, 0.5), (1.5, 1.0)
_OFFSET_SPREAD = 1.0
NEVER = -20.0  # the bias of a unit that nothing was learned about
_MOST_SCORES = 400_000  # more than these would only cost time
LEAST_THRESHOLD = 0.3  # above what is left of any score for an unfamiliar video


class Weighing(NamedTuple):
    """How the experts' scores are added up, and what that gives for the held-out videos."""

    weights: dict[str, float]
    bias: Array
    held_out: Array
    """Videos x classes."""


def _probabilities(examples: Examples, logits: Array) -> Array:
    return np.asarray(expit(logits) if examples.has_several_labels else softmax(logits, axis=-1))


class _Loss:
    """The log loss of some videos, which count for less the fewer recordings they are from."""

    def __init__(self, examples: Examples, videos: Array) -> None:
        size = examples.targets.shape[1] * len(examples.owners)
        videos = videos & (np.random.default_rng(0).random(len(videos)) * size < _MOST_SCORES)
        self.frames, self._examples = videos[examples.owners], examples
        self._targets, owners = examples.targets[videos], examples.owners[self.frames]
        _, self._starts, self._counts = np.unique(owners, return_index=True, return_counts=True)
        recordings = min(examples.recordings_by_class(videos).sum(), videos.sum())
        observations = np.sqrt(recordings * videos.sum())  # clips are neither copies nor strangers
        self._weights = (
            examples.importance(videos) * observations / videos.sum() if videos.any() else None
        )

    def __call__(self, logits: Array) -> float:
        if self._weights is None:
            return 0.0
        sums = np.add.reduceat(_probabilities(self._examples, logits), self._starts)
        scores = sums / self._counts[:, None]
        if self._examples.has_several_labels:
            right = np.where(self._targets, scores, 1 - scores)
        else:
            right = scores[self._targets][:, None]
        # A wrong label must not make the model doubt all the others.
        return float(-self._weights @ np.log(right + 1e-3).sum(1))


def _log_prevalence(examples: Examples) -> Array:
    return np.asarray(logit((examples.targets.sum(0) + 0.5) / (len(examples.targets) + 1)))


def _rarity(examples: Examples) -> Array:
    """A class that is learned from fewer recordings scores lower on new ones than the others do."""
    counts = examples.recordings_by_class()
    logs = np.log(np.maximum(counts, 1))
    return np.where(counts, np.average(logs, weights=counts + 1e-9) - logs, 0)


def trust_in_names(examples: Examples, scores: Array) -> float:
    """From 0, if the names alone do no better than chance, to 1, if they clearly do."""
    loss = _Loss(examples, examples.folds >= 0)
    usual = _log_prevalence(examples) if examples.has_several_labels else 0
    without, using = (loss(usual + x * scores[loss.frames]) for x in (0, _EXPECTED[NAMES][0] / 2))
    return max(0.0, float(2 * expit(without - using) - 1))


def _class_offsets(examples: Examples, logits: Array) -> Array:
    """Newton's method for the bias that makes each class's mean probability its frequency."""
    videos, offsets = examples.is_measurable, np.zeros(logits.shape[1])
    for _ in range(20):
        scores = examples.by_video(expit(logits + offsets))[videos]
        slope = (scores - examples.targets[videos]).sum(0) + offsets / _OFFSET_SPREAD**2
        step = slope / ((scores * (1 - scores)).sum(0) + 1 / _OFFSET_SPREAD**2)
        offsets -= step.clip(-1, 1)
    return offsets


def weigh(examples: Examples, scores: Mapping[str, Array]) -> Weighing:
    """Fit a weight for each expert, from its held-out score for every frame."""
    expected = {name: _EXPECTED[name] for name in scores}
    if NAMES in scores:
        trust = trust_in_names(examples, scores[NAMES])
        expected[NAMES] = (trust * _EXPECTED[NAMES][0], max(trust, 0.01) * _EXPECTED[NAMES][1])
    # The same in every fold: one that followed each fold's counts would give its classes away.
    correction, prior = _rarity(examples), _RARITY
    if examples.has_several_labels:
        correction, prior = _log_prevalence(examples), _PREVALENCE
    centres, spreads = np.array([*expected.values(), prior]).T
    loss = _Loss(examples, examples.is_measurable)
    table = np.stack(np.broadcast_arrays(*scores.values(), correction), -1)
    judged, ruled_out = table[loss.frames], NEVER * examples.is_unknown

    def cost(shifts: Array) -> float:
        return loss(judged @ (centres + spreads * shifts) + ruled_out) + float(shifts @ shifts) / 2

    bounds = [(lowest, None) for lowest in -centres / spreads]
    best = minimize(cost, np.zeros(len(centres)), method="L-BFGS-B", bounds=bounds)
    *weights, share = np.round(centres + spreads * best.x, 3).tolist()
    logits, bias = table @ [*weights, share] + ruled_out, share * correction + ruled_out
    if examples.has_several_labels:
        offsets = _class_offsets(examples, logits)
        logits, bias = logits + offsets, bias + offsets
    held_out = examples.by_video(_probabilities(examples, logits))
    return Weighing(
        dict(zip(scores, weights, strict=True)), bias, held_out[:, : examples.truth.shape[1]]
    )


def thresholds(truth: Array, scores: Array) -> list[float]:
    """For each class, half of the best F1 score, which is where calibrated scores reach it."""
    found = []
    for own_truth, own_scores in zip(truth.T, scores.T, strict=True):
        best = 1.0
        if own_truth.any():
            precision, recall = precision_recall(own_truth, own_scores)
            best = float((2 * precision * recall / np.maximum(precision + recall, 1e-9)).max())
        found.append(round(max(best / 2, LEAST_THRESHOLD), 3))
    return found
