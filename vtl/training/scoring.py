"""How a run's model will score: its preprocessing, its deploy net, and the data that tests it."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vtl.engines.interface import Engine, Shapes
from vtl.errors import VtlError
from vtl.formats import hdf5
from vtl.formats.deploy import MOTION, leading_to, text_for_scoring
from vtl.formats.prototxt import Layer, parse_net, render_layer
from vtl.formats.sources import hdf5_files, reads_lmdb
from vtl.formats.transform import Transform
from vtl.formats.weights import read_mean
from vtl.training import data_checks
from vtl.training.spec import RunSpec
from vtl.zoo.deploy import deploy_text, entry_of
from vtl.zoo.head import Head, UnclearHead, find_head, inputs_of, last_with_weights

_LOSSES_ON_LABEL_NUMBERS = (
    "SoftmaxWithLoss",
    "MultinomialLogisticLoss",
    "InfogainLoss",
    "HingeLoss",
)
_TRANSFORMING = ("Data", "ImageData", "WindowData")  # Caffe ignores transform_param in the others


class Scoring(NamedTuple):
    """What goes into a model's folder besides its weights."""

    transform: Transform
    units: int
    deploy: str | None = None
    cannot_score: str | None = None  # why there is no deploy net
    cannot_predict: str | None = None  # why it is not known how a video becomes its input
    test_net: str | None = None  # for data that has no manifest: the layers that give it
    test_blobs: list[str] | None = None  # and the names of their pixels and labels


def transform_of(spec: RunSpec, layer: Layer, blob_shape: tuple[int, ...]) -> Transform:
    """The transform of a data layer that gives records of this shape."""
    message, settings = layer.message, layer.message.transform_param
    if message.type not in _TRANSFORMING:
        return Transform(blob_shape if len(blob_shape) == 3 else (math.prod(blob_shape), 1, 1))
    images, shape = message.image_data_param, blob_shape
    if reads_lmdb(message):
        shape = data_checks.record_shape(spec, layer)
    elif settings.mean_file:
        shape = read_mean(Path(settings.mean_file)).shape
    elif message.type == "ImageData" and images.new_height:
        shape = (blob_shape[0], images.new_height, images.new_width)
    return Transform.of(settings, shape)


def _pixel_scale(layer: Layer, entry: str) -> float | None:
    """What 8-bit pixels are multiplied by to give this layer's values. None if it is not known."""
    if layer.message.type != "HDF5Data":
        return None
    with hdf5.reading(hdf5_files(layer.message)[0], "an HDF5 file of pictures") as file:
        sample = np.asarray(file[entry][:64])
    if sample.min() < 0 or sample.max() > 255:
        return None
    return 1 / 255 if sample.max() <= 1 else 1.0


def _test_net(test: list[Layer], blobs: list[str]) -> str:
    """The layers that give the test pictures and their labels, each once and unmirrored."""
    texts = []
    for layer in leading_to(test, blobs):
        (message,) = parse_net(text_for_scoring(layer), Path(layer.where)).message.layer
        if message.transform_param.mirror:
            message.transform_param.mirror = False
        texts.append(render_layer(message))
    return "\n".join(texts) + "\n"


def _check_classifier(spec: RunSpec, head: Head, shape: tuple[int, ...]) -> None:
    classifier = last_with_weights(spec.train_layers, head.blob) or head.loss
    axis = head.loss.message.softmax_param.axis
    if spec.manifest:
        data_checks.check_units(spec, spec.manifest, head, classifier, math.prod(shape[1:]))
    elif head.loss.message.type in _LOSSES_ON_LABEL_NUMBERS and axis < len(shape):
        data_checks.check_labels(spec, head, classifier, shape[axis])


def plan_scoring(spec: RunSpec, engine: Engine, shapes: Shapes) -> Scoring:
    """Derive the deploy net and check it, or raise `UnclearHead` if the net is no classifier."""
    manifest, tested = spec.manifest, spec.test_layer or spec.data_layer
    # Without a data layer of its own, the TEST phase is scored on what training is fed.
    sources = [] if spec.test_layer else [x for x in spec.train_layers if not x.message.bottom]
    test = [*sources, *spec.test_layers]
    head = find_head(spec.train_layers, test)
    scores = shapes.blobs[head.blob]
    _check_classifier(spec, head, scores)
    if len(scores) < 2 or math.prod(scores[2:]) != 1:
        raise UnclearHead(
            str(head.loss.error("it compares a whole map with its labels, not a class"))
        )
    entry = entry_of(test, head)
    record = shapes.blobs[entry_of(spec.train_layers, head)][1:]
    train, transform = (transform_of(spec, layer, record) for layer in (spec.data_layer, tested))
    cannot_predict = None
    if spec.data_layer.message.type in _TRANSFORMING:
        if tested.message.type not in _TRANSFORMING:
            transform = replace(train, mirror=False)
        data_checks.check_same_preprocessing(train, transform, tested)
    elif len(record) == 3 and (scale := _pixel_scale(spec.data_layer, entry)):
        transform = Transform(record, scale=scale)
    else:
        cannot_predict = (
            f"Nothing says how pictures become the values of its {tested.message.type} layer. "
            "If they do, `vtl import` with --mean and --scale makes a model that knows how"
        )
    video_units = len(manifest.scored_units) if manifest and manifest.image_classes else None
    flat = None if len(record) == 3 else record
    has_motion = inputs_of(test, head.blob) > {entry}
    motion = math.prod(shapes.blobs[MOTION][1:]) if has_motion else 0
    if has_motion and not manifest:  # then it is the user's own, which vtl cannot measure
        raise UnclearHead(
            str(head.loss.error("its scores come from 2 inputs, and not from one picture alone"))
        )
    deploy = deploy_text(spec.net.message.name, test, head, transform, video_units, flat, motion)
    scoring = Scoring(transform, scores[1], deploy, None, cannot_predict)
    if manifest and transform.input_shape == train.input_shape:
        return scoring
    try:  # a net that spells out its batch size, for one, cannot score a single picture
        deployed = engine.shapes(parse_net(deploy, spec.folder.deploy)).parameters
    except VtlError as error:
        raise UnclearHead(f"Its net does not run on one picture: {error}") from None
    if unfit := [name for name in deployed if deployed[name] != shapes.parameters.get(name)]:
        raise tested.error(
            f"the TEST phase's layer '{unfit[0]}' cannot take its weights from training. Its "
            f"pictures are {transform.input_shape} and those of training {train.input_shape}; "
            "give both phases the same crop_size and the same layers"
        )
    if manifest:
        return scoring
    blobs = [entry, head.labels]
    layers = [layer.message for layer in leading_to(test, blobs)]
    is_testable = head.labels in {top for layer in layers for top in layer.top} and all(
        layer.bottom or reads_lmdb(layer) or layer.type in ("ImageData", "HDF5Data")
        for layer in layers
    )
    return (
        scoring._replace(test_net=_test_net(test, blobs), test_blobs=blobs)
        if is_testable
        else scoring
    )
