import struct
import zlib
from pathlib import Path

import numpy as np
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


def test_exif_rotation_is_applied():
    image, exif = Image.new("RGB", (32, 16)), Image.Exif()
    image.paste("white", (0, 0, 8, 8))
    exif[0x0112] = 6
    image.save("a.jpg", exif=exif)
    picture = read_image("a.jpg")
    assert picture.shape == (32, 16, 3)
    assert picture[2, -3, 0] > 200 > picture[2, 2, 0]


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
