"""Drawing each token's topic, given the mixture that it came from.

The mixture's weights or topics may be *collapsed*. A token then sees their prior plus the counts of the other
tokens (Griffiths and Steyvers 2004). A draw of them would have seen the token itself, and would hold it where
it is. On real text, a chain that collapses both needs a fifth to a tenth of the sweeps.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from cotopic.inference._blocks import BLOCK, Blocks, Factor, draw_topics
from cotopic.models import Runs, WordLikelihood
from cotopic.runtime import power_of_two

# A word that a document repeats more often than this is cheaper to draw as one multinomial.
_MOST_REPEATS = 256


class Assignments(NamedTuple):
    """How many tokens took each topic, the log likelihood of all of them, and each single token's topic."""

    by_document: Float[Array, "docs topics"]
    by_word: Float[Array, "*groups topics words"]
    log_likelihood: Float[Array, ""]
    topics: Int[Array, "blocks size"] | None = None


class Collapsed(NamedTuple):
    """The tokens' last topics, and the prior of each collapsed part, in any shape that broadcasts to it.

    The `unsampled` documents' counts are kept out of the topics' prior, where they would cost each token one
    more lookup.
    """

    last: Int[Array, "blocks size"] | None = None
    weights: Array | None = None
    topics: Array | None = None
    unsampled: Float[Array, "words *groups topics"] | None = None


class Capacity(NamedTuple):
    """The array sizes that a corpus needs, rounded up so that similar corpora share compiled code."""

    tokens: int
    frequent: int  # cells with more than `_MOST_REPEATS` tokens

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        frequent = int(np.sum(values > _MOST_REPEATS))
        tokens = max(n_tokens(values), values.size, BLOCK)
        return cls(power_of_two(tokens), frequent and power_of_two(frequent))


def n_tokens(values: np.ndarray) -> int:
    """Return how many tokens of these counts are drawn one by one."""
    return int(np.ceil(values[values <= _MOST_REPEATS]).sum(dtype=np.float64))


def assign(
    key: Array, mixture: WordLikelihood, cells: Runs, capacity: Capacity, collapsed: Collapsed | None = None
) -> Assignments:
    """Draw every token's topic. A count that is not whole is shared evenly by the next whole number.

    A chain that collapses anything passes `collapsed` each time. The first time, it is empty.
    """
    topics, words = mixture.rows(cells)
    weights = jnp.broadcast_to(mixture.weights, (cells.shape[0], topics.shape[1]))

    # Each cell's count, and its rows of `weights` and of `topics`.
    values, rows, words = cells.values.ravel(), jnp.repeat(cells.documents, words.shape[1]), words.ravel()

    single_key, frequent_key = jax.random.split(key)
    by_document, by_word, score = jnp.zeros_like(weights), jnp.zeros_like(topics), jnp.zeros(())
    if capacity.frequent:
        [places] = jnp.nonzero(values > _MOST_REPEATS, size=capacity.frequent)
        counts = values[places] * (jnp.arange(capacity.frequent) < jnp.sum(values > _MOST_REPEATS))
        joint = weights[rows[places]] * topics[words[places]] + 1e-37
        drawn = jax.random.multinomial(frequent_key, jnp.round(counts), joint / joint.sum(1, keepdims=True))
        by_document, by_word = by_document.at[rows[places]].add(drawn), by_word.at[words[places]].add(drawn)
        score = (counts * jnp.log(joint.sum(1))).sum()

    repeats = jnp.where(values > _MOST_REPEATS, 0, jnp.ceil(values)).astype(jnp.int32)
    blocks = Blocks.of(rows, words, values, repeats, capacity.tokens, apart=collapsed is not None)
    of_documents, of_words, sizes = Factor(weights, by_document), Factor(topics, by_word), None
    last, weights_prior, topics_prior, unsampled = collapsed or Collapsed()
    outside = 0 if unsampled is None else unsampled.reshape(by_word.shape)
    if weights_prior is not None:
        prior = jnp.atleast_2d(weights_prior) * jnp.ones(weights.shape[1])
        of_documents = Factor(prior, by_document, is_collapsed=True)
        others = jnp.maximum(cells.lengths - 1, 0) + prior.sum(1)
        score -= (cells.lengths - by_document.sum(1)) @ jnp.log(others)
    if topics_prior is not None:
        of_words, sizes = _collapsed_topics(topics_prior, by_word + outside, mixture.topics.shape)
    found = draw_topics(single_key, blocks, of_documents, of_words, sizes, last)
    by_word = found.by_word if unsampled is None else jnp.maximum(found.by_word - outside, 0)
    return Assignments(found.by_document, mixture.from_rows(by_word), score + found.score, found.topics)


def _collapsed_topics(prior: Array, by_word: Array, shape: tuple[int, ...]) -> tuple[Factor, Factor]:
    """Return the factor of the words, and its sums over them. A prior that all topics share is one column."""
    *groups, _, n_words = shape
    prior = jnp.broadcast_to(prior, (*groups, jnp.atleast_2d(prior).shape[-2], n_words))
    prior = jnp.moveaxis(prior, -1, 0).reshape(len(by_word), -1)
    prior_sums, sizes = (table.reshape(n_words, -1, table.shape[1]).sum(0) for table in (prior, by_word))
    return Factor(prior, by_word, is_collapsed=True), Factor(prior_sums, sizes, is_collapsed=True)
