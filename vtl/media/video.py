"""Decoding a video into the pictures that a player shows, each with its time on screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias, cast

import av
import av.filter
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from vtl.errors import VtlError
from vtl.formats.records import Pixels
from vtl.media.pictures import check_picture_size, squash
from vtl.media.pool import heartbeat

MAX_FRAME_PIXELS = 70_000_000
MAX_SECONDS = 48 * 3600

# Real containers only: a playlist or a script would have FFmpeg open other files.
_CONTAINERS = (
    "mov,matroska,avi,flv,mpeg,mpegts,asf,ogg,rm,mxf,dv,gif,nut,ivf,wtv,swf,"
    "h264,hevc,m4v,mpegvideo,yuv4mpegpipe"
)
_JUMP_SECONDS = 10  # in a broadcast stream, a longer gap is a new clock and not a still picture
_BT2020, _BT2020_CONSTANT = 9, 10


Packet: TypeAlias = "av.Packet[av.VideoStream]"


class TimedFrame(NamedTuple):
    """A frame, on screen from `start` up to `end`, in seconds from the first frame."""

    start: Fraction
    end: Fraction
    frame: av.VideoFrame


class Video:
    """One file. After a pass over it, `damage` says what was wrong, if anything."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.damage = ""
        self._last_packet_seconds = 0.0
        self._converter, self._thumbnailer = VideoReformatter(), VideoReformatter()
        self._turn: tuple[int, int, int, int] | None = None

    @contextmanager
    def open(self, trust_mp4: bool = False) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """FFmpeg decodes several frames to learn about a file, which an MP4's header can save."""
        with open(self.path, "rb") as file:  # so that a file we may not read is reported as that
            start = file.read(8)
        if not start:
            raise VtlError("empty file")
        options = {
            "format_whitelist": _CONTAINERS,
            "protocol_whitelist": "file",
            "max_pixels": str(MAX_FRAME_PIXELS),
        }
        if trusting := trust_mp4 and start[4:] == b"ftyp":
            options["codec_whitelist"] = "none"
        try:
            container = av.open(f"file:{self.path}", options=options)
        except av.FFmpegError:
            raise VtlError("not a video, or cut off before its index") from None
        with container:
            cover_art = av.stream.Disposition.attached_pic
            streams = [s for s in container.streams.video if not s.disposition & cover_art]
            if not streams:
                raise VtlError("no video stream: audio or cover art only")
            if trusting and len(streams) > 1:  # which is best depends on those frames
                with self.open() as opened:
                    yield opened
                return
            best = container.streams.best("video")
            stream = next((s for s in streams if s is best), streams[0])
            decoder = stream.codec_context
            if decoder is None:
                raise VtlError("no decoder for its video codec")
            check_picture_size(decoder.width, decoder.height, MAX_FRAME_PIXELS)
            decoder.thread_count = 1
            decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
            yield container, stream

    def packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Packet]:
        """The packets of the video stream, as far as they can be read."""
        index, last = stream.index, None
        try:
            for packet in container.demux():
                heartbeat()
                if not packet.size:
                    continue
                last = packet
                if packet.stream_index == index:
                    if packet.is_corrupt:
                        self.damage = "damaged or cut off"
                    yield cast(Packet, packet)
        except IndexError:  # past the last packet, PyAV trips over any stream that started late
            pass
        except av.FFmpegError:
            self.damage = "damaged or cut off"
        if last is not None and last.pts and last.time_base:
            self._last_packet_seconds = float(last.pts * last.time_base)

    def decode(self, stream: av.VideoStream, packet: "Packet | None") -> list[av.VideoFrame]:
        """The frames that a packet completes. None asks for all that are left."""
        heartbeat()
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            self.damage = "damaged or cut off"
            return []
        if frames and self._turn is None:
            matrix = frames[0].side_data.get("DISPLAYMATRIX")
            cells = np.frombuffer(bytes(matrix), np.int32) if matrix else (1, 0, 0, 0, 1)
            self._turn = (int(cells[0]), int(cells[1]), int(cells[3]), int(cells[4]))
        return frames

    def every_frame(self) -> Iterator[TimedFrame]:
        """The plain sequential decode."""
        with self.open() as (container, stream):
            restarts = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)
            tick = time_unit(stream)
            in_decoding_order = container.format.name == "avi"  # it stores no times of showing

            def frames() -> Iterator[av.VideoFrame]:
                for packet in self.packets(container, stream):
                    yield from self.decode(stream, packet)
                yield from self.decode(stream, None)

            previous, previous_stamp = None, None
            start, gap = Fraction(0), frame_period(stream)
            for frame in frames():
                stamp = frame.dts if in_decoding_order else frame.best_effort_timestamp
                if previous is not None:
                    if stamp is not None and previous_stamp is not None:
                        step = (stamp - previous_stamp) * tick
                        if step >= 0 and not (restarts and step > _JUMP_SECONDS):
                            gap = step
                    check_length(start + gap)
                    yield TimedFrame(start, start + gap, previous)
                    start += gap
                previous, previous_stamp = frame, stamp
            if previous is None:
                raise VtlError(
                    f"no frame decodes (the limit is {MAX_FRAME_PIXELS / 1e6:.0f} megapixels)"
                )
            end = start + last_frame_length(stream, previous.duration)
            yield TimedFrame(start, end, previous)
            self.compare_with_header(container, stream, end)

    def compare_with_header(
        self, container: InputContainer, stream: av.VideoStream, seconds: Fraction
    ) -> None:
        """Note it as damage if far less decoded than the header promised."""
        promised = stated_seconds(container, stream)
        # A whole file's duration also counts a longer sound track, and a late start.
        found = max(float(seconds), 0 if stream.duration else self._last_packet_seconds)
        if promised - found > max(1.0, 0.1 * promised):
            self.damage = f"cut off: {float(seconds):.1f} s of {promised:.1f} s decode"

    def picture(self, frame: av.VideoFrame, size: int) -> Pixels:
        """Upright BGR, squashed to `size`."""
        picture = squash(_convert(self._converter, frame, format="bgr24"), size)
        # The display matrix sends (x, y) to (a x + c y, b x + d y).
        a, b, c, d = self._turn or (1, 0, 0, 1)
        if abs(b) > abs(a):
            picture, a, d = picture.transpose(1, 0, 2), c, b
        return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])

    def thumbnail(self, frame: av.VideoFrame) -> Pixels:
        """A 16x16 summary of the picture, from a sparse grid of its pixels."""
        grid = _convert(
            self._thumbnailer, frame, width=64, height=64, format="yuv444p", interpolation="POINT"
        )
        return squash(cast(Pixels, cv2.merge(list(grid))), 16)


