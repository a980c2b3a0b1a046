"""Drawing each token's topic, given the mixture that it came from."""

from functools import reduce
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from cotopic.models import Runs, WordLikelihood
from cotopic.runtime import power_of_two, slice_width

# Tokens that are drawn at once: few enough for a CPU's cache, or enough to keep an accelerator busy.
_BLOCK = 2048
_ACCELERATOR_BLOCK = 2**20
# A word that a document repeats more often than this is cheaper to draw as one multinomial.
_MOST_REPEATS = 256


class Assignments(NamedTuple):
    """How many tokens took each topic, and the log likelihood of all of them."""

    by_document: Float[Array, "docs topics"]
    by_word: Float[Array, "*groups topics words"]
    log_likelihood: Float[Array, ""]


class Capacity(NamedTuple):
    """The array sizes that a corpus needs, rounded up so that similar corpora share compiled code."""

    tokens: int
    frequent: int  # cells with more than `_MOST_REPEATS` tokens

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        frequent = int(np.sum(values > _MOST_REPEATS))
        tokens = max(n_tokens(values), values.size, _BLOCK)
        return cls(power_of_two(tokens), frequent and power_of_two(frequent))


def n_tokens(values: np.ndarray) -> int:
    """Return how many tokens of these counts are drawn one by one."""
    return int(np.ceil(values[values <= _MOST_REPEATS]).sum(dtype=np.float64))


def assign(key: Array, mixture: WordLikelihood, cells: Runs, capacity: Capacity) -> Assignments:
    """Draw every token's topic. A count that is not whole is shared evenly by the next whole number."""
    topics, words = mixture.rows(cells)
    weights = jnp.broadcast_to(mixture.weights, (cells.shape[0], topics.shape[1]))

    # Each cell's count, and its rows of `weights` and of `topics`.
    values, rows, words = cells.values.ravel(), jnp.repeat(cells.documents, words.shape[1]), words.ravel()

    single_key, frequent_key = jax.random.split(key)
    found = _one_by_one(single_key, weights, topics, values, rows, words, capacity.tokens)
    if capacity.frequent:
        [places] = jnp.nonzero(values > _MOST_REPEATS, size=capacity.frequent)
        counts = values[places] * (jnp.arange(capacity.frequent) < jnp.sum(values > _MOST_REPEATS))
        joint = weights[rows[places]] * topics[words[places]] + 1e-37
        drawn = jax.random.multinomial(frequent_key, jnp.round(counts), joint / joint.sum(1, keepdims=True))
        found = Assignments(
            found.by_document.at[rows[places]].add(drawn),
            found.by_word.at[words[places]].add(drawn),
            found.log_likelihood + (counts * jnp.log(joint.sum(1))).sum(),
        )
    return found._replace(by_word=mixture.from_rows(found.by_word))


def _one_by_one(
    key: Array, weights: Array, topics: Array, values: Array, rows: Array, words: Array, capacity: int
) -> Assignments:
    """Return the assignments of the tokens that are drawn singly, which are processed in blocks."""
    n_topics = topics.shape[1]
    size = min(_BLOCK if jax.default_backend() == "cpu" else _ACCELERATOR_BLOCK, capacity)
    repeats = jnp.where(values > _MOST_REPEATS, 0, jnp.ceil(values)).astype(jnp.int32)
    cells, total = jnp.repeat(jnp.arange(len(values)), repeats, total_repeat_length=capacity), repeats.sum()
    amounts = jnp.where(jnp.arange(capacity) < total, (values / jnp.maximum(repeats, 1))[cells], 0)
    tokens = [part.reshape(-1, size) for part in (rows[cells], words[cells], amounts)]
    width = slice_width(n_topics)
    of_documents, of_words = (
        jnp.pad(table, ((0, 0), (0, -n_topics % width))).reshape(len(table), -1, width)
        for table in (weights, topics)
    )

    def added(table: Array, places: Array, amounts: Array) -> Array:
        """Return the table with `amounts` added at flat `places`, which is twice as fast as at pairs."""
        return table.ravel().at[places].add(amounts, mode="promise_in_bounds").reshape(table.shape)

    def block(number: Array, sums: Assignments) -> Assignments:
        row, word, amount = (part[number] for part in tokens)
        topic, probability = _drawn(keys[number], of_documents, of_words, row, word)
        topic = jnp.minimum(topic, n_topics - 1)
        return Assignments(
            added(sums.by_document, row * n_topics + topic, amount),
            added(sums.by_word, word * n_topics + topic, amount),
            sums.log_likelihood + (amount * jnp.log(probability + 1e-37)).sum(),
        )

    keys = jax.random.split(key, capacity // size)
    nothing = Assignments(jnp.zeros_like(weights), jnp.zeros_like(topics), jnp.zeros(()))
    return jax.lax.fori_loop(0, -(-total // size), block, nothing)


def _drawn(
    key: Array,
    weights: Float[Array, "docs slices lanes"],
    topics: Float[Array, "words slices lanes"],
    rows: Int[Array, " tokens"],
    words: Int[Array, " tokens"],
) -> tuple[Int[Array, " tokens"], Float[Array, " tokens"]]:
    """Return a topic for each token, and the token's probability.

    It draws the topic's lane first, and then its slice. No array then has a number for each token and topic.
    """
    (n_slices, width), uniforms = weights.shape[1:], jax.random.uniform(key, (2, len(rows)))

    def joint(*place: Array) -> Array:
        unchecked: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
        return weights.at[rows, *place].get(**unchecked) * topics.at[words, *place].get(**unchecked)

    slices = [jnp.full_like(rows, number) for number in range(n_slices)]
    lane, probability = categorical(uniforms[0], reduce(jnp.add, map(joint, slices)))
    within = jnp.stack([joint(number, lane) for number in slices], 1)
    return categorical(uniforms[1], within)[0] * width + lane, probability


def categorical(
    uniforms: Float[Array, " rows"], weights: Float[Array, "rows choices"]
) -> tuple[Int[Array, " rows"], Float[Array, " rows"]]:
    """Return a choice for each row, in proportion to its weights, and the sum of those weights.

    The running sums are a matrix product, since XLA's `cumsum` is several times as slow.
    """
    ends = weights @ np.triu(np.ones((weights.shape[1],) * 2, weights.dtype))
    return (ends[:, :-1] <= (1 - 1e-6) * uniforms[:, None] * ends[:, -1:]).sum(1), ends[:, -1]
