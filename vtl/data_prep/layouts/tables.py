"""Lines and tables, as editors and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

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


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def find_table(
    path: Path, columns: Mapping[str, Collection[str]], required: Collection[str]
) -> list[Row] | None:
    """Rows by column, below the first line that names the required ones; None if no line does.

    `columns` gives the headings that each may go by, best first.
    """
    text = read_text(path)
    for skip, line in enumerate(text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]):
        for separator in SEPARATORS:
            _, header = next(cells(path, line[:10_000], separator), (0, []))
            headings = [_plain(cell) for cell in header]
            found = {
                column: next(headings.index(name) for name in names if name in headings)
                for column, names in columns.items()
                if set(names) & set(headings)
            }
            if set(required) <= set(found):
                for index in found.values():
                    if headings.count(headings[index]) > 1:
                        raise VtlError(
                            f"{path}:{skip + 1}: two columns are named '{header[index]}'"
                        )
                return list(_rows(path, cells(path, text, separator, skip + 1), header, found))
    return None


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


def read_table(path: Path, *headings: str) -> list[Row]:
    """The rows of a table that must have all these columns."""
    table = find_table(path, {name: [_plain(name)] for name in headings}, headings)
    if table is None:
        raise VtlError(f"{path}: no header line with the columns {', '.join(headings)}")
    return table
