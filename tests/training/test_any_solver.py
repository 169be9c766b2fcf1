"""`vtl train` takes whatever data, nets and solvers Caffe takes, on both engines."""

import json
import os
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from tests.support import media, nets, own_nets, runs
from tests.support.nets import read_weights
from tests.support.own_nets import LOSS, TORCH, dense, predicted
from vtl import workspace
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Writer
from vtl.formats.weights import view_state

MODEL = workspace.model("own")
SIGMOID = LOSS.replace("SoftmaxWithLoss", "SigmoidCrossEntropyLoss")
pytestmark = pytest.mark.usefixtures("prepared")


def coloured(count, seed):
    """Pictures in which each channel is bright or dark, and a flag for each that is bright."""
    rng = np.random.default_rng(seed)
    flags = rng.integers(0, 2, (count, 3))
    return flags[:, :, None, None] * 180 + rng.integers(20, 60, (count, 3, 8, 8)), flags


def hdf5_layer(phase, values, labels):
    with h5py.File(f"{phase}.h5", "w") as file:
        file["data"], file["label"] = values.astype("f"), labels.astype("f")
    Path(f"{phase}.txt").write_text(f"{phase}.h5\n")
    return f"""layer {{ name: "data" type: "HDF5Data" top: "data" top: "label" include {{ phase: {phase} }}
      hdf5_data_param {{ source: "{phase}.txt" batch_size: 8 }} }}"""


def database_layer(phase, top, arrays, transform=""):
    records = []
    for index, array in enumerate(arrays.astype(np.uint8)):
        channels, height, width = (*array.shape, 1, 1)[:3]
        datum = pb.Datum(channels=channels, height=height, width=width, data=array.tobytes())
        records.append((b"%08d" % index, datum.SerializeToString()))
    with Writer(Path(f"{phase}_{top}")) as writer:
        writer.put(records)
    return f"""layer {{ name: "{top}" type: "Data" top: "{top}" include {{ phase: {phase} }} {transform}
      data_param {{ source: "{phase}_{top}" batch_size: 8 backend: LMDB }} }}"""


def longer(solver):
    runs.edit(solver, "max_iter: 20\nbase_lr: 0.001", "max_iter: 150\nbase_lr: 0.02")
    return solver


@pytest.mark.parametrize("kind", ["hdf5", "two databases"])
def test_multi_label_training_ends_in_a_model_that_evaluates_and_predicts(vtl, engine, kind):
    layers = []
    for phase, (pictures, flags) in (("TRAIN", coloured(40, 0)), ("TEST", coloured(19, 1))):
        if kind == "hdf5":
            layers.append(hdf5_layer(phase, pictures / 255, flags))
        else:  # the labels come first, and must not be taken for the pixels
            layers.append(database_layer(phase, "label", flags))
            layers.append(
                database_layer(phase, "data", pictures, "transform_param { scale: 0.004 }")
            )
    solver = longer(own_nets.write(*layers, dense("fc", units=3), SIGMOID, fed=False))
    assert "own: MAP 1.000 on 19 test images" in vtl("train", solver, "--engine", engine.name).out
    assert (
        list(json.loads(vtl("eval", "own", "--json").out)["positives"].values())
        == flags.sum(0).tolist()
    )
    media.write_video("magenta.mp4", media.tinted((220, 40, 220), 0, 4))
    assert np.round(predicted(vtl, "magenta.mp4")).tolist() == [[1, 0, 1]]
    assert "own" in vtl("diff").out
    vtl("report")


def test_rows_of_numbers_train_and_evaluate_but_take_no_video(vtl, engine):
    rows = np.random.default_rng(0).normal(size=(80, 5))
    rows[:, 0] += np.sign(rows[:, 0])
    layers = [
        hdf5_layer(phase, x, x[:, 0] > 0)
        for phase, x in (("TRAIN", rows[:59]), ("TEST", rows[59:]))
    ]
    solver = longer(own_nets.write(*layers, dense("fc", units=2), LOSS, fed=False))
    assert "top-1 1.000" in vtl("train", solver, "--engine", engine.name).out
    vtl("predict", "own", "videos/test/red", fails="cannot score videos or images")
    hdf5_layer("TRAIN", rows[:59], np.arange(59) % 3)
    vtl("train", solver, *TORCH, fails="has 2 outputs, and TRAIN.txt has label 2")


