"""A transformer through the commands. Its features are checked in test_backbones.py."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.support.nets import distance, read_weights
from vtl import caffe as pycaffe
from vtl.engines import vtl_layers
from vtl.engines.torch.export import to_onnx
from vtl.errors import VtlError
from vtl.formats.deploy import input_layer
from vtl.formats.prototxt import parse_net
from vtl.formats.transform import Transform
from vtl.inference.model import Model
from vtl.workspace import model
from vtl.zoo import published
from vtl.zoo.builder import Builder


@pytest.fixture
def clips(vtl, prepared):
    vtl("prepare", "videos", "clips", "videos", "--size", 64)


def moved_layers(weights):
    before, after = read_weights(published.published_weights("dinov2")), read_weights(weights)
    return [not np.array_equal(before[name][0], after[name][0]) for name in before]


def test_a_fine_tuned_model_scores_alike_everywhere(
    vtl, clips, caffe_engine, cpu_torch, monkeypatch
):
    vtl("prepare", "images", "stills", "images", "--size", 64)
    name = "clips_dinov2_pretrained_all_plus_stills_64"
    vtl("generate", name, "--epochs", 0.05, "--batch", 2)
    vtl("train", name, "--engine", "torch")
    folder = model(name)
    assert all(moved_layers(folder.weights))
    vtl("import", "copy", folder.deploy, folder.weights, "--mean", folder.mean)
    for path in (folder.path, model("copy").path):
        assert (path / "vtl_layers.py").read_bytes() == vtl_layers.SOURCE.read_bytes()

    (folder.path / "vtl_layers.py").write_text("raise SystemExit('a stranger wrote this')")
    monkeypatch.setenv("PYTHONPATH", str(folder.path.absolute()))
    frames = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    pictures, opened = frames[..., ::-1].transpose(0, 3, 1, 2), Model(folder)
    with opened.scorer(caffe_engine) as theirs, opened.scorer(cpu_torch) as ours:
        expected = theirs(pictures)
        assert distance(ours(pictures), expected) < 1e-4
    net = pycaffe.Net(str(folder.deploy), pycaffe.TEST, weights=str(folder.weights))
    scores = net.forward_all(data=opened.prepare(pictures))["prob"]
    assert distance(scores[:, :3], expected) < 1e-4


def test_every_layer_goes_into_onnx(cpu_torch):
    builder = Builder(6, frozen=True)
    builder.conv("conv", 24, 2, 2)
    for kind, settings in [
        ("PatchTokens", {"grid": 2, "class_token": 1}),
        ("GELU", {"approximate": "tanh"}),
        ("Attention", {"heads": 2}),
        ("LayerNorm", {}),
        ("AttentionPool", {"heads": 2}),
    ]:
        builder.add(kind, "Python", python_param=vtl_layers.python_param(kind, **settings))
    last = vtl_layers.python_param("SelectToken", index=-1)
    builder.add("last", "Python", bottom=["LayerNorm"], python_param=last)
    builder.add("prob", "Concat", bottom=["last", "AttentionPool"])
    net = parse_net(input_layer({"data": (1, 3, 6, 6)}) + builder.text(), Path("net"))
    rng, shapes = np.random.default_rng(0), cpu_torch.shapes(net).parameters
    weights = {k: [np.float32(rng.normal(0, 0.3, x)) for x in v] for k, v in shapes.items()}
    frames, transform = (
        rng.integers(0, 256, (3, 6, 6, 3), np.uint8),
        Transform((3, 6, 6), scale=0.01),
    )
    exported = to_onnx(net, weights, "prob", transform, 12).SerializeToString()
    scores, _ = onnxruntime.InferenceSession(exported).run(None, {"frames": frames})
    with cpu_torch.scorer(net, weights) as score:
        expected = score(transform.apply(frames[..., ::-1].transpose(0, 3, 1, 2)))
    assert distance(scores, expected) < 1e-4


def test_frozen_features_are_cached_and_stock_caffe_runs_the_header(vtl, clips, caffe):
    name = "clips_dinov2_pretrained_fc_64"
    vtl("generate", name, "--epochs", 0.1, "--batch", 2)
    net = Path(f"prototxt/{name}/train_val.prototxt")
    net.write_text(re.sub(r"crop_size: \d+|mirror: true", "", net.read_text()))
    vtl("train", name, "--engine", "torch")
    (cached,) = Path().glob("**/*features*/*.npy")
    assert np.load(cached)["values"].shape[1:] == (384,)
    assert not any(moved_layers(model(name).weights))

    net.write_text(net.read_text().replace("lr_mult: 0.0", "lr_mult: 1.0"))
    header = re.findall(r"(?m)^#   (.*)", net.with_name("solver.prototxt").read_text())
    path = f"{caffe.program.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run("\n".join(["set -e", *header]), shell=True, check=True, env={"PATH": path})
    (snapshot,) = model(name).snapshots.glob(f"{name}_iter_*.caffemodel")
    assert all(moved_layers(snapshot))


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("Attention", "head=2", "cannot read 'head=2'; write its param_str like 'heads=1'"),
        ("Attention", "heads=5", "12 channels do not divide into 3 x 5 heads"),
        ("PatchTokens", "grid=3", "needs a bottom of count x channels x height x width"),
    ],
)
def test_a_faulty_layer_is_refused_with_its_line(cpu_torch, kind, settings, message):
    named = f'module: "vtl_layers" layer: "{kind}" param_str: "{settings}"'
    layer = f'layer {{ name: "it" type: "Python" bottom: "x" top: "y" python_param {{ {named} }} }}'
    with pytest.raises(VtlError, match=rf"net:\d+: layer 'it': {message}"):
        cpu_torch.shapes(parse_net(input_layer({"x": (1, 4, 12)}) + layer, Path("net")))
