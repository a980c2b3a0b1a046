"""The mixture of unigrams."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._priors import at_mode
from cotopic.models._words import Words


def mixture_of_unigrams(batch: Batch, n_topics: int, topic_word_prior: Data = 0.1) -> None:
    """The mixture of unigrams (Nigam et al. 2000). Each document has one topic, which suits short texts.

    A document's inferred "proportions" are the probabilities of its topic.
    """
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample(
            "topic_words", dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        )
    weights = at_mode("topic_weights", dist.Dirichlet(jnp.full(n_topics, 2.0)))

    with numpyro.plate("documents", batch.size):
        topic = numpyro.sample("topic", dist.Categorical(weights))
        proportions = numpyro.deterministic("proportions", jax.nn.one_hot(topic, n_topics))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
