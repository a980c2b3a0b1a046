"""`cotopic topics`."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cotopic
from cotopic import models, report
from cotopic.analysis import Count, WordModel, unused_topics
from cotopic.cli import _groups
from cotopic.cli._console import working
from cotopic.cli._job import Job, is_worth_refitting
from cotopic.cli._keywords import Keywords
from cotopic.cli._novel import novel_themes
from cotopic.cli._tables import rounded
from cotopic.corpus import Corpus, with_vectors
from cotopic.labelling import has_informative_vectors
from cotopic.report import Figure, Findings, Grouping, counted


def run(job: Job) -> None:
    corpus, labels = job.corpus, job.labels_for()
    keywords = _keywords(job)
    model, checks, tried = _model(job, keywords)
    curated = job.curating.curated(model)
    if keywords:
        curated.rename(keywords.names)
    with working("Finding each document's topics"):
        proportions = curated.transform(corpus, columns=job.covariates)
    topics = Grouping.of_topics(corpus, curated, proportions)
    topics = _groups.named(
        replace(topics, members=np.where(topics.strengths > 0, topics.members, -1)), curated
    )
    if unused := len(unused_topics(topics.sizes, proportions)):
        job.warn(
            f"No document is mainly about {counted(unused, 'topic')}: fewer would describe these documents."
        )

    findings = report.count_choice(tried) if tried else Findings()
    findings += _groups.of_the_fit(checks, curated) + report.coherence(curated, topics)
    findings += report.label_agreement(topics, labels) + report.convergence(curated.fitted)
    columns = {"share": rounded(topics.strengths)}
    columns |= {
        f"topic_{name}": rounded(shares) for name, shares in zip(topics.names, proportions.T, strict=True)
    }
    notes = {"checks": checks, "tried": tried}
    _groups.finish(job, curated, topics, novel_themes(job), columns, findings, notes)


def _keywords(job: Job) -> Keywords | None:
    """Those of a new fit."""
    if (file := job.args.keywords) is None or job.curating.goes_on:
        return None
    keywords = Keywords.read(file, job.args.encoding, job.corpus)
    if job.args.k != "auto" and len(keywords.lists) > job.args.k:
        raise ValueError(f"{file.name!r} has lines for {len(keywords.lists)} topics, but -k is {job.args.k}.")
    return keywords


def _program(corpus: Corpus, keywords: Keywords | None) -> Callable[..., Any] | None:
    """None for plain LDA."""
    if keywords is None:
        return None if corpus.vectors is None else models.vector_lda
    words = partial(models.keyatm, keywords=keywords.lists, vocabulary=corpus.vocabulary)
    return words if corpus.vectors is None else partial(models.vector_lda, words=words)


def _model(job: Job, keywords: Keywords | None) -> tuple[Any, list[Figure], list[Count]]:
    """With what was measured on held-out documents, and the counts that -k auto tried."""
    if job.args.model:
        figure = _perplexity(job.model, job.corpus.counts)
        meaning = figure.meaning + "; from the words alone" * bool(job.covariates)
        return job.saved, [figure._replace(meaning=meaning)], []
    if job.curating.goes_on:
        notes = job.curating.notes
        return job.saved, list(map(Figure._make, notes["checks"])), list(map(Count._make, notes["tried"]))
    rng = np.random.default_rng(job.seed)
    if job.corpus.vectors is not None and not has_informative_vectors(rng, job.corpus):
        job.warn("The vectors say little about the documents, so the topics come from the words alone.")
        job.corpus = with_vectors(job.corpus, None)
    tried: list[Count] = []
    if job.args.k == "auto":
        with working("Choosing the number of topics"), warnings.catch_warnings(action="ignore"):
            tried = cotopic.selection.choose(cotopic.LDA(random_state=job.seed), job.corpus)
    k = max(tried[0].n_components, len(keywords.lists) if keywords else 1) if tried else job.args.k
    model, held_out = _fit(job, k, _program(job.corpus, keywords))
    return model, [held_out], tried


def _fit(job: Job, k: int, program: Callable[..., Any] | None) -> tuple[Any, Figure]:
    def fit(step: str, documents: Any) -> Any:
        return job.fit(step, cotopic.LDA(k, model=program, random_state=job.seed), documents)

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
