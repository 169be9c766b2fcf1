"""Which frames of a video are used: evenly spaced ones to train on, keyframes to score."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple, TypeVar

import av
import numpy as np

from vtl.media import skipping
from vtl.media.video import TimedFrame, Video

KEYFRAME_SECONDS = 2

_PROBES_PER_SECOND = 3
_CUT_CHANGE = 12.0  # the least mean change of a thumbnail's YUV values that can be a cut
_CUT_RATIO = 2.5  # and how far it must exceed the recent motion

_Kept = TypeVar("_Kept")


class Sample(NamedTuple):
    """A chosen frame, and the time for which it was chosen."""

    milliseconds: int
    frame: av.VideoFrame


def _covering(video: Video, rate: Fraction) -> Iterator[TimedFrame]:
    try:
        yield from skipping.frames_on_ticks(video, rate)
    except skipping.CannotSkip:
        video.damage = ""  # skipping may have caused it, and a plain decode finds any that is real
        yield from video.every_frame()


def on_ticks(frames: Iterable[TimedFrame], rate: Fraction) -> Iterator[Sample]:
    """The frame on screen at each tick. A tick is given once, though `frames` may start over."""
    tick, time = 0, Fraction(0)
    for shown in frames:
        while time < shown.end:
            yield Sample(math.floor(1000 * time), shown.frame)
            tick += 1
            time = tick / rate


def uniform(video: Video, fps: float) -> Iterator[Sample]:
    """Frames at even steps of time, `fps` of them a second."""
    rate = Fraction(fps).limit_denominator(10_000)
    return on_ticks(_covering(video, rate), rate)


def shots(video: Video) -> Iterator[Sample]:
    """The middle of each shot, with long shots split into stretches of two seconds."""
    full = KEYFRAME_SECONDS * _PROBES_PER_SECOND
    stretch: list[Sample] = []
    shot_has_keyframe, previous, motion = False, None, 0.0

    def close() -> Iterator[Sample]:
        if stretch and (not shot_has_keyframe or 2 * len(stretch) >= full):
            yield stretch[len(stretch) // 2]
        stretch.clear()

    for probe in uniform(video, _PROBES_PER_SECOND):
        thumbnail = video.thumbnail(probe.frame).astype(np.int16)
        change = 0.0 if previous is None else float(np.abs(thumbnail - previous).mean())
        is_cut = change > max(_CUT_CHANGE, _CUT_RATIO * motion)
        if is_cut or len(stretch) == full:
            yield from close()
            shot_has_keyframe = not is_cut
        stretch.append(probe)
        previous, motion = thumbnail, (motion + change) / 2
    yield from close()


def codec_keyframes(video: Video) -> Iterator[Sample]:
    """The frames that the encoder stored whole."""
    latest = -1
    for start, _, frame in video.every_frame():
        milliseconds = math.floor(1000 * start)
        if (frame.key_frame or latest < 0) and milliseconds > latest:
            latest = milliseconds
            yield Sample(milliseconds, frame)


def keyframes(video: Video, method: str) -> Iterator[Sample]:
    """The frames by which a video is scored: "shots", "iframes" or "uniform"."""
    if method == "uniform":
        return uniform(video, 1 / KEYFRAME_SECONDS)
    return codec_keyframes(video) if method == "iframes" else shots(video)


def at_most(
    samples: Iterable[Sample], count: int, shrink: Callable[[Sample], _Kept]
) -> list[_Kept]:
    """`count` samples spread over a video of unknown length, holding few at a time, and shrunk."""
    kept: list[_Kept] = []
    stride = 1
    for index, sample in enumerate(samples):
        if index % stride == 0:
            kept.append(shrink(sample))
        if len(kept) == 4 * count:
            kept, stride = kept[::2], 2 * stride
    count = min(count, len(kept))
    return [kept[(2 * index + 1) * len(kept) // (2 * count)] for index in range(count)]
