"""Optical flow between two frames, with the camera's own movement told apart from the scene's."""

from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vtl.formats.records import Pixels

RATE = 10
"""Flow is measured this many times a second, whatever the video's frame rate."""
SIDE = 112
"""And on pictures of this side, whatever its resolution."""
CELLS = 28
"""It is kept on a grid with this many cells on each side."""

_USUAL_CONTRAST, _MOST_GAIN = 50, 8
_CUT_CHANGE, _CUT_CORRELATION = 30, 0.5

_x, _y = np.meshgrid(*[np.linspace(-1, 1, CELLS, dtype=np.float32)] * 2)
# The flow of a camera that pans, tilts, zooms and rolls: 4 x cells x cells x 2.
_CAMERA = np.stack(
    [np.stack(pair, -1) for pair in ((_x**0, 0 * _x), (0 * _x, _x**0), (_x, _y), (-_y, _x))]
)


class Flow(NamedTuple):
    """Movement in pixels of `SIDE` for each step of `RATE`."""

    scene: NDArray[np.float32]
    """Cells x cells x (right, down), less what the camera causes."""
    camera: NDArray[np.float32]
    """Pan, tilt, zoom and roll."""


STILL = Flow(np.zeros((CELLS, CELLS, 2), np.float32), np.zeros(4, np.float32))


def to_grey(picture: Pixels) -> Pixels:
    """The small grey picture on which flow is measured. A dark or flat one is brightened."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32)
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    mean, contrast = (value.item() for value in cv2.meanStdDev(small))
    gain = min(max(_USUAL_CONTRAST / (contrast + 1e-6), 1), _MOST_GAIN)
    centre = min(max(mean, 2 * _USUAL_CONTRAST), 255 - 2 * _USUAL_CONTRAST) if gain > 1 else mean
    return np.asarray(((small - mean) * gain + centre + 0.5).clip(0, 255), np.uint8)


def _is_cut(before: Pixels, after: Pixels) -> bool:
    if cv2.norm(before, after, cv2.NORM_L1) < _CUT_CHANGE * before.size:
        return False
    small = (cv2.resize(x, (8, 8), interpolation=cv2.INTER_AREA) for x in (before, after))
    return bool(cv2.matchTemplate(*small, cv2.TM_CCOEFF_NORMED).item() < _CUT_CORRELATION)  # type: ignore[call-overload]


def _estimator() -> Any:
    """OpenCV's dense inverse search."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)  # limbs are only a few pixels wide
    estimator.setGradientDescentIterations(6)
    return estimator


def without_camera(field: NDArray[np.float32]) -> Flow:
    """Fit the camera to what most cells do, by least squares that lets go of the others."""
    camera = np.array([*np.median(field[::2, ::2], axis=(0, 1)), 0, 0], np.float32)
    basis, values = _CAMERA.reshape(4, -1), field.ravel()
    for _ in range(4):
        error = np.hypot(*(values - camera @ basis).reshape(-1, 2).T)
        weighted = basis / np.repeat(error**2 + 0.01 + error.mean() ** 2 / 16, 2)
        camera = np.linalg.solve(weighted @ basis.T, weighted @ values).astype(np.float32)
    return Flow((values - camera @ basis).reshape(field.shape), camera)


class Step:
    """Two grey frames, `seconds` apart. Their flow is measured only if it is asked for."""

    def __init__(self, before: Pixels, after: Pixels, seconds: float) -> None:
        self._frames, self.seconds = (before, after), seconds

    @cached_property
    def flow(self) -> Flow:
        """What moved from the first to the second. Across a cut, nothing did."""
        if _is_cut(*self._frames):
            return STILL
        field = _estimator().calc(*self._frames, None)
        cells = cv2.resize(field, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        return without_camera(np.asarray(cells / (self.seconds * RATE), np.float32))
