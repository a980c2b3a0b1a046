"""Merging clusters, each with the partner that loses least.

One loop serves three rules, which differ only in whose turn comes next:

- "random": the slides' rule. Clusters go in random order, and none merges twice until all have merged once.
- "smallest": the cluster of least mass.
- "cheapest": the cluster whose merge loses least of all. Each cluster remembers the loss that it last found,
  and looks again when that is the lowest, so no clusters x clusters table is ever built.
"""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from cotopic.mdc._information import TINY, pooling_loss
from cotopic.mdc._profiles import Profiles, cluster_table

Rule = Literal["random", "smallest", "cheapest"]
SHORTLIST = 16  # the partners whose exact loss is computed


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
    turn: Float[Array, " clusters"]  # the lowest goes next
    parent: Int[Array, " clusters"]
    merges: Merges
    n_merges: Int[Array, ""]


def merge_losses(
    sign: Float[Array, " features"], row: Float[Array, " features"], others: Float[Array, "others features"]
) -> Float[Array, " others"]:
    """The exact fall in the objective if the cluster `row` were merged with each of `others`."""
    return jnp.sum(sign[None, :] * pooling_loss(row[None, :], others), axis=1)


def merge(
    key: PRNGKeyArray,
    profiles: Profiles,
    labels: Int[Array, " elements"],
    n_clusters: int | Int[Array, ""],
    *,
    capacity: int,
    rule: Rule,
) -> tuple[Int[Array, " elements"], Merges]:
    """Merge until `n_clusters` are left. The labels come back renumbered from zero; `Merges` has the old."""
    cells = profiles.sign > 0

    def describe(row: Array) -> tuple[Array, Array]:
        mass = jnp.sum(row * cells)
        return jnp.sqrt(row * cells / (mass + TINY)), mass

    def one_turn(forest: _Forest) -> _Forest:
        free = jnp.where(forest.free.sum() > 1, forest.free, forest.alive)
        turns = jnp.where(free, forest.turn, jnp.inf)
        kept = turns.argmin()
        absorbed, loss = _best_partner(forest, profiles.sign, kept, free.at[kept].set(False))
        go = loss <= turns.at[kept].set(jnp.inf).min() if rule == "cheapest" else jnp.bool(True)

        row = forest.rows[kept] + go * forest.rows[absorbed]
        root, mass = describe(row)
        turn = {"random": forest.turn[kept], "smallest": mass, "cheapest": jnp.where(go, -jnp.inf, loss)}
        entry = Merges(kept, absorbed, loss)
        return _Forest(
            rows=forest.rows.at[kept].set(row),
            roots=forest.roots.at[kept].set(root),
            mass=forest.mass.at[kept].set(mass),
            alive=forest.alive.at[absorbed].set(~go),
            free=free.at[absorbed].set(~go).at[kept].set(rule != "random"),
            turn=forest.turn.at[kept].set(turn[rule]),
            parent=jnp.where(go & (forest.parent == absorbed), kept, forest.parent),
            merges=jax.tree.map(lambda log, new: log.at[forest.n_merges].set(new), forest.merges, entry),
            n_merges=forest.n_merges + go,
        )

    rows = cluster_table(profiles, labels, capacity).T
    roots, mass = jax.vmap(describe)(rows)
    alive = jnp.bincount(labels, length=capacity) > 0
    turn = {"random": jax.random.uniform(key, mass.shape), "smallest": mass, "cheapest": mass - jnp.inf}
    ids = jnp.arange(capacity, dtype=jnp.int32)
    merges = Merges(ids, ids, jnp.zeros_like(mass))
    start = _Forest(rows, roots, mass, alive, alive, turn[rule], ids, merges, jnp.int32(0))
    end = lax.while_loop(lambda forest: forest.alive.sum() > n_clusters, one_turn, start)
    renumbered = (jnp.cumsum(end.alive) - 1)[end.parent]
    return jnp.where(labels < capacity, renumbered[labels], labels), end.merges


def _best_partner(
    forest: _Forest, sign: Float[Array, " features"], cluster: Int[Array, ""], free: Bool[Array, " clusters"]
) -> tuple[Int[Array, ""], Float[Array, ""]]:
    # Between similar clusters, the loss is proportional to Ward's criterion on Hellinger distances.
    distance = 1 - jnp.matmul(forest.roots, forest.roots[cluster], precision="highest")
    mass = forest.mass[cluster]
    estimate = distance * forest.mass * mass / (forest.mass + mass + TINY)
    _, shortlist = lax.top_k(jnp.where(free, -estimate, -jnp.inf), min(SHORTLIST, len(free)))
    losses = merge_losses(sign, forest.rows[cluster], forest.rows[shortlist])
    best = jnp.where(free[shortlist], losses, jnp.inf).argmin()
    return shortlist[best], losses[best]
