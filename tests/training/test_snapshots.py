"""No work is lost: runs go on where they can, and other programs' snapshots stay as they are."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import nets, own_nets, real_caffe, runs
from tests.support.nets import read_weights
from tests.support.own_nets import LOSS, TORCH, dense
from vtl import workspace
from vtl.formats.weights import snapshot_iterations, view_state, write_weights

MODEL = workspace.model("own")
pytestmark = pytest.mark.usefixtures("prepared")


def first_iteration():
    return int(re.search(r"Iteration (\d+)", MODEL.log.read_text())[1])


def contents(pattern):
    return {path: path.read_bytes() for path in Path().glob(pattern)}


def test_stock_caffes_snapshots_outlast_every_run(vtl, caffe, engine):
    solver = own_nets.write(solver='snapshot: 10 snapshot_prefix: "snap"')
    real_caffe.program(caffe, "caffe", "train", "-solver", solver)
    theirs = contents("snap_*")
    runs.edit(solver, "max_iter: 20", "max_iter: 30")
    assert "so ours is snap_vtl_iter_10" in vtl("train", solver, "--engine", engine.name).err
    runs.edit(solver, "base_lr: 0.001", "base_lr: 0.002")
    vtl("train", solver, "--engine", engine.name)
    assert len(theirs) == 4 and theirs.items() <= contents("snap_*").items()
    assert snapshot_iterations(Path("snap_vtl")) == [10, 20]
    assert Path("snap_iter_30.caffemodel").read_bytes() == MODEL.weights.read_bytes()
    assert view_state(Path("snap_iter_30.solverstate")).weights_path == "snap_iter_30.caffemodel"


def test_stock_snapshots_in_the_models_own_folder_are_kept_too(vtl, caffe):
    solver = own_nets.write(solver='snapshot: 5 snapshot_prefix: "models/own/snapshots/own"')
    vtl("train", solver, *TORCH)
    runs.edit(MODEL.run, '"done": true', '"done": false')
    real_caffe.program(caffe, "caffe", "train", "-solver", solver)
    theirs = set(contents("models/own/snapshots/own_iter_*").values())
    vtl("train", solver, *TORCH)
    assert len(theirs) == 8 and theirs <= set(contents("models/own/**/own_iter_*").values())


def test_a_longer_run_goes_on_and_ends_as_an_unbroken_one(vtl):
    solver = own_nets.write(solver='snapshot_prefix: "snap"')
    vtl("train", solver, *TORCH)
    short = MODEL.weights.read_bytes()
    runs.edit(solver, "max_iter: 20", "max_iter: 40 snapshot: 7 test_iter: 1 test_interval: 10")
    vtl("train", solver, *TORCH)
    assert first_iteration() == 20
    assert list(contents("models/own/previous/*/weights.caffemodel").values()) == [short]
    continued = read_weights(MODEL.weights)
    vtl("train", solver, *TORCH, "--restart")
    assert first_iteration() == 0
    nets.assert_same_weights(continued, read_weights(MODEL.weights), within=0)


def test_only_edits_that_change_the_learning_start_again(vtl):
    solver = own_nets.write()
    vtl("train", solver, *TORCH)
    weights = MODEL.weights.read_bytes()
    runs.edit(solver, "display: 5", "display: 1 snapshot: 3 test_iter: 1 test_interval: 4")
    assert "done already" in vtl("train", solver, *TORCH).err
    runs.edit("own.prototxt", r'test_lmdb" batch_size: 9', 'test_lmdb" batch_size: 2')
    vtl("train", solver, *TORCH)
    assert MODEL.weights.read_bytes() == weights and not MODEL.log.exists()
    runs.edit(solver, "max_iter: 20", "max_iter: 10")
    assert "changed: solver" in vtl("train", solver, *TORCH).err


def test_any_snapshot_can_be_resumed(vtl, caffe, engine):
    solver = own_nets.write(solver='snapshot: 9 snapshot_prefix: "snap"')  # 9 batches are 3 epochs
    real_caffe.program(caffe, "caffe", "train", "-solver", solver)
    expected = read_weights(Path("snap_iter_20.caffemodel"))
    Path("moved").mkdir()
    for path in Path().glob("snap_*"):
        path.rename("moved" / path)
    resume = ("train", solver, "--engine", engine.name, "--snapshot")
    vtl(*resume, "moved/snap_iter_20.solverstate", fails="max_iter leaves nothing to do")
    assert "at iteration 9" in vtl(*resume, "moved/snap_iter_9.solverstate").err
    nets.assert_same_weights(read_weights(MODEL.weights), expected)
    other = own_nets.write(dense("hidden"), dense("fc", "hidden"), LOSS, name="other")
    vtl(
        "train",
        other,
        "--snapshot",
        "moved/snap_iter_9.solverstate",
        fails="not a snapshot of this net",
    )


@pytest.mark.parametrize(
    "given", [["a.caffemodel", "--weights", "b.caffemodel"], ["a.caffemodel,b.caffemodel"]]
)
def test_several_weights_are_applied_in_turn(vtl, given):
    frozen = "param { lr_mult: 0 } param { lr_mult: 0 }"
    solver = own_nets.write(
        dense("one", extra=frozen), dense("two", "one", extra=frozen), dense("fc", "two"), LOSS
    )

    def filled(value, inputs):
        return [np.full((4, inputs), value, np.float32), np.full(4, value, np.float32)]

    write_weights(Path("a.caffemodel"), {"one": filled(0.001, 3072), "two": filled(0.001, 4)})
    write_weights(Path("b.caffemodel"), {"two": filled(0.5, 4)})
    vtl("train", solver, *TORCH, "--weights", *given)
    weights = read_weights(MODEL.weights)
    assert (weights["one"][1][0], weights["two"][1][0]) == pytest.approx((0.001, 0.5))


def test_missing_weights_are_not_passed_over_by_a_finished_run(vtl):
    vtl("train", own_nets.write(), *TORCH)
    vtl(
        "train",
        "own_solver.prototxt",
        *TORCH,
        "--weights",
        "absent.caffemodel",
        fails="absent.caffemodel",
    )


def test_the_weights_are_kept_once_and_stock_caffe_goes_on_without_touching_them(vtl, caffe):
    solver = own_nets.write(solver='snapshot_prefix: "models/own/snapshots/own"')
    vtl("train", solver, *TORCH)
    vtl("train", solver, *TORCH, "--restart")
    (final,) = MODEL.snapshots.glob("*.caffemodel")
    assert final.samefile(MODEL.weights)
    ours, stock = MODEL.weights.read_bytes(), (caffe, "caffe", "train", "-solver", solver)
    runs.edit(solver, "max_iter: 20", "max_iter: 21")
    real_caffe.program(*stock, "-snapshot", "models/own/snapshots/own_iter_20.solverstate")
    assert (MODEL.snapshots / "own_iter_21.caffemodel").exists()
    runs.edit(solver, "max_iter: 21", "max_iter: 20")
    real_caffe.program(*stock)
    assert MODEL.weights.read_bytes() == ours


def test_a_run_killed_while_its_weights_get_their_names_leaves_no_third_name(vtl):
    solver = own_nets.write()
    vtl("train", solver, *TORCH)
    (final,) = MODEL.final_snapshots()
    MODEL.weights.rename(final.with_name(final.name.replace("_final", "")))
    final.with_name(f".{final.name}.1.partial").hardlink_to(final)
    runs.edit(MODEL.run, '"done": true', '"done": false')
    vtl("train", solver, *TORCH)
    assert MODEL.weights.stat().st_nlink == 2 and not MODEL.previous.exists()
