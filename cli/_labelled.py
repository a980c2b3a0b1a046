"""What `cotopic label` has to show: each document's label, the classes' shares, and the novel documents."""

from typing import Any

import numpy as np

from cotopic import report
from cotopic.cli._console import working
from cotopic.cli._job import Job
from cotopic.cli._novel import with_themes
from cotopic.cli._results import CLASSES, QUESTIONS
from cotopic.cli._tables import rounded
from cotopic.corpus import as_text, unlabelled
from cotopic.labelling import answers_of
from cotopic.report import Figure, Findings, Grouping, Report, Share, Table, counted, shown
from cotopic.runtime import Content


def results(job: Job, model: Any) -> tuple[dict[str, Any], Report, dict[str, Content]]:
    """The columns of documents.csv, the report, and any further table."""
    corpus, given, n_waiting = job.corpus, list(answers_of(model)), len(model.pending_)
    names, members = np.unique(model.clusters_, return_inverse=True)
    groupings = [Grouping.of_partition(corpus, "cluster", names.tolist(), members, None)]
    findings = Findings(
        [Figure("Answers", f"{len(given):,}", f"{counted(n_waiting, 'question')} waiting in {QUESTIONS}")]
    )
    columns: dict[str, Any] = dict.fromkeys(("prediction", "source", "confidence"), [None] * len(corpus))
    title, tags = f"{counted(n_waiting, 'question')} about {job.name}", []
    files: dict[str, Content] = {}
    names_of_classes = {}
    if given:
        labels = model.labels_
        confidence = model.confidence_
        sources = np.full(len(corpus), "predicted", object)
        sources[given] = "given"
        columns = {"prediction": labels, "source": sources, "confidence": rounded(confidence)}
        findings += Findings([report.audit(model)]) + report.uncertainty(model.task, confidence)
        title = f"{model.task.title()}: {job.name} labelled from {counted(len(given), 'answer')}"
        tags = [f"{source} {shown(label)}" for source, label in zip(sources, labels, strict=True)]
        groupings.insert(0, Grouping.of_labels(corpus, model.task, labels, confidence))
    if given and model.task == "classification":
        table = model.shares()
        findings += Findings(panels=[_shares(table)])
        names_of_classes = {"name": labels}
        table = {"name": table.pop("class"), **table}
        files[CLASSES] = job.as_csv(
            {name: c.round(4) if c.dtype.kind == "f" else c for name, c in table.items()}
        )
    is_measured = all(figure.value != "not measured" for figure in findings.figures)
    page = Report(
        title,
        findings,
        groupings,
        tags,
        next_step=_next_step(n_waiting, is_measured),
        shortlists={"question": model.pending_},
    )
    novel, page = with_themes(corpus, model.themes_, page)
    return columns | {"cluster": model.clusters_} | novel | names_of_classes, page, files


def apply(job: Job) -> None:
    """--model: label other documents."""
    model, corpus = job.model, job.corpus
    job.check_task(job.saved_task(model.task))
    if not answers_of(model):
        raise ValueError(
            f"{str(job.args.model)!r} has no answers yet: answer its questions, and run that round."
        )
    given = job.labels_for(model.task)
    with working("Labelling"):
        (labels, confidence), themes = model.predict(corpus, return_confidence=True), model.themes(corpus)
    confidence = confidence * (1 - themes.strength)
    if model.task == "classification":
        labels = np.array(list(map(as_text, labels.tolist())), dtype=object)
    findings = report.uncertainty(model.task, confidence)
    if (rows := ~unlabelled(given)).any():
        findings = (
            report.prediction_quality(given[rows], labels[rows], given[rows], "This input's") + findings
        )
    title = f"{model.task.title()}: {counted(len(corpus), 'label')} predicted in {job.name}"
    groups = Grouping.of_labels(corpus, model.task, labels, confidence)
    advice = (
        "To be asked about the novel rows, append this input to the labelled one and run its command again."
    )
    page = Report(
        title, findings, [groups], list(map(shown, labels)), next_step=advice * bool(themes.novel.any())
    )
    novel, page = with_themes(job.source.corpus, themes, page)
    names = {"name": labels} if model.task == "classification" else {}
    job.finish(model, {"prediction": labels, "confidence": rounded(confidence)} | novel | names, page)


def _next_step(n_waiting: int, is_measured: bool) -> str:
    if n_waiting:
        return f"Fill in the column `answer` of {QUESTIONS}, save it, and run the same command."
    if not is_measured:
        return (
            "To learn how good the labels are, run the command with `--audit 30`, and answer its questions."
        )
    return (
        "If the labels are good enough, take them from documents.csv. If not, ask for more with `--budget`."
    )


def _shares(table: dict[str, np.ndarray]) -> Table:
    is_audited, n_docs = not np.isnan(table["share"]).any(), table["documents"].sum()
    intervals = [("share", "low", "high"), ("accuracy", "accuracy_low", "accuracy_high")] * is_audited
    rows: list[list[Any]] = [
        [
            as_text(table["class"][row].item()),
            *(f"{table[name][row]:,}" for name in ("answers", "documents")),
            f"{table['documents'][row] / n_docs:.1%}",
            *(Share(*(table[name][row] for name in names)) for names in intervals),
        ]
        for row in np.argsort(-table["documents"], kind="stable")
    ]
    header = ["class", "answers", "documents", "as labelled", *["true share", "accuracy"] * is_audited]
    reading = (
        "The true share allows for the labels' mistakes, and accuracy is how often that label is right. "
        "Both are corrected by the audit, with 95% intervals."
        if is_audited
        else "These count the labels, mistakes and all. An audit corrects them, and gives each an interval."
    )
    return Table("Shares of the classes", reading, header, rows)
