"""Python takes pictures as people have them, and scores them as it scores files."""

import itertools

import av
import numpy as np
import pytest
import torch
from PIL import Image

import vtl
from tests.support import media
from tests.support.runs import MIXED
from vtl.media.arrays import PictureReader

BGR = media.tinted((200, 90, 30), 0)[0]
RGB = BGR[..., ::-1]
OPAQUE = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])


@pytest.fixture
def model(sees_motion):
    return vtl.load(sees_motion, precision="fp32")


def decoded(path):
    with av.open(path) as container:
        return np.stack([x.to_ndarray(format="rgb24") for x in container.decode(video=0)])


def bobbing(seconds, fps):
    return media.acted(1, lambda time: media.sits(time % 2), seconds, fps)


@pytest.mark.parametrize(
    "picture",
    [
        RGB, OPAQUE, RGB / 255, RGB.astype(np.float32), RGB.astype(int), Image.fromarray(RGB),
        Image.fromarray(OPAQUE), RGB.astype(np.uint16) * 257,
        torch.tensor(RGB.transpose(2, 0, 1) / 255), av.VideoFrame.from_ndarray(BGR, "bgr24"),
    ],
    ids=lambda x: type(x).__name__,
)  # fmt: skip
def test_each_form_of_a_picture_gives_the_same_pixels(picture):
    assert np.array_equal(PictureReader(bgr=False).read(picture), BGR)


def test_grey_and_see_through_and_dark_pictures():
    reader = PictureReader(bgr=False)
    assert np.array_equal(reader.read(RGB[..., 0]), RGB[..., [0, 0, 0]])
    half_clear = OPAQUE.copy()
    half_clear[:8, :, 3] = 0
    assert (reader.read(half_clear)[:8] == 255).all()
    reader.read(RGB.astype(float))
    assert reader.read(np.ones((8, 8, 3))).max() == 1  # a dark frame of that video, not a white one


def test_the_order_of_the_channels_matters_and_is_rgb_by_default(trained):
    model = vtl.load(MIXED)
    blue = media.tinted(media.COLOURS["blue"], 0)[0]
    media.write_image("blue.png", blue)
    expected = model.predict("blue.png")
    assert (expected.label, model.predict(blue).label) == ("blue", "red")
    assert model.predict(blue, bgr=True).scores == expected.scores
    assert model.predict(blue[..., ::-1]).scores == expected.scores
    assert model.predict(Image.open("blue.png"), bgr=True).scores == expected.scores
    file = "videos/test/red/red3.mp4"
    assert model.predict(decoded(file), fps=2).scores == pytest.approx(model.predict(file).scores)


@pytest.mark.parametrize("fps", [4, 25])
def test_a_files_frames_score_as_the_file_does(model, fps):
    file = media.write_video("clip.mp4", bobbing(7, fps), fps=fps)
    frames, expected = decoded(file), model.predict(file)
    pairs = [(1e9 + index / fps, frame) for index, frame in enumerate(frames)]
    for given, rate in ((frames, fps), (iter(list(frames)), fps), (pairs, None)):
        assert model.predict(given, fps=rate).scores == pytest.approx(expected.scores, abs=1e-5)


def test_a_camera_is_scored_as_it_comes_though_it_reuses_its_buffer(model):
    pictures, taken = bobbing(6, 10), []

    def camera(timed):
        buffer = np.empty_like(pictures[0])
        for index in itertools.count():
            buffer[...] = pictures[index % 60]
            taken.append(index)
            yield (100 + index / 10, buffer) if timed else buffer

    expected = list(model.stream(pictures, fps=10, bgr=True))
    assert [time for time, _ in expected] == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
    assert {answer.label for _, answer in expected} == {"sits"}
    for timed in (False, True):
        live = model.stream(camera(timed), fps=None if timed else 10, bgr=True)
        for (time, answer), (due, right) in zip(live, expected[:4], strict=False):
            assert (time, answer.scores) == (due + 100 * timed, pytest.approx(right.scores))
            assert taken[-1] / 10 <= max(due + 1.6, 3.1)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (np.stack([RGB] * 5), {}, "give fps="),
        ([RGB], {"fps": 0}, "fps must be"),
        ([], {"fps": 5}, "no frames"),
        ([None], {"fps": 5}, "not this NoneType"),
        ([(True, RGB)], {"fps": 5}, "not this tuple"),
        ([(RGB, 0.0)], {}, "not this tuple"),
        (None, {}, "of type NoneType"),
        (["a.mp4", "b.mp4"], {}, "Use predict_all"),
        ("a.mp4", {"fps": 5}, "fps= is for frames"),
        (RGB / 50 - 2, {}, "no mean subtracted"),
        (RGB * np.nan, {}, "from nan"),
        (np.zeros((5, 8, 8, 2)), {"fps": 5}, r"shape \(8, 8, 2\) is no picture"),
        ([(1, RGB), (0, RGB)], {}, "times go back"),
    ],
)
def test_what_cannot_be_scored_gets_a_clear_message(model, given, options, message):
    with pytest.raises(vtl.VtlError, match=message):
        model.predict(given, **options)
