"""Training speed through `vtl train`, as a whole command and once warm, at batch 256."""

import re
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks import material
from benchmarks.measure import Row, compare, run, vtl
from vtl import workspace
from vtl.engines.caffe.install import Caffe, find_caffe
from vtl.engines.choice import local_gpus

BATCH = 256
_TEST_BATCHES = 20  # of 50: ours scores the 16 test records and 1,000 training records
ON_GPU = bool(local_gpus()) and torch.cuda.is_available()


def set_up() -> None:
    material.database("raw", 20_480 if ON_GPU else 1024)
    if ON_GPU:
        material.database("jpeg", 20_480, jpeg=True)
    vtl("generate", "raw_5conv", "--epochs", "0.001", "--batch", "2")
    vtl("train", "raw_5conv", "--engine", "torch")


def speed(data: str, policy: str, *options: str) -> tuple[float, float]:
    """Images a second, as the median of the log's own figures after warming up; and peak memory."""
    name = f"{data}_5conv_raw_{policy}"
    vtl("generate", name, "--force")
    steps, display = (1200, 100) if ON_GPU else (5, 1)
    solver = workspace.prototxt(name).solver
    text = solver.read_text()
    settings = {
        "max_iter": steps,
        "display": display,
        "snapshot": 0,
        "test_interval": 10**6,
        "base_lr": 1e-4,
    }
    for field, value in settings.items():
        text = re.sub(rf"(?m)^{field}: .*", f"{field}: {value}", text)
    solver.write_text(text)
    start = str(workspace.model("raw_5conv").weights)
    cost = vtl("train", name, "--restart", "--weights", start, *options)
    rates = re.findall(r"\((\S+) iter/s", workspace.model(name).log.read_text())
    shutil.rmtree(workspace.model(name).path)
    return BATCH * statistics.median(map(float, rates[2:])), cost.megabytes


def plain(data: str, policy: str, precision: str) -> float:
    source = str(workspace.dataset(data, 256).database("train"))
    command = [sys.executable, "-m", "benchmarks.plain_pytorch", source, policy, precision]
    return float(run([*command, "150" if ON_GPU else "3"]).output)


def whole_runs(caffe: Caffe) -> Iterator[Row]:
    """One epoch of a small net, with all that comes before it, and the evaluation after it."""
    on_gpu = "-gpu 0" * ON_GPU
    for records in (1024, 10_240):
        name = f"set{records}_2conv_64"
        material.database(f"set{records}", records, size=64)
        vtl("generate", name, "--epochs", 1)
        solver = workspace.prototxt(name).solver
        solver.write_text(solver.read_text().replace("base_lr: 0.01", "base_lr: 0.0001"))
        workspace.model(name).snapshots.mkdir(parents=True)
        stock = run(
            f"{caffe.program} train -solver {solver} {on_gpu} && "
            f"{caffe.program} test -model {workspace.prototxt(name).train_val} {on_gpu} "
            f"-weights {workspace.model(name).snapshots}/*.caffemodel -iterations {_TEST_BATCHES}"
        )
        for engine in ("caffe", "torch"):
            shutil.rmtree(workspace.model(name).path)
            ours = vtl("train", name, "--engine", engine)
            yield compare(
                f"train 2conv on {records:,} records, {engine}", ours, "caffe train, test", stock
            )


def rows() -> Iterator[Row]:
    set_up()
    caffe = find_caffe()
    if caffe and ON_GPU and caffe.problem(on_gpu=True):
        caffe = None
    if caffe:
        yield from whole_runs(caffe)
    has_bf16 = ON_GPU or "bf16" in Path("/proc/cpuinfo").read_text()
    cases = [("raw", "all"), ("raw", "fc"), *[("jpeg", "all")] * ON_GPU]
    for data, policy in cases:
        reference = speed(data, policy, "--engine", "caffe") if caffe else None
        for precision in ["fp32"] * (data == "raw") + ["bf16"] * has_bf16:
            peer = plain(data, policy, precision)
            for mode in ["--compile"] * ON_GPU + ["--no-compile"]:
                ours, memory = speed(
                    data, policy, "--engine", "torch", "--precision", precision, mode
                )
                case = f"train 5conv {policy}, {data}, {precision}" + f", {mode}" * ON_GPU
                if reference:
                    yield Row(case, "images/s", ours, memory, "Caffe", *reference)
                yield Row(case, "images/s", ours, memory, "plain PyTorch", peer)
