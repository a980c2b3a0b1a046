"""The correlated topic model."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._words import Words


def ctm(batch: Batch, n_topics: int, topic_word_prior: Data = 0.05) -> None:
    """Correlated topics (Blei and Lafferty 2007): the proportions are the softmax of a normal vector.

    "covariance" is that of the log proportions less their mean, which is all that a softmax reveals.
    """
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample(
            "topic_words", dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        )
    mean = numpyro.param("mean", jnp.zeros(n_topics))
    factor = numpyro.param("factor", 2 * jnp.eye(n_topics), constraint=dist.constraints.lower_cholesky)
    centred = factor - jnp.mean(factor, axis=0)
    numpyro.deterministic("covariance", centred @ centred.T)

    with numpyro.plate("documents", batch.size):
        logits = numpyro.sample("logits", dist.MultivariateNormal(mean, scale_tril=factor))
        proportions = numpyro.deterministic("proportions", jax.nn.softmax(logits))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
