"""Hamiltonian moves within a Gibbs sweep, on NumPyro's integrator and its NUTS.

The target changes with every sweep, so a metric cannot be read off the draws, whose spread is the marginal
one. The mean squared gradient is the conditional curvature, and serves as a diagonal metric.

A prior with strong correlations would make every document's steps as short as its shortest axis. So the
documents also share a linear change of coordinates, in which their gradients are uncorrelated.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpyro.infer.hmc_util import IntegratorState, build_tree, velocity_verlet

from cotopic.inference._tracing import hoisted

# The target changes with every sweep, so long trajectories would be wasted. NUTS takes at most 2**7 steps.
_MOST_DOUBLINGS = 7
# The target of the step size's adaptation, between HMC's optimum of 0.65 and Stan's cautious 0.8.
_ACCEPTANCE = 0.75


class Tuning(NamedTuple):
    """The metric and the step size of some independent problems, one in each row."""

    curvature: Float[Array, "*rows dims"]
    log_step: Float[Array, "*rows"]
    updates: Float[Array, ""]
    # Of the rows' first coordinates. They are shared and learned, or each row has its own, which stay fixed.
    axes: Float[Array, "*own some some"]

    @classmethod
    def first(cls, at: Array, n_correlated: int = 0) -> Self:
        """Return a unit metric, and the step size dims ** -1/4 that suits a standard normal."""
        log_step = jnp.full(at.shape[:-1], -jnp.log(at.shape[-1]) / 4)
        return cls(jnp.ones_like(at), log_step, jnp.zeros(()), jnp.eye(n_correlated))

    def along_axes(self, offsets: Float[Array, "rows dims"]) -> Float[Array, "rows dims"]:
        """Return the offsets in the target's own coordinates."""
        if not (n := self.axes.shape[-1]):
            return offsets
        subscripts = "ri,ij->rj" if self.axes.ndim == 2 else "ri,rij->rj"
        first = jnp.einsum(subscripts, offsets[:, :n], self.axes, precision="highest")
        return jnp.hstack([first, offsets[:, n:]])

    def adapted(self, gradient: Array, acceptance: Array, least: Array, is_on: Array) -> "Tuning":
        """Return the tuning after one more move. Later moves weigh more, since the first are untuned."""
        weight = 3 / (self.updates + 4)
        # The cap keeps one divergent gradient from freezing a coordinate.
        squares = jnp.minimum(jnp.nan_to_num(gradient**2, nan=0), 100 * self.curvature)
        curvature = jnp.maximum(self.curvature + weight * (squares - self.curvature), least)
        log_step = self.log_step + jnp.sqrt(weight) * (acceptance - _ACCEPTANCE)
        # The step stays below exp(0.3) = 1.35, since leapfrog on a unit normal is unstable from 2.
        new = Tuning(curvature, jnp.minimum(log_step, 0.3), self.updates + 1, self.axes)
        if self.axes.ndim == 2 and (n := len(self.axes)):
            new = new._replace(axes=_decorrelating(gradient[:, :n], weight) @ self.axes)
        return jax.tree.map(lambda new, old: jnp.where(is_on, new, old), new, self)


def _decorrelating(gradients: Float[Array, "rows dims"], weight: Array) -> Float[Array, "dims dims"]:
    """Return the symmetric matrix that removes the share `weight` of the columns' correlations."""
    columns = jnp.nan_to_num(gradients / jnp.linalg.norm(gradients, axis=0))
    values, vectors = jnp.linalg.eigh(columns.T @ columns)
    return vectors * (1 + weight * (values - 1)) ** -0.5 @ vectors.T


class Move(NamedTuple):
    at: Array
    gradient: Array
    acceptance: Array


def _kinetic(metric: object, momentum: Array) -> Array:
    """Return the kinetic energy. The coordinates are already scaled, so NumPyro's `metric` is unused."""
    return (momentum**2).sum() / 2


def in_each_row(
    key: Array,
    log_density: Callable[[Array], Array],
    at: Float[Array, "rows dims"],
    tuning: Tuning,
    n_steps: int,
) -> Move:
    """Make a Hamiltonian move of `n_steps` in each row, and accept or reject each by itself."""
    momentum_key, uniform_key = jax.random.split(key)
    jitter, uniforms = jax.random.uniform(uniform_key, (2, len(at)))
    # Each row's own step size is part of its coordinates, in which every step has length 1.
    scale = ((0.5 + jitter) * jnp.exp(tuning.log_step))[:, None] / jnp.sqrt(tuning.curvature)
    density = hoisted(lambda offset: log_density(at + tuning.along_axes(scale * offset)), at)
    _, leapfrog = velocity_verlet(lambda offset: -density(offset).sum(), _kinetic)

    def step(state: IntegratorState, length: Array) -> tuple[IntegratorState, Array]:
        state = leapfrog(length, None, state)
        return state, (state.r**2).sum(1) / 2 - density(state.z)

    # The first step has length zero, and evaluates the start.
    zeros = jnp.zeros_like(at)
    start = IntegratorState(zeros, jax.random.normal(momentum_key, at.shape), jnp.zeros(()), zeros)
    end, energies = jax.lax.scan(step, start, jnp.ones(n_steps + 1).at[0].set(0))
    acceptance = jnp.nan_to_num(jnp.exp(jnp.minimum(energies[0] - energies[-1], 0)), nan=0)
    moved = (uniforms < acceptance)[:, None]
    # A rejected row reports its usual gradient with random signs, which adds no curvature or correlation.
    gradient = jnp.where(moved, end.z_grad / scale, jnp.sqrt(tuning.curvature) * jnp.sign(start.r))
    return Move(jnp.where(moved, at + tuning.along_axes(scale * end.z), at), gradient, acceptance)


def nuts(
    key: Array, gain: Callable[[Array], Array], at: Float[Array, " dims"], tuning: Tuning, is_idle: Array
) -> Move:
    """Make one NUTS move. `gain` is the log density less that at `at`, and ignores the idle coordinates."""
    momentum_key, tree_key = jax.random.split(key)
    scale = tuning.curvature**-0.5
    # In a flat direction a trajectory would never turn, so the idle ones stay at rest.
    momentum = jnp.where(is_idle, 0, jax.random.normal(momentum_key, at.shape))
    start, leapfrog = velocity_verlet(hoisted(lambda offset: -gain(at + scale * offset), at), _kinetic)
    first, unit = start(jnp.zeros_like(at), momentum), jnp.ones_like(at)
    depths = _MOST_DOUBLINGS, _MOST_DOUBLINGS
    # 1000 is NumPyro's own threshold of the energy error at which a trajectory has diverged.
    tree = build_tree(leapfrog, _kinetic, first, unit, jnp.exp(tuning.log_step), tree_key, 1000.0, depths)
    gradient = jnp.sqrt((first.z_grad**2 + tree.z_proposal_grad**2) / 2) / scale
    return Move(at + scale * tree.z_proposal, gradient, tree.sum_accept_probs / tree.num_proposals)
