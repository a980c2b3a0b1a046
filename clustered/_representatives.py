"""Algorithm 1: one document speaks for each cluster."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from cotopic.clustered._centrality import centrality
from cotopic.corpus import as_counts


class Clusters(NamedTuple):
    """A partition of some documents, and the row that represents each part."""

    labels: Int[np.ndarray, " docs"]
    representatives: Int[np.ndarray, " clusters"]
    centrality: Float[np.ndarray, " docs"]


def choose_representatives(counts: Any, assignments: ArrayLike) -> Clusters:
    """Find the most central document of each cluster (lines 6 to 17). Ties go to the earlier row.

    A cluster that no document chose backs off to the most central document of all.

    Args:
        counts: Documents x words, in any form that `as_counts` takes.
        assignments: Documents x topics, where a document joins its most probable topic; or each
            document's cluster. A negative cluster is scikit-learn's mark for noise, and each such document
            becomes a cluster of its own.
    """
    counts = as_counts(counts, "counts")
    labels, n_clusters = _partition(np.asarray(assignments), counts.shape[0])
    scores = centrality(counts, labels)

    ranking = np.argsort(-scores, kind="stable")
    chosen, best_rank = np.unique(labels[ranking], return_index=True)
    representatives = np.full(n_clusters, ranking[0])
    representatives[chosen] = ranking[best_rank]
    return Clusters(labels, representatives, scores)


def predict_by_cluster(clusters: Clusters, predict: Callable[[np.ndarray], ArrayLike]) -> np.ndarray:
    """Give each document the prediction for its cluster's representative (lines 18 to 22).

    `predict` is called once, with the representatives' rows, sorted and without repeats.
    """
    rows, answer_of_cluster = np.unique(clusters.representatives, return_inverse=True)
    answers = np.asarray(predict(rows))
    if answers.shape[:1] != rows.shape:
        raise ValueError(f"predict was asked about {len(rows)} rows, but returned shape {answers.shape}.")
    return answers[answer_of_cluster[clusters.labels]]


def _partition(assignments: np.ndarray, n_docs: int) -> tuple[np.ndarray, int]:
    """Each document's cluster, and the number of clusters, the empty ones included."""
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
