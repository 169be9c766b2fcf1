"""A few keyframes spread over a long video, from decoding only the seconds around them."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import groupby

from vtl.errors import VtlError
from vtl.formats.manifest import EVEN_WITH_MOTION
from vtl.media import footage, sampling
from vtl.media.containers import has_index
from vtl.media.flow import RATE
from vtl.media.frame_folder import FrameFolder
from vtl.media.moments import (
    KEYFRAME_SECONDS,
    WINDOW,
    Moment,
    ShownFrame,
    moments,
    ticks_before,
    ticks_of,
)
from vtl.media.video import Video

_LEAST_SECONDS_EACH = 8  # with less for each keyframe, their windows may touch and little is saved
_FOOTAGE_TICKS = 4 * RATE + 1  # enough of a span's start to know it again


def _centres(seconds: float, count: int) -> list[int]:
    """The ticks of the keyframes that a whole pass over a video of this length would keep."""
    spacing = KEYFRAME_SECONDS * RATE
    every = range(spacing // 2, ticks_before(seconds), spacing)
    return sampling.at_most(every, count, lambda tick: tick)


def _by_window(
    frames: Iterable[ShownFrame], windows: Sequence[range]
) -> Iterator[tuple[range, ShownFrame]]:
    """Each frame that is on screen in a window of ticks, timed from that window's start."""
    for frame in frames:
        ticks = ticks_of(frame, 0)
        for window in windows:
            if ticks.start < window.stop and window.start < ticks.stop:
                start, end = window.start / RATE, min(frame.end, window.stop / RATE)
                yield window, frame._replace(start=frame.start - start, end=end - start)


def _in_one_pass(video: Video, windows: Sequence[range]) -> Iterator[tuple[range, ShownFrame]]:
    """It skips what it can, and finds the video's true length."""
    wanted = {tick for window in windows for tick in window}
    wanted |= {round(seconds * RATE) for seconds in footage.TIMES}
    return _by_window(sampling.shown_frames(video, wanted), windows)


def _can_seek(video: Video) -> bool:
    if isinstance(video, FrameFolder):
        return True
    with video.open(trust_mp4=True) as (container, _):
        return has_index(container)


def _by_seeking(
    video: Video, windows: Sequence[range], seconds: float
) -> Iterator[tuple[range, ShownFrame]]:
    """For a span, of which a pass would have to decode every frame."""

    def frames_of(first: int, last: int, watcher: footage.Footage | None) -> Iterator[ShownFrame]:
        assert video.span
        part, start = copy(video), first / RATE
        part.span = (video.span[0] + start, video.span[0] + last / RATE)
        part.damage, part.footage = "", watcher
        with suppress(VtlError):  # it ends early, which a whole pass will then explain
            for frame in sampling.shown_frames(part):
                yield frame._replace(start=frame.start + start, end=frame.end + start)
        video.damage = video.damage or part.damage

    if video.footage:
        deque(frames_of(0, _FOOTAGE_TICKS, video.footage), maxlen=0)
        video.footage.seconds = seconds
    video.seconds = seconds
    for window in windows:
        # From a second earlier, so that the window's first frame keeps its true start.
        yield from _by_window(frames_of(max(window.start - RATE, 0), window.stop, None), [window])


def spread_moments(video: Video, method: str, size: int, count: int) -> list[Moment]:
    """`count` of a video's evenly spaced keyframes, or all of them if it has fewer."""
    start, end = video.span or (0, math.inf)
    least = count * _LEAST_SECONDS_EACH
    if end - start >= least and (seconds := min(video.first_frame()[1], end) - start) >= least:
        centres, found = _centres(seconds, count), {}  # by window, as the frames may start over
        firsts = (max(centre - WINDOW // 2, 0) for centre in centres)
        windows = [range(first, first + WINDOW + 1) for first in firsts]
        seeks = video.span and _can_seek(video)
        pairs = _by_seeking(video, windows, seconds) if seeks else _in_one_pass(video, windows)
        for window, own in groupby(pairs, lambda pair: pair[0]):
            frames, with_motion = (frame for _, frame in own), method == EVEN_WITH_MOTION
            for moment in moments(frames, size, with_motion, _LEAST_SECONDS_EACH, at_least=1):
                milliseconds = moment.milliseconds + 1000 * window.start // RATE
                found[window] = moment._replace(milliseconds=milliseconds)
        if len(found) == count and _centres(video.seconds, count) == centres:
            return list(found.values())  # else the header's length was wrong
    video.damage = ""
    return sampling.at_most(sampling.moments_of(video, method, size), count, lambda x: x)
