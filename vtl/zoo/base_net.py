"""Another model's net as a backbone: its layers up to the input of its classifier."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import leading_to
from vtl.formats.prototxt import NetFile
from vtl.formats.transform import Transform
from vtl.zoo.builder import Builder, learning
from vtl.zoo.fitted import BLOBS
from vtl.zoo.head import last_with_weights


class BaseNet(NamedTuple):
    """The layers to keep, each with the number of its blobs, and the pixels that they expect."""

    layers: list[tuple[pb.LayerParameter, int]]
    entry: str
    features: str
    is_map: bool  # whether the classifier was a convolution, whose input must now be pooled
    mean_values: list[float]
    scale: float


def base_net(
    net: NetFile,
    output: str,
    features: str,
    transform: Transform,
    weights: Mapping[str, Sequence[object]],
) -> BaseNet:
    """Cut a deploy net off at `features`. A mean image becomes one value for each channel."""
    layers = net.in_phase(pb.TEST)
    classifier = last_with_weights(layers, output)
    before = leading_to(layers[: layers.index(classifier)], [features]) if classifier else []
    kept = [(x.message, len(weights.get(x.message.name, ()))) for x in before if x.message.bottom]
    if classifier is None or not any(blobs for _, blobs in kept):
        raise VtlError(f"{net.path}: has no layers with weights before its classifier to build on")
    means = [round(value, 3) for value in transform.mean.mean((1, 2), dtype=float).tolist()]
    is_map = classifier.message.type != "InnerProduct"
    return BaseNet(kept, next(iter(net.input_shapes())), features, is_map, means, transform.scale)


def add_base(net: Builder, base: BaseNet) -> None:
    """Append the layers from pixels to the blob `features`."""

    def renamed(blobs: Sequence[str]) -> list[str]:
        taken = {x: f"base_{x}" for x in ("data", "label", "features", "accuracy", "loss", *BLOBS)}
        return [(taken | {base.entry: "data"}).get(blob, blob) for blob in blobs]

    for original, blobs in base.layers:
        if original.type == "Dropout" and not net.conv_rate:
            original = pb.LayerParameter(
                name=original.name, type="Power", bottom=original.bottom, top=original.top
            )  # it passes values through, so that frozen features are the same in every epoch
        layer = pb.LayerParameter()
        layer.CopyFrom(original)
        layer.bottom[:], layer.top[:] = renamed(original.bottom), renamed(original.top)
        if layer.type == "BatchNorm":
            layer.batch_norm_param.use_global_stats = True
        if blobs:
            del layer.param[:]
            layer.param.extend(learning(blobs, 0 if layer.type == "BatchNorm" else net.conv_rate))
        net.append(layer)
    (net.top,) = renamed([base.features])
    if base.is_map:
        net.global_pool("base_pooled")
    net.add("base_features_flat", "Flatten", top=["features"])
