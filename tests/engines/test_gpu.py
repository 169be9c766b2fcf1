"""The GPU's fast paths against the CPU path, which the other tests hold to Caffe."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.utils import counters

from tests.support import nets
from vtl.engines.choice import torch_engine
from vtl.engines.torch.data.feed import Share
from vtl.engines.torch.data.pictures import PictureFeed
from vtl.engines.torch.data.reader import Reader
from vtl.engines.torch.data.sources import DatabaseSource
from vtl.engines.torch.layers.convolution import _space_to_depth
from vtl.engines.torch.optimizers import Optimizer
from vtl.engines.torch.parameters import Learnable
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import parse_net

COMMON_LAYERS = """
layer { name: "lrn" type: "LRN" bottom: "pool" top: "lrn" }
layer { name: "norm" type: "BatchNorm" bottom: "lrn" top: "lrn" }
layer { name: "scale" type: "Scale" bottom: "lrn" top: "lrn" scale_param { bias_term: true } }
layer { name: "sum" type: "Eltwise" bottom: "pool" bottom: "lrn" top: "pool" }
"""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "pad"),
    [(227, 11, 4, 0), (116, 7, 3, 0), (64, 7, 2, 3), (30, 4, 4, 0)],
)
def test_space_to_depth_is_the_same_convolution(side, kernel, stride, pad):
    torch.manual_seed(0)
    x, weights, bias = (
        torch.randn(2, 3, side, side),
        torch.randn(5, 3, kernel, kernel),
        torch.randn(5),
    )
    folded = _space_to_depth(x, weights, bias, stride, (pad, pad))
    assert nets.distance(folded.numpy(), F.conv2d(x, weights, bias, stride, pad).numpy()) < 1e-5


def test_the_gpu_way_of_cropping_and_reading_equals_the_cpu_way():
    nets.write_database(side=17)
    layer = parse_net(nets.small_net("crop_size: 13 mirror: true"), Path("net")).message.layer[0]
    feeds = [
        PictureFeed(
            layer.top,
            Reader(DatabaseSource(layer), layer.transform_param, True, 1, workers, Share()),
            torch.device("cpu"),
        )
        for workers in (1, 3)
    ]
    for _, plain, parallel in zip(range(12), *(feed.batches(2) for feed in feeds), strict=False):
        assert torch.equal(feeds[0]._by_record(*plain), feeds[1]._by_gather(*parallel))
    for feed in feeds:
        feed.close()


@pytest.fixture
def was_compiled():
    """A failed compilation falls back to the plain step, so the weights alone cannot tell."""
    torch._dynamo.reset()
    counters.clear()
    return lambda: (
        0 < counters["frames"]["ok"] == counters["frames"]["total"]
        and counters["stats"]["unique_graphs"] > 0
    )


def test_a_compiled_step_equals_the_plain_one(cpu_torch, was_compiled, monkeypatch):
    # Tracing is the part that our code can break; generating C++ would take half a minute.
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    monkeypatch.setattr(PictureFeed, "_by_record", PictureFeed._by_gather)  # as on a GPU
    nets.write_database()
    nets.write_start()
    net = nets.small_net(extra=COMMON_LAYERS)
    plain = nets.trained(cpu_torch, net, steps=3)
    assert not was_compiled()
    nets.assert_same_weights(nets.trained(cpu_torch, net, steps=3, compile=True), plain)
    assert was_compiled()


@pytest.mark.parametrize("rule", ["SGD", "Adam"])
def test_the_update_compiles_as_one_graph(rule):
    moved = []
    for wrap in (lambda x: x, partial(torch.compile, backend="aot_eager", fullgraph=True)):
        blob = Learnable(torch.ones(3), None, fixed=False)
        solver = pb.SolverParameter(type=rule, momentum=0.9, weight_decay=0.1, clip_gradients=1)
        optimizer = Optimizer(solver, [blob], torch.device("cpu"))
        optimizer.set_rate(0.5, 0)
        wrap(optimizer.apply)([torch.arange(3.0)])
        moved.append((1 - blob.tensor).tolist())
    assert min(moved[0]) > 0
    assert moved[1] == pytest.approx(moved[0], rel=1e-5)


def test_a_run_goes_on_when_compiling_fails(cpu_torch, was_compiled, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=lambda *_: 1 / 0))
    nets.write_database()
    nets.write_start()
    plain = nets.trained(cpu_torch, nets.small_net(), steps=3)
    nets.assert_same_weights(
        nets.trained(cpu_torch, nets.small_net(), steps=3, compile=True), plain
    )
    assert not was_compiled()


@needs_gpu
@pytest.mark.parametrize(
    ("solver", "options", "within"),
    [
        (nets.SGD, {}, 1e-4),
        (nets.SGD + ' iter_size: 2 clip_gradients: 1 type: "Adam"', {}, 1e-4),
        (nets.SGD, {"compile": True}, 1e-4),
        (nets.SGD, {"compile": True, "precision": "bf16"}, 0.2),
    ],
)
def test_gpu_training_follows_the_cpu(
    cpu_torch, monkeypatch, was_compiled, solver, options, within
):
    monkeypatch.setattr("vtl.engines.torch.engine.TF32", False)  # its rounding would hide a fault
    nets.write_database(side=17)
    nets.write_start()
    net, solver = (
        nets.small_net("crop_size: 13 mirror: true"),
        solver + " test_iter: 2 test_interval: 7",
    )
    gpu = torch_engine(use_gpu=True)
    assert gpu.gpu
    nets.assert_same_weights(
        nets.trained(gpu, net, solver, **options), nets.trained(cpu_torch, net, solver), within
    )
    assert was_compiled() == options.get("compile", False)


@needs_gpu
def test_a_replayed_graph_draws_new_dropout_masks():
    nets.write_database(count=6)
    nets.write_start()
    lines = []
    solver = 'lr_policy: "fixed" base_lr: 0 display: 1'
    nets.trained(
        torch_engine(use_gpu=True), nets.small_net(extra=nets.DROPOUT), solver, log=lines.append
    )
    losses = [line.rpartition(" ")[2] for line in lines if "), loss" in line]
    assert len(np.unique(losses)) == 20
