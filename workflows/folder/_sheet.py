"""A CSV sheet that the user edits. Every line that we do not change is kept byte for byte."""

import csv
import hashlib
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from cotopic.corpus import Wanted, as_text, is_filled, listing, name_key, read_workbook, reading
from cotopic.runtime import write_atomically
from cotopic.workflows._tables import as_cell, as_line, unguarded

_BOM = "\ufeff"
_SEARCHED = 100  # lines that may precede the header, as in an input's table


class Layout(NamedTuple):
    """The `columns` of a new sheet. A valid sheet has all the `edited` ones, and one of the `keys`."""

    columns: tuple[str, ...]
    edited: tuple[str, ...]
    keys: tuple[str, ...]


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
    header: Line
    separator: str = ","
    lines: list[Line] = field(default_factory=list)
    above: str = _BOM  # Excel needs it to read UTF-8.
    found: bytes | None = None
    decimal: str = "."  # the mark in the numbers that are put in

    @classmethod
    def new(cls, file: Path, layout: Layout, separator: str = ",", found: bytes | None = None) -> Self:
        return cls(file, Line(list(layout.columns), "row 1"), separator, found=found)

    @classmethod
    def read(cls, file: Path, layout: Layout, separator: str = ",") -> Self:
        """Return the CSV file; or a new sheet with that separator, if there is none.

        If the file is unreadable and a newer workbook exists, the sheet starts empty, to be filled from that.
        """
        if not file.exists():
            return cls.new(file, layout, separator)
        found = file.read_bytes()
        try:
            with reading(file):
                return cls._parsed(file, layout, found)
        except ValueError:
            if is_superseded(file):
                return cls.new(file, layout, separator, found)
            raise

    @classmethod
    def read_workbook(cls, file: Path, layout: Layout) -> Self:
        with reading(file):
            table = read_workbook(file, Wanted(layout.edited, layout.keys, verbatim=True))
        assert table.verbatim is not None
        names, columns = zip(*table.verbatim.columns(), strict=True)
        rows = zip(zip(*columns, strict=True), table.places, strict=True)
        return cls(file, Line(list(names), ""), lines=[Line(list(cells), place) for cells, place in rows])

    @property
    def names(self) -> list[str]:
        """The columns' keys. Where one recurs, or is empty, it is numbered."""
        names = list(map(column_key, self.header.cells))
        return [
            name if name and name not in names[:at] else f"{name}#{names[:at].count(name)}"
            for at, name in enumerate(names)
        ]

    def records(self) -> list[dict[str, Any]]:
        """Return each line's values by column, with "" for an empty cell."""
        names = self.names
        return [
            dict(zip(names, map(_value, [*line.cells, *[""] * len(names)]), strict=False))
            for line in self.lines
        ]

    def put(self, line: Line, name: str, value: Any, title: Any = None) -> None:
        """Fill in a cell. A new column, under its `title`, comes after every cell that any line has."""
        if name in (names := self.names):
            at = names.index(name)
        else:
            at = max(len(each.cells) for each in (self.header, *self.lines))
            _put(self.header, at, as_cell(name if title is None else title, self.separator))
        _put(line, at, as_cell(value, self.separator, self.decimal))

    def add(self) -> Line:
        self.lines.append(line := Line([""] * len(self.header.cells), "a new line"))
        return line

    def content(self) -> bytes:
        ending = match[0] if (match := re.search(r"\r\n?$|\n$", self.header.source or "")) else "\r\n"
        texts = [self.above]
        for line in (lines := [self.header, *self.lines]):
            if line.source is None:
                texts.append(as_line(line.cells, self.separator) + ending)
            else:
                is_ended = line.source.endswith(("\r", "\n")) or line is lines[-1]
                texts.append(line.source + ending * (not is_ended))
        return "".join(texts).encode("utf-8", "replace")

    def save(self) -> bool:
        """Write the file. Return False, with nothing written, if someone else has saved it since it was read.

        The file is changed in place, because replacing it would lose whatever a program that has it open
        writes later. Usually lines are only appended. Before any other change, a backup is made.
        """
        content, found = self.content(), self.found
        if found is None:
            if is_absent := not self.file.exists():
                write_atomically({self.file: content})
            return is_absent
        if content == found:
            return self.file.read_bytes() == found
        if not (start := len(found) * content.startswith(found)):
            digest = hashlib.sha256(found).hexdigest()[:8]
            write_atomically({(backup := self.file.with_stem(f".cotopic-{self.file.stem}-{digest}")): found})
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

    @classmethod
    def _parsed(cls, file: Path, layout: Layout, found: bytes) -> Self:
        try:
            text = found.decode()
        except UnicodeDecodeError:
            raise ValueError(f"it is not UTF-8; save it as 'CSV UTF-8', or as {file.stem}.xlsx") from None
        body = text.removeprefix(_BOM)
        separator, depth = _find_header(body, layout)
        lines = list(_lines(body, separator, strict=True))
        above = text[: len(text) - len(body)] + "".join(line.source or "" for line in lines[:depth])
        return cls(file, lines[depth], separator, lines[depth + 1 :], above, found)


def is_superseded(file: Path) -> bool:
    """Return whether a workbook of the same name was saved after this CSV file."""
    book = file.with_suffix(".xlsx")
    return book.exists() and (not file.exists() or book.stat().st_mtime >= file.stat().st_mtime)


@lru_cache(maxsize=256)
def column_key(title: Any) -> str:
    """Return "merge_into" for "Merge into "."""
    return name_key(as_text(title)).replace(" ", "_")


def _find_header(text: str, layout: Layout) -> tuple[str, int]:
    """Return the separator, and how many lines come before the header."""
    tops = {mark: list(islice(_lines(text, mark, strict=False), _SEARCHED)) for mark in ",;\t|"}
    for separator, top in tops.items():
        for depth, line in enumerate(top):
            names = list(map(column_key, line.cells))
            if set(layout.edited) <= set(names) and set(layout.keys) & set(names):
                if twice := [name for name in layout.columns if names.count(name) > 1]:
                    raise ValueError(f"it has several columns called {twice[0]!r}; rename all but one")
                return separator, depth
    if not text.strip():
        raise ValueError("it is empty")
    names = max((top[0].cells for top in tops.values()), key=len)
    missing = next(name for name in (*layout.edited, *layout.keys) if name not in map(column_key, names))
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


def _value(cell: Any) -> Any:
    return "" if not is_filled(cell) else unguarded(cell) if isinstance(cell, str) else cell


def _put(line: Line, at: int, cell: str) -> None:
    line.cells += [""] * (at + 1 - len(line.cells))
    if line.cells[at] != cell:
        line.cells[at], line.source = cell, None


def _write_from(file: io.FileIO, start: int, content: bytes) -> None:
    """Write `content` from `start` on. A longer file is padded before it is cut, so a kill does no harm."""
    padded = content.ljust(file.seek(0, os.SEEK_END), b"\n")
    file.seek(start)
    while start < len(padded):
        start += file.write(padded[start:])
    file.truncate(len(content))
    os.fsync(file.fileno())
