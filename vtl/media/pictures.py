"""Still pictures: decoding, contrast, transparency, and the one resize that every path uses."""

import io
import warnings
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError
from vtl.formats.records import Pixels

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_IMAGE_PIXELS = 250_000_000
MAX_IMAGE_BYTES = 1 << 30

_USABLE_LEVELS = 1 << 14  # of 16 bits; a picture that spans fewer would come out nearly flat
_OUTLIER_PERCENT = 0.1  # dead and hot pixels must not set the contrast


def _halved_below(picture: Pixels, limit: int) -> Pixels:
    while max(picture.shape[:2]) >= limit:
        height, width = (side // 2 if side >= limit else side for side in picture.shape[:2])
        picture = cast(Pixels, cv2.resize(picture, (width, height)))
    return picture


def squash(picture: Pixels, size: int) -> Pixels:
    """Bilinear as in Caffe's convert_imageset, after halving whatever is large enough to alias."""
    return cast(Pixels, cv2.resize(_halved_below(picture, 2 * size), (size, size)))


def cell_means(picture: Pixels, size: int) -> Pixels:
    """The mean of each cell of a square grid, which is much the same at any resolution."""
    small = _halved_below(picture, 16 * size)
    return cast(Pixels, cv2.resize(small, (size, size), interpolation=cv2.INTER_AREA))


def check_picture_size(width: int, height: int, limit: int) -> None:
    """Refuse a picture of more than `limit` pixels."""
    if width * height > limit:
        raise VtlError(f"{width}x{height} is past the limit of {limit / 1e6:.0f} megapixels")


def over_white(bgra: Pixels) -> Pixels:
    """The picture as it looks on white. If none of it would show, its alpha channel is unused."""
    colours, alpha = (cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR), cv2.extractChannel(bgra, 3))
    if alpha.min() == 255 or alpha.max() == 0:
        return cast(Pixels, colours)
    return cast(Pixels, 255 - cv2.multiply(255 - colours, cv2.merge([alpha] * 3), scale=1 / 255))


def to_eight_bits(levels: NDArray[Any]) -> Pixels:
    """8-bit BGR from deeper grey or BGR. Sensor data that uses few of its levels is stretched."""
    levels = np.atleast_3d(levels)[..., :3]
    grid = levels[:: 1 + len(levels) // 512, :: 1 + levels.shape[1] // 512]
    known = grid[np.isfinite(grid)] if np.isfinite(grid).any() else np.zeros(1)
    low, high = np.percentile(known, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
    if low == high:
        low, high = float(known.min()), float(known.max())
    is_grey = np.ptp(grid, axis=2).max() < 256
    used = high - low if is_grey else high  # a pale or misty photograph is as it should be
    if levels.dtype == np.uint16 and (used >= _USABLE_LEVELS or low == high):
        result = levels >> 8
    else:
        if low == high or (levels.dtype.kind == "f" and 0 <= low <= high - 0.25 <= 0.75):
            low, high = 0, 1 if high <= 1 else 255
        result = np.nan_to_num((levels.astype(np.float32) - low) * (255 / (high - low)) + 0.5)
    result = np.broadcast_to(result.clip(0, 255), (*levels.shape[:2], 3))
    return np.ascontiguousarray(result, np.uint8)


def _read_bytes(path: str, extent: tuple[int, int] | None) -> bytes:
    with open(path, "rb") as file:
        offset, length = extent or (0, file.seek(0, io.SEEK_END))
        if length > MAX_IMAGE_BYTES:
            raise VtlError(f"past the limit of {MAX_IMAGE_BYTES >> 20} MB for an image")
        file.seek(offset)
        if not (content := file.read(length)):
            raise VtlError("empty file")
    return content


def _needs_pillow(image: "Image") -> bool:
    """Whether OpenCV would miss its transparency or its orientation."""
    may_be_turned = image.format == "WEBP" and "exif" in image.info
    return image.has_transparency_data or may_be_turned or image.format in ("AVIF", "HEIF")


def from_pillow(image: "Image") -> NDArray[Any]:
    """Upright 8-bit BGR, or the grey levels of an image that has more than 8 bits."""
    from PIL.ImageOps import exif_transpose

    try:
        image = exif_transpose(image)
        if image.mode.startswith(("I", "F")):
            levels = np.asarray(image)
            return levels.astype(levels.dtype.newbyteorder("="))
        rgba = np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise VtlError("the image is cut off or damaged") from None
    return over_white(cast(Pixels, cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA)))


def _open(content: bytes) -> "Image | None":
    """The image with only its header read, or None if Pillow does not know its format."""
    from PIL import Image, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None  # we apply a limit of our own
    if content[4:8] == b"ftyp":
        from pillow_heif import register_heif_opener

        register_heif_opener(decode_threads=1)
    try:
        image = Image.open(io.BytesIO(content))
    except UnidentifiedImageError:
        return None
    except (OSError, ValueError, RuntimeError):
        raise VtlError("the image is cut off or damaged") from None
    check_picture_size(*image.size, MAX_IMAGE_PIXELS)
    if image.format == "EPS":  # Pillow would run Ghostscript on it
        raise VtlError("an image in an unsupported format")
    return image


def read_image(path: str, extent: tuple[int, int] | None = None) -> Pixels:
    """Upright, 8-bit BGR, as a viewer shows it, whatever the file's name and colour mode.

    It changes Pillow's settings, and so belongs in a worker process.
    """
    content, picture = _read_bytes(path, extent), None
    with warnings.catch_warnings(action="ignore"):
        image = _open(content)
        data = np.frombuffer(content, np.uint8)
        if image is None:  # OpenCV knows more kinds of TIFF
            picture = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
        elif not _needs_pillow(image):  # OpenCV is the faster, and is what Caffe uses
            picture = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        if picture is None and image is not None:
            picture = from_pillow(image)
        if picture is None:
            raise VtlError("not an image, or one in an unsupported format")
        check_picture_size(picture.shape[1], picture.shape[0], MAX_IMAGE_PIXELS)
        is_ready = picture.dtype == np.uint8 and picture.shape[2:] == (3,)
        return cast(Pixels, picture) if is_ready else to_eight_bits(picture)
