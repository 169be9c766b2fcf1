"""From a chosen classifier to Caffe's files: its weights, its prototxt and the model's folder."""

import math
import shutil
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from vtl.engines.choice import EngineChoice
from vtl.eval.metrics import truth_of
from vtl.files import locked, write_json, write_text
from vtl.fitting.calibration import NEVER
from vtl.fitting.choice import Choice
from vtl.fitting.feature_store import FeatureStore, ModelWithStore
from vtl.formats import hdf5
from vtl.formats.database import Database
from vtl.formats.deploy import MOTION
from vtl.formats.fit import Fit, find_fit, write_fit
from vtl.formats.manifest import Manifest
from vtl.formats.records import Key
from vtl.formats.run import find_run, write_run
from vtl.formats.scores import VideoScores, write_scores
from vtl.formats.weights import Weights, write_weights
from vtl.inference.model import Model
from vtl.media import motion
from vtl.training import checks, health, plan, publish, starting_weights
from vtl.training.evaluation import evaluate_run
from vtl.training.snapshots import Snapshots
from vtl.training.spec import RunSpec
from vtl.training.train import new_run, train
from vtl.workspace import DatasetFolder, ModelFolder
from vtl.zoo.fitted import LABELS, PROTOTYPES, THRESHOLD

_SHARPNESS = 8  # from unfamiliar to familiar takes about half a deviation
_ROWS_IN_A_FILE = 20_000  # Caffe reads an HDF5 file whole


def head_weights(choice: Choice, classifier: str, scored_units: int, units: int) -> Weights:
    """The blobs of the layers after the backbone. MVN's features are longer than 1 by `length`."""
    on_features, fitted_bias = choice.appearance
    length, fitted_units = math.sqrt(on_features.shape[1]), len(fitted_bias)
    parts = [on_features / length] + ([] if choice.motion is None else [choice.motion])
    weights = np.pad(np.hstack(parts), ((0, units - fitted_units), (0, 0)))
    bias = np.pad(fitted_bias, (0, units - fitted_units))
    bias[fitted_units:scored_units] = NEVER
    blobs = {classifier: [weights, bias]}
    if choice.familiarity:
        prototypes, threshold, spread = choice.familiarity
        blobs[PROTOTYPES] = [prototypes / length, np.zeros(len(prototypes))]
        blobs[THRESHOLD] = [np.array(x) * _SHARPNESS / spread for x in ([[1.0]], [-threshold])]
    return {name: [x.astype(np.float32) for x in arrays] for name, arrays in blobs.items()}


def write_companions(data: DatasetFolder, videos: Manifest, units: int) -> None:
    """Write the motion and all the labels of each training record, in the database's order."""
    listing = data.companions("train")
    if listing.exists():  # a dataset that is built anew starts without it
        return
    labels_of = {video.id: video.labels for video in videos.videos}
    records, files = Database(data.database("train")).keyframes(), list[str]()
    rows = (
        (labels_of.get(Key.parse(key).id) or [label], (*arrays, motion.UNKNOWN)[1])
        for key, arrays, label in records
    )
    while chunk := list(islice(rows, _ROWS_IN_A_FILE)):
        labels, motions = zip(*chunk, strict=True)
        files.append(str(path := listing.with_name(f"{listing.stem}_{len(files)}.h5")))
        flags = truth_of(list(labels), units).astype(np.float32)
        hdf5.write_datasets(path, {MOTION: np.stack(motions), LABELS: flags})
    write_text(listing, "".join(f"{file}\n" for file in files))


def _write_findings(
    folder: ModelFolder, classes: Sequence[str], fit: Fit, held_out: Sequence[VideoScores]
) -> None:
    if held_out:
        write_scores(folder.held_out, classes, held_out)
    write_fit(folder, fit)


def publish_solved(
    spec: RunSpec,
    choice: EngineChoice,
    store: FeatureStore,
    fit: Fit,
    held_out: Sequence[VideoScores],
) -> dict[str, Any] | None:
    """Make the starting weights the model, and return its metrics if it has test videos."""
    model = spec.folder
    assert spec.manifest

    def evaluate(folder: ModelFolder) -> dict[str, Any] | None:
        return (
            evaluate_run(ModelWithStore(folder, store), choice.engine) if spec.test_data else None
        )

    with locked(model.path):
        folder, earlier = publish.empty_successor(model), find_run(model)
        is_same = earlier and earlier.test_data == (spec.test_data and str(spec.test_data.path))
        if is_same and plan.status(spec).state == "done" and find_fit(model) == fit:
            return evaluate(model)
        summary = checks.check_run(spec, choice.engine)
        run = new_run(spec, summary, choice)
        run.iterations, run.epochs, run.done = 0, 0, True
        run.started = max(run.started, earlier.started + 0.001 if earlier else 0)
        try:
            publish.package(spec, summary, folder)
            write_weights(folder.weights, starting_weights.copied_weights(spec, summary))
            _write_findings(folder, spec.manifest.classes, fit, held_out)
            health.record(folder, None)  # no solver ran, so no unit can have died
            write_run(folder, run)
            metrics = evaluate(folder)
        except BaseException:
            shutil.rmtree(folder.path, ignore_errors=True)  # it is quickly made again
            raise
        publish.publish(model)
    return metrics


def fine_tune(
    spec: RunSpec, choice: EngineChoice, fit: Fit, held_out: Sequence[VideoScores]
) -> dict[str, Any] | None:
    """Run the solver, and return the model's metrics if it has test videos."""
    assert spec.manifest
    (step,) = plan.make_plan(spec, choice.engine)
    metrics = train(step, choice)
    with locked(spec.folder.path):
        _write_findings(spec.folder, spec.manifest.classes, fit, held_out)
        Snapshots(spec, spec.folder).tidy(keep=0)  # the solver's state is as large as the model
        if metrics and fit.thresholds:  # which the answers so far were given without
            return evaluate_run(Model(spec.folder), choice.engine)
        if metrics:
            write_json(spec.folder.metrics, metrics := metrics | fit.estimate)
    return metrics
