"""Where the global sites start: as close to the proposed topics as the program can come."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from cotopic.inference._adam import with_network_rate
from cotopic.inference._conjugate import Conjugate
from cotopic.inference._density import Density, Point
from cotopic.inference._objectives import conjugate_updates
from cotopic.inference._program import floats, mixture, run, to_support
from cotopic.inference._start import RATES, STEPS, misfit
from cotopic.models import Batch


def first_point(
    key: Array, density: Density, batch: Batch, proposal: Array | None, values: dict[str, Any]
) -> Point:
    """Return the global sites at `values`, and the others at their priors or fitted to the proposal."""
    program = density.program
    sites, trace = program.sites, run(program.model, batch, values, key=key)
    starts = {name: Conjugate.of(trace[name]) for name in sites.conjugate}
    for place, (name, prior) in enumerate(starts.items()):
        if name in values:  # as if every document had shown it once
            weight = batch.present.sum() / batch.share
            internal = prior.form.internal(jnp.asarray(values[name], float))
            starts[name] = prior._replace(counts=weight * internal, rates=weight * jnp.ones_like(internal))
        else:
            noise = jax.random.exponential(jax.random.fold_in(key, place), prior.prior.shape)
            starts[name] = prior.started(noise)
    point = Point(
        counts={name: start.counts for name, start in starts.items()},
        rates={name: start.rates for name, start in starts.items() if start.form.family == "gamma"},  # type: ignore[misc]
        free={
            name: floats(to_support(trace[name]).inv(trace[name]["value"]))
            for name in sites.other + sites.params
        },
    )
    if proposal is not None:
        unset = [name for name in sites.shared if name not in values]
        point = _fitted_to_proposal(key, density, floats(proposal), point, batch, unset)
    return point


def _fitted_to_proposal(
    key: Array, density: Density, proposal: Array, point: Point, batch: Batch, names: list[str]
) -> Point:
    """Return the point at which the topics best match the proposal, moving only the sites `names`."""
    program = density.program
    adam = optax.adam(optax.linear_schedule(*RATES, STEPS))
    likelihood = next(iter(program.words))
    names = [name for name in names if likelihood in program.reaches[name]]
    for name in names:
        if likelihood in program.mixes.get(name, ()) and program.layouts[name].shape == proposal.shape:
            site = Conjugate.of(density.trace(point, batch)[name])
            return point.moved(counts={name: site.started(site.form.internal(proposal)).counts})

    def total(point: Point) -> Array:
        _, topics = mixture(program, density.trace(point, batch), batch)
        return density.of_corpus(point, batch) - misfit(proposal, topics)

    def step(carry: tuple[Point, Any], _: None) -> tuple[tuple[Point, Any], None]:
        point, moments = carry
        means = density.plug_in_values(point, batch, program.sites.conjugate, lambda name, site: site.mean)
        centre = point._replace(values=means)
        counts = conjugate_updates(key, density, total, centre)[0]
        for name in point.rates.keys() & names:
            site = Conjugate.of(density.trace(centre, batch)[name], point.counts[name], point.rates[name])
            point = point.moved(rates={name: _keeping_scale(site, counts[name], proposal.shape[1])})
        free = {name: point.free[name] for name in names if name in point.free}
        gradient = jax.grad(lambda free: -total(centre.moved(free=free)))(free)
        moves, moments = adam.update(gradient, moments)
        counts = {name: counts[name] for name in names if name in counts}
        point = point.moved(counts=counts, free=optax.apply_updates(free, with_network_rate(moves)))
        return (point, moments), None

    moments = adam.init({name: point.free[name] for name in names if name in point.free})
    return jax.lax.scan(step, (point, moments), length=STEPS)[0][0]


def _keeping_scale(site: Conjugate, counts: Array, n_words: int) -> Array:
    """Return the rates with which a Gamma takes `counts` and keeps each topic's total.

    A proposal gives only the topics' shapes, and says nothing of those totals.

    As in `mixture`, the words are the program's last axis, and only failing that its first.
    """
    assert site.prior_rate is not None
    prior, counts, means, rate = map(site.form.value, (site.prior, counts, site.mean, site.prior_rate))
    axis = -1 if prior.shape[-1:] == (n_words,) else 0 if prior.shape[:1] == (n_words,) else None
    scale = (prior + counts).sum(axis, keepdims=True) / means.sum(axis, keepdims=True)
    return site.form.internal(jnp.maximum(scale - rate, 0))
