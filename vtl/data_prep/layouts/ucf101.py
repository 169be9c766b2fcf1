"""UCF101: its class index and one of its three pairs of split lists."""

from pathlib import PurePosixPath

from vtl.data_prep.items import SPLITS, Item, Listing, Source
from vtl.data_prep.layouts import scan, tables
from vtl.errors import VtlError
from vtl.formats.records import storable_id


def read(source: Source) -> Listing:
    """List the videos of one of UCF101's splits."""
    folder = source.annotations or source.path
    index_file = scan.require_file(folder, "classInd.txt")
    classes = [line.split()[-1] for _, line in tables.lines(index_file)]
    index = {name.lower(): position for position, name in enumerate(classes)}
    # The archive itself spells one class in two ways.
    videos = {stem.lower(): path for stem, path in scan.by_stem(source.path, "videos").items()}
    items: dict[tuple[str, str], Item] = {}
    for split in SPLITS:
        file = scan.require_file(folder, f"{split}list{source.fold or 1:02}.txt")
        for number, line in tables.lines(file):
            clip = PurePosixPath(line.split()[0].replace("\\", "/"))
            if (label := index.get(clip.parent.name.lower())) is None:
                raise VtlError(f"{file}:{number}: '{clip}' is in no class of {index_file.name}")
            path = videos.get(clip.stem.lower())
            items[split, clip.stem] = Item(storable_id(clip.stem), path, (label,), split)
    return Listing(classes, list(items.values()))
