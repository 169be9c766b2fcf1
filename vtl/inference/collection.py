"""The pictures of a prepared dataset, a folder or a sheet, as a model takes them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from vtl.console import Progress, say
from vtl.data_prep.extract import Extractor, Finished, Records, decode_video
from vtl.data_prep.items import Item, Kind, Settings, Source
from vtl.data_prep.layouts import read_layout
from vtl.data_prep.layouts.scan import is_media, media_files
from vtl.data_prep.overlaps import cut_at_overlaps
from vtl.data_prep.twins import content_of, size_of
from vtl.engines.interface import Scorer
from vtl.errors import VtlError
from vtl.formats.database import Database
from vtl.formats.manifest import Video, read_manifest
from vtl.formats.records import Arrays, Key, arrays_of, parse_datum, stacked, storable_id
from vtl.formats.run import read_training_videos
from vtl.formats.weights import Floats
from vtl.inference.model import Model
from vtl.media.pool import Pool, TaskEnd
from vtl.workspace import DatasetFolder


@dataclass
class Collection:
    """Inputs to be scored. `items` and `rejected` are complete once `pictures` has been read."""

    kind: str
    classes: list[str]
    pictures: Iterator[tuple[Key, Arrays]] = field(default_factory=lambda: iter(()))
    items: dict[str, Video] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)
    rows: Sequence[Item] = ()
    """Everything that a sheet or a labelled folder lists, as it lists it."""
    files: dict[str, str | None] = field(default_factory=dict)
    """The file of each item, by its id, unless they are a prepared dataset's."""

    def scored(self, score: Scorer, batch: int) -> Iterator[tuple[Key, Floats]]:
        """Each picture's key, with what `score` gives for it."""
        while chunk := list(islice(self.pictures, batch)):
            keys, pictures = zip(*chunk, strict=True)
            yield from zip(keys, score(*stacked(pictures)), strict=True)


def of_dataset(model: Model, data: DatasetFolder, test_only: bool) -> Collection:
    """The stored pictures of a prepared dataset, each once, whatever its number of labels."""
    manifest = read_manifest(data)
    if manifest.kind == "mixed" or manifest.size != model.size:
        problem = f"{model.folder.path} needs an unmixed dataset prepared with --size {model.size}"
        raise VtlError(f"{data.path}: {problem}")
    model.require_motion_in(data, manifest)
    splits = ["test"] if test_only and "test" in manifest.splits else list(manifest.splits)
    found = Collection(manifest.kind, manifest.classes)
    found.items = {x.id: x for x in manifest.videos if x.split in splits}
    found.rejected = {x.id: x.reason for x in manifest.rejected if x.split in splits}

    def pictures() -> Iterator[tuple[Key, Arrays]]:
        seen, total = set[tuple[str, int]](), sum(manifest.splits[x].records for x in splits)
        with Progress(f"Scoring {data.path}", total, "records") as progress:
            for split in splits:
                for raw, picture, label in Database(data.database(split)).keyframes():
                    key = Key.parse(raw)
                    progress.advance()
                    if manifest.kind == "images":  # the manifest does not list them
                        item = found.items.setdefault(key.id, Video(key.id, split, [], "", 1))
                        item.labels.append(label)
                    if (key.id, key.milliseconds) not in seen:
                        seen.add((key.id, key.milliseconds))
                        yield key, picture

    found.pictures = pictures()
    return found


def is_still(path: str) -> bool:
    """Whether a file's name says that it is an image."""
    name = os.path.basename(path)
    return is_media(name, "images") and not is_media(name, "videos") and not os.path.isdir(path)


def _holds_frames(model: Model, path: Path) -> bool:
    """Whether a fitted model's classes are found there by reading numbered pictures as videos."""
    with suppress(VtlError):
        names = read_layout(Source(path, "videos")).classes if model.fit else []
        return not set(map(str.casefold, names)).isdisjoint(map(str.casefold, model.classes))
    return False


def _kind_of(model: Model, path: Path, columns: str) -> Kind:
    """Images only where there is no video."""
    if path.is_dir():
        has_files = any(map(os.path.isfile, media_files(path, "videos")))
        return "videos" if has_files or _holds_frames(model, path) else "images"
    is_sheet = not is_media(path.name, "videos") and not is_still(str(path))
    sheet = Source(path, "videos", columns=columns)
    paths = [x.path for x in read_layout(sheet).items] if is_sheet else [str(path)]
    return "images" if is_still(next(filter(None, paths), "")) else "videos"


def of_files(
    model: Model, path: Path, kind: Kind | None, labelled: bool, columns: str = ""
) -> Collection:
    """The keyframes or images of a folder or a sheet. If `labelled`, of its test split, if any."""
    if not path.exists():
        raise VtlError(f"{path}: no such file, folder or prepared dataset")
    kind = kind or _kind_of(model, path, columns)
    rows: Sequence[Item] = ()
    items: Sequence[Item]
    if labelled or not (path.is_dir() or is_media(path.name, kind)):
        listing = read_layout(Source(path, kind, columns=columns))
        for note in listing.notes:
            say(note)
        classes, items = listing.classes, (rows := listing.items)
        if labelled:
            items = cut_at_overlaps([x for x in rows if x.split == "test"] or rows)
    else:
        files = media_files(path, kind) if path.is_dir() else [str(path)]
        classes, items = [], [Item(storable_id(file), file, ()) for file in files]
    if not items:
        raise VtlError(f"{path}: found no videos or images there")
    found = Collection(kind, classes, rows=rows, files={x.id: x.path for x in items})
    if labelled and kind == "videos":
        found.items = _trained_on(model, items)
    found.pictures = _decode(model, kind, [x for x in items if x.id not in found.items], found)
    return found


def _trained_on(model: Model, items: Sequence[Item]) -> dict[str, Video]:
    """Those whose very files the model learned from. They will be left out, so need no decoding."""
    known, found = {x.content for x in read_training_videos(model.folder) or []}, {}
    for id, path, labels, split, group, *_ in items if known else ():
        with suppress(OSError):
            if path and size_of(path) and (content := content_of(path)) in known:
                found[id] = Video(id, split, list(labels), group, 0, content=content)
    return found


def _decode(
    model: Model, kind: Kind, items: Sequence[Item], found: Collection
) -> Iterator[tuple[Key, Arrays]]:
    run = model.run
    settings = Settings(model.size, run.jpeg, keyframes=model.keyframes)
    once = [item._replace(split="test", labels=(0,)) for item in items]
    extract = Extractor(
        kind, settings, once, 1, partial(decode_video, preprocessing=run.preprocessing)
    )
    with (
        Progress("Scoring", len(items), kind) as progress,
        Pool(extract, ([index] for index in range(len(items))), None) as pool,
    ):
        for (index,), result in pool:
            item = items[index]
            if isinstance(result, Records):
                yield from ((Key.parse(key), arrays_of(parse_datum(x))) for _, (key, x) in result)
            elif isinstance(result, Finished) and result.outcomes[0].records:
                records, _, note, content, footage = result.outcomes[0]
                found.items[item.id] = Video(
                    item.id,
                    item.split,
                    list(item.labels),
                    item.group,
                    records,
                    note,
                    content,
                    footage,
                )
            elif isinstance(result, Finished):
                found.rejected[item.id] = result.outcomes[0].note
            elif isinstance(result, TaskEnd):
                progress.advance()
                if result.failure:
                    found.rejected[item.id] = result.failure
    if not found.items:
        name, reason = next(iter(found.rejected.items()))
        raise VtlError(f"none of the {len(items):,} {kind} could be read ({name}: {reason})")
