"""The sheet of questions as a file. It is the user's: a line that we need not change stays byte for byte."""

import csv
import hashlib
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from cotopic.cli._tables import as_cell, unguarded
from cotopic.corpus import Wanted, as_text, is_filled, listing, read_workbook, reading
from cotopic.runtime import write_atomically

COLUMNS = ("row", "id", "answer", "text")
BACKUP = ".cotopic-questions-{}.csv"

_BOM = "\ufeff"
_SEARCHED = 100  # lines, for the header


@dataclass
class Line:
    cells: list[Any]
    place: str  # as a message gives it
    source: str | None = None  # its text in the file, until it is changed


@dataclass
class Sheet:
    """A header and the lines below it.

    Attributes:
        above: The text before the header.
        found: The file's bytes when it was read, or None if there was no file.
    """

    file: Path
    separator: str = ","
    header: Line = field(default_factory=lambda: Line(list(COLUMNS), "row 1"))
    lines: list[Line] = field(default_factory=list)
    above: str = _BOM  # Excel needs it to read UTF-8.
    found: bytes | None = None

    @classmethod
    def read(cls, file: Path, separator: str = ",") -> Self:
        """An empty sheet, with that separator, if there is no such file."""
        if not file.exists():
            return cls(file, separator)
        with reading(file):
            try:
                text = (found := file.read_bytes()).decode()
            except UnicodeDecodeError:
                raise ValueError("it is not UTF-8; save it as 'CSV UTF-8', or as questions.xlsx") from None
            body = text.removeprefix(_BOM)
            separator, depth = _layout(body)
            lines = list(_lines(body, separator, strict=True))
        above = text[: len(text) - len(body)] + "".join(line.source or "" for line in lines[:depth])
        return cls(file, separator, lines[depth], lines[depth + 1 :], above, found)

    @classmethod
    def read_workbook(cls, file: Path) -> Self:
        with reading(file):
            table = read_workbook(file, Wanted(["answer"], ["row", "id", "text"], verbatim=True))
        assert table.verbatim is not None
        names, columns = zip(*table.verbatim.columns(), strict=True)
        rows = zip(zip(*columns, strict=True), table.places, strict=True)
        return cls(file, ",", Line(list(names), ""), [Line(list(cells), place) for cells, place in rows])

    @property
    def is_blank(self) -> bool:
        """Whether it holds nothing that the user typed."""
        ours = {self.column(name) for name in ("row", "id", "text")}
        cells = (cell for line in self.lines for at, cell in enumerate(line.cells) if at not in ours)
        return set(self.names) <= set(COLUMNS) and not any(map(is_filled, cells))

    @property
    def names(self) -> list[str]:
        """Of the columns, in lower case. Where one recurs, or is empty, it is numbered."""
        names = [_key(cell) for cell in self.header.cells]
        return [
            name if name and name not in names[:at] else f"{name} #{names[:at].count(name)}"
            for at, name in enumerate(names)
        ]

    def column(self, name: str) -> int | None:
        return names.index(name) if name in (names := self.names) else None

    def cells(self, name: str) -> list[Any]:
        """A column's values, with "" for an empty one."""
        if (at := self.column(name)) is None:
            return [""] * len(self.lines)
        cells = (line.cells[at] if at < len(line.cells) else None for line in self.lines)
        return [
            "" if not is_filled(cell) else unguarded(cell) if isinstance(cell, str) else cell
            for cell in cells
        ]

    def put(self, line: Line, name: str, value: Any, title: str | None = None) -> None:
        """A new column, under its `title`, comes after every cell that any line has."""
        if (at := self.column(name)) is None:
            at = max(len(each.cells) for each in (self.header, *self.lines))
            _put(self.header, at, as_cell(name if title is None else title, self.separator))
        _put(line, at, as_cell(value, self.separator))

    def add(self, **values: Any) -> Line:
        self.lines.append(line := Line([""] * len(self.header.cells), "a new line"))
        for name, value in values.items():
            self.put(line, name, value)
        return line

    def save(self) -> bool:
        """False, with nothing written, if someone else has saved the file since it was read.

        The file is changed in place, and as a rule only at its end. To put a draft in its place would lose
        whatever a program that has it open then writes. Before any other change it is copied.
        """
        content, found = self._content(), self.found
        if found is None:
            if is_absent := not self.file.exists():
                write_atomically({self.file: content})
            return is_absent
        if content == found:
            return self.file.read_bytes() == found
        if not (start := len(found) * content.startswith(found)):
            backup = self.file.with_name(BACKUP.format(hashlib.sha256(found).hexdigest()[:8]))
            write_atomically({backup: found})
            with suppress(PermissionError):  # Some disks, such as those in FAT, have no permissions.
                shutil.copymode(self.file, backup)
        with self.file.open("r+b", buffering=0) as file:
            if file.read() != found:
                return False
            try:
                _write_from(file, start, content)
            except OSError:
                _write_from(file, start, found)
                raise
        return True

    def _content(self) -> bytes:
        ending = match[0] if (match := re.search(r"\r\n?$|\n$", self.header.source or "")) else "\r\n"
        text = io.StringIO(newline="")
        text.write(self.above)
        writer = csv.writer(text, delimiter=self.separator, lineterminator="\r\n")
        for line in (lines := [self.header, *self.lines]):
            if line.source is None:
                writer.writerow(line.cells)  # It quotes only the line breaks that its own ending has.
                text.truncate(text.seek(text.tell() - 2))
            text.write(line.source or "")
            if line.source is None or not (line.source.endswith(("\r", "\n")) or line is lines[-1]):
                text.write(ending)
        return text.getvalue().encode("utf-8", "replace")


