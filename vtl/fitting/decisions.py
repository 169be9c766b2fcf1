"""The rules by which `vtl fit` turns held-out scores into a backbone, a schedule and a policy."""

import math
from collections.abc import Mapping

from vtl.zoo.recipe import Recipe, Schedule, over_epochs

BACKBONES_TRIED = ("convnext", "resnet50")
DECAYS = (1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
BATCH = 32

_CLEAR_LEAD = 0.03  # what a challenger must win by, as few videos make a noisy judge
_NOISE = 0.01
_LEAST_ITERATIONS = {"fc": 1500, "all": 300}
_LEAST_EPOCHS = {"fc": 20, "all": 5}


def choose(maps: Mapping[str, float]) -> str:
    """Keep the first backbone or policy, unless another has a clearly higher MAP."""
    default, best = next(iter(maps)), max(maps, key=maps.__getitem__)
    return best if maps[best] > maps[default] + _CLEAR_LEAD else default


def choose_decay(maps: Mapping[float, float]) -> float:
    """Of the weight decays that the data cannot tell apart, take the strongest and safest."""
    return max(decay for decay, value in maps.items() if value >= max(maps.values()) - _NOISE)


def schedule(policy: str, records: int, rate: float, decay: float) -> Schedule:
    """A schedule with enough iterations to converge, however few the records."""
    epochs = max(_LEAST_EPOCHS[policy], math.ceil(_LEAST_ITERATIONS[policy] * BATCH / records))
    return over_epochs(epochs, records, BATCH)._replace(rate=rate, decay=decay, snapshot=2000)


def fine_tuning(frozen: Recipe) -> Recipe:
    """The same recipe with every layer learning, the backbone far slower than the classifier."""
    plan = schedule("all", frozen.data_size.train_records, 1e-5, 1e-4)._replace(method="Adam")
    return frozen._replace(policy="all", mirror=True, classifier_rate=100, schedule=plan)
