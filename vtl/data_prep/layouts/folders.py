"""`CLASS/files`, with or without `train/` and `test/` above."""

import os
from collections import defaultdict
from pathlib import Path

from vtl.data_prep.items import Item, Kind, Listing, Source
from vtl.data_prep.layouts import scan
from vtl.errors import VtlError
from vtl.formats.records import storable_id


def _parts(root: Path, kind: Kind) -> tuple[dict[Path, str], list[str]]:
    """The folders that hold class folders, each with its split; and notes on what is left out."""
    filled = [x for x in scan.subfolders(root) if any(scan.media_files(x, kind))]
    parts = {folder: split for folder in filled if (split := scan.split_named(folder.name))}
    others = [folder for folder in filled if folder not in parts]
    if not parts or (len(parts) == 1 and others):  # a lone train/ is a class: people film trains
        return {root: ""}, []
    if set(parts.values()) == {"train"}:
        parts = dict.fromkeys(parts, "")
    return parts, [f"{folder}: left out, as it is in no split" for folder in others]


def read(source: Source) -> Listing:
    """List the files in class folders, labelled by those folders."""
    root = source.path
    if not root.is_dir():
        raise VtlError(f"{root}: not a folder")
    parts, notes = _parts(root, source.kind)
    roles, merged = scan.split_roles(set(parts.values()))
    notes += merged
    files: dict[tuple[str, Path], list[str]] = {}
    for part, split in parts.items():
        loose = [
            x.name for x in part.iterdir() if x.is_file() and scan.is_media(x.name, source.kind)
        ]
        if loose:
            notes.append(f"{part}: {len(loose)} files are in no class folder, such as {min(loose)}")
        for folder in scan.subfolders(part):
            if found := list(scan.media_files(folder, source.kind)):
                files[roles[split], folder] = found
    if not files:
        raise VtlError(
            f"{root}: expected CLASS/ folders of {source.kind}, or train/ and test/ of them"
        )
    classes = scan.class_order({scan.text_of(folder.name) for _, folder in files}, root)
    labels = {name: (index,) for index, name in enumerate(classes)}
    items = []
    for (split, folder), paths in files.items():
        label, above = labels[scan.text_of(folder.name)], str(folder.relative_to(root))
        by_subfolder = defaultdict(list)
        for path in paths:
            inside = path[len(str(folder)) + 1 :]
            by_subfolder[inside.rpartition(os.sep)[0].partition(os.sep)[0]].append((inside, path))
        for subfolder, members in by_subfolder.items():
            group = scan.text_of(subfolder) if len(by_subfolder) > 1 else ""
            items += [
                Item(storable_id(f"{above}/{inside}"), path, label, split, group)
                for inside, path in members
            ]
    return Listing(classes, items, notes)
