"""Priors that several programs share."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float


def learned_prior(n_topics: int) -> Float[Array, " topics"]:
    """Return the parameter "doc_topic_prior": a learned Dirichlet concentration for each topic."""
    start = jnp.full(n_topics, 0.1)
    return jnp.asarray(numpyro.param("doc_topic_prior", start, constraint=dist.constraints.positive))


def at_mode(name: str, prior: dist.Distribution) -> Array:
    """Return a site with this prior that is estimated by its posterior mode.

    It is faster to fit than `numpyro.sample(name, prior)`, but has no posterior deviation.
    """
    value = jnp.asarray(numpyro.param(name, prior.mean, constraint=prior.support))
    numpyro.factor(f"{name}/prior", prior.log_prob(value).sum())
    return value
