"""Objectives, and mutual information in the forms that the kernels need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from cotopic.corpus import indicator
from cotopic.mdc._features import TINY, count_clusters
from cotopic.mdc._graph import Edge, InteractionGraph
from cotopic.mdc._kernel import is_traced
from cotopic.runtime import saved

_BEND = -0.04515188, 0.14842883, -0.26717947, 0.44191695  # minimax, of (log2(1 + t) - t) / (t - t * t)


class Objective(Protocol):
    """A convex function `f`, given by its tangents. The clusters maximise the mean of `f` over their shares.

    A cluster's shares on an edge are its counts divided by their sum. An element whose own shares are `x`
    scores `sum(x * slope(shares) + intercept(shares))` in a cluster, which is a constant less their Bregman
    divergence (Banerjee et al., 2005). Both methods work cell by cell, on NumPy's arrays and on JAX's. The
    object must be hashable.
    """

    def slope(self, shares: Any) -> Any:
        """Return the derivative of `f`."""

    def intercept(self, shares: Any) -> Any:
        """Return `f(shares) - shares * slope(shares)`."""


@saved("MutualInformation")
@dataclass(frozen=True)
class MutualInformation:
    """The default `Objective`: `f(x) = x log x - x`. An element's score is its log-likelihood."""

    def slope(self, shares: Any) -> Any:
        return np.log(shares) if isinstance(shares, np.ndarray) else quick_log(shares)

    def intercept(self, shares: Any) -> Any:
        return -shares


@jax.jit  # for one trace, where a run would have sixteen
def quick_log(x: Array) -> Array:
    """Return `log(x)` to within 2e-5, from the bits of a positive float32. It halves the time of a score."""
    bits = x.view(jnp.int32)
    exponent, fraction = (bits >> 23) - 127, (bits & 2**23 - 1) * 2.0**-23
    bend = (
        fraction
        * (1 - fraction)
        * (((_BEND[0] * fraction + _BEND[1]) * fraction + _BEND[2]) * fraction + _BEND[3])
    )
    return (exponent + fraction + bend) * np.log(2).item()


def objective(graph: InteractionGraph, labels: Mapping[str, Any]) -> Any:
    """Return the weighted sum, over the edges, of the mutual information between clusters, in nats.

    A variable that `labels` leaves out is taken as unclustered. Under `jax.jit` or `jax.vmap`, over
    candidate labels, the result is a JAX scalar in float32; otherwise it is a float, exact to float64.
    """
    if is_traced(dict(labels)):
        return sum(edge.weight * _traced_information(edge, labels) for edge in graph.edges if edge.table.nnz)
    return sum(edge.weight * mutual_information(clustered_table(edge, labels)) for edge in graph.edges)


def clustered_table(edge: Edge, labels: Mapping[str, np.ndarray]) -> sparse.csr_array:
    """Return the edge's counts, summed over the clusters of those of its variables that are in `labels`."""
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


def _traced_information(edge: Edge, labels: Mapping[str, Any]) -> Float[Array, ""]:
    cells = edge.table.tocoo()
    ends = []
    for name, size, index in zip(edge.pair, cells.shape, cells.coords, strict=True):
        if name in labels and np.shape(labels[name]) != (size,):
            raise ValueError(f"labels[{name!r}] has the shape {np.shape(labels[name])}, for {size} elements.")
        ends.append(jnp.asarray(labels[name])[index] if name in labels else index)
    shares = (cells.data / cells.data.sum(dtype=np.float64)).astype(np.float32)
    return _entropy(shares, ends[0]) + _entropy(shares, ends[1]) - _entropy(shares, *ends)


@jax.jit
def _entropy(shares: Float[Array, " cells"], *keys: Int[Array, " cells"]) -> Float[Array, ""]:
    """Return the entropy of the shares, summed where all keys are equal."""
    *ordered, shares = jax.lax.sort((*keys, shares), num_keys=len(keys))
    starts = jnp.stack([key != jnp.roll(key, 1) for key in ordered]).any(axis=0).at[0].set(False)
    sums = jax.ops.segment_sum(shares, jnp.cumsum(starts), len(shares), indices_are_sorted=True)
    return jax.scipy.special.entr(sums / sums.sum()).sum()


def memberships(labels: np.ndarray) -> sparse.csr_array:
    """Return elements x clusters, with a 1 for each member. An `ABSENT` element's row is empty."""
    return indicator(labels, max(count_clusters(np.asarray(labels)), 1))


def information(
    weights: Float[Array, " features"], table: Float[Array, "features clusters"]
) -> Float[Array, ""]:
    """Return the variable's share of the objective: the weighted mutual information on its own edges."""
    shares = table / (table.sum(axis=1, keepdims=True) + TINY)
    return jnp.sum(weights[:, None] * table * jnp.log(shares + TINY))


def growth(base: Float[Array, "..."], added: Float[Array, "..."]) -> Float[Array, "..."]:
    """Return `f(base + added) - f(base)` for `f(x) = x log x`, without subtracting two large numbers."""
    return added * jnp.log(base + added + TINY) + base * jnp.log1p(added / (base + TINY))


def change(before: Float[Array, "..."], after: Float[Array, "..."]) -> Float[Array, "..."]:
    """Return `f(after) - f(before)`, which is exactly zero in a cell that did not change."""
    return jnp.sign(after - before) * growth(jnp.minimum(before, after), jnp.abs(after - before))


def pooling_loss(a: Float[Array, "..."], b: Float[Array, "..."]) -> Float[Array, "..."]:
    """Return `f(a) + f(b) - f(a + b)`."""
    return -a * jnp.log1p(b / (a + TINY)) - b * jnp.log1p(a / (b + TINY))
