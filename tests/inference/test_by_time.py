"""A sheet of time ranges is scored by time."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from tests.support import media
from tests.support.runs import MIXED
from vtl.eval import by_time, metrics
from vtl.eval.by_time import Range

RANGES = st.lists(
    st.builds(
        lambda x, a, n: Range(x, a / 10, (a + n) / 10), st.integers(0, 1), *[st.integers(1, 60)] * 2
    )
)


@given(RANGES, RANGES)
def test_pieces_weigh_as_much_as_each_tenth_of_a_second(marked, answered):
    stretches = np.array([[0, 1.5], [1.5, 2.2], [2.2, 4], [5, 6]])  # with a pause in the recording
    scores = np.array([[0.2, 0.1], [0.9, 0], [0.4, 0.3], [0.6, 0.3]])
    pieces = by_time.pieces_of(stretches, scores, by_time.joined(marked, 6), answered)
    tenths = [(x, row) for (a, b), row in zip(stretches, scores, strict=True)
              for x in np.arange(a + 0.05, b, 0.1)]  # fmt: skip
    truth, answers = (
        np.array([any(x.label == 0 and x.start < t < x.end for x in ranges) for t, _ in tenths])
        for ranges in (marked, answered)
    )
    confusion = by_time.confusion_seconds(pieces)
    assert confusion.get((0, 0), 0) == pytest.approx((truth & answers).sum() / 10)
    assert sum(x for (row, _), x in confusion.items() if row == 0) == pytest.approx(
        truth.sum() / 10
    )
    if truth.any():
        ours = metrics.average_precision(
            pieces.truth[:, 0], pieces.scores[:, 0], pieces.milliseconds
        )
        assert ours == pytest.approx(average_precision_score(truth, [x[0] for _, x in tenths]))


def recording(path, seed, *parts):
    pictures = [
        picture
        for index, (colour, seconds) in enumerate(parts)
        for picture in media.tinted(media.COLOURS.get(colour, 100), 9 * seed + index, 2 * seconds)
    ]
    media.write_video(path, pictures, fps=2)


def test_the_figures_are_those_counted_by_hand(vtl, trained):
    recording("long.mp4", 90, ("red", 6), ("blue", 4), ("green", 5), ("red", 5))
    rows = ["long.mp4,0,3,red", "long.mp4,3,5,red", "long.mp4,6,10,green", "long.mp4,10,15,green",
            "videos/train/red/red0.mp4,0,2,red"]  # fmt: skip
    Path("sheet.csv").write_text("\n".join(["path,start,end,label", *rows]))
    found = json.loads(vtl("eval", MIXED, "sheet.csv", "--json").out)["by_time"]
    assert (found["videos"], found["seconds"], found["accuracy"]) == (1, 20, 0.5)
    assert found["precision"] == pytest.approx({"blue": 0, "green": 1, "red": 5 / 11})
    assert found["recall"] == pytest.approx({"blue": None, "green": 5 / 9, "red": 1})
    assert (found["confusion"]["green"]["blue"], found["confusion"]["none of these"]["red"]) == (
        4,
        6,
    )
    assert found["segments"] == {"marked": 2, "predicted": 4, "found": 2, "boundary_error": 2.5}
    assert "Accuracy 0.500 of the time" in vtl("eval", MIXED, "sheet.csv").out
    assert "by_time" not in json.loads(vtl("eval", MIXED, "videos", "--json").out)


def test_a_model_fitted_on_time_ranges_finds_its_test_files(vtl):
    rows = ["path,start,end,label,split"]
    for seed in range(9):
        recording(f"mine/{seed}.mp4", seed, ("grey", 4), ("red", 4), ("grey", 4))
        rows.append(f"{seed}.mp4,4,8,red,{'train' if seed else 'test'}")
    Path("mine/sheet.csv").write_text("\n".join(rows))
    vtl("fit", "timed", "mine/sheet.csv", "--backbone", "resnet18", "--size", 64, "--device", "cpu")
    own = json.loads(vtl("eval", "timed", "--json").out)["by_time"]
    assert (own["videos"], own["accuracy"], own["segments"]["found"]) == (1, 1, 1)
    assert json.loads(vtl("eval", "timed", "mine/sheet.csv", "--json").out)["by_time"] == own
    Path("mine/0.mp4").unlink()
    assert "`vtl eval timed SHEET` scores them by time" in vtl("eval", "timed").err
