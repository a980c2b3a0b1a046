"""The objective, on the host and in double precision."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from cotopic.corpus import indicator
from cotopic.mdc._graph import Edge, InteractionGraph
from cotopic.mdc._profiles import ABSENT


def objective(graph: InteractionGraph, labels: Mapping[str, np.ndarray]) -> float:
    """The weighted sum, over the edges, of the mutual information between two variables' clusters, in nats.

    A variable that `labels` leaves out is taken as unclustered.
    """
    return sum(edge.weight * mutual_information(clustered_table(edge, labels)) for edge in graph.edges)


def clustered_table(edge: Edge, labels: Mapping[str, np.ndarray]) -> sparse.csr_array:
    """The edge's counts, summed over the clusters of those of its variables that are in `labels`."""
    table = edge.table.astype(np.float64)
    if edge.rows in labels:
        table = memberships(labels[edge.rows]).T.tocsr() @ table
    if edge.columns in labels:
        table = table @ memberships(labels[edge.columns])
    return table


def mutual_information(table: sparse.csr_array) -> float:
    cells, total = table.tocoo(), table.sum()
    expected = table.sum(axis=1)[cells.row] * table.sum(axis=0)[cells.col]
    return float(np.sum(cells.data / total * np.log(cells.data * total / expected)))


def memberships(labels: np.ndarray) -> sparse.csr_array:
    """The elements x clusters matrix with a 1 for each member. An `ABSENT` element's row is empty."""
    return indicator(labels, max(count_clusters(np.asarray(labels)), 1))


def count_clusters(labels: np.ndarray) -> int:
    return int(labels[labels != ABSENT].max(initial=-1)) + 1
