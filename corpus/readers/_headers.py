"""Which rows of a sheet are headers, and which are data."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from statistics import mode
from typing import Any, NamedTuple

from cotopic.corpus.readers._columns import Record, Table, Wanted, as_text, is_filled, name_key, table_from
from cotopic.corpus.readers._surveys import Questions, count_further_headers
from cotopic.runtime import warn

SEARCHED_ROWS = 100  # for the header: more than any title block, and few enough to parse four ways


class Row(NamedTuple):
    place: str  # as a message gives it: "row 7"
    cells: Sequence[Any]


class Header(NamedTuple):
    """A row as a candidate for the header. The fields are in order of importance, so `max` picks the best."""

    matches: tuple[int, int]
    spans_table: bool  # which a title does not
    height: int  # 0 for the first row, -1 for the second, ...
    width: int


def find_header(top: Sequence[Row], wanted: Wanted) -> Header:
    """Return the row among the `top` ones that is most likely to be the header."""
    widths = [sum(map(is_filled, row.cells)) for row in top]
    usual = max(2, mode(widths)) if widths else 2
    matches = [wanted.count_in(row.cells) for row in top]

    def is_data(depth: int) -> bool:
        """Return whether a row is data that happens to contain a column's name, such as "text"."""
        has_number = any(map(_has_number, top[depth].cells))
        recurs = matches.count(matches[depth]) > 1
        is_only_sign = wanted.required == ["text"] and matches[depth] == (1, 0) and widths[0] == usual
        is_inside = is_only_sign and _are_rows_of_data(top[:depth], widths[depth])
        return max(widths[:depth], default=0) >= widths[depth] and (has_number or recurs or is_inside)

    candidates = (
        Header(matches[depth], width >= usual, -depth, width)
        for depth, width in enumerate(widths)
        if not (any(matches[depth]) and is_data(depth))
    )
    return max(candidates, default=Header((-1, -1), False, 0, 0))


def table_from_rows(rows: Iterable[Row], wanted: Wanted, *, separator: str | None = None) -> Table:
    """Return the columns below the header. With a `separator`, the rows may differ in length."""
    rows = iter(rows)
    if not (top := list(islice(rows, SEARCHED_ROWS))):
        raise ValueError("it is empty")
    found = find_header(top, wanted)
    depth = -found.height
    records = _records(chain(top[depth:], rows), wanted, separator)
    first = next(records)  # A wrong name is the first thing to tell.
    if _are_rows_of_data(top[:depth], found.width):
        warn(f"Took {top[depth].place} for the header, and left out the rows above.")
    return table_from(records, wanted, first[1], separator)


def _records(rows: Iterator[Row], wanted: Wanted, separator: str | None) -> Iterator[Record]:
    """Yield the first header, and then each row of data with the header that applies to it."""
    short = []
    for number, (header, below) in enumerate(_files(rows, wanted)):
        top = list(islice(below, SEARCHED_ROWS))
        questions, cells = Questions(tuple(header.cells)), [row.cells for row in top]
        if n_headers := count_further_headers(header.cells, cells, wanted, top[0].place if top else ""):
            questions = Questions.of(header.cells, cells[0], cells[n_headers:], wanted)
        try:
            needed = wanted.locate(questions.header)[wanted.required[0]]
        except ValueError as error:
            joined = f"{header.place} starts a file that was joined on, and " * (number > 0)
            raise ValueError(f"{joined}{error}") from None
        if number == 0:
            yield header.place, questions.header, ()
        own = questions.header[: len(questions.header) - len(questions.spans)]
        for row in chain(top[n_headers:], below):
            if (
                separator
                and len(row.cells) != len(own)
                and _is_short(row, own, needed if needed < len(own) else 0, separator)
            ):
                short.append(row.place)
            yield row.place, questions.header, questions.cells(row.cells)
    if short:
        message = f"{len(short):,} row(s) have fewer cells than the header, first {short[0]}. The rest count"
        warn(f"{message} as empty; if a text has a line break, put it in quotes.")


def _files(rows: Iterator[Row], wanted: Wanted) -> Iterator[tuple[Row, Iterator[Row]]]:
    """Yield each header with the rows below it. A table that was joined from files has several."""
    header = next(rows)
    names = _names(header.cells)
    landmarks = {*(name for name in names if wanted.count_in([name])[0]), *_names(header.cells[:1])}

    def with_headers(header: Row) -> Iterator[tuple[Row, Row | None]]:
        yield header, None
        for row, following in pairwise(chain(rows, [None])):
            assert row is not None
            typed = _names(row.cells)
            is_alike = typed & landmarks and 2 * len(typed & names) > min(len(names), max(len(typed), 2))
            is_alike = is_alike and len(" ".join(typed & names).split()) > 1  # One word may be an answer.
            if is_alike and not any(_has_number(cell) for cell in row.cells if cell not in header.cells):
                yield (header := row), None
            elif following is None and _is_total(row.cells):
                warn(f"Passed over {row.place}, which holds totals.")
            else:
                yield header, row

    for first, pairs in groupby(with_headers(header), itemgetter(0)):
        yield first, (row for _, row in pairs if row is not None)


def _names(cells: Sequence[Any]) -> set[str]:
    return {cell.strip().casefold() for cell in cells if isinstance(cell, str) and len(cell) < 1000} - {""}


def _has_number(cell: Any) -> bool:
    return as_text(cell).strip().isdigit()


def _are_rows_of_data(above: Sequence[Row], width: int) -> bool:
    """Return whether rows above a header are as wide as it. In a narrow table, one may be a title."""
    return sum(sum(map(is_filled, row.cells)) >= width for row in above) > (width < 3)


def _is_short(row: Row, header: Sequence[Any], needed: int, separator: str) -> bool:
    """Return whether a row lacks cells. Raise an error if it lacks the `needed` one, or has too many."""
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
