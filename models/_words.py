"""Likelihoods of a document's words, with each word's topic summed out.

Scoring a batch's counts touches only their non-zeros. A draw is a dense docs x words array.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, Int
from numpyro.distributions import Distribution, constraints

from cotopic.models._batches import Runs
from cotopic.models._sparse import sampled_product

_TINY = 1e-30  # keeps 0 * log(0) at 0 in a padded cell

Counts = Runs | Float[Array, "docs words"]


class WordLikelihood(Distribution):
    """Documents that mix topics. The engine reads `weights` and `topics` to start a fit and to score it."""

    support = constraints.independent(constraints.nonnegative, 1)
    pytree_data_fields = ("weights", "topics", "lengths", "groups")

    def __init__(
        self, weights: Array, topics: Array, lengths: Array | None, groups: Array | None = None
    ) -> None:
        wanted = 2 if groups is None else 3
        if jnp.ndim(topics) != wanted or jnp.shape(weights)[-1:] != jnp.shape(topics)[-2:-1]:
            raise ValueError(
                f"{type(self).__name__} takes docs x topics weights, and topics x words or, with `groups=`, "
                f"groups x topics x words; got the shapes {jnp.shape(weights)} and {jnp.shape(topics)}."
            )
        if groups is not None and not jnp.issubdtype(jnp.result_type(groups), jnp.integer):
            raise ValueError(f"groups must be whole numbers from 0, got {jnp.result_type(groups)}.")
        self.weights, self.topics, self.lengths = jnp.asarray(weights), jnp.asarray(topics), lengths
        self.groups = None if groups is None else jnp.asarray(groups)
        super().__init__(jnp.shape(weights)[:-1], jnp.shape(topics)[-1:], validate_args=False)

    def probabilities(self, cells: Runs) -> Float[Array, "runs run"]:
        """Return, for each cell, the probability that a token of its document is its word."""
        return self._at(cells) / self.totals()[cells.documents, None]

    def rows(self, cells: Runs) -> tuple[Float[Array, "rows topics"], Int[Array, "runs run"]]:
        """Return the topics as a table with a row for each word in each group, and each cell's row."""
        rows = cells.words
        if self.groups is not None:
            groups = jnp.clip(self.groups, 0, len(self.topics) - 1)
            rows = rows * len(self.topics) + groups[cells.documents, None]
        return jnp.moveaxis(self.topics, -1, 0).reshape(-1, self.topics.shape[-2]), rows

    def from_rows(self, table: Float[Array, "rows topics"]) -> Float[Array, "*groups topics words"]:
        """Return a table like that of `rows` in the layout of the topics."""
        return jnp.moveaxis(table.reshape(self.topics.shape[-1], *self.topics.shape[:-1]), 0, -1)

    def _tokens(self, value: Counts) -> Float[Array, " docs"]:
        """Return each document's sum of count * log(weights @ topics)."""
        if value.shape[-1:] != self.event_shape:
            raise ValueError(
                f"The topics have {self.event_shape[0]} words, and the counts {value.shape[-1]}."
            )
        if not isinstance(value, Runs):
            return (value * jnp.log(self._dense() + _TINY)).sum(axis=-1)
        return (
            value.sum_by_document(value.values * jnp.log(self._at(value) + _TINY))
            + self._nan_for_unknown_groups()
        )

    def _at(self, cells: Runs) -> Float[Array, "runs run"]:
        """Return these cells of `weights @ topics`."""
        table, rows = self.rows(cells)
        weights = jnp.broadcast_to(self.weights, (cells.shape[0], table.shape[1]))[cells.documents]
        return sampled_product(weights, table, rows)

    def _dense(self) -> Float[Array, "docs words"]:
        if self.groups is None:
            return jnp.matmul(self.weights, self.topics)
        member = jax.nn.one_hot(self.groups, len(self.topics))
        return jnp.einsum("dg,dt,gtw->dw", member, self.weights, self.topics)

    def totals(self) -> Float[Array, " docs"]:
        """Return each document's sum over the words of `weights @ topics`."""
        sums = self.topics.sum(-1)
        return (self.weights * (sums if self.groups is None else sums[self.groups])).sum(-1)

    def _nan_for_unknown_groups(self) -> Float[Array, " docs"] | float:
        """Return NaN for a document whose group has no topics, and else 0. JAX would take the nearest."""
        if self.groups is None:
            return 0.0
        return jnp.where((self.groups >= 0) & (self.groups < len(self.topics)), 0.0, jnp.nan)


