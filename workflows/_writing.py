"""A result as the files of its folder."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import cotopic
from cotopic.corpus import row_sums
from cotopic.report import counted, excerpts
from cotopic.runtime import Content
from cotopic.workflows import _vectors
from cotopic.workflows._input import unused_name
from cotopic.workflows._interface import option, say, working
from cotopic.workflows._outcome import Outcome
from cotopic.workflows._run import Run
from cotopic.workflows._saved import SAMPLE, Saved
from cotopic.workflows._tables import Columns, as_csv, as_workbook
from cotopic.workflows.folder._files import (
    DOCUMENTS,
    EFFECTS,
    FOLDERS,
    MODEL,
    REPORT,
    TRENDS,
    VECTORS,
    WORKBOOK,
    SheetUpdate,
    as_npy,
)
from cotopic.workflows.folder._folder import Folder
from cotopic.workflows.folder._mail import filed

_EXCERPT = 200  # characters

# Spreadsheets refer to columns by place, so no other may come before `words`.
_IN_FRONT = re.compile(r"topic(_\d+)?|share|cluster|confidence|source|label|(clustered_)?prediction")


def write(folder: Folder, run: Run, outcome: Outcome, saved: Saved, sheet: SheetUpdate) -> None:
    """Write every result or none, and tell what was found."""
    with working("Writing the results"):
        tables, mail = _tables(run, outcome), _mail(folder, run, outcome)
        files = {**tables, REPORT: page(run, outcome), **mail, **_for_next_run(run, saved)}
        folder.files.commit(
            {**files, **sheet.files},
            revised=sheet.revised,
            leave=sheet.leave,
            set_aside=sheet.set_aside,
        )
    for line in outcome.report.summary():
        say(line)
    is_first_fit = run.saved is None and run.options.command in ("topics", "cluster", "label")
    if is_first_fit and (hint := _vectors.hint(run.corpus)):
        say(hint)
    if marks(run)[0] == ";" and run.options.decimal is None:
        commas = option("decimal", ",")
        say(f"The results have decimal points. If your spreadsheet expects commas, pass {commas}")
    say(f"Wrote {', '.join(tables)} and {MODEL}. Open {folder.path / REPORT} in a browser.")
    if mail:
        say(f"Filed the mail in {counted(len(mail), 'mbox file')} in {folder.path / FOLDERS}.")


def page(run: Run, outcome: Outcome, **changes: Any) -> bytes:
    """Return report.html, which names no folder."""
    notes = list(map(run.request.without_folders, (*outcome.report.notes, *outcome.warnings)))
    about: dict[str, Any] = {
        "notes": notes,
        "settings": run.request.settings(),
        "headers": run.input.source.headers,
    }
    about["columns"] = run.input.own_columns
    return replace(outcome.report, **about | changes).html(run.corpus)


def marks(run: Run) -> tuple[str, str]:
    """Return the separator and the decimal mark. Semicolons in the input call for semicolons."""
    return (";", run.options.decimal or ".") if run.input.source.separator == ";" else (",", ".")


def _tables(run: Run, outcome: Outcome) -> dict[str, Content]:
    source = run.input.source
    tables: dict[str, Content] = {
        DOCUMENTS: as_csv(_documents(run, outcome.columns), source.separator or ",", marks(run)[1])
    }
    if found := outcome.differences:
        tables[EFFECTS] = as_csv(_rounded(found.effects), *marks(run))
        tables |= {TRENDS: as_csv(_rounded(found.trends), *marks(run))} if found.trends else {}
    if source.kind == "xlsx":
        tables[WORKBOOK] = as_workbook(_documents(run, outcome.columns), "documents")
    return tables


def _documents(run: Run, results: Columns) -> Columns:
    """Return the results, and then all that the input had. The columns can be read once, side by side."""
    corpus = run.corpus
    columns: dict[str, Any] = {"row": range(1, len(corpus) + 1), "id": corpus.ids}
    columns |= {name: cells for name, cells in results.items() if _IN_FRONT.fullmatch(name)}
    columns["words"] = row_sums(corpus.counts).round(2)
    columns["excerpt"] = (" ".join(text.split()) for text in excerpts(corpus, range(len(corpus)), _EXCERPT))
    columns |= results
    for name, cells in run.input.own_columns():
        columns[unused_name(name, columns)] = cells
    return columns


def _rounded(table: Mapping[str, Any]) -> Columns:
    def cells(name: str, column: Any) -> Any:
        if not isinstance(column, np.ndarray):
            return column
        return column.round(1) if name == "count" else [float(f"{x:.5g}") for x in column]

    return {name: cells(name, column) for name, column in table.items()}


def _mail(folder: Folder, run: Run, outcome: Outcome) -> dict[str, Content]:
    if not run.options.folders or outcome.mailboxes is None or run.input.path is None:
        return {}
    present = (file.name for file in folder.path.glob(f"{FOLDERS}/*"))
    taken = [name for name in present if folder.files.is_foreign(f"{FOLDERS}/{name}")]
    is_mbox, ids = run.input.source.kind == "mbox", run.corpus.ids.tolist()
    files = filed(run.input.path, is_mbox, ids, outcome.mailboxes, taken)
    return {f"{FOLDERS}/{name}": messages for name, messages in files.items()}


def _for_next_run(run: Run, saved: Saved) -> dict[str, Content]:
    """Return the model's file with its notes, a copy of any vectors, and the sample of the fit."""
    notes = {"request": run.digest, "documents": run.input.documents, "vectors": run.vector_notes}
    files: dict[str, Content] = {MODEL: cotopic.model_file(saved.model, saved.notes | notes)}
    if run.vector_notes and run.corpus.vectors is not None:
        files[VECTORS] = as_npy(run.corpus.vectors)
    if saved.sample is not None:
        files[SAMPLE] = saved.sample.as_file(run.digest)
    return files
