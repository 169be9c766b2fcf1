"""What a layout finds: the inputs of a dataset, before any is decoded."""

import marshal
import math
import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

Kind = Literal["videos", "images"]
Span = tuple[float, float]
SPLITS = ("train", "test")
TEST_FRACTION = 0.25


class Item(NamedTuple):
    """One video or image, with its labels."""

    id: str
    path: str | None
    """None when the annotations name a file that is not there."""
    labels: tuple[int, ...]
    split: str = ""
    group: str = ""
    extent: tuple[int, int] | None = None
    """Offset and length, for a member of a tar file."""
    span: Span | None = None
    """Start and end in seconds, for a clip of a longer video."""
    problem: str = ""
    """Why it has no path, if that is not because its file is missing."""


def id_of_clip(name: str, span: Span) -> str:
    """The id of a part of a file, written as a media fragment."""
    return f"{name}#t=" + ",".join(f"{x:.10g}" for x in span if x < math.inf)


def span_in(id: str) -> Span | None:
    """The part of a file that an id names, if `id_of_clip` made it."""
    found = re.search(r"#t=(\d+\.?\d*(?:e[+-]\d+)?)(?:,(\d+\.?\d*(?:e[+-]\d+)?))?$", id)
    return (float(found[1]), float(found[2] or math.inf)) if found else None


class PackedItems(Sequence[Item]):
    """In one buffer: a third of a list's size, and forked workers read it without copying it."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._bytes, self._ends = bytearray(), array("Q")
        for item in items:
            self._bytes += marshal.dumps(tuple(item))
            self._ends.append(len(self._bytes))

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: Any) -> Any:
        start = self._ends[index - 1] if index else 0
        return Item._make(marshal.loads(self._bytes[start : self._ends[index]]))


@dataclass
class Listing:
    """All the inputs of a dataset, the names of their classes, and notes for the user."""

    classes: list[str]
    items: Sequence[Item]
    notes: list[str] = field(default_factory=list)
    has_made_split: bool = False
    """Whether the split was made here, with twins kept together, and so needs no check."""


@dataclass(frozen=True)
class Source:
    """Where a dataset is, and how it is laid out."""

    path: Path
    kind: Kind
    layout: str = "auto"
    annotations: Path | None = None
    """Where the annotation files are, if not with the media."""
    fold: int | None = None
    """Which of UCF101's or HMDB51's three splits to use. By default, the first."""
    columns: str = ""
    """The roles of a sheet's columns, as `--columns` gives them."""


@dataclass(frozen=True)
class Settings:
    """The choices that decide which records a dataset gets."""

    size: int = 256
    jpeg: bool = False
    seed: int = 0
    fps: float = 1.0
    keyframes: str = "shots"
    frames_per_video: int | None = None
    per_class: int | None = None
    shares_classes: bool = False
    """Whether, once mixed in, images of a class that the videos also have count as that class."""
    test_fraction: float | None = None
    """The share to test on where the data has no split. By default, `TEST_FRACTION`."""
    group_pattern: str | None = None
    """What marks a file's group in its name. By default, `g` and digits, as in UCF101."""
