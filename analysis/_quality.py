"""How good topics are: perplexity on held-out words, and the coherence of their top words."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from cotopic.corpus import blocks, halves, spans, stack

_CELLS = 1 << 22  # of a non-zeros x topics block


def completion_perplexity(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    topic_words: np.ndarray,
    proportions_of: Callable[[sparse.csr_array, slice], np.ndarray],
) -> float:
    """Infer each document's proportions from a random half of its tokens, and score the other half.

    `proportions_of` is given some rows' halves, and which rows they are.
    """
    nats = tokens = 0.0
    for span, block in zip(spans(counts.indptr), blocks(counts), strict=True):
        seen, unseen = halves(rng, block)
        if unseen.nnz:
            nats -= unseen.data @ np.log(mixture(unseen, proportions_of(seen, slice(*span)), topic_words))
            tokens += unseen.data.sum(dtype=np.float64)
    if not tokens:
        raise ValueError("Perplexity needs words to hold out, but these documents have too few known words.")
    return float(np.exp(nats / tokens))


def known_words(counts: sparse.csr_array, frequencies: np.ndarray) -> sparse.csr_array:
    """Without the words whose frequency is zero. The columns stay."""
    return stack(block.multiply(frequencies > 0).tocsr() for block in blocks(counts))


def mixture(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """`proportions @ topic_words` at the non-zeros of `counts`."""
    rows, by_word = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), topic_words.T.copy()
    pieces = np.array_split(np.arange(counts.nnz), 1 + counts.nnz * len(topic_words) // _CELLS)
    parts = [np.einsum("ct,ct->c", proportions[rows[at]], by_word[counts.indices[at]]) for at in pieces]
    return np.concatenate(parts).astype(np.float64)


def coherence(counts: sparse.csr_array, top_words: np.ndarray) -> np.ndarray:
    """Each topic's mean normalised pointwise mutual information (NPMI) between its top words.

    Words co-occur when they share a document of `counts`. A pair that never does scores -1, independent words
    score 0, and words that only occur together score 1. `top_words` is topics x column numbers.
    """
    tables = np.zeros((*top_words.shape, top_words.shape[1]))
    for block in blocks(counts):
        present = sparse.csc_array(block > 0, dtype=np.float64)
        tables += [(present[:, words].T @ present[:, words]).toarray() for words in top_words]
    together, (first, second) = tables / counts.shape[0], np.triu_indices(top_words.shape[1], 1)
    joint, independent = together[:, first, second], together[:, first, first] * together[:, second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(joint / independent) / -np.log(joint)
    return np.select([joint == 0, joint == 1], [-1.0, 1.0], scores).mean(axis=1)
