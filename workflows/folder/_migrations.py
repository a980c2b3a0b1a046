"""Upgrading the results folders of 0.1 and 0.2, which had no manifest and identified documents otherwise."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.corpus import (
    CONTENT,
    Corpus,
    as_formerly_read,
    filed_mailboxes,
    identities,
    locate,
    with_vectors,
)
from cotopic.runtime import Manifest, file_digest
from cotopic.workflows._options import NOUNS, Options
from cotopic.workflows._saved import Saved
from cotopic.workflows.folder._files import (
    CLASSES,
    DOCUMENTS,
    EFFECTS,
    MODEL,
    QUESTIONS,
    REPORT,
    TRENDS,
    VECTORS,
    WORKBOOK,
)
from cotopic.workflows.folder._matching import text_digests

_OPTIONAL = (WORKBOOK, EFFECTS, TRENDS, CLASSES)


def manifest_of(folder: Path, notes: Mapping[str, Any]) -> Manifest:
    """Return a manifest for a folder that has none, because it is old or lost its hidden files.

    Its tables get no digest, since nothing shows whether they were edited.
    """
    if not (notes or ((folder / QUESTIONS).exists() and (folder / MODEL).exists())):
        return Manifest({}, [])
    wrote = _OPTIONAL if "request" in notes else notes.get("wrote", ())
    tables = [DOCUMENTS, REPORT, *(name for name in _OPTIONAL if name in wrote)]
    tables += [f"{noun}s.csv" for command, noun in NOUNS.items() if notes.get("command") == command]
    tables += [file.relative_to(folder).as_posix() for file in filed_mailboxes(folder)]
    written: dict[str, str | None] = {name: None for name in tables if (folder / name).is_file()}
    written |= {name: file_digest(folder / name) for name in (MODEL, VECTORS) if (folder / name).is_file()}
    return Manifest(written, [])


def missing_notes(saved: Saved, corpus: Corpus, options: Options) -> dict[str, Any]:
    """Return the notes that a folder of 0.1 or 0.2 lacks. Those releases read some texts otherwise."""
    readings = [corpus] if (then := as_formerly_read(corpus)) is None else [corpus, then]
    if not options.asks:
        return _notes_of_groups(saved.notes, readings, cotopic.fitted_columns(saved.fitted))
    assert saved.file is not None
    has_file = isinstance(options.embed, str) and options.embed.lower().endswith(".npy")
    return _notes_of_rounds(
        readings, saved.model, options.embed if has_file else saved.file.with_name(VECTORS)
    )


def _notes_of_groups(
    notes: Mapping[str, Any], readings: list[Corpus], columns: Corpus | None
) -> dict[str, Any]:
    """Return the identities that `topics` and `cluster` note, where 0.2 noted one digest for a document.

    That digest covered the items in the views, of which a mailbox keeps those that recur. So it is computed
    both with the items that the input has now, and with those of the fit.
    """
    now, digests = identities(readings[0]), []
    for words in (with_vectors(corpus, None) for corpus in readings):
        fitted = words if columns is None else words.like(with_vectors(columns, None))
        digests += [_digests_of_0_2(words, each) for each in (words, fitted)]

    def migrated(old: np.ndarray) -> np.ndarray:
        rows = np.max([locate(old[:, None], each[:, None]) for each in digests], axis=0)
        return np.where(rows[:, None] < 0, old[:, None], now[rows])

    return {name: migrated(notes[name]) for name in ("documents", "fitted") if name in notes}


def _notes_of_rounds(readings: list[Corpus], labeller: Any, vectors: Path) -> dict[str, Any]:
    """Return the notes that `label` needs today, and update the labeller's identities of documents.

    The notes are the identities, which only the labeller knew, and digests of the texts that its sheet shows.
    """
    now, columns = readings[0], cotopic.fitted_columns(labeller)
    if now.texts is None and now.vectors is None and columns is not None and columns.vectors is not None:
        readings = [with_vectors(now, vectors)]  # It knows them by these.
    then, rows = readings[-1], labeller.locate(readings[0])
    notes: dict[str, Any] = {"documents": identities(now)[rows] * (rows >= 0)[:, None]}
    if then is not readings[0]:
        cotopic.reidentify(labeller, notes["documents"])
        asked = [row for row in labeller.queries_.tolist() if rows[row] >= 0]
        notes["former_texts"] = list(zip(asked, text_digests(then, rows[asked]), strict=True))
    return notes


def _digests_of_0_2(corpus: Corpus, with_views: Corpus) -> np.ndarray:
    tables = [corpus, *(Corpus(view.counts, view.vocabulary) for view in with_views.views.values())]
    return np.sum([identities(table)[:, CONTENT] for table in tables], axis=0)
