"""The evenly spaced keyframes of a fitted model, each with the motion around it, in one pass."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from vtl.formats.records import Keyframe, Pixels
from vtl.media import flow, motion
from vtl.media.flow import RATE, Step

KEYFRAME_SECONDS = 2
WINDOW = 3 * RATE  # the steps of flow that describe one keyframe
_LEAST_KEYFRAMES = 3
_TOLERANCE = 1e-6  # of a tick, so that rounding never moves a frame off its own time


class ShownFrame(NamedTuple):
    """A frame that is on screen from `start` to `end`. `draw` gives its picture at any size."""

    start: float
    end: float
    draw: Callable[[int], Pixels]


class Moment(NamedTuple):
    """A keyframe whose motion is not measured yet, so that passing it over costs little."""

    milliseconds: int
    picture: Pixels
    steps: tuple[Step | None, ...] | None = None
    """The steps of flow around it, if its motion is wanted. In a step of None, nothing moved."""

    def measured(self) -> Keyframe:
        """The keyframe with the descriptor of its motion."""
        if self.steps is None:
            return Keyframe(self.milliseconds, self.picture)
        flows = [step.flow if step else flow.STILL for step in self.steps]
        return Keyframe(self.milliseconds, self.picture, motion.describe(flows))


class _Tick(NamedTuple):
    milliseconds: int
    picture: Pixels | None  # only where a keyframe may fall
    steps: tuple[Step | None, ...]  # the one that leads here, unless this is the first frame


def ticks_before(seconds: float) -> int:
    """How many ticks of `RATE` come before this time."""
    return math.ceil(seconds * RATE - _TOLERANCE)


def ticks_of(frame: ShownFrame, earliest: int) -> range:
    """The ticks of `RATE` at which a frame is on screen, from `earliest` on."""
    return range(max(earliest, ticks_before(frame.start)), max(ticks_before(frame.end), 1))


def _ticks(frames: Iterable[ShownFrame], size: int, with_motion: bool) -> Iterator[_Tick]:
    """What is on screen at each tick of `RATE`, once, though `frames` may start over."""
    tick, count = 0, 0
    previous: tuple[float, Pixels] | None = None
    for frame in frames:
        start, _, draw = frame
        ticks, step = ticks_of(frame, tick), None
        if ticks and with_motion:
            grey = flow.to_grey(draw(2 * flow.SIDE))
            if previous and start > previous[0]:
                step = Step(previous[1], grey, start - previous[0])
            previous = start, grey
        for tick in ticks:
            # At a low frame rate a step spans several ticks. A frame held longer is a standstill.
            is_moving = step and tick / RATE - start < step.seconds + 0.5 / RATE
            may_be_keyframe = count < WINDOW // 2 or count % (RATE // 2) == 0
            yield _Tick(
                1000 * tick // RATE,
                draw(size) if may_be_keyframe else None,
                (step if is_moving else None,) if step else (),
            )
            count += 1
        tick = max(tick, ticks.stop)


def _nearest(indices: list[int], place: float) -> int:
    return min(indices, key=lambda index: abs(index - place))


def moments(
    frames: Iterable[ShownFrame],
    size: int,
    with_motion: bool,
    every: int = KEYFRAME_SECONDS,
    at_least: int = _LEAST_KEYFRAMES,
) -> Iterator[Moment]:
    """A keyframe in the middle of `every` so many seconds, and `at_least` some in a short clip.

    Each is given as soon as the frames of its motion have come.
    """
    spacing = every * RATE
    recent = deque[_Tick](maxlen=max(_LEAST_KEYFRAMES * spacing, WINDOW + 1))
    count, centre = 0, spacing // 2

    def moment(index: int) -> Moment:
        oldest = count - len(recent)
        first = max(0, min(index - WINDOW // 2, count - 1 - WINDOW)) - oldest
        window = islice(recent, first + 1, first + 1 + WINDOW)
        milliseconds, picture, _ = recent[index - oldest]
        assert picture is not None
        steps = tuple(step for tick in window for step in tick.steps)
        return Moment(milliseconds, picture, steps if with_motion else None)

    for tick in _ticks(frames, size, with_motion):
        recent.append(tick)
        count += 1
        while count >= (recent.maxlen or 0) and centre + WINDOW // 2 < count:
            yield moment(centre)
            centre += spacing
    if count >= _LEAST_KEYFRAMES * spacing:
        yield from map(moment, range(centre, count, spacing))
    elif count:
        possible = [index for index, tick in enumerate(recent) if tick.picture is not None]
        parts = max(at_least, math.ceil(count / spacing))
        middles = [(part + 0.5) * count / parts for part in range(parts)]
        yield from map(moment, sorted({_nearest(possible, x) for x in middles}))
