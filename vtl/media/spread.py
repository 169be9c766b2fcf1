"""A few keyframes spread over a long video, from decoding only the seconds around them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from vtl.formats.manifest import EVEN_WITH_MOTION
from vtl.media import footage, sampling
from vtl.media.flow import RATE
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


def _sought(video: Video, centres: Sequence[int], size: int, with_motion: bool) -> list[Moment]:
    """The keyframes at those of the ticks that the video reaches."""
    firsts = (max(centre - WINDOW // 2, 0) for centre in centres)
    windows = [range(first, first + WINDOW + 1) for first in firsts]
    wanted = {tick for window in windows for tick in window}
    wanted |= {round(seconds * RATE) for seconds in footage.TIMES}
    found = {}  # by window, as the frames may start over
    by_window = _by_window(sampling.shown_frames(video, wanted), windows)
    for window, frames in groupby(by_window, lambda pair: pair[0]):
        for moment in moments((x for _, x in frames), size, with_motion, _LEAST_SECONDS_EACH, 1):
            milliseconds = moment.milliseconds + 1000 * window.start // RATE
            found[window] = moment._replace(milliseconds=milliseconds)
    return list(found.values())


def spread_moments(video: Video, method: str, size: int, count: int) -> list[Moment]:
    """`count` of a video's evenly spaced keyframes, or all of them if it has fewer."""
    stated = 0.0 if video.span else video.first_frame()[1]
    if stated >= count * _LEAST_SECONDS_EACH:
        centres = _centres(stated, count)
        found = _sought(video, centres, size, method == EVEN_WITH_MOTION)
        if len(found) == count and _centres(video.seconds, count) == centres:
            return found  # else the header's length was wrong
    video.damage = ""
    return sampling.at_most(sampling.moments_of(video, method, size), count, lambda x: x)
