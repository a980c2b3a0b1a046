"""`cotopic cluster`."""

from typing import Any

import numpy as np
from scipy import sparse

import cotopic
from cotopic import report
from cotopic.analysis import WordModel, totals
from cotopic.cli import _groups
from cotopic.cli._console import working
from cotopic.cli._job import Job
from cotopic.cli._novel import novel_themes
from cotopic.cli._tables import rounded
from cotopic.corpus import Corpus, is_blank, locate, with_vectors
from cotopic.report import Figure, Findings, Grouping, counted


def run(job: Job) -> None:
    corpus, labels, curating = job.corpus, job.labels_for(), job.curating
    curated = curating.curated(job.saved or _fit(job))
    notes = curating.notes if curating.goes_on else {}
    with working("Weighing each document's cluster"):
        probabilities = curated.predict_proba(corpus)
        places = locate(job.documents, curating.fitted)
        found = curated.labels_[places]  # A document that was clustered stays where it was put.
        if len(new := np.flatnonzero(places < 0)):
            found[new] = curated.predict(corpus[new])
    members = np.where(found < 0, -1, np.searchsorted(curated.numbers_, found))
    confidence = probabilities[np.arange(len(corpus)), members] * ~is_blank(corpus)
    confidence[found < 0] = np.nan

    checks = list(map(Figure._make, notes.get("checks", ())))
    if job.saved is None:
        staying = np.mean((probabilities.argmax(axis=1) == members)[members >= 0])
        meaning = "MDC runs a fixed schedule; these would stay if assigned again"
        checks = [
            *_check(job, curated.fitted.labels_),
            Figure("Convergence", f"{staying:.0%} settled", meaning),
        ]
    clusters = _groups.named(
        Grouping.of_partition(corpus, "cluster", curated.numbers_, members, None), curated
    )
    findings = _groups.of_the_fit(checks, curated) + report.label_agreement(clusters, labels)
    findings += Findings(panels=list(report.clustered_tables(curated.fitted, clusters)))
    themes = novel_themes(job)
    columns = {"confidence": rounded(confidence if themes is None else confidence * (1 - themes.strength))}
    _groups.finish(job, curated, clusters, themes, columns, findings, {"checks": checks})


def _fit(job: Job) -> Any:
    documents = counted(len(job.corpus), "document")
    if job.args.k != "auto" and job.args.k > len(job.corpus):
        raise ValueError(f"-k is {job.args.k}, but {job.name!r} has {documents}.")
    return job.fit(f"Clustering {documents}", cotopic.MDC(job.args.k, random_state=job.seed), job.corpus)


def _check(job: Job, members: np.ndarray) -> list[Figure]:
    """Cluster again without some documents: do the clusters predict their words, and are they the same?"""
    corpus, k = job.corpus, int(members.max()) + 1
    held = job.hold_out()
    if not len(held) or len(corpus) - len(held) < k:
        return [job.not_measured("Held-out perplexity")]
    rest = np.delete(np.arange(len(corpus)), held)
    step = f"Checking, with {len(held):,} documents held out"
    model = job.fit(step, cotopic.MDC(k, random_state=job.seed), corpus[rest])
    again = np.empty_like(members)
    again[rest], again[held] = model.labels_, model.predict(corpus[held])

    def by_words(half: sparse.csr_array) -> np.ndarray:
        """A document's vector has read the half that is to be predicted, so zeros stand for it."""
        vectors = None if corpus.vectors is None else np.zeros((half.shape[0], corpus.vectors.shape[1]))
        return model.predict(with_vectors(Corpus(half, corpus.vocabulary), vectors, corpus.encoder))

    table = totals(model.labels_, k, corpus.counts[rest]).toarray()
    held_out = report.perplexity(WordModel.of_clusters(table, by_words), corpus.counts[held], "cluster")
    return [held_out, report.stability(members, again)]
