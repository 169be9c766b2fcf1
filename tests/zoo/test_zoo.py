import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support import nets, real_caffe, runs
from vtl import workspace
from vtl.formats.prototxt import read_net, read_solver
from vtl.formats.text import read_prototxt, written_by
from vtl.formats.weights import write_mean
from vtl.training.loading import load_spec
from vtl.training.spec import RunOptions
from vtl.zoo import generate, page, paper
from vtl.zoo.experiment import parse

# Into fc6, and millions of parameters with fc7 = 2048 and 1,000 classes, as Caffe 1.0 counts them.
SHAPES = {
    ("2conv", 256): ((128, 12, 12), 86.2), ("2conv", 128): ((128, 5, 5), 23.8),
    ("2conv", 64): ((64, 11, 11), 42.2), ("2conv", 32): ((128, 4, 4), 19.0),
    ("3conv", 256): ((320, 15, 15), 305.9), ("3conv", 128): ((320, 6, 6), 58.2),
    ("3conv", 64): ((120, 9, 9), 50.4), ("3conv", 32): ((120, 6, 6), 28.3),
    ("4conv", 256): ((192, 4, 4), 23.8), ("5conv", 256): ((256, 6, 6), 50.5),
}  # fmt: skip


def test_the_table_has_the_papers_experiments_and_figures():
    assert len(paper.EXPERIMENTS) == 66
    assert all(parse(x.name) == x for x in paper.EXPERIMENTS)
    assert Counter(x.table for x in paper.FIGURES) == {
        "I": 32,
        "II": 16,
        "III": 18,
        "IV": 44,
        "VI-C": 1,
    }
    known = {
        "ccv_5conv_ilsvrc_fc": 0.561,
        "ccv_5conv_ilsvrc_fc_plus_ilsvrc": 0.565,
        "med11_2conv_random_all": 0.62,
        "yahoo_2conv": 0.535,
        "ilsvrc_3conv_128": 0.39,
        "yahoo20k_2conv": 0.43,
    }
    assert {name: paper.headline(parse(name)).value for name in known} == known


def test_committed_files_are_what_the_generator_writes():
    for experiment in paper.EXPERIMENTS:
        for path, text in generate.render_experiment(experiment, generate.Length()).items():
            committed = read_prototxt(runs.ROOT / path)
            if written_by(committed) == written_by(text):  # else edited or resized by the user
                assert committed == text, f"run `vtl generate`: {path} is out of date"
    assert (runs.ROOT / "models/README.md").read_text() == page.zoo_page()


def test_caffe_loads_all_66_with_the_right_shapes(caffe):
    tasks = []
    for experiment in paper.EXPERIMENTS:
        # Constant fillers and small batches only save time and memory.
        for path, text in generate.render_experiment(experiment, generate.Length()).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(
                re.sub(
                    r"batch_size: \d+", "batch_size: 1", text.replace('"gaussian"', '"constant"')
                )
            )
        for data, split in ((experiment.train_data, "train"), (experiment.test_data, "test")):
            write_mean(data.mean, np.zeros((3, experiment.size, experiment.size), np.float32))
            nets.write_database(1, experiment.size, path=data.database(split))
        workspace.model(experiment.name).snapshots.mkdir(parents=True)
        files = workspace.prototxt(experiment.name)
        assert (
            read_net(files.train_val).unknown_field is read_net(files.deploy).unknown_field is None
        )
        assert not read_solver(files.solver).message.HasField("solver_mode")
        tasks.append({"do": "load", "solver": files.solver, "deploy": files.deploy})
    for experiment, found in zip(paper.EXPERIMENTS, real_caffe.ask(caffe, *tasks), strict=True):
        into_fc6, millions = SHAPES[experiment.net, experiment.size]
        assert tuple(found["into_fc6"]) == into_fc6
        assert found["fc7"] == (1024 if "yahoo" in experiment.name else 2048)
        assert found["scores"] == {"ilsvrc": 1000, "ccv": 21, "ccv4fps": 21, "med11": 16}.get(
            experiment.dataset, 10
        )
        assert experiment.dataset != "ilsvrc" or round(found["parameters"] / 1e6, 1) == millions
        assert (
            f"`{experiment.name}` | {experiment.net} | {experiment.size} | {found['parameters'] / 1e6:.1f}M"
            in (runs.ROOT / "models/README.md").read_text()
        )


