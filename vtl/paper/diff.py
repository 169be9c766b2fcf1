"""The paper's tables beside our results."""

from collections.abc import Sequence
from dataclasses import replace

from vtl.report.tables import Row
from vtl.training.health import dead_runs
from vtl.training.results import Result
from vtl.zoo import paper
from vtl.zoo.experiment import try_parse

OTHER = "other"


def paper_rows(results: dict[str, Result]) -> list[Row]:
    """Every figure of Tables I to IV, and the run that has no figure once it has a result."""
    rows = (Row(x.table, x.experiment.name, x.epoch, x.metric, x.value) for x in paper.FIGURES)
    filled = (
        x.filled(results.get(x.experiment), None if x.epoch == paper.EPOCHS else x.epoch)
        for x in rows
    )
    return [row for row in filled if row.paper is not None or row.ours is not None]


def headline_row(result: Result) -> Row:
    """A result's main figure, beside the paper's if it has one."""
    figures = (paper.headline(x) for x in paper.EXPERIMENTS if x.name == result.name)
    figure = next(figures, None)
    table, value = (figure.table, figure.value) if figure else (OTHER, None)
    return Row(table, result.name, None, result.headline, value).filled(result)


def _other_rows(results: dict[str, Result]) -> list[Row]:
    """Of the runs outside the paper. A dataset and its small set also get Table III's losses."""
    own = {experiment.name for experiment in paper.EXPERIMENTS}
    with_losses = set()
    for whole in filter(None, map(try_parse, results)):
        if (small := replace(whole, dataset=paper.small_set_of(whole.dataset))).name in results:
            with_losses |= {whole.name, small.name}
    rows = []
    for name, result in results.items():
        if name not in own:
            losses = ("train_loss", "test_loss") if name in with_losses else ()
            rows.append(headline_row(result))
            rows += [Row(OTHER, name, None, loss, None).filled(result) for loss in losses]
    return rows


def tables(results: dict[str, Result]) -> dict[str, list[Row]]:
    """By title. Runs outside the paper come last."""
    titled: dict[str, list[Row]] = {}
    for row in paper_rows(results):
        kind = "Section" if "-" in row.table else "Table"
        titled.setdefault(f"{kind} {row.table}: {paper.TABLES[row.table]}", []).append(row)
    others = _other_rows(results)
    return titled | ({"Runs outside the paper": others} if others else {})


def dead_rows(names: Sequence[str] = ()) -> list[list[str]]:
    """The folder and the cause of each dead run: of these experiments, or of any."""
    dead = dead_runs().items()
    return [[str(x.path), cause] for x, cause in dead if not names or x.path.parts[1] in names]


def misses(rows: list[Row], tolerance: float) -> list[str]:
    """A deviating run is always a miss, and so is having no result at all."""
    compared = [row for row in rows if row.difference is not None]
    found = [
        f"{row.experiment} "
        + ("deviates" if row.deviations else f"is off by {row.difference:+.3f} in {row.metric}")
        for row in compared
        if row.deviations or abs(row.difference or 0) > tolerance + 1e-12
    ]
    nothing = "none of the paper's experiments has a result"
    return list(dict.fromkeys(found)) if compared else [nothing]


def markdown_table(rows: list[list[str]]) -> str:
    """Format a header and its rows, keeping users' text as text."""

    def cell(text: str) -> str:
        return "".join(f"\\{c}" if c in "\\|<>[]*`&" else c for c in " ".join(text.split()))

    header, *body = ([cell(text) for text in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))
