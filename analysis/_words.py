"""The words that describe a topic or a cluster, and whether they belong together."""

import numpy as np
from scipy import sparse

from cotopic.corpus import blocks


def relevant_words(
    weights: np.ndarray, frequencies: np.ndarray, relevance: float, n: int, *, among: np.ndarray | None = None
) -> np.ndarray:
    """Return the columns of a group's `n` top words, by Sievert and Shirley's relevance.

    A `relevance` of 1 ranks by weight, and 0 by the ratio of weight to frequency. `among` marks the
    candidates. Without it, `weights` are taken as counts, and a word with only a prior's fraction of one is
    left out.
    """
    columns = np.flatnonzero(weights > min(1, weights.max(initial=0)) / 4 if among is None else among)
    scores = weights[columns] / frequencies[columns] ** (1 - relevance)
    return columns[np.lexsort((-weights[columns], -scores))[:n]]


def coherence(counts: sparse.csr_array, top_words: np.ndarray) -> np.ndarray:
    """Return each topic's mean normalised pointwise mutual information (NPMI) between its top words.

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
