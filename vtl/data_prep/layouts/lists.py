"""A sheet that names files and their labels: a spreadsheet, a CSV, or a Caffe-style list."""

import math
import os
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from vtl.data_prep.items import Item, Listing, Source, Span, id_of_clip
from vtl.data_prep.layouts import cells, scan
from vtl.data_prep.layouts.columns import Columns, find_columns
from vtl.data_prep.layouts.headings import header_score, parse_option
from vtl.data_prep.layouts.locating import Locator, tidy_path
from vtl.data_prep.layouts.sheets import WORKBOOKS, Sheet, read_sheets
from vtl.errors import VtlError
from vtl.formats.records import storable_id


class _Entry(NamedTuple):
    """One row, or one of the clips in it. `problem` is why it is left out, if it is."""

    file: Path
    line: int
    listed: str
    path: str | None
    labels: tuple[str, ...]
    split: str
    group: str
    span: Span | None
    problem: str


def split_lists(folder: Path, any_name: bool = False) -> dict[Path, str]:
    """Caffe's habit: train.txt beside val.txt or test.txt. With `any_name`, also my_train.csv."""
    files = [
        x
        for x in sorted(folder.iterdir())
        if x.suffix.lower() in (".txt", ".csv", ".tsv", *WORKBOOKS)
    ]
    found = {file: split for file in files if (split := scan.split_named(file.stem))}
    if any_name and not found:
        for file in files:
            words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", file.stem)
            splits = [split for x in words if (split := scan.split_named(x.removesuffix("list")))]
            if len(splits) == 1 and not scan.is_hidden(file.name):
                found[file] = splits[0]
        if len(set(found.values())) < len(found):
            return {}
    return found if "train" in found.values() and len(set(found.values())) > 1 else {}


class _Rows:
    """Reads the rows of one sheet, by the roles of its columns."""

    def __init__(self, sheet: Sheet, columns: Columns, locator: Locator, commas: str) -> None:
        self._sheet, self._columns, self._locator, self._commas = sheet, columns, locator, commas
        self._names_in = cache(self._names_in_cell)

    def __iter__(self) -> Iterator[_Entry]:
        for line, row in self._sheet.rows:
            try:
                yield from self._entries(line, row)
            except VtlError as error:
                raise VtlError(f"{self._sheet.file}:{line}: {error}") from None

    def _cell(self, row: list[str], role: str) -> str:
        indices = self._columns.roles.get(role)
        if indices and "\n" in row[indices[0]]:
            raise VtlError("a quote is not closed on this line.")
        return row[indices[0]] if indices else ""

    def _entries(self, line: int, row: list[str]) -> Iterator[_Entry]:
        listed, named, group = (self._cell(row, role) for role in ("path", "split", "group"))
        if not listed or "\0" in listed:
            raise VtlError("this row names no file.")
        if named and not scan.split_named(named):
            raise VtlError(f"the split '{named}' is not train, val or test.")
        split = scan.split_named(named) or self._sheet.split
        names, problem = self._labels(row)
        listed = tidy_path(listed)
        path, span = self._locate(listed, self._span(row), [split, *names, *row])
        group = "" if cells.is_placeholder(group) else cells.plain(group).casefold()
        timed = [x for name in names if (x := cells.timed_label(name))]
        clips = [(tuple(names), span)]
        if timed and len(timed) == len(names) and span is None:
            clips = [((name,), (start, end)) for name, start, end in timed]
        for labels, span in clips:
            why = "it does not end after it starts" if span and span[1] <= span[0] else problem
            why = why and f"line {line}: {why}"
            yield _Entry(self._sheet.file, line, listed, path, labels, split, group, span, why)

    def _names_in_cell(self, text: str) -> list[str]:
        if "\n" in text and self._sheet.file.suffix.lower() not in WORKBOOKS:
            raise VtlError("a quote is not closed on this line.")
        names = cells.labels(text.replace("\n", ";"), self._commas == "split")
        for name in names:
            if "," in name and not self._commas:
                raise VtlError(
                    f"is '{name}' one class or several? Say so with --columns commas=keep or "
                    "--columns commas=split, or separate labels with ';'."
                )
        return names

    def _labels(self, row: list[str]) -> tuple[list[str], str]:
        """The row's labels, or the reason why they are not known."""
        indices, headings = self._columns.roles["label"], self._columns.names
        if self._columns.are_flags:
            unknown = [row[x] for x in indices if cells.flag(row[x]) is None]
            raised = [(n, x) for n, x in enumerate(indices) if cells.flag(row[x])]
            names = [] if unknown else [cells.plain(headings[x] or str(n)) for n, x in raised]
        else:
            names = [name for index in indices for name in self._names_in(row[index])]
            unknown = list(filter(cells.is_placeholder, names))
            names = [name for name in names if name not in unknown]
        return names, f"it is unlabelled ('{unknown[0]}')" if unknown and not names else ""

    def _span(self, row: list[str]) -> Span | None:
        times = {}
        for role in ("start", "end", "duration"):
            if (text := self._cell(row, role)) and not cells.is_placeholder(text):
                times[role] = cells.seconds(text)
                if math.isnan(times[role]):
                    raise VtlError(
                        f"the {role} '{text}' is not a time in seconds or h:mm:ss. To use whole "
                        "files, give --columns start=,end="
                    )
                heading = self._columns.names[self._columns.roles[role][0]]
                if re.search(r"(?<![a-z])(ms|msec|milliseconds)\W*$", heading.lower()):
                    times[role] /= 1000
        start = times.get("start", 0.0)
        return (start, times.get("end", start + times.get("duration", math.inf))) if times else None

    def _locate(
        self, listed: str, span: Span | None, hints: list[str]
    ) -> tuple[str | None, Span | None]:
        found = self._locator.find_all(listed)
        if span and found:
            # A file that is named after its times has been cut to them already.
            pattern = re.compile(rf"[_-]0*{span[0]:.0f}[_-]0*{span[1]:.0f}(\.\w+)?$")
            if cut := [path for path in found if pattern.search(path)]:
                found, span = cut, None
            else:
                found = [x for x in found if not re.search(r"_\d{6}_\d{6}(\.\w+)?$", x)]
        for hint in hints if len(found) > 1 else ():  # it may lie in a folder that its row names
            folders = {x: [scan.split_named(y) or y for y in x.split(os.sep)[:-1]] for x in found}
            found = [path for path in found if hint in folders[path]] or found
        if len(found) > 1:
            raise VtlError(f"'{listed}' could be {found[0]} or {found[1]}. Give its whole path.")
        return next(iter(found), None), span


