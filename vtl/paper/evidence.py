"""How large a gain is over pairs of runs, and how sure the seeds make it."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

CONFIDENCE = 0.95
_SMALLEST_GAIN = 0.001  # the last digit that the tables show

Gains = Mapping[int, float]
"""By how much one run of a pair beats the other, for each seed that both have."""


class Estimate(NamedTuple):
    """The mean gain over pairs and seeds."""

    gain: float
    interval: tuple[float, float] | None
    """None where there is one seed, which shows no spread."""
    seeds: int
    pairs: int
    wins: int

    def says_higher(self) -> bool | None:
        """Whether there is a gain. None if it cannot be told."""
        if self.interval is None:
            return None
        low, high = self.interval
        if low >= _SMALLEST_GAIN:
            return True if 2 * self.wins >= self.pairs else None  # one large gain is no rule
        return False if high <= -_SMALLEST_GAIN else None

    def says_within(self, margin: float) -> bool | None:
        """Whether the difference is at most `margin`. A wide spread shows neither that nor more."""
        if self.interval is None:
            return None
        low, high = self.interval
        if -margin <= low and high <= margin:
            return True
        return False if low > margin or high < -margin else None


def estimate(pairs: Sequence[Gains]) -> Estimate:
    """Student's interval over seeds, each of which gives one mean gain over the pairs.

    Pairs share runs and pre-trained models, so only seeds count as repeats. All of `pairs` must
    have the same seeds.
    """
    by_seed = [statistics.fmean(pair[seed] for pair in pairs) for seed in pairs[0]]
    gain, count, interval = statistics.fmean(by_seed), len(by_seed), None
    if count > 1:
        from scipy.special import stdtrit  # it is slow to load

        quantile = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))
        reach = quantile * statistics.stdev(by_seed) / math.sqrt(count)
        interval = round(gain - reach, 3) + 0.0, round(gain + reach, 3) + 0.0
    wins = sum(round(statistics.fmean(pair.values()), 3) > 0 for pair in pairs)
    return Estimate(round(gain, 3) + 0.0, interval, count, len(pairs), wins)


def repeated(pairs: Sequence[Gains]) -> list[Gains]:
    """The most pairs that have two or more seeds in common, cut down to the seeds they all have."""
    best: list[Gains] = []
    seeds = sorted({seed for pair in pairs for seed in pair})
    for index, first in enumerate(seeds):
        for second in seeds[index + 1 :]:
            best = max(best, [x for x in pairs if first in x and second in x], key=len)
    common = [seed for seed in seeds if all(seed in pair for pair in best)]
    return [{seed: pair[seed] for seed in common} for pair in best]
