"""What must be done for a run, found and checked before any of it starts."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from vtl import workspace
from vtl.console import duration
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.formats.manifest import find_manifest
from vtl.formats.prototxt import read_net
from vtl.formats.run import OPTIONAL_INPUTS, Run, find_run
from vtl.formats.weights import shapes_of, snapshot_iterations, view_weights
from vtl.system import cores
from vtl.training import checks, frozen_features, starting_weights
from vtl.training.changes import net_change, solver_change
from vtl.training.checks import NetSummary
from vtl.training.loading import load_spec
from vtl.training.spec import RunOptions, RunSpec
from vtl.workspace import ModelFolder
from vtl.zoo.data_size import datasets_of, missing_data
from vtl.zoo.generate import is_edited

# Rough sustained rates, good for telling minutes from days: per core, or per GPU.
_MULTIPLICATIONS_PER_SECOND = {
    ("caffe", False): 12e9,
    ("torch", False): 22e9,
    ("caffe", True): 1e12,
    ("torch", True): 20e12,
}


@dataclass
class Step:
    """One run of a plan, and how much of it is left to do."""

    spec: RunSpec
    state: Literal["new", "changed", "resume", "done"]
    changed: list[str]
    summary: NetSummary | None = None
    resume_from: ModelFolder | None = None


def _differences(
    spec: RunSpec, folder: ModelFolder, run: Run, now: dict[str, Any]
) -> dict[str, str]:
    """Each input that is not as it was, with whether the change is to `learning` or `later`."""
    known = now.keys() - (OPTIONAL_INPUTS - run.inputs.keys())
    found = {key: "learning" for key in known if now[key] != run.inputs.get(key)}
    start = ",".join(map(str, spec.starting_weights))
    is_missing = not all(path.is_file() for path in spec.starting_weights)
    if is_missing and not spec.pretraining and start != run.start_path:
        found["starting weights"] = "learning"  # so that the missing file is reported
    if "test nets" in found:
        found["test nets"] = "later"
    with suppress(VtlError, FileNotFoundError):  # without the files that ran, assume the worst
        if "solver" in found:
            is_shorter = run.done and spec.solver.message.max_iter < run.iterations
            found["solver"] = "learning" if is_shorter else solver_change(folder, spec.solver)
        if "train_val" in found:
            found["train_val"] = net_change(folder, spec.net)
    tested = find_manifest(spec.test_data) if spec.test_data else None
    if tested and tested.settings["keyframes"] != run.keyframes:
        found["keyframes"] = "later"  # so that predict goes on choosing frames as eval does
    return {key: kind for key, kind in found.items() if kind != "cosmetic"}


def status(spec: RunSpec, as_source: bool = False) -> Step:
    """What is left to do. As a source, a finished model serves whatever options it had."""
    published, successor = spec.folder, spec.folder.unfinished
    runs = {folder: run for folder in (successor, published) if (run := find_run(folder))}
    if (
        published in runs
        and successor in runs
        and runs[successor].started < runs[published].started
    ):
        del runs[successor]  # the model before, which a kill kept from reaching previous/
    now, changed = spec.inputs() if runs else {}, list[str]()
    if as_source and published in runs and runs[published].done and published.weights.exists():
        fixed = {key: now[key] for key in now.keys() & {"train_val", "solver", "data", "mean"}}
        if not _differences(spec, published, runs[published], fixed):
            runs, now = {published: runs[published]}, fixed
    for folder, run in runs.items():
        differences = _differences(spec, folder, run, now)
        changed = sorted(key for key, kind in differences.items() if kind == "learning")
        if changed or spec.options.restart:
            continue
        if differences or folder == successor or not (run.done and folder.weights.exists()):
            return Step(spec, "resume", [], resume_from=folder)
        try:
            view_weights(folder.weights)
        except VtlError as error:
            is_kept = any(not x.samefile(folder.weights) for x in folder.final_snapshots())
            remedy = "restores it" if is_kept else "trains it again from the start"
            raise VtlError(f"{error}; delete it, and `vtl train` {remedy}") from None
        return Step(spec, "done", [])
    return Step(spec, "changed" if runs else "new", changed)


def _needs_mixing(spec: RunSpec) -> bool:
    if not (spec.mixed_from and spec.manifest):
        return False
    present = find_manifest(spec.data)
    return not present or present.built_from != spec.manifest.built_from


def estimated_seconds(engine: Engine, multiplications: float, records: float) -> float:
    """A rough training time, from the multiplications that one record takes."""
    rate = _MULTIPLICATIONS_PER_SECOND[engine.name, bool(engine.gpu)]
    rate *= 1 if engine.gpu else cores()
    return 3 * multiplications * records / rate  # one pass forward and two back


def _multiplications(spec: RunSpec, summary: NetSummary) -> float:
    total = 0.0
    for layer in spec.net.message.layer:
        blobs = summary.shapes.parameters.get(layer.name)
        if blobs and layer.type in ("Convolution", "InnerProduct"):
            count = math.prod(blobs[0]) * math.prod(summary.shapes.blobs[layer.top[0]][2:])
            is_frozen = bool(layer.param) and not any(param.lr_mult for param in layer.param)
            total += count / 3 if is_frozen else count
    return total


def _seconds_for(step: Step, engine: Engine) -> float:
    if step.summary is None:
        return 0.0
    last, done = step.spec.solver.message.max_iter, [0]
    if step.resume_from:
        done += snapshot_iterations(step.resume_from.snapshots / step.spec.name)
    records: float = (last - max(x for x in done if x <= last)) * step.summary.batch
    if engine.name == "torch" and frozen_features.may_cache_features(step.spec):
        records = min(records, step.summary.records or records)
    return estimated_seconds(engine, _multiplications(step.spec, step.summary), records)


def _missing_datasets(spec: RunSpec) -> dict[tuple[str, int], str]:
    """The kind of each dataset that must be prepared first, by name and size."""
    needed = {}
    if mixture := spec.mixture:
        needed[mixture.videos, mixture.size] = "videos"
        if not spec.manifest:
            needed[mixture.images, mixture.size] = "images"
    elif spec.experiment and spec.data == spec.experiment.train_data:
        needed = datasets_of(spec.experiment)
    return {key: x for key, x in needed.items() if not workspace.dataset(*key).manifest.exists()}


def make_plan(spec: RunSpec, engine: Engine) -> list[Step]:
    """The pre-training that is still to do, if any, and then the run itself."""
    steps = [status(spec)]
    if spec.pretraining:
        inherited = RunOptions(
            precision=spec.options.precision,
            compile=spec.options.compile,
            seed=spec.pretraining_seed,
        )
        source = status(load_spec(spec.pretraining.name, inherited), as_source=True)
        # A finished model stands even if the one it came from has since been deleted.
        if source.state != "done" and (steps[0].state, source.state) != ("done", "new"):
            if steps[0].state != "new":
                steps[0] = replace(steps[0], state="changed", changed=["starting weights"])
            steps.insert(0, source)
    todo = [step for step in steps if step.state != "done"]
    for step in todo:
        engine.check(step.spec.net, step.spec.solver)
        for net in step.spec.test_nets:
            engine.check(net)
        if is_edited(deploy := workspace.prototxt(step.spec.name).deploy):
            engine.check(read_net(deploy))
    if missing := {key: kind for x in todo for key, kind in _missing_datasets(x.spec).items()}:
        error = missing_data(missing)
        if len(steps) > 1 and _missing_datasets(steps[0].spec):
            error.args = (f"{error}\nWith --weights FILE, no pre-training is needed.",)
        raise error
    source_shapes = None
    for step in todo:
        step.summary = checks.check_run(step.spec, engine)
        if step.spec.options.snapshot:
            continue
        given = source_shapes or shapes_of(starting_weights.read_start(step.spec))
        starting_weights.layers_to_copy(step.spec, step.summary, given)
        source_shapes = step.summary.shapes.parameters
    return steps


def _how_to_skip(pretraining: RunSpec) -> str:
    if not pretraining.is_first_seed and workspace.model(pretraining.name).weights.exists():
        return f"  (--weights {pretraining.name} shares the first seed's instead, and skips this)"
    return "  (--weights FILE starts from a model that you have, and skips this)"


def _sharing(spec: RunSpec) -> list[str]:
    """A line for a further seed that is no full repeat, though --weights did not ask for that."""
    if spec.is_first_seed or not spec.pretraining or spec.pretraining_seed is not None:
        return []
    if spec.pretraining.train_data.manifest.exists():
        cause = "it began that way; --restart gives it its own"
    else:
        cause = f"{spec.pretraining.train_data.path} is not there to pre-train on"
    return [f"  (it shares the first seed's pre-training, as {cause})"]


def describe(steps: list[Step], engine: Engine) -> list[str]:
    """The plan in words, a line for each thing that will happen."""
    lines = []
    for step in steps:
        spec, summary = step.spec, step.summary
        if summary is None:
            lines.append(f"{spec.title} is done already; --restart trains it anew")
            lines += _sharing(spec)
            continue
        if _needs_mixing(spec):
            lines.append(f"mix {spec.data.path}")
        iterations = spec.solver.message.max_iter
        length = f"{iterations:,} {'iteration' if iterations == 1 else 'iterations'}"
        if summary.records:
            epochs = round(iterations * summary.batch / summary.records, 3)
            unit = "epoch" if epochs == 1 else "epochs"
            length += f", {epochs:g} {unit} of {summary.records:,} records"
        start = spec.options.snapshot or ", ".join(map(str, spec.starting_weights))
        if step.state == "resume":
            start = "its last snapshot"
        verb = "resume" if step.state == "resume" else "train" if step is steps[-1] else "pre-train"
        lines.append(
            f"{verb} {spec.title} from {start or 'random weights'}: "
            f"{length}, roughly {duration(_seconds_for(step, engine))}"
        )
        lines += _sharing(spec) if step is steps[-1] else [_how_to_skip(spec)]
        if step.state == "changed":
            cause = f"changed: {', '.join(step.changed)}; " if step.changed else ""
            lines.append(f"  ({cause}the old run is kept in {spec.folder.previous})")
        if spec.test_data or summary.scoring.test_net:
            tested = spec.test_data.path if spec.test_data else "the data of its TEST phase"
            lines.append(f"evaluate {spec.name} on {tested}")
    return lines
