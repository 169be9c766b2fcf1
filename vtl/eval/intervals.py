"""95% intervals that stay honest for small samples, and for those with no mistake in them."""

import math

import numpy as np

from vtl.eval.metrics import Array, mean_average_precision, per_class

_Z = 1.96
_RESAMPLES = 300


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """For a share of `count` independent trials. Eight right out of eight gives 0.68 to 1."""
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + x) / (1 + _Z**2 / count) for x in (-margin, margin))
    return max(low, 0.0), min(high, 1.0)


def map_interval(truth: Array, scores: Array, groups: Array | None = None) -> tuple[float, float]:
    """For the MAP of items x classes. Items of one group count as one observation.

    Resampling cannot show a mistake that the sample lacks, so Wilson's interval widens it.
    """
    _, group = np.unique(np.arange(len(truth)) if groups is None else groups, return_inverse=True)
    count = group.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    ap = per_class(truth, scores, draws.astype(np.int32)[:, group])
    resampled = np.nanmean(ap[:, ~np.isnan(ap).all(0)], axis=0)
    low, high = np.percentile(resampled, (2.5, 97.5))
    positives = sum(len(np.unique(group[column])) for column in truth.T)
    least, most = wilson_interval(mean_average_precision(truth, scores), positives)
    return float(min(low, least)), float(max(high, most))
