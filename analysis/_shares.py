"""What effects are measured on: how much of each topic, cluster or class each document has."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.corpus import blocks, indicator, unlabelled


class Shares(NamedTuple):
    """Each document's share of each topic, cluster or class, or NaN where it has no result."""

    names: list[Any]
    table: np.ndarray  # documents x names
    are_quantities: bool = False  # one prediction for each document, and no shares
    noun: str | None = None  # "topic" or "cluster", if `names` are their numbers
    titles: list[str] | None = None  # what a person calls each of those

    @classmethod
    def of_labels(cls, labels: np.ndarray, *, are_quantities: bool = False) -> Self:
        if are_quantities:
            return cls(["prediction"], labels.astype(float).reshape(len(labels), 1), True)
        if any(isinstance(label, list) for label in labels[:1]):  # A document may have several.
            every = sorted({name for label in labels for name in label})
            return cls(every, np.array([[name in label for name in every] for label in labels], float))
        has_label = ~unlabelled(labels)
        names, members = np.unique(np.asarray(labels)[has_label], return_inverse=True)
        table = np.full((len(labels), len(names)), np.nan)
        table[has_label] = indicator(members).toarray()
        return cls(names.tolist(), table)

    @classmethod
    def of_topics(cls, counts: sparse.csr_array, topic_words: np.ndarray, word_counts: np.ndarray) -> Self:
        """Return unbiased estimates of the topics' proportions. They are noisy, and may be negative.

        Posterior means would not do. A shared prior pulls every group towards the others, so effects shrink;
        a prior that reads a covariate writes its chance differences into every row, so intervals are too
        narrow. Here the uncertainty of each row is plain noise, which a regression's residuals hold.
        """
        scores = _word_scores(topic_words, word_counts)
        totals = np.concatenate([block @ scores for block in blocks(counts)])
        lengths = totals.sum(axis=1, keepdims=True)  # Each known word's scores add up to 1.
        return cls(
            list(range(len(topic_words))), totals / np.where(lengths > 0, lengths, np.nan), noun="topic"
        )

    def keys(self, n_rows: int) -> dict[str, list[Any]]:
        """Return the columns of numbers and names, for a table that has `n_rows` for each topic or class."""
        columns = {self.noun or "name": self.names} | ({"name": self.titles} if self.titles else {})
        return {name: [cell for cell in cells for _ in range(n_rows)] for name, cells in columns.items()}

    def of_what_is_left(self) -> Self:
        """Return the shares of what remains after some were dropped, linearised about the average document.

        A row's own ratio would be biased, and might divide by zero.
        """
        left = self.table.sum(axis=1, keepdims=True)
        average = np.nanmean(self.table, axis=0) / np.nanmean(left)
        return self._replace(table=average + (self.table - average * left) / np.nanmean(left))


def topic_sizes(topic_words: np.ndarray, word_counts: np.ndarray) -> np.ndarray:
    """Return how many of the fit's tokens each topic explains, and at least one."""
    return np.maximum(word_counts @ _word_scores(topic_words, word_counts), 1)


def _word_scores(topic_words: np.ndarray, word_counts: np.ndarray) -> np.ndarray:
    """Return words x topics scores, whose mean over a topic's words is 1 for it and 0 for the others.

    Of all such scores these vary least over the corpus's words. A word that the fit never saw scores 0.
    """
    topics = topic_words.astype(np.float64) * (word_counts > 0)
    topics /= topics.sum(axis=1, keepdims=True)
    shares, tiny = np.full(len(topics), 1 / len(topics)), np.finfo(np.float32).tiny
    for _ in range(20):  # EM for the whole corpus's shares. Any shares would give unbiased scores.
        shares *= topics @ (word_counts / (shares @ topics + tiny)) / word_counts.sum()
    roots = np.sqrt(shares + 1e-3 / len(shares))[:, None]  # The floor is for a topic that nobody uses.
    ratios = roots * topics / ((roots**2 * topics).sum(axis=0) + tiny)
    # So scaled, the eigenvalues lie between 0 and 1, and only copies of one topic give a 0. They share alike.
    return ratios.T @ np.linalg.pinv(ratios @ (roots * topics).T, rcond=1e-8, hermitian=True) * roots.T
