"""Scoring video files with a trained model, by the same keyframes and pixels as evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vtl.console import Progress
from vtl.data_prep.layouts.scan import is_frame_folder, media_files
from vtl.engines.choice import choose
from vtl.engines.interface import Engine, Scorer
from vtl.errors import VtlError
from vtl.eval.pooling import Pooler
from vtl.formats.records import Arrays, Keyframe, arrays_of, stacked, to_datum
from vtl.formats.weights import Floats
from vtl.inference.collection import is_still
from vtl.inference.model import Model, batch_size
from vtl.media import motion, sampling
from vtl.media.frame_folder import open_video
from vtl.media.pictures import read_image, squash
from vtl.media.pool import Pool, TaskEnd


@dataclass
class Prediction:
    """What a model makes of one video."""

    video: str
    scores: dict[str, float] = field(default_factory=dict)
    """By class name, best first."""
    timeline: list[tuple[float, dict[str, float]]] = field(default_factory=list)
    """Seconds and scores of each keyframe, where asked for."""
    error: str | None = None
    damage: str | None = None
    """What was wrong with a file of which only a part could be scored."""

    @property
    def label(self) -> str:
        """The class with the highest score."""
        if self.error:
            raise VtlError(f"{self.video}: {self.error}")
        return next(iter(self.scores))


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


def keyframes_of(model: Model, path: str) -> Iterator[tuple[float, Arrays] | str]:
    """The seconds and the stored arrays of each of a file's keyframes, and then any damage."""

    def stored(keyframe: Keyframe) -> tuple[float, Arrays]:
        datum = to_datum(keyframe.picture, model.run.jpeg, keyframe.motion)
        return keyframe.milliseconds / 1000, arrays_of(datum)

    if is_still(path):
        unknown = motion.UNKNOWN if model.sees_motion else None
        yield stored(Keyframe(0, squash(read_image(path), model.size), unknown))
        return
    video = open_video(path, preprocessing=model.run.preprocessing)
    for moment in sampling.moments_of(video, model.keyframes, model.size):
        yield stored(moment.measured())
    yield video.damage


def score_keyframes(
    model: Model, score: Scorer, batch: int, videos: Sequence[str], workers: int | None = None
) -> Iterator[tuple[int, tuple[float, Floats] | str | TaskEnd]]:
    """By each video's index: (seconds, values) for each keyframe, any damage, and its end."""
    model.require_pictures()

    waiting: list[tuple[int, tuple[float, Arrays] | str | TaskEnd]] = []

    def flush() -> Iterator[tuple[int, tuple[float, Floats] | str | TaskEnd]]:
        pictures = [event[1] for _, event in waiting if isinstance(event, tuple)]
        rows = iter(score(*stacked(pictures)) if pictures else ())
        for index, event in waiting:
            yield index, (event[0], next(rows)) if isinstance(event, tuple) else event
        waiting.clear()

    with Pool(
        lambda index: keyframes_of(model, videos[index]), range(len(videos)), workers
    ) as pool:
        frames = 0
        for index, event in pool:
            waiting.append((index, event))
            if isinstance(event, tuple):
                frames += 1
            if frames == batch:
                yield from flush()
                frames = 0
    yield from flush()


def predict(
    model: Model,
    score: Scorer,
    engine: Engine,
    videos: Sequence[str],
    pool: str = "mean",
    timeline: bool = False,
) -> list[Prediction]:
    """One for each of `videos`, in order. A file that cannot be scored has its `error`."""

    def by_name(scores: Sequence[float]) -> dict[str, float]:
        return dict(sorted(zip(model.classes, scores, strict=True), key=lambda pair: -pair[1]))

    predictions, poolers = [Prediction(video) for video in videos], [Pooler(pool) for _ in videos]
    with Progress("Scoring", len(videos), "videos") as progress:
        for index, event in score_keyframes(model, score, batch_size(engine, model.net), videos):
            prediction = predictions[index]
            if isinstance(event, tuple):
                poolers[index].add(event[1][None])
                prediction.timeline += [(event[0], by_name(event[1].tolist()))] if timeline else []
            elif isinstance(event, str):
                prediction.damage = event or None
            else:
                prediction.error = event.failure
                if not event.failure:
                    prediction.scores = by_name(poolers[index].scores().tolist())
                progress.advance()
    return predictions
