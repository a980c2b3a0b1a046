"""The moves of one sweep. Each takes a position to the next, and leaves its density invariant."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from cotopic.inference import _hamiltonian
from cotopic.inference._augmented import Augmented, Position
from cotopic.inference._conjugate import Conjugate, curvatures, expected, latent_counts
from cotopic.inference._density import for_each_document
from cotopic.inference._hamiltonian import Tuning
from cotopic.inference._kernels import Kernel
from cotopic.inference._program import Arrays, joint_values, unwrapped
from cotopic.inference._random import log_gamma, whole_numbers
from cotopic.inference._tokens import Assignments, Capacity, Collapsed, assign
from cotopic.inference._tracing import scan

# Floors of the Hamiltonian metric. The first only keeps a step finite. The second is for the logarithm of a
# conjugate site: with no counts its density has a long flat tail beside a steep wall, and a step that was
# tuned in the tail would diverge at the wall.
_LEAST_CURVATURE, _LEAST_OF_A_LOGARITHM = 1e-8, 0.05
# Of a document in a sweep of the whole corpus. Its target changes with every sweep, so more would be wasted.
_LEAPFROG_STEPS = 6
# A second derivative divides by the square of a value, and float32 holds the square of this.
_LEAST_TO_SQUARE = 1e-15

Posteriors = dict[str, Conjugate]
Assigned = dict[str, Assignments]


def enumerate_values(key: Array, density: Augmented, position: Position) -> Position:
    """Draw each document's discrete sites together."""
    names = density.kernels.having(Kernel.ENUMERATED)
    choices = joint_values(density.trace(position), names)

    def score(_: None, choice: Position) -> tuple[None, Array]:
        values = {name: jnp.full_like(position[name], value) for name, value in choice.items()}
        return None, density.terms(position | values, names).local

    chosen = jax.random.categorical(key, scan(score, None, choices)[1], axis=0)
    return position | {name: jnp.asarray(choices[name], position[name].dtype)[chosen] for name in names}


def draw_tokens(
    key: Array,
    density: Augmented,
    position: Position,
    capacities: Sequence[Capacity],
    last: Assigned,
    unsampled: Arrays,
) -> Assigned:
    """Return each mixture's assignments. Unless it has `last` ones, its tokens see the position's draws.

    `unsampled` has the counts that documents outside the batch give to collapsed topics.
    """
    trace, mixtures, found = density.trace(position), density.kernels.mixtures, dict(last)

    def prior(term: str, part: str, counts: str) -> Array | None:
        """Return the prior of a site whose counts the tokens see, plus its counts in the other mixtures."""
        if (name := getattr(mixtures[term], part)) not in mixtures[term].counted:
            return None
        others = [other for other in mixtures if other != term and getattr(mixtures[other], part) == name]
        own = jnp.asarray(getattr(unwrapped(trace[name]["fn"]), "concentration", 1), float)
        return own + sum(getattr(found[other], counts) for other in others)

    for (term, mixture), capacity in zip(mixtures.items(), capacities, strict=True):
        collapsed, (key, own_key) = Collapsed() if mixture.counted else None, jax.random.split(key)
        if term in last:
            priors = prior(term, "weights", "by_document"), prior(term, "topics", "by_word")
            collapsed = Collapsed(last[term].topics, *priors, unsampled.get(mixture.topics or ""))
        words, cells = unwrapped(trace[term]["fn"]), density.batch[mixture.column]
        found[term] = assign(own_key, words, cells, capacity, collapsed)
    return found


def given_expected_counts(
    density: Augmented, position: Position, name: str, curvature: Array | None
) -> Conjugate:
    """Return a local conjugate site's distribution, given the counts that it expects at this position.

    Without its `curvature`, it must be a Dirichlet, and only the words give it counts.
    """
    terms, internal = density.reached([name]), density.internal(position, name)
    if curvature is None:
        terms = terms.intersection(density.program.words)
    slope = jax.grad(lambda value: density.of_sites(position, terms, {name: value}).local.sum())(internal)
    counts, rates = expected(density.form(name), internal, slope, curvature)
    prior = Conjugate.of(density.trace(position)[name])
    rate = None if prior.prior_rate is None else prior._replace(rates=rates).scale
    return prior._replace(prior=prior.prior + jnp.maximum(counts, 0), prior_rate=rate)


def propose_from_counts(
    key: Array, density: Augmented, position: Position, name: str, curvature: Array | None = None
) -> Position:
    """Make a Metropolis move of a local conjugate site, proposed from `given_expected_counts`."""
    draw_key, accept_key = jax.random.split(key)
    site = density.trace(position)[name]
    proposal = partial(given_expected_counts, density, name=name, curvature=curvature)

    def log_weight(position: Position, proposal: Conjugate) -> Array:
        proposed = for_each_document(
            site, proposal.log_density(density.logs(position, name)), density.batch.size
        )
        return density.terms(position, [name]).local - proposed

    forward = proposal(position)
    new = position | {name: density.placed(name, forward.log_draw(draw_key))}
    ratio = log_weight(new, forward) - log_weight(position, proposal(new))
    accepted = jnp.log(jax.random.uniform(accept_key, ratio.shape)) < ratio
    return position | {
        name: jnp.where(accepted.reshape(-1, *[1] * (new[name].ndim - 1)), new[name], position[name])
    }


