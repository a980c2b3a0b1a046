"""One run of a command: its input, its saved model if it was given one, and its folder of results."""

import hashlib
import inspect
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.cli import _results, _vectors, _words
from cotopic.cli._arguments import MOST_GROUPS, flag
from cotopic.cli._compiled import round_size
from cotopic.cli._console import announce, pulsing, tell, working
from cotopic.cli._curating import NOUNS, Curating
from cotopic.cli._documents import documents
from cotopic.cli._effects import Compare, compared_columns, comparing, with_differences
from cotopic.cli._folders import FOLDERS, filed
from cotopic.cli._questions import read_sheet
from cotopic.cli._results import (
    CHECKPOINT,
    CLASSES,
    DOCUMENTS,
    EFFECTS,
    MODEL,
    QUESTIONS,
    REPORT,
    TRENDS,
    WORKBOOK,
)
from cotopic.cli._sheets import Sheet
from cotopic.cli._tables import Columns, as_csv, as_workbook
from cotopic.corpus import (
    MIN_COUNT,
    Corpus,
    Labels,
    Reader,
    Source,
    Table,
    Task,
    reading,
    why_empty,
    with_vectors,
)
from cotopic.report import Figure, Report, counted
from cotopic.runtime import Content

_ESTIMATORS = {
    "topics": ("LDA", "STM", "SLDARegressor", "SLDAClassifier"),
    "cluster": ("MDC",),
    "predict": ("SLDARegressor", "SLDAClassifier", "ClusteredPredictor"),
    "label": ("ClusterLabeller",),
}
_FOR_THE_READER = ("label", "id", "format", "encoding", "sheet", "decimal", "vocabulary", "skip_unreadable")
_HOLD_OUT, _FEWEST_HELD, _MOST_HELD = 0.2, 5, 1000
_PLENTY = 10  # With this many documents for each one held out, a second fit on all of them adds little.


