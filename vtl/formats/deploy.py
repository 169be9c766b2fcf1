"""Following blobs through a net, and cutting it down to the layers that lead to some of them."""

from collections.abc import Sequence

from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import Layer, NetFile, parse_net, render_layer

SCORES = "prob"
FEATURES = "features"
"""What a backbone makes of a picture."""
MOTION = "motion"
"""The second input of a net that sees motion."""
FAMILIAR = "familiar"
"""If a training net has this blob, of one value a picture, the scores are multiplied by it."""


def loss_weights(layer: pb.LayerParameter) -> list[float]:
    """One weight for each top; a loss layer's first top counts once unless it says otherwise."""
    implied = [1.0] if layer.type.endswith("Loss") else []
    return [*(layer.loss_weight or implied), *[0.0] * len(layer.top)][: max(len(layer.top), 1)]


def leading_to(layers: Sequence[Layer], blobs: Sequence[str]) -> list[Layer]:
    """The layers on which the final values of `blobs` depend."""
    needed, kept = set(blobs), []
    for layer in reversed(layers):
        if needed & set(layer.message.top):
            needed = (needed - set(layer.message.top)) | set(layer.message.bottom)
            kept.append(layer)
    return kept[::-1]


def probe_batch(layers: Sequence[Layer], batch: int) -> int:
    """A small batch that shows the same shapes, unless a Reshape may spell the real one out."""
    return batch if any(layer.message.type == "Reshape" for layer in layers) else min(batch, 2)


def input_layer(shapes: dict[str, Sequence[int]]) -> str:
    """The text of an Input layer that makes blobs of these shapes."""
    layer = pb.LayerParameter(name="data", type="Input", top=list(shapes))
    layer.input_param.shape.extend(pb.BlobShape(dim=shape) for shape in shapes.values())
    return render_layer(layer)


def net_of(net: NetFile, layers: Sequence[Layer], inputs: dict[str, Sequence[int]]) -> NetFile:
    """A net of `layers`, after an Input layer if any. Errors still point at the lines in `net`."""
    fed = [input_layer(inputs)] if inputs else []
    text = "\n".join([*fed, *(layer.text for layer in layers)])
    cut = parse_net(text, net.path)
    return NetFile(
        net.path, text, cut.message, [*cut.layers[: len(fed)], *layers], net.unknown_field
    )


def with_input(net: NetFile, layers: Sequence[Layer], shapes: dict[str, Sequence[int]]) -> NetFile:
    """A net of `layers`, with an Input layer in place of their data layers."""
    return net_of(net, [without_rules(layer) for layer in layers if layer.message.bottom], shapes)


def without_rules(layer: Layer) -> Layer:
    """The layer without the rules that keep it to some phases, stages or levels."""
    if not (layer.message.include or layer.message.exclude):
        return layer
    message = pb.LayerParameter()
    message.CopyFrom(layer.message)
    del message.include[:], message.exclude[:]
    return Layer(message, render_layer(message), layer.where)


def text_for_scoring(layer: Layer) -> str:
    """The layer without what would make it act as in training, or drop out of a deploy net."""
    message = pb.LayerParameter()
    message.CopyFrom(without_rules(layer).message)
    message.ClearField("phase")
    if message.batch_norm_param.HasField("use_global_stats"):
        # With the batch's own statistics, a frame's score would depend on its neighbours.
        message.batch_norm_param.use_global_stats = True
    return layer.text if message == layer.message else render_layer(message)
