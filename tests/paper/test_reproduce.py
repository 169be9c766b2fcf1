import os
import signal
import threading

import pytest
from distributed import LocalCluster

from tests.support import runs
from tests.support.runs import FROZEN, MIXED, SCRATCH, SOURCE
from vtl import workspace
from vtl.formats.weights import snapshot_iterations
from vtl.paper import grid, reproduce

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
    result = vtl("reproduce", SCRATCH, FROZEN, "--seeds", 2, *CAFFE, fails="2 of 5 runs failed")
    assert f"{SCRATCH}: prototxt/{SCRATCH}/solver.prototxt:" in result.err
    assert "(2 seeds)" in result.out
    assert result.err.count(f"train {SOURCE} from") == 1
    assert "0 of 3 runs to do" in vtl("reproduce", FROZEN, "--seeds", 2, *CAFFE).out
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
