"""Annealed reassignment: the rule of `Profiles.scores`, with soft memberships that harden from pass to pass.

An element is taken out of the table, scored against every cluster, and put back in the proportions
`softmax(scores / temperature)`. Taking it out first matters: in a sparse table, its own counts would hold it
wherever it began. The useful temperature differs tenfold between tables, so a step states an *annealing
level*: the mean part of an element that lies outside its best cluster. Each block corrects the temperature by
the level that it has just seen.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from cotopic.mdc._features import ABSENT, TINY
from cotopic.mdc._kernel import kernel
from cotopic.mdc._layout import Block, Layout, cluster_table
from cotopic.mdc._objective import Objective
from cotopic.runtime import RUN

LAST_LEVEL = 0.1  # The labels are each element's best cluster. A step's `quench` settles the near ties.
LOG_TEMPERATURES = -9.0, 3.0  # for scores in nats: from hard to even, on any table
NEGLIGIBLE = -30.0  # a lower log-membership would lead to denormal numbers, which are slow
LANES, WIDEST_SCATTER = 8, 56  # On a CPU, XLA compiles a scatter of narrow rows, and interprets a wide one.


class Cooling(NamedTuple):
    passes: Int[Array, ""]
    level: Float[Array, ""]  # in the first pass; 1 spreads every element evenly
    size_weight: Float[Array, ""]


class State(NamedTuple):
    memberships: Float[Array, "elements clusters"]
    table: Float[Array, "rows width"]  # features x clusters, with each feature's row cut into slices
    directions: Float[Array, "dimensions clusters"]  # the sums of the members' vectors
    sizes: Float[Array, " clusters"]  # by mass
    best: Float[Array, " elements"]  # each element's highest score at its last visit
    log_temperature: Float[Array, ""]


def capacity_for(n_clusters: int) -> int:
    """Return the least number of clusters, from `n_clusters` up, that cuts into equal and narrow slices."""
    step = LANES * -(-n_clusters // WIDEST_SCATTER)
    return -(-n_clusters // step) * step


@kernel("capacity", "objective")
def anneal(
    layout: Layout,
    labels: Int[Array, " elements"],
    pinned: Bool[Array, " elements"],
    cooling: Cooling,
    capacity: int,
    objective: Objective,
) -> tuple[Int[Array, " elements"], Float[Array, " elements"]]:
    """Return each element's best cluster after the passes, and its score there. `pinned` elements stay."""
    present = labels != ABSENT
    memberships = jax.nn.one_hot(labels, capacity, dtype=layout.mass.dtype)
    used, unit = memberships.any(axis=0), layout.mass.sum() / present.sum()
    smoothing = layout.prior * used.sum() / layout.mass.sum()
    slices = jnp.arange(-(-capacity // WIDEST_SCATTER))

    def one_pass(done: Array, state: State) -> State:
        fall = jnp.maximum(cooling.level - LAST_LEVEL, 0) * done / jnp.maximum(cooling.passes - 1, 1)
        wanted = (cooling.level - fall) * (1 - 1 / used.sum())
        cells = jnp.maximum(state.table.reshape(-1, capacity), 0)
        shares = cells / (jnp.maximum(state.sizes, 0) + unit)[None, :] + smoothing[:, None]
        intercepts = layout.weights @ objective.intercept(shares)

        def visit(index: Array, state: State) -> State:
            block, table = layout.block(index), state.table.reshape(-1, capacity)
            before, mass, vectors, free = (
                each.at[block.elements].get(mode="fill", fill_value=0)
                for each in (state.memberships, layout.mass, layout.vectors, present & ~pinned)
            )
            sizes = jnp.maximum(state.sizes[None, :] - mass[:, None] * before, 0) + unit
            fits = _slopes(block, layout.weights, smoothing, table, before, sizes, objective)
            scores = (fits + mass[:, None] * intercepts[None, :]) / unit
            scores += cooling.size_weight * jnp.log(sizes)
            if vectors.size:
                scores += layout.vector_weight * _cosines(vectors, state.directions, before)
            scores = jnp.where(used[None, :], scores, -jnp.inf)

            best = scores.max(axis=1)
            logits = (scores - best[:, None]) * jnp.exp(-state.log_temperature)
            odds = jnp.exp(jnp.maximum(logits, NEGLIGIBLE))
            inside = 1 / odds.sum(axis=1)
            excess = jnp.sum((1 - inside - wanted) * free) / (free.sum() + TINY)
            after = jnp.where(free[:, None], odds * inside[:, None], before)
            shifts = block.values[:, :, None] * (after - before)[block.slots, None]
            rows = (block.features[:, :, None] * len(slices) + slices[None, None]).ravel()
            return State(
                state.memberships.at[block.elements].set(after, mode="drop"),
                state.table.at[rows].add(shifts.reshape(len(rows), -1), mode="promise_in_bounds"),
                state.directions + vectors.T @ (after - before),
                state.sizes + mass @ (after - before),
                state.best.at[block.elements].set(best, mode="drop"),
                jnp.clip(state.log_temperature - 2 * excess, *LOG_TEMPERATURES),
            )

        return lax.fori_loop(0, layout.n_blocks, visit, state)

    table = cluster_table(layout, labels, capacity).reshape(len(layout.weights) * len(slices), -1)
    sums = layout.vectors.T @ memberships, layout.mass @ memberships
    start = State(memberships, table, *sums, 0 * layout.mass, jnp.float32(LOG_TEMPERATURES[0] / 2))
    end = lax.fori_loop(0, cooling.passes, one_pass, start)
    return jnp.where(present, end.memberships.argmax(axis=1), ABSENT), end.best


def _slopes(
    block: Block,
    weights: Float[Array, " features"],
    smoothing: Float[Array, " features"],
    table: Float[Array, "features clusters"],
    memberships: Float[Array, "slots clusters"],
    sizes: Float[Array, "slots clusters"],
    objective: Objective,
) -> Float[Array, "slots clusters"]:
    """Return each element's counts times the objective's slopes, in clusters from which it is taken out."""
    own, scale = memberships[block.slots], (1 / sizes)[block.slots]
    weighted, priors = weights[block.features] * block.values, smoothing[block.features]

    def term(i: int) -> Array:
        cells = table.at[block.features[:, i]].get(mode="promise_in_bounds")
        shares = jnp.maximum(cells - block.values[:, i, None] * own, 0) * scale + priors[:, i, None]
        return weighted[:, i, None] * objective.slope(shares)

    # Unrolled, this compiles to one loop that never stores the gathered rows.
    return jax.ops.segment_sum(sum(map(term, range(RUN))), block.slots, len(memberships))


def _cosines(
    vectors: Float[Array, "slots dimensions"],
    directions: Float[Array, "dimensions clusters"],
    memberships: Float[Array, "slots clusters"],
) -> Float[Array, "slots clusters"]:
    """Return each vector's cosine with the sum of a cluster's other vectors and one unrelated vector."""
    products, own = vectors @ directions, memberships * jnp.sum(vectors**2, axis=1, keepdims=True)
    squares = jnp.sum(directions**2, axis=0, keepdims=True) - memberships * (2 * products - own)
    return (products - own) * lax.rsqrt(jnp.maximum(squares, 0) + 1)