class Words(WordLikelihood):
    """Bags of words, each drawn from its document's mixture of topics.

        log p(counts[d]) = sum over w of counts[d, w] * log(proportions[d] @ topic_words[:, w])

    That is the probability of the tokens in any one order: the multinomial coefficient is left out, so real
    weights can stand in for counts. A draw has `lengths` tokens in each row. With `groups`, a whole number
    for each document such as its party or its year, document `d` mixes `topic_words[groups[d]]`.
    """

    def __init__(
        self,
        proportions: Float[Array, "docs topics"],
        topic_words: Float[Array, "*groups topics words"],
        lengths: Float[Array, " docs"],
        *,
        groups: Int[Array, " docs"] | None = None,
    ) -> None:
        super().__init__(proportions, topic_words, lengths, groups)

    @property
    def proportions(self) -> Array:
        return self.weights

    @property
    def topic_words(self) -> Array:
        return self.topics

    def log_prob(self, value: Counts) -> Float[Array, " docs"]:
        return self._tokens(value)

    def sample(self, key: jax.Array | None, sample_shape: tuple[int, ...] = ()) -> Float[Array, "... words"]:
        return _multinomial(key, self.lengths, jnp.broadcast_to(self._dense(), self.shape(sample_shape)))


class PoissonWords(WordLikelihood):
    """Each word's count is Poisson, with the mean `amounts @ rates`. `groups` is as for `Words`."""

    def __init__(
        self,
        amounts: Float[Array, "docs topics"],
        rates: Float[Array, "*groups topics words"],
        *,
        groups: Int[Array, " docs"] | None = None,
    ) -> None:
        super().__init__(amounts, rates, None, groups)

    def log_prob(self, value: Counts) -> Float[Array, " docs"]:
        if isinstance(value, Runs):
            return self._tokens(value) - self.totals() - value.sum_by_document(gammaln(value.values + 1))
        return self._tokens(value) - self.totals() - gammaln(value + 1.0).sum(-1)

    def sample(self, key: jax.Array | None, sample_shape: tuple[int, ...] = ()) -> Float[Array, "... words"]:
        assert key is not None
        return jax.random.poisson(key, self._dense(), self.shape(sample_shape))


class ProductWords(WordLikelihood):
    """A product of experts: each token is drawn from `softmax(proportions @ logits)`.

    Its normaliser needs every word, so it costs one docs x topics x words product for each batch.
    """

    def __init__(
        self,
        proportions: Float[Array, "docs topics"],
        logits: Float[Array, "topics words"],
        lengths: Float[Array, " docs"],
    ) -> None:
        super().__init__(proportions, jax.nn.softmax(logits), lengths)
        self.logits = logits

    pytree_data_fields = ("logits",)  # type: ignore[assignment]

    def probabilities(self, cells: Runs) -> Float[Array, "runs run"]:
        return jnp.exp(self._logs()[cells.documents[:, None], cells.words])

    def log_prob(self, value: Counts) -> Float[Array, " docs"]:
        if not isinstance(value, Runs):
            return (value * self._logs()).sum(-1)
        return value.sum_by_document(value.values * self._logs()[value.documents[:, None], value.words])

    def sample(self, key: jax.Array | None, sample_shape: tuple[int, ...] = ()) -> Float[Array, "... words"]:
        return _multinomial(
            key, self.lengths, jnp.broadcast_to(jnp.exp(self._logs()), self.shape(sample_shape))
        )

    def _logs(self) -> Float[Array, "docs words"]:
        return jax.nn.log_softmax(jnp.matmul(self.weights, self.logits))


def _multinomial(key: jax.Array | None, lengths: Array | None, probabilities: Array) -> Array:
    """Return a multinomial draw for each row.

    The caller broadcasts `probabilities`, because the meaning of JAX's own `shape` differs between versions.
    """
    assert key is not None and lengths is not None
    return jax.random.multinomial(
        key, jnp.broadcast_to(jnp.round(lengths), probabilities.shape[:-1]), probabilities
    )
