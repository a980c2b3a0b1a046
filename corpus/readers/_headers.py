"""Which rows of a sheet are headers, and which are data."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import mode
from typing import Any, NamedTuple

from cotopic.corpus.readers._columns import Record, Table, Wanted, as_text, is_filled, name_key, table_from

SEARCHED_ROWS = 100  # for the header

# Cells of the further header rows of Qualtrics and SurveyMonkey. The questions stand above the import ids.
_IMPORT_ID = re.compile(r"\{\W*ImportId\b.*")
_SURVEY_HEADER = re.compile(rf"{_IMPORT_ID.pattern}|Open-Ended Response|Response ?ID|(Start|Recorded) Date")


class Row(NamedTuple):
    place: str  # as a message gives it: "row 7"
    cells: Sequence[Any]


class Header(NamedTuple):
    """The likeliest header among some rows. Of two candidates, the greater is the likelier."""

    matches: tuple[int, int]
    spans_table: bool  # which a title does not
    height: int  # 0 for the first row, -1 for the second, ...
    width: int


def find_header(top: Sequence[Row], wanted: Wanted) -> Header:
    widths = [sum(map(is_filled, row.cells)) for row in top]
    usual = max(2, mode(widths)) if widths else 2
    matches = [wanted.count_in(row.cells) for row in top]

    def is_data(depth: int) -> bool:
        """Below another header, a column of kinds may well hold the value "text"."""
        has_number = any(as_text(cell).strip().isdigit() for cell in top[depth].cells)
        recurs = matches.count(matches[depth]) > 1
        return max(widths[:depth], default=0) >= widths[depth] and (has_number or recurs)

    candidates = (
        Header(matches[depth], width >= usual, -depth, width)
        for depth, width in enumerate(widths)
        if not (any(matches[depth]) and is_data(depth))
    )
    return max(candidates, default=Header((-1, -1), False, 0, 0))


def table_from_rows(rows: Iterable[Row], wanted: Wanted, *, separator: str | None = None) -> Table:
    """The columns below the header. With a `separator`, the rows came from text and may be ragged."""
    rows = iter(rows)
    if not (top := list(islice(rows, SEARCHED_ROWS))):
        raise ValueError("it is empty")
    found = find_header(top, wanted)
    depth, header = -found.height, tuple(top[-found.height].cells)
    wanted.locate(header)  # A wrong name is the first thing to tell.
    if sum(sum(map(is_filled, row.cells)) >= found.width for row in top[:depth]) > (found.width < 3):
        warnings.warn(f"Took {top[depth].place} for the header, and left out the rows above.", stacklevel=2)
    if (below := top[depth + 1 :]) and _names_numbers(below) and not _has(_SURVEY_HEADER, *below[:2]):
        warnings.warn(f"Read {below[0].place} as data. If it is a second header, delete it.", stacklevel=2)
    return table_from(_records(chain(below, rows), header, wanted, separator), wanted, header, separator)


def _records(rows: Iterable[Row], header: tuple, wanted: Wanted, separator: str | None) -> Iterator[Record]:
    """Each row of data, with the header above it: files that were joined bring their own, in any order."""
    needed = wanted.locate(header)[wanted.required[0]]
    names, name = _names(header), as_text(header[needed]).strip().casefold()
    landmarks, is_first, short = {name, as_text(header[0]).strip().casefold()}, True, []
    for row, following in pairwise(chain(rows, [None])):
        assert row is not None
        typed = _names(row.cells)
        if typed & landmarks and 2 * len(typed & names) > min(len(names), max(len(typed), 2)):
            header, is_first = tuple(row.cells), True
            try:
                needed = wanted.locate(header)[wanted.required[0]]
            except ValueError as error:
                raise ValueError(f"{row.place} starts a file that was joined on, and {error}") from None
        elif following is None and _is_total(row.cells):
            warnings.warn(f"Passed over {row.place}, which holds totals.", stacklevel=2)
        elif not is_first or not (
            _has(_SURVEY_HEADER, row) or _has(_IMPORT_ID, following) or name in _names(row.cells[needed:][:1])
        ):
            if separator and len(row.cells) != len(header) and _is_short(row, header, needed, separator):
                short.append(row.place)
            is_first = False
            yield row.place, header, row.cells
    if short:
        message = f"{len(short):,} row(s) have fewer cells than the header, first {short[0]}. The rest count"
        warnings.warn(f"{message} as empty; if a text has a line break, put it in quotes.", stacklevel=2)


def _names(cells: Sequence[Any]) -> set[str]:
    return {cell.strip().casefold() for cell in cells if isinstance(cell, str) and len(cell) < 1000} - {""}


def _has(pattern: re.Pattern[str], *rows: Row | None) -> bool:
    return any(pattern.fullmatch(as_text(cell)) for row in rows if row for cell in row.cells)


def _names_numbers(rows: Sequence[Row]) -> bool:
    """Whether the first row has words in every column in which the others have numbers or dates."""
    columns = ([*map(as_text, cells)] for cells in zip(*(row.cells for row in rows), strict=False))
    above = [top for top, *rest in columns if re.fullmatch(r"\d{3,}", "".join(cell[:1] for cell in rest))]
    return bool(above) and all(re.match(r"\D{5}", top) for top in above)


def _is_short(row: Row, header: Sequence[Any], needed: int, separator: str) -> bool:
    named = max(at for at, cell in enumerate(header, 1) if is_filled(cell))
    if len(row.cells) <= needed or (len(row.cells) > len(header) and any(map(is_filled, row.cells[named:]))):
        raise ValueError(
            f"{row.place} has {len(row.cells)} cell(s), but the header has {len(header)}; "
            f"a text that holds {separator!r} or a line break must be in quotes"
        )
    return len(row.cells) < named


def _is_total(cells: Sequence[Any]) -> bool:
    first, *rest = [as_text(cell) for cell in cells if is_filled(cell)] or [""]
    is_named = name_key(first).rstrip(":") in ("total", "totals", "grand total")
    return is_named and bool(rest) and not any(map(str.isalpha, "".join(rest)))
