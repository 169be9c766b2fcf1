"""A model's folder, ready to score pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.engines.interface import Engine, OpenWeights, Scorer, fastest_precision
from vtl.errors import VtlError
from vtl.eval.decision import classes_that_apply
from vtl.eval.segments import Segmenter
from vtl.files import read_text
from vtl.formats.deploy import FAMILIAR, FEATURES, MOTION, SCORES, text_for_scoring
from vtl.formats.fit import find_fit
from vtl.formats.manifest import EVEN, EVEN_WITH_MOTION, Manifest
from vtl.formats.prototxt import NetFile, parse_net, read_net
from vtl.formats.run import find_run
from vtl.formats.transform import GREY_FROM_BGR, Transform
from vtl.formats.weights import Floats, read_mean
from vtl.workspace import DatasetFolder, ModelFolder
from vtl.zoo.head import last_with_weights


def batch_size(engine: Engine, net: NetFile) -> int:
    """On a CPU, a small batch stays in the cache, and a large one reads wide layers less often."""
    shape = next(iter(net.input_shapes().values()))
    # A transformer's products run on every token, so one picture already makes them a batch.
    products = (layer.inner_product_param for layer in net.message.layer)
    is_wide = any(product.num_output >= 2048 and product.axis == 1 for product in products)
    pixels = 1_700_000 if is_wide else 350_000
    return 128 if engine.gpu else max(1, min(128, pixels // (shape[2] * shape[3])))


def _with_stored_statistics(net: NetFile) -> NetFile:
    """No score may depend on the other frames of its batch, whoever wrote the deploy net."""
    text = net.text
    for layer in net.layers:
        if layer.message.type == "BatchNorm":
            text = text.replace(layer.text, text_for_scoring(layer))
    return net if text == net.text else parse_net(text, net.path)


def _squashed(pictures: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Square pictures, for a net whose input is not square."""
    import cv2

    return np.array(
        [
            [cv2.resize(x, (width, height), interpolation=cv2.INTER_AREA) for x in planes]
            for planes in pictures
        ]
    )


