"""A row of a table that sets our result beside the paper's."""

import statistics
from dataclasses import dataclass, field

from vtl.training.results import SHARED_PRETRAINING, Result

HEADINGS = ("experiment", "metric", "paper", "ours", "difference", "tested on", "deviations")


@dataclass
class Row:
    """One figure: the paper's, and ours if we have run it."""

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
    seeds_left_out: list[str] = field(default_factory=list)
    shares_pretraining: bool = False

    @property
    def difference(self) -> float | None:
        """Our figure less the paper's."""
        return None if self.ours is None or self.paper is None else self.ours - self.paper

    def cells(self) -> list[str]:
        """The row as text, in the order of `HEADINGS`."""
        ours = "" if self.ours is None else f"{self.ours:.3f}"
        if self.spread is not None:
            ours += f" ± {self.spread:.3f} ({self.seeds} seeds)"
        sharing = [SHARED_PRETRAINING] if self.shares_pretraining else []
        return [
            self.experiment,
            self.metric + (f" after {self.epoch} epochs" if self.epoch else ""),
            "" if self.paper is None else f"{self.paper:.3f}",
            ours,
            "" if self.difference is None else f"{self.difference:+.3f}",
            self.tested_on,
            "; ".join([*self.deviations, *self.seeds_left_out, *sharing]),
        ]

    def filled(self, result: Result | None, epoch: int | None = None) -> "Row":
        """Enter our figure, if `result` has it, and return the row."""
        if result and (values := result.values(self.metric, epoch)):
            self.ours, self.spread = statistics.fmean(values), result.spread(self.metric, epoch)
            self.seeds, self.deviations = len(values), result.deviations
            self.tested_on, self.seeds_left_out = result.tested_on, result.left_out
            self.shares_pretraining = result.shares_pretraining
        return self
