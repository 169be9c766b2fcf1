"""Options that several commands share."""

import math
import re
import sys
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
SEED = click.IntRange(0, 2**31 - 1)


class Positive(click.FloatRange):
    """A finite number above zero."""

    def __init__(self, most: float, least: float = 0.001) -> None:
        super().__init__(least, most)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Parse the number. A range alone would let NaN through."""
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a number")


engine = click.option(
    "--engine",
    type=click.Choice(["caffe", "torch"]),
    help="By default Caffe where it can drive this machine, else torch.",
)
device = click.option(
    "--device", type=click.Choice(["cpu", "gpu"]), help="By default a GPU if there is one."
)
precision = click.option(
    "--precision",
    type=click.Choice(["fp32", "bf16"]),
    default="fp32",
    help="bf16 computes in 16 bits and keeps fp32 weights.",
)
scoring_precision = click.option(
    "--precision",
    type=click.Choice(["fp32", "bf16"]),
    help="Of the backbone. By default the fastest for a fitted model, and fp32 for others.",
)
kind = click.option(
    "--kind",
    type=click.Choice(["videos", "images"]),
    help="What SOURCE holds. By default images, if it has no video.",
)
epochs = click.option("--epochs", type=Positive(100_000), help="Passes over the prepared data.")
batch = click.option("--batch", type=click.IntRange(1, 65536), help="Records in each iteration.")
pool = click.option(
    "--pool", default="mean", help="How keyframes combine: mean, max, or topK such as top5."
)
workers = click.option("--workers", type=COUNT, help="Decoding processes. By default, one a core.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
force = click.option("--force", is_flag=True, help="Overwrite prototxt that was edited by hand.")
per_class = click.option("--per-class", type=COUNT, help="Train on at most this many of a class.")
frames_per_video = click.option(
    "--frames-per-video", type=COUNT, help="Train on at most this many frames of each."
)


def _pattern(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    try:
        return value and re.compile(value).pattern
    except re.error as error:
        raise click.BadParameter(str(error)) from None


columns = click.option(
    "--columns",
    default="",
    show_default=False,
    metavar="ROLE=COLUMN,...",
    help="Which column of a sheet is the path, label, split, group, start or end.",
)
group_pattern = click.option(
    "--group-pattern",
    callback=_pattern,
    show_default="gNN",
    help="The part of a file name that marks its group, as a regular expression.",
)


def at_most_one(**given: bool) -> None:
    """Refuse a command that asks for two options that exclude each other."""
    if len([name for name in given if given[name]]) > 1:
        raise click.UsageError(f"choose one of {', '.join(f'--{name}' for name in given)}")


def confirm(question: str, yes: bool) -> None:
    """Ask only on a terminal."""
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm(question, abort=True, err=True)
