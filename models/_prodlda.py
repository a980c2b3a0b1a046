"""ProdLDA, and the encoder that is its guide."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch, Runs
from cotopic.models._priors import at_mode
from cotopic.models._words import ProductWords


def prodlda(batch: Batch, n_topics: int) -> None:
    """ProdLDA (Srivastava and Sutton 2017), whose topics are multiplied where LDA's are added.

    Fit it with `prodlda_encoder` as the guide.

    A learned background takes the place of the paper's batch normalisation. "topic_words" is the distribution
    of a document that is wholly about each topic.
    """
    background = numpyro.param("background", jnp.zeros(batch.n_words))
    experts = background + at_mode("deviations", dist.Normal(0.0, 2.0).expand([n_topics, batch.n_words]))
    numpyro.deterministic("topic_words", jax.nn.softmax(experts))

    with numpyro.plate("documents", batch.size):
        logits = numpyro.sample("logits", dist.Normal(0.0, 2.0).expand([n_topics]).to_event(1))
        proportions = numpyro.deterministic("proportions", jax.nn.softmax(logits))
        numpyro.sample("words", ProductWords(proportions, experts, batch.counts.lengths), obs=batch.counts)


def prodlda_encoder(batch: Batch, n_topics: int, width: int = 64) -> None:
    """The guide of `prodlda`: a neural network from a document's counts to the posterior of its "logits".

    A new document therefore takes one pass through the network, and no optimisation.
    """

    def layer(name: str, inputs: Runs | jax.Array, size: int) -> jax.Array:
        shape = inputs.shape[1], size
        weights = numpyro.param(
            f"{name}/weights", lambda key: jax.random.normal(key, shape) / shape[0] ** 0.5
        )
        return inputs @ weights + numpyro.param(f"{name}/bias", jnp.zeros(size))

    hidden = jax.nn.softplus(layer("hidden", batch.counts, width))
    posterior = dist.Normal(
        layer("mean", hidden, n_topics), jax.nn.softplus(layer("scale", hidden, n_topics))
    )
    with numpyro.plate("documents", batch.size):
        numpyro.sample("logits", posterior.to_event(1))
