"""How `vtl eval` prints its figures by time."""

from typing import Any

import click

from vtl.cli.printing import print_table


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def print_by_time(figures: dict[str, Any]) -> None:
    """The share of time that is right, the segments that were found, and a row for each class."""
    segments, error = figures["segments"], figures["segments"]["boundary_error"]
    off = "" if error is None else f"; their ends are typically within {error:.1f} s"
    videos = "video" if figures["videos"] == 1 else "videos"
    click.echo(
        f"\nBy time, on all {figures['seconds']:,.0f} s of {figures['videos']:,} {videos}, "
        "with unmarked time as none of the classes:\n"
        f"  Accuracy {figures['accuracy']:.3f} of the time, MAP {_figure(figures['map'])}\n"
        f"  Found {segments['found']:,} of {segments['marked']:,} marked ranges, "
        f"with {segments['predicted']:,} segments{off}\n"
    )
    rows = [
        (
            name,
            _figure(figures["ap"].get(name)),
            f"{seconds:,.1f}",
            _figure(figures["precision"][name]),
            _figure(figures["recall"][name]),
        )
        for name, seconds in figures["positives"].items()
    ]
    print_table([("class", "AP", "seconds", "precision", "recall"), *rows], numeric=(1, 2, 3, 4))
