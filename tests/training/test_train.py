import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support import media, nets, runs
from tests.support.nets import read_weights
from tests.support.runs import FROZEN, MIXED, SCRATCH, SOURCE
from vtl import workspace
from vtl.formats import caffe_pb2 as pb
from vtl.formats.run import find_run
from vtl.formats.weights import snapshot_iterations, write_weights

TORCH = ("--engine", "torch", "--device", "cpu")


def weights(name):
    return read_weights(workspace.model(name).weights)


def test_training_makes_what_is_missing_and_then_is_done(vtl, prepared, engine):
    for name in (SOURCE, MIXED):
        runs.slim(name, 80)
    result = vtl("train", MIXED, "--engine", engine.name, "--device", "cpu")
    assert result.err.startswith(f"Engine {engine.name} on CPU")
    assert re.search(
        f"pre-train {SOURCE} .* roughly .*\n.*--weights FILE.*\n.*\n  mix data/clips_plus_stills_32",
        result.err,
    )
    assert f"{MIXED}: MAP 1.000 on 6 test videos" in result.out
    assert runs.stored(SOURCE)["top1"] == 1
    nets.assert_same_weights(*({"conv2": weights(x)["conv2"]} for x in (MIXED, SOURCE)), within=0)
    written = workspace.model(MIXED).weights.stat().st_mtime_ns
    again = vtl("train", MIXED)
    assert "is done already" in again.err and "MAP 1.000" in again.out
    assert workspace.model(MIXED).weights.stat().st_mtime_ns == written


def test_the_headline_command_on_stand_in_data(vtl, prepared, caffe):
    vtl("prepare", "videos", "ccv", "videos")
    vtl("prepare", "images", "ilsvrc", "images", "--per-class", 2)
    vtl(
        "train",
        "ccv_5conv_ilsvrc_fc",
        fails="layer 'fc8_ilsvrc': has 1000 outputs, and data/ilsvrc_256 has 2 labels",
    )
    vtl("generate", "ilsvrc_5conv", "ccv_5conv_ilsvrc_fc", "--epochs", 0.1, "--batch", 2)
    done = subprocess.run(
        [runs.ROOT / "tools/train.sh", "ccv_5conv_ilsvrc_fc", "--device", "cpu"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("Engine caffe")
    assert "map: paper 0.561 (Table IV), ours " in done.stdout
    for deviation in ("shorter schedule", "ccv has 9 of 4,659 training", "pre-training deviates"):
        assert deviation in done.stdout
    vtl("diff", "--tolerance", 1, fails="ccv_5conv_ilsvrc_fc deviates")
    shutil.rmtree("models")


def test_the_commands_in_a_solvers_header_work_in_stock_caffe(trained, caffe):
    header = workspace.prototxt(MIXED).solver.read_text()
    commands = re.findall(r"(?m)^#   (.*)", header)
    shutil.rmtree(workspace.model(MIXED).path)
    environment = {**os.environ, "PATH": f"{caffe.program.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        " && ".join(commands), shell=True, env=environment, capture_output=True, text=True
    )
    assert len(commands) == 2 and done.returncode == 0, done.stderr
    stock = read_weights(Path(f"{workspace.snapshot_prefix(MIXED)}_iter_60.caffemodel"))
    assert np.array_equal(stock["conv1"][0], weights(SOURCE)["conv1"][0])


def test_missing_data_gets_its_commands(vtl):
    said = vtl(
        "train",
        "ccv_5conv_ilsvrc_fc",
        *TORCH,
        fails="vtl prepare videos ccv /path/to/ccv --layout ccv",
    ).err
    assert "vtl prepare images ilsvrc /path/to/ilsvrc --layout ilsvrc" in said


def test_pre_training_is_asked_for_on_a_terminal(prepared):
    terminal, child = os.openpty()
    process = subprocess.Popen(
        [runs.ROOT / "tools/train.sh", FROZEN, *TORCH], stdin=child, stderr=child
    )
    said = b""
    while b"Pre-train now?" not in said:
        said += os.read(terminal, 4096)
    os.write(terminal, b"n\n")
    assert process.wait(60) != 0
    assert not workspace.model(SOURCE).run.exists()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("train_val", "num_output: 24", "num_ouput: 24"),
        ("train_val", "pool: MAX", "pool: MAXX"),
        ("train_val", "dropout_param", "dropuot_param"),
        ("solver", "momentum", "momemtum"),
        ("solver", "net: ", "train_net: "),
        ("solver", '"multistep"', '"multi"'),
    ],
)
def test_a_typo_gets_its_file_and_line(vtl, prepared, engine, file, old, new):
    path = getattr(runs.slim(SCRATCH), file)
    runs.edit(path, old, new, count=1)
    vtl("train", SCRATCH, "--engine", engine.name, fails=f"vtl: {path}:{runs.line_of(path, new)}: ")


