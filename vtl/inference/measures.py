"""From scores to the figures of `metrics.json`: how good a model is, and where it is wrong."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vtl.data_prep.items import Item
from vtl.data_prep.splitting import with_groups
from vtl.errors import VtlError
from vtl.eval import intervals, metrics
from vtl.eval.confusion import confusion_counts, is_right
from vtl.eval.metrics import Array
from vtl.formats.manifest import Video, find_manifest
from vtl.formats.run import read_training_videos
from vtl.formats.scores import VideoScores, read_scores
from vtl.inference.model import Model
from vtl.workspace import DatasetFolder

NONE = "none of these"


def ranking(classes: list[str], truth: metrics.Array, scores: metrics.Array) -> dict[str, Any]:
    """MAP, with the AP and the number of positives of each class."""
    ap = dict(zip(classes, metrics.per_class(truth, scores).tolist(), strict=True))
    scored = {name: value for name, value in ap.items() if not np.isnan(value)}
    if not scored:
        raise VtlError("no test item has a label, so there is nothing to measure")
    return {
        "map": float(np.mean(list(scored.values()))),
        "ap": scored,
        "positives": dict(zip(classes, truth.sum(0).tolist(), strict=True)),
        "classes_without_positives": [name for name in classes if name not in scored],
    }


def name_of_none(classes: Sequence[str]) -> str:
    """What stands for no class in a confusion matrix, even if a class has that very name."""
    return f"({NONE})" if NONE in classes else NONE


def named_groups(videos: Sequence[Video]) -> list[str]:
    """Each video's own group, or else the one in its name, if it has either."""
    items = [Item(video.id, None, (), group=video.group) for video in videos]
    return [item.group for item in with_groups(items, None, Path())]


def groups_of(videos: Sequence[VideoScores], known: Sequence[Video]) -> Array:
    """A number for each video, shared by those of one group or one file."""
    by_id = {video.id: video for video in known}
    own = [by_id.get(x.id) or Video(x.id, "", [], "", 0) for x in videos]
    names = [group or x.content or x.id for x, group in zip(own, named_groups(own), strict=True)]
    return np.unique(names, return_inverse=True)[1]


def _ranking_of_videos(
    classes: list[str], truth: Array, scores: Array, groups: Array
) -> dict[str, Any]:
    if not truth.any():  # videos of no class still show how often the model says so
        empty = {"ap": {}, "ap_interval": {}, "positives": dict.fromkeys(classes, 0)}
        return {"map": None, "map_interval": None, "classes_without_positives": classes} | empty
    found = ranking(classes, truth, scores)
    overall, by_class = intervals.ranking_intervals(truth, scores, groups)
    names = [name for name, column in zip(classes, truth.T, strict=True) if column.any()]
    by_name = dict(zip(names, map(list, by_class), strict=True))
    return found | {"map_interval": list(overall), "ap_interval": by_name}


def _shares(key: str, names: list[str], hits: Array, among: Array, groups: Array) -> dict[str, Any]:
    """For each column, the share of hits among some of the videos, or None if there are none."""
    shares: dict[str, float | None] = dict.fromkeys(names)
    bounds: dict[str, list[float] | None] = dict.fromkeys(names)
    for name, own_hits, own in zip(names, hits.T, among.T, strict=True):
        if own.any():
            shares[name] = share = float(own_hits[own].mean())
            count = intervals.effective_count(groups[own])
            bounds[name] = list(intervals.wilson_interval(share, count))
    return {key: shares, f"{key}_interval": bounds}


def _confusion(classes: list[str], truth: Array, answers: Array) -> dict[str, dict[str, int]]:
    """Square, over the classes that are some video's label or answer."""
    counts = confusion_counts(truth, answers)
    occurring = {label for pair in counts for label in pair}
    every = [*enumerate(classes), (None, name_of_none(classes))]
    names = {label: name for label, name in every if label in occurring}
    return {names[row]: {names[column]: counts[row, column] for column in names} for row in names}


