"""`topics` and `cluster` run again in one folder: the fit stays, and follows its sheet and its input."""

import hashlib
import os
import warnings
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import cotopic
from cotopic.analysis import partners
from cotopic.cli._arguments import FOR_FITTING, flag
from cotopic.cli._names import EDITED, Entries, NameSheet, entries_of
from cotopic.cli._results import MODEL
from cotopic.cli._sheets import is_superseded
from cotopic.cli._tables import as_csv
from cotopic.corpus import locate, reading
from cotopic.report import counted
from cotopic.runtime import Content, ResultsFolder

NOUNS = {"topics": "topic", "cluster": "cluster"}


class SheetUpdate(NamedTuple):
    """What a run does with the sheet: a new file or none, notes, and arguments for `ResultsFolder.commit`."""

    files: dict[str, Content]
    notes: dict[str, Any]
    handling: dict[str, Any]


class Curating:
    """What the last run of this command left in the folder, and what the user has made of it since.

    Attributes:
        saved: That run's model, as its file has it.
        earlier: The same with the sheet's edits; None if there was no such run.
        notes: What that run noted for this one.
        goes_on: Whether this run keeps that fit. --force fits again, and the edits carry over.
        documents: The identities of the input's documents.
    """

    documents: np.ndarray

    def __init__(self, args: Namespace, folder: ResultsFolder, notes: Mapping[str, Any]) -> None:
        self.args, self.noun, self._folder = args, NOUNS[args.command], folder
        self.file = args.out / f"{self.noun}s.csv"
        self.earlier: Any = None
        self.notes = notes
        self.goes_on = self.has_new_edits = False
        self._settings, self._sheets = _fit_settings(args), dict[Path, NameSheet]()
        if self.notes.get("command") != args.command:
            return
        self.saved = cotopic.load(args.out / MODEL)
        self.earlier = cotopic.curate(self.saved)
        self._follow_sheets()
        before = self.notes["fit"]
        changed = sorted(
            name for name in before | self._settings if before.get(name) != self._settings.get(name)
        )
        if changed and not args.force:
            raise FileExistsError(
                f"A fit with another {flag(changed[0])} exists in {str(args.out)!r}. Pass --force to "
                "replace it, or choose another --out."
            )
        self.goes_on = not args.force

    def meet(self, documents: np.ndarray) -> None:
        """Go on only with the same collection, which may have gained or lost rows."""
        self.documents, args = documents, self.args
        if not self.goes_on:
            return
        before = self.notes["documents"]
        if 2 * (n_kept := len(documents) - len(self.new_rows)) < min(len(before), len(documents)):
            raise FileExistsError(
                f"{str(args.out / MODEL)!r} exists, and {args.input.name!r} has only {n_kept:,} of its "
                f"{counted(len(before), 'document')}. Apply it with --model and another --out, or pass "
                "--force to replace it."
            )

    @property
    def new_rows(self) -> np.ndarray:
        """The rows of the documents that the last run did not have."""
        before = self.notes["documents"] if self.goes_on else self.documents
        return np.flatnonzero(locate(self.documents, before) < 0)

    @property
    def fitted(self) -> np.ndarray:
        """The identities of the documents that the model was fitted on; none if --model names it."""
        notes = self.notes if self.goes_on else {}
        return notes.get("fitted", notes.get("documents", self.documents)[: 0 if self.args.model else None])

    def curated(self, model: Any) -> Any:
        """The earlier model; or a new one, with the edits of whichever earlier parts it found again."""
        if self.goes_on:
            return self.earlier
        curated = cotopic.curate(model)
        if self.earlier is not None and (edits := self.earlier.edits_):
            words = (
                {row[self.noun]: row["words"] for row in each.table()} for each in (self.earlier, curated)
            )
            pairs = partners(*words)
            curated.edits_ = edits.carried(curated.edits_, pairs)
            lost = [repr(name) for part, name in edits.names.items() if part not in pairs]
            warnings.warn(
                f"These are new {self.noun}s. Each that has most of an earlier one's words took over its "
                f"edits: check {self.file.name}." + (f" None took {', '.join(lost)}." if lost else ""),
                stacklevel=1,
            )
        return curated

    def update(self, columns: Mapping[str, list[Any]], content: bytes) -> SheetUpdate:
        """Return what becomes of the sheet, given this run's `columns` and their `content` as a new file."""
        name, workbook = self.file.name, self.file.with_suffix(".xlsx").name
        notes = {"command": self.args.command, "fit": self._settings, "fitted": self.fitted, "seen": {}}
        if not self.goes_on:  # The earlier sheets are about other topics.
            has_edits = self.earlier is not None and self.earlier.edits_
            return SheetUpdate({name: content}, notes, {"set_aside": [workbook, *[name] * bool(has_edits)]})
        notes["seen"] = seen = {
            file.name: list(sheet.entries.items()) for file, sheet in self._sheets.items()
        }
        if (sheet := self._sheets.get(self.file)) is None:
            return SheetUpdate({name: content}, notes, {"leave": [workbook]})
        if why := _why_not_written(sheet):  # It is the record of the edits, so nothing is lost by leaving it.
            warnings.warn(f"{name} {why}.", stacklevel=1)
            return SheetUpdate({}, notes, {"leave": [name, workbook]})
        del seen[name]
        separator = sheet.table.separator or ","
        updated = as_csv(sheet.updated(columns), separator, (separator == ";" and self.args.decimal) or ".")
        revised = {} if self._folder.is_unedited(name) else {name: sheet.content}
        return SheetUpdate({name: updated}, notes, {"leave": [workbook], "revised": revised})

    def _follow_sheets(self) -> None:
        """An edit is a cell that differs from what that file held when it was last read or written."""
        rows = self.notes.get("table") or self.earlier.table()  # as the sheet showed it
        now, edits = entries_of(rows, self.noun), dict[tuple[int, int], Any]()
        for file in filter(Path.exists, (self.file, self.file.with_suffix(".xlsx"))):
            try:
                sheet = self._sheets[file] = NameSheet.read(file, self.noun, rows)
            except ValueError as error:
                if file != self.file or not is_superseded(file):
                    raise
                warnings.warn(f"{error} The newer {file.stem}.xlsx was read alone.", stacklevel=1)
                continue
            seen: Entries = now | dict(self.notes["seen"].get(file.name, ()))
            for number, entry in sheet.entries.items():
                for column, cell in enumerate(entry):
                    where = f"{EDITED[column]!r} of {self.noun} {number}"
                    if cell != seen[number][column] and edits.setdefault((number, column), cell) != cell:
                        raise ValueError(f"{self.file.name} and {file.name} disagree on {where}.")
                    if cell == seen[number][column] != now[number][column]:
                        warnings.warn(
                            f"{file.name} is out of date on {where}, and is passed over there.", stacklevel=1
                        )
            if missing := now.keys() - sheet.entries:
                message = f"{file.name} had no line for {self.noun} {min(missing)}. Only 'drop' drops one."
                warnings.warn(message, stacklevel=1)

        before = self.earlier.edits_
        names, merges, drops = (
            {n: cell for (n, at), cell in edits.items() if at == column} for column in range(3)
        )
        with reading(next(reversed(self._sheets), self.file)):
            self.earlier.edits_ = replace(
                before,
                names={part: name for part, name in (before.names | names).items() if name},
                merges={part: home for part, home in (before.merges | merges).items() if home is not None},
                drops=frozenset(part for part in before.parts if drops.get(part, part in before.drops)),
            )
        self.has_new_edits = self.earlier.edits_ != before


def _why_not_written(sheet: NameSheet) -> str | None:
    """Return why the sheet has to stay as it is, or None if it can be written again."""
    try:
        with sheet.file.open("r+b") as file:
            if file.read() != sheet.content:
                return "was saved during this run. Run the command again to apply it"
    except PermissionError:  # Excel locks the files that it has open.
        return "is open in another program. Its edits count, but its shares may be old"
    except FileNotFoundError:
        return "was removed during this run. Run the command again to get it back"
    return None if sheet.is_plain else "holds more than its table. Its edits count, but its shares may be old"


def _fit_settings(args: Namespace) -> dict[str, str]:
    """A file, such as a stop list, counts by what is in it; but one of vectors grows with the input."""
    settings = {}
    for name in (*FOR_FITTING, "text", "view", "seed", "model", "embed"):
        if (value := getattr(args, name, None)) is not None and value is not False:
            file = Path(value).expanduser() if isinstance(value, str | Path) else None
            is_file = file is not None and name != "embed" and os.path.isfile(file)  # noqa: PTH113
            settings[name] = _digest(file.read_bytes() if file and is_file else str(value).encode())
    return settings


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
