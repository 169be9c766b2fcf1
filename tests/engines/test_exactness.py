"""Activations and gradients of the torch engine against real Caffe's."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import real_caffe
from tests.support.nets import distance, read_weights
from vtl.engines.torch.layers.registry import LAYERS
from vtl.engines.torch.net import Net
from vtl.engines.torch.parameters import Parameters
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import input_layer, with_input
from vtl.formats.prototxt import parse_net, read_net
from vtl.zoo import generate
from vtl.zoo.architectures import CROPS, PAPER_NETS
from vtl.zoo.experiment import Experiment

SHAPES = {
    "x": (3, 4, 9, 8),
    "y": (3, 4, 9, 8),
    "z": (3, 4, 9, 8),
    "row": (3, 4),
    "label": (3,),
    "flag": (3, 1),
}

# Type, bottoms, settings. A type that ends in * runs in the TEST phase.
ROWS = [
    ("Convolution", "x", "convolution_param { num_output: 6 kernel_size: 3 stride: 2 pad: 1 group: 2 }"),
    ("Convolution", "x", "convolution_param { num_output: 2 kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 1 pad_h: 1 bias_term: false }"),
    ("Convolution", "x y", 'top: "b" convolution_param { num_output: 2 kernel_size: [2, 3] dilation: 2 }'),
    ("InnerProduct", "x", "inner_product_param { num_output: 5 }"),
    ("InnerProduct", "x", "inner_product_param { num_output: 5 axis: 2 transpose: true bias_term: false }"),
    ("Pooling", "x", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }"),
    ("Pooling", "x", "pooling_param { pool: MAX kernel_size: 2 stride: 2 pad: 1 }"),
    ("Pooling", "x", "pooling_param { pool: MAX kernel_size: 3 stride: 3 pad: 2 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 4 stride: 3 pad: 3 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_h: 2 kernel_w: 3 stride: 2 }"),
    ("Pooling", "x", "pooling_param { pool: AVE global_pooling: true }"),
    ("Pooling", "x", "pooling_param { pool: MAX global_pooling: true }"),
    ("ReLU", "x", ""),
    ("ReLU", "x", "relu_param { negative_slope: 0.2 }"),
    ("PReLU", "x", ""),
    ("PReLU", "x", "prelu_param { channel_shared: true }"),
    ("Sigmoid", "x", ""),
    ("TanH", "x", ""),
    ("Power", "x", "power_param { power: 2 scale: 0.5 shift: 1 }"),
    ("Power", "x", "power_param { scale: -2 }"),
    ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.7 beta: 0.6 k: 2 }"),
    ("LRN", "x", "lrn_param { local_size: 7 alpha: 1.75 beta: 0.5 k: 1e-6 }"),
    ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.7 k: 2 norm_region: WITHIN_CHANNEL }"),
    ("Dropout*", "x", ""),
    ("BatchNorm", "x", "batch_norm_param { moving_average_fraction: 0.9 }"),
    ("BatchNorm", "row", ""),
    ("BatchNorm", "x", "batch_norm_param { use_global_stats: true eps: 0.01 }"),
    ("BatchNorm*", "x", ""),
    ("Scale", "x", "scale_param { bias_term: true }"),
    ("Scale", "x", "scale_param { axis: 2 num_axes: -1 }"),
    ("Scale", "x", "scale_param { num_axes: 0 }"),
    ("Scale", "x row", "scale_param { axis: 0 }"),
    ("Eltwise", "x y z", "eltwise_param { coeff: [1, -2, 0.5] }"),
    ("Eltwise", "x y z", "eltwise_param { operation: PROD }"),
    ("Eltwise", "x y z", "eltwise_param { operation: MAX }"),
    ("Concat", "x y", ""),
    ("Concat", "x y", "concat_param { axis: -1 }"),
    ("Slice", "x", 'top: "b"'),
    ("Slice", "x", 'top: "b" top: "c" slice_param { axis: 2 slice_point: [2, 7] }'),
    ("Split", "x", 'top: "b"'),
    ("Tile", "x", "tile_param { axis: 2 tiles: 2 }"),
    ("Tile", "flag", "tile_param { tiles: 3 }"),
    ("Flatten", "x", "flatten_param { axis: 1 end_axis: 2 }"),
    ("Reshape", "x", "reshape_param { shape { dim: [0, -1, 6] } }"),
    ("Reshape", "x", "reshape_param { shape { dim: [2, 2] } axis: 1 num_axes: 1 }"),
    ("Slice", "x", 'top: "b" } layer { name: "hush" type: "Silence" bottom: "b"'),
    ("Softmax", "x", ""),
    ("Softmax", "x", "softmax_param { axis: 2 }"),
    ("SoftmaxWithLoss", "row label", "loss_weight: 0.3"),
    ("SoftmaxWithLoss", "row label", "loss_param { ignore_label: 0 }"),
    ("SoftmaxWithLoss", "row label", "loss_param { ignore_label: 0 normalize: false }"),
    ("SoftmaxWithLoss", "row label", "loss_param { normalization: NONE }"),
    ("SigmoidCrossEntropyLoss", "flag label", ""),
    ("SigmoidCrossEntropyLoss", "flag label", "loss_param { ignore_label: 0 normalization: VALID }"),
    ("EuclideanLoss", "x y", "loss_weight: 2"),
    ("Accuracy", "row label", 'top: "b" accuracy_param { top_k: 2 }'),
    ("Accuracy", "row label", "accuracy_param { ignore_label: 0 }"),
]  # fmt: skip


def row_net(kind, bottoms, settings):
    wiring = " ".join(f'bottom: "{name}"' for name in bottoms.split())
    inputs = input_layer({name: SHAPES[name] for name in bottoms.split()})
    layer = f'layer {{ name: "it" type: "{kind.rstrip("*")}" {wiring} top: "a" {settings} }}'
    return f"force_backward: true\n{inputs}\n{layer}"


def sample(tensor):
    return tensor.detach().reshape(-1)[:: max(1, tensor.numel() // 50021)].numpy()


def errors_against(theirs, net, training, draws=1):
    """For each draw, the relative error of everything that Caffe recorded."""
    parameters, layers = Parameters(torch.device("cpu")), net.in_phase(pb.TRAIN)
    blobs = [top for layer in layers for top in layer.message.top]
    module = Net(layers, net.input_shapes(), parameters, training, keep=blobs)
    if parameters.by_layer:
        parameters.initialise(read_weights(theirs["weights"]))
    for draw in range(draws):
        recorded = {
            key.split("/", 1)[1]: x for key, x in theirs.items() if key.startswith(f"{draw}/")
        }
        inputs = {
            x: torch.tensor(recorded[f"input/{x}"], requires_grad=x != "label")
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
        ours |= {
            f"gradient/{name}": x.grad.numpy() for name, x in inputs.items() if x.grad is not None
        }
        for name, own in parameters.by_layer.items():
            for index, blob in enumerate(own):
                ours[f"stored/{name}/{index}"] = sample(blob.tensor)
                if blob.spec.lr_mult:
                    ours[f"learned/{name}/{index}"] = sample(blob.tensor.grad)
        assert {key for key in recorded if key.startswith("gradient")} <= ours.keys()
        yield {key: distance(value, recorded[key]) for key, value in ours.items()}


@pytest.fixture(scope="module")
def recorded_rows(caffe, tmp_path_factory):
    folder, tasks = tmp_path_factory.mktemp("rows"), []
    for index, row in enumerate(ROWS):
        (folder / f"{index}.prototxt").write_text(row_net(*row))
        training, backward = not row[0].endswith("*"), row[0] != "Accuracy"
        tasks.append(
            {
                "do": "layer",
                "net": folder / f"{index}.prototxt",
                "training": training,
                "backward": backward,
                "draws": 2,
            }
        )
    return real_caffe.ask(caffe, *tasks, folder=folder)


@pytest.mark.parametrize("index", range(len(ROWS)), ids=[row[0] for row in ROWS])
def test_layer_matches_caffe(recorded_rows, index):
    net = parse_net(row_net(*ROWS[index]), Path("row"))
    for errors in errors_against(
        recorded_rows[index], net, not ROWS[index][0].endswith("*"), draws=2
    ):
        assert max(errors.values()) < 1e-4, errors


def test_every_layer_type_has_a_row():
    assert set(re.findall(r'type: "(\w+)"', " ".join(row_net(*row) for row in ROWS))) == {
        *LAYERS,
        "Input",
    }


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
