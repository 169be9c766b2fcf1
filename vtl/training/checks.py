"""Checking a net against its data before any time is spent on it."""

from pathlib import Path
from typing import NamedTuple

from vtl.engines.interface import Engine, Shapes
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Database, naming
from vtl.formats.deploy import leading_to, main_loss, probe_batch, with_input
from vtl.formats.manifest import find_manifest
from vtl.formats.prototxt import Layer
from vtl.formats.records import parse_datum
from vtl.formats.transform import Transform
from vtl.formats.weights import read_mean
from vtl.training.spec import RunSpec

_POLICIES = ("fixed", "step", "exp", "inv", "multistep", "poly", "sigmoid")


class NetSummary(NamedTuple):
    """What checking a run found out about its net and its data."""

    shapes: Shapes
    record_shape: tuple[int, ...]
    records: int
    units: int
    classifier: str | None


def _check_data_layer(spec: RunSpec, layer: Layer, record_shape: tuple[int, ...]) -> None:
    data, transform = layer.message.data_param, layer.message.transform_param
    if data.backend != data.LMDB or not data.batch_size:
        raise layer.error("needs 'backend: LMDB' and a batch_size")
    to_be_mixed = spec.data.path if spec.mixed_from else None
    for path in map(Path, filter(None, (data.source, transform.mean_file))):
        if path.parent != to_be_mixed and not path.exists():
            raise layer.error(f"{path} is not there")
    if Path(data.source).parent != to_be_mixed:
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


def _check_labels(spec: RunSpec, classifier: Layer, units: int) -> None:
    if manifest := spec.manifest:
        if units != len(manifest.units):
            hint = (
                f"; `vtl generate {spec.name} --epochs 20` sizes it anew" if spec.experiment else ""
            )
            raise classifier.error(
                f"has {units} outputs, and {spec.data.path} has {len(manifest.units)} labels{hint}"
            )
        tested = find_manifest(spec.test_data) if spec.test_data else None
        if tested and tested.classes != manifest.classes:
            raise classifier.error(f"'{manifest.name}' and '{tested.name}' have different classes")
        return
    loss = main_loss(spec.net).message.loss_param
    for layer in filter(None, (spec.data_layer, spec.test_layer)):
        database = Database(Path(layer.message.data_param.source))
        with naming(database.path):
            labels = {parse_datum(value).label for _, value in database.records()}
        labels -= {loss.ignore_label} if loss.HasField("ignore_label") else set()
        if outside := sorted(label for label in labels if not 0 <= label < units):
            raise classifier.error(
                f"has {units} outputs, and {database.path} has label {outside[-1]}"
            )


def check_run(spec: RunSpec, engine: Engine) -> NetSummary:
    """Refuse a solver, net or data that cannot train, by file and line."""
    settings = spec.solver.message
    if settings.lr_policy not in _POLICIES:
        raise spec.solver.error("lr_policy", f"must be one of {', '.join(_POLICIES)}")
    if settings.lr_policy == "step" and settings.stepsize < 1:
        raise spec.solver.error("lr_policy", "'step' needs a stepsize")
    if settings.train_net and (settings.net or len(settings.test_iter) != len(settings.test_net)):
        raise spec.solver.error(
            "train_net", "goes without 'net', and with a test_net for each test_iter"
        )
    if settings.test_iter and settings.test_interval < 1:
        raise spec.solver.error("test_iter", "needs a test_interval")
    for name in ("iter_size", "average_loss"):
        if getattr(settings, name) < 1:
            raise spec.solver.error(name, "must be at least 1")
    if spec.manifest:
        record_shape: tuple[int, ...] = (3, spec.manifest.size, spec.manifest.size)
        records = spec.manifest.splits["train"].records
    else:
        database = Database(spec.source)
        record_shape, records = next(database.pictures())[1].shape, len(database)
    for layer in filter(None, (spec.data_layer, spec.test_layer)):
        _check_data_layer(spec, layer, record_shape)
    layers = spec.net.in_phase(pb.TRAIN, settings.train_state)
    batch = probe_batch(layers, spec.data_layer.message.data_param.batch_size)
    transform = Transform.of(spec.data_layer.message.transform_param, record_shape)
    shapes = [(batch, *transform.input_shape), (batch,)]
    found = engine.shapes(
        with_input(spec.net, layers, dict(zip(spec.data_layer.message.top, shapes, strict=False)))
    )
    loss = main_loss(spec.net)
    path = leading_to(layers, loss.message.bottom[:1])
    classifier = next((x for x in reversed(path) if x.message.name in found.parameters), None)
    units = (*found.blobs[loss.message.bottom[0]], 1)[1]
    if loss.message.type == "SoftmaxWithLoss":
        _check_labels(spec, classifier or loss, units)
    return NetSummary(
        found, record_shape, records, units, classifier.message.name if classifier else None
    )
