"""What the headers of an H.264, HEVC or VP9 packet say about which pictures may refer to it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from vtl.media.video import Packet

_H264_SLICE, _H264_IDR, _H264_PARAMETERS = 1, 5, (7, 8)
_HEVC_SLICES, _HEVC_PARAMETERS, _HEVC_ENDS = range(32), (32, 33, 34), (36, 37)
_HEVC_TRAILING_OR_LEADING, _HEVC_RASL, _HEVC_IDR_OR_CRA = range(10), (8, 9), (19, 20, 21)
_VP9_PROFILE_3 = 0b1011


class Irregular(Exception):
    """The stream does not allow skipping, and needs a plain decode."""


class Picture(NamedTuple):
    packet: Packet
    pts: int
    starts_group: bool
    """Of the pictures after it, only those that look back refer to any before it."""
    layer: int = 0
    """Its temporal layer. No picture refers to one of a higher layer."""
    is_reference: bool = True
    """Whether pictures of its own layer may refer to it."""
    looks_back: bool = False
    """It may refer to the group before, and only its like refer to it."""


def _units(packet: Packet, length_bytes: int) -> list[tuple[int, int]]:
    """The first two bytes of each unit."""
    data, position, units = memoryview(packet), length_bytes, []
    while position + 2 <= len(data):
        units.append((data[position], data[position + 1]))
        position += int.from_bytes(data[position - length_bytes : position]) + length_bytes
    return units


def _h264(length_bytes: int, packet: Packet) -> Picture:
    configures, pts = False, packet.pts
    for first, _ in _units(packet, length_bytes):
        kind = first & 0x1F
        if pts is not None and (kind == _H264_IDR or (kind == _H264_SLICE and not configures)):
            return Picture(packet, pts, kind == _H264_IDR, 0, first & 0x60 > 0)
        configures |= kind in _H264_PARAMETERS
    raise Irregular


def _hevc(length_bytes: int, packet: Packet) -> Picture:
    units = [(first >> 1, (second & 7) - 1) for first, second in _units(packet, length_bytes)]
    kind, layer = next((unit for unit in units if unit[0] in _HEVC_SLICES), (-1, -1))
    if packet.pts is None or layer < 0:
        raise Irregular
    if kind in _HEVC_IDR_OR_CRA:
        return Picture(packet, packet.pts, True)
    if kind not in _HEVC_TRAILING_OR_LEADING or any(x in _HEVC_PARAMETERS for x, _ in units):
        raise Irregular
    if any(x in _HEVC_ENDS for x, _ in units):  # it changes how the next group decodes
        return Picture(packet, packet.pts, False)
    return Picture(packet, packet.pts, False, layer, kind % 2 == 1, kind in _HEVC_RASL)


def _vp9(packet: Packet) -> Picture:
    """Even a frame that none refers to changes how the next decodes, up to a key frame."""
    if packet.pts is None:
        raise Irregular
    first = memoryview(packet)[0]
    repeats_or_refers = 0b0110 if first >> 4 == _VP9_PROFILE_3 else 0b1100
    return Picture(packet, packet.pts, not first & repeats_or_refers)


def parser(codec: str, configuration: bytes) -> Callable[[Packet], Picture]:
    if codec == "vp9":
        return _vp9
    if configuration[:1] == b"\1":  # units have their lengths in front, as in MP4 and Matroska
        if codec == "h264" and len(configuration) >= 7:
            return partial(_h264, (configuration[4] & 3) + 1)
        if codec == "hevc" and len(configuration) >= 23:
            return partial(_hevc, (configuration[21] & 3) + 1)
    raise Irregular
