"""One solver to run, with everything that its prototxt refers to."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from vtl import workspace
from vtl.data_prep.mix import mixed_manifest
from vtl.errors import VtlError
from vtl.files import fingerprint_file
from vtl.formats import caffe_pb2 as pb
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.prototxt import Layer, NetFile, SolverFile, read_net, read_solver
from vtl.formats.text import meaning
from vtl.workspace import DatasetFolder, ModelFolder
from vtl.zoo import generate, sizing
from vtl.zoo.experiment import Experiment, parse, try_parse


@dataclass(frozen=True)
class Request:
    """What a user may ask of a run, beyond its prototxt."""

    weights: Path | None = None
    reinit: tuple[str, ...] = ()
    precision: str = "fp32"
    seed: int | None = None
    compile: bool | None = None
    restart: bool = False


@dataclass
class Job:
    name: str
    solver: SolverFile
    net: NetFile
    request: Request = field(default_factory=Request)
    experiment: Experiment | None = None

    @property
    def seed(self) -> int:
        own = self.solver.message.random_seed
        return max(own, 0) if self.request.seed is None else self.request.seed

    @property
    def folder(self) -> ModelFolder:
        main = workspace.model(self.name)
        return (
            main if self.seed == max(self.solver.message.random_seed, 0) else main.seed(self.seed)
        )

    @property
    def snapshot_prefix(self) -> Path:
        own = self.solver.message.snapshot_prefix
        if own and Path(own) != workspace.snapshot_prefix(self.name):
            seed = "" if self.folder == workspace.model(self.name) else f"_seed{self.seed}"
            return Path(own + seed) / self.name if own.endswith("/") else Path(own + seed)
        return self.folder.snapshots / self.name

    @cached_property
    def data_layer(self) -> Layer:
        layer = self.net.data_layer(pb.TRAIN, self.solver.message.train_state)
        if layer is None or not layer.message.data_param.source:
            raise VtlError(
                self.net.unknown_field or f"{self.net.path}: no Data layer feeds the TRAIN phase"
            )
        return layer

    @cached_property
    def test_layer(self) -> Layer | None:
        return self.net.data_layer(pb.TEST, *self.solver.message.test_state[:1])

    @property
    def source(self) -> Path:
        return Path(self.data_layer.message.data_param.source)

    @property
    def data(self) -> DatasetFolder:
        return DatasetFolder(self.source.parent)

    @property
    def batch(self) -> int:
        return self.data_layer.message.data_param.batch_size * self.solver.message.iter_size

    @cached_property
    def mixed_from(self) -> tuple[Manifest, Manifest] | None:
        if mixture := self.data.mixture:
            videos, images = (find_manifest(workspace.dataset(x, mixture[2])) for x in mixture[:2])
            if videos and images:
                return videos, images
        return None

    @cached_property
    def manifest(self) -> Manifest | None:
        """Of the training data, as it will be once mixed. None if made by other means."""
        if self.mixed_from:
            return mixed_manifest(*self.mixed_from)
        return find_manifest(self.data) if self.source == self.data.database("train") else None

    @cached_property
    def test_data(self) -> DatasetFolder | None:
        """The dataset to be scored on: the TEST net's, or else the one trained on."""
        sources = [Path(self.test_layer.message.data_param.source)] if self.test_layer else []
        folders = [
            DatasetFolder(x.parent)
            for x in sources
            if x == DatasetFolder(x.parent).database("test")
        ]
        mixture = self.data.mixture
        folders.append(workspace.dataset(mixture[0], mixture[2]) if mixture else self.data)
        return next((x for x in folders if x.manifest.exists()), None) if self.manifest else None

    def missing_datasets(self) -> dict[tuple[str, int], str]:
        """The kind of each dataset that must be prepared first, by name and size."""
        needed = {}
        if self.data.mixture:
            videos, images, size = self.data.mixture
            needed = {(videos, size): "videos"} | (
                {} if self.manifest else {(images, size): "images"}
            )
        elif self.experiment and self.data == self.experiment.train_data:
            needed = sizing.datasets_of(self.experiment)
        return {
            key: kind
            for key, kind in needed.items()
            if not workspace.dataset(*key).manifest.exists()
        }

    @property
    def start(self) -> Path | None:
        """The starting weights: those asked for, else the name's, else those in the header."""
        if self.request.weights:
            return self.request.weights
        if self.experiment:
            return generate.starting_weights(self.experiment)
        stock = re.search(r"^#\s+caffe train .* -weights (\S+)", self.solver.text, re.MULTILINE)
        return Path(stock[1]) if stock else None

    @property
    def pretraining(self) -> Experiment | None:
        """The experiment that makes the starting weights."""
        source = (
            try_parse(self.start.parent.name) if self.start and not self.request.weights else None
        )
        return source if source and self.start == workspace.model(source.name).weights else None

    @property
    def backbone(self) -> str | None:
        """The published model that makes the starting weights."""
        start = self.start
        return start.stem if start and start == workspace.backbone_weights(start.stem) else None

    def inputs(self) -> dict[str, Any]:
        """What decides the result. Data and weights that are not there are left out."""
        inputs: dict[str, Any] = {
            "train_val": meaning(self.net.text),
            "solver": meaning(self.solver.text),
            "seed": self.seed,
            "precision": self.request.precision,
            "reinit": sorted(self.request.reinit),
        }
        if self.manifest:
            inputs["data"] = self.manifest.splits["train"].fingerprint
        elif (file := self.source / "data.mdb").exists():
            inputs["data"] = f"{file.stat().st_size}@{file.stat().st_mtime_ns}"
        mean = Path(self.data_layer.message.transform_param.mean_file)
        if mean.is_file() and not (self.manifest and mean == self.data.mean):
            inputs["mean"] = fingerprint_file(mean)
        if self.start is None or self.start.is_file():
            inputs["starting weights"] = self.start and fingerprint_file(self.start)
        return inputs


