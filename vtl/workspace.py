"""Where every file lives. The workspace is the current folder, so all paths are relative."""

import re
from dataclasses import dataclass
from pathlib import Path

from vtl.errors import VtlError

DATA = Path("data")
MODELS = Path("models")
PROTOTXT = Path("prototxt")

DATASET_NAME = r"[a-z0-9][a-z0-9-]*"
_RESERVED_NAMES = ("random", "pretrained", "plus")


def check_dataset_name(name: str) -> str:
    """Return the name, or raise if it cannot stand in an experiment's name."""
    if not re.fullmatch(DATASET_NAME, name):
        raise VtlError(
            f"'{name}' cannot name a dataset: use lower-case letters, digits and hyphens"
        )
    if name in _RESERVED_NAMES:
        raise VtlError(f"'{name}' cannot name a dataset: it has a meaning in experiment names")
    return name


class _Child:
    """A file or folder with a fixed name inside the folder that declares it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, folder: "DatasetFolder | PrototxtFolder", _: object) -> Path:
        return folder.path / self._name


@dataclass(frozen=True)
class DatasetFolder:
    """One prepared dataset: its databases, mean and manifest."""

    path: Path
    mean = _Child("mean.binaryproto")
    manifest = _Child("manifest.json")
    classifier = _Child("classifier.caffemodel")

    def database(self, split: str) -> Path:
        """The LMDB of the train or the test split."""
        return self.path / f"{split}_lmdb"

    def companions(self, split: str) -> Path:
        """The list of HDF5 files that hold the motion and all the labels of a split's records."""
        return self.path / f"{split}_motion_and_labels.txt"

    @property
    def unfinished(self) -> "DatasetFolder":
        """The hidden folder in which this dataset is built."""
        return DatasetFolder(self.path.with_name(f".{self.path.name}.unfinished"))


@dataclass(frozen=True)
class PrototxtFolder:
    """The net and solver of one run, which users may edit."""

    path: Path
    train_val = _Child("train_val.prototxt")
    deploy = _Child("deploy.prototxt")
    solver = _Child("solver.prototxt")
    length = _Child("length.json")

    @property
    def files(self) -> tuple[Path, Path, Path]:
        """The three prototxt files."""
        return self.train_val, self.deploy, self.solver


@dataclass(frozen=True)
class ModelFolder(PrototxtFolder):
    """One run: the prototxt that it ran, what it learned and how that scored."""

    weights = _Child("weights.caffemodel")
    mean = _Child("mean.binaryproto")
    classes = _Child("classes.txt")
    run = _Child("run.json")
    log = _Child("train.log")
    earlier_log = _Child("earlier.log")
    training_videos = _Child("training_videos.json")
    test_net = _Child("test_data.prototxt")
    metrics = _Child("metrics.json")
    health = _Child("health.json")
    scores = _Child("scores.csv")
    fit = _Child("fit.json")
    held_out = _Child("held_out.csv")
    report = _Child("report.html")
    first_kernels = _Child("start_kernels.npy")
    # Kept so that undoing an edit to deploy.prototxt needs neither the data nor a new run.
    derived_deploy = _Child(".derived_deploy.prototxt")
    snapshots = _Child("snapshots")
    snapshot_ledger = _Child("snapshots/.written.json")
    previous = _Child("previous")
    seeds = _Child("seeds")

    @property
    def real_path(self) -> Path:
        """The folder itself, where `path` is a link to another place or disk."""
        return self.path.resolve() if self.path.is_symlink() else self.path

    @property
    def unfinished(self) -> "ModelFolder":
        """The hidden folder in which this model's successor is trained."""
        return ModelFolder(self.real_path.with_name(f".{self.real_path.name}.unfinished"))

    def weights_after(self, epoch: int) -> Path:
        """Where the weights of an earlier epoch are kept."""
        return self.path / f"weights_epoch_{epoch}.caffemodel"

    def earlier_weights(self) -> dict[str, Path]:
        """The weights kept along the way, by their epoch."""
        kept = {str(epoch): self.weights_after(epoch) for epoch in range(100)}
        return {epoch: path for epoch, path in kept.items() if path.exists()}

    def final_snapshots(self) -> list[Path]:
        """The second name of a finished run's weights, if it keeps one."""
        return list(self.snapshots.glob("*_final_iter_*.caffemodel"))

    def seed(self, seed: int) -> "ModelFolder":
        """The folder of the same run with another seed."""
        return ModelFolder(self.seeds / str(seed))

    def with_seeds(self) -> list["ModelFolder"]:
        """This folder, then those of the other seeds in order."""
        numbers = sorted(int(p.name) for p in self.seeds.glob("*") if p.name.isdecimal())
        return [self, *map(self.seed, numbers)]


def dataset(name: str, size: int, plus: str | None = None) -> DatasetFolder:
    """The folder of a dataset, or of its mix with the images of `plus`."""
    return DatasetFolder(DATA / (f"{name}_plus_{plus}_{size}" if plus else f"{name}_{size}"))


def datasets() -> list[DatasetFolder]:
    """Every prepared dataset."""
    return [DatasetFolder(path.parent) for path in sorted(DATA.glob("[!.]*/manifest.json"))]


def prototxt(name: str) -> PrototxtFolder:
    """The folder of a run's editable prototxt."""
    return PrototxtFolder(PROTOTXT / name)


def model(name: str) -> ModelFolder:
    """The folder of a run's model."""
    return ModelFolder(MODELS / name)


def models() -> list[ModelFolder]:
    """Every model's folder."""
    return [ModelFolder(path) for path in sorted(MODELS.glob("[!._]*")) if path.is_dir()]


def snapshot_prefix(name: str) -> Path:
    """The snapshot prefix that generated solvers give."""
    return model(name).snapshots / name


def backbone_weights(net: str) -> Path:
    """Where a published backbone is kept once converted."""
    return MODELS / "_pretrained" / f"{net}.caffemodel"


def features(key: str, suffix: str = ".npy") -> Path:
    """Where the frozen features or the keyframes with this fingerprint are cached."""
    return DATA / "_features" / f"{key}{suffix}"
