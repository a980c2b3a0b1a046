"""Where to stop merging."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from cotopic.mdc._graph import Edge
from cotopic.mdc._merge import Merges
from cotopic.mdc._objective import clustered_table, count_clusters, memberships, mutual_information
from cotopic.mdc._profiles import ABSENT

LEAST_NOISE = 1e-4  # nats; an exact table is not worth infinitely many counts


def best_count(
    edges: Sequence[Edge], joints: Sequence[sparse.csr_array], labels: np.ndarray, merges: Merges, fewest: int
) -> int:
    """The count of clusters, along `merges` from `labels` down to `fewest`, with the shortest description.

    On each edge, a merge loses its information for each observation, and saves the parameters of one cluster
    at a nat each (Akaike's criterion). It also saves saying which of the two clusters each member was in.
    """
    sizes, members = np.bincount(labels[labels != ABSENT]), memberships(labels)
    tables = [
        (members.T @ joint).toarray() * _observations(edge, labels)
        for edge, joint in zip(edges, joints, strict=True)
    ]
    n_parameters = sum(np.count_nonzero(table.any(axis=0)) for table in tables)
    savings = [0.0]
    for kept, absorbed in list(zip(merges.kept, merges.absorbed, strict=True))[: len(sizes) - fewest]:
        pair = [int(kept), int(absorbed)]
        lost = sum(_choice(table[pair].sum(axis=1)) - _choice(table[pair]) for table in tables)
        savings.append(savings[-1] + n_parameters + _choice(sizes[pair]) - lost)
        for table in (sizes, *tables):
            table[kept] += table[absorbed]
    return len(sizes) - int(np.argmax(savings))


def _choice(pair: np.ndarray) -> float:
    """The nats that say, for every count in two rows, which of the rows it is in."""
    return float(special.entr(pair).sum() - special.entr(pair.sum(axis=0)).sum())


def _observations(edge: Edge, labels: np.ndarray) -> float:
    """How many independent counts a table is worth, judged from `labels`, fine clusters of its rows.

    The values may be weights of any scale, so their sum says nothing. Each non-zero is worth one. Where they
    are large and steady they are worth more: n counts leave `1 / (2 n)` nats of noise in each free cell. Half
    of that estimate is taken, because the clusters were fitted to the noise too.
    """
    unclustered, clustered = (clustered_table(edge, known) for known in ({}, {edge.rows: labels}))
    noise = max(mutual_information(unclustered) - mutual_information(clustered), LEAST_NOISE)
    free_share = 1 - count_clusters(labels) / np.sum(labels != ABSENT)
    return edge.table.nnz * max(1, free_share / (4 * noise))
