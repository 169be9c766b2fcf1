"""Decoding only those parts of an H.264, HEVC or VP9 stream that the wanted frames depend on."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from typing import NamedTuple

import av
from av.video.frame import PictureType

from vtl.media.containers import check_length, has_true_times, last_frame_length, time_unit
from vtl.media.video import Packet, TimedFrame, Video

_MAX_GROUP_BYTES = 64 << 20


class CannotSkip(Exception):
    """The stream does not allow skipping, and needs a plain decode."""


class _Group(NamedTuple):
    """A group of pictures: the packets from one key frame up to the next."""

    packets: list[Packet]
    wanted: dict[int, tuple[Fraction, Fraction]]
    """When each wanted frame is on screen, by its timestamp, in order."""
    end: Fraction


def _split_at_key_frames(packets: Iterable[Packet]) -> Iterator[list[Packet]]:
    group: list[Packet] = []
    size = 0
    for packet in packets:
        if packet.is_keyframe and group:
            yield group
            group, size = [], 0
        group.append(packet)
        size += packet.size + 500
        if size > _MAX_GROUP_BYTES or packet.pts is None or not group[0].is_keyframe:
            raise CannotSkip
    if not group:
        raise CannotSkip
    yield group


def _groups(
    packets: Iterable[Packet], stream: av.VideoStream, rate: Fraction, only: set[int] | None
) -> Iterator[_Group]:
    """Each group, with those of its frames that are on screen at a tick."""
    unit, origin = time_unit(stream), None
    ticks, per = (unit * rate).as_integer_ratio()
    stamped = (
        (group, sorted(packet.pts or 0 for packet in group if not packet.is_discard))
        for group in chain(_split_at_key_frames(packets), [[]])
    )
    for (group, stamps), (next_group, next_stamps) in pairwise(stamped):
        if not stamps or (next_group and not next_stamps) or len(set(stamps)) < len(stamps):
            raise CannotSkip
        origin = stamps[0] if origin is None else origin
        times: list[int | Fraction] = [stamp - origin for stamp in stamps + next_stamps[:1]]
        if not next_group:
            last = next(packet for packet in group if packet.pts == stamps[-1])
            times.append(times[-1] + last_frame_length(stream, last.duration) / unit)
        if times[-1] <= times[-2]:
            raise CannotSkip
        check_length(times[-1] * unit)
        ticks_before = [-(-time * ticks // per) for time in times]  # rounded up
        wanted = {
            stamp: (times[index] * unit, times[index + 1] * unit)
            for index, stamp in enumerate(stamps)
            if (shown := range(ticks_before[index], ticks_before[index + 1]))
            and (only is None or not only.isdisjoint(shown))
        }
        yield _Group(group, wanted, times[-1] * unit)


def frames_on_ticks(
    video: Video, rate: Fraction, only: set[int] | None = None
) -> Iterator[TimedFrame]:
    """The frames on screen at 0, 1/rate, 2/rate, ... s, exactly as a plain decode gives them.

    `only` has the numbers of those ticks that are wanted, if not all are.
    """
    with video.open(trust_mp4=True) as (container, stream):
        decoder = video.decoder
        if not has_true_times(container) or decoder.name not in ("h264", "hevc", "vp9"):
            raise CannotSkip
        groups = _groups(video.packets(container, stream), stream, rate, only)
        awaited: dict[int, tuple[Fraction, Fraction]] = {}
        for group, following in pairwise(chain(groups, [_Group([], {}, Fraction())])):
            awaited |= group.wanted
            packets: list[Packet | None] = list(group.packets)
            # A frame that is shown before its group's key frame may refer to the group before.
            is_referred_to = any(x < (following.packets[0].pts or 0) for x in following.wanted)
            if not is_referred_to:
                wanted = (i for i, packet in enumerate(group.packets) if packet.pts in awaited)
                packets[max(wanted, default=0) + 1 :] = [None]  # None drains the decoder
            for packet in packets:
                decoder.skip_frame = "DEFAULT" if not packet or packet.pts in awaited else "NONREF"
                for frame in video.decode(packet):
                    # With intra refresh, a group starts with only a part of a picture.
                    is_partial = frame.key_frame and frame.pict_type != PictureType.I
                    if video.damage or frame.is_corrupt or is_partial:
                        raise CannotSkip
                    if frame.pts is not None and frame.pts in awaited:
                        if frame.pts != next(iter(awaited)):
                            raise CannotSkip
                        yield TimedFrame(*awaited.pop(frame.pts), frame)
            if not is_referred_to:
                if awaited:
                    raise CannotSkip
                decoder.flush_buffers()
        video.reach_end(container, stream, group.end)
