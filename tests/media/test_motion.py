import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import media
from vtl.formats.manifest import EVEN, EVEN_WITH_MOTION
from vtl.media import flow, motion, sampling
from vtl.media.frame_folder import open_video
from vtl.media.moments import ShownFrame, moments
from vtl.media.pictures import squash


def shown(pictures, fps=10):
    return (ShownFrame(i / fps, (i + 1) / fps, partial(squash, x)) for i, x in enumerate(pictures))


def described(pictures, fps=10):
    return list(moments(shown(pictures, fps), 8, True))[1].measured().motion


def down_then_up(time):
    return 0, 0.1 - 0.25 * abs(time - 1)


def up_then_down(time):
    return 0, 0.25 * abs(time - 1) - 0.1


PATHS = [media.sits, media.stands, down_then_up, up_then_down, lambda t: media.sits(t)[::-1]]


@pytest.fixture(scope="module")
def references():
    return np.array([described(media.acted(0, path)) for path in PATHS])


@pytest.mark.parametrize(
    "filming",
    [
        {"fps": 5},
        {"fps": 24},
        {"side": 64},
        {"side": 400},
        {"camera": lambda time: (0.15 * time, -0.2 * time)},
        {"camera": lambda time: (0.03 * math.sin(9 * time), 0.03 * math.cos(7 * time))},
        {"light": 0.08},
    ],
)
def test_direction_and_order_are_told_however_it_was_filmed(references, filming):
    light = filming.pop("light", 1)
    for index, path in enumerate(PATHS):
        pictures = [(x * light).astype(np.uint8) for x in media.acted(1, path, **filming)]
        distances = np.linalg.norm(references - described(pictures, filming.get("fps", 10)), axis=1)
        assert distances.argmin() == index


def test_flow_is_in_pixels_for_each_tenth_of_a_second_and_apart_from_the_cameras():
    pictures = media.acted(0, media.sits, fps=5, camera=lambda time: (0.1 * time, 0))
    scene, camera = flow.Step(*map(flow.to_grey, pictures[4:6]), 0.2).flow
    assert camera == pytest.approx([-1.12, 0, 0, 0], abs=0.15)
    assert scene[14, 11] == pytest.approx([0, 2.24], abs=0.3)
    assert np.abs(scene[2:5, 2:-2]).mean() < 0.1


def test_nothing_moves_across_a_cut():
    first, second = (np.zeros((112, 112), np.uint8) for _ in range(2))
    first[:50], second[:, :50] = 200, 200
    assert flow.Step(first, second, 0.1).flow is flow.STILL


def test_one_frame_has_unknown_motion_and_a_standstill_has_none():
    picture = media.acted(0, media.sits)[0]
    (only,) = moments(shown([picture]), 8, True)
    assert np.array_equal(only.measured().motion, motion.UNKNOWN)
    for pictures in ([picture] * 9, [0 * picture] * 9):
        still = described(pictures)
        assert still.shape == (motion.LENGTH,) and still[0] == 1 and np.isfinite(still).all()


def test_the_descriptor_stays_what_stored_models_were_fitted_on():
    rng = np.random.default_rng(0)
    fields = rng.normal(0, 1, (12, flow.CELLS, flow.CELLS, 2)).astype(np.float32)
    values = motion.describe([flow.without_camera(x + np.float32([1, -2])) for x in fields])
    assert len(values) == 1123
    assert values @ np.cos(np.arange(1123)) == pytest.approx(1.976, abs=1e-3)


@given(st.integers(1, 500), st.sampled_from([1, 4, 10, 25, 29.97]), st.sampled_from([1, 2]))
def test_keyframes_are_even_and_show_the_frame_of_their_time(count, fps, every):
    frames = [ShownFrame(i / fps, (i + 1) / fps, lambda _, i=i: i) for i in range(count)]
    found, ticks = list(moments(frames, 8, False, every)), math.ceil(10 * count / fps - 1e-6)
    times = [moment.milliseconds for moment in found]
    assert [moment.picture for moment in found] == [int(x * fps / 1000 + 1e-6) for x in times]
    if ticks >= 30 * every:
        assert times == list(range(500 * every, 100 * ticks, 1000 * every))
    else:
        assert len(set(times)) == min(3, ticks) and times == sorted(times)
    assert list(moments([*frames[: count // 2], *frames], 8, False, every)) == found


def test_a_keyframe_is_given_before_the_video_ends():
    frames = shown(media.moving(200))
    first = next(moments(frames, 8, True, every=1))
    assert (first.milliseconds, len(first.steps)) == (500, 30)
    assert len(list(frames)) == 200 - 31


def test_a_file_gives_the_same_keyframes_with_and_without_motion():
    path = media.write_video("a.mp4", media.numbered(200), fps=25)
    for method in (EVEN, EVEN_WITH_MOTION):
        found = sampling.moments_of(open_video(path), method, 64)
        assert [media.number_on(x.picture) for x in found] == [25, 75, 125, 175]
