"""The backbone of a fit: a published model, or one of the workspace's."""

from pathlib import Path
from typing import NamedTuple

from vtl import workspace
from vtl.errors import VtlError
from vtl.formats.weights import shapes_of
from vtl.training.models import open_model
from vtl.zoo.architectures import BACKBONES, crop_size
from vtl.zoo.base_net import BaseNet, base_net
from vtl.zoo.published import published_weights

DEFAULT, USUAL_SIZE = "siglip", 224


class Backbone(NamedTuple):
    """What turns a picture into features."""

    name: str
    size: int
    weights: Path
    base: BaseNet | None = None
    """Its layers, if it is a model of the workspace."""
    knows_names: bool = False
    """Whether its features can be compared with class names."""


def _from_model(name: str, fitted: str, weights: Path | None, size: int) -> Backbone:
    """A model of the workspace settles the weights and the size."""
    if not (workspace.model(name).run.exists() or Path(name, "run.json").exists()):
        raise VtlError(f"'{name}' is no backbone; choose {', '.join(BACKBONES)}, or a model")
    model = open_model(name)
    model.require_pictures()
    channels, height, width = model.transform.input_shape
    if model.folder == workspace.model(fitted) or weights:
        raise VtlError(f"'{name}' brings its own weights, and must not be the model to be made")
    if channels != 3 or height != width or size not in (USUAL_SIZE, height):
        problem = f"takes {channels} channels of {width}x{height}"
        raise VtlError(
            f"{model.folder.path} {problem}. A backbone must take square colour pictures, and "
            "--size cannot change their size"
        )
    shapes = shapes_of(model.weights.arrays())
    base = base_net(model.net, model.output, model.classifier_input, model.transform, shapes)
    return Backbone(name, height, model.folder.weights, base)


def open_backbone(name: str | None, fitted: str, weights: Path | None, size: int) -> Backbone:
    """Check the options for the model `fitted`, and fetch the weights if need be."""
    if name and name not in BACKBONES:
        return _from_model(name, fitted, weights, size)
    if weights and not (name and weights.is_file()):
        raise VtlError(
            f"{weights}: --weights must name a file, and --backbone must say which "
            "published model that file holds"
        )
    name = name or DEFAULT
    crop_size(name, size)
    has_text_tower = name == "siglip" and not (weights and weights.suffix == ".caffemodel")
    return Backbone(name, size, published_weights(name, weights), None, has_text_tower)
