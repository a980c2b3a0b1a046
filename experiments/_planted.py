"""Corpora of any size whose topics are known."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from cotopic.corpus import stack

SEED = 20
LENGTH = 100  # tokens in a document
_BLOCK = 20_000


def planted_topics(n_topics: int, n_words: int) -> np.ndarray:
    """Return topics that each bend Zipf's law in their own way."""
    frequencies = 1 / (np.arange(n_words) + 30)
    return np.random.default_rng(SEED).dirichlet(0.05 * n_words * frequencies / frequencies.sum(), n_topics)


def synthetic(n_documents: int, topic_words: np.ndarray, seed: int, lead: float = 0.0) -> sparse.csr_array:
    """Return documents drawn from LDA with a prior of 0.1.

    The topics take turns to lead: document `d` adds `lead` to the prior of topic `d % n_topics`.
    """
    (n_topics, n_words), rng = topic_words.shape, np.random.default_rng([SEED, seed])

    def drawn() -> Iterator[sparse.csr_array]:
        for start in range(0, n_documents, _BLOCK):
            size = min(_BLOCK, n_documents - start)
            weights = rng.gamma(0.1 + lead * np.eye(n_topics)[(start + np.arange(size)) % n_topics]) + 1e-30
            shares = rng.multinomial(LENGTH, weights / weights.sum(axis=1, keepdims=True)).T
            rows = np.concatenate([np.repeat(np.arange(size), of_topic) for of_topic in shares])
            words = [
                rng.choice(n_words, n, p=p) for n, p in zip(shares.sum(axis=1), topic_words, strict=True)
            ]
            yield sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(words))), (size, n_words))

    return stack(drawn())
