"""Pictures that a program holds in memory, as a still image or as the frames of a video."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from numbers import Real
from os import PathLike
from typing import Any, cast

import av
import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.formats.records import Pixels
from vtl.media.pictures import from_pillow, over_white, to_eight_bits
from vtl.media.video import TimedFrame, Video

_CHANNELS = (1, 3, 4)
_LONGEST_GAP = 10  # seconds between two frames; a longer one is a pause in the recording
_OVERSHOOT = 0.1  # resizing may leave floats a little outside 0 to 1


def _is_pillow(value: Any) -> bool:
    return hasattr(value, "getbands")


def is_picture(value: Any, fps: float | None) -> bool:
    """Whether this is one picture, and not a series of them."""
    shape = tuple(getattr(value, "shape", ()))
    if len(shape) == 3:  # or else grey frames
        return shape[2] in _CHANNELS or (shape[0] in _CHANNELS and fps is None)
    return len(shape) == 2 or _is_pillow(value) or isinstance(value, av.VideoFrame)


class PictureReader:
    """Turns the pictures of one source into 8-bit BGR. Each is a copy, so buffers may be reused."""

    def __init__(self, bgr: bool) -> None:
        self._bgr = bgr
        self._white = 1  # becomes 255 with the first frame that exceeds 1, for dark ones after it

    def read(self, picture: Any) -> Pixels:
        """From a PIL image, a PyAV frame, or an array or tensor with its channels last or first."""
        if isinstance(picture, av.VideoFrame):
            return np.array(picture.to_ndarray(format="bgr24"), np.uint8)
        if _is_pillow(picture):
            levels = from_pillow(picture)
            return levels if levels.dtype == np.uint8 else to_eight_bits(levels)
        levels = self._channels_last(picture)
        if levels.shape[2] > 1 and not self._bgr:
            levels = levels[..., [2, 1, 0, 3][: levels.shape[2]]]
        if levels.dtype == np.uint16:
            return to_eight_bits(levels)
        levels = np.array(self._as_bytes(levels), np.uint8, order="C")
        if levels.shape[2] == 1:
            return levels.repeat(3, 2)
        return over_white(levels) if levels.shape[2] == 4 else levels

    @staticmethod
    def _channels_last(picture: Any) -> NDArray[Any]:
        if isinstance(picture, str | PathLike):
            raise VtlError(f"{picture} is a path, not a frame. Use predict_all for several files")
        if not hasattr(picture, "shape"):
            raise VtlError(
                f"a frame must be an array, a PIL image or a (seconds, frame) pair, "
                f"not this {type(picture).__name__}"
            )
        levels = np.asarray(picture.detach().cpu() if hasattr(picture, "detach") else picture)
        if levels.ndim == 2:
            levels = levels[..., None]
        elif levels.ndim == 3 and levels.shape[2] not in _CHANNELS:
            levels = levels.transpose(1, 2, 0)
        if levels.ndim != 3 or levels.shape[2] not in _CHANNELS or not levels.size:
            raise VtlError(
                f"an array of shape {tuple(picture.shape)} is no picture. A picture is "
                "height x width, or height x width x 3 or 4 channels"
            )
        return levels

    def _as_bytes(self, levels: NDArray[Any]) -> NDArray[Any]:
        if levels.dtype == np.uint8:
            return levels
        if levels.dtype.kind not in "iuf":
            raise VtlError(f"a picture must hold numbers, not values of type {levels.dtype}")
        low, high = float(levels.min()), float(levels.max())
        if not (low >= -_OVERSHOOT and high <= 255 + _OVERSHOOT):
            raise VtlError(
                f"a picture's values run from {low:g} to {high:g}. Give them from 0 to 255, or as "
                "floats from 0 to 1, with no mean subtracted"
            )
        if high > 1 + _OVERSHOOT or levels.dtype.kind != "f":
            self._white = 255
        return cast(NDArray[Any], np.rint(levels * np.float32(255 / self._white)).clip(0, 255))


def _is_timed(frame: Any) -> bool:
    """Whether this is a (seconds, picture) pair. OpenCV's `read` gives a flag and a picture."""
    if not isinstance(frame, tuple | list) or len(frame) != 2 or isinstance(frame[0], bool):
        return False
    return hasattr(frame[0], "__float__") and np.ndim(frame[0]) == 0


class FramesInMemory(Video):
    """Frames at `fps`, or (seconds, frame) pairs. They are read once, as they are needed."""

    rate: Fraction | None = None
    """If set, only the frames on screen at the ticks of this rate are needed."""

    def __init__(self, frames: Iterable[Any], fps: float | None, bgr: bool) -> None:
        super().__init__("frames")
        if not isinstance(frames, Iterable) or isinstance(frames, str | bytes):
            raise VtlError(
                f"cannot score a value of type {type(frames).__name__} as frames. Give an array, "
                "a list or an iterator of pictures"
            )
        if fps is not None and not (isinstance(fps, Real) and 0.001 <= fps < math.inf):
            raise VtlError(f"fps must be the number of frames in a second, not {fps!r}")
        self.origin = 0.0
        """The time of the first frame, on the clock of the pairs."""
        self._frames, self._reader = iter(frames), PictureReader(bgr)
        self._period = None if fps is None else 1 / Fraction(float(fps)).limit_denominator(10_000)

    def _frames_from(self, seconds: Fraction) -> Iterator[TimedFrame]:
        try:
            first = next(self._frames)
        except StopIteration:
            raise VtlError("there are no frames to score") from None
        frames = chain([first], self._frames)
        if _is_timed(first):
            yield from self._by_their_times(frames)
        elif self._period:
            yield from self._evenly(frames, self._period)
        else:
            self._reader.read(first)  # what is no picture at all has a better message
            raise VtlError("give fps=, the number of frames in a second, or (seconds, frame) pairs")

    def _converted(self, picture: Any) -> av.VideoFrame:
        return av.VideoFrame.from_ndarray(self._reader.read(picture), "bgr24")

    def _evenly(self, pictures: Iterable[Any], period: Fraction) -> Iterator[TimedFrame]:
        for index, picture in enumerate(pictures):
            start, end = index * period, (index + 1) * period
            if not self.rate or math.ceil(start * self.rate) < end * self.rate:
                yield TimedFrame(start, end, self._converted(picture))
        self.seconds = float(end)

    def _by_their_times(self, pairs: Iterable[Any]) -> Iterator[TimedFrame]:
        held, start, usual = None, Fraction(0), self._period or Fraction(1, 10)
        for pair in pairs:
            if not _is_timed(pair) or not math.isfinite(seconds := float(pair[0])):
                raise VtlError("if the first frame comes with its time in seconds, all must")
            if held is None:
                self.origin = seconds
            time = Fraction(round(1e6 * (seconds - self.origin)), 10**6)
            if time < start:
                raise VtlError(
                    f"the frames' times go back, from {self.origin + start:.3f} to {seconds:.3f} s"
                )
            frame = self._converted(pair[1])
            if held is not None and time > start:
                usual = time - start if time - start <= _LONGEST_GAP else Fraction(1)
                yield TimedFrame(start, start + usual, held)
            held, start = frame, time
        assert held is not None
        self.seconds = float(start + usual)
        yield TimedFrame(start, start + usual, held)
