"""`CLASS/files`, with or without `train/` and `test/` above or below the classes."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vtl.data_prep.items import Item, Kind, Listing, Source
from vtl.data_prep.layouts import scan
from vtl.errors import VtlError
from vtl.formats.records import storable_id

_NOT_CLASSES = ("unlabelled", "unlabeled", "unsorted")


class _ClassFolder(NamedTuple):
    path: Path
    name: str
    split: str


def _filled(folder: Path, kind: Kind) -> list[Path]:
    """The subfolders that hold any media. A folder of frames is a video, and not one of them."""
    return [x for x in scan.subfolders(folder) if any(scan.media_files(x, kind))]


def _loose(folder: Path, kind: Kind) -> list[str]:
    names = (x for x in sorted(os.listdir(folder)) if scan.is_media(x, kind))
    return [name for name in names if os.path.isfile(folder / name)]


def _has_wrapper(folder: Path, kind: Kind) -> bool:
    """One folder of folders is no class: it is the wrapping of an unzipped download."""
    if len(filled := _filled(folder, kind)) != 1:
        return False
    inner = _filled(filled[0], kind)
    return len(inner) > 1 or (len(inner) == 1 and not _loose(filled[0], kind))


def _parts(root: Path, kind: Kind, notes: list[str]) -> dict[Path, str]:
    """The folders that hold class folders, each with its split."""
    filled = _filled(root, kind)
    parts = {folder: split for folder in filled if (split := scan.split_named(folder.name))}
    others = [folder for folder in filled if folder not in parts]
    if not parts or (len(parts) == 1 and others):  # a lone train/ is a class: people film trains
        parts, others = {root: ""}, []
    if set(parts.values()) == {"train"}:
        parts = dict.fromkeys(parts, "")
    notes += [f"{folder}: left out, as it is in no split" for folder in others]
    while all(_has_wrapper(part, kind) for part in parts):
        if not any(parts.values()):
            return _parts(_filled(next(iter(parts)), kind)[0], kind, notes)
        parts = {_filled(part, kind)[0]: split for part, split in parts.items()}
    return parts


def _class_folders(root: Path, kind: Kind, notes: list[str]) -> Iterator[_ClassFolder]:
    for part, split in _parts(root, kind, notes).items():
        if loose := _loose(part, kind):
            notes.append(f"{part}: {len(loose)} files are in no class folder, such as {loose[0]}")
        filled = dict.fromkeys(_filled(part, kind))
        for folder in scan.subfolders(part):
            if folder.name.lower() in _NOT_CLASSES:
                notes.append(f"{folder}: left out, as its name is no class")
                filled.pop(folder, None)
            elif folder not in filled and os.listdir(folder):
                notes.append(f"{folder}: left out, as it holds no {kind}")
        inner = {} if split else {folder: _filled(folder, kind) for folder in filled}
        names = {scan.split_named(x.name) for folders in inner.values() for x in folders}
        if len(names) > 1 and None not in names:  # CLASS/train and CLASS/test
            for folder, folders in inner.items():
                if loose := _loose(folder, kind):
                    notes.append(
                        f"{folder}: {len(loose)} files are in no split, such as {loose[0]}"
                    )
                for x in folders:
                    yield _ClassFolder(x, scan.text_of(folder.name), scan.split_named(x.name) or "")
        else:
            yield from (_ClassFolder(x, scan.text_of(x.name), split) for x in filled)


def read(source: Source) -> Listing:
    """List the files in class folders, labelled by those folders."""
    root, notes = source.path, list[str]()
    if not root.is_dir():
        raise VtlError(f"{root}: not a folder")
    folders = list(_class_folders(root, source.kind, notes))
    if not folders:
        raise VtlError(
            f"{root}: expected a folder of {source.kind} for each class, with or without train/ "
            "and test/ above them. If a sheet has the labels, name it with --annotations."
        )
    roles, merged = scan.split_roles({folder.split for folder in folders})
    classes = scan.class_order({folder.name for folder in folders}, root)
    labels = {name: (index,) for index, name in enumerate(classes)}
    fence, items = frozenset(os.path.realpath(folder.path) for folder in folders), []
    for folder, name, split in folders:
        above, by_subfolder = str(folder.relative_to(root)), defaultdict(list)
        for path in scan.media_files(folder, source.kind, fence):
            inside = path[len(str(folder)) + 1 :]
            by_subfolder[inside.rpartition(os.sep)[0].partition(os.sep)[0]].append((inside, path))
        for subfolder, members in by_subfolder.items():
            group = scan.text_of(subfolder) if len(by_subfolder) > 1 else ""
            items += [
                Item(storable_id(f"{above}/{inside}"), path, labels[name], roles[split], group)
                for inside, path in members
            ]
    shown = ", ".join(classes[:8]) + (", ..." if classes[8:] else "")
    reading = f"Reading {root}: {len(classes):,} classes from the names of folders ({shown})."
    return Listing(classes, items, [reading, *notes, *merged])
