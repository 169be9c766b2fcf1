"""Activations and gradients of the torch engine against real Caffe's."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import oracle, real_caffe
from tests.support.layer_cases import ROWS, WITHOUT_GRADIENT, drawn_row, row_net
from tests.support.nets import distance
from vtl.engines.torch.layers.registry import LAYERS, PYTHON_LAYERS
from vtl.engines.torch.net import Net
from vtl.engines.torch.parameters import Parameters
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import with_input
from vtl.formats.prototxt import parse_net, read_net
from vtl.zoo import generate
from vtl.zoo.architectures import CROPS, PAPER_NETS
from vtl.zoo.experiment import Experiment


def sample(tensor):
    return tensor.detach().reshape(-1)[:: max(1, tensor.numel() // 50021)].numpy()


def errors_against(theirs, net, training, draws=1):
    """For each draw, the relative error of everything that Caffe recorded."""
    parameters, layers = Parameters(torch.device("cpu")), net.in_phase(pb.TRAIN)
    blobs = [top for layer in layers for top in layer.message.top]
    module = Net(layers, net.input_shapes(), parameters, training, keep=blobs)
    if parameters.shapes():
        parameters.initialise([theirs["weights"]])
    for draw in range(draws):
        recorded = {
            key.split("/", 1)[1]: x for key, x in theirs.items() if key.startswith(f"{draw}/")
        }
        inputs = {
            x: torch.tensor(recorded[f"input/{x}"], requires_grad=x not in oracle.WHOLE_NUMBERS)
            for x in net.input_shapes()
        }
        module.zero_grad()
        loss, outputs = module(inputs)
        for name in blobs:
            if f"output/{name}" in recorded:
                loss = loss + (outputs[name] * torch.tensor(recorded[f"output/{name}"])).sum()
        if loss.requires_grad:
            loss.backward()
        ours = {f"blob/{name}": x.detach().numpy() for name, x in outputs.items()}
        if net.message.force_backward:
            for name in (x for x in inputs if f"gradient/{x}" in recorded):
                gradient = inputs[name].grad
                ours[f"gradient/{name}"] = (
                    0 * inputs[name].detach() if gradient is None else gradient
                ).numpy()
        for name in parameters.shapes():
            for index, blob in enumerate(parameters.of(name)):
                ours[f"stored/{name}/{index}"] = sample(blob.tensor)
                if blob.spec.lr_mult:
                    ours[f"learned/{name}/{index}"] = sample(blob.tensor.grad)
        yield {key: distance(value, recorded[key]) for key, value in ours.items()}


def is_accepted(row):
    try:
        net = parse_net(row_net(*row), Path("row"))
        Net(net.layers, net.input_shapes(), Parameters(torch.device("cpu")), training=True)
    except VtlError:
        return False
    return True


def task_of(row, path):
    path.write_text(row_net(*row))
    training, backward = not row[0].endswith("*"), row[0] not in WITHOUT_GRADIENT
    return {"do": "layer", "net": path, "training": training, "backward": backward, "draws": 2}


def assert_matches(row, theirs):
    """As one module, which trains and scores, and a layer at a time, as pycaffe runs it."""
    task = task_of(row, Path("row")) | {"out": "ours"}
    ours = oracle.layer(task)
    assert ours.keys() == theirs.keys() - {"weights"}
    by_layer = {key: distance(value, theirs[key]) for key, value in ours.items()}
    for errors in (by_layer, *errors_against(theirs, read_net(Path("row")), task["training"], 2)):
        assert all(error < 1e-4 for error in errors.values()), (row, errors)


@pytest.fixture(scope="module")
def recorded_rows(caffe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    tasks = [task_of(row, folder / f"{index}.prototxt") for index, row in enumerate(ROWS)]
    return real_caffe.ask(caffe, *tasks, folder=folder)


@pytest.mark.parametrize("index", range(len(ROWS)), ids=[row[0] for row in ROWS])
def test_layer_matches_caffe(recorded_rows, index):
    assert_matches(ROWS[index], recorded_rows[index])


def test_layers_of_drawn_shapes_and_settings_match_caffe(caffe):
    rng = np.random.default_rng(0)
    rows = list(filter(is_accepted, (drawn_row(rng) for _ in range(400))))
    assert len(rows) > 280
    tasks = [task_of(row, Path(f"{index}.prototxt")) for index, row in enumerate(rows)]
    for row, theirs in zip(rows, real_caffe.ask(caffe, *tasks), strict=True):
        assert_matches(row, theirs)


def test_every_layer_type_has_a_row():
    in_rows = set(re.findall(r'type: "(\w+)"', " ".join(row_net(*row) for row in ROWS)))
    assert LAYERS.keys() - in_rows == {"HDF5Output"}  # which tests/caffe/ holds to Caffe
    assert PYTHON_LAYERS.keys() == set(re.findall(r'"vtl_layers" layer: "(\w+)"', str(ROWS)))


@pytest.mark.parametrize(("name", "size"), PAPER_NETS)
def test_architecture_matches_caffe_and_takes_steps(caffe, name, size):
    texts = generate.render_experiment(Experiment("ilsvrc", name, size=size), generate.Length())
    generate.write_files(texts)
    train_val, _, solver = texts
    layers = [x for x in read_net(train_val).in_phase(pb.TRAIN) if x.message.type != "Dropout"]
    net = with_input(
        read_net(train_val), layers, {"data": (2, 3, CROPS[size], CROPS[size]), "label": (2,)}
    )
    train_val.write_text("force_backward: true\n" + net.text)
    solver.write_text(re.sub(r"(?m)^(test_|snapshot).*", "", texts[solver]))
    (theirs,) = real_caffe.ask(
        caffe, {"do": "architecture", "solver": solver, "spread": 50, "draws": 4}
    )
    # Rounding can tip one ReLU or one pooling choice in a million, which moves a whole gradient
    # by a few per cent. Activations and the classifier's gradients cannot tip, so they always agree.
    worst = []
    for errors in errors_against(theirs, net, training=True, draws=4):
        assert (
            max(value for key, value in errors.items() if re.match("blob|learned/fc8", key)) < 1e-4
        )
        worst.append(max(errors.values()))
    theirs["weights"].unlink()
    assert min(worst) < 1e-4
    assert max(worst) < 0.1
    for layer in ("conv1", "fc6", "fc8_ilsvrc"):
        assert np.isfinite(theirs[f"stepped/{layer}"]).all()
        assert (theirs[f"stepped/{layer}"] != theirs[f"0/stored/{layer}/0"]).any()
