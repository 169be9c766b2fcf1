"""The paper's tables beside our results."""

from dataclasses import dataclass, field

from vtl.training.results import Result
from vtl.zoo import paper

HEADINGS = ("experiment", "metric", "paper", "ours", "difference", "tested on", "deviations")
OTHER = "other"


@dataclass
class Row:
    table: str
    experiment: str
    epoch: int | None
    metric: str
    paper: float | None
    ours: float | None = None
    deviations: list[str] = field(default_factory=list)
    spread: float | None = None
    seeds: int = 0
    tested_on: str = ""

    @property
    def difference(self) -> float | None:
        return None if self.ours is None or self.paper is None else self.ours - self.paper

    def cells(self) -> list[str]:
        ours = "" if self.ours is None else f"{self.ours:.3f}"
        if self.spread is not None:
            ours += f" ± {self.spread:.3f} ({self.seeds} seeds)"
        return [
            self.experiment,
            self.metric + (f" after {self.epoch} epochs" if self.epoch else ""),
            "" if self.paper is None else f"{self.paper:.3f}",
            ours,
            "" if self.difference is None else f"{self.difference:+.3f}",
            self.tested_on,
            "; ".join(self.deviations),
        ]


def _filled(row: Row, result: Result | None) -> Row:
    epoch = None if row.epoch == paper.EPOCHS else row.epoch
    if result and (values := result.values(row.metric, epoch)):
        row.ours, row.spread = result.mean(row.metric, epoch), result.spread(row.metric, epoch)
        row.seeds, row.deviations, row.tested_on = len(values), result.deviations, result.tested_on
    return row


def paper_rows(results: dict[str, Result]) -> list[Row]:
    """Every figure of Tables I to IV, and the run that has no figure once it has a result."""
    rows = (Row(x.table, x.experiment.name, x.epoch, x.metric, x.value) for x in paper.FIGURES)
    filled = (_filled(row, results.get(row.experiment)) for row in rows)
    return [row for row in filled if row.paper is not None or row.ours is not None]


def headline_row(result: Result) -> Row:
    figures = (paper.headline(x) for x in paper.EXPERIMENTS if x.name == result.name)
    figure = next(figures, None)
    table, value = (figure.table, figure.value) if figure else (OTHER, None)
    return _filled(Row(table, result.name, None, result.headline, value), result)


def tables(results: dict[str, Result]) -> dict[str, list[Row]]:
    """By title. Runs outside the paper come last."""
    titled: dict[str, list[Row]] = {}
    for row in paper_rows(results):
        kind = "Section" if "-" in row.table else "Table"
        titled.setdefault(f"{kind} {row.table}: {paper.TABLES[row.table]}", []).append(row)
    own = {experiment.name for experiment in paper.EXPERIMENTS}
    others = [headline_row(result) for name, result in results.items() if name not in own]
    return titled | ({"Runs outside the paper": others} if others else {})


def misses(rows: list[Row], tolerance: float) -> list[str]:
    """A deviating run is always a miss, and so is having no result at all."""
    compared = [row for row in rows if row.difference is not None]
    found = [
        f"{row.experiment} "
        + ("deviates" if row.deviations else f"is off by {row.difference:+.3f} in {row.metric}")
        for row in compared
        if row.deviations or abs(row.difference or 0) > tolerance + 1e-12
    ]
    return (
        list(dict.fromkeys(found)) if compared else ["none of the paper's experiments has a result"]
    )


def markdown_table(rows: list[list[str]]) -> str:
    def cell(text: str) -> str:
        return "".join(f"\\{c}" if c in "\\|<>[]*`&" else c for c in " ".join(text.split()))

    header, *body = ([cell(text) for text in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))