def _convert(converter: VideoReformatter, frame: av.VideoFrame, **target: Any) -> Pixels:
    if frame.colorspace == _BT2020_CONSTANT:  # FFmpeg converts only its near twin
        frame.colorspace = _BT2020
    try:
        if frame.interlaced_frame and frame.height % 4 == 0:  # else its colours do not divide
            size = f"{target.get('width', 'iw')}:{target.get('height', 'ih')}"
            flags = "neighbor" if "interpolation" in target else "bilinear"
            graph = av.filter.Graph()
            graph.threads = 1
            scale = graph.add("scale", f"{size}:interl=1:flags={flags}")
            ends = graph.add("format", target["format"]), graph.add("buffersink")
            graph.link_nodes(graph.add_buffer(frame), scale, *ends).vpush(frame)
            return cast(Pixels, graph.vpull().to_ndarray())
        return cast(Pixels, converter.reformat(frame, threads=1, **target).to_ndarray())
    except av.FFmpegError:
        raise VtlError("FFmpeg cannot convert its colours; encode it again as BT.709") from None


def time_unit(stream: av.VideoStream) -> Fraction:
    """The seconds that one step of the stream's timestamps stands for."""
    unit = stream.time_base
    return Fraction(unit.numerator, unit.denominator) if unit else Fraction(1, 25)


def frame_period(stream: av.VideoStream) -> Fraction:
    """The length of one frame at the stream's usual rate, in seconds."""
    rate = stream.guessed_rate
    return Fraction(rate.denominator, rate.numerator) if rate else Fraction(1, 25)


def last_frame_length(stream: av.VideoStream, duration: int | None) -> Fraction:
    """How long the last frame stays on screen, in seconds."""
    length = duration * stream.time_base if duration and stream.time_base else None
    return length if length and 0 < length < MAX_SECONDS else frame_period(stream)


def stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """What the header claims, which may be nothing, or wrong."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def check_length(seconds: Fraction) -> None:
    """Refuse a video that is longer than the limit."""
    if seconds > MAX_SECONDS:
        raise VtlError(f"its timestamps run past the limit of {MAX_SECONDS // 3600} hours")
