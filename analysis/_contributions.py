"""A supervised model's linear predictor, split among each document's topics and words."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from cotopic.corpus import blocks, column_sums, stack


class Contributions(NamedTuple):
    """The parts of each document's linear predictor: `baseline`, plus its row of `topics` and of `words`.

    Attributes:
        baseline: The linear predictor of a document with the corpus's mean proportions, and no words.
        topics: Documents x topics.
        words: Documents x words, sparse.
    """

    baseline: np.ndarray
    topics: np.ndarray
    words: sparse.csr_array

    @classmethod
    def of(
        cls,
        proportions: np.ndarray,
        usual: np.ndarray,
        weights: np.ndarray,
        words: sparse.csr_array,
        word_weights: np.ndarray,
        outputs: np.ndarray,
    ) -> Self:
        """Return the contributions to one of each document's outputs, which `outputs` numbers.

        `usual` is the corpus's mean proportions. Both tables of weights have a column for each output.
        """
        baselines, of_cells = usual @ weights, np.repeat(outputs, np.diff(words.indptr))
        by_word = _with_values(words, words.data * word_weights[words.indices, of_cells])
        return cls(baselines[outputs], proportions * (weights - baselines).T[outputs], by_word)

    def largest(self, n: int) -> Iterator[tuple[dict[int, float], dict[int, float]]]:
        """Yield, for each document, its `n` topics and `n` words with the largest absolute contributions."""

        def top(columns: np.ndarray, values: np.ndarray) -> dict[int, float]:
            return {int(columns[i]): float(values[i]) for i in np.argsort(-np.abs(values))[:n] if values[i]}

        words = self.words
        for topics, start, stop in zip(self.topics, words.indptr[:-1], words.indptr[1:], strict=True):
            yield top(np.arange(len(topics)), topics), top(words.indices[start:stop], words.data[start:stop])


def idf(counts: sparse.csr_array) -> np.ndarray:
    """Return each word's smoothed inverse document frequency, as scikit-learn defines it."""
    return 1 + np.log((1 + counts.shape[0]) / (1 + column_sums(counts, binary=True)))


def tf_idf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Return the words as `lexical_slda` weighs them: log counts times `idf`, in rows of unit length."""
    weighted = (_with_values(block, np.log1p(block.data) * idf[block.indices]) for block in blocks(counts))
    return stack(map(normalize, weighted))


def _with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(
        (values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape, copy=True
    )
