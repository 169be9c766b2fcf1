"""Small databases, nets and solvers for testing the engines."""

from pathlib import Path

import numpy as np
from google.protobuf import text_format

from vtl.engines.interface import Training
from vtl.formats import caffe_pb2 as pb
from vtl.formats.database import Writer
from vtl.formats.prototxt import parse_net
from vtl.formats.records import Key, to_datum
from vtl.formats.weights import (
    snapshot_path,
    snapshot_weights,
    view_weights,
    write_mean,
    write_weights,
)

DATA = """
layer { name: "data" type: "Data" top: "data" top: "label"
  transform_param { mean_file: "mean.binaryproto" scale: 0.02 TRANSFORM }
  data_param { source: "db" backend: LMDB batch_size: 6 } }
"""
BODY = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
  param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 }
  convolution_param { num_output: 4 kernel_size: 5 stride: 2 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
  pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
EXTRA
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
DROPOUT = 'layer { name: "drop" type: "Dropout" bottom: "pool" top: "pool" }'
SGD = 'momentum: 0.9 weight_decay: 0.01 lr_policy: "multistep" gamma: 0.1 stepvalue: 12'


def write_database(count=23, side=13, jpeg=False, path="db", classes=3):
    """Returns the pictures, as height x width x BGR."""
    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 256, (count, side, side, 3), np.uint8)
    records = []
    for index, picture in enumerate(pictures):
        datum = to_datum(picture, jpeg)
        datum.label = index % classes
        records.append((Key(f"{index:016x}", 0, str(index)).encode(), datum.SerializeToString()))
    with Writer(Path(path)) as writer:
        writer.put(records)
    write_mean(Path("mean.binaryproto"), rng.uniform(80, 160, (3, side, side)).astype(np.float32))
    return pictures


def small_net(transform="", extra=""):
    return DATA.replace("TRANSFORM", transform) + BODY.replace("EXTRA", extra)


def write_start():
    rng = np.random.default_rng(1)
    shapes = {"conv": [(4, 3, 5, 5), (4,)], "fc": [(3, 36), (3,)]}
    weights = {k: [rng.normal(0, 0.1, x).astype(np.float32) for x in v] for k, v in shapes.items()}
    write_weights(Path("start.caffemodel"), weights)
    return weights


def training(net, solver=SGD, steps=20, prefix="run", **options):
    text = f'net: "net" base_lr: 0.02 max_iter: {steps} snapshot_prefix: "{prefix}" {solver}'
    settings = text_format.Merge(text, pb.SolverParameter(random_seed=1))
    options.setdefault("weights", Path("start.caffemodel"))
    return Training(settings, parse_net(net, Path("net.prototxt")), **options)


def read_weights(path):
    """Copies, as a later run may write the same file."""
    return {name: [x.copy() for x in blobs] for name, blobs in view_weights(path).items()}


def trained(engine, net, solver=SGD, steps=20, prefix="run", **options):
    engine.train(training(net, solver, steps, prefix, **options))
    return read_weights(snapshot_weights(snapshot_path(Path(prefix), steps)))


def distance(ours, theirs):
    """Relative, in the Euclidean norm."""
    assert np.shape(ours) == np.shape(theirs)
    ours, theirs = np.float64(ours), np.float64(theirs)
    return np.linalg.norm(np.ravel(ours - theirs)) / max(np.linalg.norm(np.ravel(theirs)), 1e-12)


def assert_same_weights(ours, theirs, within=1e-4):
    assert list(ours) == list(theirs)
    for name in theirs:
        for mine, other in zip(ours[name], theirs[name], strict=True):
            assert distance(mine, other) <= within, (name, distance(mine, other))