def test_an_edit_to_train_val_alone_is_what_runs_and_scores(vtl, trained, engine):
    files = runs.slim(FROZEN)
    runs.edit(files.train_val, "num_output: 16", "num_output: 20")
    # ELU is outside our schema, and only Caffe runs it.
    kind = 'type: "ELU" elu_param { alpha: 0.5 }' if engine.name == "caffe" else 'type: "LRN"'
    runs.edit(
        files.train_val,
        r'(# Convolution 2(?s:.*?)bottom: )"pool1"',
        rf'layer {{ name: "new" {kind} bottom: "pool1" top: "new" }}\n\1"new"',
    )
    arguments = ("train", FROZEN, "--engine", engine.name)
    vtl(
        *arguments,
        fails="layer 'fc7': its weights have the shapes (20, 24) + (20,), but those in models/stills_2conv_32/weights.caffemodel have (16, 24) + (16,). Change the layer back, or give `--reinit fc7`",
    )
    vtl(*arguments, "--reinit", "fc7")
    assert weights(FROZEN)["fc7"][0].shape == (20, 24)
    assert kind in workspace.model(FROZEN).deploy.read_text()
    assert len(json_of(vtl("predict", FROZEN, "videos/test/red", "--json"))) == 2


def json_of(result):
    return json.loads(result.out)


def test_no_layer_stays_random_in_silence(vtl, trained):
    files = runs.slim(FROZEN)
    Path("empty.caffemodel").touch()
    vtl(
        "train",
        FROZEN,
        *TORCH,
        "--weights",
        "empty.caffemodel",
        fails="empty.caffemodel: holds no weights",
    )
    vtl("train", FROZEN, *TORCH, "--reinit", "conv1", fails="layer 'conv1': is frozen")
    vtl("train", FROZEN, *TORCH, "--reinit", "fc9", fails="--reinit fc9: no layer")
    runs.edit(files.train_val, 'name: "fc6"', 'name: "hidden"')
    vtl("train", FROZEN, *TORCH, fails="layer 'hidden': is not in")
    runs.edit(runs.slim(SCRATCH).train_val, r"lr_mult: 1.0", "lr_mult: 0", count=1)
    vtl("train", SCRATCH, *TORCH, fails="layer 'conv1': is frozen")


def test_an_old_v1_model_gives_starting_weights(vtl, trained, engine):
    old = pb.NetParameter()
    for name, blobs in weights(SOURCE).items():
        layer = old.layers.add(name=name)
        for blob in blobs:
            sides = dict(
                zip(
                    ("num", "channels", "height", "width"), (1, 1, 1, *blob.shape)[-4:], strict=True
                )
            )
            layer.blobs.add(data=blob.ravel().tolist(), **sides)
    Path("old.caffemodel").write_bytes(old.SerializeToString())
    runs.slim(FROZEN, 1, base_lr=1e-30)
    assert (
        "pre-train"
        not in vtl("train", FROZEN, "--weights", "old.caffemodel", "--engine", engine.name).err
    )
    nets.assert_same_weights(
        *({k: weights(x)[k] for k in ("conv1", "fc6")} for x in (FROZEN, SOURCE)), within=0
    )


