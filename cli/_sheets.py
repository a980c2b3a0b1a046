"""The sheet of questions that comes back."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from cotopic.cli._tables import as_csv, unguarded
from cotopic.corpus import (
    Corpus,
    EncodingError,
    Table,
    Wanted,
    as_number,
    as_text,
    is_filled,
    read_delimited,
    read_workbook,
    reading,
)
from cotopic.report import excerpts

_COLUMNS = ("row", "id", "answer", "text")
_LONGEST_TEXT = 3_000


@dataclass
class Sheet:
    """The questions, which the user owns: rounds add rows, and change nothing that was typed.

    `rows` are the documents' numbers from 0. The sheet counts from 1, as documents.csv does.
    """

    file: Path
    table: Table = field(default_factory=lambda: Table({name: [] for name in _COLUMNS}))
    rows: list[int] = field(default_factory=list)

    @classmethod
    def read(cls, file: Path) -> Self:
        """The CSV file, and the workbook of the same name if the user saved one. The newer has the say."""
        if not (book := file.with_suffix(".xlsx")).exists():
            return cls._read_one(file)
        older, newer = sorted((file, book), key=lambda path: path.stat().st_mtime)
        sheet = cls._read_one(newer)
        with suppress(ValueError):  # An unreadable file may be why the other was saved.
            sheet._take_answers_from(cls._read_one(older))
        return sheet

    @classmethod
    def _read_one(cls, file: Path) -> Self:
        wanted = Wanted(["row", "answer"], ["id", "text"], and_the_rest=True)
        with reading(file):
            try:
                table = (read_workbook if file.suffix == ".xlsx" else read_delimited)(file, wanted)
            except EncodingError:  # Its own advice is about the input's encoding.
                raise ValueError("it is not UTF-8; save it as 'CSV UTF-8', or as questions.xlsx") from None
            table.columns = {name: [None] * len(table.places) for name in _COLUMNS} | table.columns
            return cls(file, table, list(map(_row, table.columns["row"], table.places)))

    def _take_answers_from(self, other: "Sheet") -> None:
        for row, (cell, place) in other.answers.items():
            if row not in self.rows:
                line = other.rows.index(row)
                for name, cells in self.table.columns.items():
                    cells.append(other.table.columns[name][line] if name in _COLUMNS else None)
                self.rows.append(row)
                self.table.places.append(f"{place} of {other.file.name!r}")
            elif not is_filled(self.table.columns["answer"][line := self.rows.index(row)]):
                self.table.columns["answer"][line] = cell

    @property
    def is_blank(self) -> bool:
        return not any(map(is_filled, self.table.columns["answer"]))

    @property
    def answers(self) -> dict[int, tuple[Any, str]]:
        """By document: the cell, and where it is."""
        found: dict[int, tuple[Any, str]] = {}
        for row, cell, place in zip(self.rows, self.table.columns["answer"], self.table.places, strict=True):
            if is_filled(cell):
                cell = unguarded(cell) if isinstance(cell, str) else cell
                if found.setdefault(row, (cell, place))[0] != cell:
                    raise ValueError(f"{found[row][1]} and {place} give two answers for one document")
        return found

    def with_questions(self, corpus: Corpus, rows: Iterable[int], separator: str | None) -> Iterator[bytes]:
        new = [row for row in rows if row not in self.rows]
        added = {
            "row": [row + 1 for row in new],
            "id": corpus.ids[new].tolist(),
            "text": [" ".join(text.split()) for text in excerpts(corpus, new, _LONGEST_TEXT)],
        }
        blank = [None] * len(new)
        columns = {name: cells + added.get(name, blank) for name, cells in self.table.columns.items()}
        # Where the input has semicolons, the user's spreadsheet program expects them.
        return as_csv(columns, self.table.separator or (";" if separator == ";" else ","))


def _row(cell: Any, place: str) -> int:
    number = as_number(cell, ".")
    if not (number >= 1 and number.is_integer()):
        raise ValueError(
            f"{place} has {as_text(cell)[:60]!r} in the column 'row', where it needs a document's number"
        )
    return int(number) - 1
