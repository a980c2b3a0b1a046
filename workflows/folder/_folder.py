"""A command's folder while a run has it open: what an earlier run left there, and what may be replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

import cotopic
from cotopic.corpus import locate
from cotopic.report import counted
from cotopic.runtime import Manifest, ResultsFolder, file_digest, warn
from cotopic.workflows._input import Input
from cotopic.workflows._interface import bare, interface, option, say
from cotopic.workflows._options import NOUNS
from cotopic.workflows._request import Request
from cotopic.workflows._saved import Saved, notes_in
from cotopic.workflows.folder import _migrations
from cotopic.workflows.folder._files import (
    CLASSES,
    DOCUMENTS,
    EFFECTS,
    FOLDERS,
    MODEL,
    QUESTIONS,
    REPORT,
    TRENDS,
    VECTORS,
    WORKBOOK,
    workbook_of,
)
from cotopic.workflows.folder._names import Names
from cotopic.workflows.folder._questions import has_answers


class Folder:
    """A run's folder of results. `opened` locks it and makes one.

    Attributes:
        files: Commits the results atomically, and knows which files were edited.
        notes: What the last run noted for the next.
        goes_on: Whether this run continues the fit in the folder.
    """

    def __init__(self, files: ResultsFolder, request: Request) -> None:
        self.files, self.path, self.request, self.options = files, files.path, request, request.options
        self.notes, self.goes_on = notes_in(self.path / MODEL), False
        self.noun = NOUNS.get(self.options.command)
        self.sheet = QUESTIONS if self.options.asks else self.noun and f"{self.noun}s.csv"
        if Manifest.read(self.path) is None:
            files.manifest = _migrations.manifest_of(self.path, self.notes)

    @classmethod
    @contextmanager
    def opened(cls, path: Path, request: Request) -> Iterator[Self]:
        """Lock the folder, once it is clear that the results can go there."""
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"{bare('out')} must name a folder, but {str(nearest)!r} is a file.")
        if not os.access(nearest, os.W_OK):
            raise PermissionError(f"There is no permission to write in {str(nearest)!r}.")
        if request.options.command != "label" and (path / QUESTIONS).exists():
            raise FileExistsError(
                f"{str(path)!r} holds the rounds of `cotopic label`: choose another folder."
            )
        with (files := ResultsFolder(path, warn)).locked():
            folder = cls(files, request)
            folder._check_keeps_inputs()
            yield folder

    @cached_property
    def saved(self) -> Saved:
        """The model that the last run wrote."""
        return Saved(cotopic.load(self.path / MODEL), self.notes, self.path / MODEL)

    @property
    def model_digest(self) -> str | None:
        return file_digest(file) if (file := self.path / MODEL).is_file() else None

    @cached_property
    def names(self) -> Names | None:
        """The sheet of topics or clusters, if the last run was of the same command."""
        if self.noun is None or self.notes.get("command") != self.options.command:
            return None
        shown = self.notes.get("table") or cotopic.curate(self.saved.model).table()
        return Names(self.path / f"{self.noun}s.csv", self.noun, shown, self.notes["seen"])

    @cached_property
    def edited(self) -> Any:
        """The last run's model with the edits in that sheet, or None."""
        if self.names is None:
            return None
        curated = copy(cotopic.curate(self.saved.model))
        curated.edits_ = self.names.applied_to(curated.edits_)
        return curated

    def has_rounds(self) -> bool:
        """Return whether there are rounds to go on with. `force` starts again, if that loses no answer."""
        file = self.path / QUESTIONS
        if not has_answers(file) and (self.options.force or not (file.exists() or "lines" in self.notes)):
            return False
        if not (self.path / MODEL).exists():
            raise FileNotFoundError(f"{str(file)!r} needs the {MODEL} that was written beside it.")
        return True

    def fit_to_go_on_with(self) -> Saved | None:
        """Return the fit that this run continues, or None. Refuse a run that would need `force`."""
        if self.options.asks:
            self.goes_on = self.has_rounds()
        elif self.edited is not None and not self.options.force:
            if changed := self.request.changed_since(self.notes["fit"]):
                raise FileExistsError(
                    f"A fit with another {bare(changed[0])} exists in {str(self.path)!r}. {_advice()}"
                )
            self.goes_on = True
        if not self.files.was_stopped:  # Otherwise the results that are in the way may be this run's own.
            self.check_room()
        return self.saved if self.goes_on else None

    def meet(self, given: Input, digest: str) -> bool:
        """Compare the input with the last run's. Return whether the folder already has this run's results."""
        if self.goes_on and "request" not in self.notes:
            self.notes |= _migrations.missing_notes(self.saved, given.source.corpus, self.options)
        if self.goes_on and self.noun:
            self._check_same_collection(given)
        is_repeat = not self.options.asks and self.notes.get("request") == digest and self.files.is_whole
        if is_repeat and (
            self.edited is None or self.edited.edits_ == cotopic.curate(self.saved.model).edits_
        ):
            if self.files.was_stopped:
                say(f"The run that was stopped had written its results. Open {self.path / REPORT}.")
                return True
            if self.goes_on:
                interface().idle(
                    f"{str(self.path / MODEL)!r} exists, and nothing is new in {self.sheet} or in the input. "
                    f"Save your edits, or pass {option('force', True)} to fit again."
                )
                return True
        self.check_room(with_workbook=given.source.kind == "xlsx")
        return False

    def check_room(self, *, with_workbook: bool = False) -> None:
        """Refuse a file that is in the way. A run that goes on from the last one may replace its results."""
        names = [*self._results, *[WORKBOOK] * with_workbook]
        names += [f"{self.noun}s.csv"] if self.noun and not self.goes_on else []
        for name in () if self.options.force else names:
            if self.files.is_foreign(name) or (not self.goes_on and (self.path / name).exists()):
                raise FileExistsError(f"{str(self.path / name)!r} exists. {_advice()}")

    @property
    def _results(self) -> list[str]:
        options = self.options
        optional = {CLASSES: options.asks, EFFECTS: options.compared, TRENDS: options.time}
        return [DOCUMENTS, MODEL, REPORT, *(name for name, is_written in optional.items() if is_written)]

    def _check_keeps_inputs(self) -> None:
        """Refuse to run if a result would overwrite an input, or go into a subfolder that is one."""
        names = [*self._results, *self.files.manifest.written, WORKBOOK, VECTORS]
        names += [self.sheet, workbook_of(self.sheet)] if self.sheet else []
        paths = {self.path / name for name in (*names, *[FOLDERS] * self.options.folders)}
        paths |= {path.parent for path in paths} - {self.path}
        for source in self.request.files.values():
            if any(path.exists() and path.samefile(source) for path in paths):
                raise FileExistsError(
                    f"The results would replace the input {str(source)!r}: choose another folder."
                )

    def _check_same_collection(self, given: Input) -> None:
        """Refuse an input that shares under half of its documents with the last run's."""
        before = self.notes["documents"]
        n_kept = int(np.sum(locate(given.documents, before) >= 0))
        if 2 * n_kept < min(len(before), len(given.documents)):
            raise FileExistsError(
                f"{str(self.path / MODEL)!r} exists, and {given.cited} has only {n_kept:,} of its "
                f"{counted(len(before), 'document')}. Apply it with {option('model')} and another folder, or "
                f"pass {option('force', True)} to replace it."
            )


def _advice() -> str:
    return f"Pass {option('force', True)} to replace it, or choose another folder."
