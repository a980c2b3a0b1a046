"""Response families: the generalised linear model of supervised LDA.

A family samples its own parameters and returns the function from a document's proportions to the
distribution of its response. Proportions sum to 1, so a topic's weight is the linear predictor of a document
that is wholly about that topic, and no intercept is needed.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from cotopic.runtime import saved

Link = Callable[[Float[Array, "docs topics"]], dist.Distribution]
Family = Callable[[int], Link]


@saved("gaussian")
def gaussian(n_topics: int) -> Link:
    """A real response. The priors suit one that has been scaled to mean 0 and variance 1."""
    weights = _weights(3.0, n_topics)
    noise = numpyro.sample("noise", dist.LogNormal(-0.5, 1.0))
    return lambda proportions: dist.Normal(_linear(proportions, weights), noise)


@saved("bernoulli")
def bernoulli(n_topics: int) -> Link:
    """A response of 0 or 1, with the logit link."""
    weights = _weights(10.0, n_topics)
    return lambda proportions: dist.Bernoulli(logits=_linear(proportions, weights))


@saved("categorical")
def categorical(n_topics: int, n_classes: int) -> Link:
    """A class from 0 to `n_classes - 1`, with the softmax link. Bind `n_classes` with `partial`."""
    weights = _weights(10.0, n_topics, n_classes)
    return lambda proportions: dist.Categorical(logits=_linear(proportions, weights))


@saved("poisson")
def poisson(n_topics: int) -> Link:
    """A count, with the log link."""
    weights = _weights(5.0, n_topics)
    return lambda proportions: dist.Poisson(jnp.exp(_linear(proportions, weights)))


def observe(name: str, distribution: dist.Distribution, values: Array | None) -> None:
    """A sample site whose NaN values count for nothing. With no values at all, it is to be predicted."""
    if values is None:
        numpyro.sample(name, distribution)
        return
    known = ~jnp.isnan(values)
    values = jnp.where(known, values, distribution.support.feasible_like(values))
    if distribution.support.is_discrete:
        values = values.astype(jnp.int32)
    event_axes = range(-distribution.event_dim, 0)
    numpyro.sample(name, distribution.mask(known.all(axis=tuple(event_axes))), obs=values)


def _weights(scale: float, *shape: int) -> Array:
    return jnp.asarray(numpyro.sample("weights", dist.Normal(0.0, scale).expand(shape).to_event()))


def _linear(proportions: Float[Array, "docs topics"], weights: Array) -> Array:
    return jnp.matmul(proportions, weights, precision="highest")
