"""Matching each line of a sheet to its document: by its text, and failing that by its id or its row."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cotopic.corpus import Corpus, as_number, as_text
from cotopic.report import excerpts
from cotopic.workflows._tables import plain

_LONGEST_TEXT = 3_000  # characters in a sheet's cell: about a page, which is enough to label by
_ADVICE = "undo the sort, or delete the column that is wrong"


class Match(NamedTuple):
    """A line's document, or a `fault` that says why it is unclear. With neither, it has been removed."""

    row: int | None = None
    fault: str = ""


@dataclass(frozen=True)
class Matcher:
    """Finds the documents of a sheet's lines in the input, which may have changed since the last round.

    Attributes:
        moved: For each row of the last round's input, which the sheet refers to, its row now or -1.
        asked: The rows that have had a question.
        ids_hold: Whether each id has always stayed with its document. Ids that count rows may not.
        ids_are_names: Whether the user gave the ids, so that an id still holds after its text is edited.
        former_texts: By row, the `text_digests` of a text as an earlier release read it into the sheet.
    """

    corpus: Corpus
    moved: np.ndarray
    asked: Collection[int]
    ids_hold: bool
    ids_are_names: bool = False
    former_texts: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def _earlier_rows(self) -> set[int]:
        return set(self.moved.tolist())

    def texts(self, rows: Iterable[int]) -> Iterator[str]:
        """Return the texts as the sheet shows them."""
        return sheet_texts(self.corpus, rows)

    def __call__(self, lines: Sequence[Mapping[str, Any]]) -> list[Match]:
        """Return the document of each of a sheet's lines."""
        numbers, ids = [line.get("row", "") for line in lines], [id_key(line.get("id")) for line in lines]
        texts, numbered = [_text_key(line.get("text")) for line in lines], list(map(self.numbered, numbers))
        present = dict(
            zip(self.former_texts.values(), map(_text_key, self.texts(self.former_texts)), strict=True)
        )
        texts = [present.get(_digest(text), text) for text in texts]
        is_plain = list(map(self._is, numbered, ids, texts))
        odd = [line for line, plainly in enumerate(is_plain) if not plainly]
        by_text = _rows_of({texts[line] for line in odd}, map(_text_key, self.texts(range(len(self.corpus)))))
        by_id = _rows_of({ids[line] for line in odd} if self.ids_hold else (), map(id_key, self.corpus.ids))

        matches = [match if plainly else None for match, plainly in zip(numbered, is_plain, strict=True)]
        for line in odd:
            taken = {match.row for match in matches if match}
            if copies := by_text.get(texts[line]):
                named = by_id.get(ids[line], [])
                matches[line] = self._among(copies, named, numbered[line].row, taken)
        found = [(match, own) for match, own in zip(matches, numbered, strict=True) if match]
        rows_hold = all(match == own or own == Match() for match, own in found)
        # If few of the sheet's texts match, the others are not just our texts with small changes.
        is_ours = 2 * len(found) >= sum(
            bool(text) and own != Match() for text, own in zip(texts, numbered, strict=True)
        )

        def by_id_or_row(line: int) -> Match:
            """Return the match of a line whose text is missing, changed, or of a removed document."""
            own, named = numbered[line], by_id.get(ids[line], [])
            if texts[line] and own == Match():  # A new text under the same name is a corrected one.
                is_corrected = self.ids_are_names and len(named) == 1 and named[0] not in self._earlier_rows
                return Match(named[0]) if is_corrected else own
            if texts[line] and not is_ours:
                return Match(fault="has a text that is not in the input; to go by ids, delete that column")
            if len(named) == 1 and (not texts[line] or named[0] in self.asked):
                return Match(named[0])
            if texts[line]:
                return own if rows_hold and own.row in self.asked else Match()
            if numbers[line] == "":
                return Match(fault="has an answer, but names no document of the input")
            if (
                own.row is not None
                and self.ids_hold
                and ids[line] not in ("", id_key(self.corpus.ids[own.row]))
            ):
                return Match(fault="has an id that is not that of its row")
            return (
                own
                if rows_hold or own.fault
                else Match(fault="has no text, in a sheet whose rows have moved")
            )

        return [match or by_id_or_row(line) for line, match in enumerate(matches)]

    def numbered(self, cell: Any) -> Match:
        """Return the document that a cell of the column `row` names."""
        if cell == "":
            return Match()
        number = as_number(cell, ".")
        if not (number >= 1 and number.is_integer()):
            return Match(
                fault=f"has {as_text(cell)[:60]!r} in the column 'row', where it needs a document's number"
            )
        if (row := int(number) - 1) < len(self.moved):
            return Match(int(self.moved[row]) if self.moved[row] >= 0 else None)
        if row < len(self.corpus) and np.array_equal(self.moved, np.arange(len(self.moved))):
            return Match(row)  # one that was appended
        return Match(fault=f"asks about row {row + 1}, but there are {len(self.moved)} documents")

    def _is(self, match: Match, id: str, text: str) -> bool:
        """Return whether a line's id and text are those of the matched document."""
        if match.row is None or not text or text != _text_key(next(self.texts([match.row]))):
            return False
        return not self.ids_hold or id in ("", id_key(self.corpus.ids[match.row]))

    def _among(self, copies: list[int], named: list[int], own: int | None, taken: Collection[Any]) -> Match:
        """Return the best of the documents that have the line's text."""
        if named and not (copies := [row for row in copies if row in named]):
            return Match(fault=f"has the id of one document and the text of another: {_ADVICE}")
        return Match(max(copies, key=lambda row: (row == own, row not in taken and row in self.asked)))


def text_digests(corpus: Corpus, rows: Iterable[int]) -> list[str]:
    """Return a digest of each row's text, as a sheet shows it."""
    return [_digest(_text_key(text)) for text in sheet_texts(corpus, rows)]


def id_key(cell: Any) -> str:
    """Return an id in a form that survives a spreadsheet, which turns 007 into 7."""
    return re.sub(r"^0+(?=\d+$)|(?<=\d)\.0$", "", _text_key(cell))


def sheet_texts(corpus: Corpus, rows: Iterable[int]) -> Iterator[str]:
    return (" ".join(text.split()) for text in excerpts(corpus, rows, _LONGEST_TEXT))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _text_key(cell: Any) -> str:
    return " ".join(plain(as_text(cell)).replace("'", "").split()).encode("utf-8", "replace").decode()


def _rows_of(wanted: Collection[str], keys: Iterable[str]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, key in enumerate(keys if any(wanted) else ()):
        if key and key in wanted:
            rows.setdefault(key, []).append(row)
    return rows
