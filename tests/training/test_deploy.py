"""The deploy net scores as the net was meant to, or nothing is scored."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import media, own_nets, real_caffe, runs
from tests.support.own_nets import LOSS, TORCH, data, dense, predicted
from vtl import workspace
from vtl.formats.prototxt import read_net
from vtl.formats.scores import read_scores

MODEL = workspace.model("own")
ACCURACY = 'layer { name: "a" type: "Accuracy" bottom: "%s" bottom: "label" top: "a" include { phase: TEST } }'
pytestmark = pytest.mark.usefixtures("prepared")


def second_loss(extra=""):
    return f'layer {{ name: "l2" type: "SoftmaxWithLoss" bottom: "aux" bottom: "label" top: "l2" {extra} }}'


def deployed():
    return [(x.type, *x.bottom) for x in read_net(MODEL.deploy).message.layer][1:]


def assert_scores_are_caffes(caffe, blob, activation=lambda x: x):
    task = {"do": "forward", "net": MODEL.train_val, "weights": MODEL.weights, "batches": 2}
    (theirs,) = real_caffe.ask(caffe, task | {"blobs": [blob]})
    ids = np.array([key.id for key, _, _ in media.records("data/clips_32/test_lmdb")])
    frames = activation(theirs[blob][: len(ids)])[:, :3]
    for video in read_scores(MODEL.scores):
        assert video.scores == pytest.approx(frames[ids == video.id].mean(0), abs=2e-3)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


@pytest.mark.parametrize(
    "setting", ["batch_norm_param { use_global_stats: false }", "phase: TRAIN"]
)
def test_a_score_never_depends_on_the_rest_of_its_batch(vtl, setting):
    norm = f'layer {{ name: "bn" type: "BatchNorm" bottom: "data" top: "bn" {setting} }}'
    vtl("train", own_nets.write(norm, dense("fc", "bn"), LOSS), *TORCH)
    together = predicted(vtl, "videos/test")
    assert predicted(vtl, "videos/test/red")[0] == pytest.approx(together[4], abs=1e-5)
    assert np.argmax(together, 1).tolist() == [0, 0, 1, 1, 2, 2]
    assert "false" not in MODEL.deploy.read_text() and "TRAIN" not in MODEL.deploy.read_text()


def test_the_header_states_the_preprocessing(vtl):
    vtl("train", own_nets.write(), *TORCH)
    assert (
        "# Input: BGR pixels, 0-255, at 32x32; then less 100; then times 0.004."
        in MODEL.deploy.read_text()
    )
    vtl("generate", "ccv_5conv_ilsvrc_fc")
    header = workspace.prototxt("ccv_5conv_ilsvrc_fc").deploy.read_text()
    assert "at 256x256; then less the mean image; then cropped to the central 227x227." in header


@pytest.mark.parametrize("weight", ["", "loss_weight: 2"])
def test_two_heads_are_refused_until_an_accuracy_names_one(vtl, weight):
    layers = (dense("fc"), LOSS, dense("aux"), second_loss(weight))
    vtl("train", own_nets.write(*layers), *TORCH, fails="unclear which blob holds the scores")
    vtl("train", own_nets.write(*layers, ACCURACY % "fc"), *TORCH)
    assert deployed()[-1] == ("Softmax", "fc")


@pytest.mark.parametrize(
    "other",
    [
        [dense("aux"), second_loss("loss_weight: 0.3")],
        [dense("aux", extra="include { phase: TRAIN }"), second_loss("include { phase: TRAIN }")],
        [
            dense("copy", "fc", 3072),
            'layer { name: "e" type: "EuclideanLoss" bottom: "copy" bottom: "data" top: "e" loss_weight: 2 }',
        ],
    ],
    ids=["auxiliary", "training only", "reconstruction"],
)
def test_a_loss_that_only_helps_training_does_not_take_the_head(vtl, other):
    vtl("train", own_nets.write(dense("fc"), LOSS, *other), *TORCH)
    assert deployed() == [("InnerProduct", "data"), ("Softmax", "fc")]


def test_probabilities_get_no_second_softmax(vtl, caffe):
    layers = (
        dense("fc"),
        'layer { name: "p" type: "Softmax" bottom: "fc" top: "p" }',
        'layer { name: "loss" type: "MultinomialLogisticLoss" bottom: "p" bottom: "label" top: "loss" }',
    )
    vtl("train", own_nets.write(*layers), "--engine", "caffe")
    assert_scores_are_caffes(caffe, "p")


def test_a_net_needs_no_background_unit_unless_a_video_has_no_label(vtl):
    vtl("train", own_nets.write(dense("fc", units=3), LOSS), *TORCH)
    assert np.sum(predicted(vtl, "videos/test"), 1) == pytest.approx(1)
    rows = [f"{x},{x.parent.name},{x.parts[1]}" for x in sorted(Path("videos").rglob("*.mp4"))]
    rows[-1] = rows[-1].replace(",red,", ",,")
    Path("list.csv").write_text("\n".join(["path,labels,split", *rows]))
    vtl("prepare", "videos", "clips", "list.csv", "--size", 32)
    vtl(
        "train",
        "own_solver.prototxt",
        *TORCH,
        fails="has 3 outputs, and data/clips_32 has 4 labels",
    )


def test_the_solvers_test_stage_is_the_one_that_scores(vtl):
    double = 'layer { name: "x2" type: "Power" bottom: "fc" top: "fc" power_param { scale: 2 } include { stage: "s" } }'
    solver = 'train_state { stage: "s" } test_state { stage: "s" } test_iter: 1 test_interval: 100'
    vtl("train", own_nets.write(dense("fc"), double, LOSS, solver=solver), *TORCH)
    assert [layer.message.type for layer in read_net(MODEL.deploy).in_phase(1)][2] == "Power"


def test_settings_that_caffe_ignores_are_ignored_in_scoring_too(vtl, caffe, engine):
    ignored = "scale: 0.004 mean_value: 100 force_gray: true"  # grey applies only to JPEG records
    old_place = [
        data(x, ignored).replace("backend:", "scale: 9 crop_size: 8 backend:")
        for x in ("TRAIN", "TEST")
    ]
    vtl("train", own_nets.write(*old_place, dense("fc"), LOSS, fed=False), "--engine", engine.name)
    assert_scores_are_caffes(caffe, "fc", softmax)


def test_a_grey_net_on_jpeg_records_scores_grey_pictures(vtl, caffe):
    vtl("prepare", "videos", "clips", "videos", "--size", 32, "--jpeg")
    grey = [data(x, "scale: 0.004 force_gray: true") for x in ("TRAIN", "TEST")]
    vtl("train", own_nets.write(*grey, dense("fc"), LOSS, fed=False), *TORCH)
    assert_scores_are_caffes(caffe, "fc", softmax)
    assert predicted(vtl, "videos/test")[0] == pytest.approx(
        read_scores(MODEL.scores)[0].scores, abs=1e-5
    )


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        ("mean_value: 100", "its scale or mean is not that of the TRAIN phase"),
        ("scale: 0.004 mean_value: 10", "its scale or mean is not that of the TRAIN phase"),
        ("scale: 0.004 mean_value: 100 crop_size: 28", "layer 'fc' cannot take its weights"),
    ],
)
def test_a_test_phase_that_sees_other_pixels_is_refused_at_once(vtl, transform, cause):
    layers = (data("TRAIN"), data("TEST", transform), dense("fc"), LOSS)
    vtl("train", own_nets.write(*layers, fed=False), *TORCH, fails=cause)
    assert not MODEL.path.exists()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("own_solver", "base_lr: 0.001", ""),
        ("own", 'top: "fc"', 'top: "fc" param { lr_mult: 0 } param { lr_mult: 0 }'),
        ("own", 'top: "loss"', 'top: "loss" loss_weight: 0'),
    ],
)
def test_a_run_that_would_learn_nothing_fails(vtl, file, old, new):
    solver = own_nets.write()
    runs.edit(f"{file}.prototxt", old, new)
    vtl("train", solver, *TORCH, fails="would learn nothing")


def test_a_saturated_loss_that_recovers_is_no_divergence(vtl, engine):
    """The bias starts 200 on the wrong side, and comes back within the run."""
    layers = (
        dense("ip", units=3),
        'layer { name: "one" type: "InnerProduct" bottom: "data" top: "one" param { lr_mult: 0 } '
        "inner_product_param { num_output: 1 bias_filler { value: 200 } } }",
        'layer { name: "fc" type: "Concat" bottom: "ip" bottom: "one" top: "fc" }',
    )
    solver = own_nets.write(*layers, LOSS)
    runs.edit(solver, "max_iter: 20\nbase_lr: 0.001", "max_iter: 200\nbase_lr: 0.02")
    runs.edit(solver, "display: 5", "display: 1")
    vtl("train", solver, "--engine", engine.name)
    assert MODEL.log.read_text().count("loss = 87.336") > 4
    assert runs.stored("own")["map"] == 1
