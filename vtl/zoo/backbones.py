"""Published ImageNet models in Caffe 1.0's layers, each layer with the origin of its weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.formats import caffe_pb2 as pb
from vtl.zoo.architectures import PATCHES, check_tokens
from vtl.zoo.builder import Builder, Origin, Published, constant, learning
from vtl.zoo.pixels import MEAN_BGR as MEAN_BGR
from vtl.zoo.pixels import PIXEL_SCALE, for_bgr_pixels
from vtl.zoo.transformers import dinov2, siglip

_RESNET_STAGES = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
_CONVNEXT_STAGES = ((96, 3), (192, 3), (384, 9), (768, 3))


def _pair(key: str) -> Origin:
    return lambda model: [model[f"{key}.weight"], model[f"{key}.bias"]]


def resnet(net: Builder, name: str, learn_statistics: bool) -> None:
    """Append ResNet-18 or ResNet-50, up to the blob `features`."""

    def conv_bn(conv: str, norm: str, kernels: int, size: int, stride: int = 1) -> str:
        convert: Callable[[Any], NDArray[Any]] = for_bgr_pixels if conv == "conv1" else np.asarray
        net.conv(
            conv.replace(".", "_"), kernels, size, stride, size // 2, bias=None,
            origin=lambda model: [convert(model[f"{conv}.weight"])],
        )  # fmt: skip
        statistics = (f"{norm}.running_mean", f"{norm}.running_var")
        net.add(
            norm.replace(".", "_"),
            "BatchNorm",
            in_place=True,
            param=learning(3, rate=0),
            batch_norm_param=None if learn_statistics else {"use_global_stats": True},
            origin=lambda model: [*(model[key] for key in statistics), np.ones(1)],
        )
        return net.affine(f"{norm}_scale".replace(".", "_"), _pair(norm))

    net.comment("Stem")
    conv_bn("conv1", "bn1", 64, 7, 2)
    net.relu("relu1")
    side = (net.side + 1) // 2
    net.max_pool("pool1", 3, pad=1)
    if net.side > side:
        net.comment(
            "Caffe's pooling rounds up, and the published model's down: drop the extra edge."
        )
        for axis, part in ((2, "rows"), (3, "columns")):
            tops = [f"pool1_{part}", f"pool1_extra_{part}"]
            net.add(tops[0], "Slice", top=tops, slice_param={"axis": axis, "slice_point": [side]})
            net.add(f"drop_extra_{part}", "Silence", bottom=tops[1:], top=[])
        net.side = side
    for stage, blocks in enumerate(_RESNET_STAGES[name], 1):
        width = 32 << stage
        for block in range(blocks):
            key, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            plan = [(width, 3, stride), (width, 3, 1)]
            if name == "resnet50":
                plan = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            label = key.replace(".", "_")
            net.comment(f"Stage {stage}, block {block}: from {net.shape}")
            entry = shortcut = net.top
            if stride > 1 or net.channels != plan[-1][0]:
                before = net.channels, net.side
                names = (f"{key}.downsample.0", f"{key}.downsample.1")
                shortcut = conv_bn(*names, plan[-1][0], 1, stride)
                net.top, (net.channels, net.side) = entry, before
            for index, step in enumerate(plan, 1):
                conv_bn(f"{key}.conv{index}", f"{key}.bn{index}", *step)
                if index < len(plan):
                    net.relu(f"{label}_relu{index}")
            net.add(label, "Eltwise", bottom=[shortcut, net.top])
            net.relu(f"{label}_relu")
    net.comment("Features")
    net.global_pool("features")


def _layer_norm(net: Builder, name: str, key: str) -> None:
    source, channels = net.top, net.channels
    net.conv(
        f"{name}_minus_mean", 1, 1, filler=constant(-1 / channels), bias=None, fixed=True,
        origin=lambda _: [np.full((1, channels, 1, 1), -1 / channels)],
    )  # fmt: skip
    net.channels = channels
    net.add(f"{name}_tiled", "Tile", tile_param={"tiles": channels})
    net.add(f"{name}_centred", "Eltwise", bottom=[source, net.top])
    window = 2 * channels - 1  # reaches every channel from any channel
    deviation = pb.LRNParameter(local_size=window, alpha=window / channels, beta=0.5, k=1e-6)
    net.add(f"{name}_unit", "LRN", lrn_param=deviation)
    # Not in place: LRN's gradient needs its own output.
    net.affine(name, _pair(key), in_place=False)


# GELU(x) = x sigmoid(x (A + B (s + C sigmoid(s)))) with s = (D x)^2, within 7e-6: a minimax fit.
_GELU_A, _GELU_B, _GELU_C, _GELU_D = 1.43913578, 0.22084381, 1.42007668, 0.49190063


def _gelu(net: Builder, name: str) -> None:
    source = net.top
    square = net.add(f"{name}_square", "Power", power_param={"power": 2, "scale": _GELU_D})
    bent = net.add(f"{name}_bent", "Sigmoid")
    weighted_sum, product = {"coeff": [1, _GELU_C]}, {"operation": "PROD"}
    net.add(f"{name}_curve", "Eltwise", bottom=[square, bent], eltwise_param=weighted_sum)
    net.add(f"{name}_slope", "Power", power_param={"scale": _GELU_B, "shift": _GELU_A})
    net.add(f"{name}_gate", "Eltwise", bottom=[source, net.top], eltwise_param=product)
    net.add(f"{name}_sigmoid", "Sigmoid", in_place=True)
    net.add(name, "Eltwise", bottom=[source, net.top], eltwise_param=product)


def _pointwise(key: str, gain: str | None = None) -> Origin:
    def blobs(model: Published) -> list[NDArray[Any]]:
        scale = model[gain] if gain else np.ones(1, np.float32)
        weights, bias = _pair(key)(model)
        return [(weights * scale[:, None])[:, :, None, None], bias * scale]

    return blobs


def convnext(net: Builder) -> None:
    """Append ConvNeXt-T, up to the blob `features`."""
    net.comment(
        "Caffe has neither LayerNorm nor GELU. Each *_norm is a mean, a subtraction, an LRN over\n"
        "all channels and a Scale; each *_gelu is x times a sigmoid of a fitted curve."
    )
    net.conv(
        "conv1", 96, 4, 4,
        origin=lambda model: [for_bgr_pixels(model["stem.0.weight"]), model["stem.0.bias"]],
    )  # fmt: skip
    _layer_norm(net, "stem_norm", "stem.1")
    for stage, (width, blocks) in enumerate(_CONVNEXT_STAGES):
        if stage:
            net.comment(f"Stage {stage}: halve {net.shape}")
            _layer_norm(net, f"stage{stage}_norm", f"stages.{stage}.downsample.0")
            origin = _pair(f"stages.{stage}.downsample.1")
            net.conv(f"stage{stage}_down", width, 2, 2, origin=origin)
        for block in range(blocks):
            key, name, shortcut = f"stages.{stage}.blocks.{block}", f"stage{stage}_{block}", net.top
            net.comment(f"Stage {stage}, block {block}: {net.shape}")
            origin = _pair(f"{key}.conv_dw")
            net.conv(f"{name}_spatial", width, 7, pad=3, groups=width, origin=origin)
            _layer_norm(net, f"{name}_norm", f"{key}.norm")
            net.conv(f"{name}_expand", 4 * width, 1, origin=_pointwise(f"{key}.mlp.fc1"))
            _gelu(net, f"{name}_gelu")
            origin = _pointwise(f"{key}.mlp.fc2", f"{key}.gamma")
            net.conv(f"{name}_project", width, 1, origin=origin)
            net.add(name, "Eltwise", bottom=[shortcut, net.top])
    net.comment("Features")
    net.global_pool("pooled")
    _layer_norm(net, "features", "head.norm")


def add_backbone(
    net: Builder, name: str, learn_statistics: bool = False, top: str = "features"
) -> None:
    """Append the layers from the blob `data` to the blob `top`.

    The names in dinov2 and siglip are their own, so either can share a net with any other backbone.
    """
    net.back_to_pixels()
    if name in PATCHES:
        check_tokens(name, net.side)
        {"dinov2": dinov2, "siglip": siglip}[name](net)
    else:
        net.comment(
            "Folded into conv1, this scale would make it learn thousands of times too fast."
        )
        net.add("scaled", "Power", power_param={"scale": PIXEL_SCALE})
        if name == "convnext":
            convnext(net)
        else:
            resnet(net, name, learn_statistics)
    net.rename_top(top)
