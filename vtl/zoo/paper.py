"""The paper (arXiv:1409.4127): its datasets, its 66 experiments and its four tables."""

from collections.abc import Iterator
from typing import NamedTuple

from vtl.zoo.experiment import Experiment


class Dataset(NamedTuple):
    """One of the paper's datasets: its size, and the options that prepare it."""

    kind: str
    classes: int
    train_records: int
    test_records: int
    """For videos, both are estimates: 1 fps frames, and a keyframe every two seconds."""
    files: tuple[int, int] | None
    """Training and test files, where the count is published."""
    prepare: str
    fps: float = 1.0


DATASETS = {
    "ilsvrc": Dataset("images", 1000, 1_281_167, 50_000, (1_281_167, 50_000), "--layout ilsvrc"),
    "yahoo": Dataset("images", 10, 1_500_000, 500_000, (1_500_000, 500_000), ""),
    "yahoo20k": Dataset("images", 10, 200_000, 500_000, (200_000, 500_000), "--per-class 20000"),
    "ccv": Dataset("videos", 20, 400_000, 190_000, (4659, 4658), "--layout ccv"),
    "ccv4fps": Dataset("videos", 20, 1_600_000, 190_000, (4659, 4658), "--layout ccv --fps 4", 4),
    "med11": Dataset("videos", 15, 400_000, 90_000, None, "--layout med11"),
}


class Figure(NamedTuple):
    """One number in the paper's tables."""

    table: str
    experiment: Experiment
    metric: str
    value: float | None
    epoch: int | None = None


_IMAGE_COLUMNS = (("ilsvrc", "top1"), ("ilsvrc", "top5"), ("yahoo", "top1"), ("yahoo", "map"))
_TABLE_1 = {
    (32, "2conv"): (0.26, 0.47, 0.48, 0.46),
    (32, "3conv"): (0.23, 0.43, 0.45, 0.43),
    (64, "2conv"): (0.31, 0.55, 0.51, 0.50),
    (64, "3conv"): (0.31, 0.55, 0.49, 0.47),
    (128, "2conv"): (0.31, 0.54, 0.50, 0.50),
    (128, "3conv"): (0.39, 0.63, 0.51, 0.51),
    (256, "2conv"): (0.40, 0.64, 0.54, 0.53),
    (256, "3conv"): (0.46, 0.71, 0.56, 0.56),
}
_TABLE_2 = {
    (256, "2conv"): (0.40, 0.64, 0.535, 0.534),
    (256, "3conv"): (0.46, 0.71, 0.560, 0.559),
    (256, "4conv"): (0.51, 0.75, 0.491, 0.478),
    (256, "5conv"): (0.55, 0.79, 0.531, 0.524),
}
_TABLE_3_COLUMNS = ("train_loss", "test_loss", "top1")
_TABLE_3 = {
    ("yahoo20k", 5): (0.62, 1.65, 0.44),
    ("yahoo20k", 10): (0.33, 1.67, 0.44),
    ("yahoo20k", 20): (0.19, 1.72, 0.43),
    ("yahoo", 5): (1.27, 1.54, 0.51),
    ("yahoo", 10): (1.30, 1.49, 0.52),
    ("yahoo", 20): (1.12, 1.44, 0.54),
}
_TABLE_4_COLUMNS = (("ccv", "2conv"), ("ccv", "5conv"), ("med11", "2conv"), ("med11", "5conv"))
_TABLE_4 = {
    ("random", "all", None): (0.445, 0.469, 0.620, 0.645),
    ("random", "all", "yahoo"): (0.469, 0.482, 0.628, 0.674),
    ("random", "all", "ilsvrc"): (0.469, 0.486, 0.671, 0.737),
    ("yahoo", "all", None): (0.484, 0.483, 0.659, 0.718),
    ("yahoo", "fc", None): (0.497, 0.510, 0.700, 0.749),
    ("yahoo", "all", "yahoo"): (0.494, 0.513, 0.692, 0.767),
    ("yahoo", "fc", "yahoo"): (0.499, 0.506, 0.708, 0.745),
    ("ilsvrc", "all", None): (0.489, 0.518, 0.688, 0.767),
    ("ilsvrc", "fc", None): (0.490, 0.561, 0.717, 0.843),
    ("ilsvrc", "all", "ilsvrc"): (0.499, 0.559, 0.751, 0.833),
    ("ilsvrc", "fc", "ilsvrc"): (0.508, 0.565, 0.746, 0.859),
}

EPOCHS = 20
SMALL_SHARE = DATASETS["yahoo20k"].train_records / DATASETS["yahoo"].train_records
TABLES = {
    "I": "Input resolution",
    "II": "Depth",
    "III": "Training set size",
    "IV": "Video recognition",
    "VI-C": "Frame rate (the paper says only 'nearly identical')",
}


def _figures() -> Iterator[Figure]:
    for table, rows in (("I", _TABLE_1), ("II", _TABLE_2)):
        for (size, net), values in rows.items():
            for (dataset, metric), value in zip(_IMAGE_COLUMNS, values, strict=True):
                yield Figure(table, Experiment(dataset, net, size=size), metric, value)
    for (dataset, epoch), results in _TABLE_3.items():
        for metric, value in zip(_TABLE_3_COLUMNS, results, strict=True):
            yield Figure("III", Experiment(dataset, "2conv"), metric, value, epoch)
    for column, (dataset, net) in enumerate(_TABLE_4_COLUMNS):
        for (init, policy, plus), values in _TABLE_4.items():
            yield Figure("IV", Experiment(dataset, net, init, policy, plus), "map", values[column])
    yield Figure("VI-C", Experiment("ccv4fps", "2conv", "random"), "map", None)


FIGURES = tuple(_figures())
EXPERIMENTS = tuple(dict.fromkeys(figure.experiment for figure in FIGURES))


def headline(experiment: Experiment) -> Figure | None:
    """An experiment's first figure, from the most precise table that has it."""
    final = [x for x in FIGURES if x.experiment == experiment and x.metric in ("top1", "map")]
    final = [x for x in final if x.epoch in (None, EPOCHS) and x.value is not None]
    return min(final, key=lambda figure: figure.table != "II", default=None)


def earlier_epochs(experiment: Experiment) -> list[int]:
    """The epochs before the last after which Table III also scores this experiment."""
    return sorted({x.epoch for x in FIGURES if x.experiment == experiment and x.epoch} - {EPOCHS})


def small_set_of(dataset: str) -> str:
    """The name of the part of an image dataset that Table III sets against the whole."""
    return "yahoo20k" if dataset == "yahoo" else f"{dataset}-small"


def prepare_command(name: str, kind: str, size: int) -> str:
    """The command that prepares a missing dataset."""
    options = [DATASETS[name].prepare if name in DATASETS else ""]
    if size != 256:
        options.append(f"--size {size}")
    kind = DATASETS[name].kind if name in DATASETS else kind
    return " ".join(filter(None, [f"vtl prepare {kind} {name} /path/to/{name}", *options]))
