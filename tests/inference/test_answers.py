"""What `predict` answers, how that is chosen among, and that others can compute the same."""

import csv
import io
import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import vtl as library
from tests.support import media, real_caffe
from tests.support.runs import MIXED
from vtl.cli.selection import class_names
from vtl.engines.interface import fastest_precision


@pytest.fixture
def sitting():
    return media.write_video("sits.mp4", media.acted(1, media.sits))


def test_a_video_unlike_every_class_gets_none_in_each_form(vtl, sees_motion, sitting):
    foreign = media.write_video("stripes.mp4", media.numbered(120)[100:])
    known, other = json.loads(vtl("predict", sees_motion, sitting, foreign, "--json").out)
    assert (known["label"], known["labels"]) == ("sits", ["sits"])
    assert (other["label"], other["labels"], len(other["scores"])) == (None, [], 2)
    assert "stripes.mp4  (none of these)" in vtl("predict", sees_motion, sitting, foreign).out
    rows = list(csv.reader(io.StringIO(vtl("predict", sees_motion, sitting, foreign, "--csv").out)))
    assert rows[0] == ["video", "top class", "sits", "stands", "label", "labels"]
    assert [row[4] for row in rows[1:]] == ["sits", ""]
    assert library.load(sees_motion).predict(foreign).label is None


def test_onnx_and_stock_caffe_give_our_scores_from_the_inputs(vtl, sees_motion, caffe):
    video = media.write_video("long.mp4", media.acted(7, lambda t: media.sits(t % 2), seconds=8))
    model = library.load(sees_motion, precision="fp32")
    prediction, inputs = model.predict(video, timeline=True), model.inputs(video)
    ours = np.array([[scores[x] for x in model.classes] for _, scores in prediction.timeline])
    assert inputs.seconds.tolist() == [1, 3, 5, 7]
    assert (inputs.frames.shape, inputs.data.shape) == ((4, 64, 64, 3), (4, 3, 64, 64))

    vtl("export", sees_motion, "-o", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    by_frame, pooled = session.run(None, inputs.onnx)
    assert by_frame == pytest.approx(ours, abs=1e-4)
    assert model.labels_for(pooled) == prediction.labels
    without = session.run(None, inputs.onnx | {"motion": 0 * inputs.motion})[0]
    assert np.abs(without - ours).max() > 0.01
    about = session.get_modelmeta()
    assert "optical flow" in about.description and "1123" in about.custom_metadata_map["motion"]

    np.savez("inputs.npz", **inputs.caffe)
    files = {"net": sees_motion / "deploy.prototxt", "weights": sees_motion / "weights.caffemodel"}
    (theirs,) = real_caffe.ask(caffe, {"do": "score", "inputs": "inputs.npz", **files})
    assert theirs["prob"][:, :2] == pytest.approx(ours, abs=1e-4)


def test_the_precision_is_kept_by_pickling_and_by_features(vtl, sees_motion, sitting, cpu_torch):
    exact = library.load(sees_motion, precision="fp32", device="cpu")
    values = exact.features(sitting).values
    assert np.array_equal(pickle.loads(pickle.dumps(exact)).features(sitting).values, values)
    vtl("features", sees_motion, sitting, "--precision", "fp32", "--device", "cpu", "-o", "x.npz")
    assert np.load("x.npz")["features"] == pytest.approx(values, abs=1e-5)
    by_default = library.load(sees_motion, device="cpu").features(sitting).values
    assert np.array_equal(by_default, values) == (fastest_precision(cpu_torch) == "fp32")
    with pytest.raises(library.VtlError, match="not in fp8"):
        library.load(sees_motion, precision="fp8")


def test_videos_are_filtered_and_sorted(vtl, trained):
    def shown(*options):
        found = json.loads(vtl("predict", MIXED, "videos/test", "--json", *options).out)
        return [(Path(x["video"]).parent.name, x["scores"]) for x in found]

    assert [(x, list(y)) for x, y in shown("--classes", "RED")] == [("red", ["red"])] * 2
    ranked = shown("--classes", "green", "--min-score", 0, "--sort", "score")
    scores = [x["green"] for _, x in ranked]
    assert scores == sorted(scores, reverse=True)
    assert [name == "green" for name, _ in ranked] == [1, 1, 0, 0, 0, 0]
    assert shown("--classes", "green", "--min-score", scores[0]) == ranked[:1]
    said = vtl("predict", MIXED, "videos/test/red", "videos/test/blue", "--sort", "class").out
    assert [line.split()[1] for line in said.splitlines()[1:]] == ["blue", "blue", "red", "red"]
    assert (
        "nothing that shows blue"
        in vtl("predict", MIXED, "videos/test/red", "--classes", "blue").err
    )
    vtl("predict", MIXED, "videos", "--classes", "rde", fails="no class 'rde'. It has red,")


def test_a_class_may_have_a_comma_in_its_name():
    known = ["tench, Tinca tinca", "goldfish", "hen"]
    assert class_names(["tench, Tinca tinca", "Hen, goldfish"], known) == [
        known[0],
        "hen",
        "goldfish",
    ]