def test_a_solver_file_keeps_its_prefix_and_its_labels_are_checked(vtl, engine):
    nets.write_database(classes=4)
    Path("net.prototxt").write_text(nets.small_net())
    Path("my_solver.prototxt").write_text(
        f'net: "net.prototxt" base_lr: 0.01 max_iter: 9 snapshot: 2 snapshot_prefix: "out/x" {nets.SGD}'
    )
    vtl(
        "train",
        "my_solver.prototxt",
        "--engine",
        engine.name,
        fails="has 3 outputs, and db has label 3",
    )
    nets.write_database()
    vtl("train", "my_solver.prototxt", "--engine", engine.name)
    assert snapshot_iterations(Path("out/x")) == [2, 4, 6, 8, 9]
    assert list(weights("my")) == ["conv", "fc"]


def test_a_database_whose_lock_cannot_be_written_trains(vtl, prepared, engine):
    runs.slim(SCRATCH)
    for database in Path("data").glob("*/*_lmdb"):
        (database / "lock.mdb").mkdir()  # unlike a permission, this stops root too
    vtl("train", SCRATCH, "--engine", engine.name)
    assert runs.stored(SCRATCH)["videos"] == 6


def test_divergence_stops_the_run_and_leaves_no_result(vtl, prepared, engine):
    runs.slim(SCRATCH, 10**6, base_lr=1e6)
    vtl(
        "train",
        SCRATCH,
        "--engine",
        engine.name,
        fails="base_lr may be too high: training diverged",
    )
    assert not workspace.model(SCRATCH).weights.exists()
    vtl("eval", SCRATCH, fails="has not finished training")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_snapshot_and_no_result(prepared, engine, number):
    runs.slim(SCRATCH, 10**7, snapshot=0)
    process = runs.start("train", SCRATCH, "--engine", engine.name)
    runs.wait_for(runs.logged(SCRATCH, "Iteration 10,"), process)
    process.send_signal(number)
    _, said = process.communicate(timeout=60)
    (iteration,) = snapshot_iterations(workspace.snapshot_prefix(SCRATCH))
    assert process.returncode == 130
    assert f"stopped at iteration {iteration:,}; the same command resumes it" in said
    assert not runs.stored(SCRATCH, "run.json")["done"]


def test_a_run_killed_moved_and_damaged_still_ends_bit_identical(vtl, prepared):
    runs.slim(SCRATCH, 600, snapshot=25)
    assert runs.start("train", SCRATCH, *TORCH).communicate()[0].startswith(SCRATCH)
    unbroken = weights(SCRATCH)
    shutil.rmtree("models")
    for iteration, delay in ((75, 0), (250, 0.013)):
        process = runs.start("train", SCRATCH, *TORCH)
        runs.wait_for(runs.logged(SCRATCH, f"iter_{iteration}.solverstate"), process)
        time.sleep(delay)
        process.kill()
        process.communicate()
    prefix = workspace.snapshot_prefix(SCRATCH)
    kept = snapshot_iterations(prefix)
    assert 2 <= len(kept) <= 3
    os.truncate(f"{prefix}_iter_{kept[-1]}.caffemodel", 1000)
    shutil.copytree(Path.cwd(), moved := Path.cwd().with_suffix(".moved"))
    shutil.rmtree("models")
    os.chdir(moved)
    said = runs.start("train", SCRATCH, *TORCH).communicate()[1]
    assert f"Passing over the snapshot of iteration {kept[-1]}" in said
    assert f"at iteration {kept[-2]}" in said
    nets.assert_same_weights(weights(SCRATCH), unbroken, within=0)


