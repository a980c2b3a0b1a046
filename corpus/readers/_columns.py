"""Collecting named columns from a table's records, whatever the spelling of their names."""

import json
import re
import unicodedata
from ast import literal_eval
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from itertools import tee
from operator import itemgetter
from typing import Any

import numpy as np

from cotopic.corpus._given import is_missing
from cotopic.corpus._html import cell_text
from cotopic.corpus._spool import Texts, TextSpool
from cotopic.corpus.readers._files import option
from cotopic.runtime import tracked

Record = tuple[str, tuple[Any, ...], Sequence[Any]]  # its place, such as "row 7"; its header; its cells

# A list as Python, NumPy, JSON or R writes it into a cell.
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|(?<!\w)-?\d[\d.]*+""")
_ITEMS = rf"(?:\s*(?:{_ITEM.pattern}|np\.\w+\((?:{_ITEM.pattern})\)),?)*+"
_LIST = re.compile(rf"(?:set|c)?[\[({{]{_ITEMS}\s*[\])}}]")
_MOMENTS: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}  # A datetime is a date too.


@dataclass(frozen=True)
class Wanted:
    """The columns that a table must have, and those that are read if it has them.

    The columns `texts` are joined into each row's text. They are required, and are kept as columns too
    only if they are also named elsewhere.
    """

    others: Sequence[str]
    optional: Sequence[str] = ()
    texts: Sequence[str] = ()
    verbatim: bool = False  # also keep every cell of every column
    types: Mapping[str, str] = field(default_factory=dict)  # that the user stated, by column

    @property
    def required(self) -> list[str]:
        return [*self.texts, *self.others]

    def stated(self, name: str) -> str | None:
        """Return the type that the user gave this column, however its name was spelled."""
        return {name_key(key): stated for key, stated in self.types.items()}.get(name_key(name))

    def locate(self, header: Sequence[Any]) -> dict[str, int]:
        """Return the index of each wanted column in `header`."""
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
                advice = f". Name the one with the texts in {option('text')}" * (name in self.texts)
                raise ValueError(
                    f"it has no column {name!r}; its columns are {listing(filter(None, typed))}{advice}"
                )
        return found

    def count_in(self, cells: Sequence[Any]) -> tuple[int, int]:
        """Return how many of the required names, and how many of the optional ones, are among `cells`.

        A survey's "Question - Part" counts if the question is there, since its parts are in the next row.
        """
        keys = {name_key(cell) for cell in cells if isinstance(cell, str) and len(cell) < 1000}
        required, optional = (
            {key for key in map(name_key, names) if {key, key.rpartition(" - ")[0] or key} & keys}
            for names in (self.required, self.optional)
        )
        return len(required), len(optional)


class Verbatim:
    """Every cell of a table as it was typed, to be handed back beside the results.

    A row is kept as a line of JSON, so a large table stays on the disk.
    """

    def __init__(self, header: Iterable[str] = ()) -> None:
        self._header = list(header)
        self._used = {column for column, name in enumerate(self._header) if name}
        self._spool = TextSpool()
        self._rows: Texts | None = None

    def append(self, cells: Iterable[Any]) -> None:
        stored = list(map(_stored, cells))[: len(self._header)]
        if len(self._used) < len(self._header):
            self._used.update(column for column, cell in enumerate(stored) if cell not in (None, ""))
        self._spool.append(json.dumps(stored, ensure_ascii=False))

    def append_record(self, record: Mapping[str, Any]) -> None:
        self._header += sorted(record.keys() - self._header, key=list(record).index)
        self.append(map(record.get, self._header))

    def columns(self) -> list[tuple[str, Iterator[Any]]]:
        """Return each column's name and cells, unless it has neither. Iterate over them in step."""
        if self._rows is None:
            self._rows = self._spool.finish()
        blank, used = [None] * len(self._header), sorted(self._used)
        rows = ([*map(_restored, json.loads(line)), *blank] for line in self._rows)
        return [
            (self._header[column], map(itemgetter(column), copy))
            for column, copy in zip(used, tee(rows, len(used)), strict=True)
        ]


