"""What a step climbs: the program's joint density, or a version that is weighted toward prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cotopic.inference._density import Density, Point, prior_of
from cotopic.inference._local import noise_of, solve
from cotopic.inference._program import Arrays, Sites
from cotopic.models import Batch, Runs
from cotopic.runtime import saved

_UPDATES = 8  # of each document in a step; 4 find clearly worse topics
_FEWEST_WORDS = 1000  # of a vocabulary that can spare half of its words
_SEEN = 0.5  # what a word counts for in the topics if it helped to choose the proportions; the others, 1.5


class Ascent(NamedTuple):
    """What one batch says about the shared sites."""

    counts: Arrays  # expected, for the Dirichlet sites
    gradient: Arrays  # for the other sites and the parameters
    score: Array  # the batch's part of the objective


@dataclass(frozen=True)
class Joint:
    """Every observed site informs every latent one, as Bayes's rule has it."""

    def _check(self, sites: Sites) -> None:
        """Any program will do."""

    def _ascent(self, key: Array, density: Density, shared: Point, batch: Batch) -> Ascent:
        half_key, solve_key, normal_key, dirichlet_key = jax.random.split(key, 4)
        seen = counted = batch
        if not density.guide.is_bound:
            seen, counted = _changed(half_key, batch, _half), _changed(half_key, batch, _discounted)
        point, log_scales = solve(solve_key, density, shared, seen, _UPDATES)
        noise = noise_of(normal_key, log_scales)
        counts = jax.grad(lambda tilts: density.total(point.moved(tilts=tilts), counted))(
            point.no_tilts(density.sites.dirichlet)
        )
        # A document's proportions have seen its response. At their mean they would fit it too well, and the
        # estimate of the noise would fall to zero, so the free sites are judged at a draw.
        free = {name: point.free[name] + noise[name] for name in noise}
        drawn = point.moved(free=free, tilts=_tilts_to_a_draw(dirichlet_key, density, point, batch))
        gradient = jax.grad(lambda free: density.total(drawn.moved(free=free), batch))(shared.free)

        if not density.guide.is_bound:
            terms = density.terms(point, batch)
            return Ascent(counts, gradient, jnp.asarray(sum(terms[name] for name in density.sites.observed)))
        terms = density.terms(point.moved(free=free), batch)
        local_entropy = sum(entropy(x).mean() * x.size * batch.present.mean() for x in log_scales.values())
        return Ascent(counts, gradient, jnp.asarray(sum(terms.values()) + local_entropy))


@saved("PredictionWeighted")
@dataclass(frozen=True)
class PredictionWeighted:
    """Learn topics from which `sites` can be predicted (after Hughes et al. 2018).

    A document's proportions are inferred without these sites, as they will be for a new document. The topics
    then climb the likelihood of the words plus that of these sites, differentiated through the inference.

    Args:
        sites: The observed per-document sites to predict.
        weight: What a response counts for, as a fraction of the mean document's length.
        dropout: The share of each document's words that is hidden from the inference, anew at each step.
    """

    sites: tuple[str, ...] = ("response",)
    weight: float = 1.0
    dropout: float = 0.3

    def __post_init__(self) -> None:
        object.__setattr__(self, "sites", (self.sites,) if isinstance(self.sites, str) else tuple(self.sites))
        if not 0 <= self.weight < float("inf"):
            raise ValueError(f"weight must be finite and not negative, got {self.weight!r}.")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {self.dropout!r}.")

    def _check(self, sites: Sites) -> None:
        for name in self.sites:
            if name not in sites.observed:
                raise ValueError(
                    f"The site {name!r} is to be predicted, but only {sites.observed} are observed."
                )
        for name in sites.local_other:
            raise ValueError(
                f"The per-document site {name!r} is not Dirichlet, and prediction weighting differentiates "
                "only conjugate updates. Make it one, or fit the joint density (algorithm='textbook')."
            )

    def _ascent(self, key: Array, density: Density, shared: Point, batch: Batch) -> Ascent:
        thinned = _changed(key, batch, partial(_thinned, dropout=self.dropout))
        point, _ = solve(key, density, shared, thinned, _UPDATES, without=self.sites)
        local = {name: point.counts[name] for name in density.sites.local_dirichlet}
        weight = self.weight * batch.n_tokens / batch.present.sum()

        def predictions(point: Point) -> Array:
            terms = density.terms(point, batch)
            return weight * sum(terms[name] for name in self.sites)

        def update(point: Point) -> Arrays:
            return density.local_counts(point, thinned, self.sites)

        # The solution satisfies local = update(local), so a gradient with respect to it passes back through
        # the series I + J + J^2 + ..., where J is the update's Jacobian. No iterate has to be kept.
        direct = jax.grad(lambda local: predictions(point.moved(counts=local)))(local)
        _, transposed = jax.vjp(lambda local: update(point.moved(counts=local)), local)
        pull = jax.lax.fori_loop(
            0, _UPDATES, lambda _, pull: jax.tree.map(jnp.add, direct, transposed(pull)[0]), direct
        )

        def surrogate(tilts: Arrays) -> Array:
            tilted = point.moved(tilts=tilts)
            through = sum((pull[name] * counts).sum() for name, counts in update(tilted).items())
            return density.total(tilted, batch, self.sites) + predictions(tilted) + through

        counts = jax.grad(surrogate)(point.no_tilts(density.sites.dirichlet))
        gradient = jax.grad(lambda free: density.total(point.moved(free=free), batch))(shared.free)
        terms = density.terms(point, batch)
        score = sum(terms[name] for name in density.sites.observed if name not in self.sites)
        return Ascent(counts, gradient, score + predictions(point))


