"""Tables and results for a terminal."""

import json
from collections.abc import Sequence
from typing import Any

import click

from vtl.console import printable

_IMAGE_FIGURES = {
    "top1": "top-1 {:.3f}",
    "top5": "top-5 {:.3f}",
    "map": "MAP {:.3f}",
    "train_loss": "train loss {:.2f}",
    "test_loss": "test loss {:.2f}",
}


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


def print_result(metrics: dict[str, Any], beside_paper: bool = True) -> None:
    """Our figure with its counts, beside the paper's."""
    from vtl.zoo import paper
    from vtl.zoo.experiment import try_parse

    if "videos" in metrics:
        line = f"MAP {metrics['map']:.3f} on {metrics['videos']:,} test videos"
        line += f" ({metrics['keyframes']:,} keyframes, {metrics['pool']})"
    else:
        figures = (
            form.format(metrics[key]) for key, form in _IMAGE_FIGURES.items() if key in metrics
        )
        line = f"{', '.join(figures)} on {metrics['images']:,} test images"
    if metrics["rejected"]:
        line += f"; {metrics['rejected']:,} more are missing or unreadable"
    click.echo(f"{metrics['experiment']}: {line}")
    if trained_on := metrics.get("trained_on"):
        click.echo(f"  left out {trained_on:,} more test videos that the model was trained on")
    if left_out := metrics["classes_without_positives"]:
        more = f", and {len(left_out) - 20:,} more" if len(left_out) > 20 else ""
        click.echo(
            f"  left out, with no test positive: {printable(', '.join(left_out[:20]))}{more}"
        )
    experiment = try_parse(metrics["experiment"]) if beside_paper else None
    if experiment and (figure := paper.headline(experiment)) and figure.metric in metrics:
        ours = metrics[figure.metric]
        click.echo(
            f"  {figure.metric}: paper {figure.value:.3f} (Table {figure.table}), "
            f"ours {ours:.3f}, difference {ours - (figure.value or 0):+.3f}"
        )
    for deviation in metrics["deviations"]:
        click.echo(f"  deviates: {printable(deviation)}")
