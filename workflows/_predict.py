"""The result of `predict`: the empty labels, filled in by a model of the given ones."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

import cotopic
from cotopic import models, report
from cotopic.analysis import conformal_margin
from cotopic.corpus import (
    Corpus,
    Task,
    as_indicators,
    as_label_sets,
    as_text,
    classes_in,
    has_many_lists,
    is_blank,
    is_filled,
    label_set,
    unlabelled,
)
from cotopic.report import Figure, Findings, Grouping, Report, counted, number, shown
from cotopic.runtime import warn
from cotopic.workflows._class_edits import ClassesResult
from cotopic.workflows._interface import option, say, working
from cotopic.workflows._labelling import Labelling
from cotopic.workflows._novel import novel_themes, with_themes
from cotopic.workflows._outcome import Outcome, described, numbered
from cotopic.workflows._run import Run, is_worth_refitting
from cotopic.workflows._tables import rounded
from cotopic.workflows.folder._classes import ClassNames

_LEVEL = 0.9  # of a quantity's interval
_REASONS = 5  # topics, and words, that a row names


class PredictResult(ClassesResult):
    """Labels that were filled in. `groups` are the classes or, for quantities, the topics.

    Attributes:
        margin: For quantities, half the width of the conformal interval from `low` to `high`, which holds the
            truth for 90% of rows like the held-out ones. It is None for classes, or with too few labels.
    """

    def __init__(self, run: Run, task: Task) -> None:
        super().__init__(run)
        self._multilabel = run.check_multilabel(run.saved.model) if run.saved else run.options.multilabel
        self._labels = run.label_lists() if self._multilabel else run.labels(task)
        self._task, self._held_out = task, Findings()
        if run.saved is None:
            fit = _fit_quantities if task == "regression" else _fit_classes
            self._model, self._held_out, self.margin = fit(run, self._labels)
        else:
            self._model, self.margin = run.saved.model, run.saved.notes.get("margin")

    @property
    def model(self) -> Any:
        return self._model

    def _class_names(self) -> ClassNames:
        if self._task == "regression":
            raise ValueError("The labels are quantities, which have no classes to edit.")
        if self._run.saved is not None:
            raise ValueError("A saved model keeps its classes. Edit the result that fitted it.")
        return ClassNames().with_answers(classes_in(self._labels))

    def _edit_classes(self, classes: ClassNames) -> None:
        classes.check_names(multilabel=self._multilabel)
        final = (lambda labels: label_set(map(classes.final, labels))) if self._multilabel else classes.final
        labels = np.fromiter((None if label is None else final(label) for label in self._labels), object)
        self._model, self._held_out, _ = _fit_classes(self._run, labels)
        self._labels = labels
        self._changed()

    def _describe(self) -> Outcome:
        run, corpus, model, labels = self._run, self.corpus, self._model, self._labels
        is_given = ~unlabelled(labels)
        with working("Predicting"):
            predicted, confidence, probabilities = _predictions(model, corpus)
            topic_model = model.predictor_ if isinstance(model, cotopic.ClusteredPredictor) else model
            topics = Grouping.of_topics(corpus, topic_model, topic_model.transform(corpus.counts))
            reasons = _reasons(model, topics, is_given) if model is topic_model else {}
        quality = self._held_out
        if run.saved is not None and is_given.any():
            given = labels[is_given]
            quality = report.prediction_quality(given, predicted[is_given], given, "This input's")
        themes = novel_themes(run)
        topics, effects = report.with_effects(topics, topic_model)
        findings = Findings(panels=[effects]) + quality + report.convergence(topic_model)

        filled, sources = np.where(is_given, labels, predicted), np.where(is_given, "given", "predicted")
        if confidence is not None and themes is not None:
            confidence = confidence * (1 - themes.strength)
        if self._multilabel:
            names, rows = np.array(list(map(as_text, model.classes_.tolist()))), np.flatnonzero(is_given)
            known = [np.intersect1d(labels[row], names).tolist() for row in rows]
            probabilities[rows] = as_indicators(known, names)
            found = Labelling.of_lists(corpus, names, filled, probabilities)
        else:
            sure = None if confidence is None else np.where(is_given, 1, confidence)
            found = Labelling.of(corpus, self._task, filled, sure)
        columns: dict[str, Any] = {"prediction": found.cells, "source": sources}
        if confidence is None:
            ends, interval = self._intervals(np.where(is_given, np.nan, predicted))
            columns |= ends | {"topic": topics.members, **reasons}
            groupings, groups, findings = [topics], numbered(topics), findings + interval
        else:
            columns["confidence"] = rounded(np.where(is_given, np.nan, confidence))
            columns |= {"topic": topics.members, **reasons, **found.columns}
            classes = found.grouping
            groupings, groups = [classes, topics], {"name": classes.names, **described(classes)}
        tags = [f"{source} {shown(label)}" for source, label in zip(sources, found.cells, strict=True)]
        title = (
            f"{self._task.title()}: {counted(int(np.sum(~is_given)), 'label')} predicted in {run.input.name}"
        )
        novel, page = with_themes(run.input.source.corpus, themes, Report(title, findings, groupings, tags))
        return Outcome(columns | novel, page, groupings[0], groups, found.shares, found.mailboxes)

    def _intervals(self, predicted: np.ndarray) -> tuple[dict[str, Any], Findings]:
        if self.margin is None:
            return {}, Findings([] if self._run.saved else [self._run.not_measured("Interval")])
        meaning = f"`low` to `high` holds the truth for {_LEVEL:.0%} of rows like those that were held out"
        figure = Figure("Interval", f"±{number(self.margin)}", meaning, amount=self.margin)
        return {"low": predicted - self.margin, "high": predicted + self.margin}, Findings([figure])

    def _notes(self) -> dict[str, Any]:
        return {"margin": self.margin}

    def _given_labels(self) -> Iterable[Any]:
        has_classes = is_classifier(self._model) and not self._multilabel
        return (*self._model.classes_.tolist(), *self._run.typed_labels()) if has_classes else ()


def result_of(run: Run) -> PredictResult:
    run.check_task(task := _task(run))
    return PredictResult(run, task)


def _predictions(model: Any, corpus: Corpus) -> tuple[np.ndarray, np.ndarray | None, Any]:
    """Return quantities; or classes or lists as text, with their confidence and every class's probability."""
    if not is_classifier(model):
        if (predicted := model.predict(corpus)).ndim > 1:
            raise ValueError("The model predicts several responses at once; apply it from Python.")
        return predicted, None, None
    probabilities = model.predict_proba(corpus)
    names = np.array(list(map(as_text, model.classes_.tolist())), dtype=object)
    if getattr(model, "multilabel", False):
        has = as_indicators(model.predict(corpus), model.classes_)
        predicted = as_label_sets(has, names)
        confidence = np.where(has, probabilities, 1 - probabilities).prod(axis=1)
    else:
        predicted, confidence = names[probabilities.argmax(axis=1)], probabilities.max(axis=1)
    return predicted, confidence * ~is_blank(corpus), probabilities


