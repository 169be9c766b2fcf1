"""Carrying out a step of a plan: train or resume, evaluate, and publish the model."""

import math
import tempfile
import time
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from vtl.console import say
from vtl.data_prep.mix import mix
from vtl.engines.choice import EngineChoice
from vtl.engines.interface import Engine, Training
from vtl.errors import Interrupted, VtlError
from vtl.files import copy_file, fingerprint_file, locked, write_bytes
from vtl.formats import caffe_pb2 as pb
from vtl.formats.arrays import write_array
from vtl.formats.manifest import PREPROCESSING, find_manifest
from vtl.formats.run import Run, find_run, write_run
from vtl.formats.weights import Weights, snapshot_weights, view_state, write_weights
from vtl.system import require_disk
from vtl.training import (
    checks,
    dead_nets,
    frozen_features,
    health,
    monitor,
    plan,
    publish,
    starting_weights,
)
from vtl.training.checks import NetSummary
from vtl.training.evaluation import current_metrics
from vtl.training.snapshots import (
    KEPT,
    Snapshots,
    copy_snapshot,
    layer_lacking,
    open_ledger,
    written_by_us,
)
from vtl.training.spec import RunSpec
from vtl.workspace import ModelFolder


def train(
    step: plan.Step,
    choice: EngineChoice,
    deviations: Sequence[str] = (),
    test_deviations: Sequence[str] = (),
) -> dict[str, Any] | None:
    """Do what is left of a step, and return the metrics if there is a test split.

    A finished model stays in place, and goes on working, until its successor is whole.
    """
    spec, model = step.spec, step.spec.folder
    with locked(model.path):
        publish.finish_publishing(model)
        # Another process may have done the work while this one waited.
        now = step if step.state == "done" else plan.status(spec)
        if now.state == "done":
            return current_metrics(model, choice.engine, test_deviations)
        summary = step.summary or checks.check_run(spec, choice.engine)
        published = find_run(model)
        is_successor = (published and published.done) or now.resume_from == model.unfinished
        folder = model.unfinished if is_successor else model
        try:
            _train(spec, summary, choice, folder, now.resume_from, deviations)
            return _evaluate_and_publish(folder, model, choice.engine, test_deviations)
        except dead_nets.DeadNet as death:
            if is_successor and published:
                raise _without_successor(model, death) from None
            raise


def _evaluate_and_publish(
    folder: ModelFolder, model: ModelFolder, engine: Engine, deviations: Sequence[str]
) -> dict[str, Any] | None:
    """A model that fails to be scored is published all the same, but a dead one is not."""
    try:
        return current_metrics(folder, engine, deviations)
    finally:
        if cause := health.cause_of_death(folder):  # by its test scores, if it could not be probed
            raise dead_nets.DeadNet(model, cause)
        if folder != model:
            publish.publish(model)


def _without_successor(model: ModelFolder, death: VtlError) -> VtlError:
    """Put a dead successor under previous/, so that nothing goes on from it."""
    if not model.unfinished.path.exists():
        return death
    publish.set_aside(model.unfinished.path.glob("*"), model)
    model.unfinished.path.rmdir()
    return VtlError(f"{death}.\nThe earlier model stays, and the dead run is in {model.previous}")


def _own_version() -> str:
    try:
        return version("vtl-caffe")
    except PackageNotFoundError:
        return "not installed"


