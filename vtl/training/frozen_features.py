"""Computing the output of frozen layers once, where every epoch would give the same."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import takewhile
from math import prod
from pathlib import Path

import numpy as np

from vtl import workspace
from vtl.engines.interface import Engine, Features
from vtl.engines.vtl_layers import kind_of
from vtl.errors import VtlError
from vtl.files import fingerprint, replacing
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import read_array
from vtl.formats.database import Database
from vtl.formats.deploy import leading_to, with_input
from vtl.formats.prototxt import Layer, NetFile
from vtl.formats.run import fingerprint_weights
from vtl.formats.sources import reads_lmdb
from vtl.formats.text import settings_fingerprint
from vtl.formats.transform import Transform
from vtl.inference.evaluate import score_records
from vtl.inference.model import batch_size
from vtl.system import require_disk
from vtl.training.checks import NetSummary
from vtl.training.spec import RunSpec

_ACROSS_RECORDS = ("Python", "Reshape", "Filter", "BatchReindex", "LSTM", "RNN", "Reduction")
_MOST_VALUES = 16_384


def may_cache_features(spec: RunSpec) -> bool:
    """Whether the first layers are frozen and see the same pixels in every epoch."""
    transform = spec.data_layer.message.transform_param
    if not reads_lmdb(spec.data_layer.message):
        return False
    first = next((x.message for x in spec.net.layers if x.message.type == "Convolution"), None)
    is_frozen = first and first.param and first.param[0].lr_mult == 0
    is_random = transform.mirror or transform.crop_size
    return bool(spec.starting_weights and is_frozen and not is_random)


def _frozen_blob(
    layers: Sequence[Layer], pixels: pb.LayerParameter, summary: NetSummary, copied: Collection[str]
) -> str | None:
    """The last blob that never changes, and through which alone the rest of the net sees pixels."""
    sources = [layer.message for layer in layers if not layer.message.bottom]
    body = [layer.message for layer in layers if layer.message.bottom]
    labels = {top for source in sources for top in source.top} - {sources[0].top[0]}

    def is_constant(layer: pb.LayerParameter) -> bool:
        blobs = len(summary.shapes.parameters.get(layer.name, ()))
        if layer.type == "BatchNorm":
            return layer.name in copied and layer.batch_norm_param.use_global_stats
        if blobs:
            return layer.name in copied and [x.lr_mult for x in layer.param] == [0] * blobs
        judges = layer.type.endswith("Loss") or layer.loss_weight or labels & set(layer.bottom)
        is_random = (
            layer.type == "Dropout" or layer.pooling_param.pool == layer.pooling_param.STOCHASTIC
        )
        return not (is_random or judges or kind_of(layer) in _ACROSS_RECORDS)

    constant = len(list(takewhile(is_constant, body))) if sources[0] == pixels else 0
    for end in range(constant, 0, -1):
        made = {sources[0].top[0], *(top for layer in body[:end] for top in layer.top)}
        needed = made & {bottom for layer in body[end:] for bottom in layer.bottom}
        rewritten = made & {top for layer in body[end:] for top in layer.top}
        if len(needed) == 1 and not rewritten:
            (blob,) = needed
            frozen = [layer for layer in layers if layer.message.bottom][:end]
            is_alike_in_tests = not any(x.message.include or x.message.exclude for x in frozen)
            fits = prod(summary.shapes.blobs[blob][1:]) <= _MOST_VALUES
            learned = {x.message.name for x in frozen} & summary.shapes.parameters.keys()
            all_lead_to_it = learned <= {x.message.name for x in leading_to(layers, [blob])}
            return blob if is_alike_in_tests and fits and all_lead_to_it else None
    return None


def extractor_net(
    net: NetFile, layers: Sequence[Layer], blob: str, shape: Sequence[int]
) -> NetFile:
    """The part of a net that leads from pictures of this shape to `blob`."""
    needed = leading_to(layers, [blob])
    return with_input(net, needed, {needed[0].message.top[0]: (1, *shape)})


def feature_file(
    engine: Engine,
    net: NetFile,
    blob: str,
    weights: Path,
    origins: Sequence[Path],
    data: pb.LayerParameter,
) -> Path:
    """A file of `blob` and the label for each record that `data` reads, made if it is not there.

    `origins` are the files that `weights` came from, which other nets may share.
    """
    database = Database(Path(data.data_param.source))
    file = (database.path / "data.mdb").stat()
    (shape,) = net.input_shapes().values()
    transform = Transform.of(data.transform_param, tuple(shape[1:]))
    facts = [
        settings_fingerprint(net.text),
        blob,
        fingerprint_weights(origins),
        file.st_size,
        file.st_mtime_ns,
    ]
    mean = transform.mean.mean((1, 2)).tolist()
    path = workspace.features(fingerprint([*facts, mean, transform.scale]))
    with suppress(VtlError, FileNotFoundError):
        read_array(path)
        return path
    width = engine.shapes(net).blobs[blob][1:]
    row = np.dtype([("label", np.float32), ("values", np.float32, width)])
    require_disk(path.parent, len(database) * row.itemsize)
    with (
        engine.scorer(net, weights, blob) as forward,
        replacing(path) as scratch,
        scratch.open("wb") as out,
    ):
        header = {"descr": row.descr, "fortran_order": False, "shape": (len(database),)}
        np.lib.format.write_array_header_1_0(out, header)
        batch = batch_size(engine, net)
        batches = score_records(database, lambda x, *_: forward(transform.apply(x)), batch)
        for _, labels, values in batches:
            out.write(np.column_stack([np.array(labels, np.float32), values]).tobytes())
    return path


def for_training(
    spec: RunSpec, summary: NetSummary, engine: Engine, weights: Path, copied: Collection[str]
) -> Features | None:
    """The stored output of the frozen layers, if this run can train from it."""
    if engine.name != "torch" or not may_cache_features(spec):
        return None
    layers = spec.train_layers
    blob = _frozen_blob(layers, spec.data_layer.message, summary, copied)
    if blob is None:
        return None
    net = extractor_net(spec.net, layers, blob, summary.scoring.transform.picture_shape)
    path = feature_file(engine, net, blob, weights, spec.starting_weights, spec.data_layer.message)
    return Features(blob, summary.scoring.transform.picture_shape, path)
