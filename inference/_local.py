"""The per-document sites, solved inside each step and never stored for the corpus.

Dirichlet sites take conjugate updates. Any other site has a diagonal normal guide in its unconstrained space,
moved by Adam, which needs several times as many updates.
"""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from cotopic.corpus.batches import Batch
from cotopic.inference._density import Density, Point
from cotopic.inference._program import Arrays, to_support

_SLOWER = 5  # updates of a site that is not conjugate, for each that a Dirichlet site needs


class _Iterate(NamedTuple):
    counts: Array
    move: Array  # the last full update, less the counts that it started from
    length: Array  # how much of that move was taken


class Solution(NamedTuple):
    point: Point  # with the other sites at the middle of their guides
    log_scales: Arrays  # of those guides


def solve(
    key: Array, density: Density, point: Point, batch: Batch, updates: int, without: Collection[str] = ()
) -> Solution:
    """Add the local sites to `point`, by `updates` updates of an even start. `without` names sites to ignore."""
    sites, trace = density.sites, density.trace(point, batch)
    iterates = {name: _even(trace[name]["value"].shape) for name in sites.local_dirichlet}
    locations = {name: to_support(trace[name]).inv(trace[name]["value"]) for name in sites.local_other}
    normals = locations, {name: jnp.full_like(location, -1.0) for name, location in locations.items()}
    updates *= _SLOWER if locations else 1
    adam = optax.adam(optax.cosine_decay_schedule(0.5, updates), b1=0.7, b2=0.9)

    def update(carry: tuple, index: Array) -> tuple[tuple, None]:
        iterates, (locations, log_scales), adam_state = carry
        # Every document gets the same draws, so its result does not depend on its place in the batch. Draws
        # come in opposite pairs, which cancels most of their noise.
        event_shapes = {name: x.shape[len(trace[name]["fn"].batch_shape) :] for name, x in locations.items()}
        draws = normal_draws(jax.random.fold_in(key, index // 2), event_shapes)
        noise = {name: (1 - 2 * (index % 2)) * jnp.exp(log_scales[name]) * draws[name] for name in draws}
        here = point.moved(counts=_counts(iterates), free=jax.tree.map(jnp.add, locations, noise))

        targets = density.local_counts(here, batch, without)
        slope = jax.grad(lambda free: -density.total(here.moved(free=free), batch, without))(
            {name: here.free[name] for name in locations}
        )
        moves, adam_state = adam.update((slope, {n: slope[n] * noise[n] - 1 for n in slope}), adam_state)
        iterates = {name: _advance(iterates[name], targets[name]) for name in iterates}
        return (iterates, optax.apply_updates((locations, log_scales), moves), adam_state), None

    start = iterates, normals, adam.init(normals)
    (iterates, (locations, log_scales), _), _ = jax.lax.scan(update, start, jnp.arange(updates))
    return Solution(point.moved(counts=_counts(iterates), free=locations), log_scales)


def normal_draws(key: Array, shapes: dict[str, tuple[int, ...]]) -> Arrays:
    return {
        name: jax.random.normal(jax.random.fold_in(key, place), shapes[name])
        for place, name in enumerate(sorted(shapes))
    }


def noise_of(key: Array, log_scales: Arrays) -> Arrays:
    """A draw from diagonal normal guides, less their locations."""
    draws = normal_draws(key, {name: log_scale.shape for name, log_scale in log_scales.items()})
    return {name: jnp.exp(log_scales[name]) * draws[name] for name in draws}


def _even(shape: tuple[int, ...]) -> _Iterate:
    return _Iterate(jnp.ones(shape), jnp.zeros(shape), jnp.ones((*shape[:-1], 1)))


def _counts(iterates: dict[str, _Iterate]) -> Arrays:
    return {name: iterate.counts for name, iterate in iterates.items()}


def _advance(last: _Iterate, target: Array) -> _Iterate:
    """Move to `target`, or part of the way if the last move overshot.

    Words alone never overshoot, but a sharp term that is not conjugate (a response with little noise) would
    oscillate. How far the new move turns back on the last measures its curvature, as in the secant method.
    """
    move = target - last.counts
    kept = (move * last.move).sum(-1, keepdims=True) / ((last.move**2).sum(-1, keepdims=True) + 1e-12)
    length = last.length / jnp.maximum(1 - kept, last.length)
    return _Iterate(last.counts + length * move, move, length)
