"""Changes of `x log x`, of which mutual information is made, in forms that keep their digits in float32."""

import jax.numpy as jnp
from jaxtyping import Array, Float

TINY = 1e-30


def growth(base: Float[Array, "..."], added: Float[Array, "..."]) -> Float[Array, "..."]:
    """`f(base + added) - f(base)` for `f(x) = x log x`, without subtracting two large numbers."""
    return added * jnp.log(base + added + TINY) + base * jnp.log1p(added / (base + TINY))


def change(before: Float[Array, "..."], after: Float[Array, "..."]) -> Float[Array, "..."]:
    """`f(after) - f(before)`: exactly zero in a cell that did not change."""
    return jnp.sign(after - before) * growth(jnp.minimum(before, after), jnp.abs(after - before))


def pooling_loss(a: Float[Array, "..."], b: Float[Array, "..."]) -> Float[Array, "..."]:
    """`f(a) + f(b) - f(a + b)`."""
    return -a * jnp.log1p(b / (a + TINY)) - b * jnp.log1p(a / (b + TINY))
