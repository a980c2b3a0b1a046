"""One run of a command: its input, its saved model if it was given one, and its folder of results."""

import hashlib
import inspect
import re
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.cli import _migrations, _request, _results, _sample, _vectors, _words
from cotopic.cli._arguments import MOST_GROUPS, flag
from cotopic.cli._compiled import round_size
from cotopic.cli._console import announce, pulsing, tell, working
from cotopic.cli._curating import NOUNS, Curating
from cotopic.cli._documents import documents
from cotopic.cli._effects import Compare, compared_columns, comparing, with_differences
from cotopic.cli._folders import FOLDERS, filed
from cotopic.cli._keywords import with_phrases
from cotopic.cli._questions import read_sheet
from cotopic.cli._results import (
    CLASSES,
    DOCUMENTS,
    EFFECTS,
    MODEL,
    QUESTIONS,
    REPORT,
    SAMPLE,
    TRENDS,
    VECTORS,
    WORKBOOK,
    WORTH_KEEPING,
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
    identities,
    listing,
    locate,
    reading,
    why_empty,
    with_vectors,
)
from cotopic.report import Figure, Report, counted
from cotopic.runtime import Content, Manifest, ResultsFolder

_ESTIMATORS = {
    "topics": ("LDA", "STM", "SLDARegressor", "SLDAClassifier"),
    "cluster": ("MDC",),
    "predict": ("SLDARegressor", "SLDAClassifier", "ClusteredPredictor"),
    "label": ("ClusterLabeller",),
}
_FOR_THE_READER = (
    "label",
    "id",
    "format",
    "encoding",
    "sheet",
    "decimal",
    "types",
    "vocabulary",
    "skip_unreadable",
)
_HOLD_OUT, _FEWEST_HELD, _MOST_HELD = 0.2, 5, 1000
_PLENTY = 10  # With this many documents for each one held out, a second fit on all of them adds little.


