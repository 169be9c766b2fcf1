"""How much work `vtl fit` spends: the frames that it looks at, and its solver's length."""

import math

from vtl.zoo.recipe import Schedule, over_epochs

BATCH = 32

_FRAME_BUDGET = {False: 1200, True: 20_000}  # for the backbone, by whether there is a GPU
_LEAST_FRAMES, _MOST_FRAMES = 2, 8
_MANY_VIDEOS = 4000
_LEAST_ITERATIONS = {"fc": 1500, "all": 300}
_LEAST_EPOCHS = {"fc": 20, "all": 5}


def frames_to_store(videos: int) -> int:
    """The most keyframes that are kept of a training video. All of them give their motion."""
    return _MOST_FRAMES if videos <= _MANY_VIDEOS else _MOST_FRAMES // 2


def frames_to_describe(videos: int, has_gpu: bool) -> int:
    """How many of those the backbone is spent on."""
    return min(max(_FRAME_BUDGET[has_gpu] // max(videos, 1), _LEAST_FRAMES), _MOST_FRAMES)


def schedule(policy: str, records: int) -> Schedule:
    """A schedule that goes on gently from a fitted classifier, however few the records."""
    epochs = max(_LEAST_EPOCHS[policy], math.ceil(_LEAST_ITERATIONS[policy] * BATCH / records))
    plan = over_epochs(epochs, records, BATCH)._replace(decay=1e-4, snapshot=2000)
    return plan._replace(rate=1e-5, method="Adam") if policy == "all" else plan._replace(rate=1e-4)
