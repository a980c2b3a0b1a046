"""Where to stop merging."""

import numpy as np
from scipy import special

from cotopic.mdc._graph import Edge
from cotopic.mdc._merge import Merges
from cotopic.mdc._objective import clustered_table, count_clusters, mutual_information

LEAST_NOISE = 1e-4  # nats; below this, float32 cannot tell a merge's loss from zero


def observations(edge: Edge, labels: np.ndarray) -> float:
    """How many independent counts a table is worth, judged from `labels`, fine clusters of its rows.

    The values may be weights of any scale, so their sum says nothing. Each non-zero is worth one. Where they
    are large and steady they are worth more: n counts leave `1 / (2 n)` nats of noise in each free cell.
    """
    noise = mutual_information(clustered_table(edge, {})) - mutual_information(
        clustered_table(edge, {edge.rows: labels})
    )
    free_share = 1 - count_clusters(labels) / len(labels)
    return edge.table.nnz * max(1, free_share / (2 * max(noise, LEAST_NOISE)))


def best_count(merges: Merges, sizes: np.ndarray, fewest: int, n_observations: float, n_columns: int) -> int:
    """The count of clusters, along a run of `merges` down to `fewest`, that describes the table most briefly.

    A merge loses its information for each observation. It saves the parameters of one cluster, at a nat each
    (Akaike's criterion), and the nats that said which of the two clusters each member was in.
    """
    sizes, n_merges = sizes.astype(float), len(sizes) - fewest
    savings = np.zeros(n_merges + 1)
    for done, (kept, absorbed, loss) in enumerate(zip(*(part[:n_merges] for part in merges), strict=True)):
        pair = sizes[[kept, absorbed]]
        sizes[kept] = pair.sum()
        naming = -special.xlogy(pair, pair / pair.sum()).sum()
        savings[done + 1] = savings[done] + n_columns + naming - n_observations * loss
    return len(sizes) - int(savings.argmax())
