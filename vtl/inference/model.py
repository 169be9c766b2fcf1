"""A model folder, ready to score pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vtl.engines.interface import Engine, Scorer
from vtl.errors import VtlError
from vtl.files import read_text
from vtl.formats.deploy import SCORES
from vtl.formats.prototxt import NetFile, read_net
from vtl.formats.run import Run
from vtl.formats.transform import Transform
from vtl.formats.weights import Floats, read_mean
from vtl.workspace import ModelFolder


def batch_size(engine: Engine, net: NetFile) -> int:
    """On a CPU, a small batch stays in the cache, and a large one reads wide layers less often."""
    (shape,) = net.input_shapes().values()
    is_wide = any(layer.inner_product_param.num_output >= 2048 for layer in net.message.layer)
    pixels = 1_700_000 if is_wide else 350_000
    return 128 if engine.gpu else max(1, min(128, pixels // (shape[2] * shape[3])))


class Model:
    """A trained model: its deploy net, weights, preprocessing and class names."""

    def __init__(self, folder: ModelFolder, run: Run) -> None:
        self.folder, self.run = folder, run
        self.classes = read_text(folder.classes).splitlines()
        self.mean = read_mean(folder.mean)
        self.net = read_net(folder.deploy)
        inputs = list(self.net.input_shapes().values())
        if len(inputs) != 1 or len(inputs[0]) != 4:
            raise VtlError(f"{folder.deploy}: needs exactly one input, of four axes")
        self.crop = (inputs[0][2], inputs[0][3])
        if inputs[0][1] != len(self.mean) or np.any(np.greater(self.crop, self.mean.shape[1:])):
            raise VtlError(f"{folder.deploy}: its input does not fit pictures of {self.mean.shape}")
        self.transform = Transform(
            self.mean.shape, self.crop, scale=run.pixel_scale, mean_file=folder.mean
        )

    @property
    def size(self) -> int:
        """The side of the pictures that it takes, before any crop."""
        return int(self.mean.shape[-1])

    @property
    def output(self) -> str:
        """The name of the blob that holds the scores."""
        tops = [top for layer in self.net.message.layer for top in layer.top]
        return SCORES if SCORES in tops else tops[-1]

    def prepare(self, pictures: NDArray[Any]) -> Floats:
        """As Caffe's TEST phase: the central crop, less the mean at the same offset."""
        if pictures.shape[1:] != self.mean.shape:
            raise VtlError(f"{self.folder.path} takes {self.mean.shape}, not {pictures.shape[1:]}")
        return self.transform.apply(pictures)

    @contextmanager
    def scorer(
        self, engine: Engine, weights: Path | None = None, blob: str | None = None
    ) -> Iterator[Scorer]:
        """From stored pictures to the scores of the classes, or to the values of `blob`."""
        weights = weights or self.folder.weights
        engine.check(self.net)
        if blob and not any(blob in layer.top for layer in self.net.message.layer):
            raise VtlError(f"{self.folder.deploy}: has no blob '{blob}'")
        units = len(self.classes) + 1 if self.run.background else len(self.classes)
        with engine.scorer(self.net, weights, blob or self.output) as forward:

            def score(pictures: NDArray[Any]) -> Floats:
                values = forward(self.prepare(pictures))
                if blob is None and values.shape[1] != units:
                    raise VtlError(
                        f"{self.run.deploy_from or self.folder.deploy}: gives {values.shape[1]} "
                        f"scores, and {self.folder.classes} calls for {units}"
                    )
                if not np.isfinite(values).all():
                    raise VtlError(f"{weights}: gives scores that are not numbers")
                return values if blob else values[:, : len(self.classes)]

            yield score
