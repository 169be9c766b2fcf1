"""`vtl caffe` against the caffe program, and `vtl python`."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import nets, real_caffe
from vtl.formats import caffe_pb2 as pb
from vtl.formats.weights import view_state

NET = (
    nets.small_net()
    + 'layer { name: "right" type: "Accuracy" bottom: "fc" bottom: "label" top: "right" include { phase: TEST } include { stage: "s" } }'
)
SOLVER = f'net: "net" base_lr: 0.02 max_iter: 14 display: 4 test_iter: 2 test_interval: 7 snapshot: 8 {nets.SGD}'
NUMBER = r"-?\d[\d.e+-]*"


@pytest.fixture(autouse=True)
def _files():
    nets.write_database()
    nets.write_start()
    Path("net").write_text(NET)
    Path("solver.prototxt").write_text(SOLVER)


def said(log, about):
    """The lines that match, without their prefixes and their timings."""
    lines = (line.partition("] ")[2] for line in log.splitlines())
    return [re.sub(r" \(\S+ iter/s.*\)", "", x) for x in lines if re.match(about, x)]


def assert_same_lines(ours, theirs):
    assert len(theirs) > 5
    assert [re.sub(NUMBER, "#", x) for x in ours] == [re.sub(NUMBER, "#", x) for x in theirs]
    mine, other = ([float(x) for x in re.findall(NUMBER, " ".join(log))] for log in (ours, theirs))
    assert mine == pytest.approx(other, rel=1e-3)


@pytest.mark.parametrize(
    "start",
    [["-weights", "start.caffemodel", "--stage=s"], ["--snapshot=solver_iter_8.solverstate"]],
)
def test_train_writes_the_programs_log_and_files(caffe, vtl, start):
    real_caffe.program(
        caffe, "caffe", "train", "-solver", "solver.prototxt", "-weights", "start.caffemodel"
    )
    arguments, results = ["train", "--solver=solver.prototxt", *start], []
    for run in (
        lambda: real_caffe.program(caffe, "caffe", *arguments),
        lambda: vtl("caffe", *arguments).err,
    ):
        for path in Path().glob("solver_iter_14.*"):
            path.unlink()
        lines = said(
            run(),
            r"Iteration|    T|Snapshotting|Solving|Learning Rate|MultiStep|Optimization|Resuming",
        )
        results.append(
            (
                sorted(lines, key=lambda x: x[:4]),
                nets.read_weights(Path("solver_iter_14.caffemodel")),
            )
        )
    assert_same_lines(results[1][0], results[0][0])
    nets.assert_same_weights(results[1][1], results[0][1])


def test_test_and_time_write_the_programs_log(caffe, vtl):
    arguments = ["test", "-model", "net", "-weights", "start.caffemodel", "-iterations", "3"]
    logs = (
        vtl("caffe", *arguments, "-log_dir", ".").err,
        real_caffe.program(caffe, "caffe", *arguments),
    )
    assert_same_lines(*(said(log, r"Batch|Loss: |loss = |right = |Running") for log in logs))
    assert Path("caffe.INFO").read_text() == logs[0]
    arguments = ["time", "-model=net", "-iterations=2"]
    logs = vtl("caffe", *arguments).err, real_caffe.program(caffe, "caffe", *arguments)
    ours, theirs = (re.sub(NUMBER, "#", "\n".join(said(log, r".*(ms\.|\*\*\*)$"))) for log in logs)
    assert ours == theirs
    assert "      conv\tbackward: # ms." in ours


def test_debug_info_and_snapshot_diff_are_caffes(caffe, vtl):
    Path("solver.prototxt").write_text(
        SOLVER.replace("test_iter: 2", "") + " debug_info: true snapshot_diff: true"
    )
    arguments, results = ["train", "-solver", "solver.prototxt", "-weights", "start.caffemodel"], []
    for run in (
        lambda: real_caffe.program(caffe, "caffe", *arguments),
        lambda: vtl("caffe", *arguments).err,
    ):
        lines = said(run(), r"    \[\w+ward\] Layer")
        saved = pb.NetParameter.FromString(Path("solver_iter_14.caffemodel").read_bytes())
        results.append((lines, np.array(saved.layer[1].blobs[0].diff)))
    assert_same_lines(results[1][0], results[0][0])
    assert nets.distance(results[1][1], results[0][1]) < 1e-4


def test_several_gpus_train_as_one_batch_that_many_times_the_size(vtl):
    vtl(
        "caffe",
        "train",
        "-solver",
        "solver.prototxt",
        "-weights",
        "start.caffemodel",
        "-gpu",
        "0,1",
    )
    two = nets.read_weights(Path("solver_iter_14.caffemodel"))
    Path("net").write_text(NET.replace("batch_size: 6", "batch_size: 12"))
    vtl("caffe", "train", "-solver", "solver.prototxt", "-weights", "start.caffemodel")
    nets.assert_same_weights(two, nets.read_weights(Path("solver_iter_14.caffemodel")), within=1e-2)


@pytest.mark.parametrize(
    ("stop", "fails"), [(signal.SIGINT, None), (signal.SIGTERM, "stopped at iteration 5")]
)
def test_a_hang_up_snapshots_and_other_signals_stop(vtl, monkeypatch, stop, fails):
    def write_log(line):
        for words, number in (
            ("Iteration 0, lr", signal.SIGHUP),
            ("Iteration 4, lr", stop),
        ):
            if words in line:
                os.kill(os.getpid(), number)

    monkeypatch.setattr("vtl.caffe.solver.write_log", write_log)
    vtl("caffe", "train", "-solver", "solver.prototxt", fails=fails)
    assert sorted(view_state(x).iteration for x in Path().glob("*.solverstate")) == [1, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "needs -solver"),
        ("train -solver solver.prototxt -weights a -snapshot net", "but not both"),
        ("train -solver solver.prototxt -weights gone", "gone: No such file"),
        ("train -solver solver.prototxt -gpu x", "-gpu takes numbers"),
        ("test -model net", "needs -weights"),
        ("test -model net -weights gone", "Could not open file gone"),
    ],
)
def test_bad_flags_are_named(vtl, arguments, message):
    vtl("caffe", *arguments.split(), fails=message)


def test_a_script_runs_as_python_would_run_it():
    Path("scripts").mkdir()
    Path("scripts/beside.py").write_text("import caffe.io\nfrom caffe.proto.caffe_pb2 import TEST")
    Path("scripts/main.py").write_text(
        "import sys, multiprocessing, lmdb, beside, caffe\n"
        "def batch(): return caffe.Net('net', beside.TEST).forward(end='data')['label'].tolist()\n"
        "if __name__ == '__main__':\n"
        "    mine = lmdb.open('db', readonly=True)\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: print(sys.argv[1:], batch(), pool.apply(batch))\n"
        "    open('gone')\n"
    )
    command = [sys.executable, "-m", "vtl", "python", "scripts/main.py", "-m", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    labels = [0.0, 1.0, 2.0] * 2
    assert (done.returncode, done.stdout) == (1, f"['-m', '--help'] {labels} {labels}\n")
    assert done.stderr.startswith(
        'Traceback (most recent call last):\n  File "scripts/main.py", line 6'
    )


def test_a_python_2_script_is_told_so():
    Path("old.py").write_text('print "hello"\n')
    command = [sys.executable, "-m", "vtl", "python", "old.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 1 and 'old.py", line 1' in done.stderr and "2to3" in done.stderr
