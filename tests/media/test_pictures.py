import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.support import media, real_caffe
from vtl.errors import VtlError
from vtl.formats.database import Database
from vtl.media.pictures import read_image, squash


@pytest.mark.parametrize(
    ("mode", "form", "expected"),
    [
        ("RGB", "JPEG", (0, 0, 255)),
        ("RGB", "PNG", (0, 0, 255)),
        ("RGBA", "PNG", (0, 0, 255)),
        ("P", "GIF", (0, 0, 255)),
        ("CMYK", "JPEG", (0, 0, 255)),
        ("RGB", "WEBP", (0, 0, 255)),
        ("L", "JPEG", (76, 76, 76)),
    ],
)
def test_every_colour_mode_becomes_bgr_whatever_the_name(mode, form, expected):
    Image.new("RGB", (8, 6), "red").convert(mode).save("a.JPEG", form)
    picture = read_image("a.JPEG")
    assert (picture.shape, picture.dtype) == ((6, 8, 3), np.uint8)
    assert picture[3, 4].tolist() == pytest.approx(expected, abs=3)


def test_sixteen_bits_are_scaled_not_clipped():
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save("a.png")
    assert (read_image("a.png") == 128).all()


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_every_orientation_is_applied(ending):
    pillow_heif.register_heif_opener()
    image, exif = Image.new("RGB", (64, 32)), Image.Exif()
    image.paste("white", (0, 0, 16, 16))
    for orientation, corner in enumerate([(0, 0), (0, 1), (1, 1), (1, 0)] * 2, 1):
        exif[0x0112] = orientation
        image.save(f"a.{ending}", exif=exif.tobytes())
        picture = read_image(f"a.{ending}")
        assert picture.shape == ((32, 64, 3) if orientation < 5 else (64, 32, 3))
        rows, columns = np.nonzero(picture[..., 1] > 127)
        assert (rows.min() > 0, columns.min() > 0) == corner


RAMP = np.tile(np.linspace(0, 1, 64), (8, 1))


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("twelve.png", (4095 * RAMP).astype("u2")),
        ("colour.png", (4095 * RAMP[..., None] * [1, 1, 0.5]).astype("u2")),
        ("thermal.tif", (29_500 + 400 * RAMP).astype("u2")),
        ("whole.png", (65_535 * RAMP).astype("u2")),
        ("celsius.tif", (40 * RAMP - 5).astype("f4")),
        ("unit.tif", RAMP.astype("f8")),
        ("colour.tif", (RAMP[..., None] * [1, 1, 1]).astype("f4")),
        ("signed.tif", (2000 * RAMP - 1000).astype("i2")),
        ("wide.tif", (1e6 * RAMP).astype("i4")),
    ],
)
def test_deep_pictures_get_usable_contrast(name, levels):
    cv2.imwrite(name, levels, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if name.endswith("tif") else [])
    assert np.abs(read_image(name)[..., 0] - 255 * RAMP).max() < 2


def test_a_hot_pixel_does_not_set_the_contrast():
    levels = np.tile(29_500 + 400 * RAMP, (8, 1)).astype("u2")
    levels[0, 0] = 65_535
    cv2.imwrite("a.png", levels)
    assert np.abs(read_image("a.png")[8:16, :, 0] - 255 * RAMP).max() < 2


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "RGBA"), ("a.png", "LA"), ("a.webp", "RGBA"), ("a.tif", "RGBA"), ("a.gif", "RGBA")],
)
def test_transparency_shows_white(name, mode):
    rgba = np.zeros((16, 16, 4), np.uint8)
    rgba[:, 8:, 3] = 255
    Image.fromarray(rgba).convert(mode).save(name)
    assert read_image(name)[8, [2, 13], 0].tolist() == pytest.approx([255, 0], abs=2)


def test_an_unknown_format_is_unsupported_and_not_damaged():
    Path("a.jxl").write_bytes(b"\xff\x0a" + bytes(100))
    with pytest.raises(VtlError, match="unsupported format"):
        read_image("a.jxl")


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_truncated_image_is_rejected(name):
    media.write_image(name, np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    Path(name).write_bytes(Path(name).read_bytes()[:2000])
    with pytest.raises(VtlError, match="cut off"):
        read_image(name)


def test_a_huge_image_is_refused_from_its_header():
    Image.new("L", (1, 1)).save("a.png")
    content = bytearray(Path("a.png").read_bytes())
    content[16:24] = struct.pack(">II", 30_000, 30_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("a.png").write_bytes(content)
    with pytest.raises(VtlError, match="30000x30000 is past the limit"):
        read_image("a.png")


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255, 255], np.uint8).repeat(3), (1536, 512)).reshape(
        1536, 1536, 3
    )
    assert np.abs(squash(stripes, 32).astype(int) - 170).max() < 8


def test_a_moderate_resize_is_convert_imagesets(caffe):
    media.write_image("a.png", np.random.default_rng(0).integers(0, 256, (47, 61, 3), np.uint8))
    Path("list").write_text("a.png 0\n")
    real_caffe.program(
        caffe, "convert_imageset", "-resize_height=32", "-resize_width=32", "./", "list", "db"
    )
    ((_, theirs, _),) = Database(Path("db")).pictures()
    assert (
        np.abs(squash(read_image("a.png"), 32).transpose(2, 0, 1).astype(int) - theirs).max() <= 1
    )
