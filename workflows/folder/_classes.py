"""classes.csv: each class's share, and the sheet in which a user renames and merges classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cotopic.corpus import NONE, is_none, listing, reading, spelling
from cotopic.runtime import warn
from cotopic.workflows.folder._editable import Cells, Editable, Entry, one_line, why_not_written
from cotopic.workflows.folder._files import SheetUpdate, workbook_of
from cotopic.workflows.folder._sheet import Layout, Sheet

_MEASURES = ("documents", "answers", "share", "low", "high", "accuracy", "accuracy_low", "accuracy_high")
_LAYOUT = Layout(("class", "name", "merge_into", *_MEASURES), edited=("name", "merge_into"), keys=("class",))


@dataclass(frozen=True)
class ClassNames:
    """The classes as they were first typed, and what has become of them. The answers are never changed.

    Attributes:
        codebook: The descriptions and examples of those that the option `classes` gave.
        typed: The classes that only the answers have named.
        names: A class's new name.
        merges: The class that it joins, or "none".
        former: The class of each name that was given and then replaced. An answer may still use it.
    """

    codebook: dict[str, list[str]] = field(default_factory=dict)
    typed: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    merges: dict[str, str] = field(default_factory=dict)
    former: dict[str, str] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        return sorted({*self.codebook, *self.typed, *self.names, *self.merges, *self.merges.values()})

    @property
    def spellings(self) -> list[str]:
        """What an answer may be without looking like a slip."""
        return [*self.codebook, *self.names, *self.names.values(), *self.merges, *self.former]

    @property
    def edited_codebook(self) -> dict[str, Any] | None:
        """The codebook after the edits. A renamed class keeps its former name as a description.

        Merged classes may be unlike each other, so they stay apart as the parts of their class.
        """
        edited: dict[str, Any] = {}
        for name, about in self.codebook.items():
            if (final := self.final(name)) not in map(self.final, self.merges):
                edited[final] = [name] * (final != name) + about
            elif not is_none(name):
                edited.setdefault(final, {})[name] = about
        return edited if edited.keys() - {NONE} else None

    @property
    def edits(self) -> tuple[dict[str, str], dict[str, str]]:
        return self.names, self.merges

    def original(self, label: str) -> str:
        """Return the class that has this name or once had it, in any spelling; or else the label itself."""
        return self._by_spelling.get(spelling(label), label)

    def final(self, label: str) -> str:
        """Return what a label is called after the merges and the renamings."""
        path = [self.original(label)]
        while path[-1] in self.merges:
            if (home := self.merges[path[-1]]) in path:
                raise ValueError(f"the merges go in a circle: {' into '.join(map(repr, [*path, home]))}")
            path.append(home)
        return self.names.get(path[-1], path[-1])

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return the classes with these new names, which are given by the present ones."""
        edited = self
        for old, new in names.items():
            name, new = edited._kept(old), one_line(new)
            if not new:
                raise ValueError(f"The new name of {old!r:.60} is empty.")
            if edited.original(new) in {*edited.classes, NONE} - {name}:
                raise ValueError(f"{new!r:.60} is or was the name of another class. To join two, use merge.")
            edited = edited.with_edits(edited.names | {name: new}, edited.merges)
        return edited

    def merged(self, some: Iterable[str], into: str) -> Self:
        """Return the classes after `some` have joined another, or "none"."""
        home = NONE if is_none(into) else self._kept(into)
        joining = [name for name in map(self._kept, some) if name != home]
        return replace(self, merges=self.merges | dict.fromkeys(joining, home))

    def with_edits(self, names: Mapping[str, str], merges: dict[str, str]) -> Self:
        """Return the classes with these names and merges in place of the present ones."""
        names = {name: new for name, new in names.items() if new not in ("", name)}
        former = {old: name for name, old in self.names.items() if names.get(name) != old}
        return replace(self, names=names, merges=merges, former=self.former | former)

    def check_names(self, *, multilabel: bool) -> None:
        if multilabel and (joined := [name for name in self.spellings if ";" in name]):
            raise ValueError(
                f"The class {joined[0]!r:.60} has a semicolon, which separates labels. Rename it."
            )

    def with_answers(self, labels: Iterable[str]) -> Self:
        return replace(self, typed=sorted(set(map(self.original, labels))))

    def _kept(self, label: str) -> str:
        """Return the original of a class that has not been merged, or raise an error that lists those."""
        kept = [name for name in self.classes if name not in self.merges and name != NONE]
        if (name := self.original(label)) not in kept:
            raise ValueError(
                f"There is no class {label!r:.60}. The classes are {listing(map(self.final, kept))}."
            )
        return name

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        renamed = {spelling(old): name for old, name in self.former.items()}
        renamed |= {spelling(new): name for name, new in self.names.items()}
        originals = {spelling(name): name for name in (*self.names, *self.merges, *self.codebook)}
        return {NONE: NONE} | renamed | originals


