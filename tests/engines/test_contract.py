"""What both engines must do, and do alike."""

import copy
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import nets, runs
from tests.support.nets import read_weights
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats import log
from vtl.formats.deploy import input_layer, with_input
from vtl.formats.prototxt import parse_net
from vtl.formats.weights import snapshot_iterations, view_state, write_weights
from vtl.zoo import generate
from vtl.zoo.experiment import parse

MOMENTUM = "momentum: 0.9 weight_decay: 0.01 "
SOLVERS = {
    "multistep": nets.SGD,
    "step nesterov": MOMENTUM + 'type: "Nesterov" lr_policy: "step" gamma: 0.5 stepsize: 7',
    "fixed adam": MOMENTUM + 'type: "Adam" lr_policy: "fixed" base_lr: 0.002 momentum2: 0.99',
    "exp l1": MOMENTUM + 'lr_policy: "exp" gamma: 0.9 regularization_type: "L1"',
    "inv clipped": MOMENTUM + 'lr_policy: "inv" gamma: 0.1 power: 0.75 clip_gradients: 0.5',
    "poly iter_size": MOMENTUM + 'lr_policy: "poly" power: 2 iter_size: 3 clip_gradients: 4',
    "sigmoid": MOMENTUM + 'solver_type: NESTEROV lr_policy: "sigmoid" gamma: 0.5 stepsize: 10',
}
BRANCHES = """
layer { name: "norm" type: "BatchNorm" bottom: "pool" top: "normed" }
layer { name: "a" type: "InnerProduct" bottom: "normed" top: "a" param { name: "twin" lr_mult: 3 }
  inner_product_param { num_output: 3 weight_filler { value: 0.1 } } }
layer { name: "b" type: "InnerProduct" bottom: "pool" top: "b" param { name: "twin" }
  propagate_down: false inner_product_param { num_output: 3 } }
layer { name: "both" type: "Eltwise" bottom: "a" bottom: "b" top: "both" }
layer { name: "aux" type: "SoftmaxWithLoss" bottom: "both" bottom: "label" top: "aux"
  loss_weight: 0.3 include { phase: TRAIN } loss_param { ignore_label: 1 } }
"""


@pytest.fixture(autouse=True)
def start():
    nets.write_database()
    return nets.write_start()


@pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)
def test_weights_match_after_twenty_steps(caffe_engine, cpu_torch, solver, start):
    theirs = nets.trained(caffe_engine, nets.small_net(), solver)
    nets.assert_same_weights(nets.trained(cpu_torch, nets.small_net(), solver), theirs)
    assert nets.distance(theirs["conv"][0], start["conv"][0]) > 0.01


def test_shared_weights_statistics_and_loss_weights_match(caffe_engine, cpu_torch):
    net = nets.small_net(extra=BRANCHES)
    theirs = nets.trained(caffe_engine, net)
    their_state = copy.deepcopy(view_state(Path("run_iter_20.solverstate")))
    nets.assert_same_weights(nets.trained(cpu_torch, net), theirs)
    state = view_state(Path("run_iter_20.solverstate"))
    assert (
        (state.iteration, state.rate_step)
        == (their_state.iteration, their_state.rate_step)
        == (20, 1)
    )
    assert [x.shape for x in state.history] == [x.shape for x in their_state.history]


def test_a_net_of_the_paper_matches_after_twenty_steps(caffe_engine, cpu_torch):
    nets.write_database(count=7, side=28, path="small")
    net = next(
        iter(generate.render_experiment(parse("yahoo_2conv_32"), generate.Length()).values())
    )
    for old, new in {
        r"data/\S+_lmdb": "small",
        r"data/\S+/mean": "mean",
        "mirror: true": "",
        r"batch_size: \d+": "batch_size: 4",
        "ratio: 0.5": "ratio: 0",
    }.items():
        net = re.sub(old, new, net)
    nets.trained(
        cpu_torch,
        net,
        steps=1,
        prefix="first",
        weights=None,
        solver='lr_policy: "fixed" base_lr: 0',
    )
    options = {"solver": nets.SGD + " base_lr: 0.001", "weights": Path("first_iter_1.caffemodel")}
    nets.assert_same_weights(
        nets.trained(cpu_torch, net, **options), nets.trained(caffe_engine, net, **options)
    )


def test_encoded_records_match(caffe_engine, cpu_torch):
    nets.write_database(jpeg=True)
    nets.assert_same_weights(
        nets.trained(cpu_torch, nets.small_net()), nets.trained(caffe_engine, nets.small_net())
    )


def test_frozen_blobs_do_not_move(engine, start):
    net = re.sub(r"lr_mult: \d", "lr_mult: 0", nets.small_net())
    weights = nets.trained(engine, net)
    nets.assert_same_weights({"conv": weights["conv"]}, {"conv": start["conv"]}, within=0)
    assert nets.distance(weights["fc"][0], start["fc"][0]) > 0.01


@pytest.mark.parametrize("solver", [nets.SGD, SOLVERS["fixed adam"]], ids=["sgd", "adam"])
def test_each_engine_resumes_the_others_snapshot(caffe_engine, cpu_torch, solver):
    nets.write_database(count=6, path="db6")  # one batch, as stock Caffe restarts its data
    net = nets.small_net().replace('"db"', '"db6"')
    for first, second in ((caffe_engine, cpu_torch), (cpu_torch, caffe_engine)):
        unbroken = nets.trained(first, net, solver + " snapshot: 14")
        resumed = nets.trained(
            second, net, solver, prefix="on", snapshot=Path("run_iter_14.solverstate")
        )
        nets.assert_same_weights(resumed, unbroken)


