"""Carrying out a step of a plan: train or resume, and package the model."""

import math
import time
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from vtl.console import say
from vtl.data_prep.mix import mix
from vtl.engines.choice import EngineChoice
from vtl.engines.interface import Engine, Training
from vtl.errors import Interrupted
from vtl.files import locked
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import write_array
from vtl.formats.manifest import find_manifest
from vtl.formats.run import Run, find_run, write_run
from vtl.formats.weights import Weights, snapshot_weights, view_weights, write_weights
from vtl.system import require_disk
from vtl.training import checks, frozen_features, monitor, plan, publish, starting_weights
from vtl.training.checks import NetSummary
from vtl.training.models import find_model
from vtl.training.snapshots import KEPT, Snapshots, copy_file, is_finite
from vtl.training.spec import RunSpec
from vtl.workspace import ModelFolder


def train(step: plan.Step, choice: EngineChoice, deviations: Sequence[str] = ()) -> Run:
    """Train or resume a step of a plan, unless it is done, and return its record."""
    spec = step.spec
    with locked(spec.folder.path):
        # Another process may have done the work while this one waited.
        state = "done" if step.state == "done" else plan.status(spec).state
        if state != "done":
            summary = step.summary or checks.check_run(spec, choice.engine)
            _train(spec, summary, choice, state == "resume", deviations)
        return find_model(spec.folder.path)[1]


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


def _new_run(spec: RunSpec, summary: NetSummary, choice: EngineChoice) -> Run:
    iterations = spec.solver.message.max_iter
    tested = find_manifest(spec.test_data) if spec.test_data else None
    return Run(
        name=spec.name,
        inputs=spec.inputs(),
        engine=choice.engine.name,
        device=choice.device,
        versions={"vtl": _own_version()},
        started=time.time(),
        iterations=iterations,
        epochs=iterations * spec.batch / summary.records,
        start_path=str(spec.starting_weights) if spec.starting_weights else None,
        train_data=str(spec.source),
        test_data=str(spec.test_data.path) if spec.test_data else None,
        background=spec.manifest is not None and spec.manifest.kind != "images",
        pixel_scale=(spec.test_layer or spec.data_layer).message.transform_param.scale,
        keyframes=tested.settings["keyframes"] if tested else "shots",
        jpeg=bool(tested and tested.settings["jpeg"]),
    )


def _open_run(spec: RunSpec, summary: NetSummary, choice: EngineChoice, resume: bool) -> Run:
    folder = spec.folder
    run = find_run(folder) if resume else None
    if run is None:
        values = sum(math.prod(x) for blobs in summary.shapes.parameters.values() for x in blobs)
        # Weights and momentum for each snapshot kept and the one being written, and the start.
        require_disk(folder.path, 4 * values * (2 * (KEPT + 1) + 1))
        run = _new_run(spec, summary, choice)
        _set_aside(folder)
        publish.package(spec, summary)
    run.engine, run.device, run.done = choice.engine.name, choice.device, False
    run.versions |= choice.engine.versions()
    write_run(folder, run)
    spec.snapshot_prefix.parent.mkdir(parents=True, exist_ok=True)
    for place in (folder.path, folder.snapshots):
        for leftover in place.glob(".*.partial"):
            leftover.unlink()
    return run


def _training(spec: RunSpec, summary: NetSummary, engine: Engine, copied: Weights) -> Training:
    settings = pb.SolverParameter()
    settings.CopyFrom(spec.solver.message)
    settings.snapshot_prefix, settings.snapshot_after_train = str(spec.snapshot_prefix), True
    settings.random_seed = spec.seed
    training = Training(
        settings, spec.net, precision=spec.options.precision, compile=spec.options.compile
    )
    if copied:
        training.weights = spec.folder.snapshots / "start.caffemodel"
        write_weights(training.weights, copied)
        write_array(spec.folder.first_kernels, next(iter(copied.values()))[0])  # for the report
        training.features = frozen_features.for_training(
            spec, summary, engine, training.weights, set(copied)
        )
    return training


def _finish(spec: RunSpec, run: Run, snapshots: Snapshots) -> None:
    reached = max(snapshots.iterations(), default=0)
    if reached < run.iterations:  # Caffe exits with 0 when stopped, too
        snapshots.tidy()
        command = (
            "the same command without --restart" if spec.options.restart else "the same command"
        )
        raise Interrupted(f"{spec.name} stopped at iteration {reached:,}; {command} resumes it")
    final = snapshot_weights(snapshots.state(reached))
    if not is_finite(view_weights(final)):
        raise monitor.diverged(spec, "the weights are not numbers")
    copy_file(final, spec.folder.weights)
    snapshots.tidy(keep=1)
    run.done = True
    write_run(spec.folder, run)


def _train(
    spec: RunSpec,
    summary: NetSummary,
    choice: EngineChoice,
    resume: bool,
    deviations: Sequence[str],
) -> None:
    if spec.mixture and spec.mixed_from:
        mix(*spec.mixture)
    copied = starting_weights.copied_weights(
        spec, summary
    )  # first, as they may be the old run's own
    run = _open_run(spec, summary, choice, resume)
    run.deviations = list(deviations)
    training = _training(spec, summary, choice.engine, copied)
    del copied
    snapshots = Snapshots(spec, run.started)
    if first := snapshots.last_good(summary) or 0:
        say(f"Resuming {spec.name} at iteration {first:,}")
        training.snapshot = snapshots.state(first)
    if first < run.iterations:
        began = time.monotonic()
        with (
            monitor.stop_requests() as training.stop,
            monitor.watching(spec, snapshots, first) as training.log,
        ):
            choice.engine.train(training)
        run.seconds += time.monotonic() - began
        write_run(spec.folder, run)
    if training.weights:
        training.weights.unlink()
    _finish(spec, run, snapshots)
    if training.stop.is_set():
        raise Interrupted(f"{spec.name} is trained; the same command goes on from there")
