"""Annealed correction: the correction loop with soft memberships that harden from pass to pass.

An element is taken out of the table, scored against every cluster, and put back in the shares
`softmax(sharpness * scores)`. Taking it out first matters: in a sparse table, its own counts would otherwise
hold it wherever it began. The useful sharpness differs tenfold between tables, so the schedule is stated in
*softness*, the share of an element that lies outside its best cluster, and the sharpness is solved for.

The smaller a cluster, the better any stranger fits it. One at a time, the first few to join would end that.
But a block's scores all see the cluster as it was, so the whole block would join, make it a mixture that
suits nobody, and leave it empty in the next pass. Hence a block may at most double a cluster.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from cotopic.mdc._correct import last_members
from cotopic.mdc._kernel import kernel
from cotopic.mdc._layout import ABSENT, TINY, Block, Layout
from cotopic.runtime import RUN

LAST_SOFTNESS = 0.1
LOG_SHARPNESS = (-3.0, 9.0)  # the range that is searched, for scores in nats
NEGLIGIBLE = -30.0  # a lower log-share would lead to denormal numbers, which are slow
_BEND = -0.04515188, 0.14842883, -0.26717947, 0.44191695  # minimax, of (log2(1 + t) - t) / (t - t * t)


class _Soft(NamedTuple):
    table: Float[Array, "features clusters"]
    shares: Float[Array, "elements clusters"]
    scores: Float[Array, "elements clusters"]  # less each row's largest
    labels: Int[Array, " elements"]  # the best cluster at each element's last move
    sizes: Int[Array, " clusters"]  # by those labels


@kernel()
def anneal(
    layout: Layout,
    labels: Int[Array, " elements"],
    table: Float[Array, "features clusters"],
    pinned: Bool[Array, " elements"],
    passes: int | Int[Array, ""],
    softness: float | Float[Array, ""],
) -> Int[Array, " elements"]:
    """One hard pass, then soft ones from `softness` down to `LAST_SOFTNESS`; return the best clusters.

    Softness is 1 when every element is spread evenly. `pinned` elements stay, and no cluster is emptied.
    """
    capacity = table.shape[1]
    sizes = jnp.bincount(labels, length=capacity)
    used = sizes > 0
    free = (labels != ABSENT) & ~pinned
    mean_mass = layout.mass.sum() / jnp.sum(labels != ABSENT)

    def one_pass(done: Array, carry: tuple[_Soft, Array]) -> tuple[_Soft, Array]:
        state, sharpness = carry

        def visit(index: Array, state: _Soft) -> _Soft:
            block = layout.block(index)
            before = state.shares.at[block.elements].get(mode="clip")
            scores = held_out_scores(block, layout.weights, state.table, before) / mean_mass
            scores = jnp.where(used[None, :], scores, -jnp.inf)
            scores -= scores.max(axis=1, keepdims=True)
            moves = free.at[block.elements].get(mode="fill", fill_value=False)
            homes = state.labels.at[block.elements].get(mode="fill", fill_value=0)
            best = scores.argmax(axis=1)
            moves &= ~_surplus(state.sizes, scores, homes, moves & (best != homes))
            moves &= ~last_members(state.sizes, homes, moves & (best != homes))
            ends = jnp.where(moves, best, homes)
            after = jnp.where(moves[:, None], _shares(scores, sharpness) * used[None, :], before)
            shifts = block.values[:, :, None] * (after - before)[block.slots, None, :]
            return _Soft(
                state.table.at[block.features].add(shifts, mode="promise_in_bounds"),
                state.shares.at[block.elements].set(after, mode="drop"),
                state.scores.at[block.elements].set(scores, mode="drop"),
                state.labels.at[block.elements].set(ends, mode="drop"),
                state.sizes.at[ends].add(1).at[homes].add(-1),
            )

        state = lax.fori_loop(0, layout.n_blocks, visit, state)
        fall = jnp.minimum(softness, LAST_SOFTNESS) - softness
        wanted = softness + fall * done / jnp.maximum(passes - 2, 1)
        return state, _sharpness(state.scores, free, wanted * (1 - 1 / used.sum()))

    shares = jax.nn.one_hot(labels, capacity, dtype=table.dtype)
    start = _Soft(table, shares, shares - 1, labels, sizes), jnp.exp(jnp.float32(LOG_SHARPNESS[1]))
    end, _ = lax.fori_loop(0, passes, one_pass, start)
    return end.labels


def held_out_scores(
    block: Block,
    weights: Float[Array, " features"],
    table: Float[Array, "features clusters"],
    shares: Float[Array, "slots clusters"],
) -> Float[Array, "slots clusters"]:
    """The log-likelihood of each element in each cluster, were it moved there whole from its `shares`."""
    outside = 1 - shares[block.slots]
    weighted = weights[block.features] * block.values

    def term(i: int) -> Array:
        cells = table.at[block.features[:, i]].get(mode="promise_in_bounds")
        values = block.values[:, i, None]
        return weighted[:, i, None] * quick_log(cells + values * outside, values + TINY)

    # Unrolled, this compiles to one loop that never stores the gathered rows.
    return jax.ops.segment_sum(sum(map(term, range(RUN))), block.slots, len(shares))


@jax.jit  # for one trace, where a run would have sixteen
def quick_log(x: Array, least: Array) -> Array:
    """`log(maximum(x, least))` to within 2e-5, from the bits of a float32. It halves the time of a score."""
    bits = jnp.maximum(x.view(jnp.int32), least.view(jnp.int32))  # Positive floats sort as their bits do.
    exponent, fraction = (bits >> 23) - 127, (bits & 2**23 - 1) * 2.0**-23
    bend = fraction * (1 - fraction) * jnp.polyval(jnp.array(_BEND), fraction)
    return (exponent + fraction + bend) * np.log(2).item()


def _surplus(
    sizes: Int[Array, " clusters"],
    scores: Float[Array, "slots clusters"],
    homes: Int[Array, " slots"],
    leaving: Bool[Array, " slots"],
) -> Bool[Array, " slots"]:
    """Those who would more than double their best cluster, when those who gain most go first."""
    slots, best = jnp.arange(len(homes)), scores.argmax(axis=1)
    loss = scores[slots, homes]
    earlier = jnp.tri(len(homes), k=-1, dtype=bool)
    first = (loss[None, :] < loss[:, None]) | (loss[None, :] == loss[:, None]) & earlier
    ahead = first & leaving[None, :] & (best[None, :] == best[:, None])
    return leaving & (ahead.sum(axis=1) >= sizes[best])


def _shares(scores: Float[Array, "n clusters"], sharpness: Float[Array, ""]) -> Float[Array, "n clusters"]:
    odds = jnp.exp(jnp.maximum(sharpness * scores, NEGLIGIBLE))
    return odds / odds.sum(axis=1, keepdims=True)


def _sharpness(
    scores: Float[Array, "elements clusters"], counted: Bool[Array, " elements"], outside: Float[Array, ""]
) -> Float[Array, ""]:
    """The sharpness that leaves a mean share of `outside` out of the best cluster, by bisection."""

    def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (bounds[0] + bounds[1]) / 2
        best = 1 / jnp.exp(jnp.maximum(jnp.exp(middle) * scores, NEGLIGIBLE)).sum(axis=1)
        too_soft = jnp.sum(1 - best, where=counted) > outside * counted.sum()
        return jnp.where(too_soft, middle, bounds[0]), jnp.where(too_soft, bounds[1], middle)

    low, high = lax.fori_loop(0, 10, halve, (jnp.float32(LOG_SHARPNESS[0]), jnp.float32(LOG_SHARPNESS[1])))
    return jnp.exp((low + high) / 2)
