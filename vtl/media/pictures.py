"""Still pictures: decoding, the size limit, and the one resize that every path uses."""

import io
import warnings
from typing import cast

import cv2
import numpy as np

from vtl.errors import VtlError
from vtl.formats.records import Pixels

MAX_IMAGE_PIXELS = 250_000_000
MAX_IMAGE_BYTES = 1 << 30


def squash(picture: Pixels, size: int) -> Pixels:
    """Bilinear as in Caffe's convert_imageset, after halving whatever is large enough to alias."""
    while max(picture.shape[:2]) >= 2 * size:
        height, width = (side // 2 if side >= 2 * size else side for side in picture.shape[:2])
        picture = cast(Pixels, cv2.resize(picture, (width, height)))
    return cast(Pixels, cv2.resize(picture, (size, size)))


def check_picture_size(width: int, height: int, limit: int) -> None:
    """Refuse a picture of more than `limit` pixels."""
    if width * height > limit:
        raise VtlError(f"{width}x{height} is past the limit of {limit / 1e6:.0f} megapixels")


def read_image(path: str, extent: tuple[int, int] | None = None) -> Pixels:
    """Upright, 8-bit BGR, whatever the file's name and colour mode.

    It changes Pillow's settings, and so belongs in a worker process.
    """
    from PIL import Image

    with open(path, "rb") as file:
        offset, length = extent or (0, file.seek(0, io.SEEK_END))
        if length > MAX_IMAGE_BYTES:
            raise VtlError(f"past the limit of {MAX_IMAGE_BYTES >> 20} MB for an image")
        file.seek(offset)
        content = file.read(length)
    if not content:
        raise VtlError("empty file")
    Image.MAX_IMAGE_PIXELS = None  # Pillow reads only the header, to apply our own limit
    try:
        with warnings.catch_warnings(action="ignore"):
            width, height = Image.open(io.BytesIO(content)).size
    except (OSError, ValueError):
        raise VtlError("not an image") from None
    check_picture_size(width, height, MAX_IMAGE_PIXELS)
    picture = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    if picture is None:
        raise VtlError("the image is cut off or damaged")
    return cast(Pixels, picture)
