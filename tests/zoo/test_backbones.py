"""published_outputs.npz holds what timm's own models give for `picture()`.

They are the pooled features of the models named in vtl/zoo/architectures.py, in evaluation mode,
for the picture as RGB normalised with ImageNet's mean and deviation. For dinov2 and siglip they are
the `pooler_output` of the transformers library, with each model's own normalisation; NAME_100 is
that of the picture's top left 100 x 100 pixels, with interpolated positions.
"""

from pathlib import Path

import numpy as np
import pytest

from tests.support import nets
from tests.support.nets import read_weights
from vtl.errors import VtlError
from vtl.formats.deploy import input_layer
from vtl.formats.prototxt import parse_net, read_net
from vtl.formats.weights import view_weights, write_weights
from vtl.zoo import generate, published
from vtl.zoo.architectures import BACKBONES, crop_size
from vtl.zoo.backbones import MEAN_BGR, add_backbone
from vtl.zoo.builder import Builder
from vtl.zoo.experiment import parse

PUBLISHED = np.load(Path(__file__).with_name("published_outputs.npz"))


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
    expected = PUBLISHED[name]
    assert nets.distance(ours, expected) < 1e-3
    assert np.abs(ours - expected).max() < 1e-3


def test_two_backbones_share_a_net_at_another_size_and_any_batch(engine):
    builder, weights = Builder(100, frozen=True), {}
    for name in ("dinov2", "siglip"):
        add_backbone(builder, name, top=f"{name}_features")
        weights |= view_weights(published.published_weights(name))
    builder.add("both", "Concat", bottom=["dinov2_features", "siglip_features"])
    write_weights(Path("both.caffemodel"), weights)
    net = parse_net(input_layer({"data": (1, 3, 100, 100)}) + builder.text(), Path("both"))
    corner = (picture() - np.array(MEAN_BGR)[:, None, None])[:, :100, :100]
    with engine.scorer(net, Path("both.caffemodel"), "both") as score:
        other, ours = score(np.float32([corner[::-1], corner]))
    expected = np.concatenate([PUBLISHED["dinov2_100"], PUBLISHED["siglip_100"]])
    assert np.abs(ours - expected).max() < 1e-3 < np.abs(other - expected).max()


def test_a_transformer_crops_whole_patches_and_refuses_a_size_that_it_cannot_take():
    assert [crop_size(x, 224) for x in ("dinov2", "siglip")] == [196, 192]
    with pytest.raises(
        VtlError, match="dinov2 takes pictures of 14 to 896 pixels a side, not 2000"
    ):
        parse("ccv_dinov2_pretrained_fc_2000")
    with pytest.raises(VtlError, match="siglip takes pictures of 16 to"):
        add_backbone(Builder(15, frozen=True), "siglip")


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
