"""Checking a net against its data before any time is spent on it."""

import math
from pathlib import Path
from typing import NamedTuple

from vtl import workspace
from vtl.engines.interface import Engine, Shapes
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Database, naming
from vtl.formats.deploy import leading_to, loss_weights, probe_batch, with_input
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.prototxt import Layer, SolverFile
from vtl.formats.records import parse_datum, pixels
from vtl.formats.transform import Transform
from vtl.formats.weights import read_mean
from vtl.training.spec import RunSpec
from vtl.workspace import DatasetFolder
from vtl.zoo.deploy import deploy_text
from vtl.zoo.generate import is_edited
from vtl.zoo.head import Head, UnclearHead, find_head

_LOSSES_ON_LABEL_NUMBERS = (
    "SoftmaxWithLoss",
    "MultinomialLogisticLoss",
    "InfogainLoss",
    "HingeLoss",
)
_POLICIES = ("fixed", "step", "exp", "inv", "multistep", "poly", "sigmoid")


class NetSummary(NamedTuple):
    """What checking a run found out about its net and its data."""

    shapes: Shapes
    transform: Transform  # as in the TEST phase
    records: int
    units: int
    classifier: str | None
    deploy: str | None
    cannot_score: str | None  # why there is no deploy net


def _check_data_layer(spec: RunSpec, layer: Layer, record_shape: tuple[int, ...]) -> None:
    data, transform = layer.message.data_param, layer.message.transform_param
    if data.backend != data.LMDB or not data.batch_size:
        raise layer.error("needs 'backend: LMDB' and a batch_size")
    to_be_mixed = spec.data.path if spec.mixed_from else None
    for path in map(Path, filter(None, (data.source, transform.mean_file))):
        if path.parent != to_be_mixed and not path.exists():
            raise layer.error(f"{path} is not there")
    if Path(data.source).parent != to_be_mixed:
        folder = DatasetFolder(Path(data.source).parent)
        manifest = find_manifest(folder) if Path(data.source) == folder.database("test") else None
        if manifest and "test" not in manifest.splits:
            raise layer.error(
                f"{folder.path} has no test split. Prepare it again with --test-fraction, or "
                "remove this layer and the solver's test settings to train without testing"
            )
        Database(Path(data.source))
    if transform.mean_file and Path(transform.mean_file).parent != to_be_mixed:
        shape = read_mean(Path(transform.mean_file)).shape
        if shape != record_shape:
            raise layer.error(f"the mean is {shape}, and the records are {record_shape}")
    if transform.mean_value and (
        transform.mean_file or len(transform.mean_value) not in (1, record_shape[0])
    ):
        raise layer.error("give mean_file, or mean_value once or for each channel")
    if transform.force_color and transform.force_gray:
        raise layer.error("give force_color or force_gray, not both")
    if transform.crop_size > min(record_shape[1:]):
        raise layer.error(
            f"crop_size {transform.crop_size} exceeds the records, {record_shape[1:]}"
        )


def _check_same_preprocessing(train: Transform, test: Transform, layer: Layer) -> None:
    def is_centred(transform: Transform) -> bool:
        return bool(transform.mean_file or any(transform.mean_values))

    if train.scale != test.scale or is_centred(train) != is_centred(test):
        raise layer.error(
            "its scale or mean is not that of the TRAIN phase, so the net would be scored on "
            "other pixels than it learns from. Give both layers the same"
        )


def _check_units(spec: RunSpec, manifest: Manifest, classifier: Layer, units: int) -> None:
    """The background needs a unit only if some record carries it."""
    tested = find_manifest(spec.test_data) if spec.test_data else None
    if tested and tested.classes != manifest.classes:
        raise classifier.error(f"'{manifest.name}' and '{tested.name}' have different classes")
    read = [video for video in manifest.videos if video.split == "train"]
    if tested and spec.test_layer and spec.solver.message.test_iter:
        read += [video for video in tested.videos if video.split == "test"]
    is_optional = manifest.kind == "videos" and all(video.labels for video in read)
    if units != len(manifest.units) and not (is_optional and units == len(manifest.classes)):
        problem = f"has {units} outputs, and {spec.data.path} has {len(manifest.units)} labels"
        if manifest.kind == "videos":
            problem += f" ({len(manifest.classes)} classes, and one for videos with no label)"
        if spec.experiment:
            problem += f"; `vtl generate {spec.name} --epochs 20` sizes it anew"
        raise classifier.error(problem)


def _check_labels(spec: RunSpec, head: Head, classifier: Layer, units: int) -> None:
    loss = head.loss.message.loss_param
    for layer in filter(None, (spec.data_layer, spec.test_layer)):
        if list(layer.message.top[1:]) != [head.labels]:
            continue
        database = Database(Path(layer.message.data_param.source))
        with naming(database.path):
            labels = {parse_datum(value).label for _, value in database.records()}
        labels -= {loss.ignore_label} if loss.HasField("ignore_label") else set()
        if outside := sorted(label for label in labels if not 0 <= label < units):
            problem = f"has {units} outputs, and {database.path} has label {outside[-1]}"
            raise classifier.error(problem)


