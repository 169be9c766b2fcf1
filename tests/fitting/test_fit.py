import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import media, nets, runs
from tests.support.nets import read_weights
from vtl import workspace
from vtl.fitting import decisions, fit
from vtl.formats.manifest import read_manifest
from vtl.formats.scores import read_scores
from vtl.training import frozen_features

SMALL = ("--size", 64, "--backbone", "resnet18", "--frames-per-video", 2, "--device", "cpu")
MODEL, FILES = workspace.model("mine"), workspace.prototxt("mine")


def test_fit_writes_a_model_that_stock_caffe_scores_the_same(vtl, prepared, caffe):
    said = vtl("fit", "mine", "videos", "--size", 64, "--frames-per-video", 2, "--device", "cpu")
    assert "mine: MAP 1.000 on 6 test videos" in said.out
    assert re.search(r"Held-out MAP .*convnext .*resnet50", FILES.solver.read_text())
    assert "mine" in MODEL.report.read_text()
    ours = [video.scores for video in read_scores(MODEL.scores)]
    vtl("eval", "mine", "--engine", "caffe")
    assert np.array([video.scores for video in read_scores(MODEL.scores)]) == pytest.approx(
        np.array(ours), abs=1e-4
    )


def test_the_test_split_has_no_say_in_the_model(vtl, prepared):
    vtl("fit", "mine", "videos", *SMALL)
    first = FILES.solver.read_text(), MODEL.weights.read_bytes()
    for a, b in (("red", "was-red"), ("blue", "red"), ("was-red", "blue")):
        Path("videos/test", a).rename(Path("videos/test", b))
    shutil.rmtree(MODEL.path)
    vtl("fit", "mine", "videos", *SMALL)
    assert (FILES.solver.read_text(), MODEL.weights.read_bytes()) == first
    assert runs.stored("mine")["map"] < 0.7


def test_the_prototxt_says_what_ran_and_can_be_edited(vtl, prepared, caffe, monkeypatch):
    vtl("fit", "mine", "videos", *SMALL)
    runs.edit(FILES.solver, r"max_iter: \d+", "max_iter: 3")
    vtl("fit", "mine", "videos", *SMALL, fails="edited by hand")
    runs.edit(FILES.train_val, 'type: "gaussian" std: 0.001', "value: 0")
    with monkeypatch.context() as patch:
        patch.setattr(frozen_features, "score_records", None)  # the stored features must be enough
        assert "frozen features once" in vtl("train", "mine", "--device", "cpu").err
    from_features = read_weights(MODEL.weights)
    vtl("train", "mine", "--engine", "caffe", "--restart")
    nets.assert_same_weights(from_features, read_weights(MODEL.weights))


def test_images_of_a_classs_name_count_as_that_class(vtl, prepared):
    Path("images/train/red").rename("images/train/RED")
    shutil.rmtree("images/test")
    vtl("fit", "mine", "videos", "--images", "images", *SMALL)
    mixed = workspace.dataset("mine-fit", 64, "mine-fit-images")
    assert read_manifest(mixed).units == ["blue", "green", "red", "(background)", "cyan"]
    images = {
        (key.id.split("/")[1], label)
        for key, _, label in media.records(mixed.database("train"))
        if key.id.endswith("png")
    }
    assert images == {("RED", 2), ("cyan", 4)}
    assert (
        next(iter(json.loads(vtl("predict", "mine", "videos/test/red", "--json").out)[0]["scores"]))
        == "red"
    )
    assert "mine-fit-images_64" in vtl("doctor").out


def test_fine_tuning_is_tried_on_held_out_videos_and_cleared_away(vtl, prepared, monkeypatch):
    monkeypatch.setattr(fit, "_can_afford_fine_tuning", lambda engine: True)
    monkeypatch.setitem(decisions._LEAST_ITERATIONS, "all", 1)
    vtl("fit", "mine", "videos", *SMALL)
    assert "On one fold, fine-tuning gave" in FILES.solver.read_text()
    assert not list(Path().glob("*/*trial*/"))
    vtl("fit", "mine", "videos", *SMALL, "--policy", "all")
    start = read_weights(workspace.backbone_weights("resnet18"))
    assert not np.array_equal(read_weights(MODEL.weights)["conv1"][0], start["conv1"][0])


def test_too_little_to_learn_from_is_explained(vtl):
    media.write_video("videos/only/a.mp4", media.tinted(100, 0, 3))
    vtl("fit", "mine", "videos", *SMALL, fails="videos: too few files or groups")
    vtl("fit", "../mine", "videos", fails="cannot name a model")
