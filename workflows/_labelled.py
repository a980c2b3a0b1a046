"""What `label` has to show: each document's label, the classes' shares, and the novel documents."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cotopic import report
from cotopic.analysis import Shares
from cotopic.corpus import as_text, unlabelled
from cotopic.labelling import answers_of, warn_of_missing_classes
from cotopic.report import Figure, Findings, Grouping, Report, Share, Table, counted, shown
from cotopic.workflows._interface import working
from cotopic.workflows._labelling import Labelling
from cotopic.workflows._novel import with_themes
from cotopic.workflows._outcome import Outcome, described, numbered
from cotopic.workflows._result import Result
from cotopic.workflows._run import Run
from cotopic.workflows._tables import rounded
from cotopic.workflows.folder._files import QUESTIONS


def outcome_of(run: Run, model: Any) -> Outcome:
    """Return a labeller's results on its own documents. Until there are labels, they are its clusters."""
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
    if has_labels := hasattr(model, "labels_"):
        outcome = _of_labels(run, model, given, page)
    else:
        columns: dict[str, Any] = dict.fromkeys(("prediction", "source", "confidence"), [None] * len(corpus))
        shares = Shares.of_labels(model.clusters_)._replace(noun="cluster")
        outcome = Outcome(columns, page, clusters, numbered(clusters), lambda: shares)
    is_measured = not has_labels or report.audit(model).amount is not None
    page = replace(outcome.report, next_step=_next_step(n_waiting, is_measured))
    what = "new rows unlike the earlier ones" if model.classes is None else "rows far from every known class"
    novel, page = with_themes(corpus, model.themes_, page, what)
    first = {name: outcome.columns[name] for name in ("prediction", "source", "confidence")}
    columns = {**first, "cluster": model.clusters_, **novel, **outcome.columns}
    return outcome._replace(columns=columns, report=page)


class AppliedLabeller(Result):
    """The labels that a saved labeller gives to other documents."""

    def __init__(self, run: Run, model: Any) -> None:
        super().__init__(run)
        self._model = model
        run.check_task(run.saved_task(model.task))
        run.check_multilabel(model)
        if not hasattr(model, "labels_"):
            raise ValueError("The saved model has no answers yet: answer its questions, and run that round.")

    @property
    def model(self) -> Any:
        return self._model

    def _describe(self) -> Outcome:
        run, corpus, model, task = self._run, self.corpus, self._model, self._model.task
        given = run.label_lists() if model.multilabel else run.labels(task)
        with working("Labelling"):
            (labels, confidence), themes = model.predict(corpus, return_confidence=True), model.themes(corpus)
        confidence = confidence * (1 - themes.strength)
        if model.multilabel:
            found = Labelling.of_lists(corpus, model.classes_, labels, model.predict_proba(corpus))
        else:
            found = Labelling.of(corpus, task, labels, confidence)
        labels, grouping = found.mailboxes, found.grouping
        findings = report.uncertainty(task, confidence)
        if (rows := ~unlabelled(given)).any():
            findings = (
                report.prediction_quality(given[rows], labels[rows], given[rows], "This input's") + findings
            )
        title = f"{task.title()}: {counted(len(corpus), 'label')} predicted in {run.input.name}"
        advice = "To be asked about the novel rows, append them to the labelled input, and run its command."
        tags = list(map(shown, found.cells))
        page = Report(title, findings, [grouping], tags, next_step=advice * bool(themes.novel.any()))
        novel, page = with_themes(run.input.source.corpus, themes, page)
        columns = {"prediction": found.cells, "confidence": rounded(confidence), **novel, **found.columns}
        return Outcome(
            columns, page, grouping, {"name": grouping.names, **described(grouping)}, found.shares, labels
        )

    def _given_labels(self) -> Iterable[Any]:
        is_classifier = self._model.task == "classification" and not self._model.multilabel
        return (*self._model.classes_.tolist(), *self._run.typed_labels()) if is_classifier else ()


def class_table(model: Any) -> dict[str, np.ndarray]:
    """Return the classes' shares, as classes.csv has them."""
    table = model.shares()
    table = {"name": table.pop("class"), **table}
    for prefix in ("", "accuracy_"):  # An interval is rounded outward.
        table[f"{prefix}low"] = np.floor(1e4 * table[f"{prefix}low"]) / 1e4
        table[f"{prefix}high"] = np.ceil(1e4 * table[f"{prefix}high"]) / 1e4
    return {name: column.round(4) if column.dtype.kind == "f" else column for name, column in table.items()}


def _of_labels(run: Run, model: Any, given: list[int], asking: Report) -> Outcome:
    corpus, confidence = run.corpus, model.confidence_
    sources = np.full(len(corpus), "predicted", object)
    sources[given] = "given"
    if model.multilabel:
        found = Labelling.of_lists(corpus, model.classes_, model.labels_, model.probabilities_)
    else:
        found = Labelling.of(corpus, model.task, model.labels_, confidence)
    findings = asking.findings + Findings([report.audit(model)]) + report.uncertainty(model.task, confidence)
    groups = {"name": found.grouping.names, **described(found.grouping)}
    if model.task == "classification":
        table = model.shares()
        findings += Findings(panels=[_shares(table, len(corpus))])
        table = {"name": table.pop("class"), **table}
        places = {name: place for place, name in enumerate(found.grouping.names)}  # of those with documents
        texts = {
            column: [groups[column][places[name]] if name in places else "" for name in table["name"]]
            for column in ("words", "typical_text")
        }
        as_labelled = table["documents"] / len(corpus)  # until an audit
        groups = {**table, "share": np.where(np.isnan(table["share"]), as_labelled, table["share"]), **texts}
        if model.classes is None and not model.multilabel:
            warn_of_missing_classes(table["answers"])
    basis = [counted(len(given), "answer")] * bool(given) + ["the codebook"] * (model.classes is not None)
    page = replace(
        asking,
        title=f"{model.task.title()}: {run.input.name} labelled from {' and '.join(basis)}",
        findings=findings,
        groupings=[found.grouping, *asking.groupings] if found.grouping.names else asking.groupings,
        tags=[f"{source} {shown(label)}" for source, label in zip(sources, found.cells, strict=True)],
    )
    columns = {
        "prediction": found.cells,
        "source": sources,
        "confidence": rounded(confidence),
        **found.columns,
    }
    return Outcome(columns, page, found.grouping, groups, found.shares, found.mailboxes)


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


def _shares(table: dict[str, np.ndarray], n_docs: int) -> Table:
    is_audited = not np.isnan(table["share"]).any()
    intervals = [("share", "low", "high"), ("accuracy", "accuracy_low", "accuracy_high")] * is_audited
    rows: list[list[Any]] = [
        [
            as_text(table["class"][row].item()),
            *(f"{table[name][row]:,}" for name in ("answers", "documents")),
            f"{table['documents'][row] / n_docs:.1%}",
            *(
                "" if np.isnan(table[names[0]][row]) else Share(*(table[name][row] for name in names))
                for names in intervals
            ),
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
