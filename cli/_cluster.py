"""`cotopic cluster`."""

import numpy as np

import cotopic
from cotopic import report
from cotopic.analysis import WordModel, totals
from cotopic.cli._console import working
from cotopic.cli._job import Job
from cotopic.cli._tables import rounded
from cotopic.report import Figure, Findings, Grouping, Report, counted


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
    clusters = Grouping.of_clusters(corpus, model, members)
    findings += report.label_agreement(clusters, labels)
    findings += Findings(panels=list(report.clustered_tables(model, clusters)))
    title = f"{counted(len(clusters.names), 'cluster')} in {job.name}"
    columns = {"cluster": members, "confidence": rounded(confidence)}
    job.finish(model, columns, Report(title, findings, [clusters]))


def _check(job: Job, members: np.ndarray) -> Findings:
    """Cluster again without some documents: do the clusters predict their words, and are they the same?"""
    corpus, k = job.corpus, int(members.max()) + 1
    held = job.hold_out()
    if not len(held) or len(corpus) - len(held) < k:
        return Findings([job.not_measured("Held-out perplexity")])
    rest = np.delete(np.arange(len(corpus)), held)
    step = f"Checking, with {len(held):,} documents held out"
    model = job.fit(step, cotopic.MDC(k, random_state=job.seed), corpus[rest])
    again = np.empty_like(members)
    again[rest], again[held] = model.labels_, model.predict(corpus[held])

    table = totals(model.labels_, k, corpus.counts[rest]).toarray()
    held_out = report.perplexity(WordModel.of_clusters(table, model.predict), corpus.counts[held], "cluster")
    return Findings([held_out, report.stability(members, again)])
