"""topics.csv and clusters.csv: the sheet in which a user names, merges and drops."""

import csv
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cotopic.analysis import find_part
from cotopic.cli._tables import plain, unguarded
from cotopic.corpus import (
    EncodingError,
    Table,
    Wanted,
    as_text,
    is_filled,
    read_delimited,
    read_workbook,
    reading,
)

EDITED = ("name", "merge_into", "drop")

Row = dict[str, Any]  # as `table` of a curated model gives it
Entries = dict[int, list[Any]]  # by number, the cells of EDITED

_NUMBER = re.compile(r"(?:(?:topic|cluster)[ _]?|#)?(\d{1,9})(?:[.,]0*)?", re.IGNORECASE)
# A spreadsheet program writes a ticked box in its own language.
_YES = {*"yes y x 1 true drop ✓ ✔ ja wahr waar oui vrai si sí sim vero verdadero verdadeiro истина".split()}  # noqa: SIM905
_NO = {"", *"no n - 0 false keep nein nee falsch onwaar non faux não falso ложь".split()}  # noqa: SIM905


@dataclass(frozen=True)
class NameSheet:
    """One file, as the user saved it.

    Attributes:
        lines: The number on each line, or None on one that holds only notes.
    """

    file: Path
    content: bytes
    table: Table
    lines: list[int | None]
    entries: Entries

    @classmethod
    def read(cls, file: Path, noun: str, rows: Sequence[Row]) -> Self:
        content, wanted = file.read_bytes(), Wanted([noun, *EDITED], ["words"], verbatim=True)
        with reading(file), warnings.catch_warnings(action="ignore"):
            try:
                table = (read_workbook if file.suffix == ".xlsx" else read_delimited)(file, wanted)
            except EncodingError:  # Its own advice is about the input's encoding.
                raise ValueError(f"it is not UTF-8; save it as 'CSV UTF-8', or as {file.stem}.xlsx") from None
            cells = {name: list(map(_text, column)) for name, column in table.columns.items()}
            lines = _numbers(cells, table.places, noun, {row[noun] for row in rows})
            _check_words(cells.get("words", ()), lines, table.places, noun, rows)
            entries = _entries(cells, lines, table.places, noun, rows)
        return cls(file, content, table, lines, entries)

    @property
    def is_plain(self) -> bool:
        """Whether the table has every cell of the CSV file, so that writing it again loses nothing."""
        assert self.table.verbatim is not None
        text = io.StringIO(self.content.decode("utf-8-sig"), newline="")
        rows = csv.reader(text, delimiter=self.table.separator or ",", skipinitialspace=True)
        names, columns = zip(*self.table.verbatim.columns(), strict=True)
        in_table = (cell for row in (names, *zip(*columns, strict=True)) for cell in row)
        return sum(map(is_filled, in_table)) == sum(is_filled(cell) for row in rows for cell in row)

    def updated(self, ours: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        """Our columns in the user's order of rows and columns, and all else as it was typed."""
        assert self.table.verbatim is not None
        numbers = next(iter(ours.values()))
        lines = [*self.lines, *(number for number in numbers if number not in self.lines)]
        typed = [(name, []) for name, _ in self.table.verbatim.columns()]  # type: ignore[var-annotated]
        for cells in zip(*(cells for _, cells in self.table.verbatim.columns()), strict=True):
            for (_, column), cell in zip(typed, cells, strict=True):
                column.append(unguarded(as_text(cell)))
        places = Wanted((), list(ours)).locate([name for name, _ in typed])
        typed += [(name, []) for name in ours if name not in places]
        by_place = {place: name for name, place in places.items()}

        columns: dict[str, list[Any]] = {}
        for place, (name, column) in enumerate(typed):
            column += [None] * (len(lines) - len(column))
            if (name := by_place.get(place, name)) in ours and name not in columns:
                new = dict(zip(numbers, ours[name], strict=True))
                column = [new.get(number, cell) for number, cell in zip(lines, column, strict=True)]
            columns[name if name and name not in columns else f"{name or 'notes'} {place + 1}"] = column
        return columns


def entries_of(rows: Sequence[Row], noun: str) -> Entries:
    return {row[noun]: [_text(row["name"]), row["merge_into"], row["drop"]] for row in rows}


def columns_of(rows: Sequence[Row], noun: str, shares: Mapping[int, float]) -> dict[str, list[Any]]:
    """A merged or a dropped one has no share of its own."""
    return {name: [row[name] for row in rows] for name in (noun, "name", "merge_into")} | {
        "drop": ["yes" if row["drop"] else None for row in rows],
        "share": [round(float(shares.get(row[noun], 0)), 4) for row in rows],
        "words": list(map(_words, rows)),
    }


def _numbers(
    cells: Mapping[str, list[str]], places: list[str], noun: str, known: set[int]
) -> list[int | None]:
    lines = list(map(_number, cells[noun]))
    for line, number in enumerate(lines):
        if number not in known and (number is not None or any(cells[name][line] for name in EDITED)):
            raise ValueError(
                f"{places[line]} has {cells[noun][line][:60]!r} in the column {noun!r}, "
                f"but the model has no such {noun}"
            )
    return lines


def _check_words(
    typed: Sequence[str], lines: list[int | None], places: list[str], noun: str, rows: Sequence[Row]
) -> None:
    """The words tell which topic a name was meant for."""
    words = {row[noun]: _text(_words(row)) for row in rows}
    filled = [
        (cell, n, place) for cell, n, place in zip(typed, lines, places, strict=False) if cell and n in words
    ]
    for cell, number, place in filled:
        if cell != words[number] and cell in words.values():
            raise ValueError(
                f"{place} has the words of another {noun} than {number}. Was one column sorted alone?"
            )
    if filled and not any(cell == words[number] for cell, number, _ in filled):
        raise ValueError(f"its words are not those of the {noun}s that were fitted in this folder")


def _entries(
    cells: Mapping[str, list[str]], lines: list[int | None], places: list[str], noun: str, rows: Sequence[Row]
) -> Entries:
    names = {row[noun]: row["name"] for row in rows}
    names |= {n: name for n, name in zip(lines, cells["name"], strict=True) if n is not None and name}
    entries: Entries = {}
    for number, place, name, home, drop in zip(lines, places, *(cells[name] for name in EDITED), strict=True):
        if number is None:
            continue
        if (drop := re.sub(r"[.,]0+$", "", drop.casefold())) not in _YES | _NO:
            raise ValueError(f"{place} has {drop[:60]!r} in the column 'drop'; write yes, or leave it empty")
        try:
            into = find_part(home if (key := _number(home)) is None else key, names, noun) if home else None
        except ValueError as error:
            raise ValueError(f"{place}, in the column 'merge_into': {error}") from None
        entry = [name, None if into == number else into, drop in _YES]
        if entries.setdefault(number, entry) != entry:
            raise ValueError(f"{place} is a second line for {noun} {number}, and the two disagree")
    return entries


def _number(cell: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.fullmatch(cell)) else None


def _words(row: Row) -> str:
    return ", ".join(row["words"])


def _text(cell: Any) -> str:
    return " ".join(plain(unguarded(as_text(cell))).split())
