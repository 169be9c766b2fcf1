"""The ways in which datasets lie on disk. Each reader turns one into a `Listing`."""

import re
from collections.abc import Callable

from vtl.data_prep.items import Listing, Source
from vtl.data_prep.layouts import ccv, folders, hmdb51, ilsvrc, lists, med11, ucf101
from vtl.data_prep.layouts.scan import find_files, is_named_as_video
from vtl.errors import VtlError

READERS: dict[str, Callable[[Source], Listing]] = {
    "folders": folders.read,
    "list": lists.read,
    "ccv": ccv.read,
    "med11": med11.read,
    "ucf101": ucf101.read,
    "hmdb51": hmdb51.read,
    "ilsvrc": ilsvrc.read,
}
_TELLTALES = {
    "videos": {
        "ccv": "trainVidID.txt",
        "med11": "*_EventDB.csv",
        "ucf101": "classInd.txt",
        "hmdb51": "*_test_split1.txt",
    },
    "images": {"ilsvrc": "ILSVRC2012_*"},
}


def _recognise(source: Source) -> str:
    where = source.annotations or source.path
    if where.is_file():
        if is_named_as_video(where.name):
            raise VtlError(
                f"{where}: one video has no labels. Give a folder that holds a folder for each "
                "class, or a sheet of files and labels."
            )
        if where.match("*_test_split[123].txt"):
            raise VtlError(f"{where}: this is one class of HMDB51. Give --annotations its folder.")
        return "list"
    for layout, name in _TELLTALES[source.kind].items():
        if find_files(where, name, depth=1 if source.kind == "images" else 2):
            return layout
    return "list" if source.annotations or lists.split_lists(where) else "folders"


def read_layout(source: Source) -> Listing:
    """List the inputs of `source`, in the layout that it names or is seen to have."""
    for path in (source.path, source.annotations):
        if path and not path.exists():
            raise VtlError(f"{path}: no such file or folder")
    layout = _recognise(source) if source.layout == "auto" else source.layout
    for option, is_unused in {
        "--columns is for a sheet of labels": source.columns and layout != "list",
        "--fold is for UCF101 and HMDB51": source.fold and layout not in ("ucf101", "hmdb51"),
        "--annotations is for labels that are kept in files": source.annotations
        and layout == "folders",
    }.items():
        if is_unused:
            raise VtlError(f"{option}, but {source.path} has the layout '{layout}'.")
    listing = READERS[layout](source)
    if not listing.items or not listing.classes:
        raise VtlError(f"{source.annotations or source.path}: found no labelled {source.kind}")
    for name in listing.classes:
        if len(name.splitlines()) != 1 or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
            raise VtlError(f"{source.path}: the class name {name!r} is not one line of plain text")
    return listing
