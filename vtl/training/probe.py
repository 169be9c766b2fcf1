"""Running a net on a few of its training pictures, to see whether its output depends on them."""

import bisect
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from vtl.engines.interface import Engine
from vtl.formats.database import Database
from vtl.formats.deploy import SCORES, leading_to
from vtl.formats.prototxt import Layer, NetFile, read_net
from vtl.formats.run import Run
from vtl.formats.transform import Transform
from vtl.formats.weights import Floats, read_mean
from vtl.workspace import ModelFolder

Sample = Callable[[], Iterator[tuple[Floats, int]]]
"""Gives inputs of the net, each with its label."""

_MOST_READ, _MOST_TRIED, _MOST_OF_A_CLASS = 5000, 128, 16
_NEARLY_ALL = 0.95  # a collapsed net may keep a unit that fires for one picture in a hundred
_TRIED_FOR_THE_CAUSE = 12
_SATURATING = ("Sigmoid", "TanH")


class Fault(NamedTuple):
    """The first layer whose output no longer depends on the input."""

    description: str
    stops_gradients: bool
    """Whether the layers before it get no gradient, so that more training cannot help."""


def database_sample(database: Path, transform: Transform) -> Sample:
    """The records of an LMDB, as the TEST phase would transform them."""
    return lambda: ((transform.apply(x[None]), y) for _, x, y in Database(database).pictures())


def _test_phase_sample(folder: ModelFolder, blobs: list[str], shape: tuple[int, ...]) -> Sample:
    def sample() -> Iterator[tuple[Floats, int]]:
        from vtl.caffe import TEST, Net

        net = Net(str(folder.test_net), TEST)
        while True:
            net.forward()
            for picture, label in zip(*(net.blobs[x].data.copy() for x in blobs), strict=True):
                yield picture.reshape(1, *shape), hash(label.tobytes())

    return sample


