"""A folder of numbered pictures, read as one video."""

import math
import os
from collections.abc import Iterator
from fractions import Fraction

import av

from vtl.errors import VtlError
from vtl.formats.manifest import PREPROCESSING
from vtl.media.numbered import FRAMES_PER_SECOND, frames_in
from vtl.media.pictures import read_image
from vtl.media.pool import describe, heartbeat
from vtl.media.video import TimedFrame, Video


class FrameFolder(Video):
    """Its frames follow each other at `FRAMES_PER_SECOND`."""

    rate: Fraction | None = None
    """If set, only the frames on screen at the ticks of this rate are read."""

    def first_frame(self) -> tuple[av.VideoFrame, float]:
        """The first frame, and the length in seconds."""
        return next(self.every_frame()).frame, self.seconds

    def _frames_from(self, seconds: Fraction) -> Iterator[TimedFrame]:
        paths, period, found = frames_in(self.path), Fraction(1, FRAMES_PER_SECOND), False
        if not paths:
            raise VtlError("a folder that holds no numbered frames")
        self.seconds = len(paths) / FRAMES_PER_SECOND
        for index in range(min(math.floor(seconds / period), len(paths) - 1), len(paths)):
            start, end = index * period, (index + 1) * period
            if (
                found
                and self.rate
                and seconds + math.ceil((start - seconds) * self.rate) / self.rate >= end
            ):
                continue
            heartbeat()
            try:
                frame = av.VideoFrame.from_ndarray(read_image(paths[index]), "bgr24")
            except (VtlError, OSError) as error:
                self.damage = f"{os.path.basename(paths[index])}: {describe(error)}"
                continue
            frame.key_frame = True
            yield TimedFrame(start if found else min(start, seconds), end, frame)
            found = True
        if not found:
            raise VtlError(self.damage)


def open_video(
    path: str, span: tuple[float, float] | None = None, preprocessing: int = PREPROCESSING
) -> Video:
    """The video at `path`, which is a file or a folder of frames."""
    if os.path.isdir(path):
        return FrameFolder(path, span, preprocessing)
    if not os.path.isfile(path):
        raise VtlError("not a file" if os.path.exists(path) else "no such file")
    return Video(path, span, preprocessing)
