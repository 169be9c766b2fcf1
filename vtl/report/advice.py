"""What to do about a fitted model's training videos: which to check, and where to add more."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vtl.eval.metrics import Array, truth_of
from vtl.formats.fit import Fit
from vtl.formats.scores import VideoScores

_LIKELY, _UNLIKELY = 0.5, 0.2
_FEWEST_RECORDINGS, _SMALL_SHARE, _GOOD_RECALL = 3, 1 / 3, 0.8


class Suspect(NamedTuple):
    """A training video whose label its held-out scores contradict."""

    video: VideoScores
    looks_like: list[int]
    """The classes that it seems to show, which may be none."""
    margin: float


def _quantiles(scores: Array, among: Array, share: float) -> Array:
    """For each class, over some of the videos. NaN, which nothing compares with, without any."""
    columns = (column[own] for column, own in zip(scores.T, among.T, strict=True))
    return np.array([np.quantile(x, share) if len(x) else np.nan for x in columns])


def probably_mislabelled(videos: Sequence[VideoScores], has_several_labels: bool) -> list[Suspect]:
    """The clearest first. A video that is merely hard scores low everywhere, and is not one."""
    if not videos:
        return []
    scores = np.array([video.scores for video in videos])
    truth = truth_of([video.labels for video in videos], scores.shape[1])
    usual = _quantiles(scores, truth, 0.25)
    foreign = ~truth & (scores >= np.maximum(usual, _LIKELY))
    # A low score speaks against a label only in a class whose other videos are mostly found.
    absent = truth & (scores < _UNLIKELY) & (_quantiles(scores, truth, 0.5) >= _LIKELY)
    if has_several_labels:
        is_suspect = (foreign & (scores > 1 - _UNLIKELY)).any(1) | absent.any(1)
    else:
        is_background = scores.sum(1) < _UNLIKELY
        is_suspect = (foreign.any(1) | is_background) & absent.any(1)
        is_suspect |= foreign.any(1) & ~truth.any(1)
    margins = np.where(truth, 0, scores).max(1) + np.where(truth, 1 - scores, 0).max(1)
    found = [
        Suspect(videos[row], np.flatnonzero(scores[row] >= _LIKELY).tolist(), float(margins[row]))
        for row in np.flatnonzero(is_suspect).tolist()
    ]
    return sorted(found, key=lambda suspect: -suspect.margin)


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def needs_more_videos(
    classes: Sequence[str], fit: Fit, measured: Sequence[dict[str, Any]]
) -> list[tuple[str, str]]:
    """Each class that does, with the reason, neediest first. `measured` holds `video_metrics`."""
    typical, found, imperfect = int(np.percentile(fit.videos, 75)), [], []
    for name, videos, recordings in zip(classes, fit.videos, fit.recordings, strict=True):
        answers = Counter[str]()
        for metrics in measured:
            answers.update(metrics["confusion"].get(name, {}))
        tried, right = answers.total(), answers.pop(name, 0)
        reasons = []
        if tried > right:
            ((other, times),) = answers.most_common(1)
            missed = (
                f"It was found in {right:,} of {_plural(tried, 'video')} that the model had not "
                f"learned from, and taken for “{other}” in {times:,}."
            )
            imperfect.append((right / tried, videos, name, f"It is the weakest. {missed}"))
            if right < _GOOD_RECALL * tried:
                reasons.append(missed)
        if recordings < _FEWEST_RECORDINGS:
            reasons.append(
                f"It has {_plural(videos, 'training video')} from "
                f"{_plural(recordings, 'independent recording')}, too few to learn how it varies."
            )
        elif videos <= _SMALL_SHARE * typical:
            reasons.append(f"It has {videos:,} training videos, where others have {typical:,}.")
        if reasons:
            found.append((right / tried if tried else 0, videos, name, " ".join(reasons)))
    return [(name, reason) for _, _, name, reason in sorted(found) or sorted(imperfect)[:1]]
