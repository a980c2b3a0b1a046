"""`cotopic topics`."""

import warnings
from typing import Any

import numpy as np

import cotopic
from cotopic import report
from cotopic.analysis import WordModel, unused_topics
from cotopic.cli._console import working
from cotopic.cli._job import Job, is_worth_refitting
from cotopic.cli._tables import rounded
from cotopic.report import Figure, Findings, Grouping, Report, counted


def run(job: Job) -> None:
    corpus, model, labels = job.corpus, job.model, job.labels_for()
    choice = Findings()
    if model is None:
        if (k := job.args.k) == "auto":
            with working("Choosing the number of topics"), warnings.catch_warnings(action="ignore"):
                tried = cotopic.selection.choose(cotopic.LDA(random_state=job.seed), corpus)
            k, choice = tried[0].n_components, report.count_choice(tried)
        model, held_out = _fit(job, k)
    else:
        held_out = _perplexity(model, corpus.counts)
    with working("Finding each document's topics"):
        proportions = model.transform(corpus)
    topics = Grouping.of_topics(corpus, model, proportions)
    if unused := len(unused_topics(topics.sizes, proportions)):
        job.warn(
            f"No document is mainly about {counted(unused, 'topic')}: fewer would describe these documents."
        )

    findings = choice + Findings([held_out]) + report.coherence(model, topics)
    findings += report.label_agreement(topics, labels) + report.convergence(model)
    columns: dict[str, Any] = {"topic": topics.members, "share": rounded(topics.strengths)}
    columns |= {f"topic_{number}": rounded(shares) for number, shares in enumerate(proportions.T)}
    title = f"{counted(len(topics.names), 'topic')} in {job.name}"
    job.finish(model, columns, Report(title, findings, [topics]))


def _fit(job: Job, k: int) -> tuple[Any, Figure]:
    def fit(step: str, documents: Any) -> Any:
        return job.fit(step, cotopic.LDA(k, random_state=job.seed), documents)

    corpus, topics = job.corpus, counted(k, "topic")
    held = job.hold_out()
    figure = job.not_measured("Held-out perplexity")
    if len(held):
        rest = corpus[np.delete(np.arange(len(corpus)), held)]
        model = fit(f"Fitting {topics} with {len(held):,} documents held out", rest)
        figure = _perplexity(model, corpus.counts[held])
    if is_worth_refitting(held, len(corpus)):
        model = fit(f"Fitting {topics} to {counted(len(corpus), 'document')}", corpus)
    return model, figure


def _perplexity(model: Any, counts: Any) -> Figure:
    words = WordModel(model.components_, model.word_counts_ / model.word_counts_.sum(), model.transform)
    return report.perplexity(words, counts, "topic")
