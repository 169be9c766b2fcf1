"""Deriving the deploy net, which goes from pixels to scores, from a training net."""

from collections.abc import Sequence

from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import FAMILIAR, MOTION, SCORES, input_layer, leading_to, text_for_scoring
from vtl.formats.prototxt import Layer, render_layer
from vtl.formats.transform import Transform
from vtl.zoo.head import Head, UnclearHead, inputs_of


def _final_layers(head: Head, video_units: int | None, is_gated: bool) -> list[str]:
    parts, scores = [], head.blob
    if video_units is not None:
        cut = pb.LayerParameter(name="video_units", type="Slice", bottom=[scores])
        cut.top.extend(["video_units", "image_units"])
        cut.slice_param.slice_point.append(video_units)
        drop = pb.LayerParameter(name="drop_image_units", type="Silence", bottom=["image_units"])
        parts += [
            "# Image classes take no part in a frame's score.",
            *map(render_layer, [cut, drop]),
        ]
        scores = "video_units"
    final = pb.LayerParameter(name=SCORES, bottom=[scores], top=[SCORES])
    final.type = head.activation or "Flatten"
    if head.activation == "Softmax" and head.loss.message.softmax_param.HasField("axis"):
        final.softmax_param.axis = head.loss.message.softmax_param.axis
    if is_gated:
        final.name = final.top[0] = "prob_if_familiar"
        flat = pb.LayerParameter(name="familiarity", type="Reshape", bottom=[FAMILIAR])
        flat.top.append(flat.name)
        flat.reshape_param.shape.dim.append(-1)
        gate = pb.LayerParameter(name=SCORES, type="Scale", bottom=[final.name, flat.name])
        gate.top.append(SCORES)
        gate.scale_param.axis = 0
        parts += map(render_layer, [flat, final, gate])
    elif head.activation or scores != SCORES:
        parts.append(render_layer(final))
    return parts


def entry_of(test: Sequence[Layer], head: Head) -> str:
    """The top of a data layer from which the scores are computed, with or without motion."""
    entries = sorted(inputs_of(test, head.blob))
    entries = [x for x in entries if x != MOTION] or entries
    if len(entries) != 1:
        problem = f"its scores come from {len(entries)} inputs, and not from one picture alone"
        raise UnclearHead(str(head.loss.error(problem)))
    return entries[0]


def deploy_text(
    name: str,
    test: Sequence[Layer],
    head: Head,
    transform: Transform,
    video_units: int | None = None,
    record_shape: Sequence[int] | None = None,
    motion: int = 0,
) -> str:
    """Cut the TEST phase's layers down to those between the pixels and the scores.

    `video_units` cuts a mixed net's image classes off. `record_shape` is for records that have
    fewer axes than a picture, which a deploy net takes all the same. `motion` is the length of the
    second input, if there is one.
    """
    entry, shape = entry_of(test, head), [1, *transform.input_shape]
    others: dict[str, Sequence[int]] = {MOTION: [1, motion]} if motion else {}
    inputs = [input_layer({entry: shape, **others})]
    if record_shape is not None:
        flat = pb.LayerParameter(name="as_record", type="Reshape", bottom=["picture"], top=[entry])
        flat.reshape_param.shape.dim.extend([0, *record_shape])
        inputs = [input_layer({"picture": shape, **others}), render_layer(flat)]
    is_gated = any(FAMILIAR in layer.message.top for layer in test)
    body = [layer for layer in leading_to(test, [head.blob, FAMILIAR]) if layer.message.bottom]
    parts = [f'name: "{name}"', f"# {transform.describe()}", *inputs, *map(text_for_scoring, body)]
    return "\n".join([*parts, *_final_layers(head, video_units, is_gated)]) + "\n"
