"""Tables that a spreadsheet program opens as they were meant, and in which a text is never a formula."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

import numpy as np

from cotopic.runtime import warn

Columns = Mapping[str, Iterable[Any]]

CHOICES = "cotopic choices"  # the hidden sheet behind a drop-down list

_ROWS_AT_ONCE = 1024
_LONGEST_CELL, _MOST_ROWS = 32_767, 2**20  # in a workbook
_SEPARATORS = ",;\t"  # that a spreadsheet program may split on, whichever the file has
_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"[\t\r]|\s*[{_SIGNS}]")
_INNER_FORMULA = rf'"*[{_SIGNS}]|[ "]*[=\uff1d]'  # After a space, ", -5" and ", @ann" are plain text.
_SPLITS = {
    own: re.compile(rf"(?<=[{_SEPARATORS.replace(own, '')}\n])(?={_INNER_FORMULA})") for own in ",;\t|"
}
_INNER_GUARD = re.compile(rf"(?<=[{_SEPARATORS}\n])'(?={_INNER_FORMULA})")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and moves
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and links
    r"|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"
)
_LINE_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x85]")
_NEEDS_QUOTES = re.compile(rf'[{_SEPARATORS}|"\r\n]')


def as_csv(columns: Columns, separator: str = ",", decimal: str = ".") -> Iterator[bytes]:
    """Yield a CSV file in pieces, with the byte-order mark that Excel needs. None and NaN are empty cells."""

    def line(row: Iterable[Any]) -> str:
        return as_line([as_cell(value, separator, decimal) for value in row], separator)

    yield codecs.BOM_UTF8
    rows = _rows(columns)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        yield "".join(f"{line(row)}\r\n" for row in some).encode("utf-8", "replace")


def as_line(cells: Iterable[str], separator: str) -> str:
    quoted = ('"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells)
    return separator.join(quoted) or '""'


def as_cell(value: Any, separator: str = ",", decimal: str = ".") -> str:
    """Return a cell's text. One that would run as a formula gets an apostrophe, the mark for plain text.

    Quotes are no protection from a program that expects another separator: it splits inside them. So a
    formula that would then start a cell is marked too.
    """
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = _SPLITS[separator].sub("'", plain("" if value is None else str(value)))
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """Return a cell without the apostrophes that `as_cell` added."""
    return _INNER_GUARD.sub("", cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell)


def plain(text: str) -> str:
    """Return the text without control characters and a terminal's escape sequences."""
    return _LINE_BREAK.sub("\n", _ESCAPES.sub("", text))


def as_workbook(
    columns: Columns,
    title: str,
    choices: tuple[int, Sequence[str]] | None = None,
    identifier: str | None = None,
) -> bytes:
    """Return a workbook of one sheet. A cell has a type here, so a text needs no apostrophe.

    `choices` are the place of a column, and what its drop-down list offers. Other values may still be typed.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    def cell(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str):
            return None if value != value else value
        if len(text := plain(value).encode("utf-8", "replace").decode()) > _LONGEST_CELL:
            message = f"The workbook cuts texts at {_LONGEST_CELL:,} characters. The CSV file has them whole."
            warn(message)
        typed = WriteOnlyCell(sheet, text[:_LONGEST_CELL])
        typed.data_type = "s"
        if _FORMULA.match(text):
            typed.quotePrefix = True  # It stays text when it is edited.
        return typed if text else None

    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    sheet.freeze_panes, book.properties.identifier = "A2", identifier
    if choices:
        letter, listed = get_column_letter(choices[0] + 1), book.create_sheet(CHOICES)
        listed.sheet_state = "hidden"
        for choice in choices[1]:
            listed.append([cell(choice)])
        cells, source = f"{letter}2:{letter}{_MOST_ROWS}", f"'{CHOICES}'!$A$1:$A${len(choices[1])}"
        sheet.data_validations.append(DataValidation("list", source, allow_blank=True, sqref=cells))
        for at in range(choices[0], len(columns)):
            sheet.column_dimensions[get_column_letter(at + 1)].width = 30
    for row in _rows(columns):
        sheet.append(list(map(cell, row)))
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@dataclass(frozen=True)
class rounded:
    """A column of shares, which a file has to four places. It is never copied whole."""

    shares: np.ndarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.shares, dtype, copy=copy)

    def __iter__(self) -> Iterator[float]:
        for start in range(0, len(self.shares), _ROWS_AT_ONCE):
            yield from self.shares[start : start + _ROWS_AT_ONCE].astype(np.float64).round(4).tolist()


def _rows(columns: Columns) -> Iterator[Iterable[Any]]:
    """Return the header and the rows. An array of truth values is written as "yes" or as nothing."""

    def cells(column: Any) -> Iterable[Any]:
        return np.where(column, "yes", "") if getattr(column, "dtype", None) == np.bool_ else column

    return chain([columns], zip(*map(cells, columns.values()), strict=True))
