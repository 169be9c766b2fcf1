"""Lines and tables, as editors and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from vtl.data_prep.layouts.headings import plain
from vtl.errors import VtlError
from vtl.files import read_text

SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 20

Row = tuple[int, dict[str, str]]


def lines(path: Path) -> list[tuple[int, str]]:
    """Each line that says something, with its number."""
    stripped = enumerate((line.strip() for line in read_text(path).split("\n")), 1)
    return [(number, line) for number, line in stripped if line]


def cells(path: Path, text: str, separator: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not empty, with its line number."""
    source = io.StringIO(text)
    for _ in range(skip):
        source.readline()
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    ended = skip
    try:
        for row in reader:
            number, ended = ended + 1, skip + reader.line_num
            if any(cell.strip() for cell in row):
                yield number, [cell.strip() for cell in row]
    except csv.Error as error:
        raise VtlError(f"{path}:{ended + 1}: {error}") from None


def read_table(path: Path, *headings: str) -> list[Row]:
    """Rows by column, below the first line that has all these headings."""
    text = read_text(path)
    for skip, line in enumerate(text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]):
        for separator in SEPARATORS:
            _, header = next(cells(path, line[:10_000], separator), (0, []))
            found = [plain(cell) for cell in header]
            if all(found.count(plain(name)) == 1 for name in headings):
                columns = {name: found.index(plain(name)) for name in headings}
                return list(_rows(path, cells(path, text, separator, skip + 1), header, columns))
    raise VtlError(f"{path}: no header line has each of the columns {', '.join(headings)} once")


def _rows(
    path: Path, rows: Iterator[tuple[int, list[str]]], header: list[str], found: dict[str, int]
) -> Iterator[Row]:
    for number, row in rows:
        if row == header or (row[0].startswith("#") and not any(row[1:])):
            continue
        if any(row[len(header) :]):
            raise VtlError(f"{path}:{number}: more cells than the header has; quote the value")
        row += [""] * len(header)
        values = {column: row[index] for column, index in found.items()}
        if any("\n" in value for value in values.values()):
            raise VtlError(f"{path}:{number}: a quote is not closed on this line")
        yield number, values