def is_superseded(file: Path) -> bool:
    """Return whether a workbook of the same name was saved after this CSV file."""
    book = file.with_suffix(".xlsx")
    return book.exists() and (not file.exists() or book.stat().st_mtime >= file.stat().st_mtime)


def _layout(text: str) -> tuple[str, int]:
    """The separator, and how many lines come before the header."""
    tops = {mark: list(islice(_lines(text, mark, strict=False), _SEARCHED)) for mark in ",;\t|"}
    for separator, top in tops.items():
        for depth, line in enumerate(top):
            names = list(map(_key, line.cells))
            if "answer" in names and {"row", "id", "text"} & set(names):
                if twice := [name for name in COLUMNS if names.count(name) > 1]:
                    raise ValueError(f"it has several columns called {twice[0]!r}; rename all but one")
                return separator, depth
    if not text.strip():
        raise ValueError("it is empty")
    names = max((top[0].cells for top in tops.values()), key=len)
    missing = "row" if "answer" in map(_key, names) else "answer"
    raise ValueError(f"it has no column {missing!r}; its columns are {listing(names)}")


def _lines(text: str, separator: str, *, strict: bool) -> Iterator[Line]:
    sources = list(io.StringIO(text, newline=""))
    reader, start = csv.reader(sources, delimiter=separator, skipinitialspace=True, strict=strict), 0
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield Line(list(cells), f"row {number}", "".join(sources[start : (start := reader.line_num)]))
    except csv.Error:
        if strict:
            raise ValueError(
                f"row {number + 1} opens a quote that is not closed at the end of its cell"
            ) from None


def _key(name: Any) -> str:
    return as_text(name).strip().casefold()


def _put(line: Line, at: int, cell: str) -> None:
    line.cells += [""] * (at + 1 - len(line.cells))
    if line.cells[at] != cell:
        line.cells[at], line.source = cell, None


def _write_from(file: io.FileIO, start: int, content: bytes) -> None:
    """Blank lines cover the end of a longer file until it is cut, so that a kill leaves a whole sheet."""
    padded = content.ljust(file.seek(0, os.SEEK_END), b"\n")
    file.seek(start)
    while start < len(padded):
        start += file.write(padded[start:])
    file.truncate(len(content))
    os.fsync(file.fileno())
