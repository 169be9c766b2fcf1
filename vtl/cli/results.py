"""`vtl eval`, `diff` and `report`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from vtl.cli import options
from vtl.cli.by_time import print_by_time
from vtl.cli.printing import print_json, print_result, print_table
from vtl.console import say
from vtl.data_prep.items import Kind
from vtl.errors import VtlError


@click.command("eval")
@click.argument("experiment")
@click.argument("source", type=options.PATH, required=False)
@options.kind
@options.columns
@click.option(
    "--engine", type=click.Choice(["caffe", "torch"]), help="By default, the one that trained it."
)
@options.device
@options.scoring_precision
@options.pool
@click.option("--seed", type=options.SEED, help="Which seed's run.")
@click.option(
    "--batch", type=options.COUNT, help="Keyframes scored at a time. It changes no score."
)
@options.as_json
def evaluate(
    experiment: str,
    source: Path | None,
    kind: Kind | None,
    columns: str,
    engine: str | None,
    device: str | None,
    precision: str | None,
    pool: str,
    seed: int | None,
    batch: int | None,
    as_json: bool,
) -> None:
    """Score a trained model on its test split: MAP, accuracy, and where it is wrong.

    With SOURCE, a prepared dataset or a labelled folder or sheet, it is scored on that instead.
    Where the labels are time ranges, whole files are also segmented and scored by time.
    A fitted model with no test videos gives the estimate from its training videos.
    """
    from vtl.engines.choice import choose
    from vtl.files import locked, read_json
    from vtl.inference.by_time import evaluate_by_time, marks_in_sheet, marks_of_test_split
    from vtl.inference.collection import of_files
    from vtl.inference.evaluate import evaluate_collection
    from vtl.inference.measures import has_lost_its_test
    from vtl.paper.deviations import of_test_data
    from vtl.training.dead_nets import refuse_dead_model
    from vtl.training.evaluation import evaluate_run
    from vtl.training.models import find_model, open_collection, open_model

    if columns and not source:
        raise click.UsageError("--columns needs a sheet as SOURCE.")
    folder, run = find_model(experiment, seed)
    needs_torch = run.engine == "torch" or precision not in (None, "fp32")
    choice = choose(engine or ("torch" if needs_torch else None), device)
    say(f"Engine {choice.engine.name} on {choice.device}")
    if source:
        refuse_dead_model(choice.engine, folder, run)
        model = open_model(folder.path)
        model.precision = precision
        if columns:
            model.require_pictures()
            collection = of_files(model, source, kind, labelled=True, columns=columns)
        else:
            collection = open_collection(model, source, kind, labelled=True)
        metrics = evaluate_collection(model, choice.engine, collection, pool, batch)
        marks = marks_in_sheet(model, collection)
    elif has_lost_its_test(open_model(folder.path)):
        problem = f"{run.test_data} no longer holds this model's test videos"
        advice = f"`vtl eval {experiment} SOURCE` scores it on labelled videos"
        if engine or precision or pool != "mean" or not folder.metrics.exists():
            raise VtlError(f"{problem}. {advice}")
        say(f"{problem}, so these figures are from its last evaluation. {advice}.")
        metrics = read_json(folder.metrics)
        return print_json(metrics) if as_json else print_result(metrics, by_class=True)
    else:
        with locked(folder.path):
            model = open_model(folder.path)
            model.precision = precision
            metrics = evaluate_run(model, choice.engine, of_test_data(run.test_data), pool, batch)
        marks = marks_of_test_split(model)
    if by_time := evaluate_by_time(model, choice.engine, marks):
        metrics["by_time"] = by_time
    if as_json:
        return print_json(metrics)
    print_result(metrics, beside_paper=source is None, by_class=True)
    if by_time:
        print_by_time(by_time)


@click.command()
@options.as_json
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option(
    "--tolerance",
    type=options.Positive(100, least=0),
    help="Fail if a result is further than this from the paper's, or deviates.",
)
def diff(as_json: bool, markdown: bool, as_csv: bool, tolerance: float | None) -> None:
    """Print the paper's Tables I to IV beside the results here, and judge its claims."""
    from vtl.formats.scores import csv_text
    from vtl.paper import claims, diff
    from vtl.report.tables import HEADINGS
    from vtl.training.results import collect

    options.at_most_one(json=as_json, markdown=markdown, csv=as_csv)
    results = collect()
    rows = diff.paper_rows(results)
    records: list[dict[str, Any]] = [
        dataclasses.asdict(row) | {"difference": row.difference} for row in rows
    ]
    if as_json:
        print_json(records)
    elif as_csv:
        flat = [
            ["; ".join(x) if isinstance(x, list) else x for x in record.values()]
            for record in records
        ]
        click.echo(csv_text([list(records[0]), *flat]), nl=False)
    else:
        tables = {
            title: [list(HEADINGS), *(x.cells() for x in some)]
            for title, some in diff.tables(results).items()
        }
        if dead := diff.dead_rows():
            tables["Dead nets, which are no results"] = [["run", "cause"], *dead]
        tables["The paper's claims"] = [list(claims.HEADINGS), *map(list, claims.verdicts(results))]
        for title, table in tables.items():
            if markdown:
                click.echo(f"## {title}\n\n{diff.markdown_table(table)}")
            else:
                click.echo(title)
                print_table(table)
                click.echo()
    if tolerance is not None and (missed := diff.misses(rows, tolerance)):
        raise VtlError("\n  ".join([f"not reproduced within {tolerance:g}:", *missed]))


@click.command()
@click.argument("experiments", nargs=-1)
@click.option("--output", "-o", type=options.PATH, default="report.html")
@click.option(
    "--frames/--no-frames", default=True, help="Whether to show keyframes of your videos."
)
def report(experiments: tuple[str, ...], output: Path, frames: bool) -> None:
    """Write one self-contained HTML page of every result, or of EXPERIMENTS."""
    from vtl.paper.report import write_workspace_report

    write_workspace_report(output, experiments, frames)
    click.echo(f"Wrote {output}")


COMMANDS = (evaluate, diff, report)
