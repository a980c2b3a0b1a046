"""What the four functions return."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cotopic.corpus import Corpus, as_text, is_filled, is_missing
from cotopic.runtime import PathLike, write_atomically
from cotopic.workflows import _display, _values, _writing
from cotopic.workflows._effects import Differences
from cotopic.workflows._input import unused_name
from cotopic.workflows._interface import printable, recording, working
from cotopic.workflows._outcome import Outcome
from cotopic.workflows._plots import Plots
from cotopic.workflows._run import Run
from cotopic.workflows._saved import Sample, Saved
from cotopic.workflows.folder._files import SheetUpdate
from cotopic.workflows.folder._folder import Folder

if TYPE_CHECKING:
    from pandas import DataFrame

_EFFECTS = ["name", "term", "effect", "low", "high", "standard_error"]
_TRENDS = ["name", "period", "count", "share", "trend", "low", "high"]


class Result(Plots):
    """What `topics`, `cluster`, `predict` or `label` found. Printing it gives a summary."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._written: dict[str | None, Any] = {}  # by the digest of each model file, what its sheet held

    @property
    def corpus(self) -> Corpus:
        """The documents as the model reads them."""
        return self._run.corpus

    @cached_property
    def documents(self) -> "DataFrame":
        """The input's index and columns, and then each document's results.

        A column of the input that has the name of a result, such as `name`, becomes `name (input)`.
        """
        import pandas as pd

        results, own = self._outcome.columns, self._run.input.as_frame()
        taken = {*results, *own.columns}
        frame = own.rename(
            columns={name: unused_name(name, taken) for name in own.columns if name in results}
        )
        return pd.concat([frame, self._frame(results, frame.index)], axis=1)

    @cached_property
    def groups(self) -> "DataFrame":
        """A row for each topic, cluster or class: its name, its size, its words and a typical text.

        Topics and clusters have their numbers as the index. Those that are merged or dropped have no row.
        """
        table = self._outcome.groups
        return self._frame(table, table.get(self._outcome.grouping.noun))

    @cached_property
    def effects(self) -> "DataFrame":
        """Each group's effect for each term of `by` and `time`, with its 95% interval."""
        found = self._outcome.differences
        return self._frame(found.effects if found else dict.fromkeys(_EFFECTS, ()))

    @cached_property
    def trends(self) -> "DataFrame":
        """Each group's observed and smoothed share in each period of `time`. It may have no rows."""
        found = self._outcome.differences
        return self._frame(found.trends if found and found.trends else dict.fromkeys(_TRENDS, ()))

    @cached_property
    def checks(self) -> "DataFrame":
        """The report's headline figures by name, such as the held-out perplexity or accuracy.

        Each has its `value` as a number or NaN, that value as it is `shown`, its `meaning`, and `is_warning`.
        """
        import pandas as pd

        figures = self._outcome.report.findings.figures
        rows = [(each.amount, each.value, each.meaning, bool(each.is_warning)) for each in figures]
        index = [figure.name for figure in figures]
        return pd.DataFrame(rows, index, ["value", "shown", "meaning", "is_warning"]).astype({"value": float})

    def report(self, file: PathLike | None = None) -> str | None:
        """Write the report, a page that works offline, to `file`. Without one, return its HTML."""
        page = _writing.page(self._run, self._outcome, next_step="")
        if file is None:
            return page.decode()
        write_atomically({_values.path(file): page})
        return None

    def write(self, folder: PathLike, *, force: bool = False) -> None:
        """Write the files that the command writes, so that the command can continue in that folder.

        All files are written or none, and nothing that a person has edited is lost. A result may write to its
        folder again, and then adopts the edits in the sheet. Replacing any other results needs `force`.
        """
        request = self._run.request
        request = replace(request, options=replace(request.options, out=_values.path(folder), force=force))
        with Folder.opened(_values.path(folder), request) as opened:
            opened.goes_on = opened.model_digest in self._written
            opened.check_room(with_workbook=self._run.input.source.kind == "xlsx")
            self._agree_with(opened)
            self._write(opened)

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._outcome.report.summary()))

    def _repr_html_(self) -> str:
        return _display.as_html(self._outcome)

    @abstractmethod
    def _describe(self) -> Outcome:
        """Return the results of the model as it now is."""

    def _notes(self) -> dict[str, Any]:
        """Return what a later run needs to know beside the model."""
        return {}

    def _agree_with(self, folder: Folder) -> None:
        """Merge the edits in the folder's sheet with those of this result, before `write`."""

    def _sheet(self, folder: Folder) -> SheetUpdate:
        """Return the changes to make to the folder's sheet when the results are committed."""
        return SheetUpdate()

    def _after_writing(self, folder: Folder) -> None:
        """Do what has to follow the commit, and say what the user can do next."""

    def _given_labels(self) -> Iterable[Any]:
        """Return the classes as the user gave them, so that a class 1 comes back as 1 and not as "1"."""
        return ()

    @cached_property
    def _outcome(self) -> Outcome:
        run, notes = self._run, list(self._run.warnings)
        with recording(notes):
            outcome = self._describe()
            page, found = outcome.report, None
            if run.compare:
                with working("Estimating the differences"):
                    found = Differences.of(run.compare, outcome.shares(), outcome.grouping)
                    page = found.shown_in(page, outcome.grouping)
        return outcome._replace(report=page, differences=found, warnings=notes)

    def _changed(self) -> None:
        """Clear every cached table, after the model has changed."""
        for kind in type(self).__mro__:
            for name, member in vars(kind).items():
                if isinstance(member, cached_property):
                    vars(self).pop(name, None)

    def _finish(self) -> None:
        """End the run: derive the results, and write them to its folder if it has one."""
        run = self._run
        _ = self._outcome  # now, so that its warnings come with the call
        if (folder := run.folder) is not None and run.is_idle:
            folder.files.tidy()
            self._written[folder.model_digest] = self._in_sheet()
        elif folder is not None:
            self._write(folder)
        run.folder = None

    def _write(self, folder: Folder) -> None:
        sheet, saved = self._sheet(folder), self._as_saved()
        saved = replace(saved, notes={**saved.notes, **sheet.notes})
        _writing.write(folder, self._run, self._outcome, saved, sheet)
        self._written[folder.model_digest] = self._in_sheet()
        self._after_writing(folder)

    def _in_sheet(self) -> Any:
        """Return what this result wrote in its sheet, if the folder's notes do not record that."""
        return None

    def _as_saved(self) -> Saved:
        """Return the model with its notes and a sample of its documents. A labeller needs no sample."""
        run = self._run
        rows = np.flatnonzero(run.is_fitted & (not run.options.asks))
        sample = Sample.draw(run.rng(), run.corpus, run.input.documents, rows) if len(rows) else None
        return Saved(self.model, self._notes(), sample=sample)

    @cached_property
    def _classes(self) -> dict[str, Any]:
        given = (cell for cell in self._given_labels() if not isinstance(cell, str) and is_filled(cell))
        return {as_text(cell): cell for cell in given}

    def _column(self, name: str, cells: Any) -> Any:
        """Return a column for a frame. Whole numbers stay whole where some are missing."""
        import pandas as pd

        values = np.asarray(cells, dtype=None if hasattr(cells, "__array__") else object)
        if values.dtype.kind not in "OU":
            return values
        if name in ("prediction", "name") and self._classes:
            values = np.array([self._classes.get(value, value) for value in values.tolist()], object)
        if pd.api.types.infer_dtype(values) == "integer" and any(map(is_missing, values)):
            return pd.array(values, "Int64")
        return pd.Series(values.tolist()).array

    def _frame(self, table: Mapping[str, Any], index: Any = None) -> "DataFrame":
        import pandas as pd

        return pd.DataFrame({name: self._column(name, cells) for name, cells in table.items()}, index)
