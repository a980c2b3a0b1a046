"""The dynamic topic model."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._priors import at_mode, learned_prior
from cotopic.models._words import Words


def dtm(batch: Batch, n_topics: int, n_periods: int, drift: Data = 0.5) -> None:
    """The dynamic topic model (Blei and Lafferty 2006), whose topics take a random walk through time.

    The column "periods" numbers each document's period from 0. `drift` is the standard deviation of the
    change in a word's log probability from one period to the next. The proportions are Dirichlet, with a
    prior that drifts too. "period_topic_words" is periods x topics x words, and "topic_words" its mean.
    """

    def walk(name: str, *shape: int) -> jax.Array:
        steps = at_mode(name, dist.Normal().expand([n_periods - 1, *shape]))
        taken = jnp.tri(n_periods, n_periods - 1, -1)
        return jnp.tensordot(drift * (taken - taken.mean(0)), steps, 1)

    background = numpyro.param("background", jnp.zeros(batch.n_words))
    centres = background + at_mode("deviations", dist.Normal(0.0, 3.0).expand([n_topics, batch.n_words]))
    logits = centres + walk("word_steps", n_topics, batch.n_words)
    by_period = numpyro.deterministic("period_topic_words", jax.nn.softmax(logits))
    overall = numpyro.deterministic("topic_words", by_period.mean(0))
    priors = numpyro.deterministic(
        "period_priors", learned_prior(n_topics) * jnp.exp(walk("steps", n_topics))
    )

    periods = batch.get("periods")
    prior, topics = (priors.mean(0), overall) if periods is None else (priors[periods], by_period)
    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(prior))
        words = Words(proportions, topics, batch.counts.lengths, groups=periods)
        numpyro.sample("words", words, obs=batch.counts)
