"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from cotopic.corpus.readers._columns import (
    SEARCHED_ROWS,
    Row,
    Table,
    Wanted,
    find_header,
    is_filled,
    listing,
    name_key,
    table_from_rows,
)
from cotopic.corpus.readers._files import check_zip, from_extra, option

_MOST_ROWS = 2**20  # The format's own limit.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # How a workbook stores a control character.


def read_workbook(path: Path, wanted: Wanted, sheet: str | None = None) -> Table:
    """The table on `sheet`, or else on the one visible sheet that has the columns."""
    openpyxl = from_extra("openpyxl", "xlsx", path)
    check_zip(path)
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it would not save.
        with _parsing():
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            chosen = _find(book.worksheets, wanted) if sheet is None else _named(book.worksheets, sheet)
            return table_from_rows(_rows(chosen), wanted)


def _named(sheets: list[Any], name: str) -> Any:
    for sheet in sheets:
        if name_key(sheet.title) == name_key(name):
            return sheet
    raise ValueError(f"it has no sheet {name!r}; its sheets are {listing(sheet.title for sheet in sheets)}")


def _find(sheets: list[Any], wanted: Wanted) -> Any:
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if not visible:
        raise ValueError("it has no visible sheet")
    headers = {sheet: find_header(list(islice(_rows(sheet), SEARCHED_ROWS)), wanted) for sheet in visible}
    needed = wanted.count_in(wanted.required)[0]
    complete = [sheet.title for sheet, header in headers.items() if header.matches[0] == needed]
    if len(complete) > 1:
        raise ValueError(
            f"the sheets {listing(complete)} all have the columns; choose one with {option('sheet')}"
        )
    return max(headers, key=headers.__getitem__)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record the wrong ones.
    with _parsing():
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > _MOST_ROWS:
                raise ValueError(f"a sheet has over {_MOST_ROWS:,} rows")
            cells = list(map(_value, row))
            if any(map(is_filled, cells)):
                yield Row(f"row {number} of sheet {sheet.title!r}", cells)


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # 7, shown as 007
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever its XML parser and its own lookups raise.
        raise ValueError(f"it is damaged, or not an xlsx workbook ({error})") from None
