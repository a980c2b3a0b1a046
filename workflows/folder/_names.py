"""topics.csv and clusters.csv: the sheet in which a user names, merges and drops."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cotopic.analysis import Curation, find_part
from cotopic.corpus import reading
from cotopic.runtime import warn
from cotopic.workflows.folder._editable import Cells, Editable, Entry, one_line, why_not_written
from cotopic.workflows.folder._files import SheetUpdate, workbook_of
from cotopic.workflows.folder._sheet import Layout, Sheet

EDITED = ("name", "merge_into", "drop")

Row = Mapping[str, Any]  # as `table` of a curated model gives it

_NUMBER = re.compile(r"(?:(?:topic|cluster)[ _]?|#)?(\d{1,9})(?:[.,]0*)?", re.IGNORECASE)
# A spreadsheet program writes a ticked box in its own language.
_YES = {*"yes y x 1 true drop ✓ ✔ ja wahr waar oui vrai si sí sim vero verdadero verdadeiro истина".split()}  # noqa: SIM905
_NO = {"", *"no n - 0 false keep nein nee falsch onwaar non faux não falso ложь".split()}  # noqa: SIM905


class Names(Editable):
    """Each line is about a topic or a cluster. An edit is a cell that differs from what the last run left.

    Args:
        shown: The rows that the last run showed.
        noted: By the name of each file that it did not write, the cells that it read there.

    Attributes:
        edits: The new cells, by number and column.
    """

    def __init__(self, file: Path, noun: str, shown: Sequence[Row], noted: Mapping[str, Any]) -> None:
        self.noun, self.layout, self._shown = noun, _layout(noun), {row[noun]: row for row in shown}
        self._left = {row[noun]: _cells(*(row[name] for name in EDITED)) for row in shown}
        in_file, in_book = (
            self._left | {number: _cells(*cells) for number, cells in noted.get(name, ())}
            for name in (file.name, workbook_of(file.name))
        )
        sheet = Sheet.read(file, self.layout)
        if is_new := sheet.header.source is None:
            _fill(sheet, [self._about(number) | cells for number, cells in in_file.items()])
        self._is_users = not is_new
        super().__init__(sheet, {str(number): cells for number, cells in in_book.items()})
        if missing := self._left.keys() - self.first:
            warn(f"{file.name} had no line for {noun} {min(missing)}. Only 'drop' drops one.")
        self.edits = {
            (number, name): cell
            for number, entry in self.first.items()
            for name, cell in entry.cells.items()
            if cell != in_file[number][name]
        }

    def applied_to(self, before: Curation) -> Curation:
        names, merges, drops = (
            {number: cell for (number, name), cell in self.edits.items() if name == column}
            for column in EDITED
        )
        with reading(self.sheet.file):
            return replace(
                before,
                names={part: name for part, name in (before.names | names).items() if name},
                merges={part: home for part, home in (before.merges | merges).items() if home != ""},
                drops=frozenset(part for part in before.parts if drops.get(part, part in before.drops)),
            )

    def check_agrees(self, rows: Sequence[Row]) -> None:
        """Refuse to choose, where the sheet and these rows of a result have both changed one cell."""
        ours = {row[self.noun]: _cells(*(row[name] for name in EDITED)) for row in rows}
        for (number, name), cell in self.edits.items():
            if ours[number][name] not in (cell, self._left[number][name]):
                raise ValueError(
                    f"{str(self.sheet.file)!r} and this result disagree on {name!r} of {self.noun} {number}. "
                    "Change one of the two."
                )

    def updated(self, lines: Sequence[Cells], decimal: str) -> SheetUpdate:
        """Return the sheet with these cells of ours, and with all else as the user left it."""
        sheet, workbook = self.sheet, workbook_of(name := self.sheet.file.name)
        if why := self._is_users and why_not_written(sheet):  # It is the record, so nothing is lost.
            warn(f"{name} {why}.")
            seen = {name: _as_noted(self.as_read), workbook: _as_noted(self.seen)}
            return SheetUpdate({"seen": seen}, leave=[name, workbook])
        sheet.decimal = decimal if sheet.separator == ";" else "."
        ours = {cells[self.noun]: cells for cells in lines}
        for number in ours:
            self.entry(number)
        for entry in self.entries:
            for column, cell in ours.get(entry.key, {}).items():
                sheet.put(entry.line, column, cell)
        revised = {name: sheet.found} if self._is_users and sheet.found is not None else {}
        notes = {"seen": {workbook: _as_noted(self.seen)}}
        return SheetUpdate(notes, {name: sheet.content()}, revised, [workbook])

    def _about(self, key: int) -> Cells:
        return {self.noun: key, "words": ", ".join(self._shown[key]["words"])}

    def _read(self, sheet: Sheet) -> list[Entry]:
        records = [{name: one_line(cell) for name, cell in record.items()} for record in sheet.records()]
        numbers = [_number(record.get(self.noun, "")) for record in records]
        names = {number: row["name"] for number, row in self._shown.items()}
        names |= {
            n: each["name"] for n, each in zip(numbers, records, strict=True) if n in names and each["name"]
        }
        entries, first = [], dict[int | None, Cells]()
        for line, record, number in zip(sheet.lines, records, numbers, strict=True):
            if number not in names and (number is not None or any(record[name] for name in EDITED)):
                raise ValueError(
                    f"{line.place} has {record.get(self.noun, '')[:60]!r} in the column {self.noun!r}, "
                    f"but the model has no such {self.noun}"
                )
            cells = self._parsed(record, number, names, line.place)
            parent = self._shown[number].get("parent") if number is not None else None
            if parent is not None and (typed := record.get("parent")) and _number(typed) != parent:
                warn(
                    f"{line.place} has {typed[:60]!r} in the column 'parent', which cannot be edited. "
                    "To move a cluster, merge it into one under the other parent."
                )
            if first.setdefault(number, cells) != cells:
                raise ValueError(
                    f"{line.place} is a second line for {self.noun} {number}, and the two disagree"
                )
            entries.append(Entry(line, line.place, number, dict(cells), str(number)))
        self._check_words(entries, [record.get("words", "") for record in records])
        return entries

    def _parsed(self, record: Cells, number: int | None, names: Mapping[int, str], place: str) -> Cells:
        if (drop := re.sub(r"[.,]0+$", "", record["drop"].casefold())) not in _YES | _NO:
            raise ValueError(f"{place} has {drop[:60]!r} in the column 'drop'; write yes, or leave it empty")
        key = home if (key := _number(home := record["merge_into"])) is None else key
        try:
            into = find_part(key, names, self.noun) if home else None
        except ValueError as error:
            raise ValueError(f"{place}, in the column 'merge_into': {error}") from None
        return _cells(record["name"], None if into == number else into, drop in _YES)

    def _check_words(self, entries: Sequence[Entry], typed: Sequence[str]) -> None:
        """Refuse a sheet whose words are not those of their lines, since its names would be misplaced."""
        words = {number: one_line(self._about(number)["words"]) for number in self._shown}
        filled = [(e, cell) for e, cell in zip(entries, typed, strict=True) if cell and e.key is not None]
        wrong = [(entry, cell) for entry, cell in filled if cell != words.get(entry.key)]
        for entry, cell in wrong:
            if cell in words.values():
                raise ValueError(
                    f"{entry.place} has the words of another {self.noun} than {entry.key}. "
                    "Was one column sorted alone?"
                )
        if filled and len(wrong) == len(filled):
            raise ValueError(f"its words are not those of the {self.noun}s that were fitted in this folder")


def lines_of(rows: Sequence[Row], noun: str, described: Mapping[int, Cells]) -> list[Cells]:
    """Return our cells for each line. One that is merged or dropped is not `described`, and has no share."""
    return [
        {noun: row[noun], **_cells(*(row[name] for name in EDITED))}
        | {name: "" if row[name] is None else row[name] for name in ("level", "parent") if name in row}
        | {"share": 0, "words": ", ".join(row["words"]), "typical_text": ""}
        | described.get(row[noun], {})
        for row in rows
    ]


def new_sheet(file: Path, noun: str, lines: Sequence[Cells], separator: str, decimal: str) -> bytes:
    sheet = replace(Sheet.new(file, _layout(noun), separator), decimal=decimal)
    _fill(sheet, lines)
    return sheet.content()


def _layout(noun: str) -> Layout:
    return Layout((noun, *EDITED, "share", "words", "typical_text"), EDITED, keys=(noun,))


def _fill(sheet: Sheet, lines: Sequence[Cells]) -> None:
    for cells in lines:
        line = sheet.add()
        for name, cell in cells.items():
            sheet.put(line, name, cell)


def _cells(name: str, merge_into: int | str | None, drop: bool | str) -> Cells:
    return {
        "name": one_line(name),
        "merge_into": "" if merge_into is None else merge_into,
        "drop": "yes" * bool(drop),
    }


def _as_noted(seen: Mapping[str, Cells]) -> list[Any]:
    return [[int(number), list(cells.values())] for number, cells in seen.items()]


def _number(cell: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.fullmatch(cell)) else None
