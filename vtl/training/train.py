"""Carrying out a step of a plan: train or resume, package, evaluate."""

import math
import time
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from vtl.console import say
from vtl.data_prep.mix import mix
from vtl.engines.choice import Choice
from vtl.engines.interface import Engine, Training
from vtl.errors import Interrupted, VtlError
from vtl.files import locked, read_json
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import write_array
from vtl.formats.manifest import find_manifest
from vtl.formats.run import Run, find_run, write_run
from vtl.formats.weights import Weights, snapshot_weights, view_weights, write_weights
from vtl.inference import evaluate
from vtl.paper import deviations
from vtl.system import require_disk
from vtl.training import frozen_features, monitor, packaging, plan, starting_weights, validation
from vtl.training.snapshots import KEPT, Snapshots, copy_file, is_finite
from vtl.training.spec import Job
from vtl.training.validation import Checked
from vtl.workspace import DatasetFolder, ModelFolder


def carry_out(step: plan.Step, choice: Choice) -> dict[str, Any] | None:
    """Returns the metrics, unless the data has no test split."""
    job = step.job
    with locked(job.folder.path):
        # Another process may have done the work while this one waited.
        state = "done" if step.state == "done" else plan.status(job).state
        if state != "done":
            _train(
                job,
                step.checked or validation.validate(job, choice.engine),
                choice,
                state == "resume",
            )
        run = find_run(job.folder)
        if run is None or run.test_data is None:
            return None
        packaging.follow_edited_deploy(job.folder, run)
        return _stored_metrics(job.folder, run) or evaluate.evaluate(job.folder, run, choice.engine)


def _stored_metrics(folder: ModelFolder, run: Run) -> dict[str, Any] | None:
    try:
        metrics: dict[str, Any] = read_json(folder.metrics)
        manifest = find_manifest(DatasetFolder(Path(run.test_data or "")))
        current = manifest is None or metrics["inputs"] == evaluate.scored_inputs(folder, manifest)
    except (VtlError, FileNotFoundError, KeyError, TypeError):
        return None
    return metrics if current else None


def _set_aside(folder: ModelFolder) -> None:
    """Move a replaced run to previous/. Its record goes last, so a kill leaves it 'changed'."""
    old = [x for x in folder.path.glob("*") if x not in (folder.previous, folder.seeds)]
    if old:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        kept = folder.previous / f"{stamp}-{len(list(folder.previous.glob('*'))) + 1}"
        kept.mkdir(parents=True)
        for path in sorted(old, key=lambda path: path == folder.run):
            path.rename(kept / path.name)


def _own_version() -> str:
    try:
        return version("vtl-caffe")
    except PackageNotFoundError:
        return "not installed"


def _new_run(job: Job, checked: Checked, choice: Choice) -> Run:
    iterations = job.solver.message.max_iter
    tested = find_manifest(job.test_data) if job.test_data else None
    return Run(
        name=job.name,
        inputs=job.inputs(),
        engine=choice.engine.name,
        device=choice.device,
        versions={"vtl": _own_version()},
        started=time.time(),
        iterations=iterations,
        epochs=iterations * job.batch / checked.records,
        start_path=str(job.start) if job.start else None,
        train_data=str(job.source),
        test_data=str(job.test_data.path) if job.test_data else None,
        background=job.manifest is not None and job.manifest.kind != "images",
        pixel_scale=(job.test_layer or job.data_layer).message.transform_param.scale,
        keyframes=tested.settings["keyframes"] if tested else "shots",
        jpeg=bool(tested and tested.settings["jpeg"]),
        deviations=deviations.of_run(job),
    )


def _open_run(job: Job, checked: Checked, choice: Choice, resume: bool) -> Run:
    folder = job.folder
    run = find_run(folder) if resume else None
    if run is None:
        values = sum(math.prod(x) for blobs in checked.shapes.parameters.values() for x in blobs)
        # Weights and momentum for each snapshot kept and the one being written, and the start.
        require_disk(folder.path, 4 * values * (2 * (KEPT + 1) + 1))
        run = _new_run(job, checked, choice)
        _set_aside(folder)
        packaging.package(job, checked)
    run.engine, run.device, run.done = choice.engine.name, choice.device, False
    run.versions |= choice.engine.versions()
    write_run(folder, run)
    job.snapshot_prefix.parent.mkdir(parents=True, exist_ok=True)
    for place in (folder.path, folder.snapshots):
        for leftover in place.glob(".*.partial"):
            leftover.unlink()
    return run


def _training(job: Job, checked: Checked, engine: Engine, copied: Weights) -> Training:
    settings = pb.SolverParameter()
    settings.CopyFrom(job.solver.message)
    settings.snapshot_prefix, settings.snapshot_after_train = str(job.snapshot_prefix), True
    settings.random_seed = job.seed
    training = Training(
        settings, job.net, precision=job.request.precision, compile=job.request.compile
    )
    if copied:
        training.weights = job.folder.snapshots / "start.caffemodel"
        write_weights(training.weights, copied)
        write_array(job.folder.first_kernels, next(iter(copied.values()))[0])  # for the report
        training.features = frozen_features.for_training(
            job, checked, engine, training.weights, set(copied)
        )
    return training


def _finish(job: Job, run: Run, snapshots: Snapshots) -> None:
    reached = max(snapshots.iterations(), default=0)
    if reached < run.iterations:  # Caffe exits with 0 when stopped, too
        snapshots.tidy()
        command = "the same command" + " without --restart" * job.request.restart
        raise Interrupted(f"{job.name} stopped at iteration {reached:,}; {command} resumes it")
    final = snapshot_weights(snapshots.state(reached))
    if not is_finite(view_weights(final)):
        raise monitor.diverged(job, "the weights are not numbers")
    copy_file(final, job.folder.weights)
    snapshots.tidy(keep=1)
    run.done = True
    write_run(job.folder, run)


def _train(job: Job, checked: Checked, choice: Choice, resume: bool) -> None:
    if job.data.mixture and job.mixed_from:
        mix(*job.data.mixture)
    copied = starting_weights.copied_weights(
        job, checked
    )  # first, as they may be the old run's own
    run = _open_run(job, checked, choice, resume)
    training = _training(job, checked, choice.engine, copied)
    del copied
    snapshots = Snapshots(job, run.started)
    if first := snapshots.last_good(checked) or 0:
        say(f"Resuming {job.name} at iteration {first:,}")
        training.snapshot = snapshots.state(first)
    if first < run.iterations:
        began = time.monotonic()
        with (
            monitor.stop_requests() as training.stop,
            monitor.watching(job, snapshots, first) as training.log,
        ):
            choice.engine.train(training)
        run.seconds += time.monotonic() - began
        write_run(job.folder, run)
    if training.weights:
        training.weights.unlink()
    _finish(job, run, snapshots)
    if training.stop.is_set():
        raise Interrupted(f"{job.name} is trained; the same command goes on from there")
