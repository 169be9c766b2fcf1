import os
import shutil
import signal
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

from tests.support import runs
from tests.support.runs import FROZEN, MIXED, SCRATCH, SOURCE
from vtl import workspace
from vtl.data_prep import synthetic
from vtl.formats.database import Database
from vtl.formats.manifest import read_manifest
from vtl.formats.run import find_run
from vtl.formats.weights import read_mean, snapshot_iterations
from vtl.paper import deviations, grid, reproduce
from vtl.training.loading import load_spec
from vtl.training.results import collect
from vtl.training.spec import RunOptions

CAFFE = ("--engine", "caffe", "--device", "cpu")


def test_the_whole_paper_is_in_dependency_order():
    chosen = grid.experiments([], grid.Substitutes())
    assert len(chosen) == 66
    assert all(x.source is None or x.source in chosen[:index] for index, x in enumerate(chosen))
    assert len(grid.experiments(["table4"], grid.Substitutes())) == 44 + 4


def test_the_grid_on_other_data():
    names = {x.name for x in grid.experiments([], grid.Substitutes("v", "i", 64))}
    starts = ("random_all", "i_all", "i_fc")
    assert names == {
        "i_2conv_64",
        *(f"v_2conv_{x}{mix}_64" for x in starts for mix in ("", "_plus_i")),
    }


def test_a_dry_run_gives_disk_and_time_and_writes_nothing(vtl):
    said = vtl("reproduce", "ccv_5conv_ilsvrc_fc_plus_ilsvrc", "--dry-run").out
    assert said.splitlines()[1].split()[-2:] == ["267.2", "GB"]
    assert "data/ccv_plus_ilsvrc_256" in said and "2 of 2 runs to do: roughly" in said
    assert os.listdir() == []


def test_it_shares_skips_and_goes_on_past_a_failure(vtl, prepared, caffe):
    for name in (SOURCE, FROZEN, SCRATCH):
        runs.slim(name)
    runs.edit(workspace.prototxt(SCRATCH).solver, "momentum", "momemtum")
    result = vtl("reproduce", SCRATCH, FROZEN, "--seeds", 2, *CAFFE, fails="2 of 6 runs failed")
    assert f"{SCRATCH}: prototxt/{SCRATCH}/solver.prototxt:" in result.err
    assert "(2 seeds)" in result.out
    assert [result.err.count(f"train {SOURCE}{x} from") for x in ("", " (seed 2)")] == [1, 1]
    assert "0 of 4 runs to do" in vtl("reproduce", FROZEN, "--seeds", 2, *CAFFE).out
    runs.edit(workspace.prototxt(SOURCE).solver, "momentum", "momemtum")
    vtl("reproduce", FROZEN, *CAFFE, fails=f"{FROZEN}: needs {SOURCE}")


def test_each_gpu_takes_one_run_at_a_time(monkeypatch):
    meeting, used = threading.Barrier(2, timeout=30), []

    def run(arguments, folder, variables, stop):
        used.append(variables["CUDA_VISIBLE_DEVICES"])
        meeting.wait()

    monkeypatch.setattr(reproduce, "local_gpus", lambda: {"0": "a", "1": "b"})
    monkeypatch.setattr(reproduce, "run_training", run)
    tasks = reproduce.tasks_for(grid.experiments(["table3"], grid.Substitutes()), seeds=2)
    assert reproduce.reproduce(tasks, [], "fp32", None) == {}
    assert sorted(used) == ["0", "0", "1", "1"]


def test_sigterm_reaches_the_run_and_leaves_a_snapshot(prepared, caffe):
    runs.slim(SCRATCH, 10**7, snapshot=0)
    process = runs.start("reproduce", SCRATCH, *CAFFE)
    runs.wait_for(runs.logged(SCRATCH, "Iteration 10,"), process)
    process.terminate()
    assert "the same command goes on" in process.communicate(timeout=60)[1]
    assert len(snapshot_iterations(workspace.snapshot_prefix(SCRATCH))) == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("workers", "threads"), [(1, "12"), (3, "4")])
