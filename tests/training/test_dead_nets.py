"""Nets are killed here by explicit edits, and healthy ones are made to look as dead as they can."""

import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import runs
from tests.support.runs import FROZEN, MIXED, SCRATCH, SOURCE
from vtl import workspace
from vtl.formats.database import Writer
from vtl.formats.log import loss_curves
from vtl.formats.records import to_datum
from vtl.formats.weights import snapshot_iterations, view_weights, write_weights
from vtl.training import dead_nets
from vtl.training.results import collect

TORCH = ("--engine", "torch", "--device", "cpu")
DEAD = "gives every input the same scores"


def set_filler(name, layer, filler, text):
    pattern = rf'(?s)(name: "{layer}".*?{filler} )\{{.*?\}}'
    runs.edit(workspace.prototxt(name).train_val, pattern, rf"\1{{ {text} }}", count=1)


def switch_off(name, layer):
    set_filler(name, layer, "bias_filler", 'type: "constant" value: -100')


def kill_weights(path, layer):
    weights = {name: [x.copy() for x in blobs] for name, blobs in view_weights(path).items()}
    weights[layer][1][...] = -1e4
    write_weights(path, weights)


def test_a_dead_layer_is_named_and_training_stops_early(vtl, prepared, engine):
    layer = {"caffe": "conv2", "torch": "fc7"}[engine.name]
    runs.slim(SCRATCH, 100_000, snapshot=25)
    switch_off(SCRATCH, layer)
    command = ("train", SCRATCH, "--engine", engine.name, "--device", "cpu")
    said = vtl(*command, fails=f"every unit of '{layer}' is off").err
    assert "stopped at 50)" in said and "base_lr" in said
    model = workspace.model(SCRATCH)
    assert not model.weights.exists() and not model.metrics.exists()
    log = model.log.read_text()
    vtl(*command, fails=f"every unit of '{layer}' is off")
    assert model.log.read_text() == log


def test_zero_fillers_are_found_though_the_solver_asks_for_no_snapshot(vtl, prepared):
    runs.slim(SCRATCH, 250, snapshot=0)
    for filler in ("weight_filler", "bias_filler"):
        set_filler(SCRATCH, "conv1", filler, 'type: "constant"')
    assert "stopped at 50)" in vtl("train", SCRATCH, *TORCH, fails="'conv1' is off").err
    assert f"models/{SCRATCH}  it {DEAD}" in vtl("diff").out
    vtl("report")
    assert DEAD in Path("report.html").read_text() and not collect()
    vtl("train", FROZEN, "--weights", SCRATCH, *TORCH, fails="a dead net is no starting point")


def test_too_high_a_rate_leaves_the_earlier_model_in_place(vtl, trained):
    model, solver = workspace.model(SOURCE), workspace.prototxt(SOURCE).solver
    weights, metrics, good = model.weights.read_bytes(), runs.stored(SOURCE), solver.read_text()
    runs.edit(solver, r"base_lr: .*", "base_lr: 3")
    solver.write_text(re.sub(r"clip_gradients: .*", "", solver.read_text()) + "clip_gradients: 35")
    assert "The earlier model stays" in vtl("train", SOURCE, *TORCH, fails=DEAD).err
    assert (model.weights.read_bytes(), runs.stored(SOURCE)) == (weights, metrics)
    solver.write_text(good)
    assert "is done already" in vtl("train", SOURCE, *TORCH).err


def test_a_short_run_is_judged_at_its_end(vtl, prepared):
    runs.slim(SOURCE, 3)
    runs.slim(FROZEN, 3)
    switch_off(SOURCE, "fc6")
    vtl("train", FROZEN, *TORCH, "--yes", fails="every unit of 'fc6' is off")
    assert not workspace.model(SOURCE).weights.exists()
    assert not workspace.model(FROZEN).run.exists()


@pytest.fixture
def dead_from_before(vtl, prepared, monkeypatch):
    """Dead models, finished and scored as a release that did not look for them left them."""
    with monkeypatch.context() as before:
        before.setattr(dead_nets, "examine", lambda *_: None)
        before.setattr(dead_nets.health, "cause_of_death", lambda _: None)
        for name in (SOURCE, SCRATCH):
            runs.slim(name, 3)
            switch_off(name, "fc7")
            vtl("train", name, *TORCH)
    runs.slim(FROZEN, 3)


def test_a_dead_model_of_an_earlier_release_is_no_figure_and_no_start(vtl, dead_from_before):
    assert not collect()
    assert len(re.findall(DEAD, vtl("diff").out)) == 2
    vtl("report", SCRATCH, fails=DEAD)
    vtl("train", FROZEN, *TORCH, fails="a dead net is no starting point")
    shutil.copy(workspace.model(SOURCE).weights, "lone.caffemodel")
    vtl("train", FROZEN, *TORCH, "--weights", "lone.caffemodel", fails="'fc7' is off")
    vtl("eval", SCRATCH, *TORCH, fails="'fc7' is off")
    vtl("train", SOURCE, *TORCH, fails="'fc7' is off")