@pytest.mark.parametrize(
    ("name", "iterations", "drops"),
    [
        ("ilsvrc_5conv", 450_000, [100_000, 200_000, 300_000, 400_000]),
        ("ccv_5conv_ilsvrc_fc", 31_250, [25_000, 28_125]),
        ("med11_2conv_yahoo_all_plus_yahoo", 62_500, [50_000, 56_250]),
        ("yahoo_2conv", 117_188, [93_751, 105_470]),
    ],
)
def test_schedules(vtl, name, iterations, drops):
    vtl("generate", name)
    solver = read_solver(workspace.prototxt(name).solver).message
    assert (solver.max_iter, solver.stepvalue) == (iterations, drops)
    assert (solver.base_lr, solver.momentum, solver.weight_decay) == pytest.approx(
        (0.01, 0.9, 0.0005)
    )
    assert solver.clip_gradients == 4


@pytest.mark.parametrize("name", ["ccv_caffenet_pretrained_fc", "ccv_resnet18_pretrained_all"])
def test_published_nets_are_not_clipped(vtl, name):
    vtl("generate", name)
    solver = read_solver(workspace.prototxt(name).solver).message
    assert not solver.HasField("clip_gradients")
    assert solver.stepvalue[0] == solver.max_iter * 0.4


def test_policy_fc_freezes_weights_and_biases_of_convolutions_only(vtl):
    vtl("generate", "ccv_5conv_ilsvrc_fc")
    layers = read_net(workspace.prototxt("ccv_5conv_ilsvrc_fc").train_val).message.layer
    rates = {x.name: [(p.lr_mult, p.decay_mult) for p in x.param] for x in layers if x.param}
    frozen = {f"conv{index}": [(0, 0), (0, 0)] for index in range(1, 6)}
    assert rates == frozen | {name: [(1, 1), (2, 0)] for name in ("fc6", "fc7", "fc8_ccv")}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ccv_2conv_random_fc", "would freeze random"),
        ("ccv_6conv", "no net '6conv'"),
        ("ccv_5conv_random_all_64", "not defined at size 64"),
        ("plus_2conv", "cannot name a dataset"),
        ("ccv_5conv_pretrained_fc", "published weights"),
        ("../x", "is not an experiment"),
        ("mine_2conv_random_all_64", "vtl prepare videos mine /path/to/mine --size 64"),
    ],
)
def test_bad_names_are_explained(vtl, name, cause):
    vtl("generate", name, fails=cause)


def test_other_datasets_are_sized_from_their_manifests(vtl, prepared):
    vtl("generate", runs.MIXED, "--batch", 4)
    files = workspace.prototxt(runs.MIXED)
    assert read_solver(files.solver).message.max_iter == 255  # 20 epochs of 27 frames and 24 images
    assert read_net(files.train_val).message.layer[-3].inner_product_param.num_output == 3 + 1 + 2
    assert "slice_point: 4" in files.deploy.read_text()


def test_a_hand_edit_is_overwritten_only_by_force(vtl):
    vtl("generate", "ccv_2conv_random_all")
    solver = Path("prototxt/ccv_2conv_random_all/solver.prototxt")
    runs.edit(solver, "base_lr: 0.01", "base_lr: 0.02")
    vtl("generate", "ccv_2conv_random_all", "--epochs", 1, fails=f"{solver}: edited by hand")
    assert "base_lr: 0.02" in solver.read_text()
    vtl("generate", "ccv_2conv_random_all", "--force")
    assert "base_lr: 0.01" in solver.read_text()


def test_untouched_files_follow_their_data_and_keep_their_length(vtl, prepared):
    def iterations():
        load_spec(runs.SCRATCH, RunOptions())
        return read_solver(workspace.prototxt(runs.SCRATCH).solver).message.max_iter

    vtl("generate", runs.SCRATCH, "--epochs", 2, "--batch", 3)
    assert iterations() == 2 * 27 // 3
    vtl("prepare", "videos", "clips", "videos", "--size", 32, "--fps", 2)
    assert iterations() == 2 * 54 // 3
