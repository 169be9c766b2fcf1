import math
import struct
from pathlib import Path

import av
import numpy as np
import pytest

from tests.support import media, runs
from vtl import load, workspace
from vtl.formats.run import find_run, write_run
from vtl.media import sampling
from vtl.media.video import Video


def write(name, array, given, stored, codec="ffv1", **tags):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 10, width=array.shape[1], height=array.shape[0])
        stream.codec_context.pix_fmt = stored
        for tag, value in tags.items():
            setattr(stream.codec_context, tag, value)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(array, given)))
        container.mux(stream.encode())
    return name


def first_picture(path, size=32, **options):
    video = Video(path, **options)
    return video.picture(next(sampling.uniform(video, 1)).frame, size)


def write_hdr(name, transfer, signals):
    """Grey stripes."""
    levels = np.repeat(np.array(signals) * 65535, 8).astype("u2")
    array = np.ascontiguousarray(np.broadcast_to(levels[None, :, None], (32, 32, 3)))
    return write(name, array, "rgb48le", "yuv420p10le", color_trc=transfer, color_primaries=9)


@pytest.mark.parametrize(
    ("transfer", "signals"), [(18, [0, 0.38, 0.75, 1]), (16, [0, 0.38, 0.58, 0.75])], ids=["HLG", "PQ"]
)  # fmt: skip
def test_hdr_is_tone_mapped(transfer, signals):
    """Black, a grey card, paper white and 1000 nits, as ITU-R BT.2408 gives their signals."""
    black, grey, white, peak = first_picture(write_hdr("a.mkv", transfer, signals))[16, 4::8, 1]
    assert (black, grey, peak) == pytest.approx((0, 255 * (26 / 203) ** (1 / 2.4), 255), abs=3)
    assert 225 < white < 245  # highlights above it stay apart from it


def test_wide_gamut_colours_regain_their_strength():
    pq_of_709_red = np.full((32, 32, 3), np.array([0.463, 0.269, 0.179]) * 65535).astype("u2")
    path = write("a.mkv", pq_of_709_red, "rgb48le", "gbrp10le", color_trc=16, color_primaries=9)
    blue, green, red = first_picture(path)[16, 16]
    assert max(blue, green) < 25 < 180 < red


@pytest.mark.parametrize(("low", "span"), [(0, 4095), (29_500, 400), (0, 65_535)])
def test_sensor_levels_get_usable_contrast(low, span):
    ramp = np.tile(np.linspace(0, 1, 32), (32, 1))
    path = write("a.mkv", (low + span * ramp).astype("u2"), "gray16le", "gray16le")
    assert np.abs(first_picture(path)[..., 0] - 255 * ramp).max() < 2


@pytest.mark.parametrize(
    ("name", "codec", "stored"),
    [("a.mov", "qtrle", "argb"), ("a.mkv", "ffv1", "yuva420p"), ("a.webm", "libvpx-vp9", "yuva420p")],
)  # fmt: skip
def test_transparency_shows_white(name, codec, stored):
    rgba = np.zeros((32, 32, 4), np.uint8)
    rgba[:, 16:, 3] = 255
    path = write(name, rgba, "rgba", stored, codec)
    assert first_picture(path)[16, [4, 28], 0].tolist() == pytest.approx([255, 0], abs=4)
    rgba[:] = (255, 0, 0, 0)  # as screen recorders leave it
    assert first_picture(write(name, rgba, "rgba", stored, codec))[16, 16, 0] < 5


def test_the_containers_crop_is_applied():
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[8:40, 16:48] = 255
    content = bytearray(Path(media.write_video("a.mp4", [picture] * 2)).read_bytes())
    aperture = struct.pack(">I4s8i", 40, b"clap", 32, 1, 32, 1, 0, 1, 0, 1)
    index = content.rindex(b"moov")
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        index = content.index(box, index)
        struct.pack_into(">I", content, index - 4, int.from_bytes(content[index - 4 : index]) + 40)
    at = content.index(b"avcC", index) - 4
    Path("a.mp4").write_bytes(content[:at] + aperture + content[at:])
    assert first_picture("a.mp4").min() > 230
    assert first_picture("a.mp4", preprocessing=1).min() < 20


@pytest.mark.parametrize("degrees", [30, 120, -70, 200])
@pytest.mark.parametrize("flip", [1, -1])
def test_any_angle_is_applied(degrees, flip):
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[29:35, 49:55] = 255  # 20 pixels to the right of the centre
    cos, sin = (round(65536 * f(math.radians(degrees))) for f in (math.cos, math.sin))
    matrix = [cos, sin, 0, -sin * flip, cos * flip, 0, 0, 0, 1 << 30]
    shown = first_picture(media.write_video("a.mp4", [picture] * 2, matrix=matrix), 64)
    y, x = (axis.mean() - 31.5 for axis in np.nonzero(shown[..., 1] > 127))
    assert (x, y) == pytest.approx((20 * cos / 65536, 20 * sin / 65536), abs=1)


def test_a_model_keeps_the_preprocessing_that_it_was_trained_with(trained):
    signals = [0.1, 0.38, 0.58, 0.75]
    hdr, untagged = write_hdr("hdr.mkv", 16, signals), write_hdr("plain.mkv", 2, signals)
    model, folder = load(runs.MIXED), workspace.model(runs.MIXED)
    assert model.predict(hdr).scores != pytest.approx(model.predict(untagged).scores)
    run = find_run(folder)
    run.preprocessing = 1
    write_run(folder, run)
    assert load(runs.MIXED).predict(hdr).scores == pytest.approx(model.predict(untagged).scores)


def test_a_folder_of_frames_is_scored_as_one_video(trained):
    for index, picture in enumerate(media.tinted(media.COLOURS["red"], 7, 30)):
        media.write_image(f"new/clip/{index:04}.png", picture)
    model = load(runs.MIXED)
    assert model.predict("new/clip").label == "red"
    assert [x.video for x in model.predict_all("new")] == ["new/clip"]
