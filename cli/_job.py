"""One run of a command: its input, its saved model if it was given one, and its folder of results."""

import hashlib
import inspect
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic.analysis import Comparison
from cotopic.cli import _vectors
from cotopic.cli._arguments import MOST_GROUPS
from cotopic.cli._console import announce, pulsing, tell, working
from cotopic.cli._effects import EFFECTS, compared_columns, comparison, holds_effects, with_differences
from cotopic.cli._folders import FOLDERS, filed
from cotopic.cli._sheets import Sheet
from cotopic.cli._tables import as_csv
from cotopic.corpus import (
    MIN_COUNT,
    Corpus,
    Labels,
    Reader,
    Task,
    Tokeniser,
    entries,
    reading,
    row_sums,
    with_vectors,
)
from cotopic.report import Figure, Report, counted, excerpts
from cotopic.runtime import Content, write_atomically

DOCUMENTS, MODEL, REPORT, QUESTIONS = "documents.csv", "model.safetensors", "report.html", "questions.csv"

_ESTIMATORS = {
    "topics": ("LDA", "SLDARegressor", "SLDAClassifier"),
    "cluster": ("MDC",),
    "predict": ("SLDARegressor", "SLDAClassifier", "ClusteredPredictor"),
    "label": ("ClusterLabeller",),
}
_FOR_THE_READER = ("label", "id", "format", "encoding", "sheet", "decimal", "vocabulary", "skip_unreadable")
_CHECKPOINT = ".cotopic-checkpoint-"
_EXCERPT = 200  # characters of each document in documents.csv
_HOLD_OUT, _FEWEST_HELD, _MOST_HELD = 0.2, 5, 1000
_PLENTY = 10  # With this many documents for each one held out, a second fit on all of them adds little.


