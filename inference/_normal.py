"""Laplace's approximation for many small problems at once, one in each row."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float

from cotopic.inference._tracing import scan

# The most dimensions of a document that get a full covariance, which takes 64 KB and one Hessian-vector
# product for each dimension. More get a diagonal one.
MOST_FULL = 128
# Past steps from which L-BFGS estimates the curvature. A search is short, and ends with an exact Newton step.
_MEMORY = 4

Energy = Callable[[Float[Array, "docs dims"]], Float[Array, " docs"]]


class Normal(NamedTuple):
    """A normal distribution for each document."""

    mode: Float[Array, "docs dims"]
    root: Float[Array, "docs dims *dims"]  # the precision's Cholesky factor, or the root of its diagonal

    def offsets(self, noise: Float[Array, "draws docs dims"]) -> Float[Array, "draws docs dims"]:
        """Return this normal's draws, less its mode, that correspond to standard normal `noise`."""
        if self.root.ndim == 2:
            return noise / self.root
        return jnp.moveaxis(
            solve_triangular(self.root, jnp.moveaxis(noise, 0, -1), lower=True, trans=1), -1, 0
        )

    def solve(self, vectors: Float[Array, "docs dims"]) -> Float[Array, "docs dims"]:
        """Return the covariance times a vector, in each row."""
        if self.root.ndim == 2:
            return vectors / self.root**2
        return cho_solve((self.root, True), vectors[..., None])[..., 0]

    def log_density(self, noise: Float[Array, "... docs dims"]) -> Float[Array, "... docs"]:
        """Return the log density at the mode plus `offsets(noise)`."""
        diagonal = self.root if self.root.ndim == 2 else jnp.diagonal(self.root, axis1=1, axis2=2)
        return (jnp.log(diagonal) - (noise**2 + jnp.log(2 * jnp.pi)) / 2).sum(-1)


class _Search(NamedTuple):
    """The state of L-BFGS with a trust radius, in units of the guessed scale."""

    at: Float[Array, "docs dims"]
    energy: Float[Array, " docs"]
    slope: Float[Array, "docs dims"]
    radius: Float[Array, "docs 1"]  # of the next step
    variance: Float[Array, "docs 1"]  # along the last step
    moves: Float[Array, "memory docs dims"]  # the last few, each scaled so that `move @ change` is 1 or 0
    changes: Float[Array, "memory docs dims"]  # of the slope


def laplace(key: Array, energy: Energy, start: Array, scale: Array, steps: int) -> Normal:
    """Return the normal approximation at each row's minimum of `energy`.

    L-BFGS finds the minimum, in units of the guessed `scale`, and the precision is the Hessian there.
    """

    def evaluated(at: Array) -> tuple[Array, Array]:
        values, back = jax.vjp(energy, at)
        return values, back(jnp.ones_like(values))[0]

    def step(old: _Search, _: None) -> tuple[_Search, None]:
        move = -_newton(old)
        length = jnp.abs(move).max(1, keepdims=True)
        move *= jnp.minimum(old.radius / (length + 1e-30), 1)
        value, slope = evaluated(scale * (old.at + move))
        change = scale * slope - old.slope
        bend = _dot(move, change)
        usable = jnp.isfinite(bend) & (bend > 1e-4 * jnp.abs(_dot(move, old.slope)) + 1e-7)
        moves, changes = (
            jnp.concatenate([last[1:], jnp.where(usable, new * bend**-0.5, 0)[None]])
            for last, new in ((old.moves, move), (old.changes, change))
        )
        moved = _is_no_worse(value, old.energy) & jnp.isfinite(bend[:, 0])
        longer = jnp.where(length > old.radius, 2, 1) * old.radius
        return _Search(
            _rows(moved, old.at + move, old.at),
            _rows(moved, value, old.energy),
            _rows(moved, scale * slope, old.slope),
            _rows(moved, longer, jnp.minimum(length, old.radius) / 2),
            jnp.where(usable, bend / _dot(change, change), old.variance),
            moves,
            changes,
        ), None

    # The first step is one of length zero, which evaluates the start.
    ones, memory = jnp.ones_like(start[:, :1]), jnp.zeros((_MEMORY, *start.shape), start.dtype)
    first = _Search(start / scale, jnp.inf * ones[:, 0], memory[0], 2 * ones, ones, memory, memory)
    found = scan(step, first, length=steps + 1)[0]
    found = found._replace(at=found.at * scale, slope=found.slope / scale)
    estimate = found.variance**-0.5 / scale

    _, bend = jax.linearize(lambda at: evaluated(at)[1], found.at)
    if start.shape[1] <= MOST_FULL:
        probes = jnp.broadcast_to(jnp.eye(start.shape[1]), (*start.shape, start.shape[1]))
        root = jnp.linalg.cholesky(jax.vmap(bend, 1, 1)(probes), symmetrize_input=False)
        estimate = jax.vmap(jnp.diag)(estimate)
    else:  # Random signs times the Hessian estimate its diagonal (Hutchinson).
        signs = jax.random.rademacher(key, (16, 1, start.shape[1]), start.dtype) * jnp.ones_like(start)
        root = jnp.sqrt((signs * jax.vmap(bend)(signs)).mean(0))
    # Short of a minimum the curvature need not be positive. The search's estimate always is.
    normal = Normal(
        found.at, _rows(jnp.isfinite(root[:, -1, -1] if root.ndim == 3 else root.sum(1)), root, estimate)
    )
    newton = found.at - normal.solve(found.slope)
    return normal._replace(mode=_rows(_is_no_worse(energy(newton), found.energy), newton, found.at))


def _newton(search: _Search) -> Float[Array, "docs dims"]:
    """Return the estimated inverse Hessian times the slope, by Nocedal's two loops."""

    def down(rest: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        return rest - (part := _dot(pair[0], rest)) * pair[1], part

    def up(total: Array, triple: tuple[Array, Array, Array]) -> tuple[Array, None]:
        move, change, part = triple
        return total + (part - _dot(change, total)) * move, None

    rest, parts = jax.lax.scan(down, search.slope, (search.moves, search.changes), reverse=True)
    return jax.lax.scan(up, search.variance * rest, (search.moves, search.changes, parts))[0]


def _dot(these: Array, those: Array) -> Float[Array, "docs 1"]:
    return (these * those).sum(1, keepdims=True)


def _is_no_worse(new: Array, old: Array) -> Array:
    """Return whether the new energy is at most the old one, to within rounding."""
    return new <= old + 4 * jnp.finfo(old.dtype).eps * jnp.abs(old)


def _rows(chosen: Array, these: Array, others: Array) -> Array:
    return jnp.where(chosen.reshape(-1, *[1] * (these.ndim - 1)), these, others)
