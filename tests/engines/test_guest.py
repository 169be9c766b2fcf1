"""The torch engine inside someone else's program, and on machines that it cannot use."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import nets
from tests.support.runs import ROOT
from vtl.engines.choice import torch_engine
from vtl.engines.torch import precision
from vtl.engines.torch.distributed import ProcessGroup
from vtl.errors import VtlError

HOST = """
import json, multiprocessing, os, random, warnings
from pathlib import Path
import cv2, numpy as np, torch
from tests.support import nets
from vtl import caffe
from vtl.engines.choice import torch_engine
from vtl.formats.deploy import with_input
from vtl.formats.prototxt import parse_net

def settings():
    generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
    return repr((dict(os.environ), warnings.filters, torch.get_num_threads(), cv2.getNumThreads(), generators))

def score(_=None):
    net = parse_net(nets.small_net(), Path("net"))
    net = with_input(net, net.layers[:-1], {"data": (1, 3, 13, 13)})
    Path("deploy").write_text(net.text)
    script = caffe.Net("deploy", caffe.TEST, weights="start.caffemodel")
    script.blobs["data"].reshape(500, 3, 13, 13)
    script.blobs["data"].data[...] = -1
    script.forward()
    script.blobs["data"].reshape(400, 3, 13, 13)
    assert script.blobs["conv"].data.any()
    with torch_engine(False).scorer(net, Path("start.caffemodel"), "fc") as scorer:
        return scorer(-np.ones((500, 3, 13, 13), "f"))[0].round(4).tolist()

torch.set_num_threads(2)
torch.ones(1 << 20).exp()  # starts OpenMP's threads
nets.write_database(), nets.write_start()
before = settings()
nets.trained(torch_engine(True), nets.small_net(extra=nets.DROPOUT), steps=2)
scores = [score()]
with multiprocessing.get_context("fork").Pool(1) as pool:
    scores.append(pool.apply_async(score).get(timeout=30))
print(json.dumps([settings() == before, *scores]))
"""


def test_it_leaves_its_host_alone_and_works_in_forked_children(monkeypatch):
    for name in ("GOMP_SPINCOUNT", "THP_MEM_ALLOC_ENABLE", "TORCH_CPP_LOG_LEVEL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in dict(PYTHONPATH=ROOT, RANK=1, WORLD_SIZE=2).items():  # noqa: C408
        monkeypatch.setenv(name, str(value))
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    is_unchanged, in_parent, in_child = json.loads(done.stdout)
    assert is_unchanged
    assert in_child == in_parent


def test_one_thread_leaving_does_not_loosen_anothers_precision(request):
    request.addfinalizer(precision._saved_switches())
    matmul, cpu = torch.backends.mkldnn.matmul, torch.device("cpu")
    matmul.fp32_precision = "bf16"
    has_entered, other_has_left = threading.Event(), threading.Event()

    def work():
        with precision.computing(cpu):
            has_entered.set()
            other_has_left.wait(10)
            return matmul.fp32_precision

    with ThreadPoolExecutor(1) as pool:
        with precision.computing(cpu):
            seen = pool.submit(work)
            has_entered.wait(10)
        other_has_left.set()
    assert (seen.result(), matmul.fp32_precision) == ("ieee", "bf16")


def test_a_stray_rank_still_trains(vtl, monkeypatch):
    nets.write_database()
    Path("net").write_text(nets.small_net())
    Path("mine_solver.prototxt").write_text(f'net: "net" base_lr: 0.02 max_iter: 3 {nets.SGD}')
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    vtl("train", "mine_solver.prototxt", "--engine", "torch")
    assert np.isfinite(nets.read_weights(Path("models/mine/weights.caffemodel"))["fc"][0]).all()


def test_more_processes_than_gpus_are_refused(monkeypatch):
    for name, value in (("RANK", "0"), ("WORLD_SIZE", "3"), ("LOCAL_WORLD_SIZE", "3")):
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(VtlError, match="--nproc-per-node 2"):
        ProcessGroup().join(on_gpu=True)


def test_bf16_is_refused_on_a_processor_without_it(cpu_torch, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": True})
    cpu_torch.check_precision("fp32")
    with pytest.raises(VtlError, match="no bf16"):
        cpu_torch.check_precision("bf16")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})
    cpu_torch.check_precision("bf16")


def raising(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


@pytest.mark.parametrize(
    ("is_built", "init", "words"),
    [
        (False, None, "a build for the CPU alone. Install"),
        (
            True,
            raising("The NVIDIA driver on your system is too old (found version 11040)."),
            "driver is too old",
        ),
        (True, lambda: None, "no kernels for the Tesla V100 (compute capability 7.0). Install"),
    ],
)
def test_a_gpu_that_cannot_be_driven_is_explained(monkeypatch, is_built, init, words):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "init", init)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(
        torch,
        "ones",
        raising("CUDA error: no kernel image is available for execution on the device"),
    )
    engine = torch_engine(use_gpu=True)
    assert engine.gpu is None
    assert words in engine.gpu_problem
