"""Checking a run's solver and net before any time is spent on it."""

from collections.abc import Sequence
from typing import NamedTuple

from vtl import workspace
from vtl.engines.interface import Engine, Shapes
from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import leading_to, loss_weights, net_of, probe_batch, without_rules
from vtl.formats.solver import check_solver
from vtl.formats.sources import batch_of, count_records, reads_lmdb, source_of
from vtl.formats.transform import Transform
from vtl.training.data_checks import check_data_layer, record_shape
from vtl.training.scoring import Scoring, plan_scoring, transform_of
from vtl.training.spec import RunSpec
from vtl.zoo.generate import is_edited
from vtl.zoo.head import UnclearHead, last_with_weights


class NetSummary(NamedTuple):
    """What checking a run found out about its net and its data."""

    shapes: Shapes
    batch: int  # how many records one iteration sees
    records: int | None  # how many there are, where that can be known
    classifiers: set[str]  # the last layer with weights before each loss
    scoring: Scoring


def _check_something_learns(spec: RunSpec, shapes: Shapes) -> None:
    layers = spec.train_layers
    if any(gathers_statistics(layer.message) for layer in layers):
        return
    if spec.solver.message.base_lr <= 0:
        raise spec.solver.error("base_lr", "must be above 0, or the run would learn nothing")
    losses = [x.message for x in layers if any(loss_weights(x.message))]
    judged = [blob for loss in losses for blob in (*loss.top, *loss.bottom)]
    if any(learns(layer.message, shapes) for layer in leading_to(layers, judged)):
        return
    cause = "every layer before its loss is frozen" if losses else "it has no loss that counts"
    raise VtlError(f"{spec.net.path}: the net would learn nothing, as {cause}")


def learns(layer: pb.LayerParameter, shapes: Shapes) -> bool:
    """Whether the solver changes any of the layer's weights."""
    rates, blobs = [param.lr_mult for param in layer.param], shapes.parameters.get(layer.name, ())
    return layer.type != "BatchNorm" and (any(rates) or len(rates) < len(blobs))


def gathers_statistics(layer: pb.LayerParameter) -> bool:
    """Whether it is a BatchNorm that normalises by each batch's own statistics."""
    return layer.type == "BatchNorm" and not layer.batch_norm_param.use_global_stats


def _training_shapes(spec: RunSpec, engine: Engine) -> tuple[Shapes, int]:
    """The shapes in training, and the batch. LMDBs are not opened, as a mix is made only later."""
    layers = spec.train_layers
    sources = [layer.message for layer in layers if not layer.message.bottom]
    inputs: dict[str, Sequence[int]] = {}
    for layer in filter(lambda layer: reads_lmdb(layer.message), layers):
        batch = layer.message.data_param.batch_size
        batch = probe_batch(layers, batch) if len(sources) == 1 else batch
        transform = Transform.of(layer.message.transform_param, record_shape(spec, layer))
        inputs |= zip(layer.message.top, [(batch, *transform.input_shape), (batch,)], strict=False)
    kept = [without_rules(layer) for layer in layers if not reads_lmdb(layer.message)]
    shapes = engine.shapes(net_of(spec.net, kept, inputs))
    first = spec.data_layer.message
    return shapes, batch_of(first) or (*shapes.blobs[first.top[0]], 1)[0]


def check_run(spec: RunSpec, engine: Engine) -> NetSummary:
    """Refuse a solver, net or data that cannot train, by file and line."""
    check_solver(spec.solver)
    for layer in spec.data_layers:
        if layer in spec.train_layers or source_of(layer.message):
            check_data_layer(spec, layer)
    shapes, batch = _training_shapes(spec, engine)
    _check_something_learns(spec, shapes)
    manifest, layers = spec.manifest, spec.train_layers
    records = (
        manifest.splits["train"].records if manifest else count_records(spec.data_layer.message)
    )
    judged = [blob for x in layers if any(loss_weights(x.message)) for blob in x.message.bottom]
    classifiers = {x.message.name for blob in judged if (x := last_with_weights(layers, blob))}
    try:
        scoring = plan_scoring(spec, engine, shapes)
    except UnclearHead as error:
        if manifest and not is_edited(workspace.prototxt(spec.name).deploy):
            raise
        pixels = shapes.blobs[spec.data_layer.message.top[0]][1:]
        transform = transform_of(spec, spec.test_layer or spec.data_layer, pixels)
        scoring = Scoring(transform, len(manifest.units) if manifest else 0, None, str(error))
    return NetSummary(shapes, batch * spec.solver.message.iter_size, records, classifiers, scoring)