class Job:
    """What every command shares.

    Attributes:
        saved: The saved model to apply, or None if one is to be fitted.
        model: The same, without any curation.
        source: The input as it was read, with all of its words.
        corpus: The documents, in the columns of `model` if that is only applied.
        documents: Their identities.
        labels: Their labels as typed, or None.
        covariates: The columns that a saved `STM` reads, or None.
        earlier: What the last run in the folder noted for this one.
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
        self.folder = ResultsFolder(args.out, partial(tell, file=sys.stderr))
        self.earlier: dict[str, Any] = {}
        self.documents = np.zeros((0, 3), np.uint64)
        self.covariates: dict[str, list[Any]] | None = None
        self.labels: Labels | None = None
        self.sheet: Sheet | None = None
        self.separator: str | None = None
        self._headers: Mapping[str, Sequence[str]] = {}
        self._kind: str | None = None
        self._table: Table | None = None
        self._compare: Compare | None = None
        self._vector_notes: dict[str, str | None] = {}
        self.notes: list[str] = []

    @property
    def name(self) -> str:
        return _request.short_name(self.args.input)

    @property
    def has_names(self) -> bool:
        """Whether the ids are the user's own, from a column or as names of files, and not counted by us."""
        if self._table is not None:
            return (self.args.id or "id") in self._table.columns
        return self._kind == "folder" and not self.source.corpus.views

    @cached_property
    def request(self) -> str:
        """A digest of the settings and of all the input."""
        return _request.digest(self.args, self.documents)

    @cached_property
    def is_fitted(self) -> np.ndarray:
        """Whether each document is known to be one that the model was fitted on."""
        if self.args.command in NOUNS:
            return locate(self.documents, self.curating.fitted) >= 0
        return np.full(len(self.corpus), self.model is None)

    @property
    def _files_mail(self) -> bool:
        return getattr(self.args, "folders", False)

    @property
    def _goes_on(self) -> bool:
        """Whether this run continues the fit in its folder."""
        return self.sheet is not None or (self.args.command in NOUNS and self.curating.goes_on)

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

    @contextmanager
    def folder_locked(self) -> Iterator[None]:
        _results.check_folder(self.out, self.args.command)
        with self.folder.locked():
            self.earlier = _results.notes_in(self.out / MODEL)
            if Manifest.read(self.out) is None:
                self.folder.manifest = _migrations.manifest_of(self.out, self.earlier)
            yield

    def prepare(self) -> bool:
        """Check the arguments and read the input, before any long work. Return whether there is work left."""
        args, folder = self.args, self.folder
        asks = args.command == "label" and args.model is None
        sheets = [QUESTIONS] * asks + ([f"{NOUNS[args.command]}s.csv"] if args.command in NOUNS else [])
        names = [DOCUMENTS, MODEL, REPORT, *[CLASSES] * asks, *[EFFECTS] * bool(compared_columns(args))]
        names += [TRENDS] * (getattr(args, "time", None) is not None)
        others = [*sheets, *(sheet.replace(".csv", ".xlsx") for sheet in sheets), WORKBOOK, VECTORS]
        others += [FOLDERS] * self._files_mail
        _results.check_inputs(folder, [*names, *others], _request.inputs(args).values())
        if asks:
            self._find_sheet()
        if args.command in NOUNS:
            self.curating = Curating(args, folder, self.earlier)
            names += sheets * (not self._goes_on)
        if not folder.was_stopped:  # Otherwise the results that are in the way may be this command's own.
            self._check_room(names)
        if args.command != "demo":
            with pulsing("reading"):
                self._read()
        if not asks and self._is_done():
            return False
        self._check_room([*names, *[WORKBOOK] * (self._kind == "xlsx")])
        if args.command != "demo":
            self._add_vectors()
        return True

    def labels_for(self, task: Task | None = None) -> np.ndarray:
        """The labels as classes or as quantities, with None or NaN where there is none."""
        if self.labels is None:
            return np.full(len(self.corpus), np.nan if task == "regression" else None)
        with reading(self.args.input):
            labels = self.labels.values(task or self.labels.likely_task())
            if self.args.label:
                tell(self.labels.description(task))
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
        """Return the fitted estimator. After a kill, the same command goes on from what was saved."""
        checkpoint = self.checkpoint(step, estimator, *data)
        if (finished := checkpoint.with_name(f"{checkpoint.name}.safetensors")).exists():
            return cotopic.load(finished)
        more = (
            {"checkpoint": checkpoint} if "checkpoint" in inspect.signature(estimator.fit).parameters else {}
        )
        start = time.monotonic()
        if "verbose" in estimator.get_params(deep=False) and sys.stderr.isatty():
            announce(step)
            fitted = estimator.set_params(verbose=True).fit(*data, **more).set_params(verbose=False)
        else:
            with working(step):
                fitted = estimator.fit(*data, **more)
        if time.monotonic() - start > WORTH_KEEPING:
            cotopic.save(fitted, finished)
        return fitted

    def checkpoint(self, step: str, estimator: Any, corpus: Corpus, *responses: np.ndarray) -> Path:
        """Return a path that only the same step of the same command on the same data has."""
        settings = re.sub(r" at 0x\w+", "", repr(estimator))  # A program's address changes from run to run.
        digest = hashlib.sha256(
            f"{step} {settings} {self.request} {[y.tolist() for y in responses]}".encode()
        )
        for array in (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data, corpus.vectors):
            digest.update(b"" if array is None else array.data)
        return self.folder.checkpoint(digest.hexdigest()[:16])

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
        **sheets: Any,
    ) -> None:
        """Write every result or none, and print the findings. `sheets` is for `ResultsFolder.commit`."""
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
            settings = _request.settings(self.args)
            notes = [_request.without_folders(note, self.args) for note in (*report.notes, *self.notes)]
            page = replace(report, notes=notes, settings=settings, headers=self._headers).html(corpus)
            mail = self._filed(columns, model)
            files = {**tables, REPORT: page, **mail, **self._for_next_run(model, notes_for_next_round or {})}
            self.folder.commit({**files, **(more or {})}, **sheets)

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

    def _for_next_run(self, model: Any, notes: Mapping[str, Any]) -> dict[str, Content]:
        """Return the model's file with its notes, a copy of any vectors, and a sample of the fit."""
        notes = {**notes, "request": self.request, "documents": self.documents, "vectors": self._vector_notes}
        files = {MODEL: cotopic.model_file(model, notes)}
        if self._vector_notes and self.corpus.vectors is not None:
            files[VECTORS] = _vectors.as_npy(self.corpus.vectors)
        if self.args.command in (*NOUNS, "predict") and len(rows := np.flatnonzero(self.is_fitted)):
            rng = np.random.default_rng(self.seed)
            files[SAMPLE] = _sample.as_file(rng, self.corpus, self.documents, rows, self.request)
        return files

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
        present = (file.name for file in self.out.glob(f"{FOLDERS}/*"))
        taken = [name for name in present if self.folder.is_foreign(f"{FOLDERS}/{name}")]
        files = filed(self.args.input, self._kind == "mbox", self.corpus.ids.tolist(), labels, taken)
        return {f"{FOLDERS}/{name}": messages for name, messages in files.items()}

    def _find_sheet(self) -> None:
        """A sheet makes this a later round. --force starts again only if that loses no answer."""
        file = self.out / QUESTIONS
        sheet, has_workbook = read_sheet(file), file.with_suffix(".xlsx").exists()
        if self.args.force and sheet.is_blank and not has_workbook:
            return
        if not (file.exists() or has_workbook or "lines" in self.earlier):
            return
        if not (self.out / MODEL).exists():
            raise FileNotFoundError(f"{str(sheet.file)!r} needs the {MODEL} that was written beside it.")
        self.sheet = sheet

    def _check_room(self, names: list[str]) -> None:
        if not self.args.force:
            _results.check_room(self.folder, names, goes_on=self._goes_on)

    def _is_done(self) -> bool:
        """Return whether a run that was stopped wrote these very results. Any other repeat is refused."""
        is_repeat = self.earlier.get("request") == self.request and self.folder.is_whole
        if not is_repeat or (self.args.command in NOUNS and self.curating.has_new_edits):
            return False
        if self.folder.was_stopped:
            self.folder.tidy()
            tell(f"The run that was stopped had written its results. Open {self.out / REPORT} in a browser.")
        elif self._goes_on:
            raise FileExistsError(
                f"{str(self.out / MODEL)!r} exists, and nothing is new in {self.curating.file.name} or in "
                "the input. Save your edits, or pass --force to fit again."
            )
        return self.folder.was_stopped

    def _read(self) -> None:
        args = self.args
        if args.model or self.sheet:
            self._apply(_load_for(args.command, args.model or self.out / MODEL))
        columns = None if self.model is None else cotopic.fitted_columns(self.model)
        covariates = cotopic.covariate_names(self.model) if args.model else []
        reader = Reader(
            text=args.text or (),
            views=args.view or (),
            optional_views=list(columns.views) if columns is not None else (),
            columns=list(dict.fromkeys([*compared_columns(args), *covariates])),
            verbatim=True,
            tokeniser=_words.tokeniser(args),
            **{name: getattr(args, name) for name in _FOR_THE_READER},
        )
        try:
            source = self.source = reader.read(args.input)
        except ValueError as error:
            if covariates:
                raise ValueError(
                    f"{error} The saved model needs a table with {listing(covariates)}."
                ) from None
            raise
        self.documents = identities(source.corpus)
        if self._goes_on and not self.sheet:
            self._apply(self.curating.saved)
        if self._goes_on and "request" not in self.earlier:
            self.earlier |= self._migrated(_migrations.readings(source.corpus))
        if args.command in NOUNS:
            self.curating.meet(self.documents)
        corpus, self.labels, self.separator, self._kind, self._table, self._headers = source[:6]
        if self._files_mail and (self._kind not in ("folder", "mbox", "eml") or not corpus.views):
            raise ValueError(f"--folders files messages, and {self.name!r} is not mail.")
        with reading(args.input):
            if self.model and not self.sheet:
                self.corpus = self._like_model(corpus)
            else:  # A later round of labelling may bring new words.
                corpus = with_phrases(corpus, getattr(args, "keywords", None), args.encoding)
                self.corpus = self._pruned(_words.as_before(corpus, columns), source.is_counted)
        if self._table is not None and covariates:
            self.covariates = {name: self._table.values(name) for name in covariates}
        if self._table is not None and compared_columns(args):
            self._compare = comparing(args, self._table, np.diff(self.corpus.counts.indptr) > 0)

    def _migrated(self, readings: list[Corpus]) -> dict[str, Any]:
        """Return the notes that a folder of 0.1 or 0.2 lacks."""
        if self.sheet:
            return _migrations.notes_of_rounds(readings, self.model, self.args.embed, self.out)
        return _migrations.notes_of_groups(self.earlier, readings, cotopic.fitted_columns(self.model))

    def _apply(self, saved: Any) -> None:
        self.saved, self.model = saved, getattr(saved, "fitted", saved)

    def _with_vectors(self, columns: Corpus | None) -> Corpus:
        """Return the documents with the vectors of a new fit, or of the fit that has these `columns`."""
        corpus, embed = self.corpus, self.args.embed
        if self.model is not None:
            has_vectors = columns is not None and columns.vectors is not None
            # A fit that goes on without vectors had no use for those of the same --embed.
            if has_vectors or self.sheet or not self._goes_on:
                _vectors.check_agrees(embed, columns, "The first round" if self.sheet else "The saved model")
            if not has_vectors:
                return with_vectors(corpus, None)
        kept, is_file = None, _vectors.is_file(embed)
        if is_file or self._goes_on:
            if self._goes_on or not self.args.model:
                kept = _vectors.Kept.read(self.out / VECTORS, self.earlier)
            else:
                file = self.args.model
                kept = _vectors.Kept.read(file.with_name(VECTORS), _results.notes_in(file))
        if is_file:
            corpus = _vectors.from_file(corpus, self.documents, embed, kept, goes_on=self._goes_on)
        elif columns is None:
            corpus = _vectors.with_embedding(corpus, embed, self.folder)
        elif self._goes_on:
            corpus = _vectors.carried(
                corpus, self.documents, _vectors.encoder_for(embed, columns), kept, self.folder
            )
        else:
            corpus = _vectors.for_model(corpus, _vectors.encoder_for(embed, columns), self.folder)
        if corpus.vectors is not None:
            self._vector_notes = _vectors.notes_about(corpus, embed, kept)
        return corpus

    def _add_vectors(self) -> None:
        if self.model is not None or self.args.command != "predict":
            self.corpus = self._with_vectors(
                None if self.model is None else cotopic.fitted_columns(self.model)
            )
        elif self.args.embed:
            self.warn("predict reads words alone. For vectors, use `cotopic label --label COLUMN --embed`.")
        if self.model is not None and not self.sheet:
            self.corpus = cotopic.new_input(self.model, self.corpus)
        empty = np.flatnonzero(np.diff(self.corpus.counts.indptr) == 0).tolist()
        if self._vector_notes:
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