@dataclass
class Table:
    """The wanted columns, under the names by which they were asked for."""

    columns: dict[str, list[Any]]
    wanted: Wanted
    places: list[str] = field(default_factory=list)
    separator: str | None = None
    texts: TextSpool = field(default_factory=TextSpool)
    former_texts: TextSpool = field(default_factory=TextSpool)  # as for `Corpus`
    verbatim: Verbatim | None = None
    decimal: str | None = None  # the mark that the user gave

    def values(self, name: str, *, joined_by: str | None = None) -> list[Any]:
        cells = zip(self.columns[name], self.places, strict=True)
        return [single(cell, name, place, joined_by=joined_by) for cell, place in cells]

    def lists(self, name: str) -> list[Any]:
        """Return a column's cells as `values` does, but allow a cell to be a list."""
        cells = zip(self.columns[name], self.places, strict=True)
        return [cell if _is_flat_list(cell) else single(cell, name, place) for cell, place in cells]


def table_from(
    records: Iterable[Record], wanted: Wanted, header: tuple[Any, ...] = (), separator: str | None = None
) -> Table:
    """Return the wanted columns of some records. Only the first required column must be in every one."""
    lenient = replace(wanted, texts=(), others=(), optional=[*wanted.required, *wanted.optional])
    only_texts, first = {*wanted.texts} - {*wanted.others, *wanted.optional}, wanted.required[0]
    layouts = {header: lenient.locate(header)}
    table = Table(
        {name: [] for name in layouts[header] if name not in only_texts}, wanted, separator=separator
    )
    readers = [str if wanted.stated(name) == "verbatim" else cell_text for name in wanted.texts]
    table.verbatim = Verbatim(as_text(cell).strip() for cell in header) if wanted.verbatim else None
    for place, names, cells in tracked(records, "Reading"):
        if names not in layouts:
            if first not in layouts.setdefault(names, lenient.locate(names)):
                raise ValueError(f"{place} has no column {first!r}; its columns are {listing(names)}")
            for name in layouts[names].keys() - only_texts - table.columns.keys():
                table.columns[name] = [None] * len(table.places)
        row = {name: cells[column] for name, column in layouts[names].items() if column < len(cells)}
        typed = [as_text(single(row.get(name), name, place, joined_by=" ")) for name in wanted.texts]
        parts = [read(cell) for read, cell in zip(readers, typed, strict=True)]
        table.texts.append("\n\n".join(filter(None, parts)))
        table.former_texts.append("" if parts == typed else "\n\n".join(filter(None, typed)))
        table.places.append(place)
        for name, column in table.columns.items():
            column.append(row.get(name))
        if table.verbatim and names == header:
            table.verbatim.append(cells)
        elif table.verbatim:
            table.verbatim.append_record(dict(zip(map(as_text, names), cells, strict=False)))
    if not any(layouts):
        raise ValueError("it is empty")
    wanted.locate(list({name_key(as_text(name)): name for names in layouts for name in names}.values()))
    return table


def name_key(name: str) -> str:
    """Return the key that a name's spellings share, such as "Review_Text " and "review text"."""
    return " ".join(re.sub("[_\ufeff]", " ", unicodedata.normalize("NFKC", name).casefold()).split())


def single(cell: Any, name: str, place: str, *, joined_by: str | None = None) -> Any:
    """Return a cell as one value. A list is joined by `joined_by`, and is an error without that."""
    if joined_by and isinstance(cell, str) and cell.startswith(("['", '["')):
        cell = unpacked(cell)
    if joined_by and _is_flat_list(cell):
        return joined_by.join(map(as_text, cell))
    if is_list(cell) or isinstance(cell, dict | bytes):
        raise ValueError(f"in {place}, {name!r} is a {type(cell).__name__}, not a text or a number")
    return cell


def unpacked(cell: Any) -> Any:
    """Return the list that a text such as "['tea', 'jam']" spells. Any other cell is returned as it is."""
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        with suppress(SyntaxError, ValueError):
            return [literal_eval(item) for item in _ITEM.findall(cell)]
    return cell


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | np.ndarray)


def _is_flat_list(cell: Any) -> bool:
    return is_list(cell) and not any(isinstance(item, dict) for item in cell)


def is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell) and not cell.isspace()
    return is_list(cell) or not is_missing(cell)


def as_text(cell: Any) -> str:
    """Return a cell as a spreadsheet would show it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell) if is_filled(cell) else ""


def listing(names: Iterable[Any], most: int = 40) -> str:
    """Return names as a quoted list for a message, with at most `most` of them spelled out."""
    shown = [repr(name if len(name) <= 60 else f"{name[:57]}...") for name in map(str, names)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def _stored(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int | float):
        return cell
    for name, kind in _MOMENTS.items():
        if isinstance(cell, kind):
            return [name, cell.isoformat()]
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if isinstance(cell, bytes) else str(cell)


def _restored(cell: Any) -> Any:
    return _MOMENTS[cell[0]].fromisoformat(cell[1]) if isinstance(cell, list) else cell