def new_run(spec: RunSpec, summary: NetSummary, choice: EngineChoice) -> Run:
    """The record of a run that starts now."""
    iterations, manifest = spec.solver.message.max_iter, spec.manifest
    tested = find_manifest(spec.test_data) if spec.test_data else None
    # With no test split, the training data tells how videos become pictures.
    sampled = tested or (spec.mixed_from[0] if spec.mixed_from else manifest)
    sampled = sampled if sampled and "keyframes" in sampled.settings else None
    return Run(
        name=spec.name,
        inputs=spec.inputs(),
        engine=choice.engine.name,
        device=choice.device,
        versions={"vtl": _own_version(), **choice.engine.versions()},
        started=time.time(),
        iterations=iterations,
        epochs=iterations * summary.batch / summary.records if summary.records else 0,
        start_path=",".join(map(str, spec.starting_weights)) or None,
        train_data=str(spec.source),
        test_data=str(spec.test_data.path) if spec.test_data else None,
        background=manifest is not None and summary.scoring.units > len(manifest.classes),
        pixel_scale=summary.scoring.transform.scale,
        keyframes=sampled.settings["keyframes"] if sampled else "shots",
        jpeg=bool(sampled and sampled.settings["jpeg"]),
        preprocessing=sampled.preprocessing if sampled else PREPROCESSING,
        cannot_score=summary.scoring.cannot_score,
        cannot_predict=summary.scoring.cannot_predict,
        test_blobs=summary.scoring.test_blobs,
    )


def _clear(spec: RunSpec, summary: NetSummary, folder: ModelFolder) -> None:
    """Make room for a new run. Whatever the folder held is kept under previous/."""
    values = sum(math.prod(x) for blobs in summary.shapes.parameters.values() for x in blobs)
    # Weights and momentum for each snapshot kept and the one being written, and the start.
    require_disk(folder.path, 4 * values * (2 * (KEPT + 1) + 1))
    ledger = written_by_us(spec.folder) | written_by_us(folder)
    held = [x for x in folder.path.glob("*") if x not in (folder.previous, folder.seeds)]
    publish.set_aside(held, spec.folder)
    open_ledger(folder, ledger)


def _inherit(spec: RunSpec, summary: NetSummary, model: ModelFolder, folder: ModelFolder) -> None:
    """Give a successor what it needs to go on from a finished model."""
    theirs = Snapshots(spec, model)
    if iteration := theirs.last_good(summary):
        Snapshots(spec, folder).take(theirs.state(iteration))
        logs = filter(Path.exists, (model.earlier_log, model.log))
        write_bytes(folder.earlier_log, b"".join(log.read_bytes() for log in logs))
        kept = [model.first_kernels]
        if iteration == spec.solver.message.max_iter:  # else these epochs now fall elsewhere
            kept += model.earlier_weights().values()
        for path in filter(Path.exists, kept):
            copy_file(path, folder.path / path.name)


def _start_from_snapshot(
    spec: RunSpec, summary: NetSummary, folder: ModelFolder, state: Path
) -> None:
    iteration = view_state(state).iteration
    if iteration >= spec.solver.message.max_iter:
        problem = f"leaves nothing to do, as {state} is at iteration {iteration:,}; raise it"
        raise spec.solver.error("max_iter", problem)
    folder.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.path.parent) as scratch:
        # The snapshot may lie in the very folder that is about to be cleared.
        copy_snapshot(state, copy := Path(scratch, "given.solverstate"))
        if lacking := layer_lacking(snapshot_weights(copy), summary):
            raise VtlError(f"{state} is not a snapshot of this net: it lacks the layer '{lacking}'")
        _clear(spec, summary, folder)
        Snapshots(spec, folder).take(copy)


def _training(
    spec: RunSpec, summary: NetSummary, engine: Engine, folder: ModelFolder, copied: Weights
) -> Training:
    settings = pb.SolverParameter()
    settings.CopyFrom(spec.solver.message)
    settings.snapshot_prefix = str(folder.snapshots / spec.name)
    settings.snapshot_after_train, settings.random_seed = True, spec.seed
    settings.snapshot_format = settings.BINARYPROTO
    settings.ClearField("weights")  # they are among those copied
    options = spec.options
    training = Training(settings, spec.net, precision=options.precision, compile=options.compile)
    if copied:
        training.weights = folder.snapshots / "start.caffemodel"
        write_weights(training.weights, copied)
        write_array(folder.first_kernels, next(iter(copied.values()))[0])  # for the report
        training.features = frozen_features.for_training(
            spec, summary, engine, training.weights, set(copied)
        )
    return training


