"""One variable's view of the graph, laid out for the kernels.

While its neighbours' clusters stay fixed, all that a variable's moves need is one sparse table: a row for
each of its elements and a column, or *feature*, for each cluster of each neighbour. A feature carries its
edge's weight. Each edge adds one more feature, the row's total on that edge, with the weight negated. With
the rows of each cluster summed into `table`, the variable's share of the objective is, up to a constant,

    sum(weights[feature] * table[feature, cluster] * log(table[feature, cluster]))

whatever the number of edges, so no kernel knows about edges at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from cotopic.mdc._kernel import kernel
from cotopic.runtime import RUN, count_runs, cut_into_runs, power_of_two, ranges

TINY = 1e-30
ABSENT = 2**30  # the label of padding, and of an element with no counts: no kernel moves or counts it
SMALL_BLOCK, LARGE_BLOCK = 128, 512  # in runs; a large block still fits a CPU's cache
FEWEST_BLOCKS = 32  # the elements of a block move at once, so a block must be a small share of them
FEW_BLOCKS, WIDE_BLOCK = 6, 2**15  # On an accelerator a block's time hardly depends on its runs.


class Shape(NamedTuple):
    blocks: int
    runs: int
    slots: int
    features: int


NO_SHAPE, COMMON = Shape(0, 0, 0, 0), Shape(256, SMALL_BLOCK, 64, 4096)


class Block(NamedTuple):
    """Some whole rows, cut into runs of equal width. Padding has the value zero."""

    features: Int[Array, "*blocks runs width"]
    values: Float[Array, "*blocks runs width"]
    slots: Int[Array, "*blocks runs"]  # the slot that each run belongs to
    elements: Int[Array, "*blocks slots"]  # the element in each slot, or ABSENT


class Layout(NamedTuple):
    blocks: Block
    n_blocks: Int[Array, ""]  # the rest are padding
    weights: Float[Array, " features"]
    typical: Float[Array, " features"]  # the mean non-zero value
    mass: Float[Array, " elements"]

    @property
    def shape(self) -> Shape:
        n_blocks, n_runs = self.blocks.slots.shape
        return Shape(n_blocks, n_runs, self.blocks.elements.shape[1], len(self.weights))

    def block(self, index: Int[Array, ""]) -> Block:
        return Block(*(part[index] for part in self.blocks))


def bucket(size: int, smallest: int, coarse_until: int) -> int:
    """Round a size up, so that similar problems share compiled code.

    Sizes grow fourfold while padding is cheap, and then in four steps to the octave.
    """
    while smallest < min(size, coarse_until):
        smallest *= 4
    if size <= smallest:
        return smallest
    unit = max(1, (1 << (int(size) - 1).bit_length()) // 8)
    return -(-int(size) // unit) * unit


def padded(values: np.ndarray, filler: int) -> np.ndarray:
    """One value for each element, lengthened to the size that the kernels see."""
    return np.pad(values, (0, bucket(len(values), 4096, 16384) - len(values)), constant_values=filler)


def build_layout(
    joints: Sequence[sparse.csr_array],
    edge_weights: Sequence[float],
    rng: np.random.Generator,
    *,
    wide: bool = False,
    like: Shape = NO_SHAPE,
) -> Layout:
    """Lay out one table for each edge, on the host. `rng` shuffles their shared rows into blocks.

    If `wide`, a large table has a few blocks that suit an accelerator. It takes the shape `like` if it
    fits in that.
    """
    totals = sparse.csr_array(np.stack([joint.sum(axis=1) for joint in joints], axis=1))
    rows = sparse.hstack([totals, *joints], format="csr")
    of_columns = np.repeat(edge_weights, [joint.shape[1] for joint in joints])
    weights = np.concatenate([np.negative(edge_weights), of_columns])
    mass = totals @ np.asarray(edge_weights)
    order = rng.permutation(np.flatnonzero(mass))
    blocks = _blocked(rows[order], order, wide, like)

    n_blocks = np.int32(np.sum(blocks.elements[:, 0] != ABSENT))
    n_features = max(bucket(len(weights), 64, 4096), like.features)
    sums = np.bincount(rows.indices, rows.data, n_features)
    typical = sums / np.maximum(np.bincount(rows.indices, minlength=n_features), 1) + TINY
    weights = np.pad(weights, (0, n_features - len(weights)))
    reals = (values.astype(np.float32) for values in (weights, typical, padded(mass, 0)))
    return Layout(blocks, n_blocks, *reals)  # type: ignore[arg-type]


@kernel("capacity")
def cluster_table(
    layout: Layout, labels: Int[Array, " elements"], capacity: int
) -> Float[Array, "features clusters"]:
    """Sum the rows of each cluster. Labels are below `capacity`."""

    def add(index: Array, table: Array) -> Array:
        block = layout.block(index)
        clusters = labels.at[block.elements].get(mode="clip")[block.slots]
        return table.at[block.features, clusters[:, None]].add(block.values, mode="drop")

    empty = jnp.zeros((len(layout.weights), capacity), jnp.float32)
    return jax.lax.fori_loop(0, layout.n_blocks, add, empty)


def _blocked(rows: sparse.csr_array, elements: np.ndarray, wide: bool, like: Shape) -> Block:
    lengths = count_runs(np.diff(rows.indptr))  # in runs
    large = lengths.sum() > LARGE_BLOCK * FEWEST_BLOCKS
    if wide := wide and large:
        n_rows = -(-len(lengths) // max(FEW_BLOCKS, -(-lengths.sum() // WIDE_BLOCK)))
        longest = np.add.reduceat(lengths, np.arange(0, len(lengths), n_rows)).max()
        n_runs, n_slots = bucket(longest, 1, 1), bucket(n_rows, 1, 1)
    else:
        n_rows = -(-len(lengths) // FEWEST_BLOCKS)
        n_runs = power_of_two(max(LARGE_BLOCK if large else SMALL_BLOCK, lengths.max()))
        # One long row must not multiply the slots, which each cost a score for every cluster.
        n_slots = min(power_of_two(max(32, n_runs / lengths.mean())), LARGE_BLOCK)
    fewest_blocks = 0
    if n_runs <= like.runs:
        fewest_blocks, n_runs, n_slots, _ = like
    block, slot, start = _pack(lengths, n_runs, min(n_slots, n_rows))
    n_blocks = max(block[-1] + 1 if wide else bucket(block[-1] + 1, 64, 256), fewest_blocks)

    at = np.divmod(ranges(block * n_runs + start, lengths), n_runs)
    features = np.zeros((n_blocks, n_runs, RUN), np.int32)
    values, slots = np.zeros(features.shape, np.float32), np.full(features.shape[:2], n_slots - 1, np.int32)
    features[at], values[at], owners = cut_into_runs(rows, np.arange(len(lengths)))
    slots[at] = slot[owners]
    members = np.full((n_blocks, n_slots), ABSENT, np.int32)
    members[block, slot] = elements
    return Block(features, values, slots, members)  # type: ignore[arg-type]


def _pack(lengths: np.ndarray, n_runs: int, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill blocks with rows in order: each row's block, slot and first run."""
    ends = np.cumsum(lengths)
    starts = ends - lengths
    firsts = [0]
    while firsts[-1] < len(lengths):
        fitting = int(np.searchsorted(ends, starts[firsts[-1]] + n_runs, side="right"))
        firsts.append(min(fitting, firsts[-1] + n_rows))
    block = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    first = np.asarray(firsts)[block]
    return block, np.arange(len(lengths)) - first, starts - starts[first]
