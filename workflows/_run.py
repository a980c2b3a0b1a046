"""One run of a command: its documents, made ready for a new fit or for an earlier one, and how it fits."""

import hashlib
import re
import sys
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.corpus import Corpus, Task, classes_in, listing, locate, why_empty, with_vectors
from cotopic.report import Figure, counted
from cotopic.runtime import warn
from cotopic.workflows import _vectors, _words
from cotopic.workflows._effects import comparing
from cotopic.workflows._input import Input, typed_cells
from cotopic.workflows._interface import bare, interface, option, say, working
from cotopic.workflows._keywords import with_phrases
from cotopic.workflows._options import MOST_GROUPS, NOUNS
from cotopic.workflows._reading import read_input
from cotopic.workflows._request import Request
from cotopic.workflows._saved import Saved
from cotopic.workflows.folder._files import WORTH_KEEPING
from cotopic.workflows.folder._folder import Folder

# Fewer held-out documents tell nothing, and a thousand measure a share with a standard error of 0.016.
_FEWEST_HELD, _MOST_HELD = 5, 1000
_PLENTY = 10  # With this many documents for each one held out, a second fit on all of them adds little.


class Run:
    """What every command starts from.

    Attributes:
        folder: The folder of results, while it is open.
        applied: The model that the option `model` gives, or None.
        earlier: The fit in the folder, if this run goes on with it; or None.
        saved: Either of those two, or None if a model is to be fitted.
        input: The documents as they were read, with all of their words.
        corpus: The same in the words of the fit, and with its vectors.
        known_labels: For topics and clusters, the labels to hold them against.
        is_idle: Whether the folder holds this run's results already.
        warnings: Those so far, which the report repeats.
        warnings_of_input: Those that came of reading it, which hold for every round.
    """

    def __init__(self, data: Any, request: Request, folder: Folder | None, warnings: list[str]) -> None:
        self.request, self.options, self.folder, self.warnings = request, request.options, folder, warnings
        model = self.options.model
        self.earlier = folder.fit_to_go_on_with() if folder else None
        self.applied: Saved | None = Saved.read(model) if isinstance(model, Path) else model
        self.saved = self.earlier or self.applied
        if self.saved:
            self.saved.check_suits(self.options.command)
        self._columns = cotopic.fitted_columns(self.saved.fitted) if self.saved else None
        self._covariates = cotopic.covariate_names(self.saved.fitted) if self.saved else []

        self.input = self._read(data)
        self.is_idle = folder is not None and folder.meet(self.input, self.digest)
        with self.input.reading():
            self.corpus = self._in_the_fits_words()
        self.compare = comparing(self.options, self.input.source.table, self._has_words)
        self.known_labels = self.labels() if self.options.command in NOUNS else np.zeros(0)
        self.vector_notes: dict[str, str | None] = {}
        self._add_vectors()
        self._warn_of_empty_documents()
        self.warnings_of_input = list(warnings)

    @cached_property
    def digest(self) -> str:
        """A digest of the settings and of all the input."""
        return self.request.digest(self.input.content())

    @property
    def covariates(self) -> dict[str, list[Any]] | None:
        """The columns that a saved `STM` reads, or None."""
        table = self.input.source.table
        return {name: table.values(name) for name in self._covariates} if table and self._covariates else None

    @cached_property
    def fitted(self) -> np.ndarray:
        """The identities of the documents that the model is known to have been fitted on."""
        notes = self.earlier.notes if self.earlier else {}
        return notes.get(
            "fitted", notes.get("documents", self.input.documents)[: 0 if self.applied else None]
        )

    @cached_property
    def is_fitted(self) -> np.ndarray:
        """Whether each document is one of those."""
        return locate(self.input.documents, self.fitted) >= 0

    def rng(self) -> np.random.Generator:
        """Return a new generator from the seed, so that no step's draws depend on which others ran."""
        return np.random.default_rng(self.options.seed)

    def check_task(self, task: Task | None) -> None:
        if task == "regression" and self.options.folders:
            raise ValueError(
                f"{bare('folders')} needs classes, and these labels are quantities; see {option('task')}."
            )

    def saved_task(self, task: Task) -> Task:
        """Announce the task of the saved model, which the option `task` may not contradict."""
        if (asked := self.options.task) not in (None, task):
            raise ValueError(f"{bare('task')} is {asked}, but the saved model was fitted for {task}.")
        say(f"Task: {task} (the saved model's).")
        return task

    def labels(self, task: Task | None = None) -> np.ndarray:
        """Return the labels as classes or as quantities, with None or NaN where there is none."""
        if (typed := self.input.source.labels) is None:
            return np.full(len(self.corpus), np.nan if task == "regression" else None)
        with self.input.reading():
            labels = typed.values(task or typed.likely_task())
            if self.options.label is not None:
                say(typed.description(task))
            if task is None and self.options.label is None and _n_classes(labels) > MOST_GROUPS:
                return np.full(len(labels), None)  # Subfolders, which nobody asked to compare with.
            check_classes(labels)
        return labels

    def label_lists(self) -> np.ndarray:
        """Return each document's list of labels, or None where it has no answer."""
        if (typed := self.input.source.labels) is None:
            return np.full(len(self.corpus), None)
        with self.input.reading():
            lists = typed.lists()
            check_classes(np.array(classes_in(lists), object))
        return lists

    def check_multilabel(self, model: Any) -> bool:
        """Return whether a saved model gives lists of labels, as it must if the option says so."""
        if not (multilabel := getattr(model, "multilabel", False)) and self.options.multilabel:
            raise ValueError(f"{bare('multilabel')} is given, but the saved model has one label a document.")
        return multilabel

    def typed_labels(self) -> Iterable[Any]:
        """Return the labels as the input's frame has them, where plain numbers in a file are numbers."""
        if (labels := self.input.source.labels) is None:
            return ()
        return labels.cells if self.input.path is None else typed_cells(list(labels.cells))

    def hold_out(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a random few of `rows`, or of the documents with words; none if too few to tell anything."""
        rows = np.flatnonzero(self._has_words) if rows is None else rows
        size = min(int(self.options.hold_out * len(rows)), _MOST_HELD)
        return np.sort(self.rng().permutation(rows)[: size * (size >= _FEWEST_HELD)])

    def sample(self) -> np.ndarray:
        """Return as many random documents with words as are ever held out, or all if there are fewer."""
        return np.sort(self.rng().permutation(np.flatnonzero(self._has_words))[:_MOST_HELD])

    def not_measured(self, name: str) -> Figure:
        why = "too few documents to hold any out" if self.options.hold_out else "the share to hold out is 0"
        return Figure(name, "not measured", why)

    def fit(self, step: str, estimator: Any, *data: Any, can_be_verbose: bool = True) -> Any:
        """Return the fitted estimator. After a kill, the same run goes on from what its folder has kept."""
        checkpoint = self.checkpoint(step, estimator, *data)
        finished = checkpoint and checkpoint.with_name(f"{checkpoint.name}.safetensors")
        if finished and finished.exists():
            return cotopic.load(finished)
        start = time.monotonic()
        if can_be_verbose and sys.stderr.isatty():
            interface().announce(step)
            estimator.set_params(verbose=True).fit(*data, checkpoint=checkpoint).set_params(verbose=False)
        else:
            with working(step):
                estimator.fit(*data, checkpoint=checkpoint)
        if finished and time.monotonic() - start > WORTH_KEEPING:
            cotopic.save(estimator, finished)
        return estimator

    def checkpoint(self, step: str, estimator: Any, corpus: Corpus, *responses: np.ndarray) -> Path | None:
        """Return a path that only the same step of the same run on the same data has; None with no folder."""
        if self.folder is None:
            return None
        settings = re.sub(r" at 0x\w+", "", repr(estimator))  # A program's address changes from run to run.
        digest = hashlib.sha256(f"{step} {settings} {self.digest} {[y.tolist() for y in responses]}".encode())
        for array in (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data, corpus.vectors):
            digest.update(b"" if array is None else array.data)
        return self.folder.files.checkpoint(digest.hexdigest()[:16])

    @property
    def _has_words(self) -> np.ndarray:
        return np.diff(self.corpus.counts.indptr) > 0

    @property
    def _applies(self) -> bool:
        """Whether a model is used as it is. A later round of labelling may bring it new words."""
        return self.saved is not None and not self.options.asks

    def _read(self, data: Any) -> Input:
        columns = list(dict.fromkeys([*self.options.compared, *self._covariates]))
        try:
            found = read_input(
                data, self.options, columns, list(self._columns.views) if self._columns is not None else []
            )
        except ValueError as error:
            if not self._covariates:
                raise
            raise ValueError(
                f"{error} The saved model needs a table with {listing(self._covariates)}."
            ) from None
        is_mail = found.source.kind in ("folder", "mbox", "eml") and found.source.corpus.views
        if self.options.folders and not is_mail:
            raise ValueError(f"{bare('folders')} files messages, and {found.cited} is not mail.")
        return found

    def _in_the_fits_words(self) -> Corpus:
        source, options, columns = self.input.source, self.options, self._columns
        if self.saved is None or options.asks:
            corpus = _words.as_before(
                with_phrases(source.corpus, options.keywords, options.encoding), columns
            )
            return _words.pruned(corpus, options, is_counted=source.is_counted)
        if columns is None:
            if source.corpus.texts is not None:
                raise ValueError("it is text, but the model was fitted on a matrix with no vocabulary")
            return cotopic.new_input(self.saved.fitted, source.corpus)
        words = source.corpus.like(with_vectors(columns, None))
        if not words.counts.nnz and columns.vectors is None:
            raise ValueError("it has no word that the model knows")
        return with_vectors(words, source.corpus.vectors, source.corpus.encoder)

    def _add_vectors(self) -> None:
        if self.saved is not None or self.options.command != "predict":
            vectors = _vectors.Embedding(self.options.embed, self.input.documents, self.folder)
            self.corpus, self.vector_notes = vectors.added(
                self.corpus, self.saved, goes_on=bool(self.earlier)
            )
        elif self.options.embed is not None:
            warn(f"predict reads words alone. For vectors, use `cotopic label` with {option('embed')}.")
        if self.saved is not None and self._applies:
            self.corpus = cotopic.new_input(self.saved.fitted, self.corpus)

    def _warn_of_empty_documents(self) -> None:
        is_empty, vectors = ~self._has_words, self.corpus.vectors
        empty = [
            row for row in np.flatnonzero(is_empty).tolist() if vectors is None or not vectors[row].any()
        ]
        if empty:
            why = why_empty(self.corpus[empty], is_new=self._applies)
            warn(
                f"No word is left in {counted(len(empty), 'document')}, first the one with "
                f"{self.input.named(empty[0])}. Such a document keeps its row, but its result is a guess. "
                f"{why}".rstrip()
            )


def is_worth_refitting(held: np.ndarray, n_rows: int) -> bool:
    return len(held) < _MOST_HELD or n_rows < _PLENTY * _MOST_HELD


def check_classes(labels: np.ndarray) -> None:
    if (n_classes := _n_classes(labels)) > MOST_GROUPS:
        raise ValueError(f"its labels name {n_classes:,} classes, over the limit of {MOST_GROUPS:,}")


def _n_classes(labels: np.ndarray) -> int:
    return len(set(labels) - {None}) if labels.dtype == object else 0