def _refuse_to_go_on_dead(spec: RunSpec, folder: ModelFolder, earlier: Run) -> None:
    """The same run would die again. A longer one gets its chance."""
    cause = health.cause_of_death(folder)
    if cause and spec.solver.message.max_iter <= earlier.iterations:
        raise VtlError(
            f"{dead_nets.DeadNet(spec.folder, cause)}.\n--restart tries it again as it is"
        )


def _train(
    spec: RunSpec,
    summary: NetSummary,
    choice: EngineChoice,
    folder: ModelFolder,
    resume_from: ModelFolder | None,
    deviations: Sequence[str],
) -> None:
    if spec.mixture and spec.mixed_from:
        mix(*spec.mixture)
    # These come first, as the files that they read may be the old run's own.
    copied = {} if spec.options.snapshot else starting_weights.copied_weights(spec, summary)
    dead_nets.refuse_dead_start(spec, summary, choice.engine, copied)
    run = new_run(spec, summary, choice)
    run.deviations = list(deviations)
    if published := find_run(
        spec.folder
    ):  # this order tells the two apart, whatever the clock says
        run.started = max(run.started, published.started + 0.001)
    if resume_from and (earlier := find_run(resume_from)):
        _refuse_to_go_on_dead(spec, resume_from, earlier)
        run.inputs, run.seconds = earlier.inputs | run.inputs, earlier.seconds
        run.versions = earlier.versions | run.versions
        if resume_from != folder:
            _clear(spec, summary, folder)
            _inherit(spec, summary, resume_from, folder)
    elif spec.options.snapshot:
        _start_from_snapshot(spec, summary, folder, spec.options.snapshot)
    else:
        _clear(spec, summary, folder)
    snapshots = Snapshots(spec, folder)
    first = snapshots.last_good(summary)
    if not first and spec.options.snapshot:
        _start_from_snapshot(spec, summary, folder, spec.options.snapshot)
        snapshots = Snapshots(spec, folder)
        if not (first := snapshots.last_good(summary)):
            raise VtlError(f"{spec.options.snapshot}: training cannot go on from this snapshot")
    for leftover in [*folder.path.glob(".*.partial"), *folder.snapshots.glob(".*.partial")]:
        leftover.unlink()
    publish.set_aside(snapshots.strangers(), spec.folder)
    folder.health.unlink(missing_ok=True)
    publish.package(spec, summary, folder)
    write_run(folder, run)
    if first < run.iterations:
        training = _training(spec, summary, choice.engine, folder, copied)
        del copied
        if first:
            say(f"Resuming {spec.name} at iteration {first:,}")
            training.snapshot = snapshots.state(first)
        watch = dead_nets.Watch(spec, summary, choice.engine, folder, run)
        training.solver.snapshot = watch.snapshot_interval
        began = time.monotonic()
        with (
            monitor.stop_requests() as training.stop,
            monitor.watching(
                spec, folder.log, snapshots, first, watch, training.stop
            ) as training.log,
        ):
            choice.engine.train(training)
        run.seconds += time.monotonic() - began
        write_run(folder, run)
        if training.weights:
            training.weights.unlink()
        if training.stop.is_set() or snapshots.latest() < run.iterations:
            again = (
                "the same command without --restart" if spec.options.restart else "the same command"
            )
            raise Interrupted(
                f"{spec.name} stopped at iteration {snapshots.latest():,}; {again} resumes it"
            )
    final = snapshots.weights(run.iterations)
    snapshots.tidy(keep=1)
    dead_nets.examine(choice.engine, folder, run, final)
    if cause := health.cause_of_death(folder):
        raise dead_nets.DeadNet(spec.folder, cause)
    snapshots.make_final(run.iterations)
    run.done, run.weights = True, fingerprint_file(folder.weights)
    write_run(folder, run)
