"""`topics` and `cluster` run again in one folder: the fit stays, and follows its sheet and its input."""

import hashlib
import os
import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.analysis import digests, partners, places_among
from cotopic.cli import _results
from cotopic.cli._arguments import FOR_FITTING, flag
from cotopic.cli._console import tell
from cotopic.cli._names import EDITED, Entries, NameSheet, entries_of
from cotopic.cli._results import MODEL
from cotopic.cli._tables import as_csv
from cotopic.corpus import Corpus, reading
from cotopic.report import counted
from cotopic.runtime import write_atomically

NOUNS = {"topics": "topic", "cluster": "cluster"}


class Curating:
    """What the last run of this command left in the folder, and what the user has made of it since.

    Attributes:
        saved: That run's model, as its file has it.
        earlier: The same with the sheet's edits; None if there was no such run.
        notes: What that run noted for this one.
        goes_on: Whether this run keeps that fit. --force fits again, and the edits carry over.
        documents: The digest of each document of the input.
    """

    documents: np.ndarray

    def __init__(self, args: Namespace) -> None:
        self.args, self.noun = args, NOUNS[args.command]
        self.file = args.out / f"{self.noun}s.csv"
        self.earlier: Any = None
        self.notes = _results.notes(args.out)
        self.goes_on = self._has_new_edits = False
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

    def meet(self, corpus: Corpus) -> None:
        """Go on only with the same collection, which may have gained or lost rows."""
        self.documents, args = digests(corpus), self.args
        if not self.goes_on:
            return
        before = self.notes["documents"]
        if 2 * (n_kept := len(corpus) - len(self.new_rows)) < min(len(before), len(corpus)):
            raise FileExistsError(
                f"{str(args.out / MODEL)!r} exists, and {args.input.name!r} has only {n_kept:,} of its "
                f"{counted(len(before), 'document')}. Apply it with --model and another --out, or pass "
                "--force to replace it."
            )
        is_same = np.array_equal(before, self.documents) and self.notes["asked"] == _results.settings(args)
        if is_same and not self._has_new_edits:
            raise FileExistsError(
                f"{str(args.out / MODEL)!r} exists, and nothing is new in {self.file.name} or in the input. "
                "Save your edits, or pass --force to fit again."
            )

    @property
    def new_rows(self) -> np.ndarray:
        """Since the last run."""
        before = self.notes["documents"] if self.goes_on else self.documents
        return np.flatnonzero(places_among(before, self.documents) < 0)

    @property
    def fitted(self) -> np.ndarray:
        """The digests of the documents that the model was fitted on; none if --model names it."""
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

    @contextmanager
    def writing(self, columns: Mapping[str, list[Any]], content: bytes) -> Iterator[dict[str, Any]]:
        """Write the sheet, around the writing of the other results, which hold the notes that this yields.

        The user may save at any time, so the file is looked at just before it is replaced.
        """
        seen = {file.name: list(sheet.entries.items()) for file, sheet in self._sheets.items()}
        if self.goes_on and self._update(columns, content):
            seen.pop(self.file.name, None)
        yield {
            "command": self.args.command,
            "fit": self._settings,
            "asked": _results.settings(self.args),
            "documents": self.documents,
            "fitted": self.fitted,
            "seen": seen if self.goes_on else {},
            "written": _digest(content),
        }
        if not self.goes_on:
            self._set_aside(self.file.with_suffix(".xlsx"), *([] if self._is_untouched() else [self.file]))
            write_atomically({self.file: content})

    def _follow_sheets(self) -> None:
        """An edit is a cell that differs from what that file held when it was last read or written."""
        rows = self.earlier.table()
        now, edits = entries_of(rows, self.noun), dict[tuple[int, int], Any]()
        for file in filter(Path.exists, (self.file, self.file.with_suffix(".xlsx"))):
            sheet = self._sheets[file] = NameSheet.read(file, self.noun, rows)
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
        self._has_new_edits = self.earlier.edits_ != before

    def _is_untouched(self) -> bool:
        """Whether it holds nothing of the user's."""
        has_edits = self.earlier is None or self.earlier.edits_
        return (
            self.file.exists() and not has_edits and _digest(self.file.read_bytes()) == self.notes["written"]
        )

    def _update(self, columns: Mapping[str, list[Any]], content: bytes) -> bool:
        """The user's file is the record of the edits, so nothing is lost by leaving it."""
        if not self.file.exists():
            write_atomically({self.file: content})
            return True
        sheet = self._sheets.get(self.file)
        why = "was saved during this run. Run the command again to apply it"
        if sheet and self.file.read_bytes() == sheet.content:
            why = (
                "holds more than its table, or is open elsewhere. Its edits count, but its shares may be old"
            )
            if sheet.is_plain:
                separator = sheet.table.separator or ","
                decimal = (separator == ";" and self.args.decimal) or "."
                with suppress(PermissionError):  # Excel locks the files that it has open.
                    write_atomically({self.file: as_csv(sheet.updated(columns), separator, decimal)})
                    return True
        warnings.warn(f"{self.file.name} {why}.", stacklevel=1)
        return False

    def _set_aside(self, *files: Path) -> None:
        for file in filter(Path.exists, files):
            names = (file.with_stem(f"{file.stem}-earlier-{number}") for number in count(1))
            tell(f"Kept your {file.name} as {file.rename(next(n for n in names if not n.exists())).name}.")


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
