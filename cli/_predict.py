"""`cotopic predict`."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

import cotopic
from cotopic import models, report
from cotopic.analysis import conformal_margin
from cotopic.cli._console import tell, working
from cotopic.cli._job import Job, is_worth_refitting
from cotopic.cli._novel import novel_themes, with_themes
from cotopic.cli._tables import rounded
from cotopic.corpus import Corpus, Task, as_text, is_blank, reading, unlabelled
from cotopic.report import Figure, Findings, Grouping, Report, counted, number, shown

_LEVEL = 0.9  # of a quantity's interval
_REASONS = 5  # topics, and words, that a row names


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
        reasons = _reasons(model, corpus, is_given) if model is topic_model else {}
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


def _reasons(model: Any, corpus: Corpus, is_given: np.ndarray) -> dict[str, list[str]]:
    """What moved each prediction, as in `topic 3 (tax budget debt) +0.41; ...` and `awful -0.3; ...`."""
    top = model.top_words(3, relevance=0.6).astype(str)
    topics = [f"topic {topic} ({' '.join(words)})" for topic, words in enumerate(top)]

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
    """With what the held-out labels showed, and for quantities the margin that held their errors."""
    corpus, given = job.corpus, np.flatnonzero(~unlabelled(labels))
    n_classes = len(set(labels[given])) if task == "classification" else 0
    if not len(given):
        raise ValueError(
            f"In {job.name!r} every label is empty. To choose some to fill in, use `cotopic label`."
        )
    if len(set(labels[given])) == 1:
        job.warn(f"Every label is {shown(labels[given[0]])!r}, so every prediction is too.")
    k = job.args.k or min(max(min(20, len(corpus) // 10), 2 * n_classes, 2), 200)
    kind = cotopic.SLDAClassifier if task == "classification" else cotopic.SLDARegressor
    estimator = partial(kind, k, model=models.lexical_slda, random_state=job.seed)

    held, margin = job.hold_out(given), None
    findings = Findings([job.not_measured("Held-out quality")])
    if len(held):
        known = labels.copy()
        known[held] = None
        step = f"Fitting {counted(k, 'topic')} with {len(held):,} labels held out"
        model = job.fit(step, estimator(), corpus, known)
        predicted, _ = predictions(model, corpus)
        findings = report.prediction_quality(labels[held], predicted[held], labels[np.setdiff1d(given, held)])
        if task == "regression":
            margin = conformal_margin(labels[held] - predicted[held], _LEVEL)
    if is_worth_refitting(held, len(given)):
        step = f"Fitting {counted(k, 'topic')} to {counted(len(given), 'label')}"
        model = job.fit(step, estimator(), corpus, labels)
    return model, findings, margin
