"""Nets of drawn wiring against real Caffe, and faulty ones, on which it would abort."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import oracle, pycaffe_data, real_caffe
from tests.support.nets import distance
from vtl.errors import VtlError

INPUT = 'layer { type: "Input" top: "x" top: "label" input_param { shape { dim: [2, 3, 4, 4] } shape { dim: 2 } } }\n'


def drawn_net(rng):
    """Branches, layers in place, frozen and shared blobs, blocked gradients and several losses."""
    layers, blobs = [], ["x"]
    for index in range(rng.integers(3, 10)):
        a, b = rng.choice(blobs, 2)
        rate, top = rng.choice([0, 1, 1]), f"b{index}"
        body = rng.choice([
            f'type: "Convolution" param {{ lr_mult: {rate} }} param {{ lr_mult: {rate} }} convolution_param {{ num_output: 3 kernel_size: 1 }}',
            'type: "Bias" param { name: "shared" }',
            f'type: "Eltwise" bottom: "{b}"',
            'type: "TanH"',
        ])  # fmt: skip
        if "Eltwise" not in body and rng.random() < 0.15:
            body += " propagate_down: false"
        weight = " loss_weight: 0.5" if rng.random() < 0.3 else ""
        layers.append(f'layer {{ name: "{top}" bottom: "{a}" top: "{top}" {body}{weight} }}')
        if "TanH" not in body and not weight and rng.random() < 0.5:
            layers.append(f'layer {{ name: "r{index}" type: "ReLU" bottom: "{top}" top: "{top}" }}')
        blobs.append(top)
    return ("force_backward: true " if rng.random() < 0.3 else "") + INPUT + "\n".join(layers)


def test_nets_of_drawn_wiring_match_caffe(caffe, monkeypatch):
    monkeypatch.setattr("vtl.engines.torch.blob_net._LARGE", 0)  # as if the blobs were large
    rng, tasks = np.random.default_rng(0), []
    for index in range(120):
        Path(f"{index}").write_text(drawn_net(rng))
        tasks.append({"do": "layer", "net": f"{index}", "training": index % 2, "draws": 2})
    for task, theirs in zip(tasks, real_caffe.ask(caffe, *tasks), strict=True):
        ours = oracle.layer(task | {"out": "ours"})
        assert ours.keys() == theirs.keys() - {"weights"}
        for key, value in ours.items():
            assert distance(value, theirs[key]) < 1e-4, (key, Path(task["net"]).read_text())


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ('type: "ReLU" bottom: "y" top: "z"', "no layer before it makes the bottom 'y'"),
        ('type: "ReLU" bottom: "x" top: "label"', "already makes the top 'label'"),
        ('type: "ReLU" top: "y"', "needs a bottom"),
        ('type: "ReLU" bottom: "x" bottom: "x" top: "y"', "cannot take 2 bottoms"),
        ('type: "ReLU" bottom: "x" top: "y" top: "z"', "makes 1 tops, and names 2"),
        ('type: "ReLU" bottom: "x" top: "y" param { }', "more 'param' entries than its 0 blobs"),
        ('type: "ReLU" bottom: "x" top: "y" include { } exclude { }', "not both"),
        ('type: "Normalize" bottom: "x" top: "y" norm_param { }', "no type 'Normalize'"),
        ('type: "Softmax" bottom: "x" top: "y" softmax_param { axis: 4 }', "has no axis 4"),
        ('type: "Convolution" bottom: "x" top: "y" convolution_param { num_output: 2 kernel_size: 9 }', "Kernel size"),
        ('type: "Convolution" bottom: "x" top: "y" convolution_param { num_output: 2 kernel_size: 1 group: 2 }', "group must divide"),
        ('type: "InnerProduct" bottom: "x" top: "y" inner_product_param { num_output: 2 weight_filler { type: "he" } }', "filler 'he'"),
        ('type: "Pooling" bottom: "x" top: "y"', "needs a kernel size"),
        ('type: "Eltwise" bottom: "x" bottom: "label" top: "y"', "differ in shape"),
        ('type: "Scale" bottom: "x" bottom: "label" top: "y"', "does not match"),
        ('type: "SoftmaxWithLoss" bottom: "x" bottom: "label"', "needs 32 labels"),
        ('type: "Clip" bottom: "x" top: "y"', "min and max"),
        ('type: "LSTM" bottom: "x" bottom: "label" top: "y" recurrent_param { num_output: 2 }', "needs a cont of"),
        ('type: "Data" top: "y" data_param { source: "gone" backend: LMDB batch_size: 1 }', "gone: no LMDB"),
        ('type: "Data" top: "y" data_param { source: "db" backend: LMDB }', "needs a batch_size"),
        ('type: "Data" top: "y" data_param { source: "db" backend: LMDB batch_size: 1 } transform_param { crop_size: 99 }', "exceeds"),
        ('type: "ImageData" top: "y" image_data_param { source: "files.txt" }', "a.h5, which is missing or is not an image"),
        ('type: "HDF5Data" top: "y" hdf5_data_param { source: "files.txt" batch_size: 1 }', "a.h5: .*'y'"),
        ('type: "HDF5Data" top: "y" hdf5_data_param { source: "gone" batch_size: 1 }', "gone: No such file"),
        ('type: "Python" top: "y" python_param { module: "gone" layer: "A" }', "no module 'gone'"),
        ('type: "Python" top: "y" python_param { module: "python_layers" layer: "NotALayer" }', "no subclass of caffe.Layer"),
    ],
)  # fmt: skip
def test_a_faulty_layer_gets_its_file_line_and_cause(layer, cause, monkeypatch):
    monkeypatch.syspath_prepend(pycaffe_data.SUPPORT)
    pycaffe_data.write_all()
    Path("net").write_text(f'{INPUT}layer {{ name: "it" {layer} }}')
    with pytest.raises(VtlError, match=f"^net:2: layer 'it': .*{cause}"):
        oracle.caffe.Net("net", oracle.caffe.TRAIN)


def test_a_label_outside_the_classes_is_refused_when_it_comes():
    Path("net").write_text(
        INPUT + 'layer { name: "it" type: "HingeLoss" bottom: "x" bottom: "label" }'
    )
    net = oracle.caffe.Net("net", oracle.caffe.TRAIN)
    net.blobs["label"].data[0] = 48
    with pytest.raises(VtlError, match=r"net:2: layer 'it': got the label 48, .* 0 to 47"):
        net.forward()


def test_a_seed_repeats_the_fillers_and_dropout_and_nothing_else_does():
    Path("net").write_text(
        'layer { type: "DummyData" top: "x" dummy_data_param { shape { dim: 99 } data_filler { type: "uniform" } } }'
        'layer { type: "Dropout" bottom: "x" top: "y" }'
    )
    draws = []
    for seed in (1, 1, None):
        if seed:
            oracle.caffe.set_random_seed(seed)
        net = oracle.caffe.Net("net", oracle.caffe.TRAIN)
        draws += [net.forward()["y"].tolist() for _ in range(2)]
    assert draws[:2] == draws[2:4]
    assert len(set(map(tuple, draws))) == 4


def test_a_drawing_has_the_layers_of_one_phase_and_keeps_names_as_text():
    n, layers = oracle.caffe.NetSpec(), oracle.caffe.layers
    n.x = layers.Input(shape={"dim": [1]})
    n['a"b'] = layers.Pooling(n.x, kernel_size=3)
    n.late = layers.ReLU(n.x, include={"phase": oracle.caffe.TEST})
    oracle.caffe.draw.draw_net_to_file(n.to_proto(), "net.raw", phase=oracle.caffe.TRAIN)
    assert Path("net.raw").read_text().splitlines()[5:] == [
        r'layer1 [shape=box, label="a\"b\n(Pooling)\nkernel_size: 3"]',
        '"x " -> layer1',
        r'layer1 -> "a\"b "',
        "}",
    ]