def in_rows(position: Position, names: list[str]) -> tuple[Array, Callable[[Array], Position]]:
    """Return these local sites side by side, a row for each document, and the way back."""
    sites = [position[name] for name in names]
    unravel = jax.vmap(ravel_pytree([rows[0] for rows in sites])[1])
    rows = jax.vmap(lambda row: ravel_pytree(row)[0])(sites)
    return rows, lambda rows: dict(zip(names, unravel(rows), strict=True))


def move_documents(
    key: Array,
    density: Augmented,
    position: Position,
    names: list[str],
    tuning: Tuning,
    adapting: Array,
    n_steps: int = _LEAPFROG_STEPS,
) -> tuple[Position, Tuning]:
    """Make a Hamiltonian move of each document's sites `names`."""
    rows, unravel = in_rows(position, names)
    move = _hamiltonian.in_each_row(
        key, lambda rows: density.terms(position | unravel(rows), names).local, rows, tuning, n_steps
    )
    least = in_rows(_least_curvatures(density, position, names), names)[0]
    return position | unravel(move.at), tuning.adapted(move.gradient, move.acceptance, least, adapting)


def move_shared(
    key: Array, density: Augmented, position: Position, names: list[str], tuning: Tuning, adapting: Array
) -> tuple[Position, Tuning]:
    """Make a NUTS move of the sites `names`, which may include local ones."""
    at, unravel = ravel_pytree({name: position[name] for name in names})
    before = density.terms(position, names)

    def gain(at: Array) -> Array:
        return density.total(jax.tree.map(jnp.subtract, density.terms(position | unravel(at), names), before))

    def padding(name: str) -> Array:
        rows = ~density.batch.present if name in density.kernels.axes else False
        return jnp.broadcast_to(rows, position[name].shape[::-1]).T

    is_idle = ravel_pytree({name: padding(name) for name in names})[0]
    move = _hamiltonian.nuts(key, gain, at, tuning, is_idle)
    least = ravel_pytree(_least_curvatures(density, position, names))[0]
    return position | unravel(move.at), tuning.adapted(move.gradient, move.acceptance, least, adapting)


def draw_from_counts(
    key: Array, density: Augmented, position: Position, name: str
) -> tuple[Position, Posteriors]:
    """Draw a Dirichlet, Beta or Gamma site from the counts that the density's derivatives give it."""
    probe_key, moment_key, counts_key, draw_key = jax.random.split(key, 4)
    internal, form = jnp.maximum(density.internal(position, name), _LEAST_TO_SQUARE), density.form(name)
    prior, likelihood = Conjugate.of(density.trace(position)[name]), density.reached([name])

    def total(internal: Position) -> Array:
        return density.total(density.of_sites(position, likelihood, internal))

    curvature = curvatures(probe_key, total, {name: internal}, {name: form})[name]
    if density.kernels.of[name] == Kernel.GIBBS:
        counts, rates = expected(form, internal, jax.grad(total)({name: internal})[name], curvature)
    else:
        mean, variance, rates = latent_counts(
            moment_key, lambda x: total({name: x}), internal, form, curvature
        )
        counts = whole_numbers(counts_key, mean, jnp.minimum(variance, mean))
    if form.family == "gamma" or rates is None:
        posterior = prior._replace(counts=counts, rates=rates)
        logs = posterior.log_draw(draw_key)
    else:  # A simplex's rates act as a Gamma's do.
        scale = 1 + rates / jnp.maximum(form.sum(prior.prior + mean - rates * internal), 1e-3)
        posterior = prior._replace(prior=prior.prior / scale, counts=counts / scale)
        logs = log_gamma(draw_key, prior.prior + counts) - jnp.log(scale)
    return position | {name: density.placed(name, logs)}, {name: posterior}


def draw_collapsed(
    key: Array, density: Augmented, position: Position, unsampled: Arrays
) -> tuple[Position, Posteriors]:
    """Draw the sites that the other moves had integrated out. `unsampled` is as for `draw_tokens`."""
    names, trace = density.kernels.having(Kernel.COLLAPSED), density.trace(position)
    drawn, posteriors = {}, {}
    for name, (shares_key, total_key) in zip(names, jax.random.split(key, (len(names), 2)), strict=True):
        posterior = density.collapsed(trace[name])
        posteriors[name] = posterior = posterior._replace(counts=posterior.counts + unsampled.get(name, 0))
        logs, prior = posterior.log_draw(shares_key), Conjugate.of(trace[name])
        if prior.prior_rate is not None:  # The words say nothing of the Gammas' total.
            logs += log_gamma(total_key, total := prior.form.sum(prior.prior)) - jnp.log(prior.prior_rate)
            rate = prior.prior_rate * prior.form.sum(posterior.prior + posterior.counts) / total
            posteriors[name] = prior._replace(counts=posterior.counts, rates=rate - prior.prior_rate)
        drawn[name] = density.placed(name, logs)
    return position | drawn, posteriors


def _least_curvatures(density: Augmented, position: Position, names: list[str]) -> Position:
    """Return the floor of the metric, for each entry of the sites `names`."""
    least = {
        name: _LEAST_OF_A_LOGARITHM if name in density.kernels.families else _LEAST_CURVATURE
        for name in names
    }
    return {name: jnp.full_like(position[name], least[name]) for name in names}
