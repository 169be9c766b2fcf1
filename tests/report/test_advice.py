import numpy as np

from vtl.formats.fit import Fit
from vtl.formats.scores import VideoScores
from vtl.report.advice import needs_more_videos, probably_mislabelled


def videos(*odd):
    usual = [([x % 3], (0.05 + 0.85 * np.eye(3)[x % 3]).tolist()) for x in range(30)]
    return [VideoScores(str(id), own, 1, row) for id, (own, row) in enumerate([*odd, *usual])]


def test_a_wrong_label_is_told_from_a_hard_video():
    hard, wrong, empty = ([0], [0.3, 0.4, 0.3]), ([0], [0.02, 0.95, 0.03]), ([1], [0.02] * 3)
    found = probably_mislabelled(videos(hard, wrong, empty, ([], [0, 0, 0.97])), False)
    assert {x.video.id: x.looks_like for x in found} == {"1": [1], "2": [], "3": [2]}


def test_a_forgotten_second_label_is_found():
    (found,) = probably_mislabelled(videos(([0], [0.9, 0.95, 0])), True)
    assert found.looks_like == [0, 1]


def test_a_model_that_knows_nothing_accuses_nothing():
    scores = np.random.default_rng(0).dirichlet([2] * 3, 90).tolist()
    guessed = [VideoScores(str(id), [id % 3], 1, row) for id, row in enumerate(scores)]
    assert not probably_mislabelled(guessed, False)


def test_rare_and_missed_classes_need_more_videos():
    fit = Fit("", "", [], [16, 16, 4, 16], [8, 8, 4, 1], None, None, None, True)
    confusion = {"good": {"good": 16}, "missed": {"missed": 9, "good": 7}, "rare": {"rare": 4}}
    found = dict(needs_more_videos([*confusion, "one"], fit, [{"confusion": confusion}]))
    assert list(found) == ["one", "missed", "rare"]
    assert "9 of 16" in found["missed"] and "“good” in 7" in found["missed"]
    assert "others have 16" in found["rare"] and "1 independent recording," in found["one"]
