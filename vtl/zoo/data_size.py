"""The facts about its data that decide a net's classifier and a solver's length."""

from typing import NamedTuple

from vtl import workspace
from vtl.errors import VtlError
from vtl.formats.manifest import Manifest, find_manifest
from vtl.zoo import paper
from vtl.zoo.experiment import Experiment


class DataSize(NamedTuple):
    """How many classes and records a run's data has."""

    kind: str
    classes: int
    train_records: int
    test_records: int
    image_classes: int = 0

    @property
    def scored_units(self) -> int:
        """The classes, and for videos the background."""
        return self.classes + 1 if self.kind == "videos" else self.classes

    @property
    def units(self) -> int:
        """The outputs that the classifier needs."""
        return self.scored_units + self.image_classes


def of_manifest(manifest: Manifest) -> DataSize:
    """The size of a prepared dataset."""
    records = {name: split.records for name, split in manifest.splits.items()}
    kind = "images" if manifest.kind == "images" else "videos"
    tested, image_classes = records.get("test", 0), len(manifest.image_classes)
    return DataSize(kind, len(manifest.classes), records["train"], tested, image_classes)


def missing_data(needed: dict[tuple[str, int], str]) -> VtlError:
    """From the kind of each dataset that is not there, by name and size."""
    folders = ", ".join(str(workspace.dataset(name, size).path) for name, size in needed)
    commands = [paper.prepare_command(name, kind, size) for (name, size), kind in needed.items()]
    lines = ["\n  ".join([f"no data in {folders}. Prepare it with:", *commands])]
    wanted = {name for name, _ in needed} - paper.DATASETS.keys()
    for other in workspace.datasets():
        name, _, size = other.path.name.rpartition("_")
        if name in wanted:
            lines.append(f"{other.path} is there; the names of experiments on it end in _{size}.")
    return VtlError("\n".join(lines))


def datasets_of(experiment: Experiment) -> dict[tuple[str, int], str]:
    """The kind of each dataset that an experiment reads, by name and size."""
    kinds = {experiment.dataset: "videos" if experiment.init or experiment.plus else "images"}
    kinds |= {experiment.plus: "images"} if experiment.plus else {}
    return {(name, experiment.size): kind for name, kind in kinds.items()}


def data_size_of(experiment: Experiment, as_published: bool) -> DataSize:
    """From the manifests, or from the paper for its datasets where asked to or none is there."""
    found, missing = [], {}
    for (name, size), kind in datasets_of(experiment).items():
        if not as_published and (manifest := find_manifest(workspace.dataset(name, size))):
            found.append(of_manifest(manifest))
        elif name in paper.DATASETS:
            found.append(DataSize(*paper.DATASETS[name][:4]))
        else:
            missing[name, size] = kind
    if missing:
        raise missing_data(missing)
    if not experiment.plus:
        return found[0]
    if [data_size.kind for data_size in found] != ["videos", "images"]:
        raise VtlError(f"'{experiment.name}': only images can be mixed in, and only into videos")
    videos, images = found
    records = videos.train_records + min(videos.train_records, images.train_records)
    return videos._replace(train_records=records, image_classes=images.classes)
