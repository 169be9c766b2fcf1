"""Decoding a video into the frames that a player shows, each with its time on screen."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from typing import NamedTuple, TypeAlias, cast

import av
from av.container import InputContainer
from av.video.frame import PictureType

from vtl.errors import VtlError
from vtl.formats.manifest import PREPROCESSING
from vtl.formats.records import Pixels
from vtl.media import containers
from vtl.media.containers import MAX_FRAME_PIXELS, MAX_SECONDS, frame_period, time_unit
from vtl.media.display import Display
from vtl.media.footage import Footage
from vtl.media.pool import heartbeat

_DAMAGED = "damaged or cut off"
_LONGEST_STILL = 60  # in a broadcast stream, a longer gap is a pause in the recording
_LARGE_FRAME = 640 * 360
_MOST_THREADS = 8  # each holds frames of its own

Packet: TypeAlias = "av.Packet[av.VideoStream]"


class TimedFrame(NamedTuple):
    """A frame, on screen from `start` up to `end`, in seconds from the first frame."""

    start: Fraction
    end: Fraction
    frame: av.VideoFrame


class Video:
    """One file, or the `span` of seconds in it. After a pass, `damage` says what was wrong."""

    def __init__(
        self, path: str, span: tuple[float, float] | None = None, preprocessing: int = PREPROCESSING
    ) -> None:
        self.path, self.span = path, span
        self.damage = ""
        self.seconds = 0.0
        """Its length, known after a pass."""
        self.display = Display(preprocessing)
        self.footage: Footage | None = None
        """If set, it is shown the frames that sampling passes."""
        self.threads = 1
        """How many may decode it, if its frames are large enough to gain by that."""
        self._preprocessing = preprocessing
        self._last_packet_seconds = 0.0

    @contextmanager
    def open(self, trust_mp4: bool = False) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """The file's container and its video stream, with `decoder` ready for its packets."""
        with containers.open_stream(self.path, trust_mp4) as (container, stream):
            self.decoder = stream.codec_context
            if crop := self.decoder.coded_side_data.get("frame_cropping"):
                self.display.crop = struct.unpack("<4I", crop[:16])
            has_alpha = "1" in (stream.metadata.get(x) for x in ("alpha_mode", "ALPHA_MODE"))
            library = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(self.decoder.name)
            if has_alpha and library and self._preprocessing > 1:  # FFmpeg's own drop the alpha
                self.decoder = cast(av.VideoCodecContext, av.CodecContext.create(library, "r"))
            self.decoder.thread_count = 1
            if self.threads > 1 and self.decoder.width * self.decoder.height >= _LARGE_FRAME:
                self.decoder.thread_count = min(self.threads, _MOST_THREADS)
                self.decoder.thread_type = "AUTO"
            self.decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
            yield container, stream

    def packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Packet]:
        """The packets of the video stream, as far as they can be read."""
        index, last = stream.index, None
        may_be_joined = containers.is_broadcast(container)  # a packet at the seam counts as corrupt
        try:
            for packet in container.demux():
                heartbeat()
                if not packet.size:
                    continue
                last = packet
                if packet.stream_index == index:
                    if packet.is_corrupt and not may_be_joined:
                        self.damage = _DAMAGED
                    yield cast(Packet, packet)
        except av.FFmpegError:
            # A camera's stream ends with a boundary that no picture follows.
            if container.format.name != "mpjpeg":
                self.damage = _DAMAGED
        if last is not None and last.pts and last.time_base:
            self._last_packet_seconds = float(last.pts * last.time_base)

    def decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        """The frames that a packet completes. None asks for all that are left."""
        heartbeat()
        try:
            frames = self.decoder.decode(packet)
        except (av.error.PatchWelcomeError, av.error.NotImplementedError):
            raise VtlError(f"its variant of {self.decoder.name} is unsupported") from None
        except av.FFmpegError:
            self.damage = _DAMAGED
            return []
        for frame in frames:
            if frame.decode_error_flags:
                self.damage = _DAMAGED
        if frames and self.display.matrix is None:
            matrix = frames[0].side_data.get("DISPLAYMATRIX")
            self.display.matrix = (
                struct.unpack_from("=2i4x2i", bytes(matrix)) if matrix else (1, 0, 0, 1)
            )
        return frames

    def first_frame(self) -> tuple[av.VideoFrame, float]:
        """The first frame, and the length in seconds that the header states, or 0."""
        with self.open(trust_mp4=True) as (container, stream):
            stated = containers.stated_seconds(container, stream)
            for count, packet in enumerate(chain(self.packets(container, stream), [None])):
                frames = self.decode(packet)
                # A decoder holds frames back until it is asked for all that it has.
                if (
                    not frames
                    and count == 0
                    and packet
                    and containers.is_shown_whole(container, packet)
                ):
                    frames = self.decode(None)
                if frames:
                    return frames[0], stated if containers.has_header(container) else 0.0
        raise VtlError(containers.NO_FRAMES)

    def every_frame(self) -> Iterator[TimedFrame]:
        """The plain sequential decode. The times in a span count from its start."""
        if self.span is None:
            yield from self._frames_from(Fraction(0))
            return
        first, last = (Fraction(round(1000 * min(x, 2 * MAX_SECONDS)), 1000) for x in self.span)
        found, end = False, Fraction(0)
        for start, end, frame in self._frames_from(first):
            if start >= last:
                break
            if end > first:
                found, self.seconds = True, float(min(end, last) - first)
                yield TimedFrame(max(start, first) - first, min(end, last) - first, frame)
        if not found:
            raise VtlError(
                f"the video has no frame from {float(first):g} s on; it lasts {float(end):.1f} s"
            )

    def _frames_from(self, seconds: Fraction) -> Iterator[TimedFrame]:
        """Every frame from one that is on screen at `seconds` or before."""
        if seconds > 0:
            frames = self._timed_frames(seconds)
            first = next(frames, None)
            if first and first.start <= seconds and not self.damage:
                yield first
                yield from frames
                return
            self.damage = ""
        yield from self._timed_frames(None)

    def _timed_frames(self, seek_to: Fraction | None) -> Iterator[TimedFrame]:
        """From the start, or from a key frame near `seek_to` if the container can find one."""
        with self.open() as (container, stream):
            unit, is_broadcast = time_unit(stream), containers.is_broadcast(container)
            in_decoding_order = container.format.name == "avi"  # it stores no times of showing

            def stamped() -> Iterator[tuple[int | None, av.VideoFrame]]:
                for packet in chain(self.packets(container, stream), [None]):
                    for frame in self.decode(packet):
                        yield frame.dts if in_decoding_order else frame.best_effort_timestamp, frame

            origin = None
            if seek_to:
                origin, _ = next(stamped(), (None, None))
                target = (origin or 0) + math.floor(seek_to / unit)
                if origin is None or not containers.seek(container, stream, target):
                    return
                self.decoder.flush_buffers()
            previous, previous_stamp = None, None
            start, usual = Fraction(0), frame_period(stream)
            for stamp, frame in stamped():
                if previous is not None:
                    step = (
                        None
                        if stamp is None or previous_stamp is None
                        else (stamp - previous_stamp) * unit
                    )
                    shown, step, usual = self._lengths(step, usual, is_broadcast)
                    containers.check_length(start + step)
                    yield TimedFrame(start, start + shown, previous)
                    start += step
                elif origin is not None:
                    # With intra refresh, a key frame holds only a part of a picture.
                    if stamp is None or frame.pict_type != PictureType.I:
                        return
                    start = (stamp - origin) * unit
                previous, previous_stamp = frame, stamp
            if previous is not None:
                end = start + containers.last_frame_length(stream, previous.duration)
                yield TimedFrame(start, end, previous)
                self.reach_end(container, stream, end)
            elif not seek_to:
                cause = "it is damaged, encrypted, or past the limit on a frame's size"
                raise VtlError(
                    f"no frame decodes: {cause}" if self.damage else containers.NO_FRAMES
                )

    def _lengths(
        self, step: Fraction | None, usual: Fraction, is_broadcast: bool
    ) -> tuple[Fraction, Fraction, Fraction]:
        """How long a frame is shown, how long until the next, and the step to go by if in doubt."""
        if step is None or step < 0:  # no clock, or one that has started again
            return usual, usual, usual
        if self._preprocessing == 1:  # it took a gap of over 10 s for a new clock
            return (usual, usual, usual) if is_broadcast and step > 10 else (step, step, step)
        if is_broadcast and step > _LONGEST_STILL:
            return usual, step, usual
        return step, step, step if step <= 10 else usual

    def reach_end(
        self, container: InputContainer, stream: av.VideoStream, seconds: Fraction
    ) -> None:
        """Note the length, and as damage if it is far less than the header promised."""
        self.seconds = self.seconds if self.span else float(seconds)
        promised = containers.stated_seconds(container, stream)
        # A whole file's duration also counts a longer sound track, and a late start.
        found = max(float(seconds), 0 if stream.duration else self._last_packet_seconds)
        if containers.has_header(container) and promised - found > max(1.0, 0.1 * promised):
            self.damage = f"cut off: {float(seconds):.1f} s of {promised:.1f} s decode"

    def picture(self, frame: av.VideoFrame, size: int) -> Pixels:
        """A frame as a player shows it, in BGR, squashed to `size`."""
        return self.display.picture(frame, size)
