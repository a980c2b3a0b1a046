"""questions.csv: the sheet in which a user answers."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cotopic.corpus import as_text, is_filled, reading
from cotopic.runtime import write_atomically
from cotopic.workflows.folder._editable import Answer, Cells, Editable, Entry, same
from cotopic.workflows.folder._matching import Matcher, id_key
from cotopic.workflows.folder._sheet import Layout, Sheet, column_key

HINTS = ("suggestion", "alternatives")
LAYOUT = Layout(("row", "id", "answer", *HINTS, "text"), edited=("answer",), keys=("row", "id", "text"))

_SEEN = ".cotopic-workbook.json"


class Questions(Editable):
    """Each line is about a document, and its key is that document's row in the input.

    Attributes:
        answers: The answer on each document's line, or None.
        n_misnumbered: How many lines have the `row` of another document than their own.
    """

    layout = LAYOUT

    def __init__(self, sheet: Sheet, matcher: Matcher) -> None:
        self._matcher, seen = matcher, dict[str, Cells]()
        with suppress(OSError, ValueError):
            seen = json.loads(sheet.file.with_name(_SEEN).read_bytes()) if sheet.lines else {}
        seen = {
            mark: {column_key(name): cell for name, cell in cells.items()} for mark, cells in seen.items()
        }
        numbers = [record.get("row", "") for record in sheet.records()]
        super().__init__(sheet, seen)
        self.n_misnumbered = sum(
            entry.key not in (None, matcher.numbered(number).row)
            for entry, number in zip(self.entries, numbers, strict=False)
            if number
        )
        self.answers = self._answers()

    def save(self, rows: Iterable[int], answers: Mapping[int, Any], hints: Mapping[int, Cells] = {}) -> bool:
        """Give each of `rows` a line, and fill in the `answers`. Return False if the file has changed."""
        for entry, record in zip(self.entries, self.sheet.records(), strict=True):
            number, id, text = (record.get(name, "") for name in LAYOUT.keys)
            if entry.key is None:
                if number and text and not entry.fault:  # Its document has gone, and another has that row.
                    self.sheet.put(entry.line, "row", "")
                continue
            ours = self._about(entry.key)
            are_right = id_key(number) == str(ours["row"]), id_key(id) == id_key(ours["id"]), text != ""
            for name, is_right in zip(LAYOUT.keys, are_right, strict=True):
                if not is_right:
                    self.sheet.put(entry.line, name, ours[name])
        for row in (*rows, *answers):
            line = self.entry(row).line
            for name, hint in hints.get(row, {}).items():
                self.sheet.put(line, name, hint)
        for entry in self.entries:
            if entry.key is not None and entry.key in answers:
                self.put(entry, "answer", answers[entry.key])
        if (is_saved := self.sheet.save()) and self.seen:
            seen = {
                mark: {name: as_text(cell) for name, cell in cells.items() if cell != ""}
                for mark, cells in self.seen.items()
            }
            write_atomically({self.sheet.file.with_name(_SEEN): json.dumps(seen).encode()})
        return is_saved

    def _read(self, sheet: Sheet) -> list[Entry]:
        records, entries = sheet.records(), []
        for line, record, (row, fault) in zip(sheet.lines, records, self._matcher(records), strict=True):
            ours = [record[name] for name in LAYOUT.keys if name in record]
            cells = {name: cell for name, cell in record.items() if name not in (*LAYOUT.keys, *HINTS)}
            mark = hashlib.sha256(repr(ours).encode()).hexdigest()[:16]
            entries.append(Entry(line, line.place, row, cells, mark, fault))
        return entries

    def _about(self, key: int) -> Cells:
        return {"row": key + 1, "id": self._matcher.corpus.ids[key], "text": next(self._matcher.texts([key]))}

    def _answers(self) -> dict[int, Answer | None]:
        answers: dict[int, Answer | None] = {
            entry.key: None for entry in self.entries if entry.key is not None
        }
        with reading(self.sheet.file):
            for entry in self.entries:
                if (cell := entry.cells["answer"]) == "":
                    continue
                if entry.key is None:
                    self._note_stray(entry, entry.place)
                elif (other := answers[entry.key]) is None:
                    answers[entry.key] = Answer(
                        cell, f"row {entry.key + 1} ({entry.place.replace('row', 'line', 1)})"
                    )
                elif not same(other.cell, cell):
                    raise ValueError(
                        f"{other.place} gets another answer in {entry.place.replace('row', 'line', 1)}"
                    )
        return answers


def has_answers(file: Path) -> bool:
    """Return whether the sheet may hold anything that the user typed."""
    sheet = Sheet.read(file, LAYOUT)
    ours = {at for at, name in enumerate(sheet.names) if name in (*LAYOUT.keys, *HINTS)}
    typed = (cell for line in sheet.lines for at, cell in enumerate(line.cells) if at not in ours)
    has_own_columns = not set(sheet.names) <= set(LAYOUT.columns)
    return has_own_columns or any(map(is_filled, typed)) or file.with_suffix(".xlsx").exists()
