"""A model is its folder: replaced in one step, and working until then."""

import os
import pickle
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import vtl as package
from tests.support import own_nets, runs
from tests.support.own_nets import TORCH, predicted
from vtl import workspace
from vtl.training import publish

MODEL = workspace.model("own")
RED = "videos/test/red/red3.mp4"
FIT = {"size": 64, "backbone": "resnet18", "frames_per_video": 1, "device": "cpu"}
pytestmark = pytest.mark.usefixtures("prepared")


@pytest.fixture
def solver(vtl, prepared):
    vtl("train", own_nets.write(), *TORCH)
    return "own_solver.prototxt"


def test_an_interrupted_or_failed_retraining_leaves_the_model_working(vtl, solver):
    before = predicted(vtl, RED), runs.stored("own")
    runs.edit(solver, "max_iter: 20\nbase_lr: 0.001", "max_iter: 10000000\nbase_lr: 0.002")
    process, log = runs.start("train", solver, *TORCH), MODEL.unfinished.log
    runs.wait_for(lambda: log.exists() and "Iteration 10 " in log.read_text(), process)
    assert predicted(vtl, RED) == before[0]
    process.terminate()
    assert "the same command resumes it" in process.communicate()[1]
    runs.edit(solver, "base_lr: 0.002", "base_lr: 1e30 weight_decay: 1")
    vtl("train", solver, *TORCH, fails="diverged")
    assert (predicted(vtl, RED), runs.stored("own")) == before


@pytest.mark.parametrize("survived", range(5))
def test_a_kill_at_any_step_of_publishing_loses_nothing(vtl, solver, monkeypatch, survived):
    vtl("train", solver, *TORCH, "--seed", 2)
    vtl("train", solver, *TORCH, "--restart")
    old, steps = MODEL.weights.read_bytes(), iter(range(survived))
    runs.edit(solver, "base_lr: 0.001", "base_lr: 0.002")

    def dying(step):
        def run(*arguments):
            if next(steps, None) is None:
                raise KeyboardInterrupt
            return step(*arguments)

        return run

    with monkeypatch.context() as patch:
        for name in ("exchange", "_next_previous", "_retire"):
            patch.setattr(publish, name, dying(getattr(publish, name)))
        vtl("train", solver, *TORCH, fails="stopped")
    assert predicted(vtl, RED) and MODEL.seed(2).weights.exists()
    vtl("train", solver, *TORCH)
    assert MODEL.weights.read_bytes() != old
    assert [x.read_bytes() for x in MODEL.previous.glob("*/weights.caffemodel")] == [old, old]
    assert MODEL.seed(2).weights.exists() and not MODEL.seeds.is_symlink()
    assert not MODEL.unfinished.path.exists()


def test_a_loaded_model_outlasts_a_retraining_with_other_classes(vtl, solver, engine):
    model, expected = package.load("own", engine=engine.name), predicted(vtl, RED)[0]
    started = model.metrics
    for split in ("train", "test"):
        Path("videos", split, "red").rename(Path("videos", split, "a-red"))
    vtl("prepare", "videos", "clips", "videos", "--size", 32)
    vtl("train", solver, *TORCH)
    video = "videos/test/a-red/red3.mp4"
    for handle in (model, pickle.loads(pickle.dumps(model))):
        assert handle.predict(video).scores["red"] == pytest.approx(expected[2], abs=1e-5)
        assert handle.metrics == started
    assert package.load("own").predict(video).label == "a-red"


def test_weights_overwritten_in_place_are_never_scored(solver):
    model = package.load("own")
    MODEL.weights.write_bytes(MODEL.weights.read_bytes())
    os.utime(MODEL.weights, (0, 0))
    with pytest.raises(package.VtlError, match="overwritten after the model was loaded"):
        model.predict(RED)


def test_models_with_similar_names_keep_their_own_data(vtl):
    shutil.copytree("videos", "others", ignore=shutil.ignore_patterns("blue"))
    for name, source in (("my_gym", "videos"), ("My-Gym", "others"), ("my-gym", "others")):
        package.fit(name, source, **FIT)
    assert "on 6 test videos" in vtl("eval", "my_gym").out
    assert (
        len({runs.stored(x, "run.json")["test_data"] for x in ("my_gym", "My-Gym", "my-gym")}) == 3
    )


def test_two_fits_of_one_name_take_turns():
    shutil.copytree("videos", "others", ignore=shutil.ignore_patterns("blue"))
    options = ("--size", 64, "--backbone", "resnet18", "--frames-per-video", 1)
    fits = [runs.start("fit", "mine", source, *options) for source in ("videos", "others")]
    said = [process.communicate() for process in fits]
    assert [process.returncode for process in fits] == [0, 0], said
    assert "on 6 test videos" in said[0][0] and "on 4 test videos" in said[1][0]
    assert package.load("mine").predict(RED).label == "red"


def test_a_model_that_is_linked_from_elsewhere_is_replaced_there(vtl, solver):
    Path("disk").mkdir()
    MODEL.path.rename("disk/kept")
    MODEL.path.symlink_to("../disk/kept")
    vtl("train", solver, *TORCH, "--restart")
    assert MODEL.path.is_symlink() and len(list(Path("disk/kept/previous").glob("*/run.json"))) == 1


def test_a_file_system_that_cannot_swap_folders_gets_three_renames(vtl, solver, monkeypatch):
    monkeypatch.setattr("vtl.files.sys", SimpleNamespace(platform="other"))
    vtl("train", solver, *TORCH, "--restart")
    vtl("train", solver, *TORCH, "--restart")
    assert len(list(MODEL.previous.glob("*/weights.caffemodel"))) == 2
    assert {path.name for path in workspace.MODELS.iterdir() if path.is_dir()} == {"own"}
