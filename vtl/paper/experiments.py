"""Running and scoring one experiment, with its deviations from the paper on record."""

from dataclasses import replace
from typing import Any

from vtl import workspace
from vtl.engines.choice import EngineChoice
from vtl.formats.run import find_run
from vtl.paper import deviations
from vtl.training.plan import Step
from vtl.training.spec import RunSpec
from vtl.training.train import train
from vtl.zoo import paper


def deviations_of(spec: RunSpec) -> list[str]:
    """How a run is unlike the paper's. A seed's own pre-training is as good as the first's."""
    source = spec.experiment.source if spec.experiment else None
    own = workspace.model(source.name).seed(spec.seed) if source else None
    if not (own and spec.starting_weights == (own.weights,) and (run := find_run(own))):
        return deviations.of_run(spec)
    found = deviations.of_run(replace(spec, starting_weights=()))
    if run.deviations and spec.experiment in paper.EXPERIMENTS:
        found.append(f"pre-training deviates (see {run.name})")
    return found


def train_and_evaluate(step: Step, choice: EngineChoice) -> dict[str, Any] | None:
    """Do what is left of a step and return its metrics, or None if it has no test split."""
    spec = step.spec
    of_test_data = deviations.of_test_data(spec.test_data.path if spec.test_data else None)
    return train(step, choice, deviations_of(spec), of_test_data)
