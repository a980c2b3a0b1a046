"""Merging clusters, each with the partner that loses least, and where to stop.

One loop serves three rules, which differ only in whose turn comes next:

- "merge": Bekkerman's rule. Clusters go in a given order, and none merges twice until all have merged once.
- "absorb": the cluster of least mass.
- "agglomerate": the cluster whose merge loses least of all. Each cluster remembers the loss that it last
  found, and looks again when that is the lowest, so no clusters x clusters table is ever built.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from scipy import sparse, special

from cotopic.mdc._graph import Edge
from cotopic.mdc._kernel import kernel
from cotopic.mdc._layout import ABSENT, TINY
from cotopic.mdc._objective import (
    clustered_table,
    count_clusters,
    memberships,
    mutual_information,
    pooling_loss,
)

RULES = ("merge", "absorb", "agglomerate")
SHORTLIST = 8  # the partners whose exact loss is computed
LEAST_NOISE = 1e-4  # nats; an exact table is not worth infinitely many counts


class Merges(NamedTuple):
    """Merge `i` put the cluster `absorbed[i]` into `kept[i]`, and the objective fell by `losses[i]`."""

    kept: Int[Array, " clusters"]
    absorbed: Int[Array, " clusters"]
    losses: Float[Array, " clusters"]


class _Forest(NamedTuple):
    rows: Float[Array, "clusters features"]
    roots: Float[Array, "clusters features"]  # the square root of each row's distribution
    mass: Float[Array, " clusters"]
    alive: Bool[Array, " clusters"]
    free: Bool[Array, " clusters"]  # may be chosen as a partner
    anchored: Bool[Array, " clusters"]  # holds a pinned element
    turn: Float[Array, " clusters"]  # the lowest goes next
    parent: Int[Array, " clusters"]
    merges: Merges
    n_merges: Int[Array, ""]


def merge_losses(
    weights: Float[Array, " features"],
    row: Float[Array, " features"],
    others: Float[Array, "others features"],
) -> Float[Array, " others"]:
    """The exact fall in the objective if the cluster `row` were merged with each of `others`."""
    return jnp.sum(weights[None, :] * pooling_loss(row[None, :], others), axis=1)


@kernel("rule")
def merge(
    order: Int[Array, " clusters"],
    weights: Float[Array, " features"],
    labels: Int[Array, " elements"],
    table: Float[Array, "features clusters"],
    pinned: Bool[Array, " elements"],
    n_clusters: int | Int[Array, ""],
    rule: str,
) -> tuple[Int[Array, " elements"], Merges]:
    """Merge until `n_clusters` are left, but never two clusters that both hold a `pinned` element.

    The labels come back renumbered from zero; `Merges` has the old numbers.
    """

    def describe(row: Array) -> tuple[Array, Array]:
        cells = row * jnp.maximum(weights, 0)
        return jnp.sqrt(cells / (cells.sum() + TINY)), cells.sum()

    def unfinished(forest: _Forest) -> Array:
        return (forest.alive.sum() > n_clusters) & jnp.any(forest.alive & ~forest.anchored)

    def one_turn(forest: _Forest) -> _Forest:
        round_goes_on = (forest.free.sum() > 1) & jnp.any(forest.free & ~forest.anchored)
        free = jnp.where(round_goes_on, forest.free, forest.alive)
        turns = jnp.where(free, forest.turn, jnp.inf)
        kept = turns.argmin()
        partners = free.at[kept].set(False) & ~(forest.anchored & forest.anchored[kept])
        absorbed, loss = _best_partner(forest, weights, kept, partners)
        go = loss <= turns.at[kept].set(jnp.inf).min() if rule == "agglomerate" else jnp.bool(True)

        row = forest.rows[kept] + go * forest.rows[absorbed]
        root, mass = describe(row)
        turn = {"merge": forest.turn[kept], "absorb": mass, "agglomerate": jnp.where(go, -jnp.inf, loss)}
        entry = Merges(kept, absorbed, loss)
        return _Forest(
            rows=forest.rows.at[kept].set(row),
            roots=forest.roots.at[kept].set(root),
            mass=forest.mass.at[kept].set(mass),
            alive=forest.alive.at[absorbed].set(~go),
            free=free.at[absorbed].set(~go).at[kept].set(rule != "merge"),
            anchored=forest.anchored.at[kept].max(go & forest.anchored[absorbed]),
            turn=forest.turn.at[kept].set(turn[rule]),
            parent=jnp.where(go & (forest.parent == absorbed), kept, forest.parent),
            merges=jax.tree.map(lambda log, new: log.at[forest.n_merges].set(new), forest.merges, entry),
            n_merges=forest.n_merges + go,
        )

    roots, mass = jax.vmap(describe)(table.T)
    alive = jnp.bincount(labels, length=len(order)) > 0
    anchored = jnp.zeros_like(alive).at[labels].max(pinned, mode="drop")
    turn = {"merge": order.astype(mass.dtype), "absorb": mass, "agglomerate": mass - jnp.inf}[rule]
    ids = jnp.arange(len(order), dtype=jnp.int32)
    merges = Merges(ids, ids, jnp.zeros_like(mass))
    start = _Forest(table.T, roots, mass, alive, alive, anchored, turn, ids, merges, jnp.int32(0))
    end = lax.while_loop(unfinished, one_turn, start)
    renumbered = (jnp.cumsum(end.alive) - 1)[end.parent]
    return renumbered.at[labels].get(mode="fill", fill_value=ABSENT), end.merges


def _best_partner(
    forest: _Forest,
    weights: Float[Array, " features"],
    cluster: Int[Array, ""],
    free: Bool[Array, " clusters"],
) -> tuple[Int[Array, ""], Float[Array, ""]]:
    # Between similar clusters, the loss is proportional to Ward's criterion on Hellinger distances.
    distance = 1 - jnp.matmul(forest.roots, forest.roots[cluster], precision="highest")
    mass = forest.mass[cluster]
    estimate = distance * forest.mass * mass / (forest.mass + mass + TINY)
    _, shortlist = lax.top_k(jnp.where(free, -estimate, -jnp.inf), SHORTLIST)
    losses = merge_losses(weights, forest.rows[cluster], forest.rows[shortlist])
    best = jnp.where(free[shortlist], losses, jnp.inf).argmin()
    return shortlist[best], losses[best]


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
