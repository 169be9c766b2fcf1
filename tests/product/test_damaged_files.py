"""Every file that the product reads back, empty and cut in half."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import media, runs
from tests.support.runs import FROZEN, MIXED
from vtl import workspace
from vtl.formats.weights import snapshot_path

MODEL, FILES = workspace.model(MIXED), workspace.prototxt(MIXED)
CLIPS = workspace.dataset("clips", 32)
MIX = workspace.dataset("clips", 32, plus="stills")
SNAPSHOT = snapshot_path(workspace.snapshot_prefix(MIXED), 60)
FINAL = SNAPSHOT.with_name(f"{MIXED}_final_iter_60.caffemodel")
EVAL, PREDICT = ("eval", MIXED), ("predict", MIXED, "videos/test/red")
EXPORT = ("export", MIXED, "-o", "model.onnx")
TRAIN = ("train", MIXED, "--engine", "torch")
RETRAIN = (*TRAIN, "--restart")
PREPARE = ("prepare", "videos", "clips", "videos", "--size", 32)
READERS = {
    MODEL.weights: [EVAL, PREDICT, EXPORT, TRAIN, ("report",)],
    MODEL.mean: [EVAL, PREDICT, EXPORT],
    MODEL.run: [EVAL, PREDICT, TRAIN, ("diff",)],
    MODEL.deploy: [EVAL, PREDICT, EXPORT],
    MODEL.classes: [EVAL, PREDICT, EXPORT],
    MODEL.metrics: [("diff",), ("report",)],
    MODEL.scores: [("report",)],
    MODEL.first_kernels: [("report",)],
    FILES.solver: [TRAIN],
    FILES.train_val: [TRAIN],
    FILES.deploy: [EVAL, RETRAIN],
    CLIPS.manifest: [EVAL, TRAIN, ("inspect", "clips"), ("diff",)],
    CLIPS.database("test") / "data.mdb": [EVAL, RETRAIN, ("inspect", "clips"), ("report",)],
    workspace.model(runs.SOURCE).weights: [RETRAIN],
}

pytestmark = pytest.mark.parametrize("share", [0, 0.5])


def cut(file, share):
    os.truncate(file, int(share * file.stat().st_size))


@pytest.mark.parametrize("file", READERS, ids=str)
def test_one_message_names_the_file(vtl, trained, file, share):
    cut(file, share)
    named = str(file).removesuffix("/data.mdb")
    for command in READERS[file]:
        message = vtl(*command, fails=named).err.splitlines()[-1]
        assert message.startswith("vtl: ")
        assert named in message
        assert str(Path.cwd()) not in message


@pytest.mark.parametrize("folder", [CLIPS, MIX], ids=["plain", "mixed"])
@pytest.mark.parametrize("name", ["mean.binaryproto", "manifest.json", "train_lmdb/data.mdb"])
def test_preparing_again_mends_a_dataset(vtl, trained, folder, name, share):
    def contents():
        return folder.mean.read_bytes(), media.raw_records(folder.database("train"))

    whole = contents()
    cut(folder.path / name, share)
    vtl(*(PREPARE if folder == CLIPS else ("prepare", "mix", "clips", "stills", "--size", 32)))
    assert contents() == whole
    vtl("inspect", folder.path.name)


@pytest.mark.parametrize("name", ["journal.sqlite", "plan", "train_lmdb/data.mdb"])
def test_a_damaged_unfinished_build_never_becomes_a_wrong_dataset(
    vtl, prepared, monkeypatch, name, share
):
    whole = media.raw_records(CLIPS.database("train"))
    shutil.rmtree(CLIPS.path)
    with monkeypatch.context() as patch:
        patch.setattr("vtl.data_prep.build.write_mean", lambda *_: os.stat("full"))
        vtl(*PREPARE, fails="full")
    cut(CLIPS.unfinished.path / name, share)
    vtl(*PREPARE)
    assert media.raw_records(CLIPS.database("train")) == whole


@pytest.mark.parametrize("file", [None, SNAPSHOT, FINAL], ids=str)
def test_deleted_weights_come_back_whatever_became_of_the_snapshot(vtl, trained, file, share):
    weights = MODEL.weights.read_bytes()
    MODEL.weights.unlink()
    if file:
        cut(file, share)
    assert ("Passing over" in vtl(*TRAIN).err) == bool(file)
    assert MODEL.weights.read_bytes() == weights


def test_stored_features_are_computed_again(vtl, trained, share):
    net = runs.slim(FROZEN).train_val
    runs.edit(net, r"mirror: \w+|crop_size: 28", "")
    train = ("train", FROZEN, "--engine", "torch", "--restart", "--reinit", "fc6")
    vtl(*train)
    (features,) = workspace.features("").parent.glob("*.npy")
    whole = features.read_bytes()
    cut(features, share)
    vtl(*train)
    assert features.read_bytes() == whole


def test_scores_cut_off_between_rows_are_not_plotted(vtl, trained, share):
    rows = MODEL.scores.read_text().splitlines(keepends=True)
    MODEL.scores.write_text("".join(rows[: 1 + int(share * len(rows))]))
    vtl("report", fails=str(MODEL.scores))
