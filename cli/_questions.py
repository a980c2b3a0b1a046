"""questions.csv through a round: the answers that it brings, and the questions that it takes back."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cotopic.cli._matching import Match, Matcher, id_key
from cotopic.cli._sheets import Line, Sheet, is_superseded
from cotopic.corpus import as_text, reading
from cotopic.runtime import write_atomically

_SEEN = ".cotopic-workbook.json"
_OURS = ("row", "id", "text")


class Answer(NamedTuple):
    cell: Any
    place: str


class Questions:
    """The CSV file as it is now, with what was typed in the workbook of the same name since the last round.

    The workbook is never written. Where both changed a cell, the newer file has the say.

    Attributes:
        lines: The first line about each document, by its row in the input.
        answers: By that row.
        gone: Where the answers are whose documents the input does not have.
        n_misnumbered: How many lines have the `row` of another document than their own.
    """

    def __init__(self, sheet: Sheet, matcher: Matcher) -> None:
        self.sheet, self._matcher = sheet, matcher
        self._matches = matcher(sheet)
        pairs = zip(self._matches, sheet.cells("row"), strict=True)
        self.n_misnumbered = sum(
            match.row not in (None, matcher.numbered(cell).row) for match, cell in pairs if cell
        )
        self.lines: dict[int, Line] = {}
        for line, match in zip(sheet.lines, self._matches, strict=True):
            if match.row is not None:
                self.lines.setdefault(match.row, line)
        self._typed: dict[int, Answer] = {}
        self._seen: dict[str, dict[str, str]] = {}
        self.gone: list[str] = []
        if (book := sheet.file.with_suffix(".xlsx")).exists():
            self._take_in(book)
        self.answers = self._answers()

    def save(self, pending: Iterable[int], lost: Mapping[int, Any]) -> bool:
        """Add lines for the `pending` rows and the `lost` answers. False if the file has changed since."""
        sheet = self.sheet
        cells = zip(*map(sheet.cells, _OURS), strict=True)
        for line, (row, fault), (number, id, text) in zip(sheet.lines, self._matches, cells, strict=True):
            if row is None:
                if number and text and not fault:
                    sheet.put(line, "row", "")
                continue
            ours = self._about(row)
            are_right = id_key(number) == str(row + 1), id_key(id) == id_key(ours["id"]), text != ""
            for name, is_right in zip(_OURS, are_right, strict=True):
                if not is_right:
                    sheet.put(line, name, ours[name])
        for row in (*lost, *pending):
            if row not in self.lines:
                sheet.put(self._add(row), "answer", lost.get(row))
        if (is_saved := sheet.save()) and self._seen:
            write_atomically({sheet.file.with_name(_SEEN): json.dumps(self._seen).encode()})
        return is_saved

    def _answers(self) -> dict[int, Answer]:
        found: dict[int, Answer] = {}
        with reading(self.sheet.file):
            for line, match, cell in zip(
                self.sheet.lines, self._matches, self.sheet.cells("answer"), strict=True
            ):
                if cell == "" or (row := self._row(match, line.place)) is None:
                    self.gone += [line.place] * (cell != "")
                    continue
                typed = self._typed.get(row)  # In the workbook a number is one, whatever the decimal mark.
                answer = typed if typed and _same(typed.cell, cell) else Answer(cell, line.place)
                if not _same(found.setdefault(row, answer).cell, cell):
                    raise ValueError(f"{found[row].place} and {line.place} give two answers for one document")
        return found

    def _take_in(self, file: Path) -> None:
        sheet, is_newer = self.sheet, is_superseded(self.sheet.file)
        earlier: dict[str, dict[str, str]] = {}
        try:
            book = Sheet.read_workbook(file)
        except ValueError as error:
            if is_newer:
                raise
            return warnings.warn(f"{error} The newer {sheet.file.name} was read alone.", stacklevel=1)
        with suppress(OSError, ValueError):
            earlier = json.loads(file.with_name(_SEEN).read_bytes()) if sheet.lines else {}
        titles = {
            name: title
            for name, title in zip(book.names, book.header.cells, strict=True)
            if name not in _OURS
        }
        theirs, matches = {name: book.cells(name) for name in book.names}, self._matcher(book)
        ours = {name: dict(zip(map(id, sheet.lines), sheet.cells(name), strict=True)) for name in titles}
        for at, (line, match) in enumerate(zip(book.lines, matches, strict=True)):
            key = hashlib.sha256(
                repr([theirs[name][at] for name in _OURS if name in theirs]).encode()
            ).hexdigest()[:16]
            before, cells = earlier.get(key, {}), {name: theirs[name][at] for name in titles}
            self._seen[key] = {name: as_text(cell) for name, cell in cells.items() if cell != ""}
            edits = {name: cell for name, cell in cells.items() if not _same(cell, before.get(name, ""))}
            place = f"{line.place} of {file.name!r}"
            with reading(file):
                row = self._row(match, line.place) if edits.get("answer", "") != "" else match.row
            if row is None:
                self.gone += [place] * (edits.get("answer", "") != "")
                del self._seen[key]
                continue
            self._typed[row] = Answer(cells["answer"], place)
            for name, cell in edits.items():
                target = self.lines.get(row) or self._add(row)
                own = ours[name].get(id(target), "")
                if is_newer or own == "" or _same(own, before.get(name, "")):
                    sheet.put(target, name, cell, as_text(titles[name]))

    def _row(self, match: Match, place: str) -> int | None:
        if match.fault:
            raise ValueError(f"{place} {match.fault}")
        return match.row

    def _about(self, row: int) -> dict[str, Any]:
        return {"row": row + 1, "id": self._matcher.corpus.ids[row], "text": next(self._matcher.texts([row]))}

    def _add(self, row: int) -> Line:
        self._matches.append(Match(row))
        return self.lines.setdefault(row, self.sheet.add(**self._about(row)))


def read_sheet(file: Path, separator: str = ",") -> Sheet:
    """A file that cannot be read may be why the workbook was saved. It is then made again from that."""
    try:
        return Sheet.read(file, separator)
    except ValueError:
        if is_superseded(file):
            return Sheet(file, separator, found=file.read_bytes())
        raise


def _same(one: Any, other: Any) -> bool:
    texts = (f"{cell:.15g}" if isinstance(cell, float) else as_text(cell).strip() for cell in (one, other))
    return len(set(texts)) == 1
