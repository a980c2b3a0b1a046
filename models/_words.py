"""The likelihood of a document's words, with each word's topic summed out."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpyro.distributions import Distribution, constraints

from cotopic.models._batches import Runs

_TINY = 1e-30  # keeps 0 * log(0) at 0 in a padded cell


class Words(Distribution):
    """Bags of words, each drawn from its document's mixture of topics.

        log p(counts[d]) = sum over w of counts[d, w] * log(proportions[d] @ topic_words[:, w])

    That is the probability of the tokens in any one order: the multinomial coefficient is left out, so real
    weights can stand in for counts. Scoring a batch's counts touches only their non-zeros. A draw is a dense
    docs x words array, with `lengths` tokens in each row.
    """

    arg_constraints: ClassVar = {"proportions": constraints.simplex, "topic_words": constraints.simplex}
    pytree_data_fields = ("proportions", "topic_words", "lengths")
    support = constraints.independent(constraints.nonnegative, 1)

    def __init__(
        self,
        proportions: Float[Array, "docs topics"],
        topic_words: Float[Array, "topics words"],
        lengths: Float[Array, " docs"],
    ) -> None:
        self.proportions, self.topic_words, self.lengths = proportions, topic_words, lengths
        super().__init__(proportions.shape[:-1], topic_words.shape[-1:], validate_args=False)

    def log_prob(self, value: Runs | Float[Array, "docs words"]) -> Float[Array, " docs"]:
        if not isinstance(value, Runs):
            return (value * jnp.log(self._mixture() + _TINY)).sum(axis=-1)
        mixture = jnp.einsum(
            "rt,rct->rc",
            self.proportions[value.documents],
            self.topic_words.T[value.words],
            precision="highest",
        )
        return value.sum_by_document(value.values * jnp.log(mixture + _TINY))

    def sample(self, key: jax.Array | None, sample_shape: tuple[int, ...] = ()) -> Float[Array, "... words"]:
        assert key is not None
        # What the sampler's own `shape` means differs between versions of JAX.
        mixture = jnp.broadcast_to(self._mixture(), self.shape(sample_shape))
        return jax.random.multinomial(
            key, jnp.broadcast_to(jnp.round(self.lengths), mixture.shape[:-1]), mixture
        )

    def _mixture(self) -> Float[Array, "docs words"]:
        return jnp.matmul(self.proportions, self.topic_words, precision="highest")
