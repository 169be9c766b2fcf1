"""`fit.json`: what `vtl fit` chose for a model, and how well that did on held-out videos."""

from dataclasses import dataclass
from typing import Any

from vtl.formats.versioned import read_versioned, write_versioned
from vtl.workspace import ModelFolder


@dataclass
class Fit:
    """The choices and the estimate, all from training videos alone."""

    backbone: str
    chosen: str
    """What the scores rest on: "appearance", "motion" or "appearance and motion"."""
    reasons: list[str]
    """The choices in sentences."""
    videos: list[int]
    """The training videos of each class."""
    recordings: list[int]
    """The independent recordings that these were cut from, for each class."""
    expected_map: float | None
    """None where there are too few recordings to tell."""
    expected_map_interval: list[float] | None
    thresholds: list[float] | None
    """Where videos may have several labels, the score above which each class applies."""
    is_frozen: bool
    """Whether the backbone is as published, and so is known to bear reduced precision."""
    source: str = ""
    """The folder or sheet that it was fitted on, as that was given."""
    columns: str = ""
    """The roles that `--columns` gave that sheet's columns."""

    @property
    def estimate(self) -> dict[str, Any]:
        """The MAP to expect, as metrics give it."""
        return {
            "expected_map": self.expected_map,
            "expected_map_interval": self.expected_map_interval,
        }


def find_fit(folder: ModelFolder) -> Fit | None:
    """Read a folder's record, if `vtl fit` made its model and left one."""
    return read_versioned(folder.fit, Fit) if folder.fit.exists() else None


def write_fit(folder: ModelFolder, fit: Fit) -> None:
    """Replace a folder's record."""
    write_versioned(folder.fit, fit)
