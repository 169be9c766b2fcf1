"""What a run is: its solver, net, data, starting weights and options, settled once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vtl import workspace
from vtl.data_prep.mix import mixed_manifest
from vtl.engines.vtl_layers import fingerprint_other_modules
from vtl.files import fingerprint_file
from vtl.formats import caffe_pb2 as pb
from vtl.formats.manifest import Manifest, find_manifest
from vtl.formats.prototxt import Layer, NetFile, SolverFile
from vtl.formats.run import fingerprint_weights
from vtl.formats.sources import (
    fingerprint_listed_images,
    fingerprint_sources,
    reads_lmdb,
    source_of,
    stamp_of,
)
from vtl.formats.text import settings_fingerprint
from vtl.workspace import DatasetFolder, ModelFolder
from vtl.zoo.experiment import Experiment


@dataclass(frozen=True)
class RunOptions:
    """What a user may ask of a run, beyond its prototxt."""

    weights: tuple[Path, ...] = ()
    snapshot: Path | None = None
    reinit: tuple[str, ...] = ()
    precision: str = "fp32"
    seed: int | None = None
    compile: bool | None = None
    restart: bool = False


class Mixture(NamedTuple):
    """The two datasets from which a mixed one is made."""

    videos: str
    images: str
    size: int


def seed_of(solver: SolverFile) -> int:
    """A solver's own seed, whose run is a model's first."""
    return max(solver.message.random_seed, 0)


@dataclass(frozen=True)
class RunSpec:
    """One solver to run, with everything that its prototxt refers to."""

    name: str
    solver: SolverFile
    net: NetFile
    options: RunOptions
    experiment: Experiment | None
    test_nets: list[NetFile]  # those that the solver gives apart from its net
    test_layers: list[Layer]
    data_layer: Layer  # the one that gives the pixels
    test_layer: Layer | None
    mixture: Mixture | None
    starting_weights: tuple[Path, ...]  # applied in turn
    pretraining: Experiment | None  # the experiment that makes the starting weights
    backbone: str | None  # the published model that this net is built on
    pretraining_seed: int | None = None  # if that is not the pre-training's first seed

    @property
    def seed(self) -> int:
        """The seed that was asked for, else the solver's."""
        return seed_of(self.solver) if self.options.seed is None else self.options.seed

    @property
    def is_first_seed(self) -> bool:
        """Whether it runs with the solver's own seed."""
        return self.seed == seed_of(self.solver)

    @property
    def folder(self) -> ModelFolder:
        """Where the model goes. Other seeds than the solver's go below the first."""
        main = workspace.model(self.name)
        return main if self.is_first_seed else main.seed(self.seed)

    @property
    def title(self) -> str:
        """Its name, with any further seed."""
        return self.name if self.is_first_seed else f"{self.name} (seed {self.seed})"

    @property
    def own_snapshot_prefix(self) -> Path | None:
        """Where the solver asks for snapshots, if that is not in the model's folder."""
        settings = self.solver.message
        own = settings.snapshot_prefix
        if (
            settings.snapshot_format == settings.HDF5
        ):  # the model's folder keeps only the other form
            own = own or str(self.solver.path.with_suffix(""))
        if not own or Path(own).parent.resolve() == workspace.model(self.name).snapshots.resolve():
            return None
        is_folder = own.endswith("/") or Path(own).is_dir()
        prefix = str(Path(own, self.solver.path.stem)) if is_folder else own
        return Path(prefix if self.is_first_seed else f"{prefix}_seed{self.seed}")

    @property
    def train_layers(self) -> list[Layer]:
        """The layers that train."""
        return self.net.in_phase(pb.TRAIN, self.solver.message.train_state)

    @property
    def data_layers(self) -> list[Layer]:
        """Every layer that brings data in, in training and in the test net that scores."""
        layers = [*self.train_layers, *(self.test_layers if self.test_layer else [])]
        return list({x.text: x for x in layers if not x.message.bottom}.values())

    @property
    def source(self) -> Path:
        """The database or list that is trained on; for data made on the fly, the net itself."""
        return source_of(self.data_layer.message) or self.net.path

    @property
    def data(self) -> DatasetFolder:
        """The folder of that database."""
        return DatasetFolder(self.source.parent)

    @cached_property
    def mixed_from(self) -> tuple[Manifest, Manifest] | None:
        """The manifests of the mixture's videos and images, if both are prepared."""
        if mixture := self.mixture:
            videos = find_manifest(workspace.dataset(mixture.videos, mixture.size))
            images = find_manifest(workspace.dataset(mixture.images, mixture.size))
            if videos and images:
                return videos, images
        return None

    @cached_property
    def manifest(self) -> Manifest | None:
        """The training data's manifest, as it will be once mixed. None if vtl did not make it."""
        if self.mixed_from:
            return mixed_manifest(*self.mixed_from)
        is_prepared = reads_lmdb(self.data_layer.message) and self.source == self.data.database(
            "train"
        )
        return find_manifest(self.data) if is_prepared else None

    @cached_property
    def test_data(self) -> DatasetFolder | None:
        """The dataset to be scored on: the TEST net's, or else the one trained on."""
        mixture = self.mixture
        folders = [workspace.dataset(mixture.videos, mixture.size) if mixture else self.data]
        if self.test_layer:
            source = Path(self.test_layer.message.data_param.source)
            if source == DatasetFolder(source.parent).database("test"):
                folders.insert(0, DatasetFolder(source.parent))
        tested = (x for x in folders if (found := find_manifest(x)) and "test" in found.splits)
        return next(tested, None) if self.manifest else None

    def inputs(self) -> dict[str, Any]:
        """Fingerprints of what decides the result. Data and weights not there are left out."""
        inputs: dict[str, Any] = {
            "train_val": settings_fingerprint(self.net.text),
            "solver": settings_fingerprint(self.solver.text),
            "seed": self.seed,
            "precision": self.options.precision,
            "reinit": sorted(self.options.reinit),
        }
        if self.manifest:
            inputs["data"] = self.manifest.splits["train"].fingerprint
        elif stamp := stamp_of(self.source / "data.mdb"):
            inputs["data"] = stamp
        sources = [layer.message for layer in self.train_layers if source_of(layer.message)]
        if len(sources) > 1 or not reads_lmdb(self.data_layer.message):
            others = (x for x in sources if not (self.manifest and source_of(x) == self.source))
            inputs["other data"] = fingerprint_sources(others)
        trained = [layer.message for layer in self.train_layers]
        if images := fingerprint_listed_images(trained):
            inputs["listed images"] = images
        if code := fingerprint_other_modules(trained):
            inputs["Python layers"] = code
        if self.test_nets:
            inputs["test nets"] = [settings_fingerprint(net.text) for net in self.test_nets]
        mean = Path(self.data_layer.message.transform_param.mean_file)
        if mean.is_file() and not (self.manifest and mean == self.data.mean):
            inputs["mean"] = fingerprint_file(mean)
        if all(path.is_file() for path in self.starting_weights):
            inputs["starting weights"] = fingerprint_weights(self.starting_weights)
        if self.options.snapshot:
            inputs["snapshot"] = fingerprint_file(self.options.snapshot)
        return inputs
