"""From scores over time to segments, by Viterbi's algorithm with a cost for each change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vtl.eval.metrics import Array
from vtl.formats.records import Stretch

# A change of answer must gain this many seconds' worth of certainty.
_COST, _COST_AT_A_CUT = 0.9, 0.2
_INSTANT = 1e-3  # the seconds that a still image counts for


class Segment(NamedTuple):
    """A class that applies from `start` to `end`, in seconds, and its mean score in that time."""

    start: float
    end: float
    label: str
    score: float


@dataclass(frozen=True, slots=True)
class _Run:
    state: int
    start: float
    end: float
    score: float
    before: "_Run | None"


class _Chain:
    """The best path that ends in each state. Paths are kept as runs, so time adds no memory."""

    def __init__(self, states: int) -> None:
        self._merit, self._start, self._seconds, self._sum = np.zeros((4, states))
        self._before = np.full(states, None)
        self._end: float | None = None

    def _best_run(self) -> _Run | None:
        if self._end is None:
            return None
        state = int(self._merit.argmax())
        mean = float(self._sum[state] / self._seconds[state])
        return _Run(state, float(self._start[state]), self._end, mean, self._before[state])

    def add(self, stretch: Stretch, likelihoods: Array, scores: Array) -> None:
        """Go on by one keyframe, with how likely each state is there and what it scores."""
        by_changing = self._merit.max() - (_COST_AT_A_CUT if stretch.follows_cut else _COST)
        # No run reaches across a pause in the recording.
        changes = (self._merit < by_changing) | (stretch.start != self._end)
        self._before[changes] = self._best_run()
        self._merit[changes], self._start[changes] = by_changing, stretch.start
        self._seconds[changes] = self._sum[changes] = 0
        seconds, self._end = max(stretch.end - stretch.start, _INSTANT), stretch.end
        # Relative to the best, so that an unsure model changes as readily as a sure one, and
        # bounded, so that no single keyframe outweighs those around it.
        self._merit += seconds * likelihoods / max(likelihoods.max(), 1e-30)
        self._seconds += seconds
        self._sum += seconds * scores

    def runs(self) -> list[_Run]:
        """Those of the best path of all, from last to first."""
        runs, run = [], self._best_run()
        while run:
            runs.append(run)
            run = run.before
        return runs


class Segmenter:
    """Is given a video's keyframes in order. The arguments are those of `classes_that_apply`.

    With `thresholds`, each class is on or off by itself, and segments may overlap.
    """

    def __init__(
        self,
        classes: Sequence[str],
        thresholds: Sequence[float] | None,
        may_be_none: bool,
        are_logits: bool = False,
    ) -> None:
        self._thresholds, self._may_be_none, self._are_logits = thresholds, may_be_none, are_logits
        # The last state of each chain is that none of its classes applies.
        groups = [classes] if thresholds is None else [[name] for name in classes]
        self._chains = [(names, _Chain(len(names) + 1)) for names in groups]

    def add(self, stretch: Stretch, scores: Array) -> None:
        """Take one keyframe's score for each class."""
        if self._thresholds is None:
            likelihoods = np.exp(scores - scores.max()) if self._are_logits else scores
            none = np.float64(max(1 - float(scores.sum()), 0) if self._may_be_none else 0)
            self._chains[0][1].add(stretch, np.append(likelihoods, none), np.append(scores, none))
            return
        for (_, chain), score, threshold in zip(
            self._chains, scores, self._thresholds, strict=True
        ):
            on_and_off = np.array([score * (1 - threshold), (1 - score) * threshold])
            chain.add(stretch, on_and_off, np.array([score, 1 - score]))

    def segments(self) -> list[Segment]:
        """In order of time. Time in which no class applies has none."""
        return sorted(
            Segment(round(run.start, 3), round(run.end, 3), names[run.state], run.score)
            for names, chain in self._chains
            for run in chain.runs()
            if run.state < len(names)
        )
