"""The descriptor of a few seconds of optical flow: which way things move, where, and in what order.

Stored models depend on these very numbers, so a change to them needs an input of another name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.media.flow import CELLS, RATE, Flow

Values = NDArray[Any]

_AXIS = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS
_ANGLES = np.arange(8, dtype=np.float32) * np.pi / 4
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_QUARTERS = (np.arange(4) + 0.5) / 4
_HERTZ = np.array([0, 0.3, 0.6, 0.9, 1.3, 1.7, 2.2, 2.8, 3.5, 4.3])
_SPEED_BINS = 11
_NOISE = 0.1  # slower flow than this is mostly the codec's

# Each part's length, and a weight that makes all of them vary about as much in real videos.
_PARTS = {
    "directions by place": (128, 1.8),
    "directions around the subject": (128, 2.3),
    "directions by time": (32, 2.7),
    "parts moving together": (171, 1.5),
    "parts moving in turn": (324, 1.1),
    "rhythm of the parts": (20, 1.8),
    "rhythm": (20, 2.2),
    "rhythm by height": (60, 2.0),
    "speeds": (_SPEED_BINS, 2.4),
    "outline": (4, 1.3),
    "boundaries": (144, 3.4),
    "acceleration": (72, 3.4),
    "camera": (8, 2.0),
}
LENGTH = 1 + sum(length for length, _ in _PARTS.values())
"""The first value is 1 where motion was measured."""
UNKNOWN = np.zeros(LENGTH, np.float32)
"""The descriptor of a still image. A model then goes by appearance alone."""


def _by_direction(vectors: Values, noise: float = _NOISE) -> Values:
    """The length of each vector, shared out among the nearest of eight directions."""
    length = np.hypot(vectors[..., :1], vectors[..., 1:])
    nearness = np.square(np.square(np.maximum(vectors / (length + 1e-6) @ _DIRECTIONS, 0)))
    return np.asarray(nearness * np.maximum(length - noise, 0))


def _windows(centres: Values, width: float, axis: Values = _AXIS) -> Values:
    """A Gaussian window along an axis for each centre. Soft edges forgive a shift."""
    weights = np.exp(-0.5 * ((axis - centres[:, None]) / width) ** 2)
    return np.asarray(weights, np.float32)


def _pooled(cells: Values, rows: Values, columns: Values) -> Values:
    """From ... x cells x cells x values to ... x rows x columns x values."""
    flat = rows @ cells.reshape(*cells.shape[:-2], -1)
    return np.asarray(columns @ flat.reshape(*flat.shape[:-1], CELLS, -1))


def _rooted(values: Values) -> Values:
    """Hellinger's normalisation, which keeps proportions and drops the overall size."""
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values) / (np.abs(values).sum() + 1e-3)))


def _extent(energy: Values) -> tuple[float, float]:
    """The centre and the spread of a distribution along one axis of the picture."""
    centre = float(energy @ _AXIS)
    return centre, float(np.sqrt(energy @ (_AXIS - centre) ** 2)) + 0.02


def _power(series: Values) -> Values:
    """The power at each of `_HERTZ`, along the first axis."""
    steps = len(series)
    phase = 2 * np.pi * _HERTZ[:, None] * np.arange(steps) / RATE
    waves = np.stack([np.cos(phase), np.sin(phase)]) * np.sqrt(np.hanning(steps + 2)[1:-1])
    return np.asarray(np.square(np.tensordot(waves.astype(np.float32), series, 1)).sum(0))


def parts_of(flows: Sequence[Flow]) -> dict[str, Values]:
    """Each part of the descriptor, before its weight."""
    scene, steps = np.stack([flow.scene for flow in flows]), len(flows)
    directions = _by_direction(scene)
    usual = directions.mean(0)
    # The subject is wherever things move, so its place and size in the picture matter less.
    energy = np.square(directions.sum(-1)).sum(0) + 1e-6
    (y, height), (x, width) = (_extent(energy.sum(axis) / energy.sum()) for axis in (1, 0))

    def around_subject(offsets: Sequence[float], blur: float) -> tuple[Values, Values]:
        spread = np.array(offsets)
        return _windows(y + spread * height, blur * height), _windows(
            x + spread * width, blur * width
        )

    thirds, grid = around_subject((-1.1, 0, 1.1), 0.55), _windows(_QUARTERS, 0.1)
    fourths = around_subject((-1.5, -0.5, 0.5, 1.5), 0.45)
    limbs = _pooled(scene, *(w / w.sum(1, keepdims=True) for w in thirds)).reshape(steps, -1)
    in_time = _windows(_QUARTERS, 0.1, (np.arange(steps) + 0.5) / steps)
    power = _power(scene)
    octaves = np.log2(np.hypot(scene[..., 0], scene[..., 1]) + 1e-3)
    bins = (1.5 * octaves + 4).clip(0, _SPEED_BINS - 1).astype(int).ravel()
    down, across = np.gradient(scene, axis=(1, 2))
    edges = _by_direction(np.stack([across, down], -1), noise=0.04).mean(0)
    change = _by_direction(np.diff(scene, axis=0)).sum(0) / steps
    histograms = {
        "directions by place": _pooled(usual, grid, grid),
        "directions around the subject": _pooled(usual, *fourths),
        "directions by time": in_time @ directions.sum((1, 2)),
        "parts moving together": (limbs.T @ limbs / steps)[np.triu_indices(limbs.shape[1])],
        "parts moving in turn": limbs[2:].T @ limbs[:-2] / steps,
        "rhythm of the parts": np.square(np.sqrt(_power(limbs)).reshape(len(_HERTZ), -1, 2).sum(1)),
        "rhythm": power.sum((1, 2)),
        "rhythm by height": _pooled(power, *thirds).sum(2),
        "speeds": np.bincount(bins, minlength=_SPEED_BINS) * 1.6 ** np.arange(_SPEED_BINS),
        "boundaries": _pooled(edges.reshape(CELLS, CELLS, -1), *thirds),
        "acceleration": _pooled(change, *thirds),
    }  # fmt: skip
    camera = np.stack([flow.camera for flow in flows])
    each_way = np.maximum(np.hstack([camera, -camera]) - _NOISE, 0).mean(0)
    return {name: _rooted(values) for name, values in histograms.items()} | {
        "outline": np.array([np.log(height), np.log(width), np.log(height / width), 2 * y]),
        "camera": np.sqrt(each_way / (each_way.sum() + 1)),
    }


def describe(flows: Sequence[Flow]) -> NDArray[np.float32]:
    """The descriptor of consecutive steps of flow, or `UNKNOWN` if there are none."""
    if not flows:
        return UNKNOWN
    parts = parts_of(flows)
    weighted = (weight * parts[name].ravel() for name, (_, weight) in _PARTS.items())
    return np.concatenate([[1], *weighted], dtype=np.float32)
