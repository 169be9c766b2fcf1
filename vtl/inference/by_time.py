"""Scoring a model by time: whole recordings, against a sheet of time ranges."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vtl.console import say
from vtl.data_prep.items import Item, Source, span_in
from vtl.data_prep.layouts import read_layout
from vtl.data_prep.twins import content_of, seen_among
from vtl.engines.interface import Engine
from vtl.errors import VtlError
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


def _marks(model: Model, classes: list[str], rows: Sequence[Item], paths: Iterable[str]) -> Marks:
    """What the rows of a sheet mark in some of its files."""
    numbers = class_numbers(model, classes, "videos")
    marks: Marks = {path: [] for path in sorted(paths)}
    for row in rows:
        if row.path in marks:
            labels, span = (numbers[x] for x in row.labels), row.span or (0, math.inf)
            marks[row.path] += [Range(x, *span) for x in labels if x is not None]
    return marks


def marks_in_sheet(model: Model, tested: Collection) -> Marks:
    """Of the files whose clips were `tested`, if those were ranges of time. None was trained on."""
    if tested.kind != "videos" or not (tested.rows and any(map(span_in, tested.items))):
        return {}
    seen = _trained_on(model, list(tested.items.values()))
    paths = {tested.files[id] for id in tested.items} - {tested.files[id] for id in seen}
    return _marks(model, tested.classes, tested.rows, filter(None, paths))


def marks_of_test_split(model: Model) -> Marks:
    """Of a model's own test files, if it was fitted on ranges of time and they can be found."""
    if not (model.fit and model.run.test_data):
        return {}
    videos = read_manifest(DatasetFolder(Path(model.run.test_data))).videos
    clips = [video for video in videos if video.split == "test"]
    if not any(span_in(clip.id) for clip in clips):
        return {}
    seen = _trained_on(model, clips)
    contents = {x.content for x in clips} - {x.content for x in clips if x.id in seen}
    with suppress(VtlError, OSError):
        if model.fit.source:
            sheet = read_layout(Source(Path(model.fit.source), "videos", columns=model.fit.columns))
            files = {content_of(x): x for x in sorted({y.path for y in sheet.items if y.path})}
            if contents <= files.keys():
                return _marks(model, sheet.classes, sheet.items, (files[x] for x in contents))
    command = f"`vtl eval {model.run.name} SHEET`"
    say(f"The sheet or its test videos have moved. {command} scores them by time.")
    return {}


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
