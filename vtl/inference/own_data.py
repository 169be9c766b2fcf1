"""Scoring a model on the data layers of its own TEST phase, where no manifest describes them."""

import math
from typing import Any

import numpy as np

from vtl.console import Progress
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.eval import metrics
from vtl.formats.prototxt import read_net
from vtl.formats.sources import count_records
from vtl.inference.evaluate import classification_metrics
from vtl.inference.measures import ranking
from vtl.inference.model import Model


class NotClassLabels(VtlError):
    """The targets are neither class numbers nor flags, so there is no ranking to measure."""


def _scores_and_labels(model: Model, engine: Engine) -> tuple[metrics.Array, metrics.Array]:
    """Each record exactly once, however the batch size divides their number."""
    from vtl.caffe import TEST, Net

    assert model.run.test_blobs
    (entry, label), path = model.run.test_blobs, model.folder.test_net
    total = max(count_records(layer) or 0 for layer in read_net(path).message.layer)
    net, scores, labels = Net(str(path), TEST), [], []
    batch = len(net.blobs[entry].data)
    with (
        model.scorer(engine, transformed=True) as score,
        Progress("Scoring", total, "records") as bar,
    ):
        for _ in range(math.ceil(total / batch)):
            net.forward()
            scores.append(score(net.blobs[entry].data.copy()))
            labels.append(net.blobs[label].data.reshape(batch, -1).copy())
            bar.advance(batch)
    return np.concatenate(scores)[:total], np.concatenate(labels)[:total]


def evaluate_own_data(model: Model, engine: Engine) -> dict[str, Any]:
    """Measure by class numbers, or by one 0 or 1 for each class. Ignored labels do not count."""
    scores, labels = _scores_and_labels(model, engine)
    classes = len(model.classes)
    if labels.shape[1] == classes and np.isin(labels, (0, 1)).all():
        return {"images": len(labels), **ranking(model.classes, labels == 1, scores)}
    counted = np.isin(labels[:, 0], range(classes))
    if (
        labels.shape[1] != 1
        or classes == 1
        or (labels != np.rint(labels)).any()
        or not counted.any()
    ):
        problem = "its labels are neither class numbers nor a 0 or 1 for each class"
        raise NotClassLabels(f"{model.folder.test_net}: {problem}, so there is no MAP to measure")
    return classification_metrics(
        model.classes, labels[counted] == np.arange(classes), scores[counted]
    )
