"""Computing the output of frozen layers once, where every epoch would give the same."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import takewhile
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl import workspace
from vtl.engines.interface import Engine, Features
from vtl.errors import VtlError
from vtl.files import fingerprint, fingerprint_file, replacing
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import read_array
from vtl.formats.database import Database
from vtl.formats.deploy import leading_to, with_input
from vtl.formats.prototxt import Layer, NetFile
from vtl.formats.text import meaning
from vtl.formats.weights import Floats
from vtl.inference.evaluate import score_records
from vtl.inference.model import batch_size
from vtl.system import require_disk
from vtl.training.packaging import mean_of
from vtl.training.spec import Job
from vtl.training.validation import Checked

_MOST_VALUES = 16_384


def may_be_cached(job: Job) -> bool:
    transform = job.data_layer.message.transform_param
    first = next((x.message for x in job.net.layers if x.message.type == "Convolution"), None)
    is_frozen = first and first.param and first.param[0].lr_mult == 0
    return bool(job.start and is_frozen and not transform.mirror and not transform.crop_size)


def _frozen_blob(layers: Sequence[Layer], checked: Checked, copied: Collection[str]) -> str | None:
    """The last blob that never changes, and through which alone the rest of the net sees pixels."""
    sources = [layer.message for layer in layers if not layer.message.bottom]
    body = [layer.message for layer in layers if layer.message.bottom]
    labels = set(sources[0].top[1:])

    def is_constant(layer: pb.LayerParameter) -> bool:
        blobs = len(checked.shapes.parameters.get(layer.name, ()))
        if layer.type == "BatchNorm":
            return layer.name in copied and layer.batch_norm_param.use_global_stats
        if blobs:
            return layer.name in copied and [x.lr_mult for x in layer.param] == [0] * blobs
        judges = layer.type.endswith("Loss") or layer.loss_weight or labels & set(layer.bottom)
        return layer.type != "Dropout" and not judges

    for end in range(len(list(takewhile(is_constant, body))) * (len(sources) == 1), 0, -1):
        made = {sources[0].top[0], *(top for layer in body[:end] for top in layer.top)}
        needed = made & {bottom for layer in body[end:] for bottom in layer.bottom}
        rewritten = made & {top for layer in body[end:] for top in layer.top}
        if len(needed) == 1 and not rewritten:
            (blob,) = needed
            frozen = [layer for layer in layers if layer.message.bottom][:end]
            is_alike_in_tests = not any(x.message.include or x.message.exclude for x in frozen)
            fits = prod(checked.shapes.blobs[blob][1:]) <= _MOST_VALUES
            learned = {x.message.name for x in frozen} & checked.shapes.parameters.keys()
            all_lead_to_it = learned <= {x.message.name for x in leading_to(layers, [blob])}
            return blob if is_alike_in_tests and fits and all_lead_to_it else None
    return None


def extractor_net(
    net: NetFile, layers: Sequence[Layer], blob: str, shape: Sequence[int]
) -> NetFile:
    needed = leading_to(layers, [blob])
    return with_input(net, needed, {needed[0].message.top[0]: (1, *shape)})


def stored(
    engine: Engine, net: NetFile, blob: str, weights: Path, origin: Path, data: pb.LayerParameter
) -> Path:
    """A file of `blob` and the label for each record that `data` reads, made if it is not there.

    `origin` is the file that `weights` came from, which other nets may share.
    """
    database = Database(Path(data.data_param.source))
    file = (database.path / "data.mdb").stat()
    (shape,) = net.input_shapes().values()
    mean, scale = mean_of(data.transform_param, tuple(shape[1:])), data.transform_param.scale
    facts = [meaning(net.text), blob, fingerprint_file(origin), file.st_size, file.st_mtime_ns]
    path = workspace.features(fingerprint([*facts, mean.mean((1, 2)).tolist(), scale]))
    with suppress(VtlError, FileNotFoundError):
        read_array(path)
        return path
    row = np.dtype(
        [("label", np.float32), ("values", np.float32, engine.shapes(net).blobs[blob][1:])]
    )
    require_disk(path.parent, len(database) * row.itemsize)
    with (
        engine.scorer(net, weights, blob) as forward,
        replacing(path) as scratch,
        scratch.open("wb") as out,
    ):

        def score(pictures: NDArray[Any]) -> Floats:
            return forward((pictures - mean) * np.float32(scale))

        header = {"descr": row.descr, "fortran_order": False, "shape": (len(database),)}
        np.lib.format.write_array_header_1_0(out, header)
        for _, labels, values in score_records(database, score, batch_size(engine, net)):
            out.write(np.column_stack([np.array(labels, np.float32), values]).tobytes())
    return path


def for_training(
    job: Job, checked: Checked, engine: Engine, weights: Path, copied: Collection[str]
) -> Features | None:
    if engine.name != "torch" or job.start is None or not may_be_cached(job):
        return None
    layers = job.net.in_phase(pb.TRAIN, job.solver.message.train_state)
    blob = _frozen_blob(layers, checked, copied)
    if blob is None:
        return None
    net = extractor_net(job.net, layers, blob, checked.record_shape)
    path = stored(engine, net, blob, weights, job.start, job.data_layer.message)
    return Features(blob, checked.record_shape, path)
