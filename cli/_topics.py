"""`cotopic topics`."""

from typing import Any

import numpy as np

import cotopic
from cotopic._topic_model import unused_topics
from cotopic.cli._console import working
from cotopic.cli._job import Job
from cotopic.cli._sheets import rounded
from cotopic.report import Figure, Findings, Grouping, Report, _quality, counted


def run(job: Job) -> None:
    corpus, model, labels = job.corpus, job.model, job.labels_for()
    if model is None:
        model, held_out = _fit(job)
    else:
        held_out = _quality.topic_perplexity(model, corpus.counts)
    with working("Finding each document's topics"):
        proportions = model.transform(corpus)
    topics = Grouping.of_topics(corpus, model, proportions)
    if unused := len(unused_topics(corpus, proportions)):
        job.warn(
            f"No document is mainly about {counted(unused, 'topic')}: fewer would describe these documents."
        )

    findings = Findings([held_out]) + _quality.coherence(model, topics)
    findings += _quality.agreement(topics, labels) + _quality.convergence(model)
    columns = {"topic": topics.members, "share": rounded(topics.strengths)}
    columns |= {
        f"topic_{name}": rounded(shares) for name, shares in zip(topics.names, proportions.T, strict=True)
    }
    job.finish(
        model, columns, Report(f"{counted(len(topics.names), 'topic')} in {job.name}", findings, [topics])
    )


def _fit(job: Job) -> tuple[Any, Figure]:
    def fit(step: str, documents: Any) -> Any:
        return job.fit(step, cotopic.LDA(job.args.k, random_state=job.seed), documents)

    corpus, topics = job.corpus, counted(job.args.k, "topic")
    held = _quality.hold_out(job.rows_with_words, job.args.hold_out, job.seed)
    figure = _quality.not_measured("Held-out perplexity", job.args.hold_out)
    if len(held):
        rest = corpus[np.delete(np.arange(len(corpus)), held)]
        model = fit(f"Fitting {topics} with {len(held):,} documents held out", rest)
        figure = _quality.topic_perplexity(model, corpus.counts[held])
    if _quality.is_worth_refitting(held, len(corpus)):
        model = fit(f"Fitting {topics} to {counted(len(corpus), 'document')}", corpus)
    return model, figure
