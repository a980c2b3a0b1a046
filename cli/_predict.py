"""`cotopic predict`."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

import cotopic
from cotopic import models, report
from cotopic.analysis import FOLDS, conformal_margin, fit_temperature, random_folds
from cotopic.cli._console import tell, working
from cotopic.cli._job import Job, is_worth_refitting
from cotopic.cli._novel import novel_themes, with_themes
from cotopic.cli._tables import rounded
from cotopic.corpus import Corpus, Task, as_text, is_blank, reading, unlabelled
from cotopic.report import Figure, Findings, Grouping, Report, counted, number, shown

_LEVEL = 0.9  # of a quantity's interval
_REASONS = 5  # topics, and words, that a row names
# With few labels, a classifier's weights go on growing long after its accuracy has levelled off. Calibration
# undoes that growth, so its fits stop sooner than the default.
_TOL = 0.03


def run(job: Job) -> None:
    corpus, model = job.corpus, job.model
    job.check_task(task := _task(job))
    labels = job.labels_for(task)
    is_given = ~unlabelled(labels)
    if model is None:
        model, findings, margin = _fit(job, task, labels)
    else:
        findings, margin = Findings(), cotopic.notes_in(job.args.model).get("margin")
    with working("Predicting"):
        predicted, confidence = predictions(model, corpus)
        topic_model = getattr(model, "predictor_", model)
        topics = Grouping.of_topics(corpus, topic_model, topic_model.transform(corpus.counts))
        reasons = _reasons(model, topics, is_given) if model is topic_model else {}
    if job.model is not None and is_given.any():
        given = labels[is_given]
        findings = report.prediction_quality(given, predicted[is_given], given, "This input's")

    themes = novel_themes(job)
    if themes is not None and confidence is not None:
        confidence = confidence * (1 - themes.strength)

    topics, effects = report.with_effects(topics, topic_model)
    findings = Findings(panels=[effects]) + findings + report.convergence(topic_model)
    filled = np.where(is_given, labels, predicted)
    sources = np.where(is_given, "given", "predicted")
    columns: dict[str, Any] = {"prediction": filled, "source": sources}
    groupings = [topics]
    if confidence is not None:
        columns["confidence"] = rounded(np.where(is_given, np.nan, confidence))
        groupings.append(Grouping.of_labels(corpus, task, filled, np.where(is_given, 1, confidence)))
    elif margin is not None:
        ends = np.where(is_given, np.nan, predicted + np.array([[-margin], [margin]]))
        columns["low"], columns["high"] = ends
        meaning = f"`low` to `high` holds the truth for {_LEVEL:.0%} of rows like those that were held out"
        findings += Findings([Figure("Interval", f"±{number(margin)}", meaning)])
    elif job.model is None:
        findings += Findings([job.not_measured("Interval")])
    tags = [f"{source} {shown(label)}" for source, label in zip(sources, filled, strict=True)]
    title = f"{task.title()}: {counted(int(np.sum(~is_given)), 'label')} predicted in {job.name}"
    columns |= {"topic": topics.members, **reasons} | ({} if confidence is None else {"name": filled})
    page = Report(title, findings, groupings, tags)
    if themes is not None:
        novel, page = with_themes(job.source.corpus, themes, page)
        columns |= novel
    job.finish(model, columns, page, None, {"margin": margin})


def predictions(model: Any, corpus: Corpus) -> tuple[np.ndarray, np.ndarray | None]:
    """Quantities; or classes as text, with their probabilities."""
    if not is_classifier(model):
        if (predicted := model.predict(corpus)).ndim > 1:
            raise ValueError("The model predicts several responses at once; apply it from Python.")
        return predicted, None
    probabilities = model.predict_proba(corpus)
    names = np.array(list(map(as_text, model.classes_.tolist())), dtype=object)
    return names[probabilities.argmax(axis=1)], probabilities.max(axis=1) * ~is_blank(corpus)


def _reasons(model: Any, grouping: Grouping, is_given: np.ndarray) -> dict[str, list[str]]:
    """What moved each prediction, as in `topic 3 (tax budget debt) +0.41; ...` and `awful -0.3; ...`."""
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


def _task(job: Job) -> Task:
    if job.model is not None:
        return job.saved_task("classification" if is_classifier(job.model) else "regression")
    if job.labels is None:
        raise ValueError(
            f"There are no labels to learn from in {job.name!r}: name their column with --label."
        )
    with reading(job.args.input):
        task = job.args.task or job.labels.likely_task()
    tell(f"Task: {task} ({'as asked' if job.args.task else 'told from the labels; --task changes it'}).")
    return task


def _fit(job: Job, task: Task, labels: np.ndarray) -> tuple[Any, Findings, float | None]:
    """Return the model, what held-out labels showed, and for quantities the margin that held their errors.

    A classifier is calibrated on those labels.
    """
    corpus, given = job.corpus, np.flatnonzero(~unlabelled(labels))
    estimator = _estimator(job, task, labels[given])

    def fit(which: str, held: np.ndarray) -> Any:
        known = labels.copy()
        known[held] = None
        step = f"Fitting {counted(estimator.n_components, 'topic')} {which}"
        return job.fit(step, clone(estimator), corpus, known)

    folds, outputs = _folds(job, task, given), []
    for place, fold in enumerate(folds, 1):
        model = fit(f"with {counted(len(fold), 'label')} held out ({place} of {len(folds)})", fold)
        outputs.append((model.predict_proba if task == "classification" else model.predict)(corpus[fold]))
    if not folds or is_worth_refitting(folds[-1], len(given)):
        model = fit(f"to {counted(len(given), 'label')}", given[:0])
    if not folds:
        figures = [job.not_measured("Held-out quality")]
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


def _estimator(job: Job, task: Task, given: np.ndarray) -> Any:
    if not len(given):
        raise ValueError(
            f"In {job.name!r} every label is empty. To choose some to fill in, use `cotopic label`."
        )
    if len(set(given)) == 1:
        job.warn(f"Every label is {shown(given[0])!r}, so every prediction is too.")
    classes = sorted(set(given)) if task == "classification" else []
    k = job.args.k or min(max(min(20, len(job.corpus) // 10), 2 * len(classes), 2), 200)
    settings = {"model": models.lexical_slda, "random_state": job.seed}
    if task == "regression":
        return cotopic.SLDARegressor(k, **settings)
    return cotopic.SLDAClassifier(k, classes=classes, tol=_TOL, **settings)


def _folds(job: Job, task: Task, given: np.ndarray) -> list[np.ndarray]:
    """Return the rows whose labels each checking fit goes without.

    One fold of a few labels cannot measure accuracy well enough to calibrate by, so classes get several.
    """
    held = job.hold_out(given)
    if task == "regression" or job.args.hold_out == 0 or len(given) < 2:
        return [held] if len(held) else []
    size = len(held) or -(-len(given) // FOLDS)
    return random_folds(np.random.default_rng(job.seed), given, size)
