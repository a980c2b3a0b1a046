"""The structural topic model."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data, table
from cotopic.models._priors import at_mode
from cotopic.models._words import Words


def stm(
    batch: Batch, n_topics: int, n_covariates: int, n_groups: int = 0, topic_word_prior: Data = 0.05
) -> None:
    """The structural topic model (Roberts, Stewart and Airoldi 2016).

    Its topics are correlated, and their prevalence and their wording vary with the documents' columns.

    The table "covariates", which should be standardised, moves the mean of a document's logits. With
    `n_groups`, the column "groups" tilts each topic's words, and -1 there is an unknown group. The tilts have
    a normal prior, where the paper has a sparse one. `cotopic.STM` makes both columns from formulas.
    """
    with numpyro.plate("topics", n_topics):
        words = dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        topics = numpyro.sample("base" if n_groups else "topic_words", words)
    if n_groups:
        dialects = at_mode("dialects", dist.Normal().expand([n_groups, 1, batch.n_words]))
        tilts = at_mode("tilts", dist.Normal().expand([n_groups, n_topics, batch.n_words]))
        tilted = topics * jnp.exp(0.5 * (dialects + tilts))
        by_group = numpyro.deterministic("group_topic_words", tilted / tilted.sum(-1, keepdims=True))
        topics = numpyro.deterministic("topic_words", by_group.mean(0))
    if (groups := batch.get("groups") if n_groups else None) is not None:
        topics, groups = jnp.concatenate([topics[None], by_group]), groups + 1

    mean = numpyro.param("mean", jnp.zeros(n_topics))
    effects = at_mode("effects", dist.Normal().expand([n_covariates, n_topics]))
    factor = numpyro.param("factor", 2 * jnp.eye(n_topics), constraint=dist.constraints.lower_cholesky)
    centred = factor - jnp.mean(factor, axis=0)
    numpyro.deterministic("covariance", centred @ centred.T)

    with numpyro.plate("documents", batch.size):
        means = mean + table(batch, "covariates", n_covariates) @ effects
        logits = numpyro.sample("logits", dist.MultivariateNormal(means, scale_tril=factor))
        proportions = numpyro.deterministic("proportions", jax.nn.softmax(logits))
        words = Words(proportions, topics, batch.counts.lengths, groups=groups)
        numpyro.sample("words", words, obs=batch.counts)
