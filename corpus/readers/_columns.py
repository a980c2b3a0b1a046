"""Named columns out of rows, wherever the header is and however it was typed."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from statistics import mode
from typing import Any, NamedTuple, Self

import numpy as np

from cotopic.corpus._spool import TextSpool
from cotopic.corpus.readers._verbatim import Verbatim

SEARCHED_ROWS = 100  # for the header


class Row(NamedTuple):
    place: str  # as a message gives it: "row 7"
    cells: Sequence[Any]


@dataclass(frozen=True)
class Wanted:
    """The columns that a table must have, and those that are read if it has them.

    The columns `texts` are joined into each row's text. They are required, and are kept as columns too
    only if they are also named elsewhere.
    """

    others: Sequence[str]
    optional: Sequence[str] = ()
    texts: Sequence[str] = ()
    and_the_rest: bool = False
    verbatim: bool = False  # also keep every cell of every column

    @property
    def required(self) -> list[str]:
        return [*self.texts, *self.others]

    def locate(self, header: Sequence[Any]) -> dict[str, int]:
        """Where each wanted column is in `header`."""
        typed = [as_text(cell).strip() for cell in header]
        keys = list(map(name_key, typed))
        found = {}
        for name in (*self.required, *self.optional):
            alike = [column for column, key in enumerate(keys) if key and key == name_key(name)]
            alike = [column for column in alike if typed[column] == name.strip()] or alike
            if len(alike) > 1:
                raise ValueError(f"it has {len(alike)} columns called {name!r}; rename all but one")
            if alike:
                found[name] = alike[0]
            elif name in self.required:
                raise ValueError(f"it has no column {name!r}; its columns are {listing(filter(None, typed))}")
        for column, name in enumerate(typed if self.and_the_rest else ()):
            if name and column not in found.values():
                found[name if name not in found else f"{name} {column + 1}"] = column
        return found

    def count_in(self, cells: Sequence[Any]) -> tuple[int, int]:
        """How many of the required names, and of the optional ones, are among `cells`."""
        keys = {name_key(cell) for cell in cells if isinstance(cell, str) and len(cell) < 1000}
        required, optional = ({*map(name_key, names)} & keys for names in (self.required, self.optional))
        return len(required), len(optional)


@dataclass
class Table:
    """The wanted columns, under the names by which they were asked for."""

    columns: dict[str, list[Any]]
    places: list[str] = field(default_factory=list)
    separator: str | None = None
    text_columns: Sequence[str] = ()
    texts: TextSpool = field(default_factory=TextSpool)
    verbatim: Verbatim | None = None

    @classmethod
    def empty(cls, names: Iterable[str], wanted: Wanted, separator: str | None = None) -> Self:
        only_texts = {*wanted.texts} - {*wanted.others, *wanted.optional}
        return cls({name: [] for name in names if name not in only_texts}, [], separator, wanted.texts)

    def append(self, place: str, cells: Mapping[str, Any]) -> None:
        parts = (single(cells.get(name), name, place, joined_by=" ") for name in self.text_columns)
        self.texts.append("\n\n".join(filter(None, map(as_text, parts))))
        self.places.append(place)
        for name, column in self.columns.items():
            column.append(cells.get(name))

    def values(self, name: str, *, joined_by: str | None = None) -> list[Any]:
        cells = zip(self.columns[name], self.places, strict=True)
        return [single(cell, name, place, joined_by=joined_by) for cell, place in cells]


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
    top = list(islice(rows, SEARCHED_ROWS))
    if not top:
        raise ValueError("it is empty")
    found = find_header(top, wanted)
    depth, header = -found.height, top[-found.height].cells
    located = wanted.locate(header)
    if sum(sum(map(is_filled, row.cells)) >= found.width for row in top[:depth]) > (found.width < 3):
        warnings.warn(
            f"Took {top[depth].place} for the header, and passed over the rows above.", stacklevel=2
        )
    table, short = Table.empty(located, wanted, separator), []
    table.verbatim = Verbatim(as_text(cell).strip() for cell in header) if wanted.verbatim else None
    for row, following in pairwise(chain(top[depth + 1 :], rows, [None])):
        assert row is not None
        if found.width > 1 and row.cells == header:  # Files that were joined repeat it.
            continue
        if separator:
            _check_width(row, header, located[wanted.required[0]], separator)
            if len(row.cells) < len(header) and any(map(is_filled, header[len(row.cells) :])):
                short.append(row.place)
        if following is None and _is_total(row.cells):
            warnings.warn(f"Passed over {row.place}, which holds totals.", stacklevel=2)
        else:
            cells = {name: row.cells[at] for name, at in located.items() if at < len(row.cells)}
            table.append(row.place, cells)
            if table.verbatim:
                table.verbatim.append(row.cells)
    if short:
        warnings.warn(
            f"{len(short):,} row(s) have fewer cells than the header, first {short[0]}. The missing cells "
            "were read as empty; if a text has a line break, put the text in quotes.",
            stacklevel=2,
        )
    return table


def _check_width(row: Row, header: Sequence[Any], needed: int, separator: str) -> None:
    named = len(header)
    while not is_filled(header[named - 1]):
        named -= 1
    too_long = len(row.cells) > len(header) and any(map(is_filled, row.cells[named:]))
    if too_long or len(row.cells) <= needed:
        raise ValueError(
            f"{row.place} has {len(row.cells)} cell(s), but the header has {len(header)}; "
            f"a text that holds {separator!r} or a line break must be in quotes"
        )


def _is_total(cells: Sequence[Any]) -> bool:
    filled = [as_text(cell) for cell in cells if is_filled(cell)]
    if len(filled) < 2 or name_key(filled[0]).rstrip(":") not in ("total", "totals", "grand total"):
        return False
    return not any(character.isalpha() for cell in filled[1:] for character in cell)


def name_key(name: str) -> str:
    """What two spellings of one name share: "Review_Text " and "review text"."""
    return " ".join(re.sub("[_\ufeff]", " ", unicodedata.normalize("NFKC", name).casefold()).split())


def single(cell: Any, name: str, place: str, *, joined_by: str | None = None) -> Any:
    """A cell as one value. JSON, Parquet and frames can also hold lists, mappings and bytes."""
    if joined_by and is_list(cell) and not any(isinstance(item, dict) for item in cell):
        return joined_by.join(map(as_text, cell))
    if is_list(cell) or isinstance(cell, dict | bytes):
        raise ValueError(f"in {place}, {name!r} is a {type(cell).__name__}, not a text or a number")
    return cell


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | np.ndarray)


def is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell) and not cell.isspace()
    return cell is not None and not (isinstance(cell, float) and cell != cell)


def as_text(cell: Any) -> str:
    """A cell as a spreadsheet would show it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell) if is_filled(cell) else ""


def listing(names: Iterable[Any], most: int = 40) -> str:
    shown = [repr(name if len(name) <= 60 else f"{name[:57]}...") for name in map(str, names)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
