"""Finding a video's cuts, and a keyframe for each second of the shots between them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from vtl.formats.records import Pixels, Stretch
from vtl.media.flow import RATE
from vtl.media.moments import Moment, ShownFrame, moments, ticks_of

_CUT_CHANGE = 12.0  # the least mean change of a thumbnail's values that can be a cut
_CUT_RATIO = 2.5  # and how far it must exceed the recent motion
_THUMBNAIL = 16


class CutDetector:
    """Is shown a video's thumbnails at even steps of time."""

    def __init__(self) -> None:
        self._previous: Pixels | None = None
        self._motion = 0.0

    def is_cut(self, thumbnail: Pixels) -> bool:
        """Whether a new shot begins with this one."""
        previous = thumbnail if self._previous is None else self._previous
        change = float(np.abs(thumbnail.astype(np.int16) - previous).mean())
        found = change > max(_CUT_CHANGE, _CUT_RATIO * self._motion)
        self._previous, self._motion = thumbnail, (self._motion + change) / 2
        return found


def _numbered_by_shot(frames: Iterable[ShownFrame]) -> Iterator[tuple[int, int, ShownFrame]]:
    """Each frame that is on screen at a tick, after its shot's first tick and its own end's."""
    shot, tick, cuts = 0, 0, CutDetector()
    for frame in frames:
        if ticks := ticks_of(frame, tick):
            follows_pause = ticks.start > tick
            if cuts.is_cut(frame.draw(_THUMBNAIL)) or follows_pause:
                shot = ticks.start
            tick = ticks.stop
            yield shot, tick, frame


def moments_by_shot(
    frames: Iterable[ShownFrame], size: int, with_motion: bool
) -> Iterator[tuple[Moment, Stretch]]:
    """A keyframe a second, with the time that it stands for.

    Each shot is taken as a clip of its own, so no keyframe's motion reaches across a cut.
    """
    shot_end = 0.0

    def from_zero(shot: Iterable[tuple[int, int, ShownFrame]]) -> Iterator[ShownFrame]:
        nonlocal shot_end
        for first, last, (start, end, draw) in shot:
            shot_end = last / RATE
            yield ShownFrame(start - first / RATE, end - first / RATE, draw)

    for first, shot in groupby(_numbered_by_shot(frames), lambda numbered: numbered[0]):
        start, is_first, held = first / RATE, True, None
        for moment in moments(from_zero(shot), size, with_motion, every=1, at_least=1):
            moment = moment._replace(milliseconds=moment.milliseconds + 1000 * first // RATE)
            if held:
                end = (held.milliseconds + moment.milliseconds) / 2000
                yield held, Stretch(start, end, is_first)
                start, is_first = end, False
            held = moment
        if held:
            yield held, Stretch(start, shot_end, is_first)
