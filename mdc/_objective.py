"""The objective: whole, on the host in float64, and as changes of `x log x` that keep float32's digits."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

from cotopic.corpus import indicator
from cotopic.mdc._graph import Edge, InteractionGraph
from cotopic.mdc._layout import ABSENT, TINY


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


@jax.jit
def information(
    weights: Float[Array, " features"], table: Float[Array, "features clusters"]
) -> Float[Array, ""]:
    """The variable's share of the objective: the weighted mutual information on its own edges."""
    shares = table / (table.sum(axis=1, keepdims=True) + TINY)
    return jnp.sum(weights[:, None] * table * jnp.log(shares + TINY))


def growth(base: Float[Array, "..."], added: Float[Array, "..."]) -> Float[Array, "..."]:
    """`f(base + added) - f(base)` for `f(x) = x log x`, without subtracting two large numbers."""
    return added * jnp.log(base + added + TINY) + base * jnp.log1p(added / (base + TINY))


def change(before: Float[Array, "..."], after: Float[Array, "..."]) -> Float[Array, "..."]:
    """`f(after) - f(before)`: exactly zero in a cell that did not change."""
    return jnp.sign(after - before) * growth(jnp.minimum(before, after), jnp.abs(after - before))


def pooling_loss(a: Float[Array, "..."], b: Float[Array, "..."]) -> Float[Array, "..."]:
    """`f(a) + f(b) - f(a + b)`."""
    return -a * jnp.log1p(b / (a + TINY)) - b * jnp.log1p(a / (b + TINY))
