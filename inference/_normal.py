"""Laplace's approximation for many small problems at once, one in each row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float

MOST_FULL = 128  # numbers for each document that get a full covariance; more get a diagonal one

Energy = Callable[[Float[Array, "docs dims"]], Float[Array, " docs"]]


class Normal(NamedTuple):
    mode: Float[Array, "docs dims"]
    root: Float[Array, "docs dims *dims"]  # the precision's Cholesky factor, or the root of its diagonal

    def offsets(self, noise: Float[Array, "draws docs dims"]) -> Float[Array, "draws docs dims"]:
        """From standard normal draws to this normal's, less its mode."""
        if self.root.ndim == 2:
            return noise / self.root
        return jnp.moveaxis(
            solve_triangular(self.root, jnp.moveaxis(noise, 0, -1), lower=True, trans=1), -1, 0
        )

    def solve(self, vectors: Float[Array, "docs dims"]) -> Float[Array, "docs dims"]:
        """The covariance times a vector, in each row."""
        return (
            vectors / self.root**2
            if self.root.ndim == 2
            else cho_solve((self.root, True), vectors[..., None])[..., 0]
        )

    def log_density(self, noise: Float[Array, "... docs dims"]) -> Float[Array, "... docs"]:
        """At the mode plus `offsets(noise)`."""
        diagonal = self.root if self.root.ndim == 2 else jnp.diagonal(self.root, axis1=1, axis2=2)
        return (jnp.log(diagonal) - (noise**2 + jnp.log(2 * jnp.pi)) / 2).sum(-1)


class _Search(NamedTuple):
    at: Array
    energy: Array
    slope: Array
    inverse: Array  # BFGS's estimate of the inverse Hessian, or its diagonal
    radius: Array  # of the next step, in units of `scale`


def laplace(key: Array, energy: Energy, start: Array, scale: Array, steps: int) -> Normal:
    """Find each row's minimum by BFGS, from a guess of its `scale`, and take the exact curvature there."""
    is_full = start.shape[1] <= MOST_FULL

    def evaluated(at: Array) -> tuple[Array, Array]:
        values, back = jax.vjp(energy, at)
        return values, back(jnp.ones_like(values))[0]

    def times(inverse: Array, vectors: Array) -> Array:
        return (inverse * vectors[:, None, :]).sum(-1) if is_full else inverse * vectors

    def outer(a: Array, b: Array) -> Array:
        return a[:, :, None] * b[:, None, :] if is_full else a * b

    def step(old: _Search, _: None) -> tuple[_Search, None]:
        move = -times(old.inverse, old.slope)
        length = jnp.abs(move / scale).max(1)
        move *= jnp.minimum(old.radius / (length + 1e-30), 1)[:, None]
        value, slope = evaluated(old.at + move)
        change = slope - old.slope
        bend = (move * change).sum(1, keepdims=True)
        turned, along = times(old.inverse, change), move / bend
        mixed = (bend + (change * turned).sum(1, keepdims=True)) / 2 * along - turned
        usable = jnp.isfinite(value) & (bend[:, 0] > 1e-4 * jnp.abs(move * old.slope).sum(1) + 1e-7)
        inverse = _rows(usable, old.inverse + outer(along, mixed) + outer(mixed, along), old.inverse)
        moved = _Search(
            old.at + move, value, slope, inverse, jnp.where(length > old.radius, 2, 1) * old.radius
        )
        stayed = old._replace(inverse=inverse, radius=jnp.minimum(length, old.radius) / 2)
        return _rows(_is_no_worse(value, old.energy) & jnp.isfinite(slope).all(1), moved, stayed), None

    # The first step is one of length zero, which evaluates the start.
    guess = jax.vmap(jnp.diag)(scale**2) if is_full else scale**2
    first = _Search(
        start, jnp.full(len(start), jnp.inf), jnp.zeros_like(start), guess, jnp.full(len(start), 2.0)
    )
    found, _ = jax.lax.scan(step, first, length=steps + 1)

    _, bend = jax.linearize(lambda at: evaluated(at)[1], found.at)
    if is_full:
        probes = jnp.broadcast_to(jnp.eye(start.shape[1])[:, None], (start.shape[1], *start.shape))
        root = jnp.linalg.cholesky(jnp.moveaxis(jax.vmap(bend)(probes), 0, 1))
        estimate = jax.vmap(jnp.diag)(jnp.diagonal(found.inverse, axis1=1, axis2=2) ** -0.5)
    else:  # Random signs times the Hessian estimate its diagonal (Hutchinson).
        signs = jax.random.rademacher(key, (16, 1, start.shape[1]), start.dtype) * jnp.ones_like(start)
        root, estimate = jnp.sqrt((signs * jax.vmap(bend)(signs)).mean(0)), found.inverse**-0.5
    # Short of a minimum the curvature need not be positive. BFGS's always is.
    normal = Normal(found.at, _rows(jnp.isfinite(root.reshape(len(start), -1)).all(1), root, estimate))
    newton = found.at - normal.solve(found.slope)
    return normal._replace(mode=_rows(_is_no_worse(energy(newton), found.energy), newton, found.at))


def _is_no_worse(new: Array, old: Array) -> Array:
    return new <= old + 4 * jnp.finfo(old.dtype).eps * jnp.abs(old)


def _rows(chosen: Array, these: Any, others: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(chosen.reshape(-1, *[1] * (a.ndim - 1)), a, b), these, others)
