"""95% intervals that stay honest for small samples, and for those with no mistake in them."""

import math

import numpy as np

from vtl.eval.metrics import Array, per_class

Interval = tuple[float, float]

_Z = 1.96
_RESAMPLES = 300


def wilson_interval(share: float, count: float) -> Interval:
    """For a share of `count` independent trials. Eight right out of eight gives 0.68 to 1."""
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + x) / (1 + _Z**2 / count) for x in (-margin, margin))
    return float(max(min(low, share), 0)), float(min(max(high, share), 1))  # despite rounding


def effective_count(groups: Array) -> float:
    """How many observations items are worth: one a group, or fewer if a few groups dominate."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _resamples(groups: Array) -> Array:
    """Resamples x items: how often each item occurs when whole groups are drawn."""
    _, group = np.unique(groups, return_inverse=True)
    count = group.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    return np.asarray(draws.astype(np.int32)[:, group])


def _widest(resampled: Array, share: float, count: float) -> Interval:
    """Resampling cannot show a mistake that the sample lacks, so Wilson's interval widens it."""
    low, high = np.nanpercentile(resampled, (2.5, 97.5))
    least, most = wilson_interval(share, count)
    return float(min(low, least)), float(max(high, most))


def observations(truth: Array, groups: Array) -> Array:
    """A number for each item, shared by those of one group that have the same labels."""
    columns = np.column_stack([np.unique(groups, return_inverse=True)[1], np.packbits(truth, 1)])
    return np.unique(columns, axis=0, return_inverse=True)[1].ravel()


def accuracy_interval(is_right: Array, truth: Array, groups: Array) -> Interval:
    """For the share of items that are right. A group counts once for each class that it shows."""
    counts = _resamples(groups)
    resampled = counts[:, is_right].sum(1) / counts.sum(1)
    return _widest(resampled, is_right.mean(), effective_count(observations(truth, groups)))


def ranking_intervals(
    truth: Array, scores: Array, groups: Array | None = None
) -> tuple[Interval, list[Interval]]:
    """For the MAP of items x classes, and for the AP of each class that has a positive.

    Items of one group count as one observation.
    """
    groups = np.arange(len(truth)) if groups is None else groups
    truth, scores = truth[:, truth.any(0)], scores[:, truth.any(0)]
    ap, resampled = per_class(truth, scores), per_class(truth, scores, _resamples(groups))
    resampled = resampled[:, ~np.isnan(resampled).all(0)]
    counts = [effective_count(groups[column]) for column in truth.T]
    by_class = [_widest(*each) for each in zip(resampled, ap, counts, strict=True)]
    return _widest(np.nanmean(resampled, axis=0), ap.mean(), sum(counts)), by_class


def map_interval(truth: Array, scores: Array, groups: Array | None = None) -> Interval:
    """For the MAP of items x classes. Items of one group count as one observation."""
    return ranking_intervals(truth, scores, groups)[0]
