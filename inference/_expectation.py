"""What a program expects of each topic before it has seen a word: how large, how steady and how flat it is.

A *dispersion* is a variance over its mean. Those of the Dirichlet, Beta and Gamma sites are carried through
the program to its weights and topics by the delta method. Topics that the program treats alike then get equal
values, which draws from the prior would not give them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cotopic.inference._compiling import compiled
from cotopic.inference._conjugate import Conjugate, family_of
from cotopic.inference._flattening import word_axes
from cotopic.inference._program import (
    Arrays,
    Program,
    Site,
    by_document,
    log_density,
    mixture,
    run,
    to_support,
)
from cotopic.models import Batch

# Values that are tried for the scalar sites. With 128, a stick-breaking prior with two learned scalars gets
# its topics in a wrong order in 5 of 30 planted corpora. With this many, it does so in none.
_CANDIDATES = 1024


class Candidates(NamedTuple):
    """The weights' moments at several values of the scalar sites. The first are the usual values."""

    means: Float[np.ndarray, "candidates topics"]
    dispersions: Float[np.ndarray, "candidates topics"]
    log_priors: Float[np.ndarray, " candidates"]


class Expectation(NamedTuple):
    """The prior's moments. The rows of `weights` and `topics`, which are its means, sum to 1."""

    weights: Float[np.ndarray, "docs topics"]
    topics: Float[np.ndarray, "topics words"]
    topics_dispersion: Float[np.ndarray, "topics words"]
    candidates: Candidates

    @property
    def is_exchangeable(self) -> bool:
        """Whether it expects the same of every topic."""
        return _are_alike(self.weights.T, self.candidates.dispersions[0], self.topics, self.topics_dispersion)


def expectation(
    program: Program, batch: Batch, values: Arrays, weights: np.ndarray, topics: np.ndarray
) -> Expectation:
    """Return the prior's moments, given its mean `weights` and `topics` with the sites `values` fixed.

    A learned scalar can decide which topic is the largest, as a stick-breaking concentration does. So if the
    program tells its topics' weights apart, other values of its scalars are tried too.
    """
    weights, topics, inputs = normalised(weights), normalised(topics), jax.device_put((batch, values))
    of_topics, usual = jax.device_get(compiled(_usual_moments, program)(*inputs))
    found = [usual]
    if _scalars(program, values) and not _are_alike(weights.T, usual.dispersions[0]):
        found.append(jax.device_get(compiled(_other_moments, program)(*inputs)))
    candidates = Candidates(*(np.concatenate(parts).astype(float) for parts in zip(*found, strict=True)))
    return Expectation(weights, topics, of_topics, candidates)


def normalised(weights: Any) -> Any:
    """Return the weights divided by their sums over the last axis. A row of zeros stays so."""
    return weights / (weights.sum(-1, keepdims=True) + 1e-30)


def _usual_moments(program: Program, batch: Batch, values: Arrays) -> tuple[Array, Candidates]:
    """Return the topics' dispersions, and the first candidate."""
    means, variances = _moments_of_topics(program, batch, values)
    dispersions = (variances / (means + 1e-30)).reshape(-1, *means.shape[-2:]).mean(0)
    return dispersions, jax.tree.map(lambda leaf: leaf[None], _candidate(program, batch, values, {}))


def _other_moments(program: Program, batch: Batch, values: Arrays) -> Candidates:
    """Return the candidates at standard normal steps from the scalars' usual, unconstrained values."""
    trace, rng = run(program.model, batch, values), np.random.default_rng(0)
    tried = {}
    for name in _scalars(program, values):
        free = (transform := to_support(trace[name])).inv(trace[name]["value"])
        tried[name] = jax.vmap(transform)(free + rng.standard_normal((_CANDIDATES, *jnp.shape(free))))
    return jax.lax.map(lambda scalars: _candidate(program, batch, values, scalars), tried)


def _candidate(program: Program, batch: Batch, values: Arrays, scalars: Arrays) -> Any:
    """Return the moments of a document's weights at these values of the scalars, averaged over the batch."""
    moments = jnp.stack(_moments_of_weights(program, batch, values | scalars))
    means, variances = moments.mean(1, where=batch.present[:, None] > 0)
    trace = run(program.model, batch, values | scalars)
    priors = [log_density(trace[n]).sum() for n in _scalars(program, values) if n not in program.sites.params]
    return Candidates(means + 1e-30, variances / (means + 1e-30), sum(priors, jnp.zeros(())))  # type: ignore[arg-type]


