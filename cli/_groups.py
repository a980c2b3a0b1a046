"""What `topics` and `cluster` do alike, once they have a curated model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cotopic.cli._console import tell
from cotopic.cli._job import Job
from cotopic.cli._names import columns_of
from cotopic.cli._novel import with_themes
from cotopic.cli._tables import Columns
from cotopic.corpus import row_sums
from cotopic.labelling import Themes
from cotopic.report import Figure, Findings, Grouping, Report, counted, own_rows


def named(groups: Grouping, curated: Any) -> Grouping:
    edits = curated.edits_
    rows = own_rows(curated.table(), groups.noun, groups.corpus, edits.names)
    names = [row["name"] for row in rows if row[groups.noun] in edits.kept]
    if twice := [name for name in names if names.count(name) > 1]:
        message = f"Two {groups.noun}s are called {twice[0]!r}. To join them, fill in 'merge_into'."
        warnings.warn(message, stacklevel=1)
    joined = [", ".join(str(part) for part in edits.members(kept) if part != kept) for kept in edits.kept]
    remarks = [f"With {others} merged into it" if others else "" for others in joined]
    return replace(groups, names=list(map(str, edits.kept)), titles=names, remarks=remarks)


def finish(
    job: Job,
    curated: Any,
    groups: Grouping,
    themes: Themes | None,
    columns: Columns,
    findings: Findings,
    notes: Mapping[str, Any],
) -> None:
    """Add each document's group and its name to the `columns`, and the sheet to the results."""
    curating, edits, noun = job.curating, curated.edits_, groups.noun
    numbers, names = edits.kept, groups.titles
    sheet, new = curating.file.name, curating.new_rows
    report = Report(
        f"{counted(len(numbers), noun)} in {job.name}",
        Findings([*_dropped(edits, groups), *_new(job, new)]) + findings,
        [groups],
        next_step=f"Edit `name`, `merge_into` and `drop` in {sheet}, and run the same command.",
        shortlists={"new document": new},
    )
    if themes is not None:
        novel, report = with_themes(job.source.corpus, themes, report)
        columns = {**columns, **novel}
    if curating.goes_on and not job.args.model:
        report = _with_old_fit(report, noun, sheet, 0 if themes is None else int(themes.novel.sum()))
    of_members = {noun: [*numbers, None], "name": [*names, None]}  # -1 takes the last.
    members = {name: np.array(cells, object)[groups.members] for name, cells in of_members.items()}
    table = own_rows(curated.table(), noun, groups.corpus, edits.names)
    rows = columns_of(table, noun, dict(zip(numbers, groups.sizes, strict=True)))
    model = curated if edits or curated is job.saved else curated.fitted
    update = curating.update(rows, b"".join(job.as_csv(rows)))
    notes = {**update.notes, **notes, "table": table}
    job.finish(model, {**members, **columns}, report, update.files, notes, **update.handling)
    tell(f"To name, merge or drop {noun}s, edit {curating.file} and run this again.")


def of_the_fit(checks: Sequence[Figure], curated: Any) -> Findings:
    more = "; before any merge or drop" if curated.edits_.merges or curated.edits_.drops else ""
    return Findings([figure._replace(meaning=figure.meaning + more) for figure in checks])


def _with_old_fit(report: Report, noun: str, sheet: str, n_novel: int) -> Report:
    note = f"No new fit: these are the {noun}s of {sheet}."
    if n_novel:
        note += f" They also hold {counted(n_novel, 'novel document')}, which can make a false trend."
        step = f"Run the command with `--force`, and perhaps a larger `-k`, to give new themes a {noun}."
        report = replace(report, next_step=step)
    return replace(report, notes=[f"{note} To fit again, pass --force: a {noun} that recurs keeps its name."])


def _dropped(edits: Any, groups: Grouping) -> list[Figure]:
    dropped = [str(part) for part in edits.parts if edits.homes[part] < 0]
    meaning = (
        f"{', '.join(dropped)}; that leaves {counted(int(np.sum(groups.members < 0)), 'document')} in none"
    )
    return [Figure("Dropped", counted(len(dropped), groups.noun), meaning)] if dropped else []


def _new(job: Job, rows: np.ndarray) -> list[Figure]:
    if not len(rows):
        return []
    known, every = row_sums(job.corpus.counts), row_sums(job.source.corpus.counts)
    is_new = np.isin(np.arange(len(known)), rows)
    ours, usual = (1 - known[some].sum() / max(every[some].sum(), 1) for some in (is_new, ~is_new))
    meaning = (
        f"since the last run; {ours:.0%} of their words are not in the model, against {usual:.0%} elsewhere"
    )
    return [Figure("New documents", f"{len(rows):,}", meaning)]
