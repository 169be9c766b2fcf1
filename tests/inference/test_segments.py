"""A long recording comes back as segments."""

import csv
import io
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vtl as library
from tests.support import media
from tests.support.runs import MIXED
from vtl import console
from vtl.eval.segments import Segmenter
from vtl.formats.records import Stretch


def segments_of(rows, thresholds=None, cuts=(), may_be_none=True, are_logits=False):
    segmenter = Segmenter("ab", thresholds, may_be_none, are_logits)
    for second, row in enumerate(rows):
        segmenter.add(Stretch(second, second + 1, second in cuts), np.array(row))
    return [tuple(segment[:3]) for segment in segmenter.segments()]


A, B, NONE, BOTH = (0.9, 0.05), (0.05, 0.9), (0.1, 0.1), (0.9, 0.9)


def test_one_odd_second_is_no_segment_unless_it_is_a_shot():
    rows = [A] * 4 + [B] + [A] * 3 + [NONE] * 4 + [B] * 3
    assert segments_of(rows) == [(0, 8, "a"), (12, 15, "b")]
    assert segments_of(rows, cuts=(4, 5))[:3] == [(0, 4, "a"), (4, 5, "b"), (5, 8, "a")]
    assert segments_of([NONE] * 3, may_be_none=False) == [(0, 3, "a")]


def test_several_labels_overlap_and_each_has_its_threshold():
    rows = [A] * 3 + [BOTH] * 3 + [B] * 3
    assert segments_of(rows, [0.5, 0.5]) == [(0, 6, "a"), (3, 9, "b")]
    assert segments_of([(0.3, 0.3)] * 3, [0.2, 0.4]) == [(0, 3, "a")]


def test_a_net_without_a_softmax_has_segments_too():
    rows = [(-1, -7)] * 3 + [(-9, -2)] * 3
    assert segments_of(rows, may_be_none=False, are_logits=True) == [(0, 3, "a"), (3, 6, "b")]


@given(st.lists(st.tuples(st.floats(0.01, 0.99), st.booleans()), min_size=1, max_size=30))
def test_segments_tile_the_time_and_score_the_mean(steps):
    segmenter, scores = Segmenter("ab", None, False), np.array([[x, 1 - x] for x, _ in steps])
    for second, (_, is_cut) in enumerate(steps):
        segmenter.add(Stretch(second, second + 1, is_cut), scores[second])
    starts, ends, labels, means = zip(*segmenter.segments(), strict=True)
    assert (0, *ends) == (*starts, len(steps)) and "aa" not in "".join(labels)
    for start, end, label, mean in zip(starts, ends, labels, means, strict=True):
        assert mean == pytest.approx(scores[int(start) : int(end), "ab".index(label)].mean())


def test_memory_does_not_grow_with_time():
    segmenter, rng = Segmenter("ab", None, True), np.random.default_rng(0)
    tracemalloc.start()
    for second in range(3000):
        segmenter.add(Stretch(second, second + 1, False), rng.dirichlet((20, 2, 2))[:2])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 20_000 and len(segmenter.segments()) == 1


def test_spliced_clips_come_back_to_the_frame_and_foreign_ones_do_not(sees_motion):
    parts = [media.acted(0, media.sits), media.acted(1, media.stands, seconds=1.7),
             media.numbered(101, 112, 112)[100:] * 31, media.acted(2, media.sits)]  # fmt: skip
    video = media.write_video("spliced.mp4", [picture for part in parts for picture in part])
    found = library.load(sees_motion).predict(video, segments=True).segments
    assert [x[:3] for x in found] == [(0, 2, "sits"), (2, 3.7, "stands"), (6.8, 8.8, "sits")]


def test_a_change_with_no_cut_is_found_within_a_second(trained):
    red, blue = (np.array(media.COLOURS[x]) for x in ("red", "blue"))
    shares = np.clip((np.arange(120) / 10 - 4.8) / 3, 0, 1)
    frames = [media.tinted(red + share * (blue - red), 0)[0] for share in shares]
    first, *_, last = library.load(MIXED).predict(frames, fps=10, bgr=True, segments=True).segments
    assert (first.label, last.label, last.end) == ("red", "blue", 12)
    assert (first.end, last.start) == pytest.approx((6.3, 6.3), abs=1)


def test_segments_in_each_form_filtered_and_sorted(vtl, trained, monkeypatch):
    parts = (("red", 25), ("blue", 7), ("green", 40), ("red", 12))
    pictures = [x for name, count in parts for x in media.tinted(media.COLOURS[name], 0, count)]
    command = ("predict", MIXED, media.write_video("long.mp4", pictures, fps=2), "--segments")
    monkeypatch.setattr(console, "_LOG_INTERVAL", 0)
    said = vtl(*command)
    assert "Scoring: 35/42 s" in said.err
    assert [line.split()[1:4] for line in said.out.splitlines()] == [
        ["start", "end", "label"], ["0.0", "12.5", "red"], ["12.5", "16.0", "blue"],
        ["16.0", "36.0", "green"], ["36.0", "42.0", "red"],
    ]  # fmt: skip
    rows = list(csv.DictReader(io.StringIO(vtl(*command, "--csv", "--sort", "class").out)))
    assert [row["label"] for row in rows] == ["blue", "green", "red", "red"]
    (video,) = json.loads(vtl(*command, "--json", "--classes", "red", "--sort", "score").out)
    assert [x["score"] for x in video["segments"]] == [float(row["score"]) for row in rows[2:]]
    best = max(float(row["score"]) for row in rows)
    assert len(vtl(*command, "--min-score", best).out.splitlines()) == 2