class Job:
    """What every command shares.

    Attributes:
        saved: The saved model to apply, or None if one is to be fitted.
        model: The same, without any curation.
        source: The input as it was read, with all of its words.
        corpus: The documents, in the columns of `model` if that is only applied.
        labels: Their labels as typed, or None.
        sheet: The questions of an earlier round of `cotopic label`, whose labeller is then `model`.
        curating: For `topics` and `cluster`, what an earlier run and its sheet mean for this one.
        notes: The warnings so far, which the report repeats.
    """

    corpus: Corpus
    source: Source
    curating: Curating

    def __init__(self, args: Namespace) -> None:
        self.args, self.out, self.seed = args, args.out, args.seed
        self.saved: Any = None
        self.model: Any = None
        self.labels: Labels | None = None
        self.sheet: Sheet | None = None
        self.separator: str | None = None
        self._headers: Mapping[str, Sequence[str]] = {}
        self._kind: str | None = None
        self._table: Table | None = None
        self._compare: Compare | None = None
        self.notes: list[str] = []

    @property
    def name(self) -> str:
        return self.args.input.resolve().name

    @cached_property
    def fingerprint(self) -> str:
        counts = self.corpus.counts
        return _digest(counts.indptr.data, counts.indices.data, counts.data.data)

    @property
    def _files_mail(self) -> bool:
        return getattr(self.args, "folders", False)

    @property
    def _keeps_fit(self) -> bool:
        return self.args.command in NOUNS and self.curating.goes_on

    def check_task(self, task: Task | None) -> None:
        if task == "regression" and self._files_mail:
            raise ValueError("--folders needs classes, and these labels are quantities; see --task.")

    def saved_task(self, task: Task) -> Task:
        """Announce the task of the saved model, which --task may not contradict."""
        if (asked := self.args.task) not in (None, task):
            raise ValueError(f"--task is {asked}, but {str(self.args.model)!r} was fitted for {task}.")
        tell(f"Task: {task} (the saved model's).")
        return task

    def warn(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            tell(f"warning: {message}", file=sys.stderr)

    def prepare(self) -> None:
        """Everything that can go wrong with the arguments or the input, before any long work."""
        if self.args.command == "label" and self.args.model is None:
            self._find_sheet()
        _results.check_folder(self.args)
        names = [DOCUMENTS, MODEL, REPORT, QUESTIONS, *[FOLDERS] * self._files_mail]
        if self.args.command in NOUNS:
            self.curating = Curating(self.args)
            names.append(self.curating.file.name)
        names += [CLASSES] * (self.args.command == "label" and self.args.model is None)
        names += [TRENDS] * (getattr(self.args, "time", None) is not None)
        self._check_files(*names, *[EFFECTS] * bool(compared_columns(self.args)))
        if self.args.command != "demo":
            with pulsing("reading"):
                self._read()
            self._check_files(*[WORKBOOK] * (self._kind == "xlsx"))
            self._add_vectors()

    def labels_for(self, task: Task | None = None) -> np.ndarray:
        """The labels as classes or as quantities, with None or NaN where there is none."""
        if self.labels is None:
            return np.full(len(self.corpus), np.nan if task == "regression" else None)
        with reading(self.args.input):
            labels = self.labels.values(task or self.labels.likely_task())
            if labels.dtype != object or (n_classes := len(set(labels) - {None})) <= MOST_GROUPS:
                return labels
            if task is None and self.args.label is None:  # Subfolders, which nobody asked to compare with.
                return np.full(len(labels), None)
            raise ValueError(f"its labels name {n_classes:,} classes, over the limit of {MOST_GROUPS:,}")

    def hold_out(self, rows: np.ndarray | None = None) -> np.ndarray:
        """A random few of `rows`, or of the documents with words; none if too few to tell anything."""
        rows = np.flatnonzero(np.diff(self.corpus.counts.indptr)) if rows is None else rows
        share = getattr(self.args, "hold_out", None)
        size = min(int((_HOLD_OUT if share is None else share) * len(rows)), _MOST_HELD)
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[: size * (size >= _FEWEST_HELD)])

    def not_measured(self, name: str) -> Figure:
        why = "--hold-out is 0" if self.args.hold_out == 0 else "too few documents to hold any out"
        return Figure(name, "not measured", why)

    def fit(self, step: str, estimator: Any, *data: Any) -> Any:
        """Fit with progress, and with a checkpoint from which the same command goes on."""
        more = {}
        if "checkpoint" in inspect.signature(estimator.fit).parameters:
            more["checkpoint"] = self.checkpoint(step, estimator, *data[1:])
        if "verbose" in estimator.get_params(deep=False) and sys.stderr.isatty():
            announce(step)
            return estimator.set_params(verbose=True).fit(*data, **more).set_params(verbose=False)
        with working(step):
            return estimator.fit(*data, **more)

    def checkpoint(self, step: str, estimator: Any, *responses: np.ndarray) -> Path:
        settings = re.sub(r" at 0x\w+", "", repr(estimator))  # A program's address changes from run to run.
        parts = [f"{step} {settings} {self.fingerprint}".encode()]
        parts += [repr(y.tolist()).encode() for y in responses]
        vectors = [] if self.corpus.vectors is None else [self.corpus.vectors.data]
        self.out.mkdir(parents=True, exist_ok=True)
        return self.out / f"{CHECKPOINT}{_digest(*parts, *vectors)[:16]}"

    def as_csv(self, columns: Columns) -> Iterator[bytes]:
        """Where the input has semicolons, the user's spreadsheet program expects them."""
        return as_csv(columns, ";" if self.separator == ";" else ",", self._decimal)

    def finish(
        self,
        model: Any,
        columns: Columns,
        report: Report,
        more: Mapping[str, Content] | None = None,
        notes_for_next_round: Mapping[str, Any] | None = None,
    ) -> None:
        """Write every result or none, and print the report's findings."""
        corpus = self.corpus
        columns = {name: list(cells) if iter(cells) is cells else cells for name, cells in columns.items()}
        rows = partial(documents, corpus, columns, self._table, self._headers)
        tables: dict[str, Content] = {DOCUMENTS: as_csv(rows(), self.separator or ",", self._decimal)}
        if self._compare:
            with working("Estimating the differences"):
                found, report = with_differences(self._compare, report, model, columns)
            tables |= {name: self.as_csv(table) for name, table in found.items()}
        with working("Writing the results"):
            if self._kind == "xlsx":
                tables[WORKBOOK] = as_workbook(rows(), "documents")
            settings = _results.settings(self.args)
            notes = [*report.notes, *self.notes]
            page = replace(report, notes=notes, settings=settings, headers=self._headers).html(corpus)
            mail = self._filed(columns, model)
            files = {**(more or {}), **tables, REPORT: page, **mail}
            _results.write(self.args, files, model, notes_for_next_round or {})

        for line in report.summary():
            tell(line)
        is_first_fit = self.model is None and self.args.command in ("topics", "cluster", "label")
        if is_first_fit and (hint := _vectors.hint(corpus)):
            tell(hint)
        if self.separator == ";" and self.args.decimal is None:
            tell("The results have decimal points. If your spreadsheet expects commas, pass --decimal ,")
        tell(f"Wrote {', '.join(tables)} and {MODEL}. Open {self.out / REPORT} in a browser.")
        if mail:
            tell(f"Filed the mail in {counted(len(mail), 'mbox file')} in {self.out / FOLDERS}.")

    @property
    def _decimal(self) -> str:
        return (self.separator == ";" and self.args.decimal) or "."

    def _filed(self, columns: Mapping[str, Any], model: Any) -> dict[str, Content]:
        """Nothing before a labeller's first answers."""
        if not self._files_mail:
            return {}
        labels = columns.get("prediction", columns.get("cluster"))
        if all(label is None for label in labels):
            return {}
        if "prediction" not in columns and hasattr(model, "edits_"):
            names = {None: "dropped"} | {
                number: f"{number} {name}" for number, name in model.edits_.names.items()
            }
            labels = [names.get(label, label) for label in labels]
        files = filed(self.args.input, self._kind == "mbox", self.corpus.ids.tolist(), labels)
        return {f"{FOLDERS}/{name}": messages for name, messages in files.items()}

    def _find_sheet(self) -> None:
        """A sheet makes this a later round. --force starts again only if that loses no answer."""
        file = self.out / QUESTIONS
        sheet, has_workbook = read_sheet(file), file.with_suffix(".xlsx").exists()
        if self.args.force and sheet.is_blank and not has_workbook:
            return
        if not (file.exists() or has_workbook or "lines" in _results.notes(self.out)):
            return
        if not (self.out / MODEL).exists():
            raise FileNotFoundError(f"{str(sheet.file)!r} needs the {MODEL} that was written beside it.")
        self.sheet = sheet

    def _check_files(self, *names: str) -> None:
        _results.check_files(self.args, names, goes_on=self.sheet is not None or self._keeps_fit)

    def _read(self) -> None:
        args = self.args
        if args.model or self.sheet:
            self._apply(_load_for(args.command, args.model or self.out / MODEL))
        columns = None if self.model is None else cotopic.fitted_columns(self.model)
        reader = Reader(
            text=args.text or (),
            views=args.view or (),
            optional_views=list(columns.views) if columns is not None else (),
            columns=compared_columns(args),
            verbatim=True,
            tokeniser=_words.tokeniser(args),
            **{name: getattr(args, name) for name in _FOR_THE_READER},
        )
        source = self.source = reader.read(args.input)
        if args.command in NOUNS:
            self.curating.meet(source.corpus)
            if self.curating.goes_on:
                self._apply(self.curating.saved)
        corpus, self.labels, self.separator, self._kind, self._table, self._headers = source[:6]
        if self._files_mail and (self._kind not in ("folder", "mbox", "eml") or not corpus.views):
            raise ValueError(f"--folders files messages, and {self.name!r} is not mail.")
        with reading(args.input):
            if self.model and not self.sheet:
                self.corpus = self._like_model(corpus)
            else:  # A later round of labelling may bring new words.
                self.corpus = self._pruned(_words.as_before(corpus, columns), source.is_counted)
        if self._table is not None and reader.columns:
            self._compare = comparing(args, self._table, np.diff(self.corpus.counts.indptr) > 0)

    def _apply(self, saved: Any) -> None:
        self.saved, self.model = saved, getattr(saved, "fitted", saved)

    def _add_vectors(self) -> None:
        embed, columns = self.args.embed, None if self.model is None else cotopic.fitted_columns(self.model)
        if self.sheet:
            _vectors.check_agrees(embed, columns, "The first round")
        elif self.model is not None:
            if self._keeps_fit and (columns is None or columns.vectors is None):
                embed = None  # The fit had no use for it either.
            self.corpus = cotopic.new_input(self.model, _vectors.for_model(self.corpus, embed, columns))
        elif self.args.command != "predict":
            self.corpus = _vectors.with_embedding(self.corpus, embed, self.out)
        elif embed:
            self.warn("predict reads words alone. For vectors, use `cotopic label --label COLUMN --embed`.")
        uses_vectors = (columns if self.sheet and columns is not None else self.corpus).vectors is not None
        empty = np.flatnonzero(np.diff(self.corpus.counts.indptr) == 0).tolist()
        if uses_vectors and self.args.command != "predict":
            empty = _vectors.lacking(self.corpus, empty)
        if empty:
            why = why_empty(self.corpus[empty], flag, is_new=self.model is not None and not self.sheet)
            self.warn(
                f"No word is left in {counted(len(empty), 'document')}, first the one with the id "
                f"{self.corpus.ids[empty[0]]!r}. Such a document keeps its row, but its result is a guess. "
                f"{why}".rstrip()
            )

    def _pruned(self, corpus: Corpus, is_counted: bool) -> Corpus:
        if (min_count := self.args.min_count) is None and not is_counted:
            n_tokens = corpus.counts.data.sum()  # A small collection has no words to spare.
            min_count = MIN_COUNT if n_tokens >= 50_000 else 2 if n_tokens >= 2_000 else 1
        max_share = 1.0 if self.args.max_share is None else self.args.max_share
        pruned = corpus.prune(min_count=min_count or 0, max_share=max_share, max_words=self.args.max_words)
        if min_count and self.args.min_count is None and self.args.max_words is None and pruned.counts.nnz:
            pruned = corpus.prune(max_share=max_share, max_words=round_size(pruned.counts.shape[1]))
        if not corpus.counts.nnz:
            raise ValueError("no word is left in any document; check --text, --stop-words, --token-pattern")
        if not pruned.counts.nnz:
            raise ValueError("no word is left in any document; check --min-count and --max-share")
        return pruned

    def _like_model(self, corpus: Corpus) -> Corpus:
        if self.model.vocabulary_ is None and corpus.texts is not None:
            raise ValueError("it is text, but the model was fitted on a matrix with no vocabulary")
        if (columns := cotopic.fitted_columns(self.model)) is None:
            return cotopic.new_input(self.model, corpus)
        words = corpus.like(with_vectors(columns, None))
        if not words.counts.nnz and columns.vectors is None:
            raise ValueError("it has no word that the model knows")
        return with_vectors(words, corpus.vectors, corpus.encoder)


def is_worth_refitting(held: np.ndarray, n_rows: int) -> bool:
    return len(held) < _MOST_HELD or n_rows < _PLENTY * _MOST_HELD


def _digest(*parts: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _load_for(command: str, file: Path) -> Any:
    model = cotopic.load(file)
    fitted = getattr(model, "fitted", model) if command in NOUNS else model
    if (kind := type(fitted).__name__) not in _ESTIMATORS[command]:
        suited = [f"`cotopic {other}`" for other, kinds in _ESTIMATORS.items() if kind in kinds]
        raise ValueError(
            f"{str(file)!r} holds a model of the kind {kind}, which `cotopic {command}` cannot apply"
            + (f": use {' or '.join(suited)}." if suited else ".")
        )
    return model
