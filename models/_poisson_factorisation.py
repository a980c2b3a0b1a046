"""Poisson factorisation."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._words import PoissonWords


def poisson_factorisation(
    batch: Batch, n_topics: int, doc_topic_prior: Data = 0.1, topic_word_prior: Data = 0.01
) -> None:
    """Poisson factorisation (Canny 2004).

    The counts are Poisson with the mean `amounts @ rates`, and both factors are Gamma.

    The priors are the Gammas' shapes. Unlike LDA, it explains a document's length too.
    """
    with numpyro.plate("topics", n_topics):
        rates = numpyro.sample("rates", dist.Gamma(jnp.ones(batch.n_words) * topic_word_prior).to_event(1))
    sizes = rates.sum(axis=1)
    numpyro.deterministic("topic_words", rates / sizes[:, None])

    with numpyro.plate("documents", batch.size):
        amounts = numpyro.sample("amounts", dist.Gamma(jnp.ones(n_topics) * doc_topic_prior).to_event(1))
        numpyro.deterministic("proportions", amounts * sizes / (amounts * sizes).sum(axis=1, keepdims=True))
        numpyro.sample("words", PoissonWords(amounts, rates), obs=batch.counts)
