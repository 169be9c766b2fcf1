"""Which frames of a video are used: evenly spaced ones to train on, keyframes to score."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import NamedTuple, TypeVar

import av

from vtl.errors import VtlError
from vtl.formats.manifest import EVEN, EVEN_WITH_MOTION
from vtl.formats.records import Stretch
from vtl.media import flow, footage, skipping
from vtl.media.arrays import FramesInMemory
from vtl.media.cuts import CutDetector, moments_by_shot
from vtl.media.footage import Footage
from vtl.media.frame_folder import FrameFolder, open_video
from vtl.media.moments import KEYFRAME_SECONDS, Moment, ShownFrame, moments
from vtl.media.video import TimedFrame, Video

_PROBES_PER_SECOND = 3

_Given = TypeVar("_Given")
_Kept = TypeVar("_Kept")


class Sample(NamedTuple):
    """A chosen frame, and the time for which it was chosen."""

    milliseconds: int
    frame: av.VideoFrame


def _covering(video: Video, rate: Fraction, only: set[int] | None = None) -> Iterator[TimedFrame]:
    """At least the frames on screen at the ticks of `rate`, or at `only` some of them."""
    if isinstance(video, FrameFolder | FramesInMemory):
        video.rate = rate
    elif video.span is None:
        try:
            yield from skipping.frames_on_ticks(video, rate, only)
            return
        except skipping.CannotSkip:
            video.damage = ""  # skipping may have caused it; a plain decode finds any that is real
    yield from video.every_frame()


def _watched(video: Video, frames: Iterable[TimedFrame]) -> Iterator[TimedFrame]:
    for shown in frames:
        if video.footage:
            video.footage.watch(
                float(shown.start), float(shown.end), partial(video.display.picture, shown.frame)
            )
        yield shown
    if video.footage:
        video.footage.seconds = video.seconds


def on_ticks(frames: Iterable[TimedFrame], rate: Fraction) -> Iterator[Sample]:
    """The frame on screen at each tick. A tick is given once, though `frames` may start over."""
    tick, time = 0, Fraction(0)
    for shown in frames:
        if time < shown.start:  # nothing was recorded in between
            tick = math.ceil(shown.start * rate)
            time = tick / rate
        while time < shown.end:
            yield Sample(math.floor(1000 * time), shown.frame)
            tick += 1
            time = tick / rate


def uniform(video: Video, fps: float) -> Iterator[Sample]:
    """Frames at even steps of time, `fps` of them a second."""
    rate = Fraction(fps).limit_denominator(10_000)
    return on_ticks(_watched(video, _covering(video, rate)), rate)


def shots(video: Video) -> Iterator[Sample]:
    """The middle of each shot, with long shots split into stretches of two seconds."""
    full = KEYFRAME_SECONDS * _PROBES_PER_SECOND
    stretch: list[Sample] = []
    shot_has_keyframe, cuts = False, CutDetector()

    def close() -> Iterator[Sample]:
        if stretch and (not shot_has_keyframe or 2 * len(stretch) >= full):
            yield stretch[len(stretch) // 2]
        stretch.clear()

    for probe in uniform(video, _PROBES_PER_SECOND):
        is_cut = cuts.is_cut(video.display.thumbnail(probe.frame))
        if is_cut or len(stretch) == full:
            yield from close()
            shot_has_keyframe = not is_cut
        stretch.append(probe)
    yield from close()


def codec_keyframes(video: Video) -> Iterator[Sample]:
    """The frames that the encoder stored whole."""
    latest = -1
    for start, _, frame in _watched(video, video.every_frame()):
        milliseconds = math.floor(1000 * start)
        if (frame.key_frame or latest < 0) and milliseconds > latest:
            latest = milliseconds
            yield Sample(milliseconds, frame)


def keyframes(video: Video, method: str) -> Iterator[Sample]:
    """The frames by which a video is scored: "shots", "iframes" or "uniform"."""
    if method == "uniform":
        return uniform(video, 1 / KEYFRAME_SECONDS)
    return codec_keyframes(video) if method == "iframes" else shots(video)


def shown_frames(video: Video, only: set[int] | None = None) -> Iterator[ShownFrame]:
    """At least the frames on screen at the ticks of optical flow, or at `only` some of them."""
    for start, end, frame in _watched(video, _covering(video, Fraction(flow.RATE), only)):
        yield ShownFrame(float(start), float(end), partial(video.picture, frame))


def moments_of(
    video: Video, method: str, size: int, every: int = KEYFRAME_SECONDS
) -> Iterator[Moment]:
    """The keyframes of any method as pictures. Those of `vtl fit` lie `every` seconds apart."""
    if method not in (EVEN, EVEN_WITH_MOTION):
        return (
            Moment(x.milliseconds, video.picture(x.frame, size)) for x in keyframes(video, method)
        )
    return moments(shown_frames(video), size, method == EVEN_WITH_MOTION, every)


def every_second(video: Video, size: int, with_motion: bool) -> Iterator[tuple[Moment, Stretch]]:
    """A keyframe for each second of each shot, with the time that it stands for."""
    for moment, stretch in moments_by_shot(shown_frames(video), size, with_motion):
        # A video may end between two ticks.
        is_last = 0 < stretch.end - video.seconds < 1 / flow.RATE
        yield moment, stretch._replace(end=video.seconds) if is_last else stretch


def footage_of(path: str, whole: bool) -> Footage | None:
    """A video's footage, or only its first frame and stated length. None if it does not decode."""
    with suppress(VtlError, OSError):
        video = open_video(path)
        video.footage = Footage()
        if whole:
            deque(uniform(video, footage.RATE), maxlen=0)
        else:
            frame, video.footage.seconds = video.first_frame()
            video.footage.watch(0, 0.001, partial(video.display.picture, frame))
        return video.footage
    return None


def at_most(
    samples: Iterable[_Given], count: int, shrink: Callable[[_Given], _Kept]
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
