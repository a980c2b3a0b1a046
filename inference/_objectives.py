"""What a step climbs: the program's joint density, or a version that is weighted toward prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cotopic.inference._conjugate import curvatures, updates
from cotopic.inference._density import Density, Point, over_the_batch, summed
from cotopic.inference._local import Branch, Documents
from cotopic.inference._program import Arrays, Program, unwrapped
from cotopic.inference._responsibilities import Counts, mixture_counts, uncertain_mixtures
from cotopic.models import Batch, Runs
from cotopic.runtime import saved

# Conjugate updates of each document in a step. With 4, a fit finds clearly worse topics.
UPDATES = 8
# Draws of each document's sites for a gradient: two antithetic pairs. The batch averages out their noise.
_DRAWS = 4


class Ascent(NamedTuple):
    """The expected counts and the gradient that one batch gives the global sites."""

    counts: Arrays  # expected, for the conjugate sites
    rates: Arrays
    gradient: dict[str, Any]  # for the other sites and the parameters
    score: Array  # the batch's part of the objective
    documents: Documents


@dataclass(frozen=True)
class Joint:
    """Every observed site informs every latent one, as Bayes's rule has it."""

    def _check(self, program: Program) -> None:
        """Accept any program."""

    def _ascent(self, key: Array, density: Density, shared: Point, batch: Batch) -> Ascent:
        """Solve the batch's documents at the `shared` point, and return the update that they imply."""
        probe_key, draw_key, count_key = jax.random.split(key, 3)
        documents = Documents(density, shared, batch, UPDATES, extrapolates=not density.guide.is_bound)
        mixtures, shares = uncertain_mixtures(density), documents.weights * batch.present
        tokens = documents.each(partial(mixture_counts, count_key, documents), shares) if mixtures else {}
        rest = replace(density, without=density.without + mixtures)

        def total(shared: Point, of: Callable[[Point, Branch], Array]) -> Array:
            local = documents.averaged(lambda branch: of(shared, branch))
            return over_the_batch(local, batch) + batch.share * density.of_corpus(shared, batch)

        def given_tokens(shared: Point) -> Array:
            """Return the log density with each token's topic filled in by its expectation, as in EM."""

            def of_words(branch: Branch, tokens: dict[str, Counts], shares: Array) -> Array:
                trace = density.trace(shared.joined(branch.point), batch)
                return summed(tokens[t].log_likelihood(unwrapped(trace[t]["fn"]), shares) for t in mixtures)

            words = documents.each(of_words, tokens, shares).sum() if mixtures else 0
            return words + total(shared, lambda at, branch: rest.of_documents(at.joined(branch.point), batch))

        def of_free(free: dict[str, Any]) -> Array:
            moved = shared._replace(free=free)
            if not (uncertain(density.program) or density.sites.local_other):
                return given_tokens(moved)
            return total(moved, partial(under_posterior, draw_key, documents))

        def score(branch: Branch) -> Array:
            local, _ = density.terms(shared.joined(branch.point), batch)
            if not density.guide.is_bound:  # The latent sites' terms are there to bring out a NaN.
                return summed((name in density.sites.observed) * term for name, term in local.items())
            entropy = 0 if branch.normal is None else -branch.normal.log_density(0 * branch.normal.mode)
            return summed(local.values()) + entropy

        counts, rates = conjugate_updates(probe_key, density, given_tokens, shared)
        gradient = jax.grad(of_free)(shared.free) if shared.free else {}
        of_corpus = density.terms(shared, batch)[1]
        counted = [
            term
            for name, term in of_corpus.items()
            if density.guide.is_bound or name in density.sites.observed
        ]
        entropy = jax.scipy.special.entr(documents.weights).sum(0)
        scores = documents.averaged(score) + density.guide.is_bound * entropy
        objective = over_the_batch(scores, batch) + batch.share * sum(counted)
        return Ascent(counts, rates, gradient, objective, documents)


def under_posterior(key: Array, documents: Documents, shared: Point, branch: Branch) -> Array:
    """Return each document's log density as a function of `shared`, averaged over its own sites' posterior.

    Those sites have seen the document's data. At their centres they would fit it too well, and the estimate
    of a noise would fall to zero.
    """
    density, batch = documents.density, documents.batch
    draws, logs = documents.draws(key, documents.shared, branch, _DRAWS, uncertain(density.program))
    centre = shared.joined(branch.point)
    terms = jax.vmap(lambda draw: density.of_documents(centre.joined(draw), batch))(draws)
    return (documents.importance(branch, draws, logs) * terms).sum(0)


