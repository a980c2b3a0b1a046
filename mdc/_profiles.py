"""One variable's view of the graph, laid out for the kernels.

While its neighbours' clusters stay fixed, all that a variable's moves need is one sparse table: a row for
each of its elements and a column, or *feature*, for each cluster of each neighbour. Each edge adds one more
feature, the row's total on that edge, with a negative sign. With the rows of each cluster summed into
`table`, the variable's share of the objective is then, up to a constant,

    sum(sign[feature] * table[feature, cluster] * log(table[feature, cluster]))

whatever the number of edges, so no kernel knows about edges at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from cotopic.mdc._information import TINY

ABSENT = 2**30  # the label of padding, and of an element with no counts: no kernel moves or counts it
WIDTH = 16  # non-zeros in a segment
BLOCK_SEGMENTS = 512  # a block of this many segments stays in a CPU's cache
FEWEST_BLOCKS = 32  # the elements of a block move at once, so a block must be a small share of them


class Profiles(NamedTuple):
    """Sparse rows cut into segments of equal width, and dealt into blocks of equal shape.

    A block holds whole rows. Padding has the value zero, and an empty slot names the element `ABSENT`.
    """

    features: Int[Array, "blocks segments width"]
    values: Float[Array, "blocks segments width"]
    slots: Int[Array, "blocks segments"]  # the slot of its block that each segment belongs to
    elements: Int[Array, "blocks slots"]  # the element in each slot
    sign: Float[Array, " features"]
    typical: Float[Array, " features"]  # the mean non-zero value
    mass: Float[Array, " elements"]


def bucket(size: int, steps: int = 4) -> int:
    """Round up to one of `steps` sizes in each octave, so that similar problems share compiled code."""
    size = max(int(size), 1)
    unit = max(1, (1 << (size - 1).bit_length()) // (2 * steps))
    return -(-size // unit) * unit


def padded(values: np.ndarray, filler: int) -> np.ndarray:
    """One value for each element, lengthened to the size that the kernels see."""
    return np.pad(values, (0, bucket(len(values), steps=1) - len(values)), constant_values=filler)


def build_profiles(joints: Sequence[sparse.csr_array], rng: np.random.Generator) -> Profiles:
    """Lay out tables that share their rows, each summing to its edge's weight. `rng` deals the rows."""
    totals = np.stack([joint.sum(axis=1) for joint in joints], axis=1)
    mass = totals.sum(axis=1)
    order = rng.permutation(np.flatnonzero(mass))
    rows = sparse.hstack([sparse.csr_array(totals), *joints], format="csr")[order]

    lengths = -(-np.diff(rows.indptr) // WIDTH)  # in segments
    n_segments = bucket(max(lengths.max(), min(BLOCK_SEGMENTS, lengths.sum() // FEWEST_BLOCKS)), steps=1)
    block, slot, start = _pack(lengths, n_segments)
    n_blocks, n_slots = bucket(block[-1] + 1), bucket(slot.max() + 1, steps=2)

    first = block * n_segments + start
    cells = _ranges(first * WIDTH, np.diff(rows.indptr))
    features = np.zeros((n_blocks, n_segments, WIDTH), np.int32)
    values = np.zeros(features.shape, np.float32)
    features.ravel()[cells], values.ravel()[cells] = rows.indices, rows.data
    slots = np.full((n_blocks, n_segments), n_slots - 1, np.int32)
    slots.ravel()[_ranges(first, lengths)] = np.repeat(slot, lengths)
    elements = np.full((n_blocks, n_slots), ABSENT, np.int32)
    elements[block, slot] = order

    n_features = bucket(max(rows.shape[1], WIDTH))
    sign = np.where(np.arange(n_features) < len(joints), -1, 1).astype(np.float32)
    used = np.bincount(rows.indices, minlength=n_features)
    typical = np.where(used, np.bincount(rows.indices, rows.data, n_features) / np.maximum(used, 1), 1)
    mass = padded(mass, 0)
    return jax.device_put(
        Profiles(features, values, slots, elements, sign, typical.astype(np.float32), mass.astype(np.float32))
    )


def cluster_table(
    profiles: Profiles, labels: Int[Array, " elements"], capacity: int
) -> Float[Array, "features clusters"]:
    """Sum the rows of each cluster. An element whose label is `capacity` or more is left out."""
    owners = jnp.take_along_axis(profiles.elements, profiles.slots, axis=1)
    clusters = labels.at[owners].get(mode="clip")
    table = jnp.zeros((len(profiles.sign), capacity), jnp.float32)
    return table.at[profiles.features, clusters[..., None]].add(profiles.values, mode="drop")


def score(profiles: Profiles, table: Float[Array, "features clusters"]) -> Float[Array, ""]:
    """The weighted mutual information between the clusters of `table` and those of their neighbours."""
    shares = table / (table.sum(axis=1, keepdims=True) + TINY)
    return jnp.sum(profiles.sign[:, None] * table * jnp.log(shares + TINY))


def _pack(lengths: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill blocks of `room` segments with rows in order: each row's block, slot and first segment."""
    ends = np.cumsum(lengths)
    starts = ends - lengths
    firsts = [0]
    while firsts[-1] < len(lengths):
        firsts.append(int(np.searchsorted(ends, starts[firsts[-1]] + room, side="right")))
    block = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    first = np.asarray(firsts)[block]
    return block, np.arange(len(lengths)) - first, starts - starts[first]


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
