"""`vtl fit`, `features`, `export` and `import`."""

from pathlib import Path
from typing import Any

import click

from vtl import workspace
from vtl.cli import options
from vtl.cli.printing import print_result
from vtl.console import say
from vtl.data_prep.items import Kind
from vtl.zoo.architectures import BACKBONES


@click.command()
@click.argument("name")
@click.argument("source", type=options.PATH)
@click.option(
    "--images", type=options.PATH, help="Extra images; those of a class's name count as it."
)
@click.option(
    "--backbone",
    metavar="NAME",
    help=f"{', '.join(BACKBONES)}, or a model of yours. By default, siglip.",
)
@click.option(
    "--weights", type=options.PATH, help="The backbone's published weights, if not from the hub."
)
@click.option(
    "--policy", type=click.Choice(["fc", "all"]), help="With all, the backbone is fine-tuned too."
)
@click.option("--size", type=click.IntRange(64, 1024), default=224, help="Side of each frame.")
@click.option("--motion/--no-motion", default=True, help="Whether optical flow may be an input.")
@click.option("--all", is_flag=True, help="Train on every video, and keep none for a test.")
@click.option(
    "--unmarked",
    type=click.Choice(["background", "ignore"]),
    default="background",
    help="What to make of the time that a sheet of time ranges does not mark.",
)
@options.frames_per_video
@options.per_class
@options.group_pattern
@options.columns
@options.device
@options.force
def fit(name: str, source: Path, **chosen: Any) -> None:
    """Make a recogniser, models/NAME/, from the videos in SOURCE.

    SOURCE is a folder of class folders, with or without train/ and test/ above them, or a sheet.
    """
    from vtl.fitting.fit import FitOptions, fit

    if metrics := fit(name, source, FitOptions(**chosen)):
        print_result(metrics)
    click.echo(f"Report: {workspace.model(name).report}\nUse it: vtl predict {name} VIDEO")


@click.command()
@click.argument("model")
@click.option("--output", "-o", type=options.PATH, required=True, help="The .onnx file to write.")
def export(model: str, output: Path) -> None:
    """Write MODEL as ONNX, with its preprocessing and class names inside."""
    from vtl.inference.export import export
    from vtl.training.models import open_model

    export(open_model(model), output)
    click.echo(f"Wrote {output}")


@click.command("import")
@click.argument("name")
@click.argument("deploy", type=options.PATH)
@click.argument("weights", type=options.PATH)
@click.option("--mean", metavar="FILE|B,G,R", help="What was subtracted from pixels of 0 to 255.")
@click.option(
    "--scale",
    type=options.Positive(1e6, 1e-9),
    default=1.0,
    help="What they were then multiplied by.",
)
@click.option(
    "--classes", type=options.PATH, help="A file with the name of one class on each line."
)
def import_(
    name: str, deploy: Path, weights: Path, mean: str | None, scale: float, classes: Path | None
) -> None:
    """Make models/NAME/ from the DEPLOY (or training) net and WEIGHTS of any Caffe classifier."""
    from vtl.engines.choice import torch_engine
    from vtl.training.importing import import_model

    model = import_model(name, deploy, weights, mean, scale, classes, torch_engine(use_gpu=False))
    click.echo(f"Wrote {model.folder.path}/, with {len(model.classes):,} classes")
    click.echo(
        f"{model.net.text.splitlines()[1].removeprefix('# ')}\nUse it: vtl predict {name} VIDEO"
    )


@click.command()
@click.argument("model")
@click.argument("source", type=options.PATH)
@click.option("--blob", help="Which blob to write. By default, the classifier's input.")
@click.option(
    "--pool", help="One row for each video, by mean, max or topK. By default, one for each frame."
)
@click.option("--output", "-o", type=options.PATH, required=True, help="The .npz file to write.")
@options.kind
@options.engine
@options.device
@options.scoring_precision
def features(
    model: str,
    source: Path,
    blob: str | None,
    pool: str | None,
    output: Path,
    kind: Kind | None,
    engine: str | None,
    device: str | None,
    precision: str | None,
) -> None:
    """Write a blob of MODEL for all of SOURCE: a dataset, an LMDB, a folder, a sheet or a file.

    A file that cannot be read is named, the rest are written, and the exit status is 1.
    """
    from vtl.inference.features import write_features
    from vtl.inference.predict import fastest_engine
    from vtl.training.models import open_collection, open_model

    opened = open_model(model)
    opened.precision = precision
    collection, blob = (
        open_collection(opened, source, kind, labelled=False),
        blob or opened.classifier_input,
    )
    chosen = fastest_engine(opened, engine, device)
    rows, values = write_features(opened, chosen, collection, blob, pool, output)
    inputs = f"{len(collection.items):,} {collection.kind}"
    click.echo(f"Wrote {output}: {rows:,} rows of {values:,} values of '{blob}', from {inputs}")
    for name, reason in collection.rejected.items():
        say(f"vtl: {name}: {reason}")
    if collection.rejected:
        raise click.exceptions.Exit(1)


COMMANDS = (fit, features, export, import_)
