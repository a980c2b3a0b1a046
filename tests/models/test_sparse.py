"""The sparse products and their derivatives, against dense arithmetic."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cotopic.models._sparse import sampled_product

RNG = np.random.default_rng(0)
ROWS, COUNTS = RNG.integers(9, size=(5, 16)), RNG.poisson(2, (5, 16))


def dense_product(weights, table, rows):
    return jnp.take_along_axis(weights @ table.T, rows, axis=1)


# One slice; slices that overlap; and a table that is too wide for one scatter.
@pytest.mark.parametrize("n_topics", [3, 21, 115])
def test_derivatives_of_every_kind_are_those_of_the_dense_product(n_topics):
    at = tuple(np.float32(RNG.uniform(0.1, 1, (n, n_topics))) for n in (5, 9))
    directions = tuple(np.float32(RNG.normal(size=(2, *part.shape))) for part in at)

    @jax.jit(static_argnums=0)
    def derivatives(product):
        def total(at):
            return (COUNTS * jnp.log(product(*at, ROWS))).sum()

        def bend(direction):
            return jax.jvp(jax.grad(total), (at,), (direction,))[1]

        first = jax.tree.map(lambda both: both[0], directions)
        return jax.value_and_grad(total)(at), bend(first), jax.vmap(bend)(directions)

    ours, theirs = (jax.tree.leaves(derivatives(product)) for product in (sampled_product, dense_product))
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
