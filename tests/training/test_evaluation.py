"""A figure counts only videos that the model has not seen, and only runs that still stand."""

from pathlib import Path

import pytest

from tests.support import own_nets, runs
from tests.support.own_nets import TORCH
from tests.support.runs import FROZEN, MIXED, SOURCE
from vtl import workspace
from vtl.formats.scores import read_scores
from vtl.training.results import collect

PREPARE = ("prepare", "videos", "clips", "videos", "--size", 32)
pytestmark = pytest.mark.usefixtures("trained")


def move_to_test(*names):
    for name in names:
        (video,) = Path("videos/train").glob(f"*/{name}.mp4")
        video.rename(Path("videos/test", video.parent.name, f"renamed-{name}.mp4"))


def test_videos_that_were_trained_on_are_left_out_under_any_name(vtl):
    move_to_test("red0", "blue1")
    vtl(*PREPARE)
    said = vtl("eval", MIXED).out
    assert (
        "on 6 test videos" in said
        and "left out 2 more test videos that the model was trained on" in said
    )
    assert not [x.id for x in read_scores(workspace.model(MIXED).scores) if "renamed" in x.id]
    assert "6 videos (2 more were trained on)" in vtl("diff").out
    vtl("report")


def test_a_split_turned_round_has_nothing_to_measure(vtl):
    for old, new in (("train", "was"), ("test", "train"), ("was", "test")):
        Path("videos", old).rename(Path("videos", new))
    vtl(*PREPARE)
    vtl("eval", MIXED, fails="was trained on all 9 test videos")


def test_what_the_starting_weights_were_trained_on_counts_too(vtl):
    vtl("train", own_nets.write(), *TORCH)
    move_to_test("red0")
    vtl(*PREPARE)
    later = own_nets.write(name="later")
    vtl("train", later, *TORCH, "--weights", "models/own/weights.caffemodel")
    assert (runs.stored("later")["videos"], runs.stored("later")["trained_on"]) == (6, 1)


def test_a_model_that_kept_no_list_says_so_once_the_split_moves(vtl):
    workspace.model(MIXED).training_videos.unlink()
    assert "may have been trained" not in vtl("eval", MIXED).out
    move_to_test("red0")
    vtl(*PREPARE)
    assert "may have been trained on test videos" in vtl("eval", MIXED).out


def test_a_seed_scored_on_another_test_set_is_marked_and_not_averaged(vtl):
    vtl("train", MIXED, *TORCH, "--seed", 2, "--weights", runs.SOURCE)
    assert "(2 seeds)" in vtl("diff").out
    Path("videos/test/red/red3.mp4").unlink()
    vtl(*PREPARE)
    vtl("eval", MIXED, "--seed", 2)
    said = vtl("diff").out
    assert (
        "seed 1 is stale (other test data)" in said and "seeds)" not in said and "5 videos" in said
    )


def test_a_new_pretraining_makes_its_followers_stale(vtl):
    runs.edit(workspace.prototxt(MIXED).solver, "display: 5", "display: 2")
    assert not collect()[MIXED].is_stale
    runs.edit(workspace.prototxt(SOURCE).solver, "base_lr: 0.01", "base_lr: 0.02")
    vtl("train", SOURCE, *TORCH)
    assert collect()[MIXED].deviations == ["starting weights changed since this run"]


def test_predict_follows_the_keyframes_that_were_scored(vtl):
    vtl(*PREPARE, "--keyframes", "iframes")
    assert "while predict uses 'shots'" in vtl("eval", MIXED).out
    weights = workspace.model(MIXED).weights.read_bytes()
    assert "predict uses" not in vtl("train", MIXED, *TORCH).out
    assert workspace.model(MIXED).weights.read_bytes() == weights
    scored = read_scores(workspace.model(MIXED).scores)[0].scores
    assert own_nets.predicted(vtl, "videos/test", model=MIXED)[0] == pytest.approx(scored, abs=1e-5)


def test_a_claim_needs_comparable_runs(vtl):
    def verdict():
        (line,) = [x for x in vtl("diff").out.splitlines() if x.startswith("mixing helps")]
        return " ".join(line.split()[2:])

    runs.slim(FROZEN, 60)
    vtl("train", FROZEN, *TORCH)
    assert runs.stored(FROZEN)["map"] == runs.stored(MIXED)["map"]
    assert verdict().startswith("can't tell")
    runs.slim(FROZEN, 60, base_lr=0.02)
    assert verdict() == "not comparable a run is out of date"
    vtl("train", FROZEN, *TORCH)
    assert verdict() == "not comparable the settings differ"
    runs.slim(FROZEN, 5)
    vtl("train", FROZEN, *TORCH)
    assert verdict() == "not comparable the schedules differ"


def test_an_image_model_says_so_when_its_split_has_moved(vtl):
    Path("images/train/red/0.png").rename("images/test/red/0.png")
    vtl("prepare", "images", "stills", "images", "--size", 32)
    assert "may have been trained on test images" in vtl("eval", SOURCE).out
