"""Running and scoring one experiment, with its deviations from the paper on record."""

from typing import Any

from vtl.engines.choice import EngineChoice
from vtl.paper import deviations
from vtl.training.evaluation import current_metrics
from vtl.training.plan import Step
from vtl.training.train import train


def train_and_evaluate(step: Step, choice: EngineChoice) -> dict[str, Any] | None:
    """Do what is left of a step and return its metrics, or None if it has no test split."""
    run = train(step, choice, deviations.of_run(step.spec))
    if run.test_data is None:
        return None
    return current_metrics(step.spec.folder, choice.engine, deviations.of_test_data(run))
