"""Runs that were trained without gradient clipping, and must not be trained again for that."""

from contextlib import suppress

from vtl import workspace
from vtl.errors import VtlError
from vtl.formats.prototxt import read_solver
from vtl.formats.run import find_run
from vtl.workspace import ModelFolder
from vtl.zoo.experiment import Experiment
from vtl.zoo.recipe import Length, recipe_for


def _latest_run(model: ModelFolder) -> ModelFolder | None:
    """The model or its successor, whichever began later. Other seeds count only without both."""
    for seed in model.with_seeds():
        runs = {x: run.started for x in (seed, seed.unfinished) if (run := find_run(x))}
        if runs:
            return max(runs, key=runs.__getitem__)
    return None


def has_unclipped_run(experiment: Experiment, length: Length) -> bool:
    """Whether the experiment has a run, finished or not, of the unclipped solver of this length."""
    with suppress(VtlError, FileNotFoundError):  # a run that cannot be read cannot be kept
        if folder := _latest_run(workspace.model(experiment.name)):
            ran = read_solver(folder.solver).message
            plan = recipe_for(experiment, length, may_clip=False).schedule
            is_as_long = (ran.max_iter, list(ran.stepvalue)) == (plan.iterations, plan.drops)
            return is_as_long and not ran.HasField("clip_gradients")
    return False
