"""A classifier from elsewhere predicts, evaluates, exports and is fine-tuned."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import vtl as package
from tests.support import media, real_caffe, runs
from tests.support.nets import read_weights
from vtl import workspace
from vtl.formats.database import Database, Writer
from vtl.formats.records import to_datum
from vtl.formats.scores import read_scores
from vtl.formats.weights import write_mean, write_weights

DEPLOY = """
input: "image" input_dim: 10 input_dim: 3 input_dim: 28 input_dim: 28
layers { name: "conv" type: CONVOLUTION bottom: "image" top: "conv" convolution_param { num_output: 3 kernel_size: 1 } }
layers { name: "relu" type: RELU bottom: "conv" top: "conv" }
layers { name: "pool" type: POOLING bottom: "conv" top: "pool" pooling_param { pool: AVE kernel_size: 28 } }
layers { name: "drop" type: DROPOUT bottom: "pool" top: "pool" }
layers { name: "fc" type: INNER_PRODUCT bottom: "pool" top: "fc" inner_product_param { num_output: 4 } }
layers { name: "out" type: SOFTMAX bottom: "fc" top: "out" }
"""
IMPORT = ("import", "found", "deploy.prototxt", "net.caffemodel")
TEST_LMDB = "data/clips_32/test_lmdb"
RED = "videos/test/red/red3.mp4"


@pytest.fixture(autouse=True)
def parts(prepared):
    """A net whose classes are red, crane, blue and green, by the brightest of B, G and R."""
    Path("deploy.prototxt").write_text(DEPLOY)
    picks = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)
    conv = [np.eye(3, dtype=np.float32)[:, :, None, None], np.zeros(3, np.float32)]
    write_weights(Path("net.caffemodel"), {"conv": conv, "fc": [picks, np.zeros(4, np.float32)]})
    write_mean(
        Path("mean.binaryproto"), np.random.default_rng(0).uniform(60, 140, (3, 32, 32)).astype("f")
    )
    Path("names.txt").write_text("\ufeffred\r\ncrane\r\n\r\nBlue\r\ngreen\r\n")


@pytest.fixture
def imported(vtl, parts):
    vtl(*IMPORT, "--mean", "mean.binaryproto", "--scale", 0.02, "--classes", "names.txt")


def test_it_scores_as_real_caffe_scores_the_original(vtl, imported, caffe, engine):
    source = """layers { name: "d" type: DATA top: "image" transform_param { mean_file: "mean.binaryproto" scale: 0.02 crop_size: 28 }
      data_param { source: "data/clips_32/test_lmdb" batch_size: 12 backend: LMDB } }"""
    Path("test.prototxt").write_text(source + DEPLOY.split("\n", 2)[2])
    task = {
        "do": "forward",
        "net": "test.prototxt",
        "weights": "net.caffemodel",
        "batches": 1,
        "blobs": ["out"],
    }
    (theirs,) = real_caffe.ask(caffe, task)
    own = [key.id.endswith("red3.mp4") for key, _, _ in media.records("data/clips_32/test_lmdb")]
    model = package.load("found", engine=engine.name)
    prediction = model.predict(RED)
    assert prediction.label == "red"
    assert [prediction.scores[x] for x in model.classes] == pytest.approx(
        theirs["out"][own].mean(0), abs=1e-5
    )


@pytest.fixture
def database():
    """The test keyframes as Caffe's own tools would leave them, with this net's labels."""
    labels = {"red": 0, "blue": 2, "green": 3}
    records = []
    for number, (key, picture, _) in enumerate(Database(Path(TEST_LMDB)).pictures()):
        datum = to_datum(np.ascontiguousarray(picture.transpose(1, 2, 0)), jpeg=False)
        datum.label = next(x for name, x in labels.items() if name.encode() in key)
        records.append((b"%08d_a.jpg" % number, datum.SerializeToString()))
    with Writer(Path("val_lmdb")) as writer:
        writer.put(records)


def test_it_scores_an_lmdb_of_caffes_own(vtl, imported, database):
    assert "top-1 1.000" in (said := vtl("eval", "found", "val_lmdb").out) and "12 test" in said
    vtl("features", "found", "val_lmdb", "--blob", "out", "-o", "out.npz")
    written = np.load("out.npz")
    assert written["videos"][1] == "00000001_a.jpg"
    labels = written["classes"][written["labels"].argmax(1)].astype(int)
    assert labels.tolist() == written["features"].argmax(1).tolist()
    vtl("eval", "found", TEST_LMDB, fails="give data/clips_32")
    vtl(*IMPORT)
    vtl("eval", "found", "val_lmdb", fails="is (3, 32, 32), and models/found takes (3, 28, 28)")


@pytest.mark.parametrize("mean", ['mean_file: "mean.binaryproto"', "mean_value: 90"])
def test_a_training_net_brings_its_own_preprocessing(vtl, database, caffe, mean):
    source = f"""layers {{ name: "d" type: DATA top: "image" top: "label" transform_param {{ {mean} scale: 0.02 crop_size: 28 }}
      data_param {{ source: "val_lmdb" batch_size: 12 backend: LMDB }} }}"""
    loss = 'layers { name: "loss" type: SOFTMAX_LOSS bottom: "fc" bottom: "label" top: "loss" }'
    Path("deploy.prototxt").write_text(source + DEPLOY.split("\n", 2)[2] + loss)
    vtl(*IMPORT, "--mean", 1, fails="leave out --mean")
    vtl(*IMPORT)
    vtl("features", "found", "val_lmdb", "--blob", "prob", "-o", "out.npz")
    task = {"do": "forward", "net": "deploy.prototxt", "weights": "net.caffemodel", "batches": 1}
    (theirs,) = real_caffe.ask(caffe, task | {"blobs": ["out"]})
    assert np.load("out.npz")["features"] == pytest.approx(theirs["out"], abs=1e-5)


def test_weights_in_the_place_of_the_net_are_named_as_such(vtl):
    vtl("import", "found", "net.caffemodel", "deploy.prototxt", fails="a .prototxt is wanted")


def test_it_exports(vtl, imported):
    vtl("export", "found", "-o", "found.onnx")
    frames = np.full((1, 32, 32, 3), (40, 200, 40), np.uint8)
    assert (
        onnxruntime.InferenceSession("found.onnx")
        .run(["video_scores"], {"frames": frames})[0]
        .argmax()
        == 3
    )


@pytest.mark.parametrize("source", ["clips", "videos", "videos/test"])
def test_it_is_evaluated_on_classes_of_the_same_names(vtl, imported, source):
    vtl("eval", "found", fails="`vtl eval found SOURCE`")
    metrics = json.loads(vtl("eval", "found", source, "--json").out)
    assert (metrics["ap"], metrics["videos"]) == ({"red": 1, "Blue": 1, "green": 1}, 6)
    assert metrics["classes_without_positives"] == ["crane"]


def test_it_is_evaluated_on_images_and_refuses_classes_that_it_lacks(vtl, imported):
    vtl("eval", "found", "images", fails="'cyan' is none of the classes")
    for split in ("train", "test"):
        Path("images", split, "cyan").rename(Path("images", split, "crane"))
    assert "top-1 0.500, top-5 1.000" in vtl("eval", "found", "images").out


def test_it_is_the_backbone_of_a_fit(vtl, imported):
    assert (
        "MAP 1.000 on 6 test videos"
        in vtl("fit", "mine", "videos", "--backbone", "found", "--frames-per-video", 2).out
    )
    mine = workspace.model("mine")
    assert np.array_equal(read_weights(mine.weights)["conv"][0][:, :, 0, 0], np.eye(3))
    ours = [video.scores for video in read_scores(mine.scores)]
    vtl("eval", "mine", "--engine", "caffe")
    assert np.allclose([video.scores for video in read_scores(mine.scores)], ours, atol=1e-4)


def test_a_grey_net_of_another_shape_with_repeated_names(vtl):
    runs.edit(
        "deploy.prototxt",
        "input_dim: 3 input_dim: 28 input_dim: 28",
        "input_dim: 1 input_dim: 28 input_dim: 40",
    )
    runs.edit("deploy.prototxt", "kernel_size: 28", "global_pooling: true")
    weights = read_weights(Path("net.caffemodel"))
    weights["conv"][0] = np.array([0, 0, 1], np.float32).reshape(3, 1, 1, 1)
    write_weights(Path("net.caffemodel.h5"), weights)
    Path("names.txt").write_text("crane\ncrane\na\nb\n")
    vtl(*IMPORT[:3], "net.caffemodel.h5", "--mean", 28, "--scale", 0.01, "--classes", "names.txt")
    media.write_video("grey.mp4", [np.full((32, 48, 3), 128, np.uint8)] * 2)
    scores = package.load("found").predict("grey.mp4").scores
    assert scores["crane"] == pytest.approx(np.e / (np.e + 3), abs=0.01) and "crane (2)" in scores
    vtl("export", "found", "-o", "found.onnx")
    frames = np.full((1, 50, 60, 3), 128, np.uint8)
    exported = onnxruntime.InferenceSession("found.onnx").run(["video_scores"], {"frames": frames})[
        0
    ]
    assert exported[0] == pytest.approx(np.e / (np.e + 3), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "edit", "cause"),
    [
        (["--mean", "1,2"], None, "give one number, or one for each of 3"),
        (["--mean", "absent.npy"], None, "neither a file, nor numbers"),
        (["--classes", "deploy.prototxt"], None, "names 7 classes, and the net gives 4"),
        ([], ('name: "conv"', 'name: "renamed"'), "deploy.prototxt:3: layer 'renamed'"),
        (["--mean", "mean.binaryproto"], ("28", "40"), "does not fit an input of (3, 40, 40)"),
    ],
)
def test_parts_that_do_not_fit_make_no_model(vtl, options, edit, cause):
    if edit:
        runs.edit("deploy.prototxt", *edit)
    vtl(*IMPORT, *options, fails=cause)
    assert not workspace.model("found").path.exists()
