"""Which row of the program's topics each starting topic goes in.

A program can tell its rows apart by labels or keywords, or by expecting one to be larger, steadier or flatter
than another. No step or sweep exchanges two whole topics, so a background that starts in an ordinary topic's
row stays there. The topics therefore start in the order that is likeliest under the program's prior.
"""

import math

import numpy as np
from jaxtyping import Float
from scipy import sparse, special
from scipy.optimize import linear_sum_assignment

from cotopic.inference._expectation import Expectation, normalised

# Updates of a document's weights on the starting topics. With 30, no more planted topics find their rows.
_UPDATES = 10
# Added to each count of tokens, so that a topic's missing word or document has a logarithm.
_PSEUDO_COUNT = 0.1
# Cells of counts times topics that are updated together, which bounds the memory.
_AT_ONCE = 2**23


def log_priors(
    counts: sparse.csr_array, found: Float[np.ndarray, "found words"], expected: Expectation
) -> Float[np.ndarray, "found topics"]:
    """Return the log prior of each found topic in each row, less a constant for the topic.

    Each weight and each word is taken to have a Gamma prior with the program's mean. Its dispersion is the
    program's, plus that of counting tokens. The candidate that allows the likeliest order is used.
    """
    if expected.is_exchangeable or not len(found):
        return np.zeros((len(found), len(expected.topics)))
    weights, topics = (normalised(tokens.astype(float) + _PSEUDO_COUNT) for tokens in _tokens(counts, found))
    n_tokens, (n_documents, n_topics) = float(counts.sum()), expected.weights.shape

    rates = 1 / (expected.topics_dispersion.astype(float) + n_topics / n_tokens)
    of_words = np.log(topics) @ (rates * expected.topics).T - topics @ rates.T
    of_words -= of_words.mean(axis=0)  # in place of the normalisers, which no candidate changes
    logs, sizes = np.log(weights).T @ expected.weights, expected.weights.mean(axis=0, dtype=float) + 1e-30

    def scored(means: np.ndarray, dispersions: np.ndarray, log_prior: float) -> tuple[float, np.ndarray]:
        rates = 1 / (dispersions + n_documents / n_tokens)
        shapes = rates * means / expected.candidates.means[0]  # for each unit of `expected.weights`
        normalisers = sizes * shapes * np.log(rates) - special.gammaln(sizes * shapes)
        scores = of_words + logs * shapes - weights.sum(axis=0)[:, None] * rates + n_documents * normalisers
        if not np.isfinite(scores.sum() + log_prior):  # The program is not defined at this candidate.
            return -np.inf, of_words
        return log_prior + scores[linear_sum_assignment(scores, maximize=True)].sum(), scores

    return max(map(scored, *expected.candidates), key=lambda each: each[0])[1]


def _tokens(counts: sparse.csr_array, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the docs x topics and the topics x words counts of tokens, by EM on the documents' weights."""
    # A tenth of the corpus's frequencies gives every token a topic.
    by_word = np.ascontiguousarray((0.9 * topics + 0.1 * normalised(counts.sum(axis=0))).T, np.float32)
    of_documents, of_words = [], np.zeros_like(by_word)
    n_rows = math.ceil(_AT_ONCE * counts.shape[0] / (counts.nnz * len(topics)))
    for first in range(0, counts.shape[0], n_rows):
        some = counts[first : first + n_rows]
        ratios, cells = some.astype(np.float32), by_word[some.indices]
        tokens = np.ones((some.shape[0], len(topics)), np.float32)
        for _ in range(_UPDATES):
            weights = normalised(tokens)
            probabilities = np.einsum("ck,ck->c", weights.repeat(np.diff(some.indptr), axis=0), cells)
            ratios.data[:] = some.data / (probabilities + 1e-30)
            tokens = weights * (ratios @ by_word)
        of_documents.append(tokens)
        of_words += by_word * (ratios.T @ weights)
    return np.vstack(of_documents), of_words.T
