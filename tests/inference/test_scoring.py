"""Evaluation, prediction and export all give the scores that stock Caffe gives."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import vtl as package
from tests.support import media, real_caffe, runs
from tests.support.runs import MIXED
from vtl import workspace
from vtl.formats.database import Database
from vtl.formats.scores import read_scores
from vtl.training.models import open_model

MODEL = workspace.model(MIXED)
pytestmark = pytest.mark.usefixtures("trained")


def scores(path=MODEL.scores):
    return {video.id: video.scores for video in read_scores(path)}


def assert_close(ours, theirs):
    assert ours.keys() == theirs.keys()
    assert np.array([ours[id] for id in theirs]) == pytest.approx(
        np.array(list(theirs.values())), abs=1e-5
    )


def test_scoring_equals_caffes_own_test_net(caffe):
    records = media.records("data/clips_32/test_lmdb")
    task = {"do": "forward", "net": MODEL.train_val, "weights": MODEL.weights, "batches": 2}
    (theirs,) = real_caffe.ask(caffe, task | {"blobs": ["data", "fc8_clips_plus_stills"]})
    model = open_model(MIXED)
    assert model.mean.std() > 1
    assert np.array_equal(
        model.prepare(np.stack([x[1] for x in records])), theirs["data"][: len(records)]
    )
    odds = np.exp(theirs["fc8_clips_plus_stills"][: len(records), :4])
    frames, ids = (odds / odds.sum(1, keepdims=True))[:, :3], np.array([x[0].id for x in records])
    assert_close(scores(), {id: frames[ids == id].mean(0) for id in ids.tolist()})


def test_neither_engine_nor_batch_changes_a_score(vtl, engine):
    media.write_video("videos/test/red/short.mp4", media.tinted(media.COLOURS["red"], 9, 2))
    vtl("prepare", "videos", "clips", "videos", "--size", 32)
    assert len(Database(Path("data/clips_32/test_lmdb"))) == 13
    first = json.loads(vtl("eval", MIXED, "--json", "--batch", 13).out)
    expected = scores()
    assert list(first["ap"]) == ["blue", "green", "red"]
    assert (
        json.loads(vtl("eval", MIXED, "--json", "--batch", 5, "--engine", engine.name).out)["map"]
        == first["map"]
    )
    assert_close(scores(), expected)


def test_another_pooling_is_kept_beside_the_mean(vtl):
    vtl("eval", MIXED, "--pool", "max")
    mean, best = (
        np.array(list(scores(x).values())) for x in (MODEL.scores, MODEL.path / "scores_max.csv")
    )
    assert (best >= mean).all() and (best > mean).any()
    assert runs.stored(MIXED)["pool"] == "mean"


def test_a_class_with_no_test_video_is_named_and_counted(vtl):
    media.touch(*Path("videos/test/red").iterdir())
    vtl("prepare", "videos", "clips", "videos", "--size", 32)
    said = vtl("eval", MIXED).out
    assert (
        "on 4 test videos" in said
        and "2 more are missing" in said
        and "no test positive: red" in said
    )


def test_an_edited_deploy_is_used_and_checked(vtl):
    before, deploy = scores(), workspace.prototxt(MIXED).deploy
    generated, working = deploy.read_text(), MODEL.deploy.read_text()
    deploy.write_text(working.replace('type: "Softmax"', 'type: "Sigmoid"'))
    assert "edited deploy.prototxt" in vtl("eval", MIXED).out
    assert scores() != before
    deploy.write_text(working.replace("slice_point: 4", "slice_point: 5"))
    vtl("eval", MIXED, fails=f"gives 5 scores, and {MODEL.classes} calls for 4")
    deploy.write_text(working.replace('name: "fc6"', 'name: "hidden"'))
    vtl("eval", MIXED, fails="layer 'hidden'")
    deploy.write_text(generated)
    vtl("eval", MIXED)
    assert_close(scores(), before)


@pytest.mark.parametrize("options", [[], ["--jpeg", "--keyframes", "uniform"]], ids=["raw", "jpeg"])
def test_a_copied_model_predicts_from_disk_what_it_scored_in_the_database(vtl, engine, options):
    vtl("prepare", "videos", "clips", "videos", "--size", 32, *options)
    vtl("train", MIXED, "--engine", "torch")
    expected = scores()
    shutil.copytree(MODEL.path, "elsewhere")
    for folder in ("models", "data", "prototxt"):
        shutil.rmtree(folder)
    found = json.loads(
        vtl("predict", "elsewhere", "videos/test", "--json", "--engine", engine.name).out
    )
    assert_close(
        {
            x["video"].removeprefix("videos/"): [x["scores"][c] for c in media.COLOURS]
            for x in found
        },
        expected,
    )


def test_a_bad_file_is_named_and_the_rest_are_scored(vtl):
    media.touch("new/bad.mp4")
    media.write_video("new/red.mp4", media.tinted((0, 0, 255), 0, 5))
    result = vtl("predict", MIXED, "new", "absent.mp4", fails="vtl: new/bad.mp4: not a video")
    assert "absent.mp4: no such file" in result.err
    assert result.out.splitlines()[1].split()[:2] == ["new/red.mp4", "red"]


def test_a_timeline_follows_the_picture_and_names_stay_text(vtl):
    pictures = [x for name in ("red", "blue") for x in media.tinted(media.COLOURS[name], 0, 20)]
    media.write_video("./=1+1.mp4", pictures)
    rows = list(
        csv.reader(io.StringIO(vtl("predict", MIXED, "=1+1.mp4", "--timeline", "--csv").out))
    )
    assert [row[:3] for row in rows] == [
        ["video", "time", "top class"],
        ["'=1+1.mp4", "1.0", "red"],
        ["'=1+1.mp4", "3.0", "blue"],
    ]


def test_the_python_interface():
    model, video = package.load(MIXED), "videos/test/green/green3.mp4"
    prediction = model.predict(video, timeline=True)
    assert (prediction.label, model.metrics["map"]) == ("green", 1)
    seconds, values = model.features(video)
    assert (seconds.tolist(), values.shape) == ([time for time, _ in prediction.timeline], (2, 16))
    with pytest.raises(package.VtlError, match="absent: no such file"):
        model.predict("absent")


def test_onnx_runtime_gives_the_same_scores(vtl):
    vtl("export", MIXED, "-o", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(media.COLOURS)
    records = media.records("data/clips_32/test_lmdb")
    for id, expected in scores().items():
        frames = np.stack(
            [picture[::-1].transpose(1, 2, 0) for key, picture, _ in records if key.id == id]
        )
        assert session.run(["video_scores"], {"frames": frames})[0] == pytest.approx(
            expected, abs=1e-4
        )
    larger = np.full((1, 90, 120, 3), (200, 40, 40), np.uint8)
    assert session.run(["frame_scores"], {"frames": larger})[0].argmax() == 2


def test_a_newer_format_is_not_guessed_at(vtl):
    runs.edit(MODEL.run, r'"format": \d+', '"format": 99')
    vtl("eval", MIXED, fails="format 99 comes from a newer vtl-caffe")
