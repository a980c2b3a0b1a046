"""`predict`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

import cotopic
from cotopic import models, report
from cotopic.analysis import FOLDS, Shares, conformal_margin, fit_temperature, random_folds
from cotopic.corpus import Corpus, Task, as_text, is_blank, unlabelled
from cotopic.report import Figure, Findings, Grouping, Report, counted, number, shown
from cotopic.workflows._interface import option, say, warn, working
from cotopic.workflows._novel import novel_themes, with_themes
from cotopic.workflows._outcome import Outcome, described, numbered
from cotopic.workflows._result import Result
from cotopic.workflows._run import Run, is_worth_refitting
from cotopic.workflows._tables import rounded

_LEVEL = 0.9  # of a quantity's interval
_REASONS = 5  # topics, and words, that a row names
# With few labels, a classifier's weights go on growing long after its accuracy has levelled off. Calibration
# undoes that growth, so its fits stop sooner than the default.
_TOL = 0.03


class PredictResult(Result):
    """Labels that were filled in. `groups` are the classes or, for quantities, the topics.

    Attributes:
        margin: For quantities, half the width of the conformal interval from `low` to `high`, which holds the
            truth for 90% of rows like the held-out ones. It is None for classes, or with too few labels.
    """

    def __init__(self, run: Run, task: Task) -> None:
        super().__init__(run)
        self._task, self._labels, self._held_out = task, run.labels(task), Findings()
        if run.saved is None:
            self._model, self._held_out, self.margin = _fit(run, task, self._labels)
        else:
            self._model, self.margin = run.saved.model, run.saved.notes.get("margin")

    @property
    def model(self) -> Any:
        return self._model

    def _describe(self) -> Outcome:
        run, corpus, model, labels = self._run, self.corpus, self._model, self._labels
        is_given = ~unlabelled(labels)
        with working("Predicting"):
            predicted, confidence = _predictions(model, corpus)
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
        columns: dict[str, Any] = {"prediction": filled, "source": sources}
        if confidence is None:
            ends, interval = self._intervals(np.where(is_given, np.nan, predicted))
            columns |= ends | {"topic": topics.members, **reasons}
            groupings, groups, findings = [topics], numbered(topics), findings + interval
        else:
            confidence = confidence if themes is None else confidence * (1 - themes.strength)
            columns["confidence"] = rounded(np.where(is_given, np.nan, confidence))
            columns |= {"topic": topics.members, **reasons, "name": filled}
            classes = Grouping.of_labels(corpus, self._task, filled, np.where(is_given, 1, confidence))
            groupings, groups = [topics, classes], {"name": classes.names, **described(classes)}
        tags = [f"{source} {shown(label)}" for source, label in zip(sources, filled, strict=True)]
        title = (
            f"{self._task.title()}: {counted(int(np.sum(~is_given)), 'label')} predicted in {run.input.name}"
        )
        novel, page = with_themes(run.input.source.corpus, themes, Report(title, findings, groupings, tags))
        shares = partial(Shares.of_labels, filled, are_quantities=confidence is None)
        return Outcome(columns | novel, page, groupings[-1], groups, shares, filled)

    def _intervals(self, predicted: np.ndarray) -> tuple[dict[str, Any], Findings]:
        if self.margin is None:
            return {}, Findings([] if self._run.saved else [self._run.not_measured("Interval")])
        meaning = f"`low` to `high` holds the truth for {_LEVEL:.0%} of rows like those that were held out"
        figure = Figure("Interval", f"±{number(self.margin)}", meaning, amount=self.margin)
        return {"low": predicted - self.margin, "high": predicted + self.margin}, Findings([figure])

    def _notes(self) -> dict[str, Any]:
        return {"margin": self.margin}

    def _given_labels(self) -> Iterable[Any]:
        return (
            (*self._model.classes_.tolist(), *self._run.typed_labels()) if is_classifier(self._model) else ()
        )


def result_of(run: Run) -> PredictResult:
    run.check_task(task := _task(run))
    return PredictResult(run, task)


def _predictions(model: Any, corpus: Corpus) -> tuple[np.ndarray, np.ndarray | None]:
    """Return quantities; or classes as text, with their probabilities."""
    if not is_classifier(model):
        if (predicted := model.predict(corpus)).ndim > 1:
            raise ValueError("The model predicts several responses at once; apply it from Python.")
        return predicted, None
    probabilities = model.predict_proba(corpus)
    names = np.array(list(map(as_text, model.classes_.tolist())), dtype=object)
    return names[probabilities.argmax(axis=1)], probabilities.max(axis=1) * ~is_blank(corpus)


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
    with run.input.reading():
        task = run.options.task or labels.likely_task()
    how = "as asked" if run.options.task else f"told from the labels; {option('task')} changes it"
    say(f"Task: {task} ({how}).")
    return task


def _fit(run: Run, task: Task, labels: np.ndarray) -> tuple[Any, Findings, float | None]:
    """Return the model, what held-out labels showed, and for quantities the margin that held their errors.

    A classifier is calibrated on those labels.
    """
    corpus, given = run.corpus, np.flatnonzero(~unlabelled(labels))
    estimator = _estimator(run, task, labels[given])

    def fit(which: str, held: np.ndarray) -> Any:
        known = labels.copy()
        known[held] = None
        step = f"Fitting {counted(estimator.n_components, 'topic')} {which}"
        return run.fit(step, clone(estimator), corpus, known)

    folds, outputs = _folds(run, task, given), []
    for place, fold in enumerate(folds, 1):
        model = fit(f"with {counted(len(fold), 'label')} held out ({place} of {len(folds)})", fold)
        outputs.append((model.predict_proba if task == "classification" else model.predict)(corpus[fold]))
    if not folds or is_worth_refitting(folds[-1], len(given)):
        model = fit(f"to {counted(len(given), 'label')}", given[:0])
    if not folds:
        figures = [run.not_measured("Held-out quality")]
        if task == "classification":
            meaning = "no label was held out, so `confidence` may be much too high"
            figures.append(Figure("Confidence", "not calibrated", meaning, is_warning=True))
        return model, Findings(figures), None

    truth, output = labels[np.concatenate(folds)], np.concatenate(outputs)
    learned = labels[np.setdiff1d(given, folds[0])]
    if task == "regression":
        return (
            model,
            report.prediction_quality(truth, output, learned),
            conformal_margin(truth - output, _LEVEL),
        )
    predicted = model.classes_.astype(object)[output.argmax(axis=1)]
    model.temperature_ = fit_temperature(output, predicted == truth)
    return model, report.prediction_quality(truth, predicted, learned), None


def _estimator(run: Run, task: Task, given: np.ndarray) -> Any:
    if not len(given):
        raise ValueError(
            f"In {run.input.cited} every label is empty. To choose some to fill in, use `cotopic label`."
        )
    if len(set(given)) == 1:
        warn(f"Every label is {shown(given[0])!r}, so every prediction is too.")
    classes = sorted(set(given)) if task == "classification" else []
    k = run.options.k or min(max(min(20, len(run.corpus) // 10), 2 * len(classes), 2), 200)
    settings: dict[str, Any] = {"model": models.lexical_slda, "random_state": run.options.seed}
    if task == "regression":
        return cotopic.SLDARegressor(k, **settings)
    return cotopic.SLDAClassifier(k, classes=classes, tol=_TOL, **settings)


def _folds(run: Run, task: Task, given: np.ndarray) -> list[np.ndarray]:
    """Return the rows whose labels each checking fit goes without.

    One fold of a few labels cannot measure accuracy well enough to calibrate by, so classes get several.
    """
    held = run.hold_out(given)
    if task == "regression" or run.options.hold_out == 0 or len(given) < 2:
        return [held] if len(held) else []
    size = len(held) or -(-len(given) // FOLDS)
    return random_folds(run.rng(), given, size)
