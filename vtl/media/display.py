"""From a decoded frame to the picture that a player shows: its colours, crop and orientation."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import cast

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vtl.errors import VtlError
from vtl.formats.records import Pixels
from vtl.media.pictures import over_white, squash, to_eight_bits

_BT2020, _BT2020_CONSTANT = 9, 10
_PQ, _HLG = 16, 18
_WHITE_NITS, _PEAK_NITS = 203, 1000  # of HDR video, by ITU-R BT.2408
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def _filtered(frame: av.VideoFrame, *filters: tuple[str, str]) -> av.VideoFrame:
    graph = av.filter.Graph()
    graph.threads = 1
    chain = [
        graph.add_buffer(frame, time_base=Fraction(1)),
        *(graph.add(*x) for x in filters),
        graph.add("buffersink"),
    ]
    graph.link_nodes(*chain).vpush(frame)
    return graph.vpull()


def _tone_mapped(rgb48: np.ndarray, transfer: int, primaries: int) -> Pixels:
    """FFmpeg's `tonemap` takes linear light, which ITU-R BT.2100 gives for either curve.

    Its `scale` could do both steps, but takes over a second to start, and clips highlights.
    """
    signal = rgb48.astype(np.float32) / 65535
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.27739
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = _PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    if primaries == _BT2020:
        nits = cv2.transform(nits, _BT2020_TO_BT709).clip(0)
    linear = av.VideoFrame.from_ndarray(np.asarray(nits / _WHITE_NITS, np.float32), "gbrpf32le")
    curve = f"mobius:param=0.6:desat=0:peak={_PEAK_NITS / _WHITE_NITS}"
    shown = _filtered(linear, ("tonemap", curve)).to_ndarray().clip(0, 1) ** (1 / 2.4)
    return np.asarray(255 * shown[..., ::-1] + 0.5, np.uint8)


class Display:
    """Shows the frames of one video. With `preprocessing` 1, it only converts and turns them."""

    def __init__(self, preprocessing: int) -> None:
        self.matrix: tuple[int, int, int, int] | None = None
        """The display matrix (a, b, c, d), which sends (x, y) to (a x + c y, b x + d y)."""
        self.crop = (0, 0, 0, 0)
        """The pixels that the container hides at the top, bottom, left and right."""
        self._is_plain = preprocessing == 1
        self._converter, self._thumbnailer = VideoReformatter(), VideoReformatter()
        self._latest: tuple[av.VideoFrame, Pixels] | None = None

    def picture(
        self, frame: av.VideoFrame, size: int, resize: Callable[[Pixels, int], Pixels] = squash
    ) -> Pixels:
        """Upright 8-bit BGR, with `size` pixels on each side."""
        if self._latest is None or self._latest[0] is not frame:
            self._latest = frame, self._whole(frame)
        picture = resize(self._latest[1], size)
        if picture.dtype != np.uint8:  # only now, as there are far fewer pixels to map
            picture = _tone_mapped(picture, frame.color_trc, frame.color_primaries)
        a, b, c, d = self.matrix or (1, 0, 0, 1)
        if abs(b) > abs(a):
            picture, a, d = picture.transpose(1, 0, 2), c, b
        return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])

    def thumbnail(self, frame: av.VideoFrame) -> Pixels:
        """A 16x16 summary of the picture, from a sparse grid of its pixels."""
        if self._deep_format(frame):
            return self.picture(frame, 16)
        return squash(cast(Pixels, cv2.merge(list(self._convert(frame, "yuv444p", 64)))), 16)

    def _whole(self, frame: av.VideoFrame) -> Pixels:
        if self._is_plain:
            return self._convert(frame, "bgr24")
        if frame.color_trc in (_PQ, _HLG):
            picture = self._convert(frame, "rgb48le")
        elif deep := self._deep_format(frame):
            levels = self._convert(frame, deep)
            picture = to_eight_bits(levels[..., ::-1] if levels.ndim == 3 else levels)
        elif (see_through := self._with_alpha(frame)) is not None:
            picture = over_white(see_through)
        else:
            picture = self._convert(frame, "bgr24")
        (top, bottom, left, right), (height, width) = self.crop, picture.shape[:2]
        if top + bottom < height and left + right < width:
            picture = picture[top : height - bottom, left : width - right]
        return self._levelled(picture)

    def _levelled(self, picture: Pixels) -> Pixels:
        """Turned by what is left of the display matrix after its quarter turns and flips."""
        a, b, c, d = self.matrix or (1, 0, 0, 1)
        if not (a and b):
            return picture
        angle = (math.degrees(math.atan2(b, a)) + 45) % 90 - 45
        height, width = picture.shape[:2]
        centre = ((width - 1) / 2, (height - 1) / 2)
        turn = cv2.getRotationMatrix2D(centre, -angle if a * d > b * c else angle, 1)
        return cast(Pixels, cv2.warpAffine(picture, turn, (width, height)))

    def _deep_format(self, frame: av.VideoFrame) -> str | None:
        """The 16-bit format to read a frame in, if it may hold a sensor's raw levels."""
        parts = frame.format.components
        if self._is_plain or parts[0].bits <= 8 or len(parts) in (2, 4):
            return None
        if len(parts) == 1:
            return "gray16le"
        return "rgb48le" if parts[0].bits >= 16 else None

    def _with_alpha(self, frame: av.VideoFrame) -> Pixels | None:
        """BGRA, if any of the picture is see-through."""
        if not (frame.format.has_palette or len(frame.format.components) in (2, 4)):
            return None
        bgra = self._convert(frame, "bgra")
        return bgra if bgra[..., 3].min() < 255 else None

    def _convert(self, frame: av.VideoFrame, form: str, grid: int | None = None) -> Pixels:
        """The frame in another pixel format: all of it, or `grid` pixels on each side."""
        if frame.colorspace == _BT2020_CONSTANT:  # FFmpeg converts only its near twin
            frame.colorspace = _BT2020
        colour_rows = frame.format.chroma_height(frame.height)
        try:
            if frame.interlaced_frame and colour_rows % 2 == 0:  # each field has its own colours
                scale = f"{grid}:{grid}:flags=neighbor" if grid else "iw:ih:flags=bilinear"
                frame = _filtered(frame, ("scale", f"{scale}:interl=1"), ("format", form))
            elif grid:
                frame = self._thumbnailer.reformat(
                    frame, grid, grid, form, interpolation="POINT", threads=1
                )
            else:
                frame = self._converter.reformat(frame, format=form, threads=1)
        except av.FFmpegError:
            raise VtlError("its colour format is unsupported; encode it again as BT.709") from None
        return cast(Pixels, frame.to_ndarray())