def test_a_list_of_images_with_separate_nets_and_hdf5_snapshots(vtl, engine):
    for split in ("train", "test"):
        files = sorted(Path("images", split).rglob("*.png"))
        Path(f"{split}.txt").write_text(
            "".join(f"{x} {int(x.parent.name == 'red')}\n" for x in files)
        )
        source = f"""layer {{ name: "data" type: "ImageData" top: "data" top: "label"
          transform_param {{ scale: 0.01 mean_value: 120 crop_size: 14 mirror: true }}
          image_data_param {{ source: "{split}.txt" batch_size: 3 new_height: 16 new_width: 20 shuffle: true }} }}"""
        own_nets.write(source, dense("fc", units=2), LOSS, name=split, fed=False)
    solver = own_nets.write(
        solver='test_net: "test.prototxt" test_iter: 1 test_interval: 10 type: "AdaDelta" snapshot_format: HDF5'
    )
    runs.edit(solver, 'net: "own.prototxt"', 'train_net: "train.prototxt"')
    runs.edit(solver, "base_lr: 0.001", "base_lr: 1")
    assert (
        "top-1 1.000, top-5 1.000, MAP 1.000" in vtl("train", solver, "--engine", engine.name).out
    )
    assert runs.stored("own")["images"] == 4
    assert np.argmax(predicted(vtl, "videos/test/red"), 1).tolist() == [1, 1]
    assert view_state(Path("own_solver_iter_20.solverstate.h5")).iteration == 20
    nets.assert_same_weights(
        read_weights(Path("own_solver_iter_20.caffemodel.h5")), read_weights(MODEL.weights), 0
    )
    runs.edit(solver, "max_iter: 20", "max_iter: 25")
    said = vtl(
        "train", solver, "--engine", engine.name, "--snapshot", "own_solver_iter_20.solverstate.h5"
    )
    assert "at iteration 20" in said.err


def test_an_old_net_inside_its_solver_starts_from_the_solvers_weights(vtl, engine):
    vtl("train", own_nets.write(dense("hidden"), dense("fc", "hidden"), LOSS, name="first"), *TORCH)
    Path("own_solver.prototxt").write_text("""
      max_iter: 5 base_lr: 0.01 lr_policy: "fixed" weights: "models/first/weights.caffemodel"
      net_param {
        layers { name: "data" type: DATA top: "data" top: "label"
          data_param { source: "data/clips_32/train_lmdb" batch_size: 9 backend: LMDB scale: 0.004 } }
        layers { name: "hidden" type: INNER_PRODUCT bottom: "data" top: "hidden" blobs_lr: 0 blobs_lr: 0
          inner_product_param { num_output: 4 } }
        layers { name: "new" type: INNER_PRODUCT bottom: "hidden" top: "new" inner_product_param { num_output: 3 } }
        layers { name: "loss" type: SOFTMAX_LOSS bottom: "new" bottom: "label" }
      }""")
    assert "on 6 test videos" in vtl("train", "own_solver.prototxt", "--engine", engine.name).out
    first = read_weights(workspace.model("first").weights)
    assert np.array_equal(read_weights(MODEL.weights)["hidden"][0], first["hidden"][0])
    assert "times 0.004" in MODEL.deploy.read_text()


def test_a_net_that_is_no_classifier_trains_and_says_why_it_does_not_score(vtl, engine):
    noise = """layer { name: "data" type: "DummyData" top: "data"
      dummy_data_param { shape { dim: 4 dim: 6 } data_filler { type: "gaussian" } } }"""
    loss = 'layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "data" top: "loss" }'
    solver = own_nets.write(noise, dense("fc", units=6), loss, fed=False)
    assert "It was not evaluated" in vtl("train", solver, "--engine", engine.name).out
    assert np.trace(read_weights(MODEL.weights)["fc"][0]) > 0.3
    vtl(
        "predict",
        "own",
        "videos/test/red",
        fails="no loss compares an output of the net with labels",
    )


