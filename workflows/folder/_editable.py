"""A sheet that the user edits: as a CSV file, as a workbook of the same name beside it, or as both.

The CSV file is the record. Each cell of the workbook that has changed since it was last read is
copied into the record. Where both files changed one cell, the newer one wins.

A kind of sheet says what each line is about, and what we write on it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from cotopic.corpus import as_text, reading
from cotopic.runtime import warn
from cotopic.workflows._tables import plain
from cotopic.workflows.folder._sheet import Layout, Line, Sheet, is_superseded

Cells = dict[str, Any]  # by column, with "" for an empty one


class Answer(NamedTuple):
    cell: Any
    place: str


@dataclass
class Entry:
    """What one line says.

    Attributes:
        key: The number of what it is about, or None.
        cells: Those that are the user's to fill in.
        mark: What the line is known by, from one reading to the next.
        fault: Why the line's key is left open, if it is.
    """

    line: Line
    place: str
    key: int | None
    cells: Cells
    mark: str = ""
    fault: str = ""


class Editable(ABC):
    """The CSV file, with the workbook's edits taken in. `seen` has the workbook's cells as last read.

    Attributes:
        entries: One for each line of the CSV file.
        first: The first of those about each key.
        as_read, seen: The cells that the CSV file and the workbook now hold, by their lines' marks.
        strays: Where the lines are that were filled in, but are about nothing that is there.
    """

    layout: Layout

    def __init__(self, sheet: Sheet, seen: Mapping[str, Cells]) -> None:
        self.sheet, self.strays = sheet, list[str]()
        with reading(sheet.file):
            self.entries = self._read(sheet)
        self.first = {entry.key: entry for entry in reversed(self.entries) if entry.key is not None}
        self.as_read = {entry.mark: dict(entry.cells) for entry in self.first.values()}
        self.seen: dict[str, Cells] = {}
        if (file := sheet.file.with_suffix(".xlsx")).exists():
            try:
                book = Sheet.read_workbook(file, self.layout)
                with reading(file):
                    entries = self._read(book)
            except ValueError as error:
                if is_superseded(sheet.file):
                    raise
                warn(f"{error} The newer {sheet.file.name} was read alone.")
            else:
                self._take_in(book, entries, seen)

    def entry(self, key: int) -> Entry:
        """Return the first line about `key`, which is added if there is none."""
        if key not in self.first:
            line = self.sheet.add()
            for name, value in self._about(key).items():
                self.sheet.put(line, name, value)
            self.first[key] = Entry(line, line.place, key, dict.fromkeys(self.layout.edited, ""))
            self.entries.append(self.first[key])
        return self.first[key]

    def put(self, entry: Entry, name: str, value: Any, title: Any = None) -> None:
        entry.cells[name] = value
        self.sheet.put(entry.line, name, value, title)

    @abstractmethod
    def _read(self, sheet: Sheet) -> list[Entry]:
        """Return an entry for each line of the CSV file or of the workbook."""

    @abstractmethod
    def _about(self, key: int) -> Cells:
        """Return our own cells for a new line."""

    def _take_in(self, book: Sheet, entries: list[Entry], seen: Mapping[str, Cells]) -> None:
        """Copy the cells that have changed in the workbook since it was `seen` into the CSV file."""
        titles = dict(zip(book.names, book.header.cells, strict=True))
        is_newer = is_superseded(self.sheet.file)
        for theirs in entries:
            before, place = seen.get(theirs.mark, {}), f"{theirs.place} of {book.file.name!r}"
            edits = {name for name, cell in theirs.cells.items() if not same(cell, before.get(name, ""))}
            if theirs.key is None:
                if any(theirs.cells[name] != "" for name in edits.intersection(self.layout.edited)):
                    with reading(book.file):
                        self._note_stray(theirs, place)
                continue
            self.seen[theirs.mark] = theirs.cells
            for name, cell in theirs.cells.items() if edits or theirs.key in self.first else ():
                own = self.entry(theirs.key)
                current = own.cells.get(name, "")
                if same(current, cell):  # In the workbook a number is one, whatever the decimal mark.
                    own.cells[name] = cell
                    continue
                is_contested = name in edits and current != "" and not same(current, before.get(name, ""))
                if is_contested:
                    ours, newer = self.sheet.file.name, (book if is_newer else self.sheet).file.name
                    warn(
                        f"{ours} has {current!r} for {name!r}, where {place} has {cell!r}. "
                        f"The newer {newer} holds."
                    )
                if name in edits and (is_newer or not is_contested):
                    self.put(own, name, cell, titles[name])
                    own.place = place if name in self.layout.edited else own.place

    def _note_stray(self, entry: Entry, place: str) -> None:
        if entry.fault:
            raise ValueError(f"{entry.place} {entry.fault}")
        self.strays.append(place)


def same(one: Any, other: Any) -> bool:
    """Return whether two cells are the same, as a spreadsheet would show them."""
    texts = (f"{cell:.15g}" if isinstance(cell, float) else as_text(cell).strip() for cell in (one, other))
    return len(set(texts)) == 1


def why_not_written(sheet: Sheet) -> str | None:
    """Return why the sheet has to stay as it is, or None if it can be written again."""
    try:
        with sheet.file.open("r+b") as file:
            if file.read() != sheet.found:
                return "was saved during this run. Run this again to apply it"
    except PermissionError:  # Excel locks the files that it has open.
        return "is open in another program. Its edits count, but the rest of it may be old"
    except FileNotFoundError:
        return "was removed during this run. Run this again to get it back"
    return None


def one_line(cell: Any) -> str:
    """Return a cell as plain text with single spaces."""
    return " ".join(plain(as_text(cell)).split())
