"""Whether a fit's documents need their chain, and how long it must be, judged on a sample of them.

The variational estimate of a document is quick, and is good unless the words have several explanations. The
program's structure does not show that, for it depends on the fitted topics and priors. So it is measured.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cotopic.inference._document_chain import AVERAGED, quickest_chain
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Arrays, Program, Trace, by_document
from cotopic.models import Batch, Batches

# Squared errors, in posterior variances. A chain aims at the worth of ten independent draws. A judged site's
# estimate is not trusted if it is off by more than half of a deviation.
_AIM, _UNTRUSTED = 0.1, 0.25
# Documents that are judged. Their mean squared error is then known to within about a fifth.
_JUDGED = 64
# With this, `infer` takes about a fifth of a second for a document of 1,000 tokens.
_MOST_THINNING = 16
# A variance below this share of a mean square is lost in float32's rounding. Under a very sparse prior, all
# of a document's draws can be that alike.
_RESOLUTION = 1e-4

Moments = Float[np.ndarray, "docs 2 entries"]


class _Errors(NamedTuple):
    """The squared errors of two estimates of a site, in posterior variances."""

    of_guide: float
    of_chain: float

    @classmethod
    def of(cls, first: Moments, second: Moments) -> "_Errors":
        """Return the errors that two chains show. Their own errors drop out of the product of their offsets.

        A chain is judged in each document by itself, so that one far draw from a heavy tail cannot decide.
        """
        offsets, squares = np.stack([first, second]).astype(np.float64).transpose(2, 0, 1, 3)
        of_guide, of_chain = (offsets[0] * offsets[1]).mean(1), offsets.var(0, ddof=1).mean(1)
        squares = squares.mean((0, 2))
        variances = np.maximum(squares - of_guide, _RESOLUTION * squares + 1e-30)
        return cls(of_guide.mean() / variances.mean(), np.mean(of_chain / variances))


def with_documents_judged(
    key: Array, fit: Posterior, program: Program, batches: Batches
) -> tuple[Posterior, list[str]]:
    """Return the fit with a plan for its documents' chain, and the sites on which that chain does not mix.

    New documents may lack their responses, so a program that has any is also judged on the words alone.
    """
    if not _may_have_modes(program, batches):
        return fit, []
    rng = np.random.default_rng(jax.random.key_data(key).tolist())
    rows = np.sort(rng.choice(batches.n_documents, min(_JUDGED, batches.n_documents), replace=False))
    sample = Batches({name: cells[rows] for name, cells in batches.columns.items()}, whole=True)

    def errors(moments: Callable[..., Arrays], thinning: int) -> list[tuple[str, _Errors]]:
        run = partial(fit._rows, moments, sample, lambda _: (rng.integers(2**31), thinning))
        first, second = run(), run()
        return [(name, _Errors.of(first[name], second[name])) for name in first]

    cases: list[Callable[..., Arrays]] = [_moments, _moments_of_words] if _responses(program) else [_moments]
    thinning = 1
    while True:
        found = [each for moments in cases for each in errors(moments, thinning)]
        excess = max(error.of_chain for _, error in found) / _AIM
        if excess <= 1 or thinning == _MOST_THINNING:
            break
        thinning = min(thinning * 2 ** math.ceil(math.log2(excess)), _MOST_THINNING)
    biased = tuple(sorted({name for name, error in found if error.of_guide > _UNTRUSTED}))
    unmixed = sorted({name for name, error in found if error.of_chain > _UNTRUSTED})
    assert fit.plan is not None
    plan = replace(fit.plan, biased=biased, thinning=thinning)
    return replace(fit, plan=plan, converged=fit.converged and not unmixed), unmixed


def _may_have_modes(program: Program, batches: Batches) -> bool:
    """Return whether a document has several vectors of unknowns, or on average fewer tokens than unknowns."""
    shapes = [program.layouts[name].shape[1:] for name in _continuous(program)]
    if len(shapes) != 1 or len(shapes[0]) > 1:
        return bool(shapes)
    tokens = sum(batches.columns[column].data.sum(dtype=np.float64) for column in set(program.words.values()))
    return bool(program.words) and tokens < batches.n_documents * math.prod(shapes[0])


def _moments(
    method: NaturalGradient,
    state: Any,
    values: dict[str, Any],
    batch: Batch,
    chain: tuple[Array, Array],
    *_: Any,
    has_responses: bool = True,
) -> Arrays:
    """Return each site's mean offset from its variational estimate in a chain, and its mean square."""

    def latent(trace: Trace) -> Arrays:
        sites = (trace[name] for name in _continuous(method.program))
        return {site["name"]: by_document(site, site["value"]).reshape(batch.size, -1) for site in sites}

    def offsets(trace: Trace) -> Arrays:
        found = jax.tree.map(jnp.subtract, latent(trace), centres)
        return {name: jnp.stack([offset, offset**2], axis=1) for name, offset in found.items()}

    documents = method.solved(values, batch, () if has_responses else _responses(method.program))
    centres = documents.averaged(
        lambda branch: latent(method.density.trace(method.reported(documents, branch), batch))
    )
    seed, thinning = chain
    means = quickest_chain(documents, values, thinning).means(jax.random.key(seed), offsets, AVERAGED, False)
    return documents.averaged(lambda _, of_branch: of_branch, means)


_moments_of_words = partial(_moments, has_responses=False)


def _continuous(program: Program) -> tuple[str, ...]:
    return program.sites.local_conjugate + program.sites.local_other


def _responses(program: Program) -> tuple[str, ...]:
    """Return the sites, other than the words, that observe a column and tell of a document's own sites."""
    reached = frozenset().union(*(program.reaches[name] for name in _continuous(program)))
    return tuple(sorted(reached.intersection(program.observes).difference(program.words)))
