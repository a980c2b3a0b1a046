"""How good topics are: perplexity on held-out words, and the coherence of their top words."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

_CELLS = 1 << 22  # of a non-zeros x topics block


def completion_perplexity(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    topic_words: np.ndarray,
    proportions_of: Callable[[sparse.csr_array], np.ndarray],
) -> float:
    """Infer each document's proportions from a random half of its tokens, and score the other half."""
    seen, unseen = halves(rng, counts)
    if unseen.sum() == 0:
        raise ValueError("Perplexity needs words to hold out, but these documents have too few known words.")
    log_probabilities = np.log(mixture(unseen, proportions_of(seen), topic_words))
    return float(np.exp(-(unseen.data @ log_probabilities) / unseen.data.sum(dtype=np.float64)))


def halves(rng: np.random.Generator, counts: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Each token goes to one half or the other. The fraction of a real weight goes as one token."""
    fraction, whole = np.modf(counts.data)
    first = rng.binomial(whole.astype(np.int64), 0.5) + fraction * rng.integers(2, size=len(whole))
    parts = counts.copy(), counts.copy()
    parts[0].data, parts[1].data = first.astype(counts.dtype), counts.data - first.astype(counts.dtype)
    for part in parts:
        part.eliminate_zeros()
    return parts


def mixture(counts: sparse.csr_array, proportions: np.ndarray, topic_words: np.ndarray) -> np.ndarray:
    """`proportions @ topic_words` at the non-zeros of `counts`."""
    rows, by_word = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), topic_words.T.copy()
    blocks = np.array_split(np.arange(counts.nnz), 1 + counts.nnz * len(topic_words) // _CELLS)
    parts = [np.einsum("ct,ct->c", proportions[rows[b]], by_word[counts.indices[b]]) for b in blocks]
    return np.concatenate(parts).astype(np.float64)


def coherence(counts: sparse.csr_array, top_words: np.ndarray) -> np.ndarray:
    """Each topic's mean normalised pointwise mutual information (NPMI) between its top words.

    Words co-occur when they share a document of `counts`. A pair that never does scores -1, independent words
    score 0, and words that only occur together score 1. `top_words` is topics x column numbers.
    """
    present = sparse.csc_array(counts > 0, dtype=np.float64)
    pairs = np.triu_indices(top_words.shape[1], 1)

    def npmi(words: np.ndarray) -> float:
        together = (present[:, words].T @ present[:, words]).toarray() / counts.shape[0]
        joint, independent = together[pairs], np.outer(together.diagonal(), together.diagonal())[pairs]
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.log(joint / independent) / -np.log(joint)
        return np.select([joint == 0, joint == 1], [-1.0, 1.0], scores).mean()

    return np.array([npmi(words) for words in top_words])
