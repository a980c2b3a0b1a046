"""A topic model whose topics can be named, merged, dropped and split."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from cotopic import analysis
from cotopic._curated import N_WORDS, Curated, Split
from cotopic._inputs import reusable
from cotopic._lda import LDA
from cotopic._plots import TopicPlots
from cotopic._stm import STM, group_topics
from cotopic.corpus import Corpus, row_sums
from cotopic.runtime import check_count, saved

_RELEVANCE = 0.6  # the best value in Sievert and Shirley's user study


@saved("CuratedTopics")
class CuratedTopics(TopicPlots, Curated):
    """A topic model as `curate` returns it. Each array has a row or a column for each of `numbers_`.

    Attributes:
        fitted: The model beneath, with its topics as they were fitted.
    """

    _noun = "topic"

    @property
    def components_(self) -> np.ndarray:
        """Topics x words probabilities. A merged topic weighs its parts by their sizes."""
        return self._edited(self._topics())

    @property
    def word_counts_(self) -> np.ndarray:
        return self.fitted.word_counts_

    def transform(self, X: Any, **how: Any) -> np.ndarray:
        """Return each document's proportions, which add up to 1 without the dropped topics.

        A document that is mostly dropped, and has less than a word's worth left, gets zeros. `how`, such as
        `columns`, is for the fitted model.
        """
        X = reusable(X)
        proportions = self.edits_.summed(self._proportions(X, self._splits, **how))
        if not self.edits_.drops:
            return proportions
        left = proportions.sum(axis=1)
        is_gone = (left < 0.5) & (left * row_sums(self.fitted._counts(X)) < 1)
        return proportions / np.where(is_gone, np.inf, left)[:, None]

    def predict(self, X: Any, **how: Any) -> np.ndarray:
        """Return the number of each document's largest topic, or -1 if it has only dropped ones."""
        proportions = self.transform(X, **how)
        return np.where(proportions.any(axis=1), self.numbers_[proportions.argmax(axis=1)], analysis.NOWHERE)

    def partial_fit(self, X: Any, y: Any = None, **how: Any) -> Self:
        """Train the model on more documents. Every edit stays."""
        self.fitted.partial_fit(X := reusable(X), y, **how)
        for place, split in enumerate(self._splits):
            proportions = self._proportions(X, self._splits[:place], columns=how.get("columns"))
            split.model.partial_fit(self._due_to(split.sources, X, proportions))
        return self

    def top_words(self, n: int = 10, *, relevance: float = 1.0, group: Any = None) -> np.ndarray:
        """Return each topic's top words, as `LDA.top_words` does. `group` is for an `STM` with `content`."""
        topics = self.components_ if group is None else self._edited(self._topics_of(group))
        return self.fitted._top_words(n, relevance, topics)

    def coherence(self, X: Any, n: int = 10) -> np.ndarray:
        """Return each topic's NPMI, as `LDA.coherence` does."""
        top = self.fitted._top_columns(check_count(n, "n", minimum=2), 1.0, self.components_)
        return analysis.coherence(self.fitted._counts(X), top)

    def _shares(self, corpus: Corpus) -> analysis.Shares:
        counts, parts = corpus.counts, [*self.edits_.parts]
        table = np.zeros((counts.shape[0], len(self.edits_.assignments)))
        table[:, parts] = analysis.Shares.of_topics(counts, self._topics()[parts], self.word_counts_).table
        shares = analysis.Shares(self.edits_.kept, self.edits_.summed(table))
        return shares.of_what_is_left() if self.edits_.drops else shares

    def _topics(self) -> np.ndarray:
        """Return the words of every topic, fitted or split off, in the order of their numbers."""
        return np.vstack([self.fitted.components_, *(split.model.components_ for split in self._splits)])

    def _topics_of(self, group: Any) -> np.ndarray:
        """Return `_topics` in one category's wording. A subtopic shifts as the topic it came from does."""
        if not isinstance(self.fitted, STM):
            raise ValueError(
                f"group is for an STM with content; this model is a {type(self.fitted).__name__}."
            )
        usual, theirs = self._topics(), group_topics(self.fitted, group)
        for sources, model in self._splits:
            shift = theirs[sources].sum(axis=0) / np.maximum(usual[sources].sum(axis=0), np.finfo("f4").tiny)
            subtopics = model.components_ * shift
            theirs = np.vstack([theirs, subtopics / subtopics.sum(axis=1, keepdims=True)])
        return theirs

    def _edited(self, topics: np.ndarray) -> np.ndarray:
        """Return the rows of `topics` after the merges and drops: one for each of `numbers_`."""
        edits = self.edits_
        if not edits.merges:
            return topics[edits.kept]
        sizes = np.zeros(len(topics))
        sizes[[*edits.parts]] = analysis.topic_sizes(self._topics()[[*edits.parts]], self.word_counts_)
        merged = edits.summed(topics.T * sizes).T
        return (merged / merged.sum(axis=1, keepdims=True)).astype(topics.dtype)

    def _proportions(self, X: Any, splits: list[Split], **how: Any) -> np.ndarray:
        """Return each document's proportions of the fitted topics and of the subtopics of `splits`."""
        proportions = np.asarray(self.fitted.transform(X, **how))
        for split in splits:
            subtopics = np.asarray(split.model.transform(self._due_to(split.sources, X, proportions)))
            proportions = split.divided(proportions, subtopics)
        return proportions

    def _due_to(self, sources: list[int], X: Any, proportions: np.ndarray) -> sparse.csr_array:
        """Return the expected counts of the words that the topics `sources` explain."""
        topics = self._topics()[: proportions.shape[1]]
        return analysis.counts_due_to(sources, self.fitted._counts(X), proportions, topics)

    def _fit_split(self, sources: list[int], X: Any, n: int, **how: Any) -> LDA:
        counts = self._due_to(sources, X, self._proportions(X, self._splits, **how))
        if len(rows := np.flatnonzero(row_sums(counts) >= 1)) < n:
            raise ValueError(f"{len(rows)} document(s) of X have this topic: too few to split it in {n}.")
        return LDA(n, random_state=self.fitted.random_state).fit(counts[rows])

    def _words(self) -> list[list[str]]:
        return self.fitted._top_words(N_WORDS, _RELEVANCE, self._topics()).astype(str).tolist()

    def _words_and_examples(self, X: Any, n: int, **how: Any) -> list[tuple[list[str], np.ndarray]]:
        words = self.top_words(N_WORDS, relevance=_RELEVANCE).astype(str).tolist()
        return list(zip(words, np.argsort(-self.transform(X, **how).T, kind="stable")[:, :n], strict=True))
