"""The result of `topics` or `cluster`: groups that a person can name, merge and drop."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

import cotopic
from cotopic.analysis import Shares, find_part, partners
from cotopic.corpus import locate, row_sums
from cotopic.report import Figure, Findings, Grouping, Report, counted, own_rows
from cotopic.runtime import warn
from cotopic.workflows._interface import option, say
from cotopic.workflows._novel import novel_themes, with_themes
from cotopic.workflows._options import NOUNS
from cotopic.workflows._outcome import Outcome, described
from cotopic.workflows._result import Result
from cotopic.workflows._run import Run
from cotopic.workflows._tables import Columns
from cotopic.workflows._writing import marks
from cotopic.workflows.folder._files import SheetUpdate, workbook_of
from cotopic.workflows.folder._folder import Folder
from cotopic.workflows.folder._names import lines_of, new_sheet

Key = int | str  # a number or a name


class GroupsResult(Result):
    """Topics or clusters. The edits change this result, all of its tables and its plots, and return it.

    A group is given by its number or its name. Numbers never change, so merges and drops leave gaps.
    """

    def __init__(self, run: Run, model: Any, checks: Sequence[Figure]) -> None:
        """`checks` are the figures that were measured on held-out documents."""
        super().__init__(run)
        self._noun, self._checks, self._themes = NOUNS[run.options.command], checks, novel_themes(run)
        earlier = run.folder.edited if run.folder else None
        self._curated: Any = earlier if run.earlier else copy(cotopic.curate(model))
        self._came_curated = isinstance(model, cotopic.CuratedTopics | cotopic.CuratedClusters)
        if earlier is not None and not run.earlier and earlier.edits_:
            self.take_edits(earlier)

    @property
    def model(self) -> Any:
        return self._curated if self._curated.edits_ or self._came_curated else self._curated.fitted

    def rename(self, names: Mapping[Any, str] | Iterable[str]) -> Self:
        """Give names: by a mapping, or by a list with one for each row of `groups`. "" undoes a name."""
        if hasattr(names, "items"):
            names = {self._numbers([key])[0]: name for key, name in names.items()}
        return self._edited(copy(self._curated).rename(names))

    def merge(self, *some: Key, into: Key) -> Self:
        """Merge some groups into another, which keeps its number and its name."""
        return self._edited(copy(self._curated).merge(*self._numbers(some), into=self._numbers([into])[0]))

    def drop(self, *some: Key) -> Self:
        """Leave some groups out. Their documents stay in `documents`."""
        return self._edited(copy(self._curated).drop(*self._numbers(some)))

    def restore(self, *some: Key) -> Self:
        """Undo the merge or the drop of some groups."""
        return self._edited(copy(self._curated).restore(*self._numbers(some)))

    def take_edits(self, earlier: Any) -> Self:
        """Carry over the names, merges and drops of another result, or of a curated model.

        Each group that has most of an earlier one's top words takes over its edits. A warning lists the names
        that no group took.
        """
        earlier, noun = cotopic.curate(earlier.model if isinstance(earlier, Result) else earlier), self._noun
        if earlier.edits_.noun != noun:
            raise ValueError(f"earlier has {earlier.edits_.noun}s, and this result has {noun}s.")
        curated = copy(self._curated)
        pairs = partners(*({row[noun]: row["words"] for row in each.table()} for each in (earlier, curated)))
        curated.edits_ = earlier.edits_.carried(curated.edits_, pairs)
        say(f"These are new {noun}s. Each that has most of an earlier one's words took over its edits.")
        if lost := [repr(name) for part, name in earlier.edits_.names.items() if part not in pairs]:
            warn(f"No new {noun} is enough like an earlier one to take the name {', '.join(lost)}.")
        return self._edited(curated)

    @abstractmethod
    def plot_counts(self, *, ax: Any = None) -> Any:
        """Return a figure of how well each number of topics or clusters scored."""

    @abstractmethod
    def _sort(self) -> tuple[Grouping, Columns]:
        """Return where the edited model puts the documents, and their further columns."""

    @abstractmethod
    def _findings(self, grouping: Grouping) -> Findings:
        """Return what the report says of these groups, which have their names."""

    @abstractmethod
    def _shares(self, members: np.ndarray) -> Shares:
        """Return what the effects are measured on, given the number of each document's group or None."""

    def _describe(self) -> Outcome:
        run, noun, edits = self._run, self._noun, self._curated.edits_
        grouping, columns = self._sort()
        grouping, new = self._named(grouping), self._new_rows()
        report = Report(
            f"{counted(len(edits.kept), noun)} in {run.input.name}",
            Findings([*self._dropped(grouping), *self._arrivals(new)]) + self._findings(grouping),
            [grouping],
            next_step=f"Edit `name`, `merge_into` and `drop` in {noun}s.csv, and run the same command.",
            shortlists={"new document": new},
        )
        novel, report = with_themes(run.input.source.corpus, self._themes, report)
        if run.earlier and not run.applied:
            report = self._of_old_fit(report)

        def of_members(cells: Iterable[Any], otherwise: Any = None) -> np.ndarray:
            return np.array([*cells, otherwise], object)[grouping.members]  # -1 takes the last.

        members = {noun: of_members(edits.kept), "name": of_members(grouping.titles)}
        words = [", ".join(row["words"]) for row in self._rows if row[noun] in edits.kept]
        groups = {noun: edits.kept, "name": grouping.titles, **described(grouping), "words": words}
        boxes = of_members((f"{kept} {edits.names.get(kept, '')}".strip() for kept in edits.kept), "dropped")
        return Outcome(
            {**members, **columns, **novel},
            report,
            grouping,
            groups,
            lambda: self._shares(members[noun]),
            boxes,
        )

    def _notes(self) -> dict[str, Any]:
        run = self._run
        settings = run.earlier.notes["fit"] if run.earlier else run.request.fit_settings()
        fit = {"command": run.options.command, "fit": settings, "fitted": run.fitted}
        return fit | {"checks": self._checks, "table": self._rows, "seen": {}}

    def _agree_with(self, folder: Folder) -> None:
        if folder.goes_on and folder.names is not None and folder.names.edits:
            folder.names.check_agrees(self._rows)
            curated = copy(self._curated)
            curated.edits_ = folder.names.applied_to(curated.edits_)
            self._edited(curated)

    def _sheet(self, folder: Folder) -> SheetUpdate:
        noun, name = self._noun, f"{self._noun}s.csv"
        about = {
            number: {"share": round(share, 4), "typical_text": text}
            for groups in self._levels()
            for number, share, text in zip(groups[noun], groups["share"], groups["typical_text"], strict=True)
        }
        lines, (separator, decimal) = lines_of(self._rows, noun, about), marks(self._run)
        if folder.goes_on and folder.names is not None:
            return folder.names.updated(lines, self._run.options.decimal or ".")
        has_edits = folder.edited is not None and bool(folder.edited.edits_)  # They are about other groups.
        content = new_sheet(folder.path / name, noun, lines, separator, decimal)
        return SheetUpdate(files={name: content}, set_aside=[workbook_of(name), *[name] * has_edits])

    def _levels(self) -> list[Mapping[str, Any]]:
        """Return the table of the groups, and that of their parents if they have any."""
        return [self._outcome.groups]

    def _after_writing(self, folder: Folder) -> None:
        sheet = folder.path / f"{self._noun}s.csv"
        say(f"To name, merge or drop {self._noun}s, edit {sheet} and run this again.")

    def _edited(self, curated: Any) -> Self:
        """Return this result with an edited copy of its model. A `model` taken earlier stays as it was."""
        self._curated = curated
        self._changed()
        return self

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        """The model's table, in the words of these documents alone."""
        return own_rows(self._curated.table(), self._noun, self.corpus, self._curated.edits_.names)

    def _numbers(self, keys: Iterable[Any]) -> list[int]:
        """Return the number of each group that is given by its number, or by the name that is shown."""
        names = {row[self._noun]: row["name"] for row in self._rows}
        each = (key for given in keys for key in (given if np.ndim(given) else [given]))
        return [find_part(key, names, self._noun) for key in each]

    def _named(self, grouping: Grouping) -> Grouping:
        edits, noun = self._curated.edits_, self._noun
        names = [row["name"] for row in self._rows if row[noun] in edits.kept]
        if twice := [name for name in names if names.count(name) > 1]:
            warn(f"Two {noun}s are called {twice[0]!r}. To join them, merge one into the other.")
        joined = [", ".join(str(part) for part in edits.members(kept) if part != kept) for kept in edits.kept]
        remarks = [f"With {others} merged into it" if others else "" for others in joined]
        return replace(grouping, names=list(map(str, edits.kept)), titles=names, remarks=remarks)

    def _of_the_fit(self) -> Findings:
        edits = self._curated.edits_
        more = "; before any merge or drop" if edits.merges or edits.drops else ""
        return Findings([figure._replace(meaning=figure.meaning + more) for figure in self._checks])

    def _of_old_fit(self, report: Report) -> Report:
        noun, note = self._noun, f"No new fit: these are the {self._noun}s of {self._noun}s.csv."
        if self._themes is not None and (n_novel := int(self._themes.novel.sum())):
            note += f" They also hold {counted(n_novel, 'novel document')}, which can make a false trend."
            step = f"Run the command with `--force`, and perhaps a larger `-k`, to give new themes a {noun}."
            report = replace(report, next_step=step)
        advice = f"To fit again, pass {option('force', True)}: a {noun} that recurs keeps its name."
        return replace(report, notes=[f"{note} {advice}"])

    def _dropped(self, grouping: Grouping) -> list[Figure]:
        edits = self._curated.edits_
        dropped = [str(part) for part in edits.parts if edits.assignments[part] < 0]
        left = counted(int(np.sum(grouping.members < 0)), "document")
        meaning = f"{', '.join(dropped)}; that leaves {left} in none"
        return [Figure("Dropped", counted(len(dropped), self._noun), meaning)] if dropped else []

    def _new_rows(self) -> np.ndarray:
        """Return the rows of the documents that the last run did not have."""
        run = self._run
        before = run.earlier.notes["documents"] if run.earlier else run.input.documents
        return np.flatnonzero(locate(run.input.documents, before) < 0)

    def _arrivals(self, rows: np.ndarray) -> list[Figure]:
        if not len(rows):
            return []
        known, every = row_sums(self.corpus.counts), row_sums(self._run.input.source.corpus.counts)
        is_new = np.isin(np.arange(len(known)), rows)
        ours, usual = (1 - known[some].sum() / max(every[some].sum(), 1) for some in (is_new, ~is_new))
        unknown = f"{ours:.0%} of their words are not in the model, against {usual:.0%} elsewhere"
        return [Figure("New documents", f"{len(rows):,}", f"since the last run; {unknown}")]


def noted_checks(run: Run) -> list[Figure]:
    """Return what was measured on held-out documents when the folder's fit was made."""
    return [Figure(*noted) for noted in run.earlier.notes.get("checks", ())] if run.earlier else []
