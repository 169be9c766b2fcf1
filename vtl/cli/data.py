"""`vtl prepare` and `vtl inspect`."""

import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vtl import workspace
from vtl.cli import options
from vtl.cli.printing import print_table
from vtl.console import printable
from vtl.data_prep.items import TEST_FRACTION, Kind, Settings, Source
from vtl.errors import VtlError

if TYPE_CHECKING:
    from vtl.formats.manifest import Manifest

_SHOWN_PROBLEMS = 10
_size = click.option(
    "--size", type=click.IntRange(8, 2048), default=Settings.size, help="Side of each record."
)
_annotations = click.option(
    "--annotations", type=options.PATH, help="The list or annotation folder, if not in SOURCE."
)
_test_fraction = click.option(
    "--test-fraction",
    type=options.Positive(0.9),
    show_default=str(TEST_FRACTION),
    help="The share of files to test on, where SOURCE has no split.",
)


def _shared(*layouts: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    choice = click.Choice(["auto", "folders", "list", *layouts])
    shared = [
        click.argument("name"),
        click.argument("source", type=options.PATH),
        _size,
        click.option("--layout", type=choice, default="auto"),
        _annotations,
        options.columns,
        click.option("--jpeg", is_flag=True, help="Store JPEG: far smaller, and lossy."),
        options.per_class,
        _test_fraction,
        options.group_pattern,
        click.option("--seed", type=options.SEED, default=0, help="For the shuffle and the split."),
        options.workers,
    ]
    return lambda command: reduce(lambda inner, option: option(inner), reversed(shared), command)


def _print_summary(manifest: "Manifest", most: int | None) -> None:
    from vtl.formats.manifest import split_warnings

    folder = workspace.dataset(manifest.name, manifest.size)
    size, inputs = f"{len(manifest.classes)} classes", str(manifest.kind)
    if manifest.kind == "mixed":
        size, inputs = f"{len(manifest.units)} labels", "inputs"
    click.echo(f"{folder.path}: {size}")
    for name, split in manifest.splits.items():
        used = f"{split.written:,} of {split.inputs:,} {inputs}"
        click.echo(f"  {name}: {split.records:,} records from {used}")
    for warning in split_warnings(manifest):
        click.echo(f"  Warning: {printable(warning)}")
    rejected = sorted(manifest.rejected, key=lambda x: x.reason == "missing")
    problems = [f"used what decodes of {x.id}: {x.note}" for x in manifest.videos if x.note]
    problems += [f"rejected {x.id}: {x.reason}" for x in rejected]
    for problem in problems[:most]:
        click.echo(f"  {printable(problem)}")
    if most and len(problems) > most:
        click.echo(f"  and {len(problems) - most:,} more: see `vtl inspect {manifest.name}`")


def _prepare(
    kind: Kind,
    name: str,
    source: Path,
    layout: str,
    annotations: Path | None,
    workers: int | None,
    columns: str,
    fold: int | None = None,
    **settings: Any,
) -> None:
    from vtl.data_prep.build import prepare

    where = Source(source, kind, layout, annotations, fold, columns)
    _print_summary(prepare(name, where, Settings(**settings), workers), _SHOWN_PROBLEMS)


@click.group()
def prepare() -> None:
    """Turn videos or images into Caffe databases."""


@prepare.command()
@_shared("ccv", "med11", "ucf101", "hmdb51")
@click.option(
    "--fps", type=options.Positive(60), default=Settings.fps, help="Training frames a second."
)
@options.frames_per_video
@click.option(
    "--keyframes", type=click.Choice(["shots", "iframes", "uniform"]), default=Settings.keyframes
)
@click.option(
    "--fold", type=click.IntRange(1, 3), help="Which split of UCF101 or HMDB51; by default 1."
)
def videos(**arguments: Any) -> None:
    """Frames to train on and keyframes to test on, in data/NAME_SIZE/.

    SOURCE is a folder of class folders, with or without train/ and test/ above them, a sheet
    of labels, or one of the known datasets. A stopped build goes on when run again.
    """
    _prepare("videos", **arguments)


@prepare.command()
@_shared("ilsvrc")
def images(**arguments: Any) -> None:
    """An image corpus to pre-train on or mix in, in data/NAME_SIZE/. SOURCE is as for videos."""
    _prepare("images", **arguments)


@prepare.command()
@click.argument("videos")
@click.argument("images")
@_size
def mix(videos: str, images: str, size: int) -> None:
    """Shuffle the frames of VIDEOS together with as many of IMAGES. Training does this itself."""
    from vtl.data_prep.mix import mix
    from vtl.system import reuse_freed_memory
    from vtl.zoo.data_size import missing_data

    missing = {
        (name, size): kind
        for name, kind in ((videos, "videos"), (images, "images"))
        if not workspace.dataset(workspace.check_dataset_name(name), size).manifest.exists()
    }
    if missing:
        raise missing_data(missing)
    reuse_freed_memory()
    _print_summary(mix(videos, images, size), _SHOWN_PROBLEMS)


@click.command()
@click.argument("name")
@click.option("--size", type=options.COUNT, help="If NAME is prepared at several sizes.")
@click.option(
    "--output", "-o", type=options.PATH, help="For the contact sheet; by default beside the data."
)
def inspect(name: str, size: int | None, output: Path | None) -> None:
    """Show a dataset's counts and rejects, and draw a contact sheet."""
    from vtl.formats.manifest import read_manifest
    from vtl.report.contact_sheet import write_contact_sheet

    wanted = re.compile(re.escape(Path(name).name) + (f"(_{size})?" if size else r"(_\d+)?"))
    found = [folder for folder in workspace.datasets() if wanted.fullmatch(folder.path.name)]
    if len(found) != 1:
        choices = ", ".join(folder.path.name for folder in found or workspace.datasets()) or "none"
        raise VtlError(f"'{name}' matches {len(found)} datasets. Choose one of these: {choices}")
    manifest = read_manifest(found[0])
    if manifest.kind != "mixed":
        columns: dict[str, list[Any]] = {"class": [*manifest.classes, "(no label)"]}
        for name, split in manifest.splits.items():
            written, rejected = (
                len([x for x in inputs if x.split == name and not x.labels])
                for inputs in (manifest.videos, manifest.rejected)
            )
            columns[name] = [*split.written_per_class, written]
            columns[f"{name} rejected"] = [*split.rejected_per_class, rejected]
        *rows, unlabelled = zip(*columns.values(), strict=True)
        if any(unlabelled[1:]):
            rows.append(unlabelled)
        print_table([list(columns), *rows], numeric=range(1, 5))
    _print_summary(manifest, None)
    output = output or found[0].path / "contact_sheet.png"
    write_contact_sheet(found[0], manifest, output)
    click.echo(f"Contact sheet: {output}")


COMMANDS = (prepare, inspect)
