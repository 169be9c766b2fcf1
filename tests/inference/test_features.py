from pathlib import Path

import numpy as np
import pytest

import vtl as package
from tests.support import media, real_caffe
from tests.support.runs import MIXED
from vtl import workspace

MODEL = workspace.model(MIXED)
pytestmark = pytest.mark.usefixtures("trained")


def written(vtl, *arguments, **expected):
    vtl("features", MIXED, *arguments, "-o", "out/features.npz", **expected)
    return dict(np.load("out/features.npz"))


def test_a_datasets_features_are_real_caffes(vtl, caffe, engine):
    task = {"do": "forward", "net": MODEL.train_val, "weights": MODEL.weights, "batches": 2}
    (theirs,) = real_caffe.ask(caffe, task | {"blobs": ["pool2"]})
    found = written(vtl, "clips", "--blob", "pool2", "--engine", engine.name)
    places = list(zip(found["videos"].tolist(), found["seconds"].tolist(), strict=True))
    assert places == sorted(places) and len(places) == 27 + 12
    for (key, _, label), expected in zip(
        media.records("data/clips_32/test_lmdb"), theirs["pool2"], strict=False
    ):
        row = places.index((key.id, key.milliseconds / 1000))
        assert found["features"][row] == pytest.approx(expected.ravel(), abs=1e-4)
        assert (found["splits"][row], found["labels"][row].argmax()) == ("test", label)


def test_a_folder_is_pooled_by_video_and_a_bad_file_stops_nothing(vtl):
    media.touch("videos/test/red/bad.mp4")
    found = written(vtl, "videos/test/red", "--pool", "max", fails="bad.mp4")
    assert [Path(x).name for x in found["videos"]] == ["red3.mp4", "red4.mp4"]
    for video, row in zip(found["videos"].tolist(), found["features"], strict=True):
        assert row == pytest.approx(package.load(MIXED).features(video).values.max(0), abs=1e-5)


def test_images_give_the_same_from_their_files_as_from_their_database(vtl):
    stored, files = written(vtl, "stills"), written(vtl, "images")
    assert [f"images/{x}" for x in stored["videos"]] == files["videos"].tolist()
    assert files["features"] == pytest.approx(stored["features"], abs=1e-5)
    scores = written(vtl, "images/test/red/12.png", "--blob", "prob")["features"][0]
    assert package.load(MIXED).predict("images/test/red/12.png").scores["red"] == pytest.approx(
        scores[2], abs=1e-5
    )


def test_a_wrong_blob_or_source_writes_nothing(vtl):
    vtl("features", MIXED, "clips", "--blob", "fc9", "-o", "f.npz", fails="has no blob 'fc9'")
    vtl(
        "features",
        MIXED,
        "absent",
        "-o",
        "f.npz",
        fails="absent: no such file, folder or prepared dataset",
    )
    assert not Path("f.npz").exists()