def test_the_live_layers_of_a_weights_file_may_be_used(vtl, trained, engine):
    shutil.copy(workspace.model(SOURCE).weights, start := Path("start.caffemodel"))
    kill_weights(start, "fc7")
    runs.slim(FROZEN, 3)
    command = ("train", FROZEN, "--engine", engine.name, "--device", "cpu", "--weights", start)
    vtl(*command, fails="start.caffemodel: a dead net is no starting point")
    vtl(*command, "--reinit", "fc7")


def test_a_sweep_names_a_dead_net_and_goes_on(vtl, prepared, caffe):
    for name in (SOURCE, MIXED, SCRATCH):
        runs.slim(name, 3)
    switch_off(SOURCE, "conv1")
    result = vtl("reproduce", MIXED, SCRATCH, "--engine", "caffe", fails="2 of 3 runs failed")
    assert re.search(rf"  {SOURCE}: .*'conv1' is off", result.err)
    assert f"{MIXED}: needs {SOURCE}" in result.err and list(collect()) == [SCRATCH]


def test_a_net_on_its_plateau_is_left_to_train(vtl, prepared):
    """Its signal is so faint that the loss stays at ln 2, and the scores hardly differ."""
    files = runs.slim(SOURCE, 100, snapshot=0, base_lr=1e-6)
    set_filler(SOURCE, "conv1", "weight_filler", 'type: "gaussian" std: 1e-4')
    set_filler(SOURCE, "fc8_stills", "weight_filler", 'type: "gaussian" std: 0.002')
    runs.edit(files.solver, r"snapshot_prefix: .*", 'snapshot_prefix: "own"')
    vtl("train", SOURCE, *TORCH)
    losses = loss_curves(workspace.model(SOURCE).log)[0].values()
    assert list(losses) == pytest.approx([math.log(2)] * 21, abs=0.005)
    assert json.loads(workspace.model(SOURCE).health.read_text()) == {"dead": None}
    assert snapshot_iterations(Path("own")) == [100]


def test_a_classifier_that_starts_at_zero_is_not_dead(vtl, prepared):
    runs.slim(SOURCE, 1)
    set_filler(SOURCE, "fc8_stills", "weight_filler", 'type: "constant"')
    vtl("train", SOURCE, *TORCH)
    assert SOURCE in collect()


def own_net(labels, loss, bias):
    """A net whose one hidden unit fires only for bright pictures, of which every 200th is one."""
    noise = np.random.default_rng(0)
    with Writer(Path("own_lmdb")) as writer:
        for index in range(600):
            is_bright = index % 200 == 199
            picture = noise.integers(0, 20, (4, 4, 3), np.uint8) + np.uint8(200 * is_bright)
            datum = to_datum(picture, jpeg=False)
            datum.label = labels[is_bright]
            writer.put([(b"%04d" % index, datum.SerializeToString())])
    Path("own_solver.prototxt").write_text(f"""
        max_iter: 75 base_lr: 1e-4 lr_policy: "fixed" display: 25 solver_mode: CPU random_seed: 1
        net_param {{
          layer {{ name: "data" type: "Data" top: "data" top: "label"
                  transform_param {{ scale: 0.01 }}
                  data_param {{ source: "own_lmdb" batch_size: 8 backend: LMDB }} }}
          layer {{ name: "hidden" type: "InnerProduct" bottom: "data" top: "hidden"
                  inner_product_param {{ num_output: 1 weight_filler {{ value: 0.02 }}
                                        bias_filler {{ value: {bias} }} }} }}
          layer {{ name: "relu" type: "ReLU" bottom: "hidden" top: "hidden" }}
          layer {{ name: "out" type: "InnerProduct" bottom: "hidden" top: "out"
                  inner_product_param {{ num_output: {2 if "Softmax" in loss else 1}
                                        weight_filler {{ type: "xavier" }} }} }}
          layer {{ name: "loss" type: "{loss}" bottom: "out" bottom: "label" top: "loss" }}
        }}""")
    return "own_solver.prototxt"


def test_a_net_that_responds_only_to_a_rare_class_is_alive(vtl):
    vtl("train", own_net((0, 1), "SoftmaxWithLoss", bias=-1), *TORCH)
    assert json.loads(workspace.model("own").health.read_text()) == {"dead": None}


def test_a_users_dead_classifier_is_stopped_except_by_caffes_own_command(vtl):
    solver = own_net((0, 1), "SoftmaxWithLoss", bias=-100)
    vtl("train", solver, *TORCH, fails="every unit of 'hidden' is off")
    assert "Optimization Done" in vtl("caffe", "train", "-solver", solver).err


def test_pictures_of_one_class_prove_nothing_either_way(vtl):
    vtl("train", own_net((1, 1), "SoftmaxWithLoss", bias=-100), *TORCH)
    assert not workspace.model("own").health.exists()


def test_a_regression_may_give_one_value(vtl):
    vtl("train", own_net((3, 7), "EuclideanLoss", bias=-100), *TORCH)
    assert workspace.model("own").weights.exists()
