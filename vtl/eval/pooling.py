"""From the scores of a video's keyframes to the video's."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.errors import VtlError


class Pooler:
    """`mean`, `max`, or `topK`: the mean of each class's K best. It holds at most K frames."""

    def __init__(self, method: str = "mean") -> None:
        top = re.fullmatch(r"top-?([1-9]\d{0,5})", "top1" if method == "max" else method)
        if not top and method != "mean":
            raise VtlError(f"'{method}' is not a pooling. Use mean, max or topK, such as top5")
        self._keep = int(top[1]) if top else None
        self._held: NDArray[np.float64] | None = None
        self.frames = 0

    def add(self, scores: NDArray[Any]) -> None:
        """Frames x classes."""
        self.frames += len(scores)
        held = np.concatenate([scores] if self._held is None else [self._held, scores], dtype=float)
        self._held = np.sort(held, 0)[-self._keep :] if self._keep else held.sum(0, keepdims=True)

    def scores(self) -> NDArray[np.float64]:
        """The video's score for each class, from the frames added so far."""
        assert self._held is not None
        return np.asarray(self._held.mean(0) if self._keep else self._held[0] / self.frames)
