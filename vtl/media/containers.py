"""Opening a video file safely, and what its container says about it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice

import av
from av.container import InputContainer

from vtl.errors import VtlError
from vtl.media.pictures import check_picture_size

MAX_FRAME_PIXELS = 70_000_000
MAX_SECONDS = 48 * 3600
NO_FRAMES = "it holds no frames"

# Real containers only: a playlist or a script would have FFmpeg open other files.
_WITH_HEADER = (
    "mov,matroska,avi,flv,live_flv,asf,ogg,rm,ivr,mxf,gxf,lxf,dv,gif,apng,webp_anim,nut,nuv,nsv,"
    "ivf,wtv,swf,smk,bink,flic,smjpeg,cine,ser,yuv4mpegpipe"
)
_STREAMS = (
    "mpeg,mpegts,h261,h263,h264,hevc,vvc,av1,obu,vc1,m4v,mpegvideo,dirac,dnxhd,cavsvideo,"
    "mjpeg,mpjpeg,jpeg_pipe,dhav,hxvs,ifv,ingenient,iv8,luodat,lvf,mxg,nc,sdr2"
)
_MP4_STARTS = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


@contextmanager
def open_stream(path: str, trust_mp4: bool) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """FFmpeg decodes several frames to learn about a file. Trusting an MP4's header saves that."""
    with open(path, "rb") as file:  # so that a file we may not read is reported as that
        start = file.read(8)
    if not start:
        raise VtlError("empty file")
    options = {
        "format_whitelist": f"{_WITH_HEADER},{_STREAMS}",
        "protocol_whitelist": "file",
        "max_pixels": str(MAX_FRAME_PIXELS),
    }
    if trusting := trust_mp4 and start[4:] == b"ftyp":
        options["codec_whitelist"] = "none"
    try:
        container = av.open(f"file:{path}", options=options)
    except av.FFmpegError:
        if start[4:] in _MP4_STARTS:
            raise VtlError("damaged, or cut off before its index") from None
        if start.startswith(b"\x1a\x45\xdf\xa3"):  # Matroska
            raise VtlError(f"{NO_FRAMES}, or is cut off before the first") from None
        raise VtlError("not a video, or one in an unsupported format") from None
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [x for x in container.streams.video if not x.disposition & cover_art]
        if not streams:
            sound = container.streams.audio
            raise VtlError(f"{NO_FRAMES}: audio or cover art only" if sound else NO_FRAMES)
        if trusting and len(streams) > 1:  # which is best depends on those frames
            with open_stream(path, trust_mp4=False) as opened:
                yield opened
            return
        best = container.streams.best("video")
        stream = next((x for x in streams if x is best), streams[0])
        if stream.codec_context is None:
            raise VtlError("its video codec is unsupported")
        check_picture_size(
            stream.codec_context.width, stream.codec_context.height, MAX_FRAME_PIXELS
        )
        if stated_seconds(container, stream) > MAX_SECONDS:
            _check_stated_length(path, options, stream.index)
        yield container, stream


def _check_stated_length(path: str, options: dict[str, str], index: int) -> None:
    """A header may be wrong, so look for a frame past the limit where it says there is one."""
    with av.open(f"file:{path}", options=options) as container, suppress(av.FFmpegError):
        stream = container.streams[index]
        origin, unit = stream.start_time or 0, time_unit(stream)
        container.seek(origin + int(stated_seconds(container, stream) / unit), stream=stream)
        for packet in islice(container.demux(stream), 10_000):
            check_length(((packet.pts or packet.dts or 0) - origin) * unit)


def is_broadcast(container: InputContainer) -> bool:
    """Whether the format is one whose recordings may be joined, and whose clock may jump."""
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def has_header(container: InputContainer) -> bool:
    """Whether the file states its length. That of a bare stream is only FFmpeg's guess."""
    return container.format.name not in _STREAMS.split(",")


def has_true_times(container: InputContainer) -> bool:
    """Whether each packet carries the time at which its frame is shown."""
    return container.format.name.startswith(("mov", "matroska", "flv"))


def is_shown_whole(container: InputContainer, packet: "av.Packet[av.VideoStream]") -> bool:
    """Whether a packet is known to hold a complete picture that is shown."""
    return has_true_times(container) and packet.is_keyframe and not packet.is_discard


def has_index(container: InputContainer) -> bool:
    """Whether the file says where its key frames are."""
    return has_true_times(container) or container.format.name == "avi"


def seek(container: InputContainer, stream: av.VideoStream, timestamp: int) -> bool:
    """Go to the key frame at or before a timestamp, if the container has an index for that."""
    if has_index(container):
        with suppress(av.FFmpegError):
            container.seek(timestamp, stream=stream)
            return True
    return False


def time_unit(stream: av.stream.Stream) -> Fraction:
    """The seconds that one step of the stream's timestamps stands for."""
    unit = stream.time_base
    return Fraction(unit.numerator, unit.denominator) if unit else Fraction(1, 25)


def frame_period(stream: av.VideoStream) -> Fraction:
    """The length of one frame at the stream's usual rate, in seconds."""
    rate = stream.guessed_rate
    return Fraction(rate.denominator, rate.numerator) if rate else Fraction(1, 25)


def last_frame_length(stream: av.VideoStream, duration: int | None) -> Fraction:
    """How long the last frame stays on screen, in seconds."""
    length = (duration or 0) * time_unit(stream)
    return length if 0 < length < MAX_SECONDS else frame_period(stream)


def stated_seconds(container: InputContainer, stream: av.stream.Stream) -> float:
    """What the header claims, which may be nothing, or wrong."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def check_length(seconds: Fraction) -> None:
    """Refuse a video that is longer than the limit."""
    if seconds > MAX_SECONDS:
        raise VtlError(f"it is longer than the limit of {MAX_SECONDS // 3600} hours")
