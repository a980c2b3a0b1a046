"""CSV and TSV, with whichever separator the header uses."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from cotopic.corpus.readers import _files
from cotopic.corpus.readers._columns import (
    SEARCHED_ROWS,
    Row,
    Table,
    Wanted,
    find_header,
    is_filled,
    table_from_rows,
)

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\uffff"  # A non-character, for a table of one column, whose commas need no quotes.
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')


def read_delimited(path: Path, wanted: Wanted, encoding: str | None = None) -> Table:
    with _long_cells():
        separator, width = _layout(path, wanted, encoding)
        if width == 1:
            rows = _rows(path, encoding, _NO_SEPARATOR)
        elif separator == "\t" and _is_one_row_a_line(path, encoding, width):
            _warn_if_quotes_could_join_lines(path, encoding, width)
            rows = _tabbed_rows(path, encoding)
        else:
            rows = _rows(path, encoding, separator)
        return table_from_rows(rows, wanted, separator=separator)


def _layout(path: Path, wanted: Wanted, encoding: str | None) -> tuple[str, int]:
    """The separator that gives the likeliest header, and the number of cells in that header."""
    tops = {
        separator: list(islice(_rows(path, encoding, separator, strict=False), SEARCHED_ROWS))
        for separator in _SEPARATORS
    }
    headers = {separator: find_header(top, wanted) for separator, top in tops.items()}
    separator = max(headers, key=headers.__getitem__)
    if not tops[separator]:
        raise ValueError("it is empty")
    return separator, len(tops[separator][-headers[separator].height].cells)


def _rows(path: Path, encoding: str | None, separator: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty, numbered as a spreadsheet numbers them."""
    lines = (line.rstrip(" \n") + "\n" for line in _files.lines(path, encoding))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = line = 1
    try:
        for cells in reader:
            if any(map(is_filled, cells)) or (cells == [""] and separator == _NO_SEPARATOR):
                yield Row(_place(number, line), cells)
            number, line = number + 1, reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            _files.check_size(csv.field_size_limit() + 1, f"a cell in {_place(number, line)}")
        raise ValueError(
            f"{_place(number, line)} opens a quote that is not closed at the end of its cell; "
            'inside quotes, write a quote as ""'
        ) from None


def _place(number: int, line: int) -> str:
    return f"row {number}" if number == line else f"row {number} (line {line})"


def _is_one_row_a_line(path: Path, encoding: str | None, width: int) -> bool:
    """Many programs write TSV with no quoting, so that a quote may open a cell and never close."""
    return all(line.count("\t") == width - 1 for line in _files.lines(path, encoding) if is_filled(line))


def _warn_if_quotes_could_join_lines(path: Path, encoding: str | None, width: int) -> None:
    joined = None
    with suppress(ValueError):  # Then the quotes are certainly stray.
        for row in _rows(path, encoding, "\t"):
            if len(row.cells) != width:
                return
            joined = joined or (row.place if any("\n" in cell for cell in row.cells) else None)
        if joined:
            warnings.warn(
                f"Read one row a line, though the quotes in {joined} could hold a line break. "
                "If they do, save the table as CSV.",
                stacklevel=2,
            )


def _tabbed_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    for number, line in enumerate(_files.lines(path, encoding), 1):
        cells = [_unquoted(cell) for cell in line.rstrip("\n").split("\t")]
        if any(map(is_filled, cells)):
            yield Row(f"row {number}", cells)


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(_files.MAX_DOCUMENT_SIZE)
    try:
        yield
    finally:
        csv.field_size_limit(before)
