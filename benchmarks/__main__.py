"""python -m benchmarks [GROUP ...] prints each feature beside its peer, as a Markdown table."""

import contextlib
import tempfile
from importlib import import_module

import click

GROUPS = ("startup", "preparing", "training", "scoring", "fitting", "pycaffe", "backbones")


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
def main(groups: tuple[str, ...]) -> None:
    modules = [import_module(f"benchmarks.{group}") for group in groups or GROUPS]
    print("| Case | Ours | Peer | Theirs | Times faster |\n|---|---|---|---|---|")
    for module in modules:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for row in module.rows():
                print(row, flush=True)


main()
