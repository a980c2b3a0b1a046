"""The published correction loop: move each element to the cluster where the objective gains most.

Bekkerman et al. move one element at a time and try every cluster. Here a whole block is scored at once. A
matrix product shortlists a few rival clusters for each, the exact gain decides between those, and the
block's moves are applied together. Moves that each gain can lose together, so a pass is kept only if the
objective rose; after one that did not, fewer elements of a block are allowed to move.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from cotopic.mdc._features import ABSENT
from cotopic.mdc._kernel import kernel
from cotopic.mdc._layout import Block, Layout, cluster_table
from cotopic.mdc._objective import change, growth, information
from cotopic.runtime import RUN

RIVALS = 3  # the other clusters whose exact gain is computed
ROUNDING = 1e-5  # a gain below this many nats for each unit of an element's mass is rounding error
SETTLED = 1e-3  # stop after a pass that moves a smaller share of the elements
DENSE_ADVANTAGE = 8  # a dense product does about this many times the arithmetic of a sparse one in equal time


class _Progress(NamedTuple):
    labels: Int[Array, " elements"]
    table: Float[Array, "features clusters"]
    stride: Int[Array, ""]  # one slot in this many may move
    passes_left: Int[Array, ""]


@kernel("capacity")
def correct(
    layout: Layout,
    labels: Int[Array, " elements"],
    pinned: Bool[Array, " elements"],
    passes: int | Int[Array, ""],
    capacity: int,
) -> tuple[Int[Array, " elements"], Float[Array, ""]]:
    """Return the labels after at most `passes` passes, and their mutual information.

    The objective never falls, no cluster is emptied, and `pinned` elements stay.
    """

    def one_pass(state: _Progress) -> _Progress:
        labels, table = _sweep(layout, state, pinned)
        rose = jnp.sum(layout.weights[:, None] * change(state.table, table)) > 0
        moved = jnp.sum(labels != state.labels) / jnp.sum(labels != ABSENT)
        settled = (moved < SETTLED) & (state.stride == 1)
        return _Progress(
            jnp.where(rose, labels, state.labels),
            jnp.where(rose, table, state.table),
            jnp.where(rose, 1, jnp.minimum(2 * state.stride, layout.blocks.elements.shape[1])),
            jnp.where(settled, 0, state.passes_left - 1),
        )

    start = _Progress(
        labels, cluster_table(layout, labels, capacity), jnp.int32(1), jnp.asarray(passes, jnp.int32)
    )
    end = lax.while_loop(lambda state: state.passes_left > 0, one_pass, start)
    return end.labels, information(layout.weights, end.table)


def move_gains(
    block: Block,
    weights: Float[Array, " features"],
    table: Float[Array, "features clusters"],
    assignments: Int[Array, " slots"],
    targets: Int[Array, "slots rivals"],
) -> Float[Array, "slots rivals"]:
    """Return the exact change in the objective if one element alone moved to one of its targets."""
    clusters = jnp.concatenate([assignments[:, None], targets], axis=1)[block.slots]
    cells = table[block.features[:, None, :], clusters[:, :, None]]
    values = block.values[:, None, :]
    is_own = (clusters == clusters[:, :1])[:, :, None]
    without = jnp.maximum(cells - is_own * values, 0)
    terms = weights[block.features][:, None, :] * growth(without, values)
    joining = jax.ops.segment_sum(terms.sum(axis=2), block.slots, len(assignments))
    return joining[:, 1:] - joining[:, :1]


def _last_members(
    sizes: Int[Array, " clusters"], assignments: Int[Array, " slots"], leaving: Bool[Array, " slots"]
) -> Bool[Array, " slots"]:
    """Return one member of each cluster that would be empty if all who are `leaving` left."""
    slots = jnp.arange(len(assignments))
    deserted = sizes.at[assignments].add(-leaving.astype(sizes.dtype)) == 0
    last = jnp.zeros_like(sizes).at[assignments].max(jnp.where(leaving, slots, 0))
    return leaving & deserted[assignments] & (slots == last[assignments])


def _sweep(layout: Layout, state: _Progress, pinned: Bool[Array, " elements"]) -> tuple[Array, Array]:
    capacity = state.table.shape[1]
    sizes = jnp.bincount(state.labels, length=capacity)
    unused = sizes == 0
    # To first order, adding `a` to a cell of `n` gains `a * (1 + log(n + a / e))`, at n = 0 as at large n.
    slopes = layout.weights[:, None] * jnp.log(state.table + layout.typical[:, None] / jnp.e)
    threshold = jnp.where(pinned, jnp.inf, ROUNDING * layout.mass)
    slots = jnp.arange(layout.blocks.elements.shape[1])
    allowed = (slots + state.passes_left) % state.stride == 0

    def visit(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        labels, table, sizes = carry
        block = layout.block(index)
        assignments = labels.at[block.elements].get(mode="fill", fill_value=0)
        barred = unused[None, :] | (jnp.arange(capacity)[None, :] == assignments[:, None])
        promise, targets = lax.top_k(jnp.where(barred, -jnp.inf, _product(block, slopes)), RIVALS)
        gains = jnp.where(
            promise > -jnp.inf, move_gains(block, layout.weights, table, assignments, targets), 0
        )

        least = threshold.at[block.elements].get(mode="fill", fill_value=jnp.inf)
        moves = allowed & (gains.max(axis=1) > least)
        moves &= ~_last_members(sizes, assignments, moves)
        best = jnp.take_along_axis(targets, gains.argmax(axis=1)[:, None], axis=1)[:, 0]
        ends = jnp.stack([assignments, jnp.where(moves, best, assignments)])
        flow = jnp.array([[-1], [1]], sizes.dtype) * moves[None, :]

        shifts = flow[:, block.slots, None].astype(table.dtype) * block.values[None]
        table = table.at[block.features[None], ends[:, block.slots, None]].add(shifts)
        return labels.at[block.elements].set(ends[1], mode="drop"), table, sizes.at[ends].add(flow)

    labels, table, _ = lax.fori_loop(0, layout.n_blocks, visit, (state.labels, state.table, sizes))
    return labels, jnp.maximum(table, 0)


def _product(block: Block, matrix: Float[Array, "features clusters"]) -> Float[Array, "slots clusters"]:
    """Return the block's rows times `matrix`."""
    shape = len(block.elements), len(matrix)
    if shape[0] * shape[1] <= DENSE_ADVANTAGE * block.values.size:
        rows = jnp.zeros(shape, matrix.dtype).at[block.slots[:, None], block.features].add(block.values)
        return jnp.matmul(rows, matrix, precision="highest")
    # Unrolled, this compiles to one loop that never stores the gathered rows: four times as fast on a CPU.
    terms = (
        matrix.at[block.features[:, i]].get(mode="promise_in_bounds") * block.values[:, i, None]
        for i in range(RUN)
    )
    return jax.ops.segment_sum(sum(terms), block.slots, shape[0])
