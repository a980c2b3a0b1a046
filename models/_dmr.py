"""Dirichlet-multinomial regression."""

import jax.numpy as jnp
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data, table
from cotopic.models._lda import lda
from cotopic.models._priors import at_mode, learned_prior


def dmr(batch: Batch, n_topics: int, n_covariates: int, topic_word_prior: Data = 0.05) -> None:
    """LDA in which each document's prior is log-linear in its "covariates" (Mimno and McCallum 2008).

    The covariates should be standardised. "effects" is the paper's lambda, covariates x topics.
    """
    effects = at_mode("effects", dist.Normal().expand([n_covariates, n_topics]))
    prior = learned_prior(n_topics) * jnp.exp(table(batch, "covariates", n_covariates) @ effects)
    lda(batch, n_topics, prior, topic_word_prior)
