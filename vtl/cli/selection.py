"""Which of `vtl predict`'s results are shown, and in what order."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from vtl.errors import VtlError


class Row(NamedTuple):
    """The result for a video, for one of its keyframes, or for one of its segments."""

    video: str
    times: tuple[float, ...]
    labels: list[str]
    scores: dict[str, float]
    """Best first."""


def class_names(given: Sequence[str], known: Sequence[str] | None = None) -> list[str]:
    """The names in the values of `--classes`. With `known`, as the model spells them."""
    spelt = {x.casefold(): x for x in known or ()} | {x: x for x in known or ()}
    names: list[str] = []
    for value in given:
        # A model's own names may hold commas, as ImageNet's do.
        parts = [value] if value.casefold() in spelt else value.split(",")
        names += filter(None, map(str.strip, parts))
    if known is None:
        return list(dict.fromkeys(names))
    for name in names or [""]:
        if name.casefold() not in spelt:
            nearest = get_close_matches(name, known, 10, cutoff=0)
            more = f", and {len(known) - 10:,} more" if len(known) > 10 else ""
            raise VtlError(
                f"--classes: the model has no class '{name}'. It has {', '.join(nearest)}{more}"
            )
    return list(dict.fromkeys(spelt.get(x) or spelt[x.casefold()] for x in names))


class Selection(NamedTuple):
    """The options `--classes`, `--min-score` and `--sort`."""

    classes: list[str] | None
    min_score: float | None
    sort: str

    def narrowed(self, row: Row) -> Row:
        """The row with the scores of the chosen classes only."""
        if self.classes is None:
            return row
        return row._replace(scores={x: y for x, y in row.scores.items() if x in self.classes})

    def _keeps(self, row: Row) -> bool:
        if self.min_score is not None:
            return any(score >= self.min_score for score in row.scores.values())
        return self.classes is None or any(label in row.scores for label in row.labels)

    def of(self, rows: Iterable[Row]) -> list[Row]:
        """The rows to show, in order. Given a least score, that decides, and not the label."""
        kept = list(filter(self._keeps, map(self.narrowed, rows)))
        if self.sort != "time":
            kept.sort(key=lambda row: -max(row.scores.values()))
        if self.sort == "class":
            kept.sort(key=lambda row: (not row.labels, [x.casefold() for x in row.labels[:1]]))
        return kept

    def why_empty(self) -> str:
        """What to say where no row is left."""
        which = " or ".join(self.classes) if self.classes else "any of the classes"
        score = "" if self.min_score is None else f" with a score of {self.min_score:g} or more"
        return f"Found nothing that shows {which}{score}."