HALVING = """
import caffe
class Half(caffe.Layer):
    def setup(self, bottom, top): pass
    def reshape(self, bottom, top): top[0].reshape(*bottom[0].data.shape)
    def forward(self, bottom, top): top[0].data[...] = bottom[0].data / 2
    def backward(self, top, propagate_down, bottom): bottom[0].diff[...] = top[0].diff / 2
"""


def test_a_python_layer_trains_and_scores_alike_on_both_engines(caffe):
    Path("layers").mkdir()
    Path("layers/halving.py").write_text(HALVING)
    half = 'layer { name: "half" type: "Python" bottom: "ip" top: "fc" python_param { module: "halving" layer: "Half" } }'
    found = []
    for engine in ("caffe", "torch"):
        solver = own_nets.write(dense("ip").replace("0.001", "1e-12"), half, LOSS, name=engine)
        process = runs.start(
            "train", solver, "--engine", engine, env=os.environ | {"PYTHONPATH": "layers"}
        )
        out, said = process.communicate()
        assert "MAP 1.000 on 6 test videos" in out, said
        found.append(read_weights(workspace.model(engine).weights))
    nets.assert_same_weights(*found)


def test_an_edit_to_a_python_layer_trains_anew(vtl, monkeypatch):
    (module := Path("edited_layer.py")).write_text(HALVING)
    monkeypatch.syspath_prepend(Path.cwd())
    half = 'layer { name: "half" type: "Python" bottom: "ip" top: "fc" python_param { module: "edited_layer" layer: "Half" } }'
    train = ("train", own_nets.write(dense("ip"), half, LOSS), *TORCH)
    vtl(*train)
    module.write_text(f"# a remark\n{HALVING}")
    assert "done already" in vtl(*train).err
    module.write_text(f"{HALVING}\nFACTOR = 3\n")
    assert "changed: Python layers" in vtl(*train).err
    runs.edit(MODEL.run, r'"Python layers": "\w+",\s*|,\s*"Python layers": "\w+"', "")
    assert "done already" in vtl(*train).err  # as in a stored run that never knew its code


def test_new_images_behind_a_list_train_anew_and_the_classes_keep_their_names(vtl):
    files = sorted(Path("images/train").rglob("*.png"))
    Path("list.txt").write_text("".join(f"{x} {int(x.parent.name == 'red')}\n" for x in files))
    source = """layer { name: "data" type: "ImageData" top: "data" top: "label" transform_param { scale: 0.01 }
      image_data_param { source: "list.txt" batch_size: 3 new_height: 8 new_width: 8 } }"""
    train = ("train", own_nets.write(source, dense("fc", units=2), LOSS, fed=False), *TORCH)
    vtl(*train)
    MODEL.classes.write_text("cyan\nred\n")
    os.utime(files[0])
    assert "done already" in vtl(*train).err
    cv2.imwrite(str(files[0]), np.zeros((5, 5, 3), np.uint8))
    assert "changed: listed images" in vtl(*train).err
    assert MODEL.classes.read_text() == "cyan\nred\n"


def test_a_net_fed_by_a_script_is_sent_to_vtl_python(vtl):
    fed = """layer { name: "data" type: "MemoryData" top: "data" top: "label"
      memory_data_param { batch_size: 2 channels: 1 height: 2 width: 2 } }"""
    vtl("train", own_nets.write(fed, dense("fc"), LOSS, fed=False), *TORCH, fails="`vtl python`")


def test_a_solver_in_a_models_folder_of_the_users_own_leaves_it_alone(vtl):
    """Caffe's checkout keeps its nets and downloaded weights in models/NAME/."""
    theirs = Path("models/zoo")
    media.touch(theirs / "zoo.caffemodel", theirs / "deploy.prototxt")
    Path(own_nets.write()).rename(theirs / "solver.prototxt")
    before = {path: path.read_bytes() for path in theirs.iterdir()}
    assert vtl("train", theirs / "solver.prototxt", *TORCH).out.startswith("zoo-trained: MAP")
    assert "done already" in vtl("train", theirs / "solver.prototxt", *TORCH).err
    vtl("fit", "zoo", "videos", fails="holds files that vtl did not make")
    assert {path: path.read_bytes() for path in theirs.iterdir()} == before