def test_a_stop_leaves_a_snapshot(engine):
    training = nets.training(nets.small_net(), nets.SGD + " display: 1", steps=10**7)
    training.log = lambda line: "Iteration 3," in line and training.stop.set()
    engine.train(training)
    (iteration,) = snapshot_iterations(Path("run"))
    assert 3 < iteration < 10**7
    assert view_state(Path(f"run_iter_{iteration}.solverstate")).iteration == iteration


def test_the_logs_say_the_same(caffe_engine, cpu_torch):
    accuracy = 'layer { name: "right" type: "Accuracy" bottom: "fc" bottom: "label" top: "right" include { phase: TEST } }'
    solver, said = nets.SGD + " display: 5 average_loss: 3 test_iter: 2 test_interval: 10", []
    for engine in (caffe_engine, cpu_torch):
        lines = []
        nets.trained(engine, nets.small_net() + accuracy, solver, log=lines.append)
        Path("log").write_text("".join(lines))
        assert all(
            re.match(r"I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] ", x) for x in lines[-10:]
        )
        figures = re.findall(r"(?:net output #\d: \w+|, lr) = (\S+)", "".join(lines))
        train, test = log.loss_curves(Path("log"))
        assert (list(train), list(test)) == ([0, 5, 10, 15, 20], [0, 10, 20])
        said.append([*map(float, figures), *train.values(), *test.values()])
    assert said[1] == pytest.approx(said[0], rel=1e-3)


def test_scores_and_shapes(engine, start):
    net = parse_net(nets.small_net(), Path("net"))
    softmax = 'layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }'
    body = with_input(net, net.layers[:-1], {"data": (1, 3, 13, 13)})
    deploy = parse_net(f"{body.text}\n{softmax}", Path("deploy"))
    assert engine.shapes(deploy).parameters == {"conv": [(4, 3, 5, 5), (4,)], "fc": [(3, 36), (3,)]}
    assert engine.shapes(deploy).blobs["pool"] == (1, 4, 3, 3)
    start["conv"][0][:] = 0
    write_weights(Path("flat.caffemodel"), start)
    logits = start["fc"][0] @ np.maximum(start["conv"][1], 0).repeat(9) + start["fc"][1]
    with engine.scorer(deploy, Path("flat.caffemodel")) as score:
        for count in (5, 1):
            expected = np.tile(np.exp(logits) / np.exp(logits).sum(), (count, 1))
            assert score(np.ones((count, 3, 13, 13), np.float32)) == pytest.approx(
                expected, abs=1e-6
            )


def test_a_product_with_coefficients_is_refused(engine):
    product = 'layer { name: "p" type: "Eltwise" bottom: "a" bottom: "a" top: "p" eltwise_param { operation: PROD coeff: 1 coeff: 2 } }'
    with pytest.raises(VtlError, match=r"layer 'p'.*coeff"):
        engine.shapes(parse_net(f"{input_layer({'a': (1, 2)})}\n{product}", Path("net")))


def test_a_miswired_layer_is_named_by_line(engine):
    text = nets.small_net().replace('bottom: "pool" top: "fc"', 'bottom: "poool" top: "fc"')
    net = parse_net(text, Path("net"))
    line = text.partition('layer { name: "fc"')[0].count("\n") + 1
    with pytest.raises(VtlError, match=f"net:{line}: layer 'fc'.*poool"):
        engine.shapes(
            with_input(net, net.in_phase(pb.TRAIN), {"data": (2, 3, 13, 13), "label": (2,)})
        )


@pytest.mark.parametrize(
    "filler",
    [
        'type: "xavier"',
        'type: "msra" variance_norm: FAN_OUT',
        'type: "gaussian" mean: 1 std: 2 sparse: 20',
        'type: "uniform" min: -1 max: 3',
        'type: "positive_unitball"',
    ],
)
def test_fillers_draw_alike(caffe_engine, cpu_torch, filler):
    wide = f'layer {{ name: "wide" type: "Convolution" bottom: "data" top: "wide" convolution_param {{ num_output: 100 kernel_size: 13 weight_filler {{ {filler} }} }} }}'
    ours, theirs = (
        nets.trained(x, nets.small_net(extra=wide), 'lr_policy: "fixed" base_lr: 0', 1)["wide"][0]
        for x in (cpu_torch, caffe_engine)
    )
    assert ours.std() == pytest.approx(theirs.std(), rel=0.05)
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.05 * float(theirs.std()))


def test_two_processes_match_one(vtl):
    Path("net.prototxt").write_text(nets.small_net("crop_size: 13 mirror: true", BRANCHES))
    nets.write_database(side=16)
    for name in ("one", "two"):
        Path(f"{name}_solver.prototxt").write_text(
            f'net: "net.prototxt" base_lr: 0.02 max_iter: 20 iter_size: 2 display: 5 {nets.SGD}'
        )
    options = [
        "--weights",
        "start.caffemodel",
        "--reinit",
        "norm,a,b",
        "--engine",
        "torch",
        "--device",
        "cpu",
    ]
    vtl("train", "one_solver.prototxt", *options)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    Path("counting_threads.py").write_text(
        "import atexit, glob, runpy\n"
        "atexit.register(lambda: print('at exit:', *(open(x).read() for x in glob.glob('/proc/self/task/*/comm'))))\n"
        "runpy.run_module('vtl')"
    )
    done = subprocess.run(
        [*torchrun, "counting_threads.py", "train", "two_solver.prototxt", *options],
        capture_output=True,
        text=True,
        env=environment,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("at exit:") == 2
    assert "gloo" not in done.stdout  # a thread left running may abort the exit
    assert runs.stored("two", "run.json")["done"]
    nets.assert_same_weights(
        *(read_weights(Path(f"models/{x}/weights.caffemodel")) for x in ("two", "one"))
    )
