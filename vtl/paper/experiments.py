"""Running and scoring one experiment, with its deviations from the paper on record."""

from typing import Any

from vtl.engines.choice import EngineChoice
from vtl.paper import deviations
from vtl.training.plan import Step
from vtl.training.train import train


def train_and_evaluate(step: Step, choice: EngineChoice) -> dict[str, Any] | None:
    """Do what is left of a step and return its metrics, or None if it has no test split."""
    spec = step.spec
    of_test_data = deviations.of_test_data(spec.test_data.path if spec.test_data else None)
    return train(step, choice, deviations.of_run(spec), of_test_data)
