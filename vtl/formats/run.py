"""`run.json`: what was trained, on what, and how."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vtl.files import fingerprint_file
from vtl.formats.manifest import Video
from vtl.formats.versioned import read_versioned, write_versioned
from vtl.workspace import ModelFolder

OPTIONAL_INPUTS = frozenset({"listed images", "Python layers"})
"""Not every stored run has these among its `inputs`, and lacking one is no difference."""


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
    cannot_score: str | None = None
    """Why no deploy net could be derived, for a net that is no classifier of pictures."""
    preprocessing: int = 1
    """The version of how files became its pictures, which `predict` keeps to."""
    cannot_predict: str | None = None
    """Why it is not known how a video's frames become the net's input."""
    test_blobs: list[str] | None = None
    """The pixels and the labels in test_data.prototxt, for data that has no manifest."""
    weights: str | None = None
    """The fingerprint of the weights that training ended with."""
    seconds: float = 0.0
    done: bool = False


def fingerprint_weights(files: Iterable[Path]) -> str | None:
    """How a run's inputs record its starting weights."""
    return ",".join(map(fingerprint_file, files)) or None


def replaced_weights(folder: ModelFolder, run: Run) -> str | None:
    """The fingerprint of a model's weights, if they are no longer those that its run made."""
    now = fingerprint_file(folder.weights) if run.weights and folder.weights.exists() else None
    return None if now == run.weights else now


def find_run(folder: ModelFolder) -> Run | None:
    """Read a folder's record, if it has one."""
    return read_versioned(folder.run, Run) if folder.run.exists() else None


def write_run(folder: ModelFolder, run: Run) -> None:
    """Replace a folder's record."""
    write_versioned(folder.run, run)


@dataclass
class _TrainingVideos:
    videos: list[Any]


def read_training_videos(folder: ModelFolder) -> list[Video] | None:
    """Every video that a model or its starting weights learned from. Format 1 did not say."""
    if not folder.training_videos.exists():
        return None
    return read_versioned(folder.training_videos, lambda videos: [Video(**x) for x in videos])


def write_training_videos(folder: ModelFolder, videos: list[Video]) -> None:
    """Record the videos that evaluation must leave out."""
    write_versioned(folder.training_videos, _TrainingVideos(videos))


def finished_runs(folder: ModelFolder) -> list[tuple[ModelFolder, Run]]:
    """One for each seed that has finished, the solver's own first."""
    runs = ((seed, find_run(seed)) for seed in folder.with_seeds())
    return [(seed, run) for seed, run in runs if run and run.done]
