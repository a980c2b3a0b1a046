"""The workflow `topics`: fit a topic model, check it on held-out documents, and describe its topics."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cotopic
from cotopic import models, report
from cotopic.analysis import Count, Shares, WordModel, unused_topics
from cotopic.corpus import Corpus, with_vectors
from cotopic.report import Figure, Findings, Grouping, counted
from cotopic.runtime import warn
from cotopic.workflows._groups import GroupsResult, noted_checks
from cotopic.workflows._interface import bare, working
from cotopic.workflows._keywords import Keywords
from cotopic.workflows._run import Run, is_worth_refitting
from cotopic.workflows._tables import Columns, rounded


class Topics(GroupsResult):
    def __init__(self, run: Run, model: Any, checks: Sequence[Figure], tried: Sequence[Count] = ()) -> None:
        super().__init__(run, model, checks)
        self._tried = tried

    def plot_counts(self, *, ax: Any = None) -> Any:
        if not self._tried:
            raise ValueError('No counts of topics were compared. To compare some, pass k="auto".')
        return report.plot_counts(self._tried, ax=ax)

    def _sort(self) -> tuple[Grouping, Columns]:
        with working("Finding each document's topics"):
            proportions = self._curated.transform(self.corpus, columns=self._run.covariates)
        topics = Grouping.of_topics(self.corpus, self._curated, proportions)
        if unused := len(unused_topics(topics.sizes, proportions)):
            warn(f"No document is mainly about {counted(unused, 'topic')}: fewer would describe them.")
        pairs = zip(self._curated.numbers_, proportions.T, strict=True)
        columns = {"share": rounded(topics.strengths)} | {
            f"topic_{n}": rounded(shares) for n, shares in pairs
        }
        return topics, columns

    def _findings(self, grouping: Grouping) -> Findings:
        findings = report.count_choice(self._tried) if self._tried else Findings()
        findings += self._of_the_fit() + report.coherence(self._curated, grouping)
        return (
            findings
            + report.label_agreement(grouping, self._run.known_labels)
            + report.convergence(self._curated.fitted)
        )

    def _shares(self, members: np.ndarray) -> Shares:
        return cotopic.shares_of(self.model, self.corpus)

    def _notes(self) -> dict[str, Any]:
        return super()._notes() | {"tried": self._tried}


def result_of(run: Run) -> Topics:
    if run.saved is None:
        return _fitted(run)
    if run.applied is None:
        return Topics(
            run, run.saved.model, noted_checks(run), list(map(Count._make, run.saved.notes["tried"]))
        )
    figure = _perplexity(run.saved.fitted, run.corpus.counts[run.sample()])
    meaning = figure.meaning + "; from the words alone" * bool(run.covariates)
    return Topics(run, run.saved.model, [figure._replace(meaning=meaning)])


def _fitted(run: Run) -> Topics:
    options, tried = run.options, list[Count]()
    keywords = Keywords([], {})
    if options.keywords is not None:
        keywords = Keywords.read(options.keywords, options.encoding, run.corpus)
    if options.k != "auto" and len(keywords.lists) > options.k:
        source = repr(options.keywords.name) if isinstance(options.keywords, Path) else "keywords"
        raise ValueError(
            f"{source} has lines for {len(keywords.lists)} topics, but {bare('k')} is {options.k}."
        )
    if options.k == "auto":
        with working("Choosing the number of topics"), warnings.catch_warnings(action="ignore"):
            tried = cotopic.selection.choose(cotopic.LDA(random_state=options.seed), run.corpus)
    k = max(tried[0].n_components, len(keywords.lists)) if tried else options.k
    model, held_out = _fit(run, k, _program(run.corpus, keywords))
    if (columns := cotopic.fitted_columns(model)) is not None and columns.vectors is None:
        run.corpus = with_vectors(run.corpus, None)  # The model left them out, so the folder keeps no copy.
    return Topics(run, model, [held_out], tried).rename(keywords.names)


def _program(corpus: Corpus, keywords: Keywords) -> Callable[..., Any] | None:
    """Return the program that reads the keywords and the vectors, or None for plain LDA."""
    if not keywords.lists:
        return None if corpus.vectors is None else models.vector_lda
    words = partial(models.keyatm, keywords=keywords.lists, vocabulary=corpus.vocabulary)
    return words if corpus.vectors is None else partial(models.vector_lda, words=words)


def _fit(run: Run, k: int, program: Callable[..., Any] | None) -> tuple[Any, Figure]:
    """Return the model and its held-out perplexity, which comes from a first fit on fewer documents."""

    def fit(step: str, documents: Any) -> Any:
        model = cotopic.LDA(
            k, model=program, max_sweeps=run.options.max_sweeps, random_state=run.options.seed
        )
        return run.fit(step, model, documents)

    corpus, topics = run.corpus, counted(k, "topic")
    held = run.hold_out()
    figure = run.not_measured("Held-out perplexity")
    if len(held):
        rest = corpus[np.delete(np.arange(len(corpus)), held)]
        model = fit(f"Fitting {topics} with {len(held):,} documents held out", rest)
        figure = _perplexity(model, corpus.counts[held])
    if is_worth_refitting(held, len(corpus)):
        model = fit(f"Fitting {topics} to {counted(len(corpus), 'document')}", corpus)
    return model, figure


def _perplexity(model: Any, counts: Any) -> Figure:
    return report.perplexity(WordModel.of_topics(model), counts, "topic")
