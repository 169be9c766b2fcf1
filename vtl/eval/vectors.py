"""Bringing features to one length, so that their products are cosines."""

import numpy as np

from vtl.eval.metrics import Array


def unit_length(rows: Array) -> Array:
    """Each row divided by its length."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))


def normalised(features: Array) -> Array:
    """What Caffe's MVN layer makes of a backbone's features, scaled to a length of 1."""
    return unit_length(features - features.mean(-1, keepdims=True))