class Model:
    """A trained model, bound to the files that its folder held when it was opened."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.precision: str | None = None
        """That of its backbone's products when scoring. With None, `precision_on` decides."""
        identity = None
        while identity != (identity := folder.path.stat().st_ino):  # a refit replaced it meanwhile
            self._read()

    def _read(self) -> None:
        folder, run = self.folder, find_run(self.folder)
        if run is None or not run.done:
            raise VtlError(f"{folder.path} holds no finished model")
        if run.cannot_score:
            raise VtlError(f"{folder.path} cannot score pictures. {run.cannot_score}")
        self.run, self.weights = run, OpenWeights(folder.weights)
        self.classes = read_text(folder.classes).splitlines()
        self.net = _with_stored_statistics(read_net(folder.deploy))
        self.fit, stored = find_fit(folder), read_mean(folder.mean).shape
        inputs = self.net.input_shapes()
        if (
            not inputs
            or len(next(iter(inputs.values()))) != 4
            or list(inputs)[1:] not in ([], [MOTION])
        ):
            raise VtlError(
                f"{folder.deploy}: needs one input of four axes, and no other but '{MOTION}'"
            )
        _, channels, height, width = next(iter(inputs.values()))
        self.sees_motion = len(inputs) == 2
        if channels != stored[0] or height > stored[1] or width > stored[2]:
            raise VtlError(
                f"{folder.deploy}: its input is {(channels, height, width)}, which cannot be cut "
                f"from the model's pictures of {stored}. Restore the input's shape"
            )
        self.transform = Transform(stored, (height, width), False, run.pixel_scale, folder.mean)
        self.mean = self.transform.mean  # read now, and kept

    @property
    def size(self) -> int:
        """The side of the square to which frames are squashed for it."""
        return max(self.transform.picture_shape[1:])

    @property
    def output(self) -> str:
        """The name of the blob that holds the scores."""
        tops = [top for layer in self.net.message.layer for top in layer.top]
        return SCORES if SCORES in tops else tops[-1]

    @property
    def keyframes(self) -> str:
        """How it picks a video's keyframes. Motion is measured only if the net takes it."""
        if self.sees_motion:
            return EVEN_WITH_MOTION
        return EVEN if self.run.keyframes == EVEN_WITH_MOTION else self.run.keyframes

    def _has_blob(self, blob: str) -> bool:
        return any(blob in layer.top for layer in self.net.message.layer)

    def _ends_with(self, kind: str) -> bool:
        """Whether the scores come from a layer of this type, but for the test of familiarity."""
        return self.net.message.layer[-2 if self._has_blob(FAMILIAR) else -1].type == kind

    @property
    def classifier_input(self) -> str:
        """The name of the blob that the classifier reads; in a fitted model, of its backbone's."""
        if self.keyframes in (EVEN, EVEN_WITH_MOTION) and self._has_blob(FEATURES):
            return FEATURES
        classifier = last_with_weights(self.net.layers, self.output)
        return classifier.message.bottom[0] if classifier else self.output

    @property
    def thresholds(self) -> list[float] | None:
        """The score above which each class applies, if it was fitted to several labels a video."""
        if self.fit:
            return self.fit.thresholds
        return [0.5] * len(self.classes) if self._ends_with("Sigmoid") else None

    @property
    def _may_be_none(self) -> bool:
        return (self.run.background or self._has_blob(FAMILIAR)) and self._ends_with("Softmax")

    def classes_that_apply(self, scores: NDArray[Any]) -> NDArray[np.bool_]:
        """From items x classes of scores to the model's answers. A row may have none."""
        return classes_that_apply(scores, self.thresholds, self._may_be_none)

    def segmenter(self) -> Segmenter:
        """What turns one video's scores over time into segments, by the same rule."""
        are_logits = not self._ends_with("Softmax")
        return Segmenter(self.classes, self.thresholds, self._may_be_none, are_logits)

    def precision_on(self, engine: Engine) -> str:
        """The fastest for a model that was fitted on a published backbone, and fp32 for others."""
        is_tolerant = self.fit is not None and self.fit.is_frozen
        return self.precision or (fastest_precision(engine) if is_tolerant else "fp32")

    def require_motion_in(self, data: DatasetFolder, manifest: Manifest) -> None:
        """Raise if the model sees motion, and this dataset's videos were stored without theirs."""
        lacks_motion = (
            manifest.kind == "videos" and manifest.settings["keyframes"] != EVEN_WITH_MOTION
        )
        if self.sees_motion and lacks_motion:
            raise VtlError(
                f"{data.path} holds no motion, which {self.folder.path} needs. "
                "Give the folder or the sheet of the videos themselves"
            )

    def require_pictures(self) -> None:
        """Raise unless it is known how a frame or an image becomes the net's input."""
        if self.run.cannot_predict or len(self.mean) not in (1, 3):
            cause = self.run.cannot_predict or f"Its input has {len(self.mean)} channels"
            raise VtlError(f"{self.folder.path} cannot score videos or images. {cause}")

    def reshaped(self, pictures: NDArray[Any]) -> NDArray[Any]:
        """Stored pictures with the channels and the sides of the model's mean."""
        if (pictures.shape[1], len(self.mean)) == (3, 1):
            pictures = np.rint(np.einsum("nchw,c->nhw", pictures, GREY_FROM_BGR))[:, None]
        if pictures.shape[2:] == (self.size, self.size) != self.mean.shape[1:]:
            pictures = _squashed(pictures, *self.mean.shape[1:])
        if pictures.shape[1:] != self.mean.shape:
            raise VtlError(
                f"{self.folder.path} takes pictures of {self.mean.shape}, and these are "
                f"{pictures.shape[1:]}. Prepare the data with --size {self.size}"
            )
        return pictures

    def prepare(self, pictures: NDArray[Any]) -> Floats:
        """Turn stored pictures into the net's input, as Caffe's TEST phase does."""
        return self.transform.apply(self.reshaped(pictures))

    @contextmanager
    def _forward(
        self, engine: Engine, weights: OpenWeights, blob: str, transformed: bool
    ) -> Iterator[Scorer]:
        """From a batch for each of the net's inputs to `blob`, with nothing checked."""
        shape = (-1, *self.transform.input_shape)
        with engine.scorer(self.net, weights, blob, self.precision_on(engine)) as forward:
            yield lambda pictures, *others: forward(
                pictures.reshape(shape) if transformed else self.prepare(pictures), *others
            )

    @contextmanager
    def scorer(
        self,
        engine: Engine,
        weights: OpenWeights | None = None,
        blob: str | None = None,
        transformed: bool = False,
    ) -> Iterator[Scorer]:
        """From stored pictures and their motion to the classes' scores, or to the values of `blob`.

        Pictures that come with no motion count as stills. With `transformed`, it takes what a
        data layer gives in place of stored pictures.
        """
        weights = weights or self.weights
        engine.check(self.net)
        if blob and not self._has_blob(blob):
            raise VtlError(
                f"{self.folder.deploy}: has no blob '{blob}'. Name the top of one of its layers"
            )
        units = len(self.classes) + 1 if self.run.background else len(self.classes)
        motion_shapes = list(self.net.input_shapes().values())[1:]
        with self._forward(engine, weights, blob or self.output, transformed) as forward:

            def score(pictures: NDArray[Any], motion: Floats | None = None) -> Floats:
                unknown = [np.zeros((len(pictures), *x[1:]), np.float32) for x in motion_shapes]
                values = forward(
                    pictures, *([motion] if unknown and motion is not None else unknown)
                )
                if blob is None and values.shape[1] != units:
                    raise VtlError(
                        f"{self.run.deploy_from or self.folder.deploy}: gives {values.shape[1]} "
                        f"scores, and {self.folder.classes} calls for {units}"
                    )
                if not np.isfinite(values).all():
                    raise VtlError(
                        f"{weights.path}: gives scores that are not numbers. It is damaged, or "
                        "its training diverged; train the model again"
                    )
                return values if blob else values[:, : len(self.classes)]

            yield score