def _with_header(sheet: Sheet, locator: Locator) -> Sheet:
    """A header in words that we do not know shows by naming no file, above a row that does."""
    if sheet.header or len(sheet.rows) < 3:
        return sheet
    (_, first), (_, second) = sheet.rows[:2]
    if re.search(r"[\d./]", "".join(first)) or any(map(locator.find_any, first)):
        return sheet
    is_header = any(map(locator.find_any, second))
    return sheet._replace(header=first, rows=sheet.rows[1:]) if is_header else sheet


def _with_paths(sheet: Sheet, pattern: str) -> Sheet:
    """The sheet with one more column, made from others by a pattern such as `{show}_{take}.mp4`."""
    header, parts = sheet.header or [], re.split(r"\{(.*?)\}", pattern)
    if unknown := [name for name in parts[1::2] if name not in header]:
        raise VtlError(f"{sheet.file}: --columns path={pattern} names no column '{unknown[0]}'.")
    for _, row in sheet.rows:
        row.append("".join(row[header.index(x)] if n % 2 else x for n, x in enumerate(parts)))
    return sheet._replace(header=[*header, pattern])


def _read_entries(source: Source, root: Path, notes: list[str]) -> list[_Entry]:
    where, given = source.annotations or source.path, parse_option(source.columns)
    files = {where: ""} if where.is_file() else split_lists(where, any_name=True)
    if not files:
        raise VtlError(
            f"{where}: expected a sheet of labels, or train.txt beside test.txt or val.txt."
        )
    entries: list[_Entry] = []
    anywhere = Locator([root], source.kind)
    for file, split in files.items():
        # Caffe's own recipe keeps each list's files in a folder named after the list.
        has_folder = split and (root / file.stem).is_dir()
        locator = Locator([root, root / file.stem], source.kind) if has_folder else anywhere
        for sheet in read_sheets(file, split, partial(header_score, given)):
            sheet = _with_header(sheet, locator)
            if "{" in given.get("path", ""):
                sheet = _with_paths(sheet, given["path"])
            columns = find_columns(sheet, given, locator.find_any)
            if source.kind == "images" and columns.roles["start"]:
                raise VtlError(f"{file}: images have no start and end. Give --columns start=,end=")
            notes.append(f"Reading {file}: {columns}")
            entries += _Rows(sheet, columns, locator, given.get("commas", ""))
    return entries


def _id(entry: _Entry, root: Path) -> str:
    name = entry.path.removeprefix(f"{root}/") if entry.path else entry.listed
    return storable_id(id_of_clip(name, entry.span) if entry.span else name)


def read(source: Source) -> Listing:
    """List the files that a sheet names, with their labels."""
    root, notes = source.path if source.path.is_dir() else source.path.parent, list[str]()
    entries = _read_entries(source, root, notes)
    if not any(entry.path for entry in entries):
        raise VtlError(
            f"{entries[0].file}:{entries[0].line}: no listed file exists, such as "
            f"{entries[0].listed}, in {root} or below it."
        )
    roles, merged = scan.split_roles({entry.split for entry in entries})
    names = {name for entry in entries if not entry.problem for name in entry.labels}
    classes = scan.class_order(names, source.annotations or source.path)
    index = {name: position for position, name in enumerate(classes)}
    items: dict[str, Item] = {}
    for entry in sorted(entries, key=lambda x: bool(x.problem)):
        id, split, where = _id(entry, root), roles[entry.split], f"{entry.file}:{entry.line}"
        if entry.problem:
            items.setdefault(id, Item(id, None, (), split, problem=entry.problem))
            continue
        if bool(entry.split) != bool(entries[0].split):
            raise VtlError(
                f"{where}: some rows have a split and some have none. Give all rows one."
            )
        labels = {index[name] for name in entry.labels}
        if earlier := items.get(id):
            if earlier.split != split:
                raise VtlError(
                    f"{where}: {entry.listed} is in both the training and the test split."
                )
            labels.update(earlier.labels)
        # The clips of one file are a group, if the sheet puts them in no other.
        group = (
            (earlier and earlier.group)
            or entry.group
            or (id.rpartition("#t=")[0] if entry.span else "")
        )
        items[id] = Item(id, entry.path, tuple(sorted(labels)), split, group, span=entry.span)
    blank = [x.id for x in items.values() if not x.labels and not x.problem]
    if blank and source.kind == "videos":
        notes.append(
            f"{len(blank):,} videos, such as {blank[0]}, have no label, and count as showing "
            "none of the classes. To leave one out, write N/A as its label."
        )
    return Listing(classes, list(items.values()), notes + merged)
