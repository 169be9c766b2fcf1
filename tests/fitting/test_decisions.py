"""What `vtl fit` decides, given held-out scores whose right answer is known."""

import numpy as np
import pytest

from tests.support import runs
from vtl import workspace
from vtl.fitting import decisions, fit, probe
from vtl.fitting.selection import Selection
from vtl.formats.prototxt import read_net, read_solver

SMALL = ("--size", 64, "--frames-per-video", 1, "--device", "cpu")
FILES = workspace.prototxt("mine")


@pytest.fixture
def written(vtl, prepared, monkeypatch):
    """Fit with very short schedules, and return the net's layer names and the solver."""
    monkeypatch.setattr(decisions, "_LEAST_ITERATIONS", {"fc": 1, "all": 1})
    monkeypatch.setattr(decisions, "_LEAST_EPOCHS", {"fc": 1, "all": 1})

    def run(*options):
        vtl("fit", "mine", "videos", *SMALL, *options)
        return read_net(FILES.train_val).message, read_solver(FILES.solver).message

    return run


@pytest.mark.parametrize(
    ("challenger", "chosen"), [(0.5, "first"), (0.72, "first"), (0.74, "second")]
)
def test_a_challenger_needs_a_clear_lead(challenger, chosen):
    assert decisions.choose({"first": 0.7, "second": challenger}) == chosen


def test_the_strongest_of_the_best_decays_is_taken():
    assert decisions.choose_decay({1.0: 0.6, 0.1: 0.795, 0.01: 0.8, 0.001: 0.7}) == 0.1
    assert decisions.choose_decay({1.0: 0.6, 0.1: 0.78, 0.01: 0.8}) == 0.01


def test_few_records_get_more_epochs():
    assert decisions.schedule("fc", 32, 0.1, 0.1).iterations == 1500
    assert decisions.schedule("fc", 32_000, 0.1, 0.1).iterations == 20_000


def test_the_backbone_and_decay_that_do_best_held_out_are_trained(written, monkeypatch):
    def right_only_at_the_fourth_decay(frames, folds, classes, decays):
        scores = np.zeros((len(decays), len(folds), classes))
        scores[3, frames.videos, frames.labels] = 1
        return scores

    maps = {"convnext": 0.5, "resnet50": 0.9}
    monkeypatch.setattr(Selection, "screen", lambda _, recipe: maps[recipe.net])
    monkeypatch.setattr(probe, "held_out_scores", right_only_at_the_fourth_decay)
    net, solver = written()
    assert "layer4_2_conv3" in {layer.name for layer in net.layer}
    assert runs.stored("mine", "run.json")["start_path"].endswith("resnet50.caffemodel")
    assert solver.weight_decay == pytest.approx(decisions.DECAYS[3])


@pytest.mark.parametrize(("tuned", "method", "rate"), [(2.0, "Adam", 1), (0.0, "SGD", 0)])
def test_fine_tuning_is_kept_only_if_it_wins(written, monkeypatch, tuned, method, rate):
    monkeypatch.setattr(fit, "_can_afford_fine_tuning", lambda engine: True)
    monkeypatch.setattr(fit._Fit, "_try_fine_tuning", lambda *_: tuned)
    net, solver = written("--backbone", "resnet18")
    (first,) = [layer for layer in net.layer if layer.name == "conv1"]
    assert (solver.type, first.param[0].lr_mult) == (method, rate)


def test_held_out_scores_never_come_from_a_videos_own_fold():
    """Each fold's features say the opposite of the other's, so only a leak would score well."""
    labels, folds = np.array([0, 1] * 8), np.repeat([0, 1], 8)
    features = np.where(labels == folds, 1.0, -1.0)[:, None]
    (scores,) = probe.held_out_scores(
        probe.Frames(features, labels, np.arange(16)), folds, 2, [0.01]
    )
    assert (scores[np.arange(16), labels] < 0.2).all()


def test_a_group_stays_in_one_fold():
    groups = [f"group {index // 3}" for index in range(24)]
    folds = probe.group_folds(groups, [index // 12 for index in range(24)])
    assert set(folds) == {0, 1, 2, 3}
    assert (folds.reshape(8, 3) == folds[::3, None]).all()
