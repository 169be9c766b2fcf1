"""Starting weights. Caffe leaves a layer random without a word; here each is accounted for."""

from collections.abc import Mapping, Sequence

from vtl.engines.interface import Shape
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.weights import Weights, fits, shapes_of, view_weights
from vtl.training.checks import NetSummary
from vtl.training.spec import RunSpec
from vtl.zoo import published


def read_start(spec: RunSpec) -> Weights:
    """Read each file of starting weights in turn, so that a later one's layers win."""
    if spec.backbone and not spec.options.weights:
        published.published_weights(spec.backbone)
    merged: Weights = {}
    for path in spec.starting_weights:
        is_published = path.suffix == ".safetensors" and path.is_file()
        weights = (
            published.convert(spec.backbone or "", path) if is_published else view_weights(path)
        )
        if not weights.keys() & {layer.message.name for layer in spec.train_layers}:
            raise VtlError(f"{path}: none of its layers would be used by {spec.net.path}")
        merged |= weights
    return merged


def _is_frozen_at_random(layer: pb.LayerParameter) -> bool:
    is_convolution = layer.type in ("Convolution", "Deconvolution")
    filler = (
        layer.convolution_param if is_convolution else layer.inner_product_param
    ).weight_filler
    is_frozen = bool(layer.param) and layer.param[0].lr_mult == 0
    return is_frozen and filler.type not in ("constant", "bilinear")


def _needs_no_start(layer: pb.LayerParameter) -> bool:
    """A frozen layer that its filler settles, such as bilinear upsampling."""
    is_frozen = bool(layer.param) and not any(param.lr_mult for param in layer.param)
    return is_frozen and layer.convolution_param.weight_filler.type == "bilinear"


def layers_to_copy(
    spec: RunSpec, summary: NetSummary, source: Mapping[str, Sequence[Shape]]
) -> list[str]:
    """Every layer but the new classifier and those of --reinit, or an error that names it."""
    wanted, start = summary.shapes.parameters, " or ".join(map(str, spec.starting_weights))
    if unknown := [name for name in spec.options.reinit if name not in wanted]:
        raise VtlError(f"{spec.net.path}: --reinit {unknown[0]}: no layer of that name has weights")
    copied = []
    for layer in spec.train_layers:
        name = layer.message.name
        if name not in wanted:
            continue
        is_new = name in spec.options.reinit or (name in summary.classifiers and name not in source)
        if is_new or not source:
            if _is_frozen_at_random(layer.message) and not layer.message.blobs:
                raise layer.error(
                    "is frozen (lr_mult: 0), so it would keep its random weights. "
                    "Give starting weights with --weights, or let the layer learn"
                )
        elif name not in source and _needs_no_start(layer.message):
            continue
        elif name not in source:
            raise layer.error(
                f"is not in {start}, so it has no starting weights. Check its name, or give "
                f"`--reinit {name}` to start it from random weights"
            )
        elif not fits(source[name], wanted[name]):
            here, there = (" + ".join(map(str, x)) for x in (wanted[name], source[name]))
            raise layer.error(
                f"its weights have the shapes {here}, but those in {start} have {there}. "
                f"Change the layer back, or give `--reinit {name}` to start it from random weights"
            )
        else:
            copied.append(name)
    if source and not copied:
        raise VtlError(f"{start}: none of its layers would be used by {spec.net.path}")
    return copied


def copied_weights(spec: RunSpec, summary: NetSummary) -> Weights:
    """In the net's own shapes, which an old file pads to four axes."""
    source, wanted = read_start(spec), summary.shapes.parameters
    return {
        name: [blob.reshape(shape) for blob, shape in zip(source[name], wanted[name], strict=True)]
        for name in layers_to_copy(spec, summary, shapes_of(source))
    }