class Job:
    """What every command shares.

    Attributes:
        model: The saved model to apply, or None if one is to be fitted.
        corpus: The documents, in the columns of `model` if there is one.
        labels: Their labels as typed, or None.
        sheet: The questions of an earlier round of `cotopic label`, whose labeller is then `model`.
        comparison: What --by and --time ask for, or None.
        notes: The warnings so far, which the report repeats.
    """

    corpus: Corpus

    def __init__(self, args: Namespace) -> None:
        self.args, self.out, self.seed = args, args.out, args.seed
        self.model: Any = None
        self.labels: Labels | None = None
        self.sheet: Sheet | None = None
        self.comparison: Comparison | None = None
        self.separator: str | None = None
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
        self._check_folder()
        if self.args.command != "demo":
            with pulsing("reading"):
                self._read()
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
        """Fit with progress. A topic model or MDC keeps a checkpoint, from which the same command goes on."""
        more = {}
        if "checkpoint" in inspect.signature(estimator.fit).parameters:
            responses = [repr(y.tolist()).encode() for y in data[1:]]
            vectors = [] if self.corpus.vectors is None else [self.corpus.vectors.data]
            name = _digest(f"{step} {estimator!r} {self.fingerprint}".encode(), *responses, *vectors)
            more["checkpoint"] = self.out / f"{_CHECKPOINT}{name[:16]}"
            self.out.mkdir(parents=True, exist_ok=True)
        if "verbose" in estimator.get_params(deep=False) and sys.stderr.isatty():
            announce(step)
            return estimator.set_params(verbose=True).fit(*data, **more).set_params(verbose=False)
        with working(step):
            return estimator.fit(*data, **more)

    def finish(
        self,
        model: Any,
        columns: Mapping[str, Iterable[Any]],
        report: Report,
        more: Mapping[str, Content] | None = None,
        notes_for_next_round: Mapping[str, Any] | None = None,
    ) -> None:
        """Write every result or none, and print the report's findings."""
        corpus = self.corpus
        table = {"row": range(1, len(corpus) + 1), "id": corpus.ids, **columns}
        table["words"] = row_sums(corpus.counts).round(2)
        table["excerpt"] = (" ".join(text.split()) for text in excerpts(corpus, range(len(corpus)), _EXCERPT))
        if self.comparison:
            with working("Estimating the differences"):
                sheet, report = with_differences(self.comparison, report, model, columns)
            more = {**(more or {}), EFFECTS: sheet}
        with working("Writing the results"):
            page = replace(report, notes=self.notes, settings=self._settings()).html(corpus)
            saved = cotopic.model_file(model, notes_for_next_round)
            files = {**(more or {}), DOCUMENTS: as_csv(table), MODEL: saved, REPORT: page}
            mail = self._filed(columns)
            paths = {self.out / name: content for name, content in files.items()} | mail
            for path in paths:
                path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(paths)
        earlier = self.out.glob(f"{FOLDERS}/*.mbox") if mail else ()
        effects = filter(holds_effects, self.out.glob(EFFECTS))
        for stale in (*self.out.glob(f"{_CHECKPOINT}*"), *earlier, *effects):
            if not any(map(stale.samefile, paths)):
                stale.unlink()
        for line in report.summary():
            tell(line)
        is_first_fit = self.model is None and self.args.command in ("topics", "cluster", "label")
        if is_first_fit and (hint := _vectors.hint(corpus)):
            tell(hint)
        sheets = f"{DOCUMENTS}, {EFFECTS}" if self.comparison else DOCUMENTS
        tell(f"Wrote {sheets} and {MODEL}. Open {self.out / REPORT} in a browser.")
        if mail:
            tell(f"Filed the mail in {counted(len(mail), 'mbox file')} in {self.out / FOLDERS}.")

    def _filed(self, columns: Mapping[str, Any]) -> dict[Path, Content]:
        """Nothing before a labeller's first answers."""
        if not self._files_mail or (labels := columns.get("prediction", columns.get("cluster")))[0] is None:
            return {}
        files = filed(self.args.input, self._kind == "mbox", self.corpus.ids.tolist(), labels)
        return {self.out / FOLDERS / name: messages for name, messages in files.items()}

    def _find_sheet(self) -> None:
        """A sheet makes this a later round. --force starts again only if that loses no answer."""
        if not (self.out / QUESTIONS).exists():
            return
        sheet = Sheet.read(self.out / QUESTIONS)
        if self.args.force and sheet.is_blank:
            return
        if not (self.out / MODEL).exists():
            raise FileNotFoundError(f"{str(sheet.file)!r} needs the {MODEL} that was written beside it.")
        self.sheet = sheet

    def _check_folder(self) -> None:
        nearest = next(folder for folder in (self.out, *self.out.parents) if folder.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"--out must name a folder, but {str(nearest)!r} is a file.")
        if not os.access(nearest, os.W_OK):
            raise PermissionError(f"There is no permission to write in {str(nearest)!r}.")
        if self.args.command != "label" and (self.out / QUESTIONS).exists():
            raise FileExistsError(
                f"{str(self.out)!r} holds the rounds of `cotopic label`: choose another --out."
            )
        source = getattr(self.args, "input", None)
        names = [DOCUMENTS, MODEL, REPORT, QUESTIONS, *([FOLDERS] if self._files_mail else [])]
        names += [EFFECTS] if compared_columns(self.args) else []
        for file in (self.out / name for name in names):
            inputs = [source, *source.resolve().parents] if source and source.exists() else []
            if file.exists() and any(map(file.samefile, inputs)):
                raise FileExistsError(
                    f"The results would replace the input {str(source)!r}: choose another --out."
                )
            if file.exists() and file.name != QUESTIONS and not (self.args.force or self.sheet):
                raise FileExistsError(
                    f"{str(file)!r} exists. Pass --force to replace it, or choose another --out."
                )

    def _read(self) -> None:
        args = self.args
        if args.model or self.sheet:
            self.model = _load_for(args.command, args.model or self.out / MODEL)
        columns = None if self.model is None else cotopic.fitted_columns(self.model)
        reader = Reader(
            text=args.text or (),
            views=args.view or (),
            optional_views=list(columns.views) if columns is not None else (),
            columns=compared_columns(args),
            tokeniser=self._tokeniser(),
            **{name: getattr(args, name) for name in _FOR_THE_READER},
        )
        corpus, self.labels, self.separator, self._kind, table = source = reader.read(args.input)
        if self._files_mail and (self._kind not in ("folder", "mbox", "eml") or not corpus.views):
            raise ValueError(f"--folders files messages, and {self.name!r} is not mail.")
        with reading(args.input):
            self.corpus = self._like_model(corpus) if self.model else self._pruned(corpus, source.is_counted)
        if table is not None and reader.columns:
            self.comparison = comparison(args, table, np.diff(self.corpus.counts.indptr) > 0)

    def _add_vectors(self) -> None:
        embed, columns = self.args.embed, None if self.model is None else cotopic.fitted_columns(self.model)
        if self.sheet:
            _vectors.check_agrees(embed, columns, "The first round")
        elif self.model is not None:
            self.corpus = cotopic.new_input(self.model, _vectors.for_model(self.corpus, embed, columns))
        elif self.args.command != "predict":
            self.corpus = _vectors.with_embedding(self.corpus, embed)
        elif embed:
            self.warn("predict reads words alone. For vectors, use `cotopic label --label COLUMN --embed`.")
        uses_vectors = (columns if self.sheet and columns is not None else self.corpus).vectors is not None
        empty = np.flatnonzero(np.diff(self.corpus.counts.indptr) == 0).tolist()
        if empty and not (uses_vectors and self.args.command != "predict"):
            self.warn(
                f"No word is left in {counted(len(empty), 'document')}, first the one with the id "
                f"{self.corpus.ids[empty[0]]!r}. Such a document keeps its row, but its result is a guess."
            )

    def _tokeniser(self) -> Tokeniser | None:
        listed, pattern = self.args.stop_words, self.args.token_pattern
        if listed is None and pattern is None:
            return None
        if listed is None or listed.lower() == "english":
            return Tokeniser(pattern)
        if listed.lower() == "none":
            return Tokeniser(pattern, ())
        if not (file := Path(listed).expanduser()).is_file():
            raise ValueError(
                f"--stop-words takes english, none or a file of words, and there is no file {listed!r}."
            )
        with reading(file):
            words = " ".join(entries(file, self.args.encoding)).replace(",", " ").replace(";", " ").split()
        return Tokeniser(pattern, tuple(words))

    def _pruned(self, corpus: Corpus, is_counted: bool) -> Corpus:
        if (min_count := self.args.min_count) is None and not is_counted:
            n_tokens = corpus.counts.data.sum()  # A small collection has no words to spare.
            min_count = MIN_COUNT if n_tokens >= 50_000 else 2 if n_tokens >= 2_000 else 1
        max_share = 1.0 if self.args.max_share is None else self.args.max_share
        pruned = corpus.prune(min_count=min_count or 0, max_share=max_share, max_words=self.args.max_words)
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
        return words if self.sheet else with_vectors(words, corpus.vectors, corpus.encoder)

    def _settings(self) -> dict[str, str]:
        """What was asked for, with files by name alone: a report is passed around."""
        settings = {}
        for name, value in vars(self.args).items():
            if value is not None and value is not False and name not in ("out", "force"):
                value = Path(value) if name == "embed" and value is not True else value
                value = value.resolve().name if isinstance(value, Path) else value
                settings[name.replace("_", " ")] = ", ".join(value) if isinstance(value, list) else str(value)
        return settings


def is_worth_refitting(held: np.ndarray, n_rows: int) -> bool:
    return len(held) < _MOST_HELD or n_rows < _PLENTY * _MOST_HELD


def _digest(*parts: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def _load_for(command: str, file: Path) -> Any:
    model = cotopic.load(file)
    if (kind := type(model).__name__) not in _ESTIMATORS[command]:
        suited = [f"`cotopic {other}`" for other, kinds in _ESTIMATORS.items() if kind in kinds]
        raise ValueError(
            f"{str(file)!r} holds a model of the kind {kind}, which `cotopic {command}` cannot apply"
            + (f": use {' or '.join(suited)}." if suited else ".")
        )
    return model
