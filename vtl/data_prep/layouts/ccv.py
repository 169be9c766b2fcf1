"""Columbia Consumer Video: five text files, and videos named by their YouTube ids."""

import re

from vtl.data_prep.items import SPLITS, Item, Listing, Source
from vtl.data_prep.layouts import scan, tables
from vtl.errors import VtlError
from vtl.formats.records import storable_id


def read(source: Source) -> Listing:
    """List CCV's videos with their labels and splits."""
    folder = source.annotations or source.path
    classes = [name for _, name in tables.lines(scan.require_file(folder, "categoryName.txt"))]
    videos = scan.by_stem(source.path, "videos")
    items = []
    for split in SPLITS:
        ids_file = scan.require_file(folder, f"{split}VidID.txt")
        labels_file = scan.require_file(folder, f"{split}Label.txt")
        ids, rows = tables.lines(ids_file), tables.lines(labels_file)
        if len(ids) != len(rows):
            raise VtlError(
                f"{labels_file}: {len(rows)} rows for the {len(ids)} ids in {ids_file.name}"
            )
        seen = set()
        for (id_line, id), (line, row) in zip(ids, rows, strict=True):
            flags = re.findall(r"[^\s,;]+", row)
            if len(flags) != len(classes) or not set(flags) <= {"0", "1"}:
                raise VtlError(f"{labels_file}:{line}: expected {len(classes)} flags, each 0 or 1")
            if id in seen:
                raise VtlError(f"{ids_file}:{id_line}: {id} is listed twice")
            seen.add(id)
            labels = tuple(index for index, flag in enumerate(flags) if flag == "1")
            items.append(Item(storable_id(id), videos.get(id), labels, split))
    return Listing(classes, items)
