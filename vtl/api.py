"""The Python interface: `vtl.fit`, `vtl.load` and what they return."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vtl import workspace
from vtl.data_prep.layouts.scan import is_frame_folder
from vtl.errors import VtlError
from vtl.files import read_json
from vtl.formats.run import find_run
from vtl.inference import predict as scoring
from vtl.inference.model import batch_size
from vtl.inference.predict import Prediction
from vtl.inference.scorers import Scorers
from vtl.media.pool import TaskEnd
from vtl.training.models import open_model
from vtl.workspace import ModelFolder

PathLike = str | Path


class FrameFeatures(NamedTuple):
    """The time and the values of each keyframe of one video."""

    seconds: NDArray[np.float64]
    values: NDArray[np.float32]
    """One row for each keyframe."""


class Recogniser:
    """A trained model, as it was when loaded. Threads and processes may share it."""

    def __init__(
        self, model: PathLike, engine: str | None = None, device: str | None = None
    ) -> None:
        self._model = open_model(model)
        self._engine = scoring.fastest_engine(self._model, engine, device)
        self._scorers = Scorers(self._model, self._engine)
        self._folder = ModelFolder(self._model.folder.path.absolute())
        self._choices = (engine, device)
        self._metrics: dict[str, Any] | None = None
        with suppress(VtlError):
            self._metrics = self.metrics

    def __reduce__(self) -> tuple[Any, ...]:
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

    def predict_all(
        self, paths: PathLike | Iterable[PathLike], *, pool: str = "mean", timeline: bool = False
    ) -> list[Prediction]:
        """Files and folders. A file that cannot be scored has its `error`, and stops no other."""
        videos = scoring.video_files([paths] if isinstance(paths, str | Path) else list(paths))
        return scoring.predict(
            self._model, self._scorers.of(None), self._engine, videos, pool, timeline
        )

    def predict(self, video: PathLike, *, pool: str = "mean", timeline: bool = False) -> Prediction:
        """Score one video file or folder of frames, or raise if it cannot be read."""
        if Path(video).is_dir() and not is_frame_folder(str(video), "videos"):
            raise VtlError(f"{video} is a folder. Use predict_all to score the videos in it")
        (prediction,) = self.predict_all(video, pool=pool, timeline=timeline)
        if prediction.error:
            raise VtlError(f"{video}: {prediction.error}")
        return prediction

    def features(self, video: PathLike, blob: str | None = None) -> FrameFeatures:
        """Each keyframe's values of `blob`; by default, of the classifier's input."""
        blob = blob or self._model.classifier_input
        batch, frames = batch_size(self._engine, self._model.net), []
        for _, event in scoring.score_keyframes(
            self._model, self._scorers.of(blob), batch, [str(video)]
        ):
            if isinstance(event, TaskEnd) and event.failure:
                raise VtlError(f"{video}: {event.failure}")
            frames += [event] if isinstance(event, tuple) else []
        seconds, values = zip(*frames, strict=True)
        return FrameFeatures(np.array(seconds), np.stack(values))

    def export(self, output: PathLike) -> None:
        """Write ONNX, with the preprocessing and the class names inside."""
        from vtl.inference.export import export

        export(self._model, Path(output))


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
) -> Recogniser:
    """Load a model by its name under models/, or by its folder."""
    return Recogniser(model, engine, device)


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
