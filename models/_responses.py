"""Response families: the generalised linear model of supervised LDA.

A family samples its own parameters and returns the function from a document's proportions to the
distribution of its response. Proportions sum to 1, so a topic's weight is the linear predictor of a document
that is wholly about that topic, and no intercept is needed. Given `n_words`, its function takes the
documents' weighted words as well.

The weights' priors are weak: their scales allow any prediction that is plausible on the link's scale.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike
from jaxtyping import Array

from cotopic.runtime import saved

Link = Callable[..., dist.Distribution]
Family = Callable[..., Link]


@saved("gaussian")
def gaussian(n_topics: int, *, n_words: int | None = None) -> Link:
    """Return the link for a real response. The priors suit one with mean 0 and variance 1."""
    weights = _weights(3.0, n_topics)
    noise = numpyro.sample("noise", dist.LogNormal(-0.5, 1.0))
    linear = _linear(weights, n_words, noise)
    return lambda *inputs: dist.Normal(linear(*inputs), noise)


@saved("bernoulli")
def bernoulli(n_topics: int, *, n_words: int | None = None) -> Link:
    """Return the logit link, for a response of 0 or 1."""
    linear = _linear(_weights(10.0, n_topics), n_words, 5.0)
    return lambda *inputs: dist.Bernoulli(logits=linear(*inputs))


@saved("categorical")
def categorical(n_topics: int, n_classes: int, *, n_words: int | None = None) -> Link:
    """Return the softmax link, for a class from 0 to `n_classes - 1`. Bind `n_classes` with `partial`."""
    linear = _linear(_weights(10.0, n_topics, n_classes), n_words, 5.0)
    return lambda *inputs: dist.Categorical(logits=linear(*inputs))


@saved("poisson")
def poisson(n_topics: int, *, n_words: int | None = None) -> Link:
    """Return the log link, for a count."""
    linear = _linear(_weights(5.0, n_topics), n_words, 0.5)
    return lambda *inputs: dist.Poisson(jnp.exp(linear(*inputs)))


def observe(name: str, distribution: dist.Distribution, values: Array | None) -> None:
    """Add an observed site that ignores NaN values. If `values` is None, the site is predicted."""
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


def _linear(weights: Array, n_words: int | None, scale: ArrayLike) -> Callable[..., Array]:
    """Return the linear predictor. With `n_words` it has a term for the words, whose prior has this `scale`.

    The prior has no normaliser, which integrating the words' weights out would cancel. A Gaussian's noise is
    then estimated from the evidence, where the residuals of so many weights would take it to zero.
    """

    def of_topics(proportions: Array) -> Array:
        return jnp.matmul(proportions, weights)

    if n_words is None:
        return of_topics
    word_weights = numpyro.param("word_weights", jnp.zeros((n_words, *weights.shape[1:])))
    numpyro.factor("word_weights/prior", -jnp.square(word_weights / scale).sum() / 2)
    return lambda proportions, words: of_topics(proportions) + words @ word_weights
