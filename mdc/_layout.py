"""A variable's `Features`, cut into blocks of one shape for the kernels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from cotopic.mdc._features import ABSENT, Features
from cotopic.runtime import RUN, count_runs, cut_into_runs, power_of_two, ranges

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
    typical: Float[Array, " features"]
    prior: Float[Array, " features"]
    mass: Float[Array, " elements"]
    vectors: Float[Array, "elements dimensions"]
    vector_weight: Float[Array, ""]

    def block(self, index: Int[Array, ""]) -> Block:
        return Block(*(part[index] for part in self.blocks))


def bucket(size: int, smallest: int, coarse_until: int) -> int:
    """Return a size rounded up, so that similar problems share compiled code.

    Sizes grow fourfold while padding is cheap, and then in four steps to the octave.
    """
    while smallest < min(size, coarse_until):
        smallest *= 4
    if size <= smallest:
        return smallest
    unit = max(1, (1 << (int(size) - 1).bit_length()) // 8)
    return -(-int(size) // unit) * unit


def padded(values: np.ndarray, filler: int) -> np.ndarray:
    """Return one row for each element, lengthened to the size that the kernels see."""
    more = bucket(len(values), 4096, 16384) - len(values)
    return np.pad(values, [(0, more), *[(0, 0)] * (values.ndim - 1)], constant_values=filler)


def build_layout(
    rng: np.random.Generator,
    features: Features,
    present: np.ndarray | bool = True,
    *,
    wide: bool = False,
    like: Shape = NO_SHAPE,
) -> Layout:
    """Return the `present` elements in blocks, in a random order. Leaving some out changes no shape.

    If `wide`, a large table has a few blocks that suit an accelerator. It takes the shape `like` if it
    fits in that.
    """
    mass, lengths = features.mass(), count_runs(np.diff(features.rows.indptr))
    shape, most_rows = _shape(lengths[mass > 0], wide, like)
    order = rng.permutation(np.flatnonzero(mass * present))
    block, slot, start = _pack(lengths[order], shape.runs, most_rows)
    n_blocks = np.int32(block[-1] + 1)

    size = max(shape.blocks, int(n_blocks)), shape.runs
    columns, values = np.zeros((*size, RUN), np.int32), np.zeros((*size, RUN), np.float32)
    slots = np.full(size, shape.slots - 1, np.int32)
    elements = np.full((size[0], shape.slots), ABSENT, np.int32)
    at = np.divmod(ranges(block * shape.runs + start, lengths[order]), shape.runs)
    columns[at], values[at], owners = cut_into_runs(features.rows, order)
    slots[at], elements[block, slot] = slot[owners], order

    more = max(bucket(len(features.weights), 64, 4096), like.features) - len(features.weights)
    of_features = [np.pad(features.weights, (0, more))]
    of_features += [np.pad(each, (0, more), mode="edge") for each in (features.typical(), features.prior())]
    of_elements = padded(mass * present, 0), padded(features.vectors, 0)
    parts = n_blocks, *of_features, *of_elements, np.float32(features.vector_weight)
    return Layout(Block(columns, values, slots, elements), *parts)  # type: ignore[arg-type]


def cluster_table(
    layout: Layout, labels: Int[Array, " elements"], capacity: int
) -> Float[Array, "features clusters"]:
    """Return the sum of each cluster's rows. Labels are below `capacity`."""

    def add(index: Array, table: Array) -> Array:
        block = layout.block(index)
        clusters = labels.at[block.elements].get(mode="clip")[block.slots]
        return table.at[block.features, clusters[:, None]].add(block.values, mode="drop")

    empty = jnp.zeros((len(layout.weights), capacity), jnp.float32)
    return jax.lax.fori_loop(0, layout.n_blocks, add, empty)


def _shape(lengths: np.ndarray, wide: bool, like: Shape) -> tuple[Shape, int]:
    """Return a shape with room for rows of so many runs, and the most rows that a block should take."""
    large = lengths.sum() > LARGE_BLOCK * FEWEST_BLOCKS
    if wide and large:
        n_blocks = max(FEW_BLOCKS, -(-int(lengths.sum()) // WIDE_BLOCK))
        n_rows = -(-len(lengths) // n_blocks)
        n_runs = bucket(max(int(1.125 * lengths.sum() / n_blocks), lengths.max()), 1, 1)
        return Shape(n_blocks + 1, n_runs, bucket(n_rows, 1, 1), 0), n_rows
    n_rows = -(-len(lengths) // FEWEST_BLOCKS)
    n_runs = power_of_two(max(LARGE_BLOCK if large else SMALL_BLOCK, lengths.max()))
    # One long row must not multiply the slots, which each cost a score for every cluster.
    n_slots = min(power_of_two(max(32, n_runs / lengths.mean())), LARGE_BLOCK)
    if n_runs <= like.runs:
        n_runs, n_slots = like.runs, like.slots
    n_rows = min(n_slots, n_rows)
    n_blocks = _pack(lengths, n_runs, n_rows)[0][-1] + 1
    return Shape(max(bucket(int(1.125 * n_blocks), 64, 256), like.blocks), n_runs, n_slots, 0), n_rows


def _pack(lengths: np.ndarray, n_runs: int, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's block, slot and first run, when the rows fill the blocks in order."""
    ends = np.cumsum(lengths)
    starts = ends - lengths
    firsts = [0]
    while firsts[-1] < len(lengths):
        fitting = int(np.searchsorted(ends, starts[firsts[-1]] + n_runs, side="right"))
        firsts.append(min(fitting, firsts[-1] + n_rows))
    block = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    first = np.asarray(firsts)[block]
    return block, np.arange(len(lengths)) - first, starts - starts[first]
