"""Choosing among appearance, motion and their mix on held-out recordings, and what to expect."""

from typing import NamedTuple

import numpy as np

from vtl.eval.intervals import map_interval
from vtl.eval.metrics import Array, mean_average_precision
from vtl.fitting import calibration, experts
from vtl.fitting.calibration import APPEARANCE, MOTION, NAMES, Weighing
from vtl.fitting.examples import Examples
from vtl.fitting.experts import Linear
from vtl.fitting.familiarity import Familiarity, fit_familiarity

BOTH = f"{APPEARANCE} and {MOTION}"
_NOISE = 0.35  # of a difference in MAP, times the root of the number of recordings
_LEAST_RECORDINGS = 10
_WIDEST_INTERVAL = 0.35  # the middle of a wider one would pass for more than it is
_LEAST_OF_A_CLASS, _LEAST_SHARE_OF_CLASSES = 3, 0.75


class Estimate(NamedTuple):
    """The MAP to expect on new recordings, and its 95% interval."""

    map: float
    low: float
    high: float


class Choice(NamedTuple):
    """A fitted classifier, and how it was arrived at."""

    name: str
    appearance: Linear
    motion: Array | None
    """Units x the motion's values, if motion is used."""
    familiarity: Familiarity | None
    thresholds: list[float] | None
    uses_names: bool
    held_out: Array
    """Videos x classes."""
    maps: dict[str, float]
    """Each candidate's held-out MAP. Empty where there are too few recordings to tell."""
    estimate: Estimate | None


def can_be_estimated(examples: Examples) -> bool:
    """Whether enough classes have enough independent recordings for a held-out MAP to mean much."""
    counts = examples.recordings_by_class(examples.is_measurable)
    own = counts[: examples.truth.shape[1]][examples.truth.any(0)]
    has_enough = np.mean(own >= _LEAST_OF_A_CLASS) >= _LEAST_SHARE_OF_CLASSES
    return bool(has_enough and min(counts.sum(), examples.is_measurable.sum()) >= _LEAST_RECORDINGS)


def _chance(truth: Array) -> float:
    return float(truth.mean(0)[truth.any(0)].mean())


def _skill(truth: Array, held_out_map: float) -> float:
    return (held_out_map - _chance(truth)) / max(1 - _chance(truth), 1e-9)


def _estimate(examples: Examples, held_out: Array) -> Estimate | None:
    """The held-out MAP, as if with one more recording at chance: a choice on few flatters it."""
    videos = examples.is_measurable
    truth, scores = examples.truth[videos], held_out[videos]
    recordings = examples.recordings_by_class(videos).sum()
    total = recordings * mean_average_precision(truth, scores) + _chance(truth)
    expected = total / (recordings + 1)
    low, high = map_interval(truth, scores, examples.recordings[videos])
    if high - low > _WIDEST_INTERVAL:
        return None
    return Estimate(
        *(round(float(x), 4) for x in (expected, min(low, expected), max(high, expected)))
    )


def pick(maps: dict[str, float], mix: Weighing, recordings: int) -> str:
    """The mix, unless it has no use for one of its parts or one alone is clearly better."""
    best = max(maps, key=maps.__getitem__, default=BOTH)
    if best != BOTH and maps[best] > maps[BOTH] + _NOISE / np.sqrt(recordings):
        return best
    if not mix.weights[MOTION]:
        return APPEARANCE
    return BOTH if mix.weights[APPEARANCE] or mix.weights.get(NAMES) else MOTION


def choose(examples: Examples) -> Choice:
    """Fit the experts, weigh them in each combination, and keep the one that does best."""
    fitted = {APPEARANCE: experts.by_appearance(examples)}
    trust = 0.0
    if examples.names is not None and examples.names.any():
        fitted[NAMES] = experts.by_names(examples)
        trust = calibration.trust_in_names(examples, fitted[NAMES].held_out)
    candidates = {APPEARANCE: list(fitted)}
    if examples.motion is not None:
        fitted[MOTION] = experts.by_motion(examples)
        candidates |= {MOTION: [MOTION], BOTH: list(fitted)}
    weighings = {
        name: calibration.weigh(examples, {part: fitted[part].held_out for part in parts})
        for name, parts in candidates.items()
    }
    videos, maps, estimate = examples.is_measurable, dict[str, float](), None
    truth = examples.truth[videos]
    if truth.any():
        maps = {x: mean_average_precision(truth, y.held_out[videos]) for x, y in weighings.items()}
    recordings = examples.recordings_by_class(videos).sum()
    name = pick(maps, weighings[BOTH], recordings) if BOTH in weighings else APPEARANCE
    weights, bias, held_out = weighings[name]
    if can_be_estimated(examples):
        estimate = _estimate(examples, held_out)
    on_features = np.zeros_like(fitted[APPEARANCE].linear.weights)
    for part in sorted(weights.keys() - {MOTION}):
        on_features = on_features + weights[part] * fitted[part].linear.weights
        bias = bias + weights[part] * fitted[part].linear.bias
    return Choice(
        name,
        Linear(on_features, bias),
        weights[MOTION] * fitted[MOTION].linear.weights if MOTION in weights else None,
        fit_familiarity(examples, trust, _skill(truth, maps[APPEARANCE]) if maps else 1),
        calibration.thresholds(truth, held_out[videos]) if examples.has_several_labels else None,
        weights.get(NAMES, 0) >= 0.05,
        held_out,
        maps if estimate else {},
        estimate,
    )
