"""What `label` has to show: each document's label, the classes' shares, and the novel documents."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cotopic import report
from cotopic.analysis import Shares
from cotopic.corpus import as_text, unlabelled
from cotopic.labelling import answers_of
from cotopic.report import Figure, Findings, Grouping, Report, Share, Table, counted, shown
from cotopic.workflows._interface import working
from cotopic.workflows._novel import with_themes
from cotopic.workflows._outcome import Outcome, described, numbered
from cotopic.workflows._result import Result
from cotopic.workflows._run import Run
from cotopic.workflows._tables import rounded
from cotopic.workflows.folder._files import CLASSES, QUESTIONS


def outcome_of(run: Run, model: Any) -> Outcome:
    """Return the results of a labeller on its own documents. Before any answer, they are its clusters."""
    corpus, given, n_waiting = run.corpus, list(answers_of(model)), len(model.pending_)
    names, members = np.unique(model.clusters_, return_inverse=True)
    clusters = Grouping.of_partition(corpus, "cluster", names.tolist(), members, None)
    answers = Figure(
        "Answers", f"{len(given):,}", f"{counted(n_waiting, 'question')} waiting", amount=len(given)
    )
    page = Report(
        f"{counted(n_waiting, 'question')} about {run.input.name}",
        Findings([answers]),
        [clusters],
        shortlists={"question": model.pending_},
    )
    if given:
        outcome = _of_answers(run, model, given, page)
    else:
        columns: dict[str, Any] = dict.fromkeys(("prediction", "source", "confidence"), [None] * len(corpus))
        shares = Shares.of_labels(model.clusters_)._replace(noun="cluster")
        outcome = Outcome(columns, page, clusters, numbered(clusters), lambda: shares)
    is_measured = not given or report.audit(model).amount is not None
    page = replace(outcome.report, next_step=_next_step(n_waiting, is_measured))
    novel, page = with_themes(corpus, model.themes_, page)
    named = {"name": model.labels_} if outcome.grouping.noun == "class" else {}
    columns = {**outcome.columns, "cluster": model.clusters_, **novel, **named}
    return outcome._replace(columns=columns, report=page)


class AppliedLabeller(Result):
    """The labels that a saved labeller gives to other documents."""

    def __init__(self, run: Run, model: Any) -> None:
        super().__init__(run)
        self._model = model
        run.check_task(run.saved_task(model.task))
        if not answers_of(model):
            raise ValueError("The saved model has no answers yet: answer its questions, and run that round.")

    @property
    def model(self) -> Any:
        return self._model

    def _describe(self) -> Outcome:
        run, corpus, model, task = self._run, self.corpus, self._model, self._model.task
        given = run.labels(task)
        with working("Labelling"):
            (labels, confidence), themes = model.predict(corpus, return_confidence=True), model.themes(corpus)
        confidence = confidence * (1 - themes.strength)
        if task == "classification":
            labels = np.array(list(map(as_text, labels.tolist())), dtype=object)
        findings = report.uncertainty(task, confidence)
        if (rows := ~unlabelled(given)).any():
            findings = (
                report.prediction_quality(given[rows], labels[rows], given[rows], "This input's") + findings
            )
        title = f"{task.title()}: {counted(len(corpus), 'label')} predicted in {run.input.name}"
        grouping = Grouping.of_labels(corpus, task, labels, confidence)
        advice = "To be asked about the novel rows, append them to the labelled input, and run its command."
        tags = list(map(shown, labels))
        page = Report(title, findings, [grouping], tags, next_step=advice * bool(themes.novel.any()))
        novel, page = with_themes(run.input.source.corpus, themes, page)
        columns = {"prediction": labels, "confidence": rounded(confidence)} | novel
        columns |= {"name": labels} if task == "classification" else {}
        shares = partial(Shares.of_labels, labels, are_quantities=task == "regression")
        return Outcome(
            columns, page, grouping, {"name": grouping.names, **described(grouping)}, shares, labels
        )

    def _given_labels(self) -> Iterable[Any]:
        is_classifier = self._model.task == "classification"
        return (*self._model.classes_.tolist(), *self._run.typed_labels()) if is_classifier else ()


def _of_answers(run: Run, model: Any, given: list[int], asking: Report) -> Outcome:
    corpus, labels, confidence = run.corpus, model.labels_, model.confidence_
    sources = np.full(len(corpus), "predicted", object)
    sources[given] = "given"
    grouping = Grouping.of_labels(corpus, model.task, labels, confidence)
    findings = asking.findings + Findings([report.audit(model)]) + report.uncertainty(model.task, confidence)
    groups, tables = {"name": grouping.names, **described(grouping)}, {}
    if model.task == "classification":
        table = model.shares()
        findings += Findings(panels=[_shares(table)])
        table = {"name": table.pop("class"), **table}
        tables[CLASSES] = {name: c.round(4) if c.dtype.kind == "f" else c for name, c in table.items()}
        sizes = np.where(
            np.isnan(table["share"]), grouping.sizes, table["share"]
        )  # as labelled, until an audit
        groups = {**table, "share": sizes, "words": groups["words"], "typical_text": groups["typical_text"]}
    page = replace(
        asking,
        title=f"{model.task.title()}: {run.input.name} labelled from {counted(len(given), 'answer')}",
        findings=findings,
        groupings=[grouping, *asking.groupings],
        tags=[f"{source} {shown(label)}" for source, label in zip(sources, labels, strict=True)],
    )
    columns = {"prediction": labels, "source": sources, "confidence": rounded(confidence)}
    shares = partial(Shares.of_labels, labels, are_quantities=model.task == "regression")
    return Outcome(columns, page, grouping, groups, shares, labels, tables)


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
