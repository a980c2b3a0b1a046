"""Latent Dirichlet allocation."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._priors import learned_prior
from cotopic.models._words import Words


def lda(
    batch: Batch,
    n_topics: int,
    doc_topic_prior: Data | None = None,
    topic_word_prior: Data = 0.01,
) -> Float[Array, "docs topics"]:
    """LDA (Blei, Ng and Jordan 2003), with each word's topic summed out. Returns the proportions.

    `doc_topic_prior` is the paper's alpha, and is learned, one value for each topic, when it is None.
    `topic_word_prior` is its eta, and `topic_words` its beta. Either prior may be an array.
    """
    prior = learned_prior(n_topics) if doc_topic_prior is None else jnp.ones(n_topics) * doc_topic_prior
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample(
            "topic_words", dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        )

    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(prior))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
    return proportions
