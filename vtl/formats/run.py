"""`run.json`: what was trained, on what, and how."""

from dataclasses import dataclass, field
from typing import Any

from vtl.formats.versioned import read_versioned, write_versioned
from vtl.workspace import ModelFolder


@dataclass
class Run:
    """The record of one training run."""

    name: str
    inputs: dict[str, Any]
    """All that decides the result, mostly as fingerprints. If any differs, it is another run."""
    engine: str
    device: str
    versions: dict[str, str]
    started: float
    iterations: int
    epochs: float
    start_path: str | None
    train_data: str
    test_data: str | None
    background: bool
    """Whether a background unit follows the classes in classes.txt."""
    pixel_scale: float
    keyframes: str
    jpeg: bool
    deviations: list[str] = field(default_factory=list)
    deploy_from: str | None = None
    """The hand-edited file that deploy.prototxt was copied from."""
    seconds: float = 0.0
    done: bool = False


def find_run(folder: ModelFolder) -> Run | None:
    """Read a folder's record, if it has one."""
    return read_versioned(folder.run, Run) if folder.run.exists() else None


def write_run(folder: ModelFolder, run: Run) -> None:
    """Replace a folder's record."""
    write_versioned(folder.run, run)


def finished_runs(folder: ModelFolder) -> list[tuple[ModelFolder, Run]]:
    """One for each seed that has finished, the solver's own first."""
    runs = ((seed, find_run(seed)) for seed in folder.with_seeds())
    return [(seed, run) for seed, run in runs if run and run.done]
