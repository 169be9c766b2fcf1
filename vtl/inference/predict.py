"""A model's answers for videos, by the same keyframes and pixels as evaluation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vtl.data_prep.layouts.scan import is_frame_folder, media_files
from vtl.engines.choice import choose
from vtl.engines.interface import Engine, Scorer
from vtl.errors import VtlError
from vtl.eval.metrics import Array
from vtl.eval.pooling import Pooler
from vtl.eval.segments import Segment, Segmenter
from vtl.inference.keyframes import Notice, Scored, Source, decode, score_keyframes
from vtl.inference.model import Model, batch_size
from vtl.inference.progress import with_progress


@dataclass
class Prediction:
    """What a model makes of one video."""

    video: str
    """Its path, or "" for pictures in memory."""
    scores: dict[str, float] = field(default_factory=dict)
    """By class name, best first."""
    timeline: list[tuple[float, dict[str, float]]] = field(default_factory=list)
    """Seconds and scores of each keyframe, where asked for."""
    error: str | None = None
    damage: str | None = None
    """What was wrong with a file of which only a part could be scored."""
    labels: list[str] = field(default_factory=list)
    """All the classes that apply, best first."""
    segments: list[Segment] = field(default_factory=list)
    """When each class applies, where asked for."""

    @property
    def label(self) -> str | None:
        """The best class that applies, or None if none of them does."""
        if self.error:
            raise VtlError(f"{self.video}: {self.error}")
        return next(iter(self.labels), None)


def fastest_engine(model: Model, name: str | None, device: str | None) -> Engine:
    """The torch engine, unless the net has a layer that only Caffe knows."""
    engine = choose(name or "torch", device).engine
    try:
        engine.check(model.net)
    except VtlError:
        if name:
            raise
        return choose(None, device).engine
    return engine


def video_files(paths: Sequence[str | Path]) -> list[str]:
    """The given files, and each folder's videos or else its images. Frames count as a video."""
    files = []
    for path in map(Path, paths):
        is_one = not path.is_dir() or is_frame_folder(str(path), "videos")
        found = [str(path)] if is_one else list(media_files(path, "videos"))
        found = found or list(media_files(path, "images"))
        if not found:
            raise VtlError(f"{path}: found no videos or images there")
        files += found
    return files


def by_name(model: Model, scores: Array) -> dict[str, float]:
    """One score for each class, best first."""
    return dict(sorted(zip(model.classes, scores.tolist(), strict=True), key=lambda x: -x[1]))


def labels_for(model: Model, scores: Array) -> list[str]:
    """The classes that apply, best first, given one score for each class."""
    applying = np.flatnonzero(model.classes_that_apply(scores[None])[0])
    return [model.classes[x] for x in sorted(applying, key=lambda x: -scores[x])]


def score_sources(
    model: Model, score: Scorer, engine: Engine, sources: Sequence[Source], for_segments: bool
) -> Iterator[tuple[int, Scored | Notice]]:
    """Each source's scored keyframes and notices, by its index, with a progress bar."""
    batch = batch_size(engine, model.net)
    with closing(decode(model, sources, batch, for_segments)) as decoded:  # which ends its workers
        yield from with_progress(score_keyframes(decoded, score, batch), sources)


def predict(
    model: Model,
    score: Scorer,
    engine: Engine,
    sources: Sequence[Source],
    pool: str = "mean",
    timeline: bool = False,
    segments: bool = False,
) -> list[Prediction]:
    """One for each source, in order. A file that cannot be scored has its `error`."""
    predictions = [Prediction(x if isinstance(x, str) else "") for x in sources]
    poolers = [Pooler(pool) for _ in sources]
    segmenters: dict[int, Segmenter] = defaultdict(model.segmenter)
    for index, event in score_sources(model, score, engine, sources, segments):
        prediction = predictions[index]
        if isinstance(event, Scored):
            poolers[index].add(event.values[None])
            if timeline:
                prediction.timeline.append((event.seconds, by_name(model, event.values)))
            if segments and event.stretch:
                segmenters[index].add(event.stretch, event.values)
        elif isinstance(event, str):
            prediction.damage = event or None
        elif event.failure:
            prediction.error = event.failure
        else:
            scores = poolers[index].scores()
            prediction.scores, prediction.labels = by_name(model, scores), labels_for(model, scores)
            if segments:
                prediction.segments = segmenters.pop(index).segments()
    return predictions
