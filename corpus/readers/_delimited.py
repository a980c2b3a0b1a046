"""CSV and TSV, with whichever separator the header uses."""

import csv
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from cotopic.corpus.readers import _files
from cotopic.corpus.readers._columns import Table, Wanted, is_filled
from cotopic.corpus.readers._headers import SEARCHED_ROWS, Row, find_header, table_from_rows
from cotopic.runtime import warn

_NO_SEPARATOR = "\uffff"  # A non-character, for a table of one column, whose commas need no quotes.
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')


def read_delimited(path: Path, wanted: Wanted, encoding: str | None = None) -> Table:
    lines = partial(_files.lines, path, encoding)
    with _files.SETTINGS_LOCK, ExitStack() as stack:
        stack.callback(csv.field_size_limit, csv.field_size_limit(_files.MAX_DOCUMENT_SIZE))
        tops = {mark: list(islice(_rows(lines(), mark, strict=False), SEARCHED_ROWS)) for mark in ",;\t|"}
        headers = {mark: find_header(top, wanted) for mark, top in tops.items()}
        if not (top := tops[separator := max(headers, key=headers.__getitem__)]):
            raise ValueError("it is empty")
        width = len(top[-headers[separator].height].cells)
        rows = _rows(lines(), separator if width > 1 else _NO_SEPARATOR)
        # Many programs write TSV with no quoting, so that a quote may open a cell and never close.
        is_tsv = separator == "\t" if width > 1 else _files.suffix(path) in (".tsv", ".tab")
        if is_tsv and all(line.count("\t") == width - 1 for line in filter(is_filled, lines())):
            joined = _joined_by_quotes(_rows(lines(), "\t"), width)
            if width > 1 or joined is None:
                rows = _tabbed_rows(lines())
            if joined:
                how = "one row a line, though" if width > 1 else "several lines as one text, since"
                message = f"Read {how} the quotes in {joined} could hold a line break"
                warn(f"{message}. To leave no doubt, save the table as CSV.")
        return table_from_rows(rows, wanted, separator=separator)


def _rows(lines: Iterator[str], separator: str, *, strict: bool = True) -> Iterator[Row]:
    """Yield the rows that are not empty, numbered as a spreadsheet numbers them."""
    trimmed = (line.rstrip(" \n") + "\n" for line in lines)
    reader, place = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict), "row 1"
    try:
        for number, cells in enumerate(reader, 2):
            if any(map(is_filled, cells)) or (cells == [""] and separator == _NO_SEPARATOR):
                yield Row(place, cells)
            place = f"row {number}" + f" (line {reader.line_num + 1})" * (reader.line_num + 1 != number)
    except csv.Error as error:
        if "limit" in str(error):
            _files.check_size(csv.field_size_limit() + 1, f"a cell in {place}")
        cause = f"{place} opens a quote that is not closed at the end of its cell"
        raise ValueError(f'{cause}; inside quotes, write a quote as ""') from None


def _joined_by_quotes(rows: Iterator[Row], width: int) -> str | None:
    """Return the first row that spans lines, or "" if none does. None means that the quotes are stray."""
    try:
        odd = [row for row in rows if len(row.cells) != width or "\n" in "".join(row.cells)]
    except ValueError:
        return None
    return None if any(len(row.cells) != width for row in odd) else next((row.place for row in odd), "")


def _tabbed_rows(lines: Iterator[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        cells = ((cell, _QUOTED.fullmatch(cell)) for cell in line.rstrip("\n").split("\t"))
        if any(map(is_filled, unquoted := [q[1].replace('""', '"') if q else cell for cell, q in cells])):
            yield Row(f"row {number}", unquoted)
