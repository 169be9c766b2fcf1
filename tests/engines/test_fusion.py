"""Steps that the torch engine runs as one give what their layers give."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import nets
from vtl import caffe
from vtl.engines.interface import fastest_precision
from vtl.engines.torch.engine import load_net
from vtl.engines.torch.layers.kernels import HAS_ONEDNN
from vtl.errors import VtlError
from vtl.formats.deploy import input_layer
from vtl.formats.prototxt import parse_net
from vtl.formats.weights import write_weights
from vtl.zoo import backbones
from vtl.zoo.builder import Builder

WEIGHTS = Path("net.caffemodel")
PICTURES = np.float32(np.random.default_rng(0).normal(0, 1, (3, 3, 6, 6)))
NORM, GELU = "LayerNorm over channels", "GELU"


def imitations(source="data"):
    net = Builder(6, frozen=False)
    net.top = source
    net.conv("wide", 8, 3, pad=1)
    backbones._layer_norm(net, "norm", "")
    backbones._gelu(net, "out")
    return net.text()


def with_weights(engine, body, **given):
    net, rng = (
        parse_net(input_layer({"data": (1, 3, 6, 6)}) + body, Path("net")),
        np.random.default_rng(1),
    )
    weights = {
        name: [np.float32(rng.uniform(0.5 if name == "bn" else -1, 1, shape)) for shape in shapes]
        for name, shapes in engine.shapes(net).parameters.items()
    }
    write_weights(WEIGHTS, weights | given)
    return net


def kinds_if_right(cpu_torch, net, blob):
    """pycaffe's interface runs each layer alone, and is held to real Caffe elsewhere."""
    Path("net").write_text(net.text)
    by_layer = caffe.Net("net", caffe.TEST, weights=str(WEIGHTS))
    by_layer.blobs["data"].reshape(*PICTURES.shape)
    expected = by_layer.forward([blob], data=PICTURES)[blob].reshape(len(PICTURES), -1)
    with cpu_torch.scorer(net, WEIGHTS, blob) as score:
        assert nets.distance(score(PICTURES), expected) < 3e-5
    module = load_net(net, WEIGHTS, blob, torch.device("cpu"), "fp32" if HAS_ONEDNN else None)
    return [x.kind for x in module.graph.steps]


@pytest.mark.parametrize(
    ("old", "new", "mean", "blob", "fused"),
    [
        ("", "", -1 / 8, "out", [NORM, GELU]),
        ("norm", "any", -1 / 8, "out", [NORM, GELU]),
        ("k: 1e-06", "k: 0.3", -1 / 8, "out", [NORM, GELU]),
        ("", "", -1 / 7, "out", [GELU]),
        ("beta: 0.5", "beta: 0.51", -1 / 8, "out", [GELU]),
        ("shift: 1.43", "shift: 1.44", -1 / 8, "out", [NORM]),
        ("", "", -1 / 8, "norm_unit", []),
        ("", "", -1 / 8, "out_gate", [NORM]),
        ("$", 'layer { name: "s" type: "Eltwise" bottom: "norm_centred" bottom: "out" bottom: "out_bent" top: "s" }', -1 / 8, "s", []),
    ],
)  # fmt: skip
def test_only_true_imitations_are_fused(cpu_torch, old, new, mean, blob, fused):
    body = imitations() + new if old == "$" else imitations().replace(old, new)
    assert not old or body != imitations()
    (name,) = re.findall(r'name: "(\w+_minus_mean)"', body)
    net = with_weights(cpu_torch, body, **{name: [np.full((1, 8, 1, 1), mean, np.float32)]})
    kinds = kinds_if_right(cpu_torch, net, blob)
    assert [x for x in kinds if x in (NORM, GELU)] == fused


def test_fused_imitations_learn_as_in_caffe(caffe_engine, cpu_torch):
    nets.write_database()
    text = nets.small_net(extra=imitations("pool").replace("wide", "mid"))
    text = text.replace('"InnerProduct" bottom: "pool"', '"InnerProduct" bottom: "out"')
    start = nets.trained(cpu_torch, text, steps=1, prefix="start", weights=None)
    write_weights(Path("start.caffemodel"), start)
    with cpu_torch.solver(nets.training(text)) as solver:
        assert {NORM, GELU} <= {x.kind for x in solver._passes[0].net.graph.steps}
    ours, theirs = (nets.trained(x, text, steps=5) for x in (cpu_torch, caffe_engine))
    nets.assert_same_weights(ours, theirs)


