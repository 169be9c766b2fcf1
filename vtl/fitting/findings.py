"""What a fit found out about its training videos, as records and in words."""

from collections.abc import Sequence

import numpy as np

from vtl.data_prep.items import Item
from vtl.fitting.choice import Choice
from vtl.fitting.examples import Examples
from vtl.formats.fit import Fit
from vtl.formats.scores import VideoScores


def _reasons(examples: Examples, choice: Choice, backbone: str, classes: list[str]) -> list[str]:
    videos, recordings = len(examples.truth), len(np.unique(examples.recordings))
    using = f"backbone {backbone}" + (", helped by the class names" if choice.uses_names else "")
    lines = [
        f"{videos:,} training videos, from {recordings:,} independent "
        f"{'recording' if recordings == 1 else 'recordings or groups'}.",
        f"Chose {choice.name} ({using}).",
    ]
    if len(choice.maps) > 1:
        tried = ", ".join(f"{name} {value:.3f}" for name, value in choice.maps.items())
        lines[-1] += f" MAP on held-out recordings: {tried}."
    if choice.estimate is None:
        return [
            *lines,
            "There are too few independent recordings to tell what MAP to expect. That takes "
            "at least three of each class and ten in all, and more where the classes are hard.",
        ]
    expected, low, high = choice.estimate
    lines.append(f"Expect MAP {expected:.2f} on new videos (95% interval {low:.2f} to {high:.2f}).")
    is_measured = examples.truth[examples.is_measurable].sum(0) > 0
    if others := [
        repr(x) for x, measured in zip(classes, is_measured, strict=True) if not measured
    ]:
        more = f" and {len(others) - 5:,} more" if others[5:] else ""
        lines[-1] += f" That leaves out {', '.join(others[:5])}{more}, for want of two recordings."
    return lines


def record_of(
    examples: Examples, choice: Choice, backbone: str, classes: list[str], is_frozen: bool
) -> Fit:
    """What goes into `fit.json`."""
    estimate = choice.estimate
    return Fit(
        backbone,
        choice.name,
        _reasons(examples, choice, backbone, classes),
        examples.truth.sum(0).tolist(),
        examples.recordings_by_class()[: len(classes)].tolist(),
        estimate.map if estimate else None,
        [estimate.low, estimate.high] if estimate else None,
        choice.thresholds,
        is_frozen,
    )


def held_out_scores(items: Sequence[Item], examples: Examples, choice: Choice) -> list[VideoScores]:
    """Each training video's scores from the folds that leave it out, if they know its classes."""
    frames, scores = np.bincount(examples.owners), choice.held_out.round(6)
    return [
        VideoScores(items[row].id, list(items[row].labels), int(frames[row]), scores[row].tolist())
        for row in np.flatnonzero(examples.is_measurable).tolist()
    ]
