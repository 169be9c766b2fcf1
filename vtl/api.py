"""The Python interface: `vtl.fit`, `vtl.load` and what they return."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vtl import workspace
from vtl.data_prep.layouts.scan import is_frame_folder
from vtl.engines.interface import check_scoring_precision
from vtl.errors import VtlError
from vtl.files import read_json
from vtl.formats.run import find_run
from vtl.inference import keyframes, zero_shot
from vtl.inference import predict as scoring
from vtl.inference.inputs import ModelInputs, inputs_of
from vtl.inference.measures import estimated_metrics
from vtl.inference.model import Model
from vtl.inference.predict import Prediction
from vtl.inference.scorers import Scorers
from vtl.media.arrays import FramesInMemory, PictureReader, is_picture
from vtl.media.pool import TaskEnd
from vtl.training.models import open_model
from vtl.workspace import ModelFolder

PathLike = str | Path
VideoLike = Any
"""A path, one picture (an array or a PIL image), or an array, a list or an iterator of frames."""
_Keyframe = TypeVar("_Keyframe", bound=tuple[Any, ...])


class FrameFeatures(NamedTuple):
    """The time and the values of each keyframe of one video."""

    seconds: NDArray[np.float64]
    values: NDArray[np.float32]
    """One row for each keyframe."""


class Recogniser:
    """A trained model, as it was when loaded. Threads and processes may share it."""

    def __init__(
        self,
        model: PathLike,
        engine: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        classes: Sequence[str] | None = None,
    ) -> None:
        self._model = _open(model, classes)
        self._model.precision = precision
        self._engine = scoring.fastest_engine(self._model, engine, device)
        if precision:
            check_scoring_precision(self._engine, precision)
        self._scorers = Scorers(self._model, self._engine)
        self._folder = ModelFolder(self._model.folder.path.absolute())
        self._choices = (engine, device, precision)
        self._metrics = estimated_metrics(self._model, in_full=False)
        with suppress(VtlError):
            self._metrics = self.metrics

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self._model, zero_shot.ZeroShot):
            return Recogniser, (zero_shot.NAME, *self._choices, self.classes)
        return _reopen, (self._folder, self._model.run.started, *self._choices)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the net's outputs."""
        return list(self._model.classes)

    @property
    def metrics(self) -> dict[str, Any]:
        """What the last evaluation measured, with `map` and `ap` by class."""
        with suppress(FileNotFoundError):
            latest = read_json(self._folder.metrics)
            if _started(self._folder) == self._model.run.started:  # not those of a refit
                self._metrics = latest
        if self._metrics is None:
            raise VtlError(
                f"{self._model.folder.path} has not been evaluated; `vtl eval` does that"
            )
        return dict(self._metrics)

    def labels_for(self, scores: Mapping[str, float] | ArrayLike) -> list[str]:
        """The classes that apply, best first, given scores by name or in the order of `classes`."""
        if isinstance(scores, Mapping):
            scores = [scores[name] for name in self._model.classes]
        if np.shape(scores) != (len(self._model.classes),):
            raise VtlError(f"give one score for each of the {len(self._model.classes)} classes")
        return scoring.labels_for(self._model, np.asarray(scores))

    def predict_all(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        pool: str = "mean",
        timeline: bool = False,
        segments: bool = False,
    ) -> list[Prediction]:
        """Files and folders. A file that cannot be scored has its `error`, and stops no other."""
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not all(isinstance(path, str | os.PathLike) for path in given):
            raise VtlError("predict_all takes paths. Use predict for an image or frames in memory")
        videos, score = scoring.video_files(given), self._scorers.of(None)
        return scoring.predict(self._model, score, self._engine, videos, pool, timeline, segments)

    def predict(
        self,
        video: VideoLike,
        *,
        fps: float | None = None,
        bgr: bool = False,
        pool: str = "mean",
        timeline: bool = False,
        segments: bool = False,
    ) -> Prediction:
        """Score a path, an image, or frames at `fps`. Arrays are RGB; for OpenCV's, set `bgr`."""
        source, score = _source(video, fps, bgr), self._scorers.of(None)
        (prediction,) = scoring.predict(
            self._model, score, self._engine, [source], pool, timeline, segments
        )
        if prediction.error:
            raise VtlError(f"{video}: {prediction.error}")
        return prediction

    def stream(
        self, frames: Iterable[Any], *, fps: float | None = None, bgr: bool = False
    ) -> Iterator[tuple[float, Prediction]]:
        """Score frames at `fps`, or (seconds, frame) pairs, as they come: once for each second."""
        model = self._model
        model.require_pictures()
        live = keyframes.score_live(model, self._scorers.of(None), FramesInMemory(frames, fps, bgr))
        return (
            (time, Prediction("", scoring.by_name(model, x), labels=scoring.labels_for(model, x)))
            for time, x, _ in live
        )

    def features(
        self,
        video: VideoLike,
        blob: str | None = None,
        *,
        fps: float | None = None,
        bgr: bool = False,
    ) -> FrameFeatures:
        """Each keyframe's values of `blob`; by default, of the classifier's input."""
        source, score = (
            _source(video, fps, bgr),
            self._scorers.of(blob or self._model.classifier_input),
        )
        events = scoring.score_sources(self._model, score, self._engine, [source], False)
        seconds, values, _ = zip(*_only_keyframes(events, video), strict=True)
        return FrameFeatures(np.array(seconds), np.stack(values))

    def inputs(
        self, video: VideoLike, *, fps: float | None = None, bgr: bool = False
    ) -> ModelInputs:
        """The arrays with which the exported ONNX, or stock Caffe, gives this model's scores."""
        events = keyframes.decode(self._model, [_source(video, fps, bgr)], batch=1)
        return inputs_of(self._model, _only_keyframes(events, video))

    def export(self, output: PathLike) -> None:
        """Write ONNX, with the preprocessing and the class names inside."""
        from vtl.inference.export import export

        export(self._model, Path(output))


