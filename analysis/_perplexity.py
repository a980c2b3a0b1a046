"""How well topics or clusters predict held-out words."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.corpus import blocks, halves, spans, stack

_CELLS = 1 << 22  # of a non-zeros x topics block, which is then 16 MB
# The weight of the corpus's word frequencies in a cluster's, so that no held-out word is impossible.
_BACKGROUND = 0.3


class WordModel(NamedTuple):
    """The corpus's word frequencies, and the log probability of documents' unseen tokens given the seen."""

    frequencies: np.ndarray
    log_likelihood: Callable[[sparse.csr_array, sparse.csr_array], float]

    @classmethod
    def of_topics(cls, model: Any) -> Self:
        """Return the model of a fitted topic model, whose own program scores the tokens."""
        frequencies = model.word_counts_ / model.word_counts_.sum()
        return cls(frequencies, lambda seen, unseen: model.posterior_.log_likelihood(seen, unseen).sum())

    @classmethod
    def of_mixture(
        cls, words: np.ndarray, frequencies: np.ndarray, mix: Callable[[sparse.csr_array], np.ndarray]
    ) -> Self:
        """Return the model that mixes the rows of `words` in the proportions that `mix` gives."""
        return cls(frequencies, lambda seen, unseen: unseen.data @ np.log(mixture(unseen, mix(seen), words)))

    @classmethod
    def of_clusters(cls, table: np.ndarray, assign: Callable[[sparse.csr_array], np.ndarray]) -> Self:
        """Return the model of a clusters x words table, in which `assign` gives each document's cluster."""
        frequencies, lengths = table.sum(axis=0) / table.sum(), table.sum(axis=1, keepdims=True)
        mixes = np.column_stack([(1 - _BACKGROUND) * np.eye(len(table)), np.full(len(table), _BACKGROUND)])
        words = np.vstack([table / np.where(lengths > 0, lengths, 1), frequencies])
        return cls.of_mixture(words, frequencies, lambda seen: mixes[assign(seen)])

    def without_groups(self) -> Self:
        """Return the baseline model, which predicts the corpus's frequencies for every document."""
        frequencies = self.frequencies
        return self.of_mixture(frequencies[None], frequencies, lambda seen: np.ones((seen.shape[0], 1)))

    def perplexity(self, counts: sparse.csr_array) -> float:
        """Return the held-out perplexity. Every model gets the same random halves of `counts`."""
        rng = np.random.default_rng(0)
        return held_out_perplexity(rng, counts, lambda seen, unseen, rows: self.log_likelihood(seen, unseen))


def completion_perplexity(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    topic_words: np.ndarray,
    proportions_of: Callable[[sparse.csr_array, slice], np.ndarray],
) -> float:
    """Return the `held_out_perplexity` of a mixture of topics.

    `proportions_of` is called with the seen halves of some documents, and the slice of their rows.
    """

    def log_likelihood(seen: sparse.csr_array, unseen: sparse.csr_array, rows: slice) -> float:
        return unseen.data @ np.log(mixture(unseen, proportions_of(seen, rows), topic_words))

    return held_out_perplexity(rng, counts, log_likelihood)


def held_out_perplexity(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    log_likelihood: Callable[[sparse.csr_array, sparse.csr_array, slice], float],
) -> float:
    """Return the perplexity of a random half of each document's tokens, given the other half."""
    nats = tokens = 0.0
    for span, block in zip(spans(counts.indptr), blocks(counts), strict=True):
        seen, unseen = halves(rng, block)
        if unseen.nnz:
            nats -= log_likelihood(seen, unseen, slice(*span))
            tokens += unseen.data.sum(dtype=np.float64)
    if not tokens:
        raise ValueError("Perplexity needs words to hold out, but these documents have too few known words.")
    return float(np.exp(nats / tokens))


def known_words(counts: sparse.csr_array, frequencies: np.ndarray) -> sparse.csr_array:
    """Return the counts with zeros for the words whose frequency is zero."""
    return stack(block.multiply(frequencies > 0).tocsr() for block in blocks(counts))


def mixture(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """Return `proportions @ topic_words` at the non-zeros of `counts`."""
    rows, by_word = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), topic_words.T.copy()
    pieces = np.array_split(np.arange(counts.nnz), 1 + counts.nnz * len(topic_words) // _CELLS)
    parts = [np.einsum("ct,ct->c", proportions[rows[at]], by_word[counts.indices[at]]) for at in pieces]
    return np.concatenate(parts).astype(np.float64)
