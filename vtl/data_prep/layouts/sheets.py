"""A sheet of labels as rows of cells, from a spreadsheet, a CSV file or lines of words."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from vtl.data_prep.layouts import scan, tables
from vtl.errors import VtlError
from vtl.files import read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_HEADER_WITHIN_ROWS = 20
_FILE_NAME = r".*\.(?=\d*[A-Za-z])[A-Za-z0-9]{2,5}"
_names_a_file = re.compile(_FILE_NAME).fullmatch
_WORDS = re.compile(rf"""("[^"]+"|{_FILE_NAME}|\S+)(?:\s+(.*))?""")

Row = tuple[int, list[str]]
"""A line's number and its cells."""
HeaderScore = Callable[[list[str]], int]
"""How many of the file column and the label column a row would name, as a header."""


class Sheet(NamedTuple):
    """Rows of equal length. `split` is what the name of the file or worksheet says."""

    file: Path
    header: list[str] | None
    rows: list[Row]
    split: str = ""


def _find_start(rows: list[Row], score: HeaderScore) -> tuple[int, bool, int] | None:
    """Where a table starts below any titles, whether with a header, and how sure that is."""
    wide = [i for i, (_, row) in enumerate(rows) if len(row) - row.count("") > 1]
    data = next((i for i, (_, row) in enumerate(rows) if any(map(_names_a_file, row))), None)
    for wanted in (2, 1):
        headers = [
            i
            for i in wide
            if score(rows[i][1]) == wanted and not any(map(_names_a_file, rows[i][1]))
        ]
        if wanted == 1:  # a class may be called `image` or `clip`
            headers = [i for i in headers[:1] if data is None] or [
                i for i in headers if i < (data or 0)
            ][-1:]
        if headers:
            return headers[0], True, 2 + wanted
    if data is None or len(rows[data][1]) < 2:
        widths = {len(row) for _, row in rows[wide[0] :]} if wide else set()
        return (wide[0], False, 1) if len(widths) == 1 and data is None else None
    is_below_header = data - 1 in wide and len(rows[data - 1][1]) == len(rows[data][1])
    has_header = is_below_header and "" not in rows[data - 1][1][1:]
    return (data - 1 if has_header else data), has_header, 2


def _table(file: Path, rows: Iterable[Row], has_header: bool, split: str) -> Sheet:
    rows = iter(rows)
    header = next(rows)[1] if has_header else None
    kept = []
    for number, row in rows:
        is_comment = row[0].startswith("# ") or (row[0].startswith("#") and not any(row[1:]))
        is_comment |= row[0].startswith("```") or row[0].lower() in ("total", "grand total")
        if header and any(row[len(header) :]) and not is_comment:
            raise VtlError(
                f"{file}:{number}: more cells than the header has. Put quotes round any value "
                "that holds the separator."
            )
        if row != header and not is_comment:
            kept.append((number, row))
    width = len(header) if header else max((len(row) for _, row in kept), default=0)
    for _, row in kept:
        row[width:] = [""] * (width - len(row))
    return Sheet(file, header, kept, split)


def _words(file: Path, split: str) -> Sheet:
    """Lines of a path and more words, as Caffe's lists have. The path may hold spaces."""
    lines = [(number, line) for number, line in tables.lines(file) if not line.startswith("# ")]
    matches = [(number, match) for number, x in lines if (match := _WORDS.fullmatch(x[:5000]))]
    titles = next((i for i, (_, x) in enumerate(matches[:4]) if _names_a_file(x[1].strip('"'))), 0)
    parsed = []
    for number, match in matches[titles:]:
        numbered = re.fullmatch(r"(-?\d+(?:[\s,;|]+-?\d+)*)(?:\s+(.*))?", match[2] or "")
        numbers = re.findall(r"-?\d+", numbered[1]) if numbered else []
        words = ((numbered or match)[2] or "").split()
        parsed.append((number, match[1].strip('"'), numbers, words))
    # The same count of numbers on every line makes columns. Otherwise they are all labels.
    are_columns = len(Counter(len(numbers) for _, _, numbers, _ in parsed)) == 1
    rows = (
        (number, [path, *(numbers if are_columns or not numbers else [";".join(numbers)]), *words])
        for number, path, numbers, words in parsed
    )
    return _table(file, rows, False, split)


def _text(file: Path, split: str, score: HeaderScore) -> Sheet:
    text, found = read_text(file), []
    top = "\n".join(line[:100_000] for line in text[:1_000_000].split("\n", 200)[:200])
    for separator in tables.SEPARATORS:
        rows = list(islice(tables.cells(file, top, separator), _HEADER_WITHIN_ROWS))
        has_words = any(len(x) == 1 and re.match(rf"{_FILE_NAME} ", x[0]) for _, x in rows)
        if (start := _find_start(rows, score)) and (start[1] or not has_words or separator != "\t"):
            found.append((*start, separator))
    if not found or (max(x[2] for x in found) == 1 and re.match(r"[^\s,;|]+ +\d", top)):
        return _words(file, split)
    skip, has_header, _, separator = max(found, key=lambda x: x[2])
    return _table(file, islice(tables.cells(file, text, separator), skip, None), has_header, split)


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _worksheets(file: Path) -> Iterator[tuple[str, list[Row]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    has_merges = file.suffix.lower() != ".ods"  # the library cannot read them there
    try:
        with CalamineWorkbook.from_path(file) as workbook:
            for name in workbook.sheet_names:
                worksheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
                grid = [
                    list(map(_cell_text, x)) for x in worksheet.to_python(skip_empty_area=False)
                ]
                for (top, left), (bottom, _) in (has_merges and worksheet.merged_cell_ranges) or ():
                    for row in grid[top : bottom + 1]:  # a merged cell stands for each of its rows
                        row[left : left + 1] = grid[top][left : left + 1]
                margin = (worksheet.start or (0, 0))[1]
                yield name, [(n, row[margin:]) for n, row in enumerate(grid, 1) if any(row)]
    except CalamineError as error:
        raise VtlError(
            f"{file}: this is no workbook, or a damaged or locked one ({error})."
        ) from None


def _workbook(file: Path, split: str, score: HeaderScore) -> list[Sheet]:
    found = {}
    for name, rows in _worksheets(file):
        if start := _find_start(rows[:_HEADER_WITHIN_ROWS], score):
            sheet = _table(file, rows[start[0] :], start[1], scan.split_named(name) or split)
            found[name] = (start[2] > 1, sheet)
    sheets = {name: x for name, (lists_files, x) in found.items() if lists_files or len(found) == 1}
    if len(sheets) > 1 and not all(map(scan.split_named, sheets)):
        raise VtlError(
            f"{file}: the worksheets {', '.join(map(repr, sheets))} all list files. Keep one of "
            "them, or name them train and test."
        )
    return list(sheets.values())


def read_sheets(file: Path, split: str, score: HeaderScore) -> list[Sheet]:
    """The table in a file, or those in a workbook that has a worksheet for each split."""
    suffix = file.suffix.lower()
    if suffix in (".json", ".jsonl", ".xml", ".numbers", ".parquet"):
        raise VtlError(f"{file}: labels in this format are unsupported. Save them as CSV or .xlsx.")
    sheets = _workbook(file, split, score) if suffix in WORKBOOKS else [_text(file, split, score)]
    if not any(sheet.rows for sheet in sheets):
        raise VtlError(f"{file}: found no rows. Each row should hold a file's name and its label.")
    return [sheet for sheet in sheets if sheet.rows]