def _reasons(model: Any, grouping: Grouping, is_given: np.ndarray) -> dict[str, list[str]]:
    """Return what moved each prediction: `topic 3 (tax budget debt) +0.41; ...` and `awful -0.3; ...`."""
    corpus = grouping.corpus
    topics = [
        f"topic {name} ({' '.join(grouping.words(topic, 3))})" for topic, name in enumerate(grouping.names)
    ]

    def listed(names: Any, moves: dict[int, float]) -> str:
        return "; ".join(f"{names[place]} {number(move, signed=True)}" for place, move in moves.items())

    rows = [
        ("", "") if given else (listed(topics, moves[0]), listed(corpus.vocabulary, moves[1]))
        for moves, given in zip(model.contributions(corpus).largest(_REASONS), is_given, strict=True)
    ]
    return {"moved_by_topics": [row[0] for row in rows], "moved_by_words": [row[1] for row in rows]}


def _task(run: Run) -> Task:
    if run.saved is not None:
        return run.saved_task("classification" if is_classifier(run.saved.model) else "regression")
    if (labels := run.input.source.labels) is None:
        advice = f"name their column with {option('label')}"
        raise ValueError(f"There are no labels to learn from in {run.input.cited}: {advice}.")
    if run.options.multilabel:
        return "classification"
    if has_many_lists(list(filter(is_filled, labels.cells))):
        warn(
            "Many labels look like 'a; b', and each such list is taken for a class of its own. "
            f"If a document may have several labels, pass {option('multilabel', True)}."
        )
    with run.input.reading():
        task = run.options.task or labels.likely_task()
    how = "as asked" if run.options.task else f"told from the labels; {option('task')} changes it"
    say(f"Task: {task} ({how}).")
    return task


def _fit_classes(run: Run, labels: np.ndarray) -> tuple[Any, Findings, None]:
    """Return the classifier, and how it did on the labels that its cross-validation held out."""
    given = labels[_labelled_rows(run, labels)]
    k = _n_topics(run, len(set(classes_in(given))))
    estimator = cotopic.TopicSVM(k, multilabel=run.options.multilabel, random_state=run.options.seed)
    model = run.fit(
        f"Fitting {counted(k, 'topic')} and {counted(len(given), 'label')}", estimator, run.corpus, labels
    )
    if run.options.hold_out == 0 or len(given) < 2:
        return model, Findings([run.not_measured("Held-out quality")]), None
    held_out = model.held_out_.astype(object)
    return model, report.prediction_quality(given, held_out, given, cross_validated=True), None


def _fit_quantities(run: Run, labels: np.ndarray) -> tuple[Any, Findings, float | None]:
    """Return the regressor, what held-out labels showed, and the margin that held their errors."""
    corpus, given = run.corpus, _labelled_rows(run, labels)
    estimator = cotopic.SLDARegressor(
        _n_topics(run, 0), model=models.lexical_slda, random_state=run.options.seed
    )

    def fit(which: str, held: np.ndarray) -> Any:
        known = labels.copy()
        known[held] = None
        step = f"Fitting {counted(estimator.n_components, 'topic')} {which}"
        return run.fit(step, clone(estimator), corpus, known)

    whole = f"to {counted(len(given), 'label')}"
    if not len(held := run.hold_out(given)):
        return fit(whole, held), Findings([run.not_measured("Held-out quality")]), None
    model = fit(f"with {counted(len(held), 'label')} held out", held)
    truth, predicted = labels[held], model.predict(corpus[held])
    if is_worth_refitting(held, len(given)):
        model = fit(whole, held[:0])
    quality = report.prediction_quality(truth, predicted, labels[np.setdiff1d(given, held)])
    return model, quality, conformal_margin(truth - predicted, _LEVEL)


def _labelled_rows(run: Run, labels: np.ndarray) -> np.ndarray:
    if not len(rows := np.flatnonzero(~unlabelled(labels))):
        raise ValueError(
            f"In {run.input.cited} every label is empty. To choose some to fill in, use `cotopic label`."
        )
    if not run.options.multilabel and len(set(labels[rows])) == 1:
        warn(f"Every label is {shown(labels[rows[0]])!r}, so every prediction is too.")
    return rows


def _n_topics(run: Run, n_classes: int) -> int:
    return run.options.k or min(max(min(20, len(run.corpus) // 10), n_classes, 2), 200)
