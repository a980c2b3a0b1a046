"""The published merges: each cluster joins the partner with which it loses least mutual information.

One loop serves three rules, which differ only in whose turn comes next:

- "merge": Bekkerman's rule. Clusters go in a given order, and none merges twice until all have merged once.
- "absorb": the cluster of least mass.
- "agglomerate": the cluster whose merge loses least of all. Each cluster remembers the loss that it last
  found, and looks again when that is the lowest, so no clusters x clusters table is ever built.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from cotopic.mdc._features import ABSENT, TINY
from cotopic.mdc._kernel import kernel
from cotopic.mdc._layout import Layout, cluster_table
from cotopic.mdc._objective import pooling_loss

RULES = ("merge", "absorb", "agglomerate")
SHORTLIST = 8  # the partners whose exact loss is computed


class _Forest(NamedTuple):
    rows: Float[Array, "clusters features"]
    roots: Float[Array, "clusters features"]  # the square root of each row's distribution
    mass: Float[Array, " clusters"]
    alive: Bool[Array, " clusters"]
    free: Bool[Array, " clusters"]  # may be chosen as a partner
    anchored: Bool[Array, " clusters"]  # holds a pinned element
    turn: Float[Array, " clusters"]  # the lowest goes next
    parent: Int[Array, " clusters"]


@kernel("rule")
def merge(
    order: Int[Array, " clusters"],
    layout: Layout,
    labels: Int[Array, " elements"],
    pinned: Bool[Array, " elements"],
    n_clusters: int | Int[Array, ""],
    rule: str,
) -> Int[Array, " elements"]:
    """Return the labels once `n_clusters` are left. Two clusters with `pinned` elements never merge."""
    weights, table = layout.weights, cluster_table(layout, labels, len(order))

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
        return _Forest(
            rows=forest.rows.at[kept].set(row),
            roots=forest.roots.at[kept].set(root),
            mass=forest.mass.at[kept].set(mass),
            alive=forest.alive.at[absorbed].set(~go),
            free=free.at[absorbed].set(~go).at[kept].set(rule != "merge"),
            anchored=forest.anchored.at[kept].max(go & forest.anchored[absorbed]),
            turn=forest.turn.at[kept].set(turn[rule]),
            parent=jnp.where(go & (forest.parent == absorbed), kept, forest.parent),
        )

    roots, mass = jax.vmap(describe)(table.T)
    alive = jnp.bincount(labels, length=len(order)) > 0
    anchored = jnp.zeros_like(alive).at[labels].max(pinned, mode="drop")
    turn = {"merge": order.astype(mass.dtype), "absorb": mass, "agglomerate": mass - jnp.inf}[rule]
    ids = jnp.arange(len(order), dtype=jnp.int32)
    start = _Forest(table.T, roots, mass, alive, alive, anchored, turn, ids)
    end = lax.while_loop(unfinished, one_turn, start)
    renumbered = (jnp.cumsum(end.alive) - 1)[end.parent]
    return renumbered.at[labels].get(mode="fill", fill_value=ABSENT)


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
    losses = jnp.sum(
        weights[None, :] * pooling_loss(forest.rows[cluster, None], forest.rows[shortlist]), axis=1
    )
    best = jnp.where(free[shortlist], losses, jnp.inf).argmin()
    return shortlist[best], losses[best]
