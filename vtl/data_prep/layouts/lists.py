"""A CSV, or a Caffe-style list of `path label` lines."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vtl.data_prep.items import Item, Listing, Source
from vtl.data_prep.layouts import scan, tables
from vtl.errors import VtlError
from vtl.files import read_text
from vtl.formats.records import storable_id

_COLUMNS = {
    "path": (
        "path",
        "filepath",
        "file",
        "filename",
        "videopath",
        "imagepath",
        "video",
        "image",
        "clip",
    ),
    "labels": (
        "labels",
        "label",
        "classes",
        "class",
        "classname",
        "category",
        "categories",
        "tags",
    ),
    "split": ("split", "set", "subset", "partition", "fold"),
    "group": ("group", "groupid", "subject"),
}
_FILE_NAME = r".*\.[A-Za-z0-9]{2,5}"
_CAFFE_LINE = re.compile(
    rf"""(?P<path>"[^"]+"|{_FILE_NAME}|\S+)\s+(?P<labels>\d+(?:[\s,;|]+\d+)*)"""
    r"(?:\s+(?P<split>[A-Za-z]+)(?:\s+(?P<group>\S+))?)?"
)
_NAMED_LINE = re.compile(
    rf"(?P<path>{_FILE_NAME})(?:\s+(?P<labels>\S+)(?:\s+(?P<split>\S+)(?:\s+(?P<group>\S+))?)?)?"
)


class _Entry(NamedTuple):
    file: Path
    line: int
    path: str
    labels: tuple[str, ...]
    split: str
    group: str

    def error(self, problem: str) -> VtlError:
        return VtlError(f"{self.file}:{self.line}: {problem}")


def split_lists(folder: Path) -> dict[Path, str]:
    """Caffe's habit: train.txt beside val.txt or test.txt."""
    files = (x for x in sorted(folder.iterdir()) if x.suffix.lower() in (".txt", ".csv", ".tsv"))
    found = {file: split for file in files if (split := scan.split_named(file.stem))}
    return found if "train" in found.values() and len(set(found.values())) > 1 else {}


def _headless(file: Path) -> Iterator[tables.Row]:
    """Rows of path, labels, split, group. Lines above the first that names a file are titles."""
    lines = [(number, line) for number, line in tables.lines(file) if not line.startswith("# ")]
    names_file = re.compile(rf"""{_FILE_NAME}(["\s,;|]|$)""").match
    start = next((i for i, (_, line) in enumerate(lines) if names_file(line)), 0)
    if start > 3 or not lines:
        start = 0
    lines = lines[start:]
    for separator in tables.SEPARATORS if lines else "":
        _, first = next(tables.cells(file, lines[0][1], separator), (0, []))
        if len(first) > 1 and re.fullmatch(_FILE_NAME, first[0]):
            for number, row in tables.cells(file, read_text(file), separator, lines[0][0] - 1):
                if any(row[len(_COLUMNS) :]):
                    raise VtlError(f"{file}:{number}: too many cells; add a header: path,labels")
                if not row[0].startswith("# "):
                    yield number, dict(zip(_COLUMNS, row, strict=False))
            return
    for number, line in lines:
        numbered = _CAFFE_LINE.fullmatch(line[:5000])
        match = numbered or _NAMED_LINE.fullmatch(line[:5000])
        if not match:
            raise VtlError(f"{file}:{number}: expected 'path label', or a CSV headed path,labels")
        values = match.groupdict(default="")
        if numbered:
            values["labels"] = ";".join(re.findall(r"\d+", values["labels"]))
        yield number, {**values, "path": values["path"].strip('"')}


def _label(text: str) -> str:
    number = re.fullmatch(r"([0-9]{1,18})(?:\.0+)?", text)  # spreadsheets write 3 as 3.0
    return str(int(number[1])) if number else scan.text_of(" ".join(text.split()))


def _entries(file: Path, split: str) -> Iterator[_Entry]:
    rows = tables.find_table(file, _COLUMNS, required=("path", "labels"))
    for number, row in _headless(file) if rows is None else rows:
        names = (name.strip() for name in re.split(r"[;|]", row.get("labels", "")))
        labels = tuple(_label(name) for name in names if name)
        named = row.get("split", "")
        path = os.path.normpath(row["path"].replace("\\", "/"))
        entry = _Entry(
            file, number, path, labels, scan.split_named(named) or split, row.get("group", "")
        )
        if not row["path"] or "\0" in path:
            raise entry.error("no path")
        if named and not scan.split_named(named):
            raise entry.error(f"the split '{named}' is not train, val or test")
        yield entry


def _locate(entry: _Entry, roots: list[Path]) -> str | None:
    for root in roots:
        for form in ("", "NFC", "NFD"):
            name = unicodedata.normalize(form, entry.path) if form else entry.path  # type: ignore[arg-type]
            if os.path.exists(path := os.path.join(root, name)):
                return path
    return None


def read(source: Source) -> Listing:
    """List the files that a sheet or list names, with their labels."""
    where = source.annotations or source.path
    files = {where: ""} if where.is_file() else split_lists(where)
    if not files:
        raise VtlError(f"{where}: expected a list file, or train.txt beside test.txt or val.txt")
    root = source.path if source.path.is_dir() else source.path.parent
    entries = [entry for file, split in files.items() for entry in _entries(file, split)]
    roles, notes = scan.split_roles({entry.split for entry in entries})
    if {entry.split for entry in entries} == {"train"}:
        roles["train"] = ""
    names = {name for entry in entries for name in entry.labels}
    classes = scan.class_order(names, where)
    index = {name: position for position, name in enumerate(classes)}
    # Caffe's own recipe keeps each list's files in a folder named after the list.
    roots = {file: [root, root / file.stem] if split else [root] for file, split in files.items()}
    items: dict[str, Item] = {}
    for entry in entries:
        if bool(entry.split) != bool(entries[0].split):
            raise entry.error("some rows have a split and some have none")
        for name in entry.labels:
            if "," in name and any(_label(part.strip()) in names for part in name.split(",")):
                raise entry.error(f"is '{name}' one class or several? Separate labels with ';'")
        path = _locate(entry, roots[entry.file])
        id = storable_id(path.removeprefix(f"{root}/") if path else entry.path)
        item = items.get(id) or Item(id, path, (), roles[entry.split], entry.group.casefold())
        if item.split != roles[entry.split]:
            raise entry.error(f"{entry.path} is in both the training and the test split")
        labels = tuple(sorted({*item.labels, *(index[name] for name in entry.labels)}))
        items[id] = item._replace(labels=labels)
    if entries and not any(item.path for item in items.values()):
        raise entries[0].error(f"no listed file exists, such as {root / entries[0].path}")
    return Listing(classes, list(items.values()), notes)
