"""The stored results here are made up, to test the arithmetic of the diff."""

import csv
import io
import json
import shutil

import pytest

from tests.support import runs
from vtl import workspace
from vtl.formats.manifest import Manifest, Split
from vtl.formats.run import find_run, write_run
from vtl.paper import deviations
from vtl.training.loading import load_spec
from vtl.training.spec import RunOptions


@pytest.fixture
def result(trained):
    def make(name, value, deviations=(), seed=None):
        folder = workspace.model(name).seed(seed) if seed else workspace.model(name)
        shutil.copytree(workspace.model(runs.MIXED).path, folder.path)
        run = find_run(folder)
        run.inputs["seed"] = seed or 1
        write_run(folder, run)
        folder.metrics.write_text(
            json.dumps(runs.stored(runs.MIXED) | {"map": value, "deviations": list(deviations)})
        )

    return make


def test_rows_not_run_stay_empty(vtl):
    rows = json.loads(vtl("diff", "--json").out)
    assert len(rows) == 110 and {row["ours"] for row in rows} == {None}
    assert set(rows[0]) >= {"table", "experiment", "epoch", "metric", "paper", "ours", "deviations"}
    vtl("diff", "--tolerance", 1, fails="none of the paper's experiments has a result")


def test_every_format_gives_paper_ours_and_the_difference(vtl, result):
    result("ccv_5conv_ilsvrc_fc", 0.54)
    result("ccv_5conv_ilsvrc_fc", 0.56, seed=2)
    assert (
        "| ccv_5conv_ilsvrc_fc | map | 0.561 | 0.550 ± 0.014 (2 seeds) | -0.011 | 6 videos |"
        in vtl("diff", "--markdown").out
    )
    (row,) = [x for x in csv.DictReader(io.StringIO(vtl("diff", "--csv").out)) if x["ours"]]
    assert float(row["difference"]) == pytest.approx(-0.011)
    vtl("diff", "--tolerance", 0.02)
    vtl("diff", "--tolerance", 0.01, fails="ccv_5conv_ilsvrc_fc is off by -0.011")


def test_stored_seeds_are_judged_and_a_deviating_run_reproduces_nothing(vtl, result):
    for seed, noise in ((None, 0), (2, 0.002)):
        result("ccv_2conv_random_all", 0.4, seed=seed)
        result("ccv4fps_2conv_random_all", 0.2 + noise, seed=seed)
        result("ccv_2conv_ilsvrc_all", 0.5 + noise, seed=seed)
        result("ccv_2conv_random_all_plus_ilsvrc", 0.469 + noise, ["bf16"], seed=seed)
    said = vtl(
        "diff", "--markdown", "--tolerance", 1, fails="ccv_2conv_random_all_plus_ilsvrc deviates"
    ).out
    for verdict in (
        "pre-training helps | can't tell |",  # these copies share one pre-training
        "mixing helps | agrees, but not on",
        "depth matters | not run",
        "4 fps adds nothing | disagrees |",
    ):
        assert verdict in said


def test_only_a_run_as_published_has_no_deviations():
    assert deviations.of_run(load_spec("ccv_2conv_random_all", RunOptions(seed=3))) == []
    assert deviations.of_run(load_spec("ccv_2conv_random_all", RunOptions(precision="bf16"))) == [
        "bf16"
    ]
    splits = {"train": Split(4659, 4659, 410_000, ""), "test": Split(4658, 4658, 9, "")}
    settings = {"fps": 1, "keyframes": "shots", "frames_per_video": None, "jpeg": False}
    ccv = Manifest("ccv", "videos", 256, ["x"] * 20, settings, "", splits)
    assert deviations.of_data(ccv) == []
    splits["test"].written = 4000
    assert deviations.of_data(ccv) == [
        "ccv has 4,659 of 4,659 training and 4,000 of 4,658 test videos"
    ]