def _moments_of_topics(program: Program, batch: Batch, values: Arrays) -> tuple[Array, Array]:
    """Return the mean and the variance of each word's probability in each topic."""
    trace = run(program.model, batch, values)
    sites = {n: trace[n] for n in program.sites.conjugate if word_axes(trace[n]["value"], batch)}
    if site := _taken_dirichlet(program, sites):
        return site["value"], _variance(site)
    topics, pull = _linearised(program, batch, values, sites, part=1)
    _, push = jax.vjp(pull, topics)  # Unlike `jax.jvp`, this passes through a user's `custom_vjp`.
    [moves] = push(({name: _alternating_deviations(site, batch) for name, site in sites.items()},))
    return topics, moves**2


def _moments_of_weights(program: Program, batch: Batch, values: Arrays) -> tuple[Array, Array]:
    """Return the mean and the variance of each topic's share in each document."""
    trace = run(program.model, batch, values)
    sites = {n: trace[n] for n in program.sites.local_conjugate if not word_axes(trace[n]["value"], batch)}
    if site := _taken_dirichlet(program, sites):
        return site["value"], _variance(site)
    weights, pull = _linearised(program, batch, values, sites, part=0)

    def variance(topic: Array) -> Array:
        [slopes] = pull(jnp.broadcast_to(topic, weights.shape))
        parts = [by_document(site, _variance_along(slopes[n], site)) for n, site in sites.items()]
        return sum((part.reshape(batch.size, -1).sum(1) for part in parts), jnp.zeros(batch.size))

    return weights, jax.lax.map(variance, jnp.eye(weights.shape[1], dtype=weights.dtype)).T


def _taken_dirichlet(program: Program, sites: dict[str, Site]) -> Site | None:
    """Return the site that the first word likelihood takes as it is. Its moments need no derivatives."""
    likelihood = next(iter(program.words))
    return next((site for name, site in sites.items() if likelihood in program.mixes.get(name, ())), None)


def _linearised(
    program: Program, batch: Batch, values: Arrays, sites: dict[str, Site], part: int
) -> tuple[Array, Callable[..., Any]]:
    """Return a `part` of the mixture, normalised, and its vector-Jacobian product with respect to `sites`."""

    def shares(moved: Arrays) -> Array:
        return normalised(mixture(program, run(program.model, batch, values | moved), batch)[part])

    # Without the barrier, XLA would spend seconds on folding the prior's constants.
    return jax.vjp(shares, jax.lax.optimization_barrier({n: site["value"] for n, site in sites.items()}))


def _alternating_deviations(site: Site, batch: Batch) -> Array:
    """Return the site's prior deviations, with every other word's negated so that a topic's sum stays."""
    deviations, axis = jnp.sqrt(_variance(site)), word_axes(site["value"], batch)[-1]
    return deviations * (1 - 2 * (jax.lax.broadcasted_iota(int, deviations.shape, axis) % 2))


def _variance(site: Site) -> Array:
    prior = Conjugate.of(site)
    return prior._replace(prior=jax.lax.optimization_barrier(prior.prior)).variance


def _variance_along(slopes: Array, site: Site) -> Array:
    """Return each entry's part in the variance of `sum(slopes * site)`. A Dirichlet's sum does not vary."""
    if family_of(site) != "dirichlet":
        return slopes**2 * _variance(site)
    mean, total = site["value"], Conjugate.of(site).scale
    return mean * (slopes - (mean * slopes).sum(-1, keepdims=True)) ** 2 / (total + 1)


def _scalars(program: Program, fixed: Arrays) -> list[str]:
    arrays = [name for name in program.sites.shared if hasattr(program.layouts[name], "shape")]
    return [name for name in arrays if program.size(name) == 1 and name not in fixed]


def _are_alike(*by_topic: np.ndarray) -> bool:
    """Return whether the arrays are the same for every topic, up to rounding."""
    return all(np.allclose(each, each[0], rtol=1e-4, atol=0) for each in by_topic)
