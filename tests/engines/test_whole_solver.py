"""Training on the torch engine by everything that a solver may say, against the caffe program."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import nets, pycaffe_data, real_caffe
from vtl.engines.interface import Training
from vtl.engines.torch.data.opening import open_feed
from vtl.errors import VtlError
from vtl.formats import log
from vtl.formats.prototxt import parse_net, read_solver, train_net
from vtl.formats.weights import write_weights

HEAD = """
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" inner_product_param { num_output: 3 weight_filler { value: 0.01 } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
HDF5 = 'layer { name: "d" type: "HDF5Data" top: "data" top: "label" hdf5_data_param { source: "files.txt" batch_size: 3 } }'
IMAGES = 'layer { name: "d" type: "ImageData" top: "data" top: "label" transform_param { scale: 0.001 } image_data_param { source: "images.txt" batch_size: 3 new_height: 5 new_width: 4 } }'
TWO_DATABASES = "".join(
    f'layer {{ name: "{name}" type: "Data" {tops} transform_param {{ scale: 0.0003 }} data_param {{ source: "{source}" backend: LMDB batch_size: 4 }} }}'
    for name, tops, source in (("a", 'top: "data"', "db"), ("b", 'top: "other" top: "label"', "db2"))
) + 'layer { type: "Silence" bottom: "other" }'  # fmt: skip
TESTED = "test_iter: 2 test_interval: 3 "
CASES = {
    "inline net, AdaGrad": (HDF5 + HEAD, f'net_param {{ {HDF5 + HEAD} }} type: "AdaGrad" delta: 0.01 {TESTED}'),
    "test nets, RMSProp": (HDF5 + HEAD, f'train_net: "net" test_net: "net" test_net_param {{ {HDF5.replace(": 3", ": 5") + HEAD} }} test_iter: 1 {TESTED} solver_type: RMSPROP delta: 0.01'),
    "images, AdaDelta": (IMAGES + HEAD, 'net: "net" type: "AdaDelta" momentum: 0.9 delta: 0.001'),
    "two databases": (TWO_DATABASES + HEAD, 'net: "net" ' + TESTED),
    "weights in turn": (nets.small_net(), 'net: "net" weights: "start.caffemodel, fc.h5" momentum: 0.9'),
    "python layers": (pycaffe_data.PYTHON_NET, 'net: "net" ' + TESTED),
}  # fmt: skip


@pytest.fixture(autouse=True)
def _files(monkeypatch):
    monkeypatch.syspath_prepend(pycaffe_data.SUPPORT)
    monkeypatch.setenv("PYTHONPATH", str(pycaffe_data.SUPPORT))
    nets.write_database(count=5, path="db2")
    pycaffe_data.write_all()
    write_weights(Path("fc.h5"), {"fc": [-x for x in nets.write_start()["fc"]]})


def write_solver(net, settings):
    Path("net").write_text(net)
    Path("solver").write_text(
        f'base_lr: 0.05 lr_policy: "fixed" max_iter: 6 display: 1 snapshot_prefix: "run" {settings}'
    )


def train(engine, **options):
    solver, lines = read_solver(Path("solver")), []
    engine.check(train_net(solver), solver)
    engine.train(Training(solver.message, train_net(solver), log=lines.append, **options))
    return "".join(lines)


@pytest.mark.parametrize(("net", "settings"), CASES.values(), ids=CASES)
def test_weights_and_losses_match_caffe(caffe, cpu_torch, net, settings):
    write_solver(net, settings)
    results = []
    for run in (
        lambda: real_caffe.program(caffe, "caffe", "train", "-solver", "solver"),
        lambda: train(cpu_torch),
    ):
        Path("log").write_text(run())
        results.append(
            (nets.read_weights(Path("run_iter_6.caffemodel")), log.loss_curves(Path("log")))
        )
        Path("run_iter_6.caffemodel").unlink()
    (theirs, their_curves), (ours, our_curves) = results
    nets.assert_same_weights(ours, theirs)
    for mine, other in zip(our_curves, their_curves, strict=True):
        assert mine == pytest.approx(other, rel=1e-3)


def test_each_resumes_the_others_hdf5_snapshot(caffe, cpu_torch):
    write_solver(
        HDF5.replace(": 3", ": 7") + HEAD,
        'net: "net" snapshot: 4 snapshot_format: HDF5 type: "Adam" momentum: 0.9 delta: 0.01',
    )
    state, final, arguments = (
        Path("run_iter_4.solverstate.h5"),
        Path("run_iter_6.caffemodel.h5"),
        ["caffe", "train", "-solver", "solver"],
    )
    real_caffe.program(caffe, *arguments)
    unbroken = nets.read_weights(final)
    final.unlink()
    train(cpu_torch, snapshot=state)
    nets.assert_same_weights(nets.read_weights(final), unbroken)
    train(cpu_torch)
    final.unlink()
    real_caffe.program(caffe, *arguments, "-snapshot", state)
    nets.assert_same_weights(nets.read_weights(final), unbroken)


@pytest.mark.parametrize(("source", "records"), [(HDF5, 7), (IMAGES, 4)])
def test_shuffled_data_gives_each_record_once_a_lap_and_resumes_anywhere(source, records):
    (layer,) = parse_net(
        source.replace("batch_size: 3", "batch_size: 3 shuffle: true"), Path("net")
    ).layers
    rows = []
    for first in (0, 5):
        feed = open_feed(layer, True, torch.device("cpu"), seed=1)
        batches = zip(range(first, 3 * records), feed.batches(first), strict=False)
        rows.append([float(row.sum()) for _, batch in batches for row in feed.tops(batch)["data"]])
        feed.close()
    laps = np.reshape(rows[0], (-1, records))
    assert rows[1] == rows[0][15:]
    assert {len(set(lap)) for lap in laps} == {records}
    assert len(set(map(tuple, laps))) > 4


def test_shapes_come_from_a_nets_own_data(cpu_torch):
    shapes = cpu_torch.shapes(parse_net(IMAGES + HEAD, Path("net")))
    assert shapes.blobs == {"data": (3, 3, 5, 4), "label": (3,), "fc": (3, 3), "loss": ()}
    assert shapes.parameters == {"fc": [(3, 60), (3,)]}


def test_a_python_layer_scores_but_never_from_a_models_folder(cpu_torch, monkeypatch):
    text = 'input: "x" input_shape { dim: [1, 2] } layer { name: "g" type: "Python" bottom: "x" top: "prob" python_param { module: "python_layers" layer: "Gain" } }'
    weights = Path("model/weights.caffemodel")
    write_weights(weights, {"g": [np.float32([3])]})
    with cpu_torch.scorer(parse_net(text, Path("net")), weights) as score:
        assert score(np.float32([[1, 2], [3, 4]])).tolist() == [[3, 6], [9, 12]]
    Path("model/run.json").write_text("{}")
    Path("model/__init__.py").write_text("open('ran', 'w')")
    shutil.copy("model/__init__.py", "model/theirs.py")
    for folder, module in (("model", "theirs"), (".", "model.theirs")):
        monkeypatch.syspath_prepend(folder)
        net = parse_net(text.replace("python_layers", module), Path("net"))
        with (
            pytest.raises(VtlError, match="not imported from the model in"),
            cpu_torch.scorer(net, weights),
        ):
            pass
    assert not Path("ran").exists()
