"""What is on record of whether a model is dead: whether it gives every input the same scores."""

import math
from contextlib import suppress
from typing import Any

from vtl import workspace
from vtl.errors import VtlError
from vtl.files import read_json, write_json
from vtl.formats.scores import read_scores
from vtl.workspace import ModelFolder

SAME_SCORES = "it gives every input the same scores"
_FEWEST_IMAGES = 4  # on fewer, a live net may rank every class at chance by accident
_ROUNDING = 1e-6  # a score's last digit depends on its place in the batch


def record(folder: ModelFolder, death: str | None) -> None:
    """Note what a look at the model found: how it is dead, or None if it is alive."""
    write_json(folder.health, {"dead": death})


def _ranks_nothing(metrics: dict[str, Any]) -> bool:
    """Where all scores tie, each class's AP is exactly its share, and one class is every guess."""
    images, ap = metrics["images"], metrics["ap"]
    shares = {name: metrics["positives"][name] / images for name in ap}
    is_one_guess = any(math.isclose(metrics.get("top1", 0), x) for x in (0, *shares.values()))
    is_at_chance = all(math.isclose(ap[name], shares[name]) for name in ap)
    return images >= _FEWEST_IMAGES and len(ap) > 1 and is_one_guess and is_at_chance


def _scored_all_alike(folder: ModelFolder) -> bool:
    if not folder.scores.exists():
        return _ranks_nothing(read_json(folder.metrics))
    first, *others = read_scores(folder.scores)
    pairs = (pair for video in others for pair in zip(first.scores, video.scores, strict=True))
    return bool(others) and all(math.isclose(*pair, rel_tol=_ROUNDING) for pair in pairs)


def cause_of_death(folder: ModelFolder) -> str | None:
    """How a run is dead, if it is. One that was never looked at is judged by its test scores."""
    damage = (VtlError, FileNotFoundError, KeyError, TypeError, ZeroDivisionError)
    with suppress(*damage):
        death = read_json(folder.health)["dead"]
        return str(death) if death else None
    with suppress(*damage):  # whoever needs these files reports what is wrong with them
        return SAME_SCORES if _scored_all_alike(folder) else None
    return None


def dead_runs() -> dict[ModelFolder, str]:
    """Every dead run in the workspace, with its cause."""
    folders = (folder for model in workspace.models() for folder in model.with_seeds())
    return {folder: cause for folder in folders if (cause := cause_of_death(folder))}