RESIDUAL = """
layer { name: "a" type: "Convolution" bottom: "data" top: "a" convolution_param { num_output: 8 kernel_size: 1 } }
layer { name: "b" type: "Convolution" bottom: "a" top: "b"
  convolution_param { num_output: 8 kernel_size: 3 pad: 2 dilation: 2 group: 2 bias_term: false } }
layer { name: "bn" type: "BatchNorm" bottom: "b" top: "b" }
layer { name: "scale" type: "Scale" bottom: "b" top: "b" scale_param { bias_term: true } }
layer { name: "c" type: "Convolution" bottom: "a" top: "c" convolution_param { num_output: 8 kernel_size: 1 } }
layer { name: "sum" type: "Eltwise" bottom: "c" bottom: "b" top: "sum" }
layer { name: "relu" type: "ReLU" bottom: "sum" top: "sum" }
layer { name: "both" type: "Concat" bottom: "a" bottom: "sum" top: "both" }
layer { name: "fc" type: "InnerProduct" bottom: "both" top: "fc" inner_product_param { num_output: 9 } }
"""


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("", "", set()),
        ('top: "sum" }\nlayer { name: "both"', 'top: "sum" relu_param { negative_slope: 0.1 } }\nlayer { name: "both"', {"ReLU"}),
        ('bottom: "b" top: "sum"', 'bottom: "b" top: "sum" eltwise_param { coeff: 1 coeff: -1 }', {"Eltwise", "ReLU"}),
        ("scale_param {", "scale_param { axis: 2", {"Scale"}),
        ('bottom: "a" bottom: "sum"', 'bottom: "a" bottom: "b" bottom: "c" bottom: "sum"', {"Eltwise", "ReLU"}),
    ],
)  # fmt: skip
def test_a_product_takes_in_only_the_layers_that_it_can(cpu_torch, old, new, left):
    net = with_weights(cpu_torch, RESIDUAL.replace(old, new))
    kinds = kinds_if_right(cpu_torch, net, "fc")
    if HAS_ONEDNN:
        assert set(kinds) - {"Packed product", "Concat", "InnerProduct"} == left


def test_bf16_is_close_and_leaves_the_classifier_in_fp32(cpu_torch):
    if fastest_precision(cpu_torch) != "bf16":
        pytest.skip("this processor has no bf16")
    net = with_weights(cpu_torch, RESIDUAL)

    def score(blob, precision):
        with cpu_torch.scorer(net, WEIGHTS, blob, precision) as forward:
            return forward(PICTURES)

    assert 1e-4 < nets.distance(score("both", "bf16"), score("both", "fp32")) < 1e-2
    matrix, bias = nets.read_weights(WEIGHTS)["fc"]
    assert nets.distance(score("fc", "bf16"), score("both", "bf16") @ matrix.T + bias) < 1e-5


def test_a_precision_that_an_engine_lacks_is_refused(caffe_engine, cpu_torch):
    net = with_weights(cpu_torch, RESIDUAL)
    assert fastest_precision(caffe_engine) == "fp32"
    for engine, precision in ((caffe_engine, "bf16"), (cpu_torch, "int4")):
        with (
            pytest.raises(VtlError, match=f"not in {precision}"),
            engine.scorer(net, WEIGHTS, "fc", precision),
        ):
            pass


@pytest.mark.parametrize(
    "kind", ['"ReLU"', '"Python" python_param { module: "vtl_layers" layer: "GELU" }']
)
def test_a_fused_activation_does_not_hide_damaged_weights(cpu_torch, kind):
    activation = f'layer {{ name: "b" type: {kind} bottom: "a" top: "b" }}'
    net = with_weights(cpu_torch, RESIDUAL.splitlines()[1] + activation)
    weights = nets.read_weights(WEIGHTS)
    weights["a"][0][0, 0] = np.nan
    with cpu_torch.scorer(net, weights, "b") as score:
        assert np.isnan(score(PICTURES)).any()