class ClassSheet(Editable):
    """Each line is about one of the `known` classes. `seen` has the workbook's cells, as for any sheet."""

    layout = _LAYOUT

    def __init__(self, sheet: Sheet, known: ClassNames, seen: Mapping[str, Cells]) -> None:
        self._known, self._classes, self._is_users = known, known.classes, sheet.header.source is not None
        super().__init__(sheet, seen)

    @classmethod
    def read(cls, file: Path, known: ClassNames, notes: Mapping[str, Any], separator: str) -> Self:
        """Return the folder's sheet. The file of a run that noted none was no sheet, and is not read."""
        seen = notes.get("class_cells")
        return cls((Sheet.new if seen is None else Sheet.read)(file, _LAYOUT, separator), known, seen or {})

    def edited(self) -> ClassNames:
        """Return the classes with the sheet's edits. One that has lost its line keeps those that it had."""
        lines = {self._classes[key]: entry for key, entry in self.first.items()}
        names = self._known.names | {name: entry.cells["name"] for name, entry in lines.items()}
        names = {name: new for name, new in names.items() if new not in ("", name)}
        targets = {spelling(names.get(name, name)): name for name in self._classes}
        targets |= {spelling(name): name for name in (*self._classes, NONE)}
        merges = {name: target for name, target in self._known.merges.items() if name not in lines}
        with reading(self.sheet.file):
            for name, entry in lines.items():
                if (typed := entry.cells["merge_into"]) and spelling(typed) not in targets:
                    known = listing(names.get(each, each) for each in self._classes)
                    raise ValueError(f"{entry.place} merges into {typed!r:.60}, but the classes are {known}")
                if typed and targets[spelling(typed)] != name:
                    merges[name] = targets[spelling(typed)]
            edited = self._known.with_edits(names, merges)
            list(map(edited.final, merges))  # It refuses a circle.
        return edited

    def updated(self, classes: ClassNames, table: Mapping[str, Any], decimal: str) -> SheetUpdate:
        """Return the sheet with the measures in `table` and the edits of `classes`. The user's cells stay."""
        sheet, workbook = self.sheet, workbook_of(name := self.sheet.file.name)
        notes = {"class_cells": self.seen}
        if why := self._is_users and why_not_written(sheet):
            warn(f"{name} {why}.")
            return SheetUpdate(notes, leave=[name, workbook])
        noted = {key: self._about(key) for key in self.first}
        sheet.decimal, self._known = decimal if sheet.separator == ";" else ".", classes
        self._classes += [each for each in classes.classes if each not in self._classes]
        rows = {final: row for row, final in enumerate(table["name"])}
        for key, each in enumerate(self._classes):
            line = self.entry(key).line
            row = None if each in classes.merges else rows.pop(classes.final(each), None)
            if key in noted:
                self._put_edits(self.entry(key), noted[key], self._about(key))
            for column in _MEASURES:
                sheet.put(line, column, "" if row is None else table[column][row])
            if each not in classes.classes and self._says_nothing(self.entry(key), each):
                sheet.lines.remove(line)
        revised = {name: sheet.found} if self._is_users and sheet.found is not None else {}
        return SheetUpdate(notes, {name: sheet.content()}, revised, [workbook])

    def _put_edits(self, entry: Entry, before: Cells, after: Cells) -> None:
        """Write the edits that were made in Python, to the cells that the user has not changed."""
        cells = entry.cells | {"name": entry.cells["name"] or before["class"]}
        for column in _LAYOUT.edited:
            if cells[column] == before[column] != after[column]:
                self.put(entry, column, after[column])

    def _says_nothing(self, entry: Entry, name: str) -> bool:
        has_only_ours = set(self.sheet.names) <= set(_LAYOUT.columns)
        return has_only_ours and entry.cells["name"] in ("", name) and not entry.cells["merge_into"]

    def _about(self, key: int) -> Cells:
        known, name = self._known, self._classes[key]
        return {"class": name, "name": known.names.get(name, name), "merge_into": known.merges.get(name, "")}

    def _read(self, sheet: Sheet) -> list[Entry]:
        keys = {spelling(one_line(name)): key for key, name in enumerate(self._classes)}
        entries, first = [], dict[int | None, Cells]()
        for line, record in zip(sheet.lines, sheet.records(), strict=True):
            name = one_line(record["class"])
            cells = {column: one_line(record[column]) for column in _LAYOUT.edited}
            if (key := keys.get(spelling(name))) is not None:
                cells["name"] = "" if cells["name"] == one_line(self._classes[key]) else cells["name"]
                if first.setdefault(key, cells) != cells:
                    raise ValueError(f"{line.place} is a second line for {name!r}, and the two disagree")
            elif cells["merge_into"] or cells["name"] not in ("", name):
                raise ValueError(
                    f"{line.place} has {name!r:.60} in the column 'class', but there is no such class. "
                    "To rename one, leave that column as it was, and change 'name'"
                )
            entries.append(Entry(line, line.place, key, dict(cells), name))
        return entries