def test_a_clusters_runs_share_their_machines_cores(monkeypatch, workers, threads):
    monkeypatch.setattr(reproduce, "cores", lambda: 12)
    monkeypatch.setattr(
        reproduce, "run_training", lambda _, __, variables, ___: variables["OMP_NUM_THREADS"]
    )
    tasks = reproduce.tasks_for(grid.experiments(["table3"], grid.Substitutes()), seeds=2)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster:
        assert set(reproduce.reproduce(tasks, [], "fp32", cluster.scheduler_address).values()) == {
            threads
        }


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_finishes_though_a_worker_is_killed_mid_run(prepared, caffe):
    runs.slim(SOURCE, 1000, snapshot=50)
    runs.slim(MIXED)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        process = runs.start("reproduce", MIXED, "--scheduler", cluster.scheduler_address, *CAFFE)
        runs.wait_for(runs.logged(SOURCE, "Iteration 110,"), process)
        (busy,) = [x.name for x in cluster.scheduler.workers.values() if x.processing]
        os.kill(cluster.workers[busy].pid, signal.SIGKILL)
        out, said = process.communicate(timeout=200)
    assert process.returncode == 0, said
    assert MIXED in out and runs.stored(MIXED)["videos"] == 6
    assert "Resuming from" in workspace.model(SOURCE).log.read_text()


def test_seeds_that_shared_a_pretraining_are_marked_and_then_get_their_own(vtl, trained, caffe):
    vtl("train", MIXED, "--engine", "torch", "--seed", 2, "--weights", SOURCE)
    vtl("train", MIXED, "--engine", "torch", "--seed", 3, "--weights", SOURCE)
    assert "(3 seeds)" in (said := vtl("diff").out) and "share one pre-training" in said
    assert "2 of 4 runs to do" in vtl("reproduce", MIXED, "--seeds", 2, *CAFFE).out
    own = workspace.model(SOURCE).seed(2).weights
    assert find_run(workspace.model(MIXED).seed(2)).start_path == str(own)
    assert own.read_bytes() != workspace.model(SOURCE).weights.read_bytes()
    result = collect()[MIXED]
    assert (result.seed_numbers, result.shares_pretraining) == ([1, 2], False)
    assert result.left_out == ["seed 3 shares another's pre-training and is left out"]
    runs.slim(SOURCE, 10)
    vtl("train", MIXED, "--engine", "torch", "--yes")
    assert collect()[MIXED].seed_numbers == [1]


def test_a_seeds_own_pretraining_is_no_deviation(trained):
    own = workspace.model("ilsvrc_2conv").seed(2)
    shutil.copytree(workspace.model(SOURCE).path, own.path)
    spec = load_spec("ccv_2conv_ilsvrc_fc", RunOptions(seed=2))
    assert spec.starting_weights == (own.weights,) and deviations.of_run(spec) == []


def test_table_3_on_other_images_draws_its_small_set(vtl, caffe):
    synthetic.write_images(Path("pictures"), {"train": 15, "test": 2})
    vtl("prepare", "images", "own", "pictures", "--size", 32)
    command = ("reproduce", "table3", "--images", "own", "--size", 32, *CAFFE)
    whole, small = workspace.dataset("own", 32), workspace.dataset("own-small", 32)
    assert "to draw from own" in vtl(*command, "--dry-run").out and not small.path.exists()
    vtl(*command, "--epochs", 0.2, "--batch", 6)
    records = list(Database(small.database("train")).pictures())
    assert set(Counter(label for _, _, label in records).values()) == {2}
    assert {key for key, _, _ in records} < set(Database(whole.database("train")))
    mean = np.mean([picture for _, picture, _ in records], axis=0)
    assert read_mean(small.mean) == pytest.approx(mean, abs=1e-3)
    assert read_manifest(small).splits["test"] == read_manifest(whole).splits["test"]
    said = vtl("diff", "--markdown").out
    assert "| own-small_2conv_32 | train_loss |" in said
    assert "a small training set overfits more | can't tell" in said
    assert "0 of 2 runs to do" in vtl(*command, "--dry-run").out


def test_a_slip_in_a_name_is_answered_with_what_there_is(vtl, prepared):
    vtl("reproduce", "table5", "--engine", "torch", fails="give table1, table2")
    vtl("train", SCRATCH.removesuffix("_32"), fails="experiments on it end in _32")
