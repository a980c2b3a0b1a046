"""Copying the representatives' predictions to their clusters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cotopic.clustered._representatives import Clusters, ranks, shares
from cotopic.runtime import saved

_TIE = 1e-9  # far below any representative's weight, so that centrality only breaks ties in a vote


def predict_by_cluster(
    clusters: Clusters, predict: Callable[[np.ndarray], ArrayLike], *, vote: bool = False
) -> np.ndarray:
    """Return for each document the prediction of its cluster's representatives (lines 18 to 22).

    `predict` is called once, with the representatives' rows, sorted and without repeats. Several numbers, or
    rows of numbers, are averaged. Text is put to the vote, and so are numbers if `vote` says that they are
    classes; a tie goes to the most central representative.
    """
    rows = np.unique(clusters.weights.indices)
    answers = np.asarray(predict(rows))
    if answers.shape[:1] != rows.shape:
        raise ValueError(f"predict was asked about {len(rows)} rows, but returned shape {answers.shape}.")
    vote = vote or answers.dtype.kind not in "iuf"
    return _pool(clusters.weights[:, rows], answers, clusters.centrality[rows], vote)[clusters.labels]


def pool_answers(
    clusters: Clusters, rows: np.ndarray, answers: np.ndarray, *, weighted: bool, vote: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the clusters that contain any of `rows`, and the pooled answer of those rows in each."""
    answered, labels = np.unique(clusters.labels[rows], return_inverse=True)
    scores = clusters.centrality[rows]
    weights = shares(labels, scores if weighted else np.ones(len(rows)))
    return answered, _pool(sparse.csr_array((weights, (labels, np.arange(len(rows))))), answers, scores, vote)


def _pool(weights: sparse.csr_array, answers: np.ndarray, centrality: np.ndarray, vote: bool) -> np.ndarray:
    """Return one answer for each cluster: the weighted mean of its representatives', or their vote."""
    if weights.nnz == weights.shape[0]:  # One representative each: its answer keeps its type and its digits.
        return answers[weights.indices]
    if not vote:
        return weights @ answers
    if answers.ndim > 1:
        return np.column_stack([_pool(weights, column, centrality, vote) for column in answers.T])
    classes, codes = np.unique(answers, return_inverse=True)
    cells = weights.tocoo()
    tally, lead = np.zeros((2, weights.shape[0], len(classes)))
    np.add.at(tally, (cells.row, codes[cells.col]), cells.data)
    np.maximum.at(lead, (cells.row, codes[cells.col]), 1 / (1 + ranks(cells.row, centrality[cells.col])))
    return classes[np.argmax(tally + _TIE * lead, axis=1)]


@saved("Estimate")
class Estimate(NamedTuple):
    """The accuracy of all the labels, or their mean absolute error, from `n` audited documents, if any."""

    value: float
    low: float
    high: float
    n: int
