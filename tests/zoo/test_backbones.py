"""published_outputs.npz holds what timm's own models give for `picture()`.

They are the pooled features of the models named in vtl/zoo/architectures.py, in evaluation mode,
for the picture as RGB normalised with ImageNet's mean and deviation.
"""

from pathlib import Path

import numpy as np
import pytest

from tests.support import nets
from tests.support.nets import read_weights
from vtl.errors import VtlError
from vtl.formats.prototxt import read_net
from vtl.zoo import generate, published
from vtl.zoo.architectures import BACKBONES
from vtl.zoo.backbones import MEAN_BGR
from vtl.zoo.experiment import parse


def picture():
    """BGR planes."""
    channel, y, x = np.indices((3, 224, 224))
    return (
        127 + 70 * np.sin(x / (5 + 4 * channel) + y * y / 3000) + 50 * ((x // 37 + y // 23) % 2)
    ).astype(np.uint8)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone_gives_the_published_models_features(engine, name):
    generate.write_files(
        generate.render_experiment(
            parse(f"ccv_{name}_pretrained_fc_plus_ilsvrc"), generate.Length()
        )
    )
    deploy = read_net(Path(f"prototxt/ccv_{name}_pretrained_fc_plus_ilsvrc/deploy.prototxt"))
    batch = (picture() - np.array(MEAN_BGR)[:, None, None])[None].astype(np.float32)
    with engine.scorer(deploy, published.published_weights(name), "features") as score:
        (ours,) = score(batch)
    expected = np.load(Path(__file__).with_name("published_outputs.npz"))[name]
    assert nets.distance(ours, expected) < 1e-3
    assert np.abs(ours - expected).max() < 1e-3


@pytest.mark.parametrize("policy", ["fc", "all"])
def test_both_policies_train_with_mixing_and_keep_the_statistics(vtl, prepared, engine, policy):
    vtl("prepare", "videos", "clips", "videos", "--size", 64)
    vtl("prepare", "images", "stills", "images", "--size", 64)
    name = f"clips_resnet18_pretrained_{policy}_plus_stills_64"
    vtl("generate", name, "--epochs", 0.2, "--batch", 4)
    vtl("train", name, "--engine", engine.name)
    before, after = (
        read_weights(published.published_weights("resnet18")),
        read_weights(Path(f"models/{name}/weights.caffemodel")),
    )
    moved = {
        k
        for k in before
        if any(not np.array_equal(a, b) for a, b in zip(before[k], after[k], strict=True))
    }
    statistics = {name for name, blobs in before.items() if len(blobs) == 3}
    assert len(statistics) == 20
    assert moved == (set(before) - statistics if policy == "all" else set())


def test_another_models_file_is_refused():
    with pytest.raises(VtlError, match="so it is not timm/resnet50"):
        published.convert("resnet50", published.download("resnet18"))
    Path("cut.safetensors").write_bytes(published.download("resnet18").read_bytes()[:50_000])
    with pytest.raises(VtlError, match=r"cut\.safetensors: cut off"):
        published.convert("resnet18", Path("cut.safetensors"))


def test_caffenet_has_the_published_nets_shapes(cpu_torch):
    generate.write_files(
        generate.render_experiment(parse("ccv_caffenet_pretrained_fc"), generate.Length())
    )
    net = read_net(Path("prototxt/ccv_caffenet_pretrained_fc/deploy.prototxt"))
    assert [x.name for x in net.message.layer][1:6] == ["conv1", "relu1", "pool1", "norm1", "conv2"]
    shapes = cpu_torch.shapes(net).parameters
    assert [shapes[x][0] for x in ("conv2", "fc6", "fc7")] == [
        (256, 48, 5, 5),
        (4096, 9216),
        (4096, 4096),
    ]
    with pytest.raises(VtlError, match="bvlc_reference_caffenet"):
        published.published_weights("caffenet")
