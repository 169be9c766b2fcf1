"""Scoring a model on a dataset's test split."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from vtl.console import Progress
from vtl.data_prep.twins import seen_among
from vtl.engines.interface import Engine, OpenWeights, Scorer
from vtl.errors import VtlError
from vtl.eval import metrics
from vtl.eval.pooling import Pooler
from vtl.formats.database import Database
from vtl.formats.deploy import FEATURES
from vtl.formats.manifest import Manifest, Video
from vtl.formats.records import Key, stacked
from vtl.formats.run import read_training_videos
from vtl.formats.scores import VideoScores
from vtl.formats.weights import Floats
from vtl.inference.class_matching import class_numbers
from vtl.inference.collection import Collection
from vtl.inference.measures import groups_of, named_groups, ranking, video_metrics
from vtl.inference.model import Model, batch_size
from vtl.workspace import DatasetFolder


def score_records(
    database: Database, score: Scorer, batch: int, count: int | None = None
) -> Iterator[tuple[tuple[bytes, ...], tuple[int, ...], Floats]]:
    """Keys, labels and scores, by batches. Each record is scored exactly once."""
    total = min(count or len(database), len(database))
    records = islice(database.keyframes(), total)
    with Progress(f"Scoring {database.path}", total, "records") as progress:
        while chunk := list(islice(records, batch)):
            keys, pictures, labels = zip(*chunk, strict=True)
            yield keys, labels, score(*stacked(pictures))
            progress.advance(len(chunk))


def classification_metrics(
    classes: list[str], truth: metrics.Array, scores: metrics.Array
) -> dict[str, Any]:
    """The figures that are given for images: accuracy, loss and MAP."""
    return {
        "top1": metrics.top_k_accuracy(truth, scores, 1),
        "top5": metrics.top_k_accuracy(truth, scores, 5),
        "test_loss": metrics.log_loss(truth, scores),
        "images": len(truth),
        **ranking(classes, truth, scores),
    }


def _pool_videos(
    batches: Iterator[tuple[tuple[bytes, ...], Any, Floats]], manifest: Manifest, pool: str
) -> list[VideoScores]:
    poolers: dict[str, Pooler] = defaultdict(lambda: Pooler(pool))
    for keys, _, scores in batches:
        for key, row in zip(keys, scores, strict=True):
            poolers[Key.parse(key).id].add(row[None])
    videos = [video for video in manifest.videos if video.split == "test"]
    if {x.id: x.records for x in videos} != {id: x.frames for id, x in poolers.items()}:
        raise VtlError(
            f"the test database of '{manifest.name}' does not match its manifest. "
            "Prepare the dataset again"
        )
    return [VideoScores(x.id, x.labels, x.records, poolers[x.id].scores().tolist()) for x in videos]


def _image_metrics(
    model: Model, engine: Engine, weights: OpenWeights, data: DatasetFolder
) -> dict[str, Any]:
    def run(database: Database, count: int | None = None) -> tuple[metrics.Array, metrics.Array]:
        rows: dict[str, tuple[list[int], Floats]] = {}  # an image has a record for each label
        for keys, labels, scores in score_records(
            database, score, batch_size(engine, model.net), count
        ):
            for key, label, row in zip(keys, labels, scores, strict=True):
                rows.setdefault(Key.parse(key).id, ([], row))[0].append(label)
        own_labels, own_scores = zip(*rows.values(), strict=True)
        return metrics.truth_of(list(own_labels), len(model.classes)), np.stack(own_scores)

    with model.scorer(engine, weights) as score:
        truth, scores = run(Database(data.database("test")))
        # The database is shuffled, so its start is a fair sample.
        trained = run(Database(data.database("train")), max(len(truth), 1000))
    result = classification_metrics(model.classes, truth, scores)
    return result | {"train_loss": metrics.log_loss(*trained)}


def evaluate_images(model: Model, engine: Engine, data: DatasetFolder) -> dict[str, Any]:
    """Measure an image model, and the earlier weights that it kept for Table III."""
    earlier = model.folder.earlier_weights()
    return _image_metrics(model, engine, model.weights, data) | {
        "epochs": {
            x: _image_metrics(model, engine, OpenWeights(path), data) for x, path in earlier.items()
        }
    }


def _seen_in_training(model: Model, videos: list[Video]) -> set[str]:
    """The ids of those videos that the model was trained on, as long as some others are left."""
    seen = {video.id for video in seen_among(videos, read_training_videos(model.folder) or [])}
    if len(seen) == len(videos):
        raise VtlError(
            f"{model.folder.path} was trained on all {len(seen):,} test videos, so they cannot "
            "measure it. Test it on other videos, or train it again on this split"
        )
    return seen


def evaluate_videos(
    model: Model,
    engine: Engine,
    data: DatasetFolder,
    manifest: Manifest,
    pool: str,
    batch: int | None,
) -> tuple[dict[str, Any], list[VideoScores]]:
    """Measure a video model on the test videos that it has not seen, and return their scores."""
    model.require_motion_in(data, manifest)
    database = Database(data.database("test"))
    with model.scorer(engine) as score:
        batches = score_records(database, score, batch or batch_size(engine, model.net))
        videos = _pool_videos(batches, manifest, pool)
    tested = [video for video in manifest.videos if video.split == "test"]
    seen = _seen_in_training(model, tested)
    videos = [video for video in videos if video.id not in seen]
    if not any(video.labels for video in videos):
        raise VtlError("no test item has a label, so there is nothing to measure")
    result = video_metrics(model, videos, groups_of(videos, tested))
    return result | {"trained_on": len(seen), "pool": pool}, videos


def evaluate_collection(
    model: Model, engine: Engine, collection: Collection, pool: str, batch: int | None
) -> dict[str, Any]:
    """Measure a model on labelled inputs other than its own test split."""
    numbers = class_numbers(model, collection.classes, collection.kind)
    poolers: dict[str, Pooler] = defaultdict(lambda: Pooler(pool))
    finder = None
    if model.fit and collection.kind == "videos" and model.classifier_input == FEATURES:
        from vtl.inference.two_stages import RecordingFinder  # only now, as SciPy is slow to load

        finder = RecordingFinder(model)
    with (finder or model).scorer(engine) as score:
        for key, scores in collection.scored(score, batch or batch_size(engine, model.net)):
            poolers[key.id].add(scores[None])
            if finder:
                finder.claim(key.id)
    items, seen = sorted(collection.items.values(), key=lambda item: item.id), set[str]()
    if collection.kind == "videos":
        seen = _seen_in_training(model, items)
    items = [item for item in items if item.id not in seen]
    labels = [sorted({y for x in item.labels if (y := numbers[x]) is not None}) for item in items]
    table = np.array([poolers[item.id].scores() for item in items])
    about: dict[str, Any] = {
        "experiment": model.run.name,
        "engine": engine.name,
        "deviations": [],
        "rejected": len(collection.rejected),
        **(model.fit.estimate if model.fit else {}),
    }
    if collection.kind == "images":
        truth = metrics.truth_of(labels, len(model.classes))
        return classification_metrics(model.classes, truth, table) | about
    videos = [
        VideoScores(item.id, own, poolers[item.id].frames, scores.tolist())
        for item, own, scores in zip(items, labels, table, strict=True)
    ]
    unknown = Counter(collection.classes[x] for y in items for x in y.labels if numbers[x] is None)
    about |= {"trained_on": len(seen), "pool": pool, "unknown_classes": dict(unknown)}
    groups = finder.recordings(items, named_groups(items)) if finder else groups_of(videos, items)
    return video_metrics(model, videos, groups) | about
