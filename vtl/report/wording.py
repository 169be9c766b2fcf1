"""A video model's metrics in words and rows, for the terminal and the page alike."""

import math
from collections.abc import Sequence
from typing import Any

CLASS_HEADINGS = ("class", "AP", "videos", "precision", "recall")
_FEWEST_OBSERVATIONS, _WIDEST_INTERVAL = 20, 0.25


def some(names: Sequence[str], most: int) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f", and {len(names) - most:,} more" if names[most:] else "")


def bounds(interval: Sequence[float]) -> str:
    """An interval in words. However large the test, it does not round to a certainty."""
    low, high = interval
    return f"{min(low, 0.99):.2f} to {max(high, 0.01):.2f}"


def figure(metrics: dict[str, Any], key: str) -> str:
    """One figure with its interval."""
    return f"{metrics[key]:.3f} (95% interval {bounds(metrics[f'{key}_interval'])})"


def right_answers(metrics: dict[str, Any]) -> str:
    """The count behind the accuracy."""
    count = f"{metrics['videos'] - len(metrics['mistakes']):,} of {metrics['videos']:,}"
    return f"{count} with every label right" if metrics["several_labels"] else f"{count} right"


def accuracy(metrics: dict[str, Any]) -> str:
    """The accuracy, its interval and its count."""
    return f"Accuracy {figure(metrics, 'accuracy')}: {right_answers(metrics)}"


def expectation(metrics: dict[str, Any]) -> str:
    """What a fit expects of new videos."""
    if metrics["expected_map"] is None:
        return "There were too few independent training recordings to tell what MAP to expect."
    return f"Expected MAP {figure(metrics, 'expected_map')}, from held-out training videos"


def cautions(metrics: dict[str, Any]) -> list[str]:
    """What a reader must know so as not to make too much of the figures."""
    videos, observations, lines = metrics["videos"], metrics["observations"], []
    low, high = metrics["accuracy_interval"]
    if observations < videos:
        lines.append(
            f"Clips of one group or recording count as one, so these {videos:,} videos "
            f"count as {observations:,}."
        )
    if observations < _FEWEST_OBSERVATIONS or high - low > _WIDEST_INTERVAL:
        lines.append(
            "This test is too small to tell much: on new videos, accuracy could be anywhere from "
            f"{bounds((low, high))}."
        )
    if metrics["ap"] and all(metrics["positives"][x] == videos for x in metrics["ap"]):
        lines.append("Every video has the same label, so MAP is 1 whatever the model does.")
    if unknown := metrics.get("unknown_classes"):
        counts = [f"{name} ({count:,})" for name, count in unknown.items()]
        lines.append(f'Classes that the model lacks count as "none of these": {some(counts, 8)}.')
    return lines


def class_rows(metrics: dict[str, Any], weakest_first: bool = False) -> list[list[str]]:
    """A row under `CLASS_HEADINGS` for each class, with 95% intervals in brackets."""

    def cell(key: str, name: str) -> str:
        value = metrics[key].get(name)
        return "-" if value is None else f"{value:.3f} ({bounds(metrics[f'{key}_interval'][name])})"

    def strength(name: str) -> tuple[float, float]:
        recall = metrics["recall"][name]
        return math.inf if recall is None else recall, metrics["ap"].get(name, 0)

    names = sorted(metrics["recall"], key=strength) if weakest_first else metrics["recall"]
    return [
        [x, cell("ap", x), f"{metrics['positives'][x]:,}", cell("precision", x), cell("recall", x)]
        for x in names
    ]


def commonest_confusions(confusion: dict[str, dict[str, int]]) -> list[tuple[str, str, int]]:
    """Each true class, wrong answer and count, the most frequent first."""
    pairs = ((true, given, n) for true, row in confusion.items() for given, n in row.items())
    return sorted((x for x in pairs if x[2] and x[0] != x[1]), key=lambda x: -x[2])
