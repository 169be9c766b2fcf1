"""Scoring a model by time: whole recordings, against a sheet of time ranges."""

import glob
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vtl.console import say
from vtl.data_prep.items import Source, span_in
from vtl.data_prep.layouts import read_layout
from vtl.data_prep.twins import content_of, seen_among
from vtl.engines.interface import Engine
from vtl.eval import by_time, metrics
from vtl.eval.by_time import Pieces, Range
from vtl.eval.confusion import is_right
from vtl.formats.manifest import Video, read_manifest
from vtl.formats.run import read_training_videos
from vtl.inference.class_matching import class_numbers
from vtl.inference.collection import Collection
from vtl.inference.keyframes import Scored
from vtl.inference.measures import name_of_none
from vtl.inference.model import Model
from vtl.inference.predict import score_sources
from vtl.media.pool import TaskEnd
from vtl.workspace import DatasetFolder

Marks = dict[str, list[Range]]
"""The marked ranges of each file. The rest of its time shows none of the classes."""


def _trained_on(model: Model, clips: Sequence[Video]) -> set[str]:
    return {clip.id for clip in seen_among(clips, read_training_videos(model.folder) or [])}


def marks_in_sheet(model: Model, source: Path, tested: Collection) -> Marks:
    """Of the files whose clips were `tested`, if those were ranges of time. None was trained on."""
    if tested.kind != "videos" or not any(map(span_in, tested.items)):
        return {}
    if not source.exists() or DatasetFolder(source).manifest.exists():
        return {}  # a prepared dataset holds only the clips
    listing = read_layout(Source(source, "videos"))
    numbers = class_numbers(model, listing.classes, "videos")
    seen = _trained_on(model, list(tested.items.values()))
    paths = {x.path for x in listing.items if x.id in tested.items}
    paths -= {x.path for x in listing.items if x.id in seen}
    marks: Marks = {path: [] for path in sorted(filter(None, paths))}
    for item in listing.items:
        if item.path in marks:
            labels = (numbers[x] for x in item.labels)
            span = item.span or (0, math.inf)
            marks[item.path] += [Range(x, *span) for x in labels if x is not None]
    return marks


def _find(clip: Video) -> str | None:
    """A clip's file, by its name in the sheet and its content, in or just below the workspace."""
    name = glob.escape(clip.id.rpartition("#t=")[0] or clip.id)
    found = (path for above in ("", "*/", "*/*/") for path in glob.iglob(above + name))
    return next((path for path in found if content_of(path) == clip.content), None)


def marks_of_test_split(model: Model) -> Marks:
    """Of a model's own test files, if it was fitted on ranges of time and they can be found."""
    if not (model.fit and model.run.test_data):
        return {}
    videos = read_manifest(DatasetFolder(Path(model.run.test_data))).videos
    clips = [video for video in videos if video.split == "test"]
    if not any(span_in(clip.id) for clip in clips):
        return {}
    seen, by_file = _trained_on(model, clips), defaultdict(list)
    for clip in clips:
        by_file[clip.content].append(clip)
    marks: Marks = {}
    for own in by_file.values():
        if seen.intersection(clip.id for clip in own):
            continue
        if not (path := _find(own[0])):
            command = f"`vtl eval {model.run.name} SHEET`"
            say(f"The test recordings are not in this folder. {command} scores them by time.")
            return {}
        marks[path] = [
            Range(label, *(span_in(clip.id) or (0, math.inf)))
            for clip in own
            for label in clip.labels
        ]
    return marks


def _scored_files(
    model: Model, engine: Engine, paths: Sequence[str]
) -> Iterator[tuple[str, list[Scored]]]:
    keyframes = defaultdict(list)
    with model.scorer(engine) as score:
        for index, event in score_sources(model, score, engine, paths, for_segments=True):
            if isinstance(event, Scored):
                keyframes[index].append(event)
            elif isinstance(event, TaskEnd) and event.failure:
                say(f"{paths[index]} is not scored by time: {event.failure}")
            elif isinstance(event, TaskEnd):
                yield paths[index], keyframes.pop(index)


def _segments(model: Model, keyframes: Iterable[Scored]) -> list[Range]:
    segmenter = model.segmenter()
    for _, scores, stretch in keyframes:
        assert stretch
        segmenter.add(stretch, scores)
    return [Range(model.classes.index(x.label), x.start, x.end) for x in segmenter.segments()]


def _figures(model: Model, pieces: Pieces) -> dict[str, Any]:
    """Those of videos, under the same names, with each second counting as a video does there."""
    lengths, truth, answers, scores = pieces
    occurring = {model.classes[x]: int(x) for x in np.flatnonzero((truth | answers).any(0))}
    marked, given, both = (lengths @ x / 1000 for x in (truth, answers, truth & answers))

    def shares(among: metrics.Array) -> dict[str, float | None]:
        return {
            name: float(both[x] / among[x]) if among[x] else None for name, x in occurring.items()
        }

    ap = {
        name: float(metrics.average_precision(truth[:, x], scores[:, x], lengths))
        for name, x in occurring.items()
        if marked[x]
    }
    confusion = by_time.confusion_seconds(pieces)
    names: dict[str, int | None] = {**occurring, name_of_none(model.classes): None}
    right = is_right(truth, answers, model.thresholds is not None)
    return {
        "seconds": float(lengths.sum() / 1000),
        "accuracy": float(np.average(right, weights=lengths)),
        "map": float(np.mean(list(ap.values()))) if ap else None,
        "ap": ap,
        "positives": {name: float(marked[x]) for name, x in occurring.items()},
        "precision": shares(given),
        "recall": shares(marked),
        "confusion": {
            true: {answer: confusion.get((row, column), 0.0) for answer, column in names.items()}
            for true, row in names.items()
        },
    }


def evaluate_by_time(model: Model, engine: Engine, marks: Marks) -> dict[str, Any] | None:
    """Segment each file whole, and compare that with its marks. None if no file is scored."""
    if not marks:
        return None
    files, errors, counts = [], list[float](), {"marked": 0, "predicted": 0}
    for path, keyframes in _scored_files(model, engine, list(marks)):
        stretches = np.array([x.stretch[:2] for x in keyframes if x.stretch], float)
        marked, answered = (
            by_time.joined(marks[path], stretches[-1, 1]),
            _segments(model, keyframes),
        )
        scores = np.stack([x.values for x in keyframes])
        files.append(by_time.pieces_of(stretches, scores, marked, answered))
        errors += by_time.boundary_errors(marked, answered)
        counts["marked"] += len(marked)
        counts["predicted"] += len(answered)
    if not files:
        return None
    pieces = Pieces(*map(np.concatenate, zip(*files, strict=True)))
    found = {"found": len(errors), "boundary_error": float(np.median(errors)) if errors else None}
    return {"videos": len(files), **_figures(model, pieces), "segments": counts | found}
