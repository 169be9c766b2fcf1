"""Cutting a training net down to the net that scores."""

from collections.abc import Sequence

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.prototxt import Layer, NetFile, parse_net, render_layer

SCORES = "prob"


def loss_weights(layer: pb.LayerParameter) -> list[float]:
    """One weight for each top; a loss layer's first top counts once unless it says otherwise."""
    implied = [1.0] if layer.type.endswith("Loss") else []
    return [*(layer.loss_weight or implied), *[0.0] * len(layer.top)][: max(len(layer.top), 1)]


def main_loss(net: NetFile) -> Layer:
    """The loss layer whose bottom holds the net's scores."""
    losses = [x for x in net.in_phase(pb.TRAIN) if x.message.type.endswith("Loss")]
    if not losses or not all(layer.message.bottom for layer in losses):
        raise VtlError(f"{net.path}: the net has no loss layer to learn from")
    return max(reversed(losses), key=lambda layer: loss_weights(layer.message)[0])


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


def with_input(net: NetFile, layers: Sequence[Layer], shapes: dict[str, Sequence[int]]) -> NetFile:
    """A net of `layers`, fed by an Input layer. Errors still point at the lines in `net`."""
    kept = [layer for layer in layers if layer.message.bottom]
    text = "\n".join([input_layer(shapes), *(layer.text for layer in kept)])
    cut = parse_net(text, net.path)
    return NetFile(net.path, text, cut.message, [cut.layers[0], *kept], net.unknown_field)


def deploy_text(net: NetFile, input_shape: Sequence[int], video_units: int | None = None) -> str:
    """The TEST net from pixels to scores. `video_units` cuts a mixed net's image classes off."""
    loss = main_loss(net).message
    scores = loss.bottom[0]
    layers = leading_to(net.in_phase(pb.TEST), [scores])
    body = [layer for layer in layers if layer.message.bottom]
    if not body:
        raise VtlError(f"{net.path}: the TEST phase does not compute '{scores}'")
    head = []
    if video_units is not None:
        cut = pb.LayerParameter(name="video_units", type="Slice", bottom=[scores])
        cut.top.extend(["video_units", "image_units"])
        cut.slice_param.slice_point.append(video_units)
        drop = pb.LayerParameter(name="drop_image_units", type="Silence", bottom=["image_units"])
        head += [
            "# Image classes take no part in a frame's score.",
            *map(render_layer, [cut, drop]),
        ]
        scores = "video_units"
    kinds = {"SigmoidCrossEntropyLoss": "Sigmoid", "EuclideanLoss": "Flatten"}
    final = pb.LayerParameter(
        name=SCORES, type=kinds.get(loss.type, "Softmax"), bottom=[scores], top=[SCORES]
    )
    parts = [
        f'name: "{net.message.name}"',
        "# BGR pixels, 0-255, less the mean image, cropped at the centre.",
        input_layer({body[0].message.bottom[0]: [1, *input_shape]}),
        *(layer.text for layer in body),
        *head,
        render_layer(final),
    ]
    return "\n".join(parts) + "\n"
