"""A long video's few keyframes are those of a whole pass, for a part of the decoding."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import media
from vtl.formats.manifest import EVEN_WITH_MOTION
from vtl.media import sampling
from vtl.media.spread import spread_moments
from vtl.media.video import Video


def assert_as_a_whole_pass(path, count, with_motion=True, span=None):
    every = sampling.moments_of(whole := Video(path, span), EVEN_WITH_MOTION, 32)
    expected = sampling.at_most(every, count, lambda x: x)
    found = spread_moments(video := Video(path, span), EVEN_WITH_MOTION, 32, count)
    assert [x.milliseconds for x in found] == [x.milliseconds for x in expected]
    assert (video.seconds, video.damage) == (pytest.approx(whole.seconds), whole.damage)
    for ours, theirs in zip(found, expected, strict=True):
        assert np.array_equal(ours.picture, theirs.picture)
        assert not with_motion or np.array_equal(ours.measured().motion, theirs.measured().motion)


@pytest.mark.parametrize(
    ("path", "codec", "fps", "seconds"),
    [
        ("a.mp4", "libx264", 25, 17),
        ("a.avi", "mpeg4", 10, 61),
        ("a.mkv", "libx264", 0.1, 300),
        ("a.wmv", "wmv2", 10, 40),
    ],
)
def test_they_are_those_of_a_whole_pass(tmp_path, path, codec, fps, seconds):
    pictures = media.tinted(100, 0, round(fps * seconds))
    times = None if fps >= 1 else [round(1000 * x / fps) for x in range(len(pictures))]
    path = media.write_video(tmp_path / path, pictures, max(fps, 1), codec, times)
    for span in (None, (0.37, 50), (20, np.inf))[: 2 if seconds < 20 else 3]:
        assert_as_a_whole_pass(str(path), 2, fps >= 10, span)


def test_most_is_not_decoded_and_a_wrong_length_does_no_harm(tmp_path, monkeypatch):
    path = media.write_video(tmp_path / "a.mkv", media.tinted(100, 0, 2000), options={"g": "20"})
    decode, packets = Video.decode, []
    monkeypatch.setattr(Video, "decode", lambda *x: packets.append(x[1]) or decode(*x))
    for span in (None, (30, 190)):
        packets.clear()
        assert len(spread_moments(Video(str(path), span), EVEN_WITH_MOTION, 32, 2)) == 2
        assert len(packets) < 600
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: len(content) // 3])
    assert_as_a_whole_pass(str(path), 2)
    assert_as_a_whole_pass(str(path), 2, span=(10, 190))
