"""`manifest.json`: what a prepared dataset holds, and what became of every input."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from vtl.files import fingerprint
from vtl.formats.versioned import read_versioned, write_versioned
from vtl.workspace import DatasetFolder

BACKGROUND = "(background)"
PREPROCESSING = 2
"""The version of how files become pictures. It rises whenever some file would give other pixels."""
EVEN, EVEN_WITH_MOTION = "even", "even with motion"
"""The keyframes of `vtl fit`, as a dataset's settings and a run's record name them."""


@dataclass
class Split:
    """How much the training or the test split holds."""

    inputs: int
    written: int
    records: int
    fingerprint: str
    written_per_class: list[int] = field(default_factory=list)
    rejected_per_class: list[int] = field(default_factory=list)


@dataclass
class Video:
    """A video that gave records."""

    id: str
    split: str
    labels: list[int]
    group: str
    records: int
    note: str = ""
    content: str = ""
    """A fingerprint of its file's bytes. Format 1 has none."""
    footage: str = ""
    """Thumbnails by which it is known again after re-encoding. Format 1 has none."""


@dataclass
class Rejected:
    """An input that gave no records, and why."""

    id: str
    split: str
    labels: list[int]
    reason: str


@dataclass
class Manifest:
    """A prepared dataset: its classes, settings, splits and inputs."""

    name: str
    kind: Literal["videos", "images", "mixed"]
    size: int
    classes: list[str]
    settings: dict[str, Any]
    built_from: str
    """A fingerprint of the settings and the inputs, which tells when a build is up to date."""
    splits: dict[str, Split]
    image_classes: list[str] = field(default_factory=list)
    videos: list[Video] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    preprocessing: int = 1
    """The `PREPROCESSING` that made its records."""
    has_made_split: bool = False
    """Whether vtl made the split, and not the dataset's owner."""

    @property
    def scored_units(self) -> list[str]:
        """The units that a score covers: the classes, and for videos the background."""
        return self.classes if self.kind == "images" else [*self.classes, BACKGROUND]

    @property
    def units(self) -> list[str]:
        """The name of each label that a record may carry."""
        return [*self.scored_units, *self.image_classes]


def _some(names: list[str]) -> str:
    shown = ", ".join(f"'{name}'" for name in names[:5])
    return shown + (f" and {len(names) - 5:,} more" if names[5:] else "")


def split_warnings(manifest: Manifest) -> list[str]:
    """What a reader of any figure from this dataset should know about its split."""
    train, test = manifest.splits["train"], manifest.splits.get("test")
    if test is None or not test.written_per_class:
        return []
    trained, tested = (
        {x.group for x in manifest.videos if x.split == y} for y in ("train", "test")
    )
    warnings = []
    if both := sorted((trained & tested) - {""}):
        warnings.append(
            "some groups are in both training and test, which may flatter the result: "
            + _some(both)
        )
    causes = defaultdict(list)
    for label, name in enumerate(manifest.classes):
        for word, split in (("training", train), ("test", test)):
            if split.written_per_class[label]:
                continue
            if split.rejected_per_class[label]:
                cause = "all of theirs are missing or unreadable"
            elif split is test and manifest.has_made_split:
                cause = "they have too few files or groups to spare one"
            else:
                cause = "none are listed, perhaps by a slip in a name"
            causes[f"some classes have no {word} {manifest.kind}, as {cause}"].append(name)
    return warnings + [f"{cause}: {_some(names)}" for cause, names in causes.items()]


def mix_fingerprint(videos: Manifest, images: Manifest) -> str:
    """Identifies the mix of two datasets by their training records."""
    return fingerprint([videos.splits["train"].fingerprint, images.splits["train"].fingerprint])


def read_manifest(folder: DatasetFolder) -> Manifest:
    """The manifest of a prepared dataset."""

    def build(
        splits: dict[str, Any], videos: list[Any], rejected: list[Any], **rest: Any
    ) -> Manifest:
        return Manifest(
            splits={name: Split(**split) for name, split in splits.items()},
            videos=[Video(**video) for video in videos],
            rejected=[Rejected(**reject) for reject in rejected],
            **rest,
        )

    return read_versioned(folder.manifest, build)


def find_manifest(folder: DatasetFolder) -> Manifest | None:
    """The manifest, or None if the dataset is not prepared."""
    return read_manifest(folder) if folder.manifest.exists() else None


def write_manifest(folder: DatasetFolder, manifest: Manifest) -> None:
    """Write the manifest, which marks the dataset as whole."""
    write_versioned(folder.manifest, manifest)
