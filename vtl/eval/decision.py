"""From a video's scores to the classes that apply."""

from collections.abc import Sequence

import numpy as np

from vtl.eval.metrics import Array


def classes_that_apply(
    scores: Array, thresholds: Sequence[float] | None, may_be_none: bool
) -> Array:
    """Items x classes, true where a class is the answer.

    With `thresholds`, every class above its own applies. Otherwise the best one does, unless
    `may_be_none` and the probability that is left over is larger.
    """
    if thresholds is not None:
        return np.asarray(scores > np.array(thresholds))
    is_best = np.arange(scores.shape[1]) == scores.argmax(1)[:, None]
    if may_be_none:
        is_best &= (scores.max(1) >= 1 - scores.sum(1))[:, None]
    return np.asarray(is_best)