Objective = Joint | PredictionWeighted


def entropy(log_scale: Array) -> Array:
    return log_scale + 0.5 * jnp.log(2 * jnp.pi * jnp.e)


def _tilts_to_a_draw(key: Array, density: Density, point: Point, batch: Batch) -> Arrays:
    trace, tilts = density.trace(point, batch), {}
    for place, name in enumerate(density.sites.local_dirichlet):
        concentration = prior_of(trace[name]) + point.counts[name]
        draw = jax.random.dirichlet(jax.random.fold_in(key, place), concentration)
        tilts[name] = jnp.maximum(draw, 1e-6 * trace[name]["value"]) / trace[name]["value"] - 1
    return tilts


def _changed(key: Array, batch: Batch, change: Callable[[Array, Runs], Runs]) -> Batch:
    columns = {
        name: change(jax.random.fold_in(key, place), column) if isinstance(column, Runs) else column
        for place, (name, column) in enumerate(batch.columns.items())
    }
    return replace(batch, columns=columns)


def _half(key: Array, runs: Runs) -> Runs:
    """One cell of every pair, at random, in runs of half the length.

    Proportions that come from half of a document's words must explain the other half, so a word that is
    repeated cannot vote itself into a topic. In a small vocabulary one word can be much of a topic, and
    hiding it would mislead.
    """
    if runs.shape[1] < _FEWEST_WORDS:
        return runs
    first, half = _first_of_pair(key, runs), runs.words.shape[1] // 2
    words, values = (jnp.where(first, a[:, :half], a[:, half:]) for a in (runs.words, runs.values))
    return replace(runs, words=words, values=values)


def _discounted(key: Array, runs: Runs) -> Runs:
    """All the cells, with less weight on those of `_half`.

    A word that helped to choose the proportions leans toward the topics that it is already in. Where
    documents say little about their topics, that pull would take each word into a single one.
    """
    if runs.shape[1] < _FEWEST_WORDS:
        return runs
    first = _first_of_pair(key, runs)
    return replace(runs, values=runs.values * jnp.where(jnp.hstack([first, ~first]), _SEEN, 2 - _SEEN))


def _first_of_pair(key: Array, runs: Runs) -> Array:
    return jax.random.bernoulli(key, shape=(len(runs.words), runs.words.shape[1] // 2))


def _thinned(key: Array, runs: Runs, dropout: float) -> Runs:
    kept = jax.random.uniform(key, runs.values.shape) >= dropout
    return replace(runs, values=runs.values * kept / (1 - dropout))
