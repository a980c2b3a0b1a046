"""Whether a fit's documents need their chain, and how long it must be, judged on a sample of them.

The variational estimate of a document is quick, and is right unless several sites can explain the same words.
The program's structure does not show that, for it depends on the fitted topics and priors. So it is measured.
"""

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference import _document_chain
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Arrays, Program, Trace, by_document
from cotopic.models import Batch, Batches

# Squared errors, in posterior variances. A chain aims at the worth of ten independent draws. No estimate is
# trusted if it is off by more than half of a deviation.
_AIM, _UNTRUSTED = 0.1, 0.25
# Documents that are judged. Their mean squared error is then known to within about a fifth.
_JUDGED = 64
# With this, `infer` takes about a fifth of a second for a document of 1,000 tokens.
_MOST_THINNING = 16


def _has_layers(program: Program) -> bool:
    """Return whether a document has more than one vector of continuous unknowns."""
    shapes = [program.layouts[name].shape for name in _continuous(program)]
    return len(shapes) > 1 or any(len(shape) > 2 for shape in shapes)


def with_documents_judged(
    key: Array, fit: Posterior, program: Program, batches: Batches
) -> tuple[Posterior, list[str]]:
    """Return the fit with a plan for its documents' chain, and the sites on which that chain does not mix."""

    def run(thinning: int) -> dict[str, np.ndarray]:
        return fit._rows(_moments, sample, lambda _: (rng.integers(2**31), thinning))

    if not _has_layers(program):
        return fit, []
    rng = np.random.default_rng(jax.random.key_data(key).tolist())
    rows = np.sort(rng.choice(batches.n_documents, min(_JUDGED, batches.n_documents), replace=False))
    sample, thinning = Batches({name: cells[rows] for name, cells in batches.columns.items()}, whole=True), 1
    while True:
        first, second = run(thinning), run(thinning)
        errors = {name: _errors(first[name], second[name]) for name in first}
        excess = max(of_chain for _, of_chain in errors.values()) / _AIM
        if excess <= 1 or thinning == _MOST_THINNING:
            break
        thinning = min(thinning * 2 ** math.ceil(math.log2(excess)), _MOST_THINNING)
    biased = tuple(name for name, (of_guide, _) in errors.items() if of_guide > _UNTRUSTED)
    unmixed = [name for name, (_, of_chain) in errors.items() if of_chain > _UNTRUSTED]
    assert fit.plan is not None
    plan = replace(fit.plan, biased=biased, thinning=thinning)
    return replace(fit, plan=plan, converged=fit.converged and not unmixed), unmixed


def _errors(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the squared errors of the variational estimate and of a chain's mean, in posterior variances.

    The two chains are independent, so their own errors drop out of the product of their offsets.
    """
    offsets, squares = np.stack([first, second]).astype(np.float64).transpose(2, 0, 1, 3)
    of_guide = (offsets[0] * offsets[1]).mean()
    variance = max(squares.mean() - of_guide, 1e-30)
    return of_guide / variance, offsets.var(axis=0, ddof=1).mean() / variance


def _moments(
    method: NaturalGradient,
    state: Any,
    values: dict[str, Any],
    batch: Batch,
    chain: tuple[Array, Array],
    *_: Any,
) -> Arrays:
    """Return documents x 2 x entries: each site's mean offset from the variational estimate, and square."""

    def latent(trace: Trace) -> Arrays:
        sites = (trace[name] for name in _continuous(method.program))
        return {site["name"]: by_document(site, site["value"]).reshape(batch.size, -1) for site in sites}

    def offsets(trace: Trace) -> Arrays:
        found = jax.tree.map(jnp.subtract, latent(trace), centres)
        return {name: jnp.stack([offset, offset**2], axis=1) for name, offset in found.items()}

    documents, (seed, thinning) = method.solved(values, batch), chain
    centres = documents.averaged(
        lambda branch: latent(method.density.trace(method.reported(documents, branch), batch))
    )
    means = _document_chain.means(jax.random.key(seed), documents, values, offsets, thinning)
    return {name: jnp.einsum("bd,bd...->d...", documents.weights, mean) for name, mean in means.items()}


def _continuous(program: Program) -> tuple[str, ...]:
    return program.sites.local_conjugate + program.sites.local_other
