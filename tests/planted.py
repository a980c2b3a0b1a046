"""Corpora that are drawn from known topics."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

N_TOPICS, N_WORDS = 4, 120


class Planted(NamedTuple):
    counts: sparse.csr_array
    proportions: np.ndarray
    topic_words: np.ndarray

    def order(self, found):
        """For each planted topic, the found one that is most like it."""
        return linear_sum_assignment(cosines(self.topic_words, found), maximize=True)[1]

    def worst_cosine(self, found):
        return cosines(self.topic_words, found[self.order(found)]).diagonal().min()


def planted(n_documents=600, prior=0.3, length=80, seed=0, n_words=N_WORDS):
    """The topics are always the same. The defaults give one shape of batch, so fits share their code."""
    topic_words = np.random.default_rng(0).dirichlet(np.full(n_words, 0.2), N_TOPICS)
    rng = np.random.default_rng([1, seed])
    proportions = rng.dirichlet(np.ones(N_TOPICS) * prior, n_documents)
    return Planted(
        sparse.csr_array(rng.multinomial(length, proportions @ topic_words)), proportions, topic_words
    )


def cosines(a, b):
    return (a @ b.T) / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
