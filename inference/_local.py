"""The per-document sites, solved inside each step and never stored for the corpus.

Dirichlet sites take conjugate updates. Any other site takes damped Newton steps in its unconstrained space,
and its guide is the diagonal normal at their mode (Laplace's approximation).
"""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cotopic.inference._density import Density, Point
from cotopic.inference._program import Arrays, to_support
from cotopic.models import Batch

_SLOWER = 3  # updates of a site that is not conjugate, for each that a Dirichlet site needs


class Solution(NamedTuple):
    point: Point  # with the sites that are not Dirichlet at the middle of their guides
    log_scales: Arrays  # of those guides


class _Dirichlet(NamedTuple):
    counts: Array
    move: Array  # the last full update, less the counts that it started from
    length: Array  # how much of that move was taken


class _Normal(NamedTuple):
    location: Array
    precision: Array


def solve(
    key: Array, density: Density, point: Point, batch: Batch, updates: int, without: Collection[str] = ()
) -> Solution:
    """Add the local sites to `point`, from an even start. `without` names observed sites to ignore."""
    trace = density.trace(point, batch)
    dirichlets = {name: _even(trace[name]["value"].shape) for name in density.sites.local_dirichlet}
    starts = {name: to_support(trace[name]).inv(trace[name]["value"]) for name in density.sites.local_other}
    normals = {name: _Normal(start, jnp.full_like(start, 4.0)) for name, start in starts.items()}
    updates *= _SLOWER if normals else 1

    def at(dirichlets: dict[str, _Dirichlet], normals: dict[str, _Normal]) -> Point:
        counts = {name: guide.counts for name, guide in dirichlets.items()}
        return point.moved(counts=counts, free={name: guide.location for name, guide in normals.items()})

    def update(guides: tuple[dict, dict], index: Array) -> tuple[tuple[dict, dict], None]:
        here, (dirichlets, normals) = at(*guides), guides
        targets = density.local_counts(here, batch, without)
        dirichlets = {name: _conjugate_step(guide, targets[name]) for name, guide in dirichlets.items()}

        # Random signs times the Hessian estimate its diagonal (Hutchinson). Every document gets the same
        # signs, so its result does not depend on its place in the batch.
        probes = {}
        for place, (name, guide) in enumerate(normals.items()):
            shape = guide.location.shape[len(trace[name]["fn"].batch_shape) :]
            signs = jax.random.rademacher(jax.random.fold_in(key, index * len(normals) + place), shape)
            probes[name] = signs * jax.lax.rsqrt(guide.precision)
        gradient = jax.grad(lambda free: density.total(here.moved(free=free), batch, without))
        slopes, bends = jax.jvp(gradient, ({name: here.free[name] for name in normals},), (probes,))
        rate = 0.6 - 0.5 * index / updates
        normals = {n: _newton_step(normals[n], slopes[n], -bends[n] / probes[n], rate) for n in normals}
        return (dirichlets, normals), None

    (dirichlets, normals), _ = jax.lax.scan(update, (dirichlets, normals), jnp.arange(updates))
    log_scales = {name: -0.5 * jnp.log(guide.precision) for name, guide in normals.items()}
    return Solution(at(dirichlets, normals), log_scales)


def noise_of(key: Array, log_scales: Arrays) -> Arrays:
    """A draw from diagonal normal guides, less their locations."""
    return {
        name: jnp.exp(log_scale) * jax.random.normal(jax.random.fold_in(key, place), log_scale.shape)
        for place, (name, log_scale) in enumerate(sorted(log_scales.items()))
    }


def _even(shape: tuple[int, ...]) -> _Dirichlet:
    return _Dirichlet(jnp.ones(shape), jnp.zeros(shape), jnp.ones((*shape[:-1], 1)))


def _conjugate_step(last: _Dirichlet, target: Array) -> _Dirichlet:
    """Move to `target`, or part of the way if the last move overshot.

    Words alone never overshoot, but a sharp term that is not conjugate (a response with little noise) would
    oscillate. How far the new move turns back on the last measures its curvature, as in the secant method.
    """
    move = target - last.counts
    kept = (move * last.move).sum(-1, keepdims=True) / ((last.move**2).sum(-1, keepdims=True) + 1e-12)
    length = last.length / jnp.maximum(1 - kept, last.length)
    return _Dirichlet(last.counts + length * move, move, length)


def _newton_step(last: _Normal, slope: Array, curvature: Array, rate: Array) -> _Normal:
    precision = jnp.maximum((1 - rate) * last.precision + rate * curvature, last.precision / 2)
    reach = 1 + jax.lax.rsqrt(last.precision)
    return _Normal(last.location + jnp.clip(rate * slope / precision, -reach, reach), precision)
