"""Where the prior of the documents' weights starts and when it may move, so that every topic gets tokens."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._density import for_each_document, over_the_batch
from cotopic.inference._expectation import normalised
from cotopic.inference._local import Branch, Documents
from cotopic.inference._program import Arrays, Program, floats, mixture, run, to_support, unwrapped
from cotopic.inference._start import RATES, SPARE, STEPS
from cotopic.inference._tracing import Traced, labelled
from cotopic.models import Batch


def documents_prior(program: Program) -> list[str]:
    """Return the global sites that set the prior of the documents' weights, and whose own prior is fixed.

    Effects with a learned scale are left out. If they were held still, their scale would fall to zero.
    """
    sites, reaches = program.sites, program.reaches
    weights = {name for name in sites.local_conjugate + sites.local_other if reaches[name] & {*program.words}}
    governed = frozenset().union(*(reaches[name] for name in sites.shared))
    return [
        name
        for name in sites.shared
        if reaches[name] & weights and reaches[name].isdisjoint(program.words) and name not in governed
    ]


def documents_differ(documents: Documents) -> Array:
    """Return whether the batch's approximate evidence is higher than if all its documents were alike.

    The approximation falls short by more, the less certain the tokens' topics are. It is exact only for a
    prior that gives every document the same weights. So if topics barely differ, the prior would climb to
    that point, and all topics but one would die. It cannot do so from any point that scores higher.
    """
    density, shared, batch = documents.density, documents.shared, documents.batch

    def gain(branch: Branch) -> Array:
        point, trace = branch.point, density.trace(shared.joined(branch.point), batch)
        evidence = documents.evidence(branch)
        for name in () if density.guide.is_bound else density.sites.local_conjugate:
            site = Conjugate.of(trace[name], point.counts[name], point.rates.get(name))
            evidence += for_each_document(trace[name], site.expected_evidence() - site.evidence(), batch.size)
        at_prior = shared.moved(values={name: point.values[name] for name in density.sites.discrete})
        return evidence - density.of_documents(at_prior, batch)

    return over_the_batch(documents.averaged(gain), batch) > 0


def has_spare_topics(weights: Float[np.ndarray, "docs topics"]) -> bool:
    """Return whether these weights leave some topic with next to no tokens."""
    shares = _shares(weights)
    return bool(shares.min() < SPARE * shares.mean())


def even_prior(program: Program, batch: Batch, names: tuple[str, ...]) -> Arrays:
    """Return values of the sites `names` that come nearest to giving every topic the same share.

    A topic that starts without tokens never wins any. So a stick-breaking prior, if it started at its own
    mean, would decide how many topics the corpus has before any word was seen.
    """
    trace = run(program.model, batch)
    adam = optax.adam(optax.linear_schedule(*RATES, STEPS), eps=1e-3)  # Rounding errors are no gradient.

    def constrained(free: Arrays) -> Arrays:
        return {name: to_support(trace[name])(value) for name, value in free.items()}

    def unevenness(free: Arrays) -> Array:
        weights, _ = mixture(program, run(program.model, batch, constrained(free)), batch)
        return -jnp.log(_shares(weights) + 1e-30).sum()

    def step(_: int, carry: tuple[Arrays, Any]) -> tuple[Arrays, Any]:
        moves, moments = adam.update(jax.grad(unevenness)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], moves), moments

    free = floats({name: to_support(trace[name]).inv(trace[name]["value"]) for name in names})
    return constrained(jax.lax.fori_loop(0, STEPS, step, (free, adam.init(free)))[0])


def documents_spread(program: Program, batch: Batch) -> tuple[str, ...]:
    """Return the sites of `documents_prior` that set the scale or the covariance of a normal local site.

    Laplace's approximation underestimates that spread. Where documents say little, the steps would shrink it
    until it was singular, and topics would die with it, even from a start at the truth.
    """
    if not (program.sites.local_other and (prior := documents_prior(program))):
        return ()

    def scales(batch: Batch, values: dict[str, Any]) -> list[Any]:
        trace = run(program.model, batch, values)
        priors = [unwrapped(trace[name]["fn"]) for name in program.sites.local_other]
        return [getattr(each, "scale_tril", getattr(each, "scale", None)) for each in priors]

    labels = jax.tree.map(lambda _: "", batch), labelled(program.layouts)
    sources = jax.tree.leaves(Traced(scales, batch, program.layouts).sources(*labels))
    return tuple(name for name in prior if any(name in each for each in sources))


def _shares(weights: Any) -> Any:
    """Return each topic's mean share of a document, from docs x topics weights."""
    return normalised(weights).mean(0)
