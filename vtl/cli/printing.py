"""Tables and results for a terminal."""

import json
from collections.abc import Sequence
from typing import Any

import click

from vtl.console import printable
from vtl.report import wording

_IMAGE_FIGURES = {
    "top1": "top-1 {:.3f}",
    "top5": "top-5 {:.3f}",
    "map": "MAP {:.3f}",
    "train_loss": "train loss {:.2f}",
    "test_loss": "test loss {:.2f}",
}
_MOST_ROWS, _WEAKEST_SHOWN = 24, 12
_WIDEST_MATRIX, _CONFUSIONS_SHOWN = 12, 8


def print_table(rows: Sequence[Sequence[object]], numeric: Sequence[int] = ()) -> None:
    """Print aligned columns, with those in `numeric` set to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(width) if index in numeric else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo("  ".join(padded).rstrip())


def print_json(value: Any) -> None:
    """Print a value as indented JSON."""
    click.echo(json.dumps(value, indent=1))


def _print_classes(metrics: dict[str, Any]) -> None:
    rows = wording.class_rows(metrics)
    shown = rows if len(rows) <= _MOST_ROWS else wording.class_rows(metrics, True)[:_WEAKEST_SHOWN]
    click.echo()
    print_table([wording.CLASS_HEADINGS, *shown], numeric=(2,))
    if len(shown) < len(rows):
        click.echo(f"These have the lowest recall of {len(rows):,} classes; --json gives them all.")


def _print_confusion(confusion: dict[str, dict[str, int]]) -> None:
    if len(confusion) <= _WIDEST_MATRIX:
        numbers = range(1, len(confusion) + 1)
        rows = [
            [number, name, *(count or "." for count in row.values())]
            for number, (name, row) in enumerate(confusion.items(), 1)
        ]
        click.echo()
        print_table(
            [["", "true class \\ predicted", *numbers], *rows], [0, *(x + 1 for x in numbers)]
        )
    elif commonest := wording.commonest_confusions(confusion)[:_CONFUSIONS_SHOWN]:
        click.echo()
        print_table([("most confused", "taken for", "videos"), *commonest], numeric=(2,))


def _print_estimate(metrics: dict[str, Any]) -> None:
    click.echo(f"{metrics['experiment']}: no test videos. {wording.expectation(metrics)}")
    if held_out := metrics["held_out"]:
        click.echo(f"  On {held_out['videos']:,} training videos, each scored while held out:")
        for line in (wording.accuracy(held_out), *wording.cautions(held_out)):
            click.echo(f"  {line}")
        _print_classes(held_out)
        _print_confusion(held_out["confusion"])


def print_result(
    metrics: dict[str, Any], beside_paper: bool = True, by_class: bool = False
) -> None:
    """Our figures with their counts, beside the paper's. A fitted model's are always by class."""
    if "held_out" in metrics:
        return _print_estimate(metrics)
    _print_headline(metrics)
    _print_notes(metrics, beside_paper)
    if "confusion" in metrics and (by_class or "expected_map" in metrics):
        _print_classes(metrics)
        _print_confusion(metrics["confusion"])


def _print_headline(metrics: dict[str, Any]) -> None:
    if "videos" in metrics:
        line = "no MAP" if metrics["map"] is None else f"MAP {metrics['map']:.3f}"
        line += f" on {metrics['videos']:,} test videos"
        line += f" ({metrics['keyframes']:,} keyframes, {metrics['pool']})"
    else:
        figures = (
            form.format(metrics[key]) for key, form in _IMAGE_FIGURES.items() if key in metrics
        )
        line = f"{', '.join(figures)} on {metrics['images']:,} test images"
    if metrics["rejected"]:
        line += f"; {metrics['rejected']:,} more are missing or unreadable"
    click.echo(f"{metrics['experiment']}: {line}")
    if "accuracy" in metrics:  # earlier releases stored none
        lines = [wording.accuracy(metrics)]
        if metrics["map"] is not None:
            lines.append(f"MAP {wording.figure(metrics, 'map')}")
        if "expected_map" in metrics:
            lines.append(wording.expectation(metrics))
        for line in (*lines, *wording.cautions(metrics)):
            click.echo(f"  {printable(line)}")


def _print_notes(metrics: dict[str, Any], beside_paper: bool) -> None:
    from vtl.zoo import paper
    from vtl.zoo.experiment import try_parse

    if trained_on := metrics.get("trained_on"):
        click.echo(f"  left out {trained_on:,} more test videos that the model was trained on")
    if (left_out := metrics["classes_without_positives"]) and metrics["ap"]:
        click.echo(f"  left out, with no test positive: {printable(wording.some(left_out, 20))}")
    experiment = try_parse(metrics["experiment"]) if beside_paper else None
    if experiment and (figure := paper.headline(experiment)) and figure.metric in metrics:
        ours = metrics[figure.metric]
        click.echo(
            f"  {figure.metric}: paper {figure.value:.3f} (Table {figure.table}), "
            f"ours {ours:.3f}, difference {ours - (figure.value or 0):+.3f}"
        )
    heading = "note" if "expected_map" in metrics else "deviates"  # a fit follows no paper
    for deviation in metrics["deviations"]:
        click.echo(f"  {heading}: {printable(deviation)}")
