"""What a job may ask of an engine."""

import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from vtl.errors import VtlError
from vtl.formats import caffe_pb2 as pb
from vtl.formats.deploy import SCORES, leading_to
from vtl.formats.prototxt import NetFile, SolverFile
from vtl.formats.weights import Floats, Weights, fits, shapes_of, view_weights

Shape = tuple[int, ...]
Scorer = Callable[..., Floats]
"""From a batch for each of the net's inputs, in their order, to the rows of the wanted blob."""


class Inputs:
    """The inputs of a net, as a scorer of one of its blobs takes them."""

    def __init__(self, net: NetFile, blob: str) -> None:
        self._path, self._shapes = net.path, net.input_shapes()
        layers = leading_to(net.in_phase(pb.TEST), [blob])
        self._needed = {blob, *(name for layer in layers for name in layer.message.bottom)}

    def named(self, batches: Sequence[Floats]) -> dict[str, Floats]:
        """Name each batch. Those at the end that the blob does not need may be left out."""
        names, count = list(self._shapes), len(batches)
        if not 1 <= count <= len(names) or self._needed.intersection(names[count:]):
            raise VtlError(f"{self._path}: has the inputs {names}, and was given {count} arrays")
        if len({len(x) for x in batches}) > 1:
            lengths = [len(x) for x in batches]
            raise VtlError(f"{self._path}: its inputs were given batches of {lengths} records")
        blanks = [np.zeros((len(batches[0]), *self._shapes[x][1:])) for x in names[count:]]
        arrays = (np.asarray(x, np.float32) for x in (*batches, *blanks))
        return dict(zip(names, arrays, strict=True))


class Shapes(NamedTuple):
    """The shapes of a net's parameters by layer, and of its blobs by name."""

    parameters: dict[str, list[Shape]]
    blobs: dict[str, Shape]


class Features(NamedTuple):
    """A frozen blob's values for each training record, stored so that they are computed once."""

    blob: str
    input_shape: Shape
    path: Path


@dataclass
class Training:
    """Train to `max_iter`, or until stopped, and leave a snapshot either way."""

    solver: pb.SolverParameter
    net: NetFile
    weights: Path | None = None
    snapshot: Path | None = None
    precision: str = "fp32"
    compile: bool | None = None
    features: Features | None = None
    log: Callable[[str], None] = lambda line: None
    """Takes each line of a log in Caffe's format. If it raises, training ends at once."""
    stop: threading.Event = field(default_factory=threading.Event)


class OpenWeights:
    """A weights file as it was when opened, whatever takes its place later."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._stamp, self._arrays = self._current_stamp(), view_weights(path)

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._file)
        return status.st_size, status.st_mtime_ns

    def arrays(self) -> Weights:
        """Views of the file, unless another program has written over it."""
        if self._current_stamp() != self._stamp:
            raise VtlError(f"{self.path} was overwritten after the model was loaded; load it again")
        return self._arrays


WeightsSource = Path | OpenWeights | Weights


class Engine(Protocol):
    """Something that trains and scores Caffe nets."""

    name: str
    gpu: str | None

    def versions(self) -> dict[str, str]:
        """The version of each program that it runs."""

    def scoring_precisions(self) -> list[str]:
        """Those that `scorer` takes on this machine, the fastest first."""

    def check(self, net: NetFile, solver: SolverFile | None = None) -> None:
        """Refuse, by file and line, whatever this engine would not honour."""

    def shapes(self, net: NetFile) -> Shapes:
        """Of a net that is fed by Input layers."""

    def train(self, training: Training) -> None:
        """Train to `max_iter` or until stopped, and leave a snapshot."""

    def scorer(
        self, net: NetFile, weights: WeightsSource, blob: str = SCORES, precision: str = "fp32"
    ) -> AbstractContextManager[Scorer]:
        """Refuses weights that lack any layer on which `blob` depends.

        `precision` is that of a backbone's products. The layers after it stay in fp32.
        """


def fastest_precision(engine: Engine) -> str:
    """A precision that scores at least 1.5 times as fast as fp32 here, or else fp32."""
    return engine.scoring_precisions()[0]


def check_scoring_precision(engine: Engine, precision: str) -> None:
    """Refuse a precision that an engine does not score in on this machine."""
    if precision not in (offered := engine.scoring_precisions()):
        choices = " or ".join(offered)
        raise VtlError(f"the {engine.name} engine scores in {choices} here, not in {precision}")


def weights_for(
    net: NetFile, wanted: Mapping[str, Sequence[Sequence[int]]], source: WeightsSource, blob: str
) -> Weights:
    """Left to itself, Caffe scores with random weights in any layer that the file lacks."""
    file = OpenWeights(source) if isinstance(source, Path) else source
    weights, origin = (file, net.path) if isinstance(file, dict) else (file.arrays(), file.path)
    stored = shapes_of(weights)
    for layer in leading_to(net.in_phase(pb.TEST), [blob]):
        name = layer.message.name
        if name in wanted and not fits(stored.get(name, ()), wanted[name]):
            raise layer.error(f"{origin} has no weights of that name and shape")
    return weights
