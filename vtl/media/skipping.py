"""Decoding only those parts of an H.264, HEVC or VP9 stream that the wanted frames depend on."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from typing import NamedTuple

import av

from vtl.media import headers
from vtl.media.headers import Irregular, Picture
from vtl.media.video import Packet, Shown, Video, check_length, last_frame_length

_MAX_GROUP_BYTES = 64 << 20
_NO_LAYER = -1


class _Group(NamedTuple):
    pictures: list[Picture]
    wanted: dict[int, tuple[Fraction, Fraction]]
    """When each wanted frame is on screen, by its timestamp, in order."""
    end: Fraction


def _runs(pictures: Iterable[Picture]) -> Iterator[list[Picture]]:
    run: list[Picture] = []
    size = 0
    for picture in pictures:
        if picture.starts_group and run:
            yield run
            run, size = [], 0
        run.append(picture)
        size += picture.packet.size + 500
        if size > _MAX_GROUP_BYTES or not run[0].starts_group:
            raise Irregular
    if not run:
        raise Irregular
    yield run


def _groups(
    runs: Iterable[list[Picture]], stream: av.VideoStream, rate: Fraction
) -> Iterator[_Group]:
    """Each run, with those of its frames that are on screen at a tick."""

    def shown(run: list[Picture]) -> list[int]:
        return sorted(x.pts for x in run if not x.packet.is_discard)

    tick, origin = Fraction(stream.time_base or 0), None
    ticks, per = (tick * rate).as_integer_ratio()
    for (run, stamps), (next_run, next_stamps) in pairwise(
        (x, shown(x)) for x in chain(runs, [[]])
    ):
        if not stamps or (next_run and not next_stamps) or len(set(stamps)) < len(stamps):
            raise Irregular
        origin = stamps[0] if origin is None else origin
        starts = [stamp - origin for stamp in stamps]
        if next_run:
            stop = Fraction(next_stamps[0] - origin)
        else:
            last = next(x.packet for x in run if x.pts == stamps[-1])
            stop = starts[-1] + last_frame_length(stream, last.duration) / tick
        if stop <= starts[-1]:
            raise Irregular
        end = stop * tick
        check_length(end)
        ticks_before = [-(-start * ticks // per) for start in starts] + [math.ceil(end * rate)]
        stops: list[int | Fraction] = [*starts[1:], stop]
        wanted = {
            start + origin: (start * tick, until * tick)
            for index, (start, until) in enumerate(zip(starts, stops, strict=True))
            if ticks_before[index] < ticks_before[index + 1]
        }
        yield _Group(run, wanted, end)


def _needed(group: _Group, highest: int) -> list[Packet]:
    """`highest` is the top layer from which the next group's wanted frames look back."""
    needed, highest_looking_back = [], _NO_LAYER
    for picture in reversed(group.pictures[1:]):
        referrers = highest_looking_back if picture.looks_back else highest
        if picture.pts in group.wanted or referrers > picture.layer - picture.is_reference:
            needed.append(picture.packet)
            highest = max(highest, picture.layer)
            if picture.looks_back:
                highest_looking_back = max(highest_looking_back, picture.layer)
    return [group.pictures[0].packet, *reversed(needed)]  # the first may configure the decoder


def frames_on_ticks(video: Video, rate: Fraction) -> Iterator[Shown]:
    """The frames on screen at 0, 1/rate, 2/rate, ... s, exactly as a plain decode gives them."""
    with video.open(trust_mp4=True) as (container, stream):
        decoder = stream.codec_context
        # Only these containers store true presentation times.
        timed = container.format.name.split(",")[0] in ("mov", "matroska", "flv")
        if not timed or not stream.time_base:
            raise Irregular
        parse = headers.parser(decoder.name, decoder.extradata or b"")
        groups = _groups(_runs(map(parse, video.packets(container, stream))), stream, rate)
        awaited: dict[int, tuple[Fraction, Fraction]] = {}
        for group, (later, wanted_later, _) in pairwise(
            chain(groups, [_Group([], {}, Fraction())])
        ):
            looking_back = [x.layer for x in later if x.looks_back and x.pts in wanted_later]
            awaited |= group.wanted
            packets = _needed(group, max(looking_back, default=_NO_LAYER))
            for packet in packets if looking_back else [*packets, None]:
                for frame in video.decode(stream, packet):
                    if video.damage or frame.is_corrupt:
                        raise Irregular
                    if frame.pts in awaited:
                        if frame.pts != next(iter(awaited)):
                            raise Irregular
                        yield Shown(*awaited.pop(frame.pts), frame)
            if not looking_back:
                if awaited:
                    raise Irregular
                decoder.flush_buffers()
        video.compare_with_header(container, stream, group.end)