def test_a_changed_run_is_trained_anew_and_the_old_one_kept(vtl, trained):
    files, model = workspace.prototxt(MIXED), workspace.model(MIXED)
    first = model.weights.read_bytes()
    runs.edit(files.solver, "max_iter", "# a comment changes nothing\nmax_iter")
    assert "done already" in vtl("train", MIXED, *TORCH).err
    runs.edit(files.solver, "base_lr: 0.01", "base_lr: 0.02")
    assert "solver.prototxt changed since this run" in vtl("diff").out
    assert "changed: solver" in vtl("train", MIXED, *TORCH).err
    assert [x.read_bytes() for x in model.previous.glob("*/weights.caffemodel")] == [first]
    media.write_video("videos/train/red/more.mp4", media.tinted(media.COLOURS["red"], 7, 4))
    vtl("prepare", "videos", "clips", "videos", "--size", 32)
    assert "training data changed since this run" in vtl("diff").out
    assert "changed: data" in vtl("train", MIXED, *TORCH).err
    assert len(media.records("data/clips_plus_stills_32/train_lmdb")) == 28 + 24


def test_other_seeds_live_beside_the_first(vtl, trained):
    said = vtl("train", MIXED, *TORCH, "--seed", 7).err
    assert f"pre-train {SOURCE} (seed 7)" in said and f"--weights {SOURCE} shares" in said
    start = find_run(workspace.model(MIXED).seed(7)).start_path
    assert start == str(workspace.model(SOURCE).seed(7).weights)
    other = read_weights(workspace.model(MIXED).seed(7).weights)
    assert nets.distance(other["fc6"][0], weights(MIXED)["fc6"][0]) > 1e-3
    assert "(2 seeds)" in vtl("diff").out


def test_a_seed_that_shares_the_pretraining_says_so(vtl, trained):
    vtl("train", MIXED, *TORCH, "--seed", 2, "--weights", SOURCE)
    runs.edit(workspace.prototxt(MIXED).solver, "max_iter: 60", "max_iter: 62")
    said = vtl("train", MIXED, *TORCH, "--seed", 2).err
    assert "as it began that way" in said and "at iteration 60" in said
    runs.slim(FROZEN, 2)
    workspace.dataset("stills", 32).path.rename("elsewhere")
    assert "is not there to pre-train on" in vtl("train", FROZEN, *TORCH, "--seed", 3).err
    assert not workspace.model(SOURCE).seeds.exists()


def test_replaced_weights_do_not_pass_for_the_runs_own(vtl, trained):
    model, own = workspace.model(MIXED), runs.stored(MIXED)
    other = read_weights(model.weights)
    other["fc7"][0] = other["fc7"][0] / 2
    write_weights(model.weights, other)
    scores = model.scores.read_text()
    assert "was replaced after training" in vtl("train", MIXED, *TORCH).out
    assert "was replaced after training" in vtl("diff").out and model.scores.read_text() != scores
    model.weights.unlink()
    vtl("predict", MIXED, "videos", fails="the `vtl train` that made it restores it")
    assert "replaced" not in vtl("train", MIXED, *TORCH).out
    assert runs.stored(MIXED)["inputs"] == own["inputs"] and model.scores.read_text() == scores


def test_table_three_is_scored_along_the_way(vtl, prepared):
    vtl("prepare", "images", "yahoo20k", "images")
    vtl("generate", "yahoo20k_2conv", "--epochs", 2, "--batch", 6)
    runs.edit(
        "prototxt/yahoo20k_2conv/train_val.prototxt", r"num_output: (4096|1024)", "num_output: 8"
    )
    vtl("train", "yahoo20k_2conv", *TORCH)
    rows = [
        x
        for x in json_of(vtl("diff", "--json"))
        if x["experiment"] == "yahoo20k_2conv" and x["metric"] == "test_loss"
    ]
    assert [(x["epoch"], x["paper"]) for x in rows] == [(5, 1.65), (10, 1.67), (20, 1.72)]
    assert len({x["ours"] for x in rows} - {None}) == 3
    assert "edited train_val.prototxt" in rows[0]["deviations"]
