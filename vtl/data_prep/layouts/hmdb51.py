"""HMDB51: a file for each class and fold, whose lines give a video's name and its split."""

import os

from vtl.data_prep.items import Item, Listing, Source
from vtl.data_prep.layouts import scan, tables
from vtl.errors import VtlError
from vtl.formats.records import storable_id

_SPLITS = {"1": "train", "2": "test", "0": None}


def read(source: Source) -> Listing:
    """List the videos of one of HMDB51's splits."""
    folder, ending = source.annotations or source.path, f"_test_split{source.fold or 1}.txt"
    scan.require_file(folder, f"*{ending}")
    files = scan.find_files(folder, f"*{ending}")
    classes = [file.name[: -len(ending)] for file in files]
    # A few names recur in several classes.
    videos = {tuple(x.split(os.sep)[-2:]): x for x in scan.media_files(source.path, "videos")}
    by_stem = {(name, os.path.splitext(x)[0]): path for (name, x), path in videos.items()}
    items = []
    for label, (name, file) in enumerate(zip(classes, files, strict=True)):
        for number, line in tables.lines(file):
            *words, code = line.rsplit(maxsplit=1)
            if not words or code not in _SPLITS:
                raise VtlError(f"{file}:{number}: expected a video's name, then 0, 1 or 2.")
            if split := _SPLITS[code]:
                stem = words[0].removesuffix(".avi")
                path = by_stem.get((name, stem)) or videos.get((name, stem))
                items.append(Item(storable_id(f"{name}/{stem}"), path, (label,), split))
    return Listing(classes, items)
