"""`cotopic predict`."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

import cotopic
from cotopic import report
from cotopic.cli._console import tell, working
from cotopic.cli._job import Job, is_worth_refitting
from cotopic.cli._tables import rounded
from cotopic.corpus import Task, as_text, reading, unlabelled
from cotopic.report import Findings, Grouping, Report, counted, shown


def run(job: Job) -> None:
    corpus, model = job.corpus, job.model
    job.check_task(task := _task(job))
    labels = job.labels_for(task)
    is_given = ~unlabelled(labels)
    findings = Findings()
    if model is None:
        model, findings = _fit(job, task, labels)
    with working("Predicting"):
        predicted, confidence = predictions(model, corpus)
        topic_model = getattr(model, "predictor_", model)
        topics = Grouping.of_topics(corpus, topic_model, topic_model.transform(corpus.counts))
    if job.model is not None and is_given.any():
        given = labels[is_given]
        findings = report.prediction_quality(given, predicted[is_given], given, "This input's")

    topics, effects = report.with_effects(topics, topic_model)
    findings = Findings(panels=[effects]) + findings + report.convergence(topic_model)
    filled = np.where(is_given, labels, predicted)
    sources = np.where(is_given, "given", "predicted")
    columns: dict[str, Any] = {"prediction": filled, "source": sources}
    groupings = [topics]
    if confidence is not None:
        columns["confidence"] = rounded(np.where(is_given, np.nan, confidence))
        groupings.append(Grouping.of_labels(corpus, task, filled, np.where(is_given, 1, confidence)))
    tags = [f"{source} {shown(label)}" for source, label in zip(sources, filled, strict=True)]
    title = f"{task.title()}: {counted(int(np.sum(~is_given)), 'label')} predicted in {job.name}"
    job.finish(model, columns | {"topic": topics.members}, Report(title, findings, groupings, tags))


def predictions(model: Any, corpus: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Quantities; or classes as text, with their probabilities."""
    if not is_classifier(model):
        if (predicted := model.predict(corpus)).ndim > 1:
            raise ValueError("The model predicts several responses at once; apply it from Python.")
        return predicted, None
    probabilities = model.predict_proba(corpus)
    names = np.array(list(map(as_text, model.classes_.tolist())), dtype=object)
    return names[probabilities.argmax(axis=1)], probabilities.max(axis=1)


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


def _fit(job: Job, task: Task, labels: np.ndarray) -> tuple[Any, Findings]:
    corpus, given = job.corpus, np.flatnonzero(~unlabelled(labels))
    n_classes = len(set(labels[given])) if task == "classification" else 0
    if not len(given):
        raise ValueError(
            f"In {job.name!r} every label is empty. To choose some to fill in, use `cotopic label`."
        )
    if len(set(labels[given])) == 1:
        job.warn(f"Every label is {shown(labels[given[0]])!r}, so every prediction is too.")
    k = job.args.k or min(max(min(20, len(corpus) // 10), 2 * n_classes, 2), 200)
    estimator = cotopic.SLDAClassifier if task == "classification" else cotopic.SLDARegressor

    held = job.hold_out(given)
    findings = Findings([job.not_measured("Held-out quality")])
    if len(held):
        known = labels.copy()
        known[held] = None
        step = f"Fitting {counted(k, 'topic')} with {len(held):,} labels held out"
        model = job.fit(step, estimator(k, random_state=job.seed), corpus, known)
        predicted, _ = predictions(model, corpus)
        findings = report.prediction_quality(labels[held], predicted[held], labels[np.setdiff1d(given, held)])
    if is_worth_refitting(held, len(given)):
        step = f"Fitting {counted(k, 'topic')} to {counted(len(given), 'label')}"
        model = job.fit(step, estimator(k, random_state=job.seed), corpus, labels)
    return model, findings
