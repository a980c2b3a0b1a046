"""Splitting clusters at random, for the correction loop to improve."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from cotopic.mdc._kernel import kernel
from cotopic.mdc._layout import ABSENT


@kernel()
def split(
    order: Int[Array, " elements"],
    labels: Int[Array, " elements"],
    pinned: Bool[Array, " elements"],
    n_clusters: int | Int[Array, ""],
) -> Int[Array, " elements"]:
    """Cut clusters into two halves, the largest first, until there are `n_clusters`.

    The half that comes first in the permutation `order` leaves; `pinned` elements stay. Labels must run from
    zero with no gap, and still do afterwards.
    """
    free = (labels != ABSENT) & ~pinned

    def cuttable(labels: Array) -> tuple[Array, Array]:
        sizes = jnp.bincount(labels, length=len(labels))
        n_free = jnp.zeros_like(sizes).at[labels].add(free.astype(sizes.dtype), mode="drop")
        return jnp.minimum(sizes // 2, n_free), jnp.sum(sizes > 0)

    def unfinished(labels: Array) -> Array:
        n_leaving, count = cuttable(labels)
        return (count < n_clusters) & n_leaving.any()

    def halve(labels: Array) -> Array:
        n_leaving, count = cuttable(labels)
        twins = count + _ranks(-n_leaving)
        groups = jnp.where(free, labels, ABSENT)
        ranks = jnp.zeros_like(labels).at[order].set(_ranks(groups[order]))
        ranks -= jnp.full_like(labels, ABSENT).at[groups].min(ranks, mode="drop")[labels]
        leaves = free & (twins[labels] < n_clusters) & (ranks < n_leaving[labels])
        return jnp.where(leaves, twins[labels], labels)

    return lax.while_loop(unfinished, halve, labels)


def _ranks(values: Int[Array, " n"]) -> Int[Array, " n"]:
    """Each value's place in a stable sort."""
    return jnp.zeros_like(values).at[jnp.argsort(values)].set(jnp.arange(len(values), dtype=values.dtype))
