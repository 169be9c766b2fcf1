"""What must be done for a run, found and checked before any of it starts."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from vtl import workspace
from vtl.console import duration
from vtl.engines.interface import Engine
from vtl.errors import VtlError
from vtl.formats.manifest import find_manifest
from vtl.formats.prototxt import read_net
from vtl.formats.run import find_run
from vtl.formats.weights import shapes_of, view_weights
from vtl.system import cores
from vtl.training import frozen_features, starting_weights, validation
from vtl.training.spec import Job, Request, load_job
from vtl.training.validation import Checked
from vtl.zoo.generate import is_edited
from vtl.zoo.sizing import missing_data

# Rough sustained rates, good for telling minutes from days: per core, or per GPU.
_MULTIPLICATIONS_PER_SECOND = {
    ("caffe", False): 12e9,
    ("torch", False): 22e9,
    ("caffe", True): 1e12,
    ("torch", True): 20e12,
}


@dataclass
class Step:
    job: Job
    state: Literal["new", "changed", "resume", "done"]
    changed: list[str]
    checked: Checked | None = None


def status(job: Job, as_source: bool = False) -> Step:
    """A finished model serves as a source whatever options it was trained with."""
    run = find_run(job.folder)
    if run is None:
        return Step(job, "new", [])
    now = job.inputs()
    done = run.done and job.folder.weights.exists()
    compared = (
        now.keys() & {"train_val", "solver", "data", "mean"} if as_source and done else now.keys()
    )
    changed = sorted(key for key in compared if now[key] != run.inputs.get(key))
    if changed or job.request.restart:
        return Step(job, "changed", changed)
    if done:
        try:
            view_weights(job.folder.weights)
        except VtlError as error:
            raise VtlError(f"{error}; delete it, and training goes on from its snapshot") from None
    return Step(job, "done" if done else "resume", [])


def needs_mixing(job: Job) -> bool:
    present = find_manifest(job.data) if job.mixed_from else None
    return bool(
        job.mixed_from
        and job.manifest
        and (not present or present.built_from != job.manifest.built_from)
    )


def estimated_seconds(engine: str, on_gpu: bool, multiplications: float, records: float) -> float:
    rate = _MULTIPLICATIONS_PER_SECOND[engine, on_gpu] * (1 if on_gpu else cores())
    return 3 * multiplications * records / rate  # one pass forward and two back


def _multiplications(job: Job, checked: Checked) -> float:
    total = 0.0
    for layer in job.net.message.layer:
        if layer.name in checked.shapes.parameters and layer.type in (
            "Convolution",
            "InnerProduct",
        ):
            each = math.prod(checked.shapes.parameters[layer.name][0])
            is_frozen = bool(layer.param) and not any(spec.lr_mult for spec in layer.param)
            total += (
                each * math.prod(checked.shapes.blobs[layer.top[0]][2:]) / (3 if is_frozen else 1)
            )
    return total


def seconds_for(step: Step, engine: Engine) -> float:
    if step.checked is None:
        return 0.0
    records: float = step.job.solver.message.max_iter * step.job.batch
    if engine.name == "torch" and frozen_features.may_be_cached(step.job):
        records = min(records, step.checked.records)
    return estimated_seconds(
        engine.name, bool(engine.gpu), _multiplications(step.job, step.checked), records
    )


def make_plan(job: Job, engine: Engine) -> list[Step]:
    """The pre-training that is still to do, if any, and then the job itself."""
    steps = [status(job)]
    if job.pretraining:
        inherited = Request(precision=job.request.precision, compile=job.request.compile)
        source = status(load_job(job.pretraining.name, inherited), as_source=True)
        # A finished model stands even if the one it came from has since been deleted.
        if source.state != "done" and (steps[0].state, source.state) != ("done", "new"):
            if steps[0].state != "new":
                steps[0] = replace(steps[0], state="changed", changed=["starting weights"])
            steps.insert(0, source)
    todo = [step for step in steps if step.state != "done"]
    for step in todo:
        engine.check(step.job.net, step.job.solver)
        if is_edited(deploy := workspace.prototxt(step.job.name).deploy):
            engine.check(read_net(deploy))
    if missing := {key: kind for x in todo for key, kind in x.job.missing_datasets().items()}:
        error = missing_data(missing)
        if len(steps) > 1 and steps[0].job.missing_datasets():
            error.args = (f"{error}\nWith --weights FILE, no pre-training is needed.",)
        raise error
    source_shapes = None
    for step in todo:
        step.checked = validation.validate(step.job, engine)
        given = source_shapes or shapes_of(starting_weights.read_start(step.job))
        starting_weights.layers_to_copy(step.job, step.checked, given)
        source_shapes = step.checked.shapes.parameters
    return steps


def describe(steps: list[Step], engine: Engine) -> list[str]:
    lines = []
    for step in steps:
        job, checked = step.job, step.checked
        if checked is None:
            lines.append(f"{job.name} is done already; --restart trains it anew")
            continue
        if needs_mixing(job):
            lines.append(f"mix {job.data.path}")
        iterations = job.solver.message.max_iter
        epochs = round(iterations * job.batch / checked.records, 3)
        verb = "resume" if step.state == "resume" else "train" if step is steps[-1] else "pre-train"
        lines.append(
            f"{verb} {job.name} from {job.start or 'random weights'}: "
            f"{iterations:,} iteration{'s' * (iterations > 1)}, "
            f"{epochs:g} epochs of {checked.records:,} records, "
            f"roughly {duration(seconds_for(step, engine))}"
        )
        if step is not steps[-1]:
            lines.append("  (--weights FILE starts from a model that you have, and skips this)")
        if step.state == "changed":
            cause = f"changed: {', '.join(step.changed)}; " if step.changed else ""
            lines.append(f"  ({cause}the old run is kept in {job.folder.previous})")
        if job.test_data:
            lines.append(f"evaluate {job.name} on {job.test_data.path}")
    return lines