class Probe:
    """A deploy net, and pictures to try it on."""

    def __init__(self, engine: Engine, net: NetFile, sample: Sample) -> None:
        self._engine, self._net, self._sample = engine, net, sample
        self._path = [x for x in leading_to(net.layers, [SCORES]) if x.message.bottom]

    @classmethod
    def of_run(cls, engine: Engine, folder: ModelFolder, run: Run) -> Self | None:
        """None for a net that is no classifier, or whose data is not at hand."""
        if run.cannot_score or not folder.derived_deploy.exists():
            return None
        net = read_net(folder.derived_deploy)
        if not is_classifier(read_net(folder.train_val)) or len(net.input_shapes()) != 1:
            return None
        (shape,) = net.input_shapes().values()
        if Path(run.train_data, "data.mdb").exists():
            stored, crop = read_mean(folder.mean).shape, (shape[2], shape[3])
            transform = Transform(stored, crop, False, run.pixel_scale, folder.mean)
            return cls(engine, net, database_sample(Path(run.train_data), transform))
        if run.test_blobs:
            return cls(engine, net, _test_phase_sample(folder, run.test_blobs, tuple(shape[1:])))
        return None

    def _pictures(self) -> Iterator[tuple[Floats, int]]:
        """Pictures that differ, and few of each class, so that a rare class has its say."""
        taken, seen = Counter[int](), set[int]()
        for picture, label in islice(self._sample(), _MOST_READ):
            if taken[label] < _MOST_OF_A_CLASS and (key := hash(picture.tobytes())) not in seen:
                taken[label] += 1
                seen.add(key)
                yield picture, label

    def has_several_classes(self) -> bool:
        """Whether its pictures can show a net to be dead. Those of one class may score alike."""
        labels = (label for _, label in self._pictures())
        first = next(labels, None)
        return any(label != first for label in labels)

    def _outputs(self, weights: Path, blob: str, count: int) -> Iterator[tuple[Floats, int]]:
        """One picture at a time: in a batch, rounding makes equal values differ by their place."""
        with self._engine.scorer(self._net, weights, blob) as score:
            for picture, label in islice(self._pictures(), count):
                yield score(picture), label

    def is_constant(self, weights: Path, blob: str = SCORES, exactly: bool = True) -> bool:
        """Whether pictures of different classes all give `blob` the very same values.

        Unless `exactly`, one picture in twenty may differ.
        """
        share = 1.0 if exactly else _NEARLY_ALL
        outputs, labels = Counter[int](), set[int]()
        for values, label in self._outputs(weights, blob, _MOST_TRIED):
            outputs[hash((values + 0.0).tobytes())] += 1  # the sum turns -0.0 into 0.0
            labels.add(label)
            if len(outputs) - 1 > (1 - share) * _MOST_TRIED:
                return False
        return len(labels) > 1 and max(outputs.values()) >= share * outputs.total()

    def bottlenecks(self) -> list[str]:
        """In order, the blobs through which alone the rest of the net sees the input."""
        made, found = set(self._net.input_shapes()), list[str]()
        for end, layer in enumerate(self._path, 1):
            made |= set(layer.message.top)
            later = [x.message for x in self._path[end:]]
            needed = made & {SCORES, *(blob for x in later for blob in x.bottom)}
            if len(needed) == 1 and not any(needed & set(x.top) for x in later):
                found += needed
        return list(dict.fromkeys(found))

    def layers_behind(self, blob: str) -> list[Layer]:
        """The layers that compute a blob."""
        return leading_to(self._path, [blob])

    def last_blob_without(self, layers: Collection[str]) -> str | None:
        """The last bottleneck that none of these layers has a part in."""
        for blob in reversed(self.bottlenecks()):
            if not any(x.message.name in layers for x in self.layers_behind(blob)):
                return blob
        return None

    def fault(self, weights: Path, last: str = SCORES) -> Fault | None:
        """Where the input is lost on the way to `last`, if that can be told."""
        blobs = self.bottlenecks()
        blobs, usual = blobs[: blobs.index(last) + 1], dict[str, Floats]()

        def is_lost(blob: str) -> bool:
            rows = [x.ravel() for x, _ in self._outputs(weights, blob, _TRIED_FOR_THE_CAUSE)]
            usual[blob] = np.median(rows, axis=0)
            return 4 * sum(np.array_equal(row, usual[blob]) for row in rows) > 3 * len(rows)

        if (first := bisect.bisect_left(blobs, True, key=is_lost)) == len(blobs):
            return None
        earlier = self.layers_behind(blobs[first - 1]) if first else []
        step = [x for x in self.layers_behind(blobs[first]) if x not in earlier]
        return _described(blobs[first], step, usual[blobs[first]])


def _described(blob: str, step: list[Layer], values: Floats) -> Fault:
    """`step` holds the layers that turn something that varies into these constant values."""
    types = {layer.message.type for layer in step}
    if blob == SCORES and types & {"Softmax", "Sigmoid"}:
        is_sure = values.max() == 1 or values.min() == 0
        symptom = "so large that they saturate" if is_sure else "too alike to tell apart"
        return Fault(f"the classifier's outputs are {symptom}", False)
    if not values.any():
        state = "off" if "ReLU" in types else "zero"
        return Fault(f"every unit of '{blob}' is {state}", True)
    if types & set(_SATURATING) and np.isin(values, (-1, 0, 1)).all():
        return Fault(f"every unit of '{blob}' is saturated", True)
    return Fault(f"no unit of '{blob}' responds to the input", False)


def is_classifier(net: NetFile) -> bool:
    """Whether a training net has a loss on classes. A regression may rightly give one value."""
    losses = ("SoftmaxWithLoss", "MultinomialLogisticLoss", "InfogainLoss", "HingeLoss")
    return any(x.message.type in (*losses, "SigmoidCrossEntropyLoss") for x in net.layers)