def _check_solver(solver: SolverFile) -> None:
    settings = solver.message
    if settings.lr_policy not in _POLICIES:
        raise solver.error("lr_policy", f"must be one of {', '.join(_POLICIES)}")
    if settings.lr_policy == "step" and settings.stepsize < 1:
        raise solver.error("lr_policy", "'step' needs a stepsize")
    if settings.train_net and (settings.net or len(settings.test_iter) != len(settings.test_net)):
        raise solver.error(
            "train_net", "goes without 'net', and with a test_net for each test_iter"
        )
    if settings.test_iter and settings.test_interval < 1:
        raise solver.error("test_iter", "needs a test_interval")
    for name in ("iter_size", "average_loss"):
        if getattr(settings, name) < 1:
            raise solver.error(name, "must be at least 1")


def _check_something_learns(spec: RunSpec, shapes: Shapes) -> None:
    layers = spec.train_layers
    if any(_gathers_statistics(layer.message) for layer in layers):
        return
    if spec.solver.message.base_lr <= 0:
        raise spec.solver.error("base_lr", "must be above 0, or the run would learn nothing")
    losses = [x.message for x in layers if any(loss_weights(x.message))]
    judged = [blob for loss in losses for blob in (*loss.top, *loss.bottom)]
    for layer in leading_to(layers, judged):
        rates = [param.lr_mult for param in layer.message.param]
        blobs = len(shapes.parameters.get(layer.message.name, ()))
        if layer.message.type != "BatchNorm" and (any(rates) or len(rates) < blobs):
            return
    cause = "every layer before its loss is frozen" if losses else "it has no loss that counts"
    raise VtlError(f"{spec.net.path}: the net would learn nothing, as {cause}")


def _gathers_statistics(layer: pb.LayerParameter) -> bool:
    return layer.type == "BatchNorm" and not layer.batch_norm_param.use_global_stats


def _record_shape(spec: RunSpec) -> tuple[int, ...]:
    """As Caffe decodes the training records. It forces grey or colour only on encoded ones."""
    transform = spec.data_layer.message.transform_param
    if spec.mixed_from:
        is_grey = transform.force_gray and all(x.settings["jpeg"] for x in spec.mixed_from)
        return (1 if is_grey else 3, spec.mixed_from[0].size, spec.mixed_from[0].size)
    channels = 1 if transform.force_gray else 3 if transform.force_color else None
    database = Database(spec.source)
    with naming(database.path):
        return pixels(parse_datum(next(database.records())[1]), channels).shape


def check_run(spec: RunSpec, engine: Engine) -> NetSummary:
    """Refuse a solver, net or data that cannot train, by file and line."""
    _check_solver(spec.solver)
    manifest, layers, record_shape = spec.manifest, spec.train_layers, _record_shape(spec)
    records = manifest.splits["train"].records if manifest else len(Database(spec.source))
    for layer in filter(None, (spec.data_layer, spec.test_layer)):
        _check_data_layer(spec, layer, record_shape)
    tested = spec.test_layer or spec.data_layer
    train, test = (
        Transform.of(layer.message.transform_param, record_shape)
        for layer in (spec.data_layer, tested)
    )
    _check_same_preprocessing(train, test, tested)
    batch = probe_batch(layers, spec.data_layer.message.data_param.batch_size)
    inputs = zip(spec.data_layer.message.top, [(batch, *train.input_shape), (batch,)], strict=False)
    shapes = engine.shapes(with_input(spec.net, layers, dict(inputs)))
    _check_something_learns(spec, shapes)
    # Without a data layer of its own, the TEST phase is scored on what training is fed.
    test_layers = spec.test_layers if spec.test_layer else [spec.data_layer, *spec.test_layers]
    video_units = len(manifest.scored_units) if manifest and manifest.image_classes else None
    try:
        head = find_head(layers, test_layers)
        deploy = deploy_text(spec.net.message.name, test_layers, head, test, video_units)
    except UnclearHead as error:
        if manifest and not is_edited(workspace.prototxt(spec.name).deploy):
            raise
        units = len(manifest.units) if manifest else 0
        return NetSummary(shapes, test, records, units, None, None, str(error))
    path = leading_to(layers, [head.blob])
    classifier = next((x for x in reversed(path) if x.message.name in shapes.parameters), head.loss)
    units = math.prod(shapes.blobs[head.blob][1:])
    if manifest:
        _check_units(spec, manifest, classifier, units)
    elif head.loss.message.type in _LOSSES_ON_LABEL_NUMBERS:
        _check_labels(spec, head, classifier, units)
    return NetSummary(shapes, test, records, units, classifier.message.name, deploy, None)
