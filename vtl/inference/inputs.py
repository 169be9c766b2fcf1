"""The arrays that a model takes for a video, for those who run it in ONNX or in stock Caffe."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vtl.formats.records import Pixels, stacked
from vtl.formats.weights import Floats
from vtl.inference.keyframes import Decoded
from vtl.inference.model import Model


class ModelInputs(NamedTuple):
    """A row for each keyframe. The video's scores are the mean of theirs."""

    seconds: NDArray[np.float64]
    onnx: dict[str, NDArray[Any]]
    """For `session.run(None, ...)`: `frames`, and `motion` if the model sees it."""
    caffe: dict[str, Floats]
    """For `net.forward_all(**...)`, by the deploy net's names: `data`, and any `motion`."""

    @property
    def frames(self) -> Pixels:
        """Count x height x width x RGB bytes."""
        return self.onnx["frames"]

    @property
    def data(self) -> Floats:
        """Count x BGR x height x width, less the mean, cropped and scaled."""
        return next(iter(self.caffe.values()))

    @property
    def motion(self) -> Floats | None:
        """The descriptor of the motion around each keyframe, if the model sees motion."""
        return self.onnx.get("motion")


def inputs_of(model: Model, keyframes: Sequence[Decoded]) -> ModelInputs:
    """Bring a video's keyframes into both forms."""
    pictures, *motion = stacked(keyframe.arrays for keyframe in keyframes)
    first, *others = model.net.input_shapes()
    rest = dict(zip(others, motion, strict=True))
    bgr = model.reshaped(pictures).round().astype(np.uint8)
    rgb = np.broadcast_to(bgr, (len(bgr), 3, *bgr.shape[2:]))[:, ::-1]
    return ModelInputs(
        np.array([keyframe.seconds for keyframe in keyframes]),
        {"frames": np.ascontiguousarray(rgb.transpose(0, 2, 3, 1)), **rest},
        {first: model.prepare(pictures), **rest},
    )