def _name_for(solver: Path) -> str:
    """`prototxt/NAME/solver.prototxt` is NAME, and `mnist/lenet_solver.prototxt` is lenet."""
    folder = solver.resolve().parent
    name = re.sub(r"^solver[_-]?|[_-]?solver$", "", solver.stem) or folder.name
    is_own = solver.resolve() == workspace.prototxt(folder.name).solver.resolve()
    if folder.parent == workspace.PROTOTXT.resolve() and not is_own:
        name = f"{folder.name}-{solver.stem}"
    elif not is_own and workspace.prototxt(name).solver.exists():
        name += "-custom"  # never into the folder of an experiment that it is not
    return name.lstrip("._") or "model"


def load_job(target: str, request: Request) -> Job:
    """From an experiment's name, a folder's name under prototxt/, or a solver file."""
    path = Path(target)
    if path.is_file() or path.suffix == ".prototxt":
        name = _name_for(path)
        is_own = path.resolve() == workspace.prototxt(name).solver.resolve()
        experiment = try_parse(name) if is_own else None
    else:
        name, path = path.name, workspace.prototxt(path.name).solver
        experiment = try_parse(name) if path.exists() else parse(name)
        if experiment:
            name, path = experiment.name, workspace.prototxt(experiment.name).solver
            generate.refresh(experiment)
    solver = read_solver(path)
    settings = solver.message
    if not (net := settings.net or settings.train_net):
        raise solver.error("net", "must name the net's file")
    if not Path(net).is_file():
        raise solver.error("net" if settings.net else "train_net", f"is {net}, which is not there")
    if settings.max_iter < 1:
        raise solver.error("max_iter", "must be at least 1")
    if settings.snapshot_format != settings.BINARYPROTO:
        raise solver.error("snapshot_format", "must be BINARYPROTO, for a .caffemodel")
    return Job(name, solver, read_net(Path(net)), request, experiment)
