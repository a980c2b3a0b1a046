"""`cotopic cluster`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

import cotopic
from cotopic.cli._console import working
from cotopic.cli._job import Job
from cotopic.cli._sheets import rounded
from cotopic.corpus import Corpus
from cotopic.report import (
    MOST_SIDES,
    Figure,
    Findings,
    Grouping,
    HeatMap,
    Report,
    _quality,
    counted,
    diagonal_order,
    telling,
    totals,
)

_MOST_COLUMNS = 40
_BACKGROUND = 0.3  # of a cluster's words are taken to be anyone's, so that no held-out word is impossible


def run(job: Job) -> None:
    corpus, model, labels, findings = job.corpus, job.model, job.labels_for(), Findings()
    if model is None:
        if job.args.k != "auto" and job.args.k > len(corpus):
            raise ValueError(f"-k is {job.args.k}, but {job.name!r} has {counted(len(corpus), 'document')}.")
        step = f"Clustering {counted(len(corpus), 'document')}"
        model = job.fit(step, cotopic.MDC(job.args.k, random_state=job.seed), corpus)
    with working("Weighing each document's cluster"):
        probabilities = model.predict_proba(corpus)
    members = probabilities.argmax(axis=1)
    if job.model is None:
        staying, members = np.mean(members == model.labels_), model.labels_
        meaning = "MDC runs a fixed schedule; these would stay if assigned again"
        findings = _check(job, members) + Findings([Figure("Convergence", f"{staying:.0%} settled", meaning)])
    confidence = probabilities[np.arange(len(corpus)), members]
    clusters = as_grouping(model, corpus, members)
    findings += _quality.agreement(clusters, labels)
    findings += Findings(panels=list(clustered_tables(model, clusters)))
    title = f"{counted(len(clusters.names), 'cluster')} in {job.name}"
    columns = {"cluster": members, "confidence": rounded(confidence)}
    job.finish(model, columns, Report(title, findings, [clusters]))


def as_grouping(model: Any, corpus: Corpus, members: np.ndarray) -> Grouping:
    return Grouping.of_partition(corpus, "cluster", range(model.labels_.max() + 1), members, None)


def clustered_tables(model: Any, clusters: Grouping) -> Iterator[HeatMap]:
    """For the words and each view, the documents' clusters against the items' clusters."""
    corpus, rows = clusters.corpus, clusters.by_size[:MOST_SIDES]
    tables: dict[str, Any] = {"words": corpus, **corpus.views}
    for name, view in tables.items():
        if name not in model.clusters_ or not view.counts.nnz:
            continue
        of_item, frequencies = model.clusters_[name], view.counts.sum(axis=0)
        by_document = totals(clusters.members, len(clusters.names), view.counts)
        table = totals(of_item, of_item.max() + 1, by_document.T.tocsr()).T.toarray()
        masses = table.sum(axis=0)
        columns = np.argsort(-masses, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(masses))]
        expected = np.outer(table.sum(axis=1)[rows], masses[columns]) / masses.sum()
        lifts = table[rows][:, columns] / np.where(expected > 0, expected, 1)
        order = diagonal_order(lifts)
        frequent = (telling(frequencies * (of_item == c), frequencies, 1, 3) for c in columns[order])
        yield HeatMap(
            f"Clusters of documents and of {name}",
            f"The columns are the {len(columns)} largest clusters of {name}. "
            "A cell is how often a row uses one, where 1 is usual.",
            list(map(clusters.caption, rows)),
            [", ".join(view.vocabulary[items]) for items in frequent],
            np.log(lifts[:, order].clip(1)) / np.log(max(lifts.max(), 2)),
            [
                [f"{lift:.{int(lift < 10)}f}" if lift >= 1.5 else "" for lift in row]
                for row in lifts[:, order]
            ],
        )


def _check(job: Job, members: np.ndarray) -> Findings:
    """Cluster again without some documents: do the clusters predict their words, and are they the same?"""
    corpus, k = job.corpus, int(members.max()) + 1
    held = _quality.hold_out(job.rows_with_words, job.args.hold_out, job.seed)
    if not len(held) or len(corpus) - len(held) < k:
        return Findings([_quality.not_measured("Held-out perplexity", job.args.hold_out)])
    rest = np.delete(np.arange(len(corpus)), held)
    step = f"Checking, with {len(held):,} documents held out"
    model = job.fit(step, cotopic.MDC(k, random_state=job.seed), corpus[rest])
    again = np.empty_like(members)
    again[rest], again[held] = model.labels_, model.predict(corpus[held])

    table = totals(model.labels_, k, corpus.counts[rest]).toarray()
    frequencies, lengths = table.sum(axis=0) / table.sum(), table.sum(axis=1, keepdims=True)
    words = np.vstack([table / np.where(lengths > 0, lengths, 1), frequencies])

    def mixture(seen: sparse.csr_array) -> np.ndarray:
        own = np.eye(k)[model.predict(seen)]
        return np.column_stack([(1 - _BACKGROUND) * own, np.full(len(own), _BACKGROUND)])

    perplexity = _quality.perplexity(corpus.counts[held], words, frequencies, mixture, "cluster")
    return Findings([perplexity, _quality.stability(members, again)])