def uncertain(program: Program) -> list[str]:
    """Return the local conjugate sites that enter a term other than the words'."""
    return [name for name in program.sites.local_conjugate if program.reaches[name].difference(program.words)]


def conjugate_updates(
    key: Array, density: Density, total: Callable[[Point], Array], shared: Point
) -> tuple[Arrays, Arrays]:
    """Return the counts that `total` gives each global conjugate site, and the rates of the Gamma sites."""

    def of_values(internal: Arrays) -> Array:
        return total(shared.moved(values=internal))

    internal = {name: shared.values[name] for name in density.sites.conjugate}
    program = density.program
    topics = [n for n, value in internal.items() if value.ndim and program.reaches[n] & {*program.words}]
    gradient = jax.grad(of_values)(internal)
    curvature = curvatures(key, of_values, internal, density.curved(internal), {*topics} - program.taken)
    return updates({name: density.form(name) for name in internal}, internal, gradient, curvature)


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
            Only the word likelihood's observation is thinned, and no column.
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

    def _check(self, program: Program) -> None:
        sites = program.sites
        for name in self.sites:
            if name not in sites.observed:
                raise ValueError(
                    f"The site {name!r} is to be predicted, but only {sites.observed} are observed."
                )
        if others := sites.local_other + sites.discrete:
            raise ValueError(
                f"The per-document site {others[0]!r} is not conjugate, and prediction weighting needs "
                "conjugate updates. Make it one, or fit the joint density (algorithm='textbook')."
            )

    def _ascent(self, key: Array, density: Density, shared: Point, batch: Batch) -> Ascent:
        """Solve the documents without the responses, and return the update of the weighted objective."""
        probe_key, dropout_key = jax.random.split(key)
        trace, names = density.trace(shared, batch), density.sites.local_conjugate
        seen = {
            name: thinned(jax.random.fold_in(dropout_key, place), trace[name]["value"], self.dropout)
            for place, name in enumerate(density.program.words)
            if isinstance(trace[name]["value"], Runs)
        }
        others = replace(density, without=self.sites)
        documents = Documents(replace(others, observations=seen), shared, batch, UPDATES)
        branch = jax.tree.map(lambda leaf: leaf[0], documents.each(lambda branch: branch))
        without_values, local = branch.point._replace(values={}), branch.point.counts
        weight = self.weight * density.program.tokens(batch) / batch.present.sum()

        def total(density: Density, shared: Point) -> Array:
            of_documents = density.of_documents(shared.joined(branch.point), batch)
            return over_the_batch(of_documents, batch) + batch.share * density.of_corpus(shared, batch)

        def predictions(point: Point) -> Array:
            terms, _ = density.terms(point, batch)
            return weight * over_the_batch(summed(terms[name] for name in self.sites), batch)

        def update(shared: Point, local: Arrays) -> Arrays:
            return documents.update(shared.joined(without_values).moved(counts=local), branch.curvatures)[0]

        # The solution satisfies local = update(local), so a gradient with respect to it passes back through
        # the series I + J + J^2 + ..., where J is the update's Jacobian. No iterate has to be kept.
        direct = jax.grad(lambda local: predictions(shared.joined(without_values).moved(counts=local)))(local)
        _, transposed = jax.vjp(lambda local: update(shared, local), local)
        pull = jax.lax.fori_loop(
            0, UPDATES, lambda _, pull: jax.tree.map(jnp.add, direct, transposed(pull)[0]), direct
        )

        def surrogate(internal: Arrays) -> Array:
            moved = shared.moved(values=internal)
            counts = update(moved, local)
            return predictions(moved.joined(branch.point)) + sum(
                (pull[name] * counts[name]).sum() for name in names
            )

        counts, rates = conjugate_updates(probe_key, others, lambda point: total(others, point), shared)
        internal = {name: shared.values[name] for name in counts}
        counts = jax.tree.map(
            lambda n, x, slope: n + x * slope, counts, internal, jax.grad(surrogate)(internal)
        )
        gradient = jax.grad(lambda free: total(density, shared._replace(free=free)))(shared.free)
        terms, _ = others.terms(centre := shared.joined(branch.point), batch)
        score = summed(term for name, term in terms.items() if name in density.sites.observed)
        objective = over_the_batch(score, batch) + predictions(centre)
        return Ascent(counts, rates, gradient, objective, documents)


Objective = Joint | PredictionWeighted


def thinned(key: Array, runs: Runs, dropout: float) -> Runs:
    """Return the counts with each cell dropped with the probability `dropout`, and the rest scaled up."""
    kept = jax.random.uniform(key, runs.values.shape) >= dropout
    return replace(runs, values=runs.values * kept / (1 - dropout))
