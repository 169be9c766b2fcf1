"""Accuracy, confusion and their intervals, against known answers."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from vtl.cli.printing import print_result
from vtl.eval.decision import classes_that_apply
from vtl.formats.manifest import Video
from vtl.formats.scores import VideoScores
from vtl.inference.measures import NONE, groups_of, video_metrics
from vtl.report import wording


def measured(labels, scores, groups=None, thresholds=None, classes=None):
    model = SimpleNamespace(
        classes=classes or [f"c{x}" for x in range(len(scores[0]))],
        thresholds=thresholds,
        classes_that_apply=lambda table: classes_that_apply(table, thresholds, True),
    )
    rows = enumerate(zip(labels, scores, strict=True))
    videos = [VideoScores(str(id), list(own), 1, list(row)) for id, (own, row) in rows]
    return video_metrics(model, videos, np.array(groups or range(len(videos))))


def answered(pairs, classes=3, **options):
    """From each video's label and answer. The number after the last class stands for none."""
    labels = [[label] if label < classes else [] for label, _ in pairs]
    return measured(labels, np.eye(classes + 1)[[x for _, x in pairs], :-1].tolist(), **options)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_the_figures_are_scikit_learns(pairs):
    found, (truth, answers) = answered(pairs), zip(*pairs, strict=True)
    names, used = ["c0", "c1", "c2", NONE], sorted({*truth, *answers})
    expected = confusion_matrix(truth, answers, labels=range(4))
    assert found["confusion"] == {names[x]: {names[y]: expected[x, y] for y in used} for x in used}
    assert found["accuracy"] == pytest.approx(expected.trace() / len(pairs))
    assert len(found["mistakes"]) == len(pairs) - expected.trace()
    shares = precision_recall_fscore_support(truth, answers, labels=range(3), zero_division=np.nan)
    for key, values in zip(("precision", "recall"), shares, strict=False):
        for name, value in zip(names, values, strict=False):
            assert found[key].get(name) == (None if np.isnan(value) else pytest.approx(value))
            if not np.isnan(value):
                low, high = found[f"{key}_interval"][name]
                assert 0 <= low <= found[key][name] <= high <= 1 and low < high


def test_eight_right_of_eight_is_no_certainty():
    found = answered([(0, 0), (1, 1)] * 4)
    assert (
        found["accuracy_interval"] == found["map_interval"] == pytest.approx([0.676, 1], abs=1e-3)
    )
    for key in ("ap", "precision", "recall"):
        assert found[f"{key}_interval"]["c0"] == pytest.approx([0.510, 1], abs=1e-3)
    assert "too small to tell much" in wording.cautions(found)[0]
    many = answered([(0, 0), (1, 1)] * 1000)
    assert not wording.cautions(many) and wording.bounds(many["map_interval"]) == "0.99 to 1.00"


def test_clips_of_one_group_are_one_observation():
    pairs = [(0, 0), (1, 1)] * 3 + [(0, 1), (1, 1)]
    once, cut_up = answered(pairs), answered(pairs * 10, groups=list(range(8)) * 10)
    assert (cut_up["videos"], cut_up["observations"]) == (80, 8)
    for key in ("accuracy_interval", "map_interval", "recall_interval", "precision_interval"):
        assert cut_up[key] == once[key]


def test_groups_come_from_the_manifest_the_names_or_the_file():
    ids = ["v_g01_c01", "v_g01_c02", "a#t=0,1", "a#t=1,2", "x", "y", "z"]
    groups, contents = ["", "", "", "", "day", "day", ""], "1233456"
    known = [
        Video(a, "test", [], b, 1, content=c) for a, b, c in zip(ids, groups, contents, strict=True)
    ]
    found = groups_of([VideoScores(id, [], 1, []) for id in ids], known).tolist()
    assert [found.index(x) for x in found] == [0, 0, 2, 2, 4, 4, 6]


def test_the_accuracys_interval_covers_the_truth_when_groups_stand_or_fall_together():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(60):
        groups = np.repeat(np.arange(10), rng.integers(1, 9, 10))
        is_right = rng.random(10) < 0.85
        pairs = [(x % 2, x % 2 if is_right[x] else 2) for x in groups]
        low, high = answered(pairs, groups=groups.tolist())["accuracy_interval"]
        covered += low <= 0.85 <= high
    assert covered >= 56


def test_several_labels_are_right_only_all_together():
    labels = [[0, 1], [0, 1], [0], [0], []]
    scores = [[0.9, 0.9, 0], [0.9, 0.1, 0], [0.1, 0, 0.8], [0.9, 0.7, 0], [0, 0, 0]]
    found = measured(labels, scores, thresholds=[0.5] * 3)
    assert found["accuracy"] == 2 / 5 and found["recall"] == {"c0": 0.75, "c1": 0.5, "c2": None}
    assert set(wording.commonest_confusions(found["confusion"])) == {
        ("c1", NONE, 1),
        ("c0", "c2", 1),
        (NONE, "c1", 1),
    }
    assert measured([[0, 1]], [[0.1, 0.9]])["accuracy"] == 1  # a model that gives one answer


def test_a_class_may_have_the_name_of_none():
    found = measured([[0], []], [[0, 0], [0, 0]], classes=[NONE, "b"])
    assert found["confusion"][NONE] == {NONE: 0, f"({NONE})": 1}


def test_a_hundred_classes_fit_on_a_screen(capsys):
    pairs = [(x, x) for x in range(100)] + [(x, x + 1) for x in range(50, 90)] + [(77, 3)] * 2
    about = {"experiment": "big", "pool": "mean", "rejected": 0, "deviations": []}
    print_result(answered(pairs, 100) | about, by_class=True)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 32 and max(map(len, lines)) <= 100 and lines[0].startswith("big: MAP")
    assert [x.split()[0] for x in lines if x.startswith("c77")] == ["c77"] * 2
