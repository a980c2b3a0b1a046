"""`cotopic label`: each run reads the answers so far, spreads them, and asks the next round."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone

import cotopic
from cotopic import report
from cotopic.cli import _vectors
from cotopic.cli._console import tell, working
from cotopic.cli._job import Job
from cotopic.cli._results import MODEL, QUESTIONS
from cotopic.cli._sheets import Sheet
from cotopic.cli._tables import rounded
from cotopic.corpus import Labels, Task, as_text, is_filled, reading, unlabelled
from cotopic.labelling import Round
from cotopic.report import Figure, Findings, Grouping, Report, counted, prediction_quality, shown


def run(job: Job) -> None:
    if job.args.model:
        return _apply(job)
    model, sheet, task = job.model, job.sheet or Sheet(job.out / QUESTIONS), job.args.task
    if model is not None:
        earlier = cotopic.notes_in(job.out / MODEL)
        if earlier.get("documents") != job.fingerprint:
            raise ValueError(
                f"The documents in {job.name!r} are not those that {str(sheet.file)!r} asks about. "
                "Use the same input and columns as in the first round, or choose another --out."
            )
        task = task or earlier.get("task")
    answers, task = _answers(job, sheet, task)
    job.check_task(task)
    this_round = Round(answers, sheet.rows, job.args.budget, job.args.audit)
    if model is not None and not job.args.force and this_round.is_premature(model):
        raise ValueError(
            f"{str(sheet.file)!r} has no new answer. Fill in its column 'answer' and save, or pass --force."
        )
    tell(f"Task: {task}." if task else "Task: classification, unless the answers turn out to be quantities.")

    if model is None or model.task != (task or model.task):
        columns = None if model is None else cotopic.fitted_columns(model)
        documents = _vectors.kept(job.corpus, job.out, columns)
        model = job.fit("Choosing the questions", _unfitted(job, task), documents)
    with working(f"Spreading {counted(len(answers), 'answer')}") if answers else nullcontext():
        this_round.run(model)

    questions = sheet.with_questions(job.corpus, model.pending_.tolist(), job.separator)
    notes = {"documents": job.fingerprint, "task": task}
    job.finish(model, *_results(job, model), {QUESTIONS: questions, **_vectors.to_keep(job.corpus)}, notes)
    if len(model.pending_):
        waiting = counted(len(model.pending_), "question")
        tell(f"Fill in the column 'answer' of {job.out / QUESTIONS} ({waiting}), and run this again.")


def _unfitted(job: Job, task: Task | None) -> Any:
    if job.model is not None:
        return clone(job.model).set_params(task=task)
    if job.args.budget == 0:
        raise ValueError("--budget must be at least 1 in the first round.")
    if (budget := min(job.args.budget, len(job.corpus))) < job.args.budget:
        job.warn(f"--budget is {job.args.budget}, but there are only {budget:,} documents to ask about.")
    return cotopic.ClusterLabeller(budget, task=task or "classification", random_state=job.seed)


def _answers(job: Job, sheet: Sheet, task: Task | None) -> tuple[dict[int, Any], Task | None]:
    """The sheet's answers and those of --label, by document; and the task, once anything tells it."""
    given = {}
    if job.args.label and job.labels is not None:
        cells, where = enumerate(job.labels.cells), job.labels.places
        given = {row: (cell, f"{where[row]} of {job.name!r}") for row, cell in cells if is_filled(cell)}
    with reading(sheet.file if sheet.rows else job.args.input):
        if (last := max(sheet.rows, default=0) + 1) > len(job.corpus):
            raise ValueError(f"it asks about row {last}, but there are {len(job.corpus)} documents")
        if not (given := given | sheet.answers):
            return {}, task
        typed, places = zip(*given.values(), strict=True)
        labels = Labels(typed, places, job.args.decimal, ";" in (sheet.table.separator, job.separator))
        task = task or labels.likely_task()
        return dict(zip(given, labels.values(task).tolist(), strict=True)), task


def _results(job: Job, model: Any) -> tuple[dict[str, Any], Report]:
    corpus = job.corpus
    names, members = np.unique(model.clusters_, return_inverse=True)
    clusters = Grouping.of_partition(corpus, "cluster", names.tolist(), members, None)
    sources = np.full(len(corpus), "predicted", dtype=object)
    sources[model.queries_[~unlabelled(model.answers_)]] = "given"
    n_given, waiting = int(np.sum(sources == "given")), counted(len(model.pending_), "question")
    asked = Figure("Answers", f"{n_given:,}", f"{waiting} waiting in {QUESTIONS}")
    if not n_given:
        empty = dict.fromkeys(("prediction", "source", "confidence"), [None] * len(corpus))
        tags = np.where(np.isin(np.arange(len(corpus)), model.pending_), "question", "").tolist()
        title = f"{waiting} about {job.name}"
        return empty | {"cluster": model.clusters_}, Report(title, Findings([asked]), [clusters], tags)

    labels, confidence = model.labels_, model.confidence_
    columns = {"prediction": labels, "source": sources, "confidence": rounded(confidence)}
    findings = Findings([asked, report.audit(model)]) + report.uncertainty(model.task, confidence)
    title = f"{model.task.title()}: {job.name} labelled from {counted(n_given, 'answer')}"
    tags = [f"{source} {shown(label)}" for source, label in zip(sources, labels, strict=True)]
    groups = [Grouping.of_labels(corpus, model.task, labels, confidence), clusters]
    return columns | {"cluster": model.clusters_}, Report(title, findings, groups, tags)


def _apply(job: Job) -> None:
    model, corpus = job.model, job.corpus
    job.check_task(job.saved_task(model.task))
    if unlabelled(model.answers_).all():
        raise ValueError(
            f"{str(job.args.model)!r} has no answers yet: answer its questions, and run that round."
        )
    given = job.labels_for(model.task)
    with working("Labelling"):
        labels, confidence = model.predict(corpus, return_confidence=True)
    if model.task == "classification":
        labels = np.array(list(map(as_text, labels.tolist())), dtype=object)
    findings = report.uncertainty(model.task, confidence)
    if (rows := ~unlabelled(given)).any():
        findings = prediction_quality(given[rows], labels[rows], given[rows], "This input's") + findings
    title = f"{model.task.title()}: {counted(len(corpus), 'label')} predicted in {job.name}"
    groups = Grouping.of_labels(corpus, model.task, labels, confidence)
    page = Report(title, findings, [groups], list(map(shown, labels)))
    job.finish(model, {"prediction": labels, "confidence": rounded(confidence)}, page)
