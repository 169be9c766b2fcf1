"""Choosing an engine. Only the GPU is pretended here; the Caffe that is probed is real."""

import os
import re
import shutil
from pathlib import Path

import pytest

from vtl.engines import choice
from vtl.engines.caffe import install
from vtl.errors import VtlError


def script(path, body):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)


@pytest.fixture
def two_gpus(monkeypatch):
    script("path/nvidia-smi", "echo '0, NVIDIA H100'; echo '1, NVIDIA A100'")
    monkeypatch.setenv("PATH", f"{Path('path').absolute()}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_caffe_is_the_default_on_a_cpu(caffe):
    assert str(choice.choose(device="cpu")).startswith("Engine caffe on CPU")
    assert choice.choose(needs_torch="bf16").engine.name == "torch"
    with pytest.raises(VtlError, match="bf16 needs --engine torch"):
        choice.choose("caffe", needs_torch="bf16")


def test_visible_devices_are_honoured(two_gpus, monkeypatch):
    assert list(choice.local_gpus()) == ["0", "1"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert choice.local_gpus() == {"1": "NVIDIA A100"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choice.local_gpus() == {}


def test_torch_takes_over_a_gpu_that_caffe_cannot_drive(caffe, two_gpus, monkeypatch, cpu_torch):
    monkeypatch.setattr(cpu_torch, "gpu", "NVIDIA H100")
    monkeypatch.setattr(choice, "torch_engine", lambda use_gpu: cpu_torch)
    assert (
        str(choice.choose())
        == "Engine torch on GPU (NVIDIA H100): this Caffe cannot drive the NVIDIA H100"
    )
    with pytest.raises(VtlError, match="no GPU that it can drive"):
        choice.choose("caffe", "gpu")


def test_a_probe_that_hangs_is_given_up(monkeypatch):
    script("old/bin/caffe", f"exec {shutil.which('sleep')} 600")
    monkeypatch.setenv("CAFFE_ROOT", "old")
    monkeypatch.setattr(install, "_PROBE_SECONDS", 0.2)
    assert install.find_caffe().problem(on_gpu=True) == "no answer in 0.2 s"


def test_a_caffe_that_aborts_without_a_gpu_gives_way_to_torch(monkeypatch):
    script(
        "cudnn/bin/caffe",
        "echo 'F0101 1 cudnn_conv_layer.cpp:52] no CUDA-capable device' >&2; exit 134",
    )
    monkeypatch.setenv("CAFFE_ROOT", "cudnn")
    chosen = choice.choose(device="cpu")
    assert chosen.engine.name == "torch" and "(no CUDA-capable device)" in chosen.reason
    with pytest.raises(VtlError, match=r"cannot run a convolution on the CPU.*--engine torch"):
        choice.choose("caffe")


@pytest.mark.parametrize("name", [None, "caffe", "torch"])
def test_a_gpu_that_is_not_used_is_named_with_the_fix(caffe, two_gpus, capfd, name):
    if choice.torch_engine(use_gpu=True).gpu:
        pytest.skip("this machine has a GPU that PyTorch can drive")
    assert choice.choose(name).engine.gpu is None
    assert re.match(r"The NVIDIA H100 is not used\. .*(?i:install|driver)", capfd.readouterr().err)
    choice.choose(name, "cpu")
    assert not capfd.readouterr().err


def test_a_broken_driver_is_named(two_gpus):
    script(
        "path/nvidia-smi",
        "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18",
    )
    assert "version mismatch" in choice.unused_gpu(choice.torch_engine(use_gpu=False))


def test_a_wrong_caffe_root_is_not_passed_over(monkeypatch):
    monkeypatch.setenv("CAFFE_ROOT", "nowhere")
    with pytest.raises(VtlError, match="CAFFE_ROOT is nowhere"):
        install.find_caffe()
