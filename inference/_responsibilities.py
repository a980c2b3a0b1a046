"""How many tokens each topic is expected to have explained, given that a document's weights are uncertain.

A document's fitted weights have seen its tokens, so each token has drawn them toward its own likeliest topic.
Counting the token at those weights would use it twice. Topics would then grow sharper at every step, and the
more so the more topics a document mixes.

A token's *responsibilities* are therefore averaged over the posterior of the weights. That has the effect of
leaving the token out of them, as a collapsed sampler does. If each weight is a Gamma with the shape s, and r
are the responsibilities at the weights' means, the saddle point of that average is

    c * r / (1 + c * r / s), with the c that makes these sum to 1.

The shape is the prior's plus the sum of r ** 2 over the document, which is the Fisher information of a log
weight. A token whose topic is certain adds 1 to it, and an ambiguous one adds little.
"""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._density import Density
from cotopic.inference._local import Branch, Documents, guess
from cotopic.inference._program import Arrays, unwrapped
from cotopic.inference._random import random_signs
from cotopic.models import PoissonWords, Runs, WordLikelihood, sampled_product, scattered
from cotopic.runtime import RUN

# Iterations for c, from 1. On short texts the first removes two thirds of the loss in perplexity, the second
# nine tenths, and a third is not worth its time.
_ITERATIONS = 2
# Random directions in which a prior's spread is measured. The measure is averaged over the topics too.
_PROBES = 4


class Counts(NamedTuple):
    """The expected tokens of each topic."""

    by_document: Float[Array, "docs topics"]
    by_word: Float[Array, "*groups topics words"]

    def log_likelihood(self, mixture: WordLikelihood, shares: Float[Array, " docs"]) -> Array:
        """Return the log likelihood of the tokens with their topics. Documents count by their `shares`."""
        total = counted(self.by_document, mixture.weights).sum() + counted(self.by_word, mixture.topics).sum()
        return total - (shares @ mixture.totals() if isinstance(mixture, PoissonWords) else 0)


def counted(counts: Array, probabilities: Array) -> Array:
    """Return counts * log(probabilities), whose derivatives are zero wherever a count is."""
    return counts * jnp.log(jnp.where(counts > 0, probabilities + 1e-30, 1))


def uncertain_mixtures(density: Density) -> tuple[str, ...]:
    """Return the mixtures that read a continuous local site. A guide with a bound has its own counts."""
    program, local = density.program, density.sites.local_conjugate + density.sites.local_other
    reached = frozenset().union(*(program.reaches[name] for name in local))
    return () if density.guide.is_bound else tuple(term for term in program.mixtures if term in reached)


def mixture_counts(key: Array, documents: Documents, branch: Branch, shares: Array) -> dict[str, Counts]:
    """Return the `expected_counts` of each of the `uncertain_mixtures`, in a branch of solved documents."""
    density, batch, sites = documents.density, documents.batch, documents.density.sites
    point = documents.shared.joined(branch.point)
    means = density.plug_in_values(point, batch, sites.local_conjugate, lambda name, site: site.mean)
    modes = jnp.zeros((batch.size, 0)) if branch.normal is None else branch.normal.mode
    trace = density.trace(point.moved(values=means), batch)

    def weights(means: Arrays, modes: Array) -> Arrays:
        moved = density.trace(point.moved(values=means, free=documents.unpacked(modes)), batch)
        return {t: jnp.atleast_2d(unwrapped(moved[t]["fn"]).weights) for t in uncertain_mixtures(density)}

    deviations = (  # A Gamma's deviation is its mean over the root of its shape.
        {name: mean / jnp.sqrt(Conjugate.of(trace[name]).prior) for name, mean in means.items()},
        jnp.hstack([modes[:, :0], *(guess(trace[name])[1] for name in sites.local_other)]),
    )
    centres, response = jax.linearize(weights, means, modes)
    shapes = jax.tree.map(prior_shape, centres, jax.vmap(response)(*random_signs(key, deviations, _PROBES)))
    return {
        term: expected_counts(unwrapped(trace[term]["fn"]), trace[term]["value"], shape, shares)
        for term, shape in shapes.items()
    }


def expected_counts(
    mixture: WordLikelihood, cells: Runs, prior: Float[Array, " docs"], shares: Float[Array, " docs"]
) -> Counts:
    """Return the counts of a mixture whose weights are posterior means, and have the `prior` shape.

    Documents count by their `shares`, which are a branch's probability, or 0 for a row that pads the batch.
    """
    table, rows = mixture.rows(cells)
    weights = jnp.broadcast_to(mixture.weights, (cells.shape[0], table.shape[1]))
    of_runs = weights[cells.documents]

    def by_document(terms: Float[Array, "runs topics"]) -> Array:
        return jax.ops.segment_sum(terms, cells.documents, len(weights), indices_are_sorted=True)

    def looked_up(rows: Array) -> Array:
        return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)

    c = 1 / (sampled_product(of_runs, table, rows) + 1e-30)  # Here it includes the normaliser of r.
    # XLA fuses an unrolled sum with its lookups.
    at_means = [of_runs * looked_up(rows[:, i]) * c[:, i, None] for i in range(RUN)]
    squares = reduce(jnp.add, (cells.values[:, i, None] * r**2 for i, r in enumerate(at_means)))
    scales = (weights / (prior[:, None] + by_document(squares)))[cells.documents, None]
    for _ in range(_ITERATIONS):
        last, again = jax.lax.optimization_barrier((c, rows))  # A new lookup is quicker than a stored one.
        averaged = (topics := looked_up(again)) / (1 + last[..., None] * topics * scales)
        c = 1 / (jnp.einsum("rct,rt->rc", averaged, of_runs) + 1e-30)
    counts = averaged * of_runs[:, None] * (c * cells.values * shares[cells.documents, None])[..., None]
    return Counts(by_document(counts.sum(1)), mixture.from_rows(scattered(counts, rows, len(table))))


def prior_shape(weights: Float[Array, "docs topics"], changes: Float[Array, "probes docs topics"]) -> Array:
    """Return the Gamma shape under which each document's weights would vary as much as these `changes` do.

    They are the weights' responses to random changes of one prior deviation in the document's sites. A common
    factor moves no token, so it is taken out.
    """
    total = weights.sum(-1, keepdims=True) + 1e-30
    weights, changes = weights / total, changes / total
    changes -= weights * changes.sum(-1, keepdims=True)
    variance = (changes**2 / (weights + 1e-30)).sum(-1).mean(0)
    return ((weights * (1 - weights)).sum(-1) + 1e-6) / (variance + 1e-12)
