"""The log-gamma function of positive numbers, by Stirling's series at x + 3, which is exact to 32 bits.

With JAX's, which takes any argument, this and its derivative were a quarter of LDA's time to compile.
"""

import math

import jax
import jax.numpy as jnp
from jax.scipy import special
from jaxtyping import Array


@jax.jit
def gammaln(x: Array) -> Array:
    """Return log Gamma(x) for positive x."""
    if x.dtype != jnp.float32:
        return special.gammaln(x)
    inverse = 1 / (x + 3)
    shift = jnp.log(x * inverse * (1 - 2 * inverse) * (1 - inverse))
    return (x - 0.5) * jnp.log(x + 3) - x - 3 + math.log(2 * math.pi) / 2 + _series(inverse) - shift


@jax.jit
def log_rising(x: Array, n: Array) -> Array:
    """Return gammaln(x + n) - gammaln(x). Subtracting the two would leave only rounding where x is large."""
    if x.dtype != jnp.float32:
        return special.gammaln(x + n) - special.gammaln(x)
    low, high = x + 3, x + n + 3
    stirling = (
        (low - 0.5) * jnp.log1p(n / low) + n * (jnp.log(high) - 1) + _series(1 / high) - _series(1 / low)
    )
    return stirling - jnp.log((x + n) * (1 + n / (x + 1)) * (1 + n / (x + 2))) + jnp.log(x)


def _series(inverse: Array) -> Array:
    """Return the first three correction terms of Stirling's series, given 1 / x."""
    return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))
