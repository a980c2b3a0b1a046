"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from cotopic.corpus.readers._columns import Table, Wanted, is_filled, listing, name_key
from cotopic.corpus.readers._files import SETTINGS_LOCK, check_zip, from_extra, option
from cotopic.corpus.readers._headers import SEARCHED_ROWS, Row, find_header, table_from_rows
from cotopic.runtime import warn

_MOST_ROWS = 2**20  # The format's own limit.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # How a workbook stores a control character.


def read_workbook(path: Path, wanted: Wanted, sheet: str | None = None) -> Table:
    """Return the table on `sheet`, or else on the one visible sheet that has the columns."""
    openpyxl = from_extra("openpyxl", "xlsx", path)
    check_zip(path)
    with SETTINGS_LOCK, warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it would not save.
        with _parsing():
            (reader := openpyxl.reader.excel.ExcelReader(file, read_only=True, data_only=True)).read()
        with closing(reader.wb):
            chosen = _chosen(reader.wb.worksheets, wanted, sheet)
            with _parsing():
                part = next(to.target for of, to in reader.parser.find_sheets() if of.name == chosen.title)
                is_stale = b"fullCalcOnLoad" in reader.archive.read(reader.parser.workbook_part_name)
                merged, unsaved = _unstreamed(reader.archive.open(part), is_stale)
                ranges = list(map(openpyxl.utils.range_boundaries, merged))
            if unsaved:
                message = f"{len(unsaved):,} formula(s) have no saved value, first the one in {unsaved[0]}"
                warn(f"{message}. Save the workbook from a spreadsheet program.")
            return table_from_rows(_rows(chosen, ranges), wanted)


def _chosen(sheets: list[Any], wanted: Wanted, name: str | None) -> Any:
    if name is not None:
        if named := [sheet for sheet in sheets if name_key(sheet.title) == name_key(name)]:
            return named[0]
        raise ValueError(f"it has no sheet {name!r}; its sheets are {listing(each.title for each in sheets)}")
    if not (visible := [sheet for sheet in sheets if sheet.sheet_state == "visible"]):
        raise ValueError("it has no visible sheet")
    headers = {sheet: find_header(list(islice(_rows(sheet), SEARCHED_ROWS)), wanted) for sheet in visible}
    needed = wanted.count_in(wanted.required)[0]
    if len(full := [sheet.title for sheet, header in headers.items() if header.matches[0] == needed]) > 1:
        raise ValueError(f"the sheets {listing(full)} all have the columns; name one with {option('sheet')}")
    return max(headers, key=headers.__getitem__)


def _unstreamed(sheet: IO[bytes], is_stale: bool) -> tuple[list[str], list[Any]]:
    """Return the merged ranges and the formulas with no value, which openpyxl's streaming leaves out."""
    blank, merged, unsaved = ("", "0") if is_stale else ("",), [], []  # XlsxWriter saves 0 for a formula.
    for _, node in iterparse(sheet):
        if node.tag.endswith("}mergeCell"):
            merged.append(node.attrib["ref"])
        elif node.tag.endswith("}row"):
            formulas = (cell for cell in node.iterfind("{*}c/{*}f/..") if cell.get("t") != "str")
            unsaved += [cell.get("r") for cell in formulas if cell.findtext("{*}v", "") in blank]
            node.clear()
    return merged, unsaved


def _rows(sheet: Any, merged: Sequence[tuple[int, int, int, int]] = ()) -> Iterator[Row]:
    """Yield the rows that are not empty. A cell that is merged with those below gives them its value."""
    sheet.reset_dimensions()  # Some programs record the wrong ones.
    bottoms = {(top, left - 1): bottom for left, top, _, bottom in merged}
    above: dict[int, tuple[int, Any]] = {}  # by column: the last row of a merged cell, and its value
    with _parsing():
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > _MOST_ROWS:
                raise ValueError(f"a sheet has over {_MOST_ROWS:,} rows")
            if any(map(is_filled, (cells := dict(enumerate(map(_value, row)))).values())):
                above |= {at: (bottoms[number, at], cells[at]) for at in cells if (number, at) in bottoms}
                cells |= {at: value for at, (bottom, value) in above.items() if number <= bottom}
                yield Row(f"row {number} of sheet {sheet.title!r}", [*map(cells.get, range(max(cells) + 1))])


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
