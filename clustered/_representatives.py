"""Choosing each cluster's representatives and their weights: Algorithm 1, and the variants of section 3.3."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import sparse

from cotopic.corpus import as_counts, indicator
from cotopic.runtime import is_count, saved

SPACES = ("words", "topics", "cluster topics")


@saved("Representatives")
@dataclass(frozen=True)
class Representatives:
    """A rule for choosing a cluster's representatives. The default takes its most central document.

    Attributes:
        n: How many of the most central documents to take, or None for no limit.
        threshold: Take only documents with at least this share of their cluster's highest centrality.
        weighted: Whether a representative counts by its centrality. Otherwise all count alike.
        space: Where centrality is measured: in "words", in the "topics" of the whole collection, or in the
            "cluster topics" that the clusterer finds when it is fitted again to one cluster alone.
    """

    n: int | None = 1
    threshold: float = 0.0
    weighted: bool = False
    space: str = "words"

    def __post_init__(self) -> None:
        if self.n is not None and not is_count(self.n):
            raise ValueError(f"n must be an integer of at least 1, or None for no limit; got {self.n!r}.")
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must be between 0 and 1, got {self.threshold!r}.")
        if self.space not in SPACES:
            raise ValueError(f"space must be one of {', '.join(map(repr, SPACES))}; got {self.space!r}.")


@saved("Clusters")
class Clusters(NamedTuple):
    """A partition of some documents, with the representatives of each cluster.

    Attributes:
        labels: Each document's cluster.
        representatives: The row of each cluster's most central document.
        centrality: Each document's centrality in its own cluster.
        weights: Clusters x documents: the weight of each representative. Each row sums to 1.
    """

    labels: Int[np.ndarray, " docs"]
    representatives: Int[np.ndarray, " clusters"]
    centrality: Float[np.ndarray, " docs"]
    weights: sparse.csr_array


def choose_representatives(
    counts: Any,
    assignments: ArrayLike,
    rule: Representatives | None = None,
    *,
    topics: ArrayLike | None = None,
    refit: Callable[[np.ndarray], ArrayLike] | None = None,
) -> Clusters:
    """Return the clusters with their most central documents (lines 6 to 17). Ties go to the earlier row.

    An empty cluster is represented by the most central document of all.

    Args:
        counts: Documents x words, in any form that `as_counts` takes.
        assignments: Documents x topics, where a document joins its most probable topic; or each
            document's cluster. A negative cluster is scikit-learn's mark for noise, and each such document
            becomes a cluster of its own.
        rule: By default, Algorithm 1's.
        topics: Documents x topics, for the space "topics". By default, `assignments`.
        refit: For the space "cluster topics": from the rows of one cluster to their rows x topics.
    """
    counts, rule = as_counts(counts, "counts"), rule or Representatives()
    labels, n_clusters = _partition(np.asarray(assignments), counts.shape[0])
    if rule.space == "words":
        scores = centrality(counts, labels)
    elif rule.space == "topics":
        scores = topic_centrality(_topics(assignments if topics is None else topics, len(labels)), labels)
    else:
        scores = _centrality_within(labels, refit)

    rank = ranks(labels, scores)
    representatives = np.full(n_clusters, scores.argmax())
    representatives[labels[rank == 0]] = np.flatnonzero(rank == 0)
    central = scores >= rule.threshold * scores[representatives[labels]]
    rows = np.flatnonzero((rank == 0) | (central & (rank < (rule.n or len(labels)))))
    empty = np.setdiff1d(np.arange(n_clusters), labels)
    owners, rows = np.append(labels[rows], empty), np.append(rows, representatives[empty])
    weights = shares(owners, scores[rows] if rule.weighted else np.ones(len(rows)))
    table = sparse.csr_array((weights, (owners, rows)), shape=(n_clusters, len(labels)))
    table.eliminate_zeros()
    return Clusters(labels, representatives, scores, table)


def centrality(counts: sparse.csr_array, labels: Int[np.ndarray, " docs"]) -> Float[np.ndarray, " docs"]:
    """Return the inner product of each document's word frequencies with those of its whole cluster.

    This is the paper's `topicDocScore` (equation 4): the probability that a token drawn from the document and
    one drawn from the cluster are the same word. An empty document scores 0. No dense table is made.
    """
    n_docs = len(labels)
    if counts.nnz == 0:
        return np.zeros(n_docs)
    pooled = indicator(labels).T.tocsr() @ counts
    pooled.sort_indices()  # Each look-up below is then a binary search.

    tokens = counts.tocoo()
    matches = np.bincount(tokens.row, tokens.data * pooled[labels[tokens.row], tokens.col], minlength=n_docs)
    pairs = np.bincount(tokens.row, tokens.data, minlength=n_docs) * pooled.sum(axis=1)[labels]
    return np.divide(matches, pairs, out=np.zeros(n_docs), where=pairs > 0)


def topic_centrality(
    topics: Float[np.ndarray, "docs topics"], labels: Int[np.ndarray, " docs"]
) -> Float[np.ndarray, " docs"]:
    """Return the inner product of each document's topics with its cluster's mean (equation 4)."""
    centres = (indicator(labels).T @ topics)[labels] / np.bincount(labels)[labels, None]
    return np.sum(topics * centres, axis=1)


def ranks(labels: Int[np.ndarray, " docs"], scores: Float[np.ndarray, " docs"]) -> Int[np.ndarray, " docs"]:
    """Return each document's rank within its cluster, from 0 for the highest score."""
    order = np.lexsort((-scores, labels))
    return (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order]))[np.argsort(order)]


