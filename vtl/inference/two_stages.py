"""Running a fitted model's backbone and its head apart, to get at the features between them."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.engines.interface import Engine, OpenWeights, Scorer
from vtl.eval.metrics import Array
from vtl.eval.recordings import colours_of, find_recordings
from vtl.eval.vectors import normalised, unit_length
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import FEATURES, leading_to, with_input
from vtl.formats.manifest import Video
from vtl.formats.weights import Floats
from vtl.inference.model import Model


@contextmanager
def head_scorer(model: Model, engine: Engine, weights: OpenWeights, blob: str) -> Iterator[Scorer]:
    """From the backbone's features, and any motion, to `blob`."""
    layers, (_, *others) = model.net.in_phase(pb.TEST), model.net.input_shapes().items()
    backbone, shape = leading_to(layers, [FEATURES]), engine.shapes(model.net).blobs[FEATURES]
    inputs: dict[str, Sequence[int]] = {FEATURES: shape, **dict(others)}
    head = with_input(model.net, [x for x in layers if x not in backbone], inputs)
    with engine.scorer(head, weights, blob) as forward:
        yield lambda features, *motion: forward(features.reshape(-1, *shape[1:]), *motion)


class RecordingFinder(Model):
    """A fitted model that notes how the videos that it scores look, to tell their recordings."""

    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model))
        self._unclaimed = deque[tuple[Array, Array]]()
        self._sums: dict[str, tuple[Array, Array]] = {}

    @contextmanager
    def _forward(
        self, engine: Engine, weights: OpenWeights, blob: str, transformed: bool
    ) -> Iterator[Scorer]:
        with (
            super()._forward(engine, weights, FEATURES, transformed) as backbone,
            head_scorer(self, engine, weights, blob) as head,
        ):

            def forward(pictures: NDArray[Any], *motion: Floats) -> Floats:
                features = backbone(pictures, *motion)
                # Squares, as those add up to the histogram of several pictures.
                colours = (colours_of(x.transpose(1, 2, 0)[None]) ** 2 for x in pictures)
                self._unclaimed.extend(zip(normalised(features), colours, strict=True))
                return head(features, *motion)

            yield forward

    def claim(self, id: str) -> None:
        """Say which video the next of the scored keyframes belongs to."""
        (features, colours), sums = self._unclaimed.popleft(), self._sums.get(id, (0, 0))
        self._sums[id] = sums[0] + features, sums[1] + colours

    def recordings(self, videos: Sequence[Video], groups: list[str]) -> Array:
        """A number for each of some scored videos, which clips of one recording share."""
        return find_recordings(
            np.array([self._sums[video.id][0] / video.records for video in videos]),
            unit_length(np.sqrt([self._sums[video.id][1] for video in videos])),
            np.array([(*video.labels, -1)[0] for video in videos]),
            groups,
            [video.content for video in videos],
        )
