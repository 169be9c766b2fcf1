"""The description from which a net and its solver are generated."""

import math
from pathlib import Path
from typing import NamedTuple

from vtl import workspace
from vtl.zoo import paper
from vtl.zoo.architectures import BACKBONES, PAPER_NETS, PATCHES, crop_size
from vtl.zoo.base_net import BaseNet
from vtl.zoo.data_size import DataSize, data_size_of
from vtl.zoo.experiment import Experiment
from vtl.zoo.fitted import FittedHead

_CAFFE_ILSVRC_IMAGES = 450_000 * 256
_SNAPSHOT_LIMIT = 5000
# On raw pixels the paper's rate overshoots, which kills convolution channels. Clipped steps do
# not, and can keep the full rate for longer. docs/choices.md has the evidence.
_CLIP = 4
_CLIPPED_DROPS = (8, 9)


class Schedule(NamedTuple):
    """How long a solver runs, how fast it learns, and how often it tests and saves."""

    iterations: int
    drops: list[int]
    rate: float = 0.01
    decay: float = 0.0005
    method: str = "SGD"
    snapshot: int = 0
    test_interval: int = 0
    clip: float = 0  # the largest norm of a gradient, or 0 for no limit


class Recipe(NamedTuple):
    """All that decides the prototxt of one of the paper's experiments, or of `vtl fit`."""

    name: str
    net: str
    size: int
    train_data: workspace.DatasetFolder
    test_data: workspace.DatasetFolder
    data_size: DataSize
    starting_weights: Path | str | None  # several are given as Caffe takes them, with commas
    batch: int
    schedule: Schedule
    policy: str = "fc"
    crop: int | None = None
    mirror: bool = False
    fc7: int = 0
    classifier: str = "classifier"
    classifier_std: float = 0.001
    classifier_rate: float = 1  # how many times faster than the other layers it learns
    notes: tuple[str, ...] = ()
    fitted: FittedHead | None = None
    base: BaseNet | None = None  # the layers of `net`, if that is another model


class Length(NamedTuple):
    """What `--epochs` and `--batch` ask for. None keeps the paper's."""

    epochs: float | None = None
    batch: int | None = None


def over_epochs(
    epochs: float, records: int, batch: int, tenths: tuple[int, ...] = (4, 8)
) -> Schedule:
    """A schedule of this many epochs, whose rate drops after so many tenths of them."""
    iterations = math.ceil(epochs * records / batch)
    return Schedule(iterations, sorted({math.ceil(iterations * x / 10) for x in tenths}))


def _schedule(
    experiment: Experiment, records: int, batch: int, epochs: float | None, may_clip: bool
) -> Schedule:
    if may_clip and (experiment.net, experiment.size) in PAPER_NETS:
        plan = over_epochs(epochs or paper.EPOCHS, records, batch, _CLIPPED_DROPS)
        plan = plan._replace(clip=_CLIP)
    else:
        plan = over_epochs(epochs or paper.EPOCHS, records, batch)
    if experiment.dataset == "ilsvrc" and epochs is None:
        iterations = _CAFFE_ILSVRC_IMAGES // batch
        drops = [iterations * 2 * step // 9 for step in range(1, 5)]
        plan = plan._replace(iterations=iterations, drops=drops)
    if experiment.net in BACKBONES:
        plan = plan._replace(rate=0.01 if experiment.from_scratch else 0.001, decay=0.0001)
    if experiment.net in PATCHES:  # SGD at that rate wrecks a transformer within a few steps
        plan = plan._replace(rate=1e-4 if experiment.from_scratch else 1e-5, method="Adam")
    # Snapshots fall on each quarter of the run, where Table III scores it.
    quarter = math.ceil(plan.iterations / 4)
    snapshot = math.ceil(quarter / math.ceil(quarter / _SNAPSHOT_LIMIT))
    if not paper.earlier_epochs(experiment):
        snapshot = min(max(quarter, 250), _SNAPSHOT_LIMIT)
    test_interval = min(max(math.ceil(plan.iterations / 10), 100), _SNAPSHOT_LIMIT)
    return plan._replace(snapshot=snapshot, test_interval=test_interval)


def recipe_for(experiment: Experiment, length: Length, may_clip: bool = True) -> Recipe:
    """An experiment's recipe. The paper's 66 are sized for its data, unless `length` is given."""
    data_size = data_size_of(experiment, experiment in paper.EXPERIMENTS and length == Length())
    is_backbone = experiment.net in BACKBONES
    batch = length.batch or (32 if is_backbone else 256)
    classifier_rate = 100 if experiment.net in PATCHES else 10 if is_backbone else 1
    notes = [experiment.description]
    if figure := paper.headline(experiment):
        notes.append(f"The paper's Table {figure.table} gives {figure.metric} {figure.value}.")
    return Recipe(
        experiment.name, experiment.net, experiment.size,
        experiment.train_data, experiment.test_data, data_size, experiment.starting_weights,
        batch, _schedule(experiment, data_size.train_records, batch, length.epochs, may_clip),
        experiment.policy, crop_size(experiment.net, experiment.size), mirror=True,
        fc7=experiment.fc7, classifier=experiment.classifier, classifier_std=0.01,
        classifier_rate=classifier_rate, notes=tuple(notes),
    )  # fmt: skip
