"""The kernel that draws single tokens' topics, a block of tokens at a time."""

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from cotopic.runtime import slice_width

# Tokens that are drawn at once: few enough for a CPU's cache, or enough to keep an accelerator busy.
BLOCK = 2048
_ACCELERATOR_BLOCK = 2**20
# The tokens of a block do not see each other's counts, which biases a collapsed chain in proportion to the
# block's share of the corpus. With one block, LDA's prior is 35% too large, so this many leave about 0.5%.
FEWEST_BLOCKS = 64
_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class Blocks(NamedTuple):
    """Each token's row of the weights and of the topics, and what it counts for. Padding counts for 0."""

    rows: Int[Array, "blocks size"]
    words: Int[Array, "blocks size"]
    amounts: Float[Array, "blocks size"]
    n_used: Int[Array, ""]

    @classmethod
    def of(cls, rows: Array, words: Array, values: Array, repeats: Array, capacity: int, apart: bool) -> Self:
        """Return each cell as `repeats` tokens. With `apart`, neighbouring tokens are in different blocks.

        They are then shared among a few blocks at a time, so that those blocks' documents stay in the cache.
        """
        size, total = BLOCK if jax.default_backend() == "cpu" else _ACCELERATOR_BLOCK, repeats.sum()
        size = min(size, capacity // (2 * FEWEST_BLOCKS if apart else 1))
        places, n_used = jnp.arange(capacity).reshape(-1, size), -(-total // size)
        if apart:
            n_groups = jnp.maximum(-(-n_used // (2 * FEWEST_BLOCKS)), 1)
            stride = jnp.maximum(-(-n_used // n_groups), jnp.clip(total, 1, FEWEST_BLOCKS))
            group, place = jnp.divmod(jnp.arange(len(places))[:, None], stride)
            places, n_used = (group * size + jnp.arange(size)) * stride + place, n_groups * stride
        cells = jnp.repeat(jnp.arange(len(values)), repeats, total_repeat_length=capacity)
        cells = cells.at[places].get(mode="clip")
        amounts = jnp.where(places < total, (values / jnp.maximum(repeats, 1))[cells], 0)
        return cls(rows[cells], words[cells], amounts, n_used)


class Factor(NamedTuple):
    """A table that weighs a token's topics: a draw, or a prior to which the counts are added."""

    given: Float[Array, "#rows #topics"]
    counts: Float[Array, "rows topics"]
    is_collapsed: bool = False


class Drawn(NamedTuple):
    by_document: Float[Array, "docs topics"]
    by_word: Float[Array, "rows topics"]
    score: Float[Array, ""]  # the sum of the logarithms of the tokens' total weights
    topics: Int[Array, "blocks size"]


def draw_topics(
    key: Array, blocks: Blocks, documents: Factor, words: Factor, sizes: Factor | None, last: Array | None
) -> Drawn:
    """Return a topic for each token, in proportion to `documents * words / sizes`, and the counts with them.

    If the tokens have `last` topics, those are counted first, and each block's are taken out in its turn.
    """
    n_topics, factors = documents.counts.shape[1], [documents, words, *([sizes] if sizes else [])]
    # Padding gets no weight from the documents, and a size of 1.
    given = [_sliced(each.given, n_topics, fill) for each, fill in zip(factors, (0, 0, 1), strict=False)]

    def rows_of(numbers: Any) -> list[Array]:
        rows, words = blocks.rows[numbers], blocks.words[numbers]
        return [rows, words, *([words % len(sizes.counts)] if sizes else [])]

    def counted(tables: list[Array], topics: Array, numbers: Any, signs: Any = 1) -> list[Array]:
        """Return the tables with these blocks added at flat places, which is twice as fast as at pairs."""
        amounts, chosen = signs * blocks.amounts[numbers], topics[numbers]
        return [
            table.ravel().at[rows * table[0].size + chosen].add(amounts, **_UNCHECKED).reshape(table.shape)
            for table, rows in zip(tables, rows_of(numbers), strict=False)
        ]

    def block(number: Array, carry: tuple[list[Array], Array, Array]) -> tuple[list[Array], Array, Array]:
        # XLA would copy a table that was changed after it was read, so a block is counted in the next turn.
        tables, topics, score = carry
        signs = jnp.stack([number > 0, -1.0])[: 1 if last is None else 2, None]
        tables = counted(tables, topics, number + np.array([-1, 0])[: len(signs)], signs)
        rows = rows_of(number)
        inverse = 1 / (given[2] + tables[2]) if sizes else None

        def weights(*place: Array | int) -> Array:
            found = 1.0 if inverse is None else _at(inverse, rows[2], *place)
            for factor, table, counts, row in zip(factors[:2], given, tables, rows, strict=False):
                found *= _at(table, row, *place) + (_at(counts, row, *place) if factor.is_collapsed else 0)
            return jnp.maximum(found, 0)  # Counts that are not whole leave rounding errors.

        uniforms = jax.random.uniform(keys[number], (2, len(rows[0])))
        chosen, total = _drawn(uniforms, weights, tables[0].shape[1])
        score += blocks.amounts[number] @ jnp.log(total + 1e-37)
        return tables, topics.at[number].set(jnp.minimum(chosen, n_topics - 1).astype(topics.dtype)), score

    keys, tables = jax.random.split(key, len(blocks.rows)), [_sliced(f.counts, n_topics) for f in factors]
    if last is not None:  # The padding is left out: it all adds to one entry, which stalls a GPU.
        tables[:2] = jax.lax.fori_loop(0, blocks.n_used, lambda n, some: counted(some, last, n), tables[:2])
        tables[2:] = [tables[1].reshape(-1, *sums.shape).sum(0) for sums in tables[2:]]
    start = tables, jnp.zeros_like(blocks.rows) if last is None else last, jnp.zeros(())
    tables, topics, score = jax.lax.fori_loop(0, blocks.n_used, block, start)
    tables = counted(tables, topics, blocks.n_used - 1)
    by_document, by_word = (jnp.maximum(t.reshape(len(t), -1)[:, :n_topics], 0) for t in tables[:2])
    return Drawn(by_document, by_word, score, topics)


def _sliced(table: Array, n_topics: int, fill: float = 0) -> Float[Array, "rows slices lanes"]:
    """Return the table with its rows cut into slices, the last of them padded. One column stays one."""
    if table.shape[1] < n_topics:
        return table[:, :, None]
    width = slice_width(n_topics)
    padded = jnp.pad(table, ((0, 0), (0, -n_topics % width)), constant_values=fill)
    return padded.reshape(len(table), -1, width)


def _at(table: Float[Array, "#rows #slices #lanes"], *place: Array | int) -> Array:
    """Return the entries at `place`. An axis of length 1 broadcasts, and so is read only once."""
    single = tuple(axis for axis in range(len(place)) if table.shape[axis] == 1)
    table, kept = table.squeeze(single), [index for axis, index in enumerate(place) if axis not in single]
    if kept and isinstance(kept[0], int):
        table = table[kept.pop(0)]
    return table.at[*jnp.broadcast_arrays(*kept)].get(**_UNCHECKED) if kept else table


def _drawn(
    uniforms: Float[Array, "2 tokens"], weights: Callable[..., Array], n_slices: int
) -> tuple[Int[Array, " tokens"], Float[Array, " tokens"]]:
    """Return a topic for each token, and the sum of its weights, which are `weights(slice, lane)`.

    It draws the topic's lane first, and then its slice. No array then has a number for each token and topic.
    The lanes' running sums are a matrix product, since XLA's `cumsum` is several times as slow.
    """
    of_lane, of_slice = (1 - 1e-6) * uniforms
    lanes = reduce(jnp.add, map(weights, range(n_slices)))
    ends = lanes @ np.triu(np.ones((width := lanes.shape[1], width), lanes.dtype))
    lane = (ends[:, :-1] <= of_lane[:, None] * ends[:, -1:]).sum(1)
    *within, total = accumulate(weights(number, lane) for number in range(n_slices))
    return lane + sum(width * (end <= of_slice * total) for end in within), ends[:, -1]
