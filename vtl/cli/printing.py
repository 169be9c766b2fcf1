"""Tables and results for a terminal."""

import json
from collections.abc import Sequence
from typing import Any

import click

from vtl.console import printable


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


def print_result(metrics: dict[str, Any]) -> None:
    """Our figure with its counts, beside the paper's."""
    from vtl.zoo import paper
    from vtl.zoo.experiment import try_parse

    if "videos" in metrics:
        line = f"MAP {metrics['map']:.3f} on {metrics['videos']:,} test videos"
        line += f" ({metrics['keyframes']:,} keyframes, {metrics['pool']})"
    else:
        line = (
            "top-1 {top1:.3f}, top-5 {top5:.3f}, MAP {map:.3f}, train loss {train_loss:.2f}, "
            "test loss {test_loss:.2f} on {images:,} test images"
        ).format(**metrics)
    if metrics["rejected"]:
        line += f"; {metrics['rejected']:,} more are missing or unreadable"
    click.echo(f"{metrics['experiment']}: {line}")
    if trained_on := metrics.get("trained_on"):
        click.echo(f"  left out {trained_on:,} more test videos that the model was trained on")
    if left_out := metrics["classes_without_positives"]:
        click.echo(f"  left out, with no test positive: {printable(', '.join(left_out))}")
    experiment = try_parse(metrics["experiment"])
    if experiment and (figure := paper.headline(experiment)) and figure.metric in metrics:
        ours = metrics[figure.metric]
        click.echo(
            f"  {figure.metric}: paper {figure.value:.3f} (Table {figure.table}), "
            f"ours {ours:.3f}, difference {ours - (figure.value or 0):+.3f}"
        )
    for deviation in metrics["deviations"]:
        click.echo(f"  deviates: {printable(deviation)}")