def _mistakes(
    model: Model, videos: Sequence[VideoScores], answers: Array, right: Array
) -> list[dict[str, Any]]:
    """The most confident first."""
    classes, found = model.classes, list[dict[str, Any]]()
    for row in np.flatnonzero(~right).tolist():
        video, given = videos[row], np.flatnonzero(answers[row]).tolist()
        confidences = [video.scores[x] for x in given if x not in video.labels]
        if model.thresholds:  # each class is a decision of its own
            confidences += [1 - video.scores[x] for x in video.labels if x not in given]
        found.append(
            {
                "video": video.id,
                "labels": [classes[x] for x in video.labels],
                "predicted": [classes[x] for x in given],
                "confidence": max(confidences, default=1 - sum(video.scores)),
            }
        )
    return sorted(found, key=lambda mistake: -mistake["confidence"])


def video_metrics(model: Model, videos: Sequence[VideoScores], groups: Array) -> dict[str, Any]:
    """MAP, accuracy, precision and recall with their 95% intervals, the confusion and mistakes."""
    classes, gives_several = model.classes, model.thresholds is not None
    truth = metrics.truth_of([video.labels for video in videos], len(classes))
    scores = np.array([video.scores for video in videos])
    answers = model.classes_that_apply(scores)
    right, occurs = is_right(truth, answers, gives_several), np.asarray((truth | answers).any(0))
    names = [name for name, is_there in zip(classes, occurs, strict=True) if is_there]
    labelled, given = truth[:, occurs], answers[:, occurs]
    return {
        **_ranking_of_videos(classes, truth, scores, groups),
        "accuracy": float(right.mean()),
        "accuracy_interval": list(intervals.accuracy_interval(right, truth, groups)),
        **_shares("precision", names, labelled, given, groups),
        **_shares("recall", names, given, labelled, groups),
        "confusion": _confusion(classes, truth, answers),
        "mistakes": _mistakes(model, videos, answers, right),
        "several_labels": gives_several,
        "videos": len(videos),
        "observations": int(intervals.observations(truth, groups).max()) + 1,
        "keyframes": sum(video.keyframes for video in videos),
    }


def read_held_out(model: Model) -> list[VideoScores]:
    """The scores that a fit gave its training videos while they were held out, if it kept any."""
    path = model.folder.held_out
    if not (model.fit and path.exists()):
        return []
    try:
        videos = read_scores(path)
    except VtlError:
        videos = []
    classes = range(len(model.classes))
    if not videos or any(len(x.scores) != len(classes) or {*x.labels} - {*classes} for x in videos):
        raise VtlError(f"{path}: damaged. The model works without it, so it can be deleted")
    return videos


def held_out_metrics(model: Model) -> dict[str, Any] | None:
    """`video_metrics` of a fitted model's training videos, each scored while it was held out."""
    if not (model.fit and (videos := read_held_out(model))):
        return None
    groups = groups_of(videos, read_training_videos(model.folder) or [])
    # The fit also found recordings by their looks, and kept only how many each class has.
    firsts = np.array([video.labels[0] if video.labels else -1 for video in videos])
    for label, recordings in enumerate(model.fit.recordings):
        own, numbers = np.unique(groups[firsts == label], return_inverse=True)
        if len(own) > recordings > 0:
            groups[firsts == label] = own[numbers * recordings // len(own)]
    return video_metrics(model, videos, groups)


def has_lost_its_test(model: Model) -> bool:
    """Whether a fitted model's dataset is gone, or was replaced by one that cannot test it."""
    if not (model.fit and model.run.test_data):
        return False
    now = find_manifest(DatasetFolder(Path(model.run.test_data)))
    if now is None or "test" not in now.splits:
        return True
    return (now.classes, now.settings["keyframes"]) != (model.classes, model.run.keyframes)


def estimated_metrics(model: Model, in_full: bool = True) -> dict[str, Any] | None:
    """What stands in for the metrics of a fitted model with no test videos. None for any other.

    `in_full` adds the held-out videos' own metrics, which take a moment on a large set.
    """
    if model.fit is None or model.run.test_data:
        return None
    return {
        "experiment": model.run.name,
        **dict.fromkeys(("map", "accuracy", "confusion")),
        "videos": 0,
        **model.fit.estimate,
        **({"held_out": held_out_metrics(model)} if in_full else {}),
    }
