"""Random draws by the million."""

import jax
import jax.numpy as jnp
from jax.scipy.special import erfinv
from jaxtyping import Array


def bulk(key: Array) -> Array:
    """Return a key of XLA's own generator, which fills a large array three times as fast as the default."""
    return jax.random.wrap_key_data(jnp.resize(jax.random.key_data(key), 4), impl="unsafe_rbg")


def log_gamma(key: Array, shape: Array) -> Array:
    """Return the logarithm of a Gamma draw for each `shape`, however small.

    `jax.random.loggamma` loops over the elements. This is Marsaglia and Tsang's (2000) method at `shape` + 2,
    where it accepts over 98% of its proposals; two uniforms then lower the shape. A rejected proposal is
    replaced once, unchecked, which leaves an error below 0.0002 in total variation.
    """
    tiny = jnp.finfo(shape.dtype).eps / 2
    first, test, *lowering = jax.random.uniform(bulk(key), (4, *shape.shape), shape.dtype, tiny)
    centre = shape + 2 - 1 / 3

    def proposal(uniform: Array) -> Array:
        """Return x, of which the draw is centre * (1 + x) ** 3."""
        return jnp.maximum(erfinv(2 * uniform - 1) * jnp.sqrt(2 / 9 / centre), tiny - 1)

    # The test is written with the remainder of log(1 + x)'s series, since its terms nearly cancel.
    x = proposal(first)
    remainder = jnp.where(jnp.abs(x) < 0.1, x**4 * (x / 5 - 1 / 4), jnp.log1p(x) - x + x**2 / 2 - x**3 / 3)
    accepted = jnp.exp(3 * centre * remainder)
    # Given a rejection, `test` is uniform over what lies above `accepted`, and so serves again.
    second = proposal(jnp.clip((test - accepted) / (1 - accepted + tiny), tiny, 1 - tiny))
    boosted = jnp.log(centre) + 3 * jnp.log1p(jnp.where(test <= accepted, x, second))
    return boosted + jnp.log(lowering[0]) / (shape + 1) + jnp.log(lowering[1]) / shape


def whole_numbers(key: Array, mean: Array, variance: Array) -> Array:
    """Return random counts with this mean and nearly this variance: Gamma draws, rounded at random."""
    spread_key, rounding_key = jax.random.split(key)
    beyond_rounding = variance - jnp.minimum(mean, 1 / 4)
    is_spread = (beyond_rounding > 1e-3 * jnp.minimum(mean, 1)) & (mean > 1e-6)
    shape = jnp.where(is_spread, mean**2 / beyond_rounding, 1)
    spread = jnp.where(is_spread, jnp.exp(log_gamma(spread_key, shape)) / shape, 1)
    return jnp.floor(mean * spread + jax.random.uniform(bulk(rounding_key), mean.shape))
