"""`vtl list`."""

from typing import Any

import click

from vtl.cli import options
from vtl.cli.printing import print_json, print_table
from vtl.console import disk_size


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _size_and_note(entry: dict[str, Any]) -> list[str]:
    state = {"ready": None, "foreign": "not made by vtl"}.get(entry["state"], entry["state"])
    notes = [": ".join(filter(None, (state, entry["note"])))]
    if previous := entry.get("previous_bytes"):
        notes.append(f"{disk_size(previous)} of it in previous/")
    size = "-" if entry["bytes"] is None else disk_size(entry["bytes"])
    return [size, "; ".join(filter(None, notes))]


def _print_models(models: list[dict[str, Any]]) -> None:
    rows = [
        ["model", "kind", "classes", "MAP", "accuracy", "tested on", "expected MAP", "size", ""]
    ]
    for x in models:
        tested = next((f"{x[unit]:,} {unit}" for unit in ("videos", "images") if x[unit]), "-")
        figures = [_cell(x["map"], ".3f"), _cell(x["accuracy"], ".3f"), tested]
        figures.append(_cell(x["expected_map"], ".3f"))
        rows.append(
            [x["name"], x["kind"] or "-", _cell(x["classes"], ","), *figures, *_size_and_note(x)]
        )
    print_table(rows, numeric=range(2, 8))


def _print_datasets(datasets: list[dict[str, Any]]) -> None:
    rows = [["dataset", "kind", "classes", "train", "test", "size", ""]]
    for x in datasets:
        counts = (_cell(x[key], ",") for key in ("classes", "train", "test"))
        rows.append([x["name"], x["kind"] or "-", *counts, *_size_and_note(x)])
    print_table(rows, numeric=range(2, 6))


@click.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the workspace's models and datasets, with their figures and sizes."""
    from vtl.training.inventory import inventory

    found = inventory()
    if as_json:
        return print_json(found)
    if found["models"]:
        _print_models(found["models"])
    else:
        click.echo("No models here; `vtl fit` or `vtl train` makes one.")
    click.echo()
    if found["datasets"]:
        _print_datasets(found["datasets"])
    else:
        click.echo("No datasets here; `vtl fit` or `vtl prepare` makes one.")
    if caches := [f"{x['path']} {disk_size(x['bytes'])}" for x in found["caches"]]:
        click.echo(f"\nCaches: {', '.join(caches)}")


COMMANDS = (list_,)
