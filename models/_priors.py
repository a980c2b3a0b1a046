"""Priors that several programs share."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float


def learned_prior(n_topics: int) -> Float[Array, " topics"]:
    """The parameter "doc_topic_prior": a Dirichlet's concentration for each topic."""
    start = jnp.full(n_topics, 0.1)
    return jnp.asarray(numpyro.param("doc_topic_prior", start, constraint=dist.constraints.positive))


def at_mode(name: str, prior: dist.Distribution) -> Array:
    """`numpyro.sample(name, prior)`, estimated by its posterior mode. That is faster, with no deviation."""
    value = jnp.asarray(numpyro.param(name, prior.mean, constraint=prior.support))
    numpyro.factor(f"{name}/prior", prior.log_prob(value).sum())
    return value
