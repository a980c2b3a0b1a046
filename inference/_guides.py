"""Guides for Dirichlet sites.

A site's posterior is Dirichlet(prior + expected counts). A guide says what value stands in for the site when
the program runs, and so which counts come back.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.special import digamma
from jaxtyping import Array

PlugIn = Callable[[Array, Array, int], Array]  # prior, counts, the simplex's axis


class Guide(NamedTuple):
    shared: PlugIn
    local: PlugIn
    estimate: PlugIn  # what is reported for a document, and what its predictions are made from
    is_bound: bool  # whether the plug-in log density gives the evidence lower bound


def mean(prior: Array, counts: Array, axis: int) -> Array:
    concentration = prior + counts
    return concentration * (1 / concentration.sum(axis, keepdims=True))


def mean_without_own_token(prior: Array, counts: Array, axis: int) -> Array:
    """A collapsed sampler leaves a token out of the counts that choose its topic.

    The token's own part of a count is about 1 when the count is large, and all of it when the count is small.
    n / (n + 1) has both limits, and needs no memory of single tokens.
    """
    return mean(prior, counts - counts / (counts + 1), axis)


def geometric_mean(prior: Array, counts: Array, axis: int) -> Array:
    """exp E[log x], floored so that the product of two stays above zero in float32."""
    concentration = prior + counts
    expected_log = digamma(concentration) - digamma(concentration.sum(axis, keepdims=True))
    return jnp.exp(jnp.maximum(expected_log, -30.0))


GUIDES = {
    "collapsed": Guide(
        shared=mean, local=mean_without_own_token, estimate=mean_without_own_token, is_bound=False
    ),
    "mean-field": Guide(shared=geometric_mean, local=geometric_mean, estimate=mean, is_bound=True),
}