def shares(labels: Int[np.ndarray, " n"], scores: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Return each score's share of its cluster's total. Where that total is 0, the shares are equal."""
    scores = np.maximum(scores, 0)
    scores = scores + (np.bincount(labels, scores) == 0)[labels]
    return scores / np.bincount(labels, scores)[labels]


def _centrality_within(labels: np.ndarray, refit: Callable[[np.ndarray], ArrayLike] | None) -> np.ndarray:
    if refit is None:
        raise ValueError("The space 'cluster topics' needs refit, which finds the topics of some rows.")
    scores = np.ones(len(labels))
    for cluster in np.flatnonzero(np.bincount(labels) > 1):
        rows = np.flatnonzero(labels == cluster)
        scores[rows] = topic_centrality(_topics(refit(rows), len(rows)), np.zeros(len(rows), int))
    return scores


def _topics(given: ArrayLike, n_docs: int) -> np.ndarray:
    topics = np.asarray(given, float)
    if topics.ndim != 2 or len(topics) != n_docs:
        raise ValueError(
            f"A space of topics needs {n_docs} documents x topics, but got shape {topics.shape}."
        )
    return topics


def _partition(assignments: np.ndarray, n_docs: int) -> tuple[np.ndarray, int]:
    """Return each document's cluster, and the number of clusters, the empty ones included."""
    if n_docs == 0:
        raise ValueError("counts has no documents.")
    if assignments.ndim not in (1, 2) or len(assignments) != n_docs:
        raise ValueError(f"assignments needs a row for each of {n_docs} documents: got {assignments.shape}.")
    if assignments.ndim == 2:
        if np.isnan(assignments).any():
            raise ValueError(f"assignments holds NaN at row {np.isnan(assignments).any(axis=1).argmax()}.")
        return assignments.argmax(axis=1), assignments.shape[1]
    if assignments.dtype.kind not in "iu":
        raise ValueError(f"assignments must be cluster numbers, but its dtype is {assignments.dtype}.")
    labels = assignments.astype(np.intp)
    noise = labels < 0
    labels[noise] = labels.max(initial=-1) + 1 + np.arange(noise.sum())
    return labels, labels.max() + 1