def is_zero_shot(model: PathLike) -> bool:
    """Whether this name means SigLIP itself, as no model of the user's has it."""
    folders = (ModelFolder(Path(zero_shot.NAME)), workspace.model(zero_shot.NAME))
    return model == zero_shot.NAME and not any(folder.run.exists() for folder in folders)


def _open(model: PathLike, classes: Sequence[str] | None) -> Model:
    if isinstance(classes, str):
        raise VtlError(f"classes= takes a list of names, not the one text '{classes}'")
    if is_zero_shot(model):
        return zero_shot.ZeroShot(list(map(str, () if classes is None else classes)))
    opened = open_model(model)
    if classes is not None:
        raise VtlError(
            f"{opened.folder.path} has classes of its own, so classes= cannot name others. "
            "Look up those that you want in a prediction's scores"
        )
    return opened


def _source(video: VideoLike, fps: float | None, bgr: bool) -> keyframes.Source:
    if not isinstance(video, str | os.PathLike):
        if is_picture(video, fps):
            return PictureReader(bgr).read(video)
        return FramesInMemory(video, fps, bgr)
    if Path(video).is_dir() and not is_frame_folder(str(video), "videos"):
        raise VtlError(f"{video} is a folder. Use predict_all to score the videos in it")
    if fps is not None:
        raise VtlError(f"{video} has times of its own; fps= is for frames in memory")
    return str(Path(video))


def _only_keyframes(
    events: Iterable[tuple[int, _Keyframe | keyframes.Notice]], video: VideoLike
) -> list[_Keyframe]:
    """Those of one video, which must be readable."""
    found = []
    for _, event in events:
        if isinstance(event, TaskEnd) and event.failure:
            raise VtlError(f"{video}: {event.failure}")
        if not isinstance(event, TaskEnd | str):
            found.append(event)
    return found


def _started(folder: ModelFolder) -> float | None:
    """When a folder's model began training, which tells it from its successors."""
    run = find_run(folder)
    return run.started if run else None


def _reopen(folder: ModelFolder, started: float, *choices: str | None) -> Recogniser:
    """Unpickle the same model, even if a refit has since moved it to previous/."""
    for path in (folder.path, *folder.previous.glob("*")):
        if _started(ModelFolder(path)) == started:
            return Recogniser(path, *choices)
    raise VtlError(f"{folder.path} no longer holds the model that was loaded from it")


def load(
    model: PathLike,
    *,
    engine: Literal["caffe", "torch"] | None = None,
    device: Literal["cpu", "gpu"] | None = None,
    precision: Literal["fp32", "bf16"] | None = None,
    classes: Sequence[str] | None = None,
) -> Recogniser:
    """Load a model by its name under models/ or by its folder, or "siglip" for any `classes`."""
    return Recogniser(model, engine, device, precision, classes)


def fit(
    name: str,
    source: PathLike,
    *,
    images: PathLike | None = None,
    backbone: str | None = None,
    weights: PathLike | None = None,
    policy: Literal["fc", "all"] | None = None,
    size: int = 224,
    frames_per_video: int | None = None,
    per_class: int | None = None,
    group_pattern: str | None = None,
    columns: str = "",
    device: Literal["cpu", "gpu"] | None = None,
    force: bool = False,
    motion: bool = True,
    all: bool = False,
    unmarked: Literal["background", "ignore"] = "background",
) -> Recogniser:
    """As `vtl fit`: prepare, choose, train and evaluate, into models/NAME/."""
    from vtl.fitting.fit import FitOptions, fit

    images, weights = (Path(path) if path else None for path in (images, weights))
    options = FitOptions(
        images, backbone, weights, policy, size, frames_per_video, per_class,
        group_pattern, columns, device, force, motion, all, unmarked,
    )  # fmt: skip
    fit(name, Path(source), options)
    return Recogniser(workspace.model(name).path, device=device)
