"""The result of a fit, and inference for new documents."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro.distributions import CategoricalLogits, CategoricalProbs

from cotopic.corpus import Spool
from cotopic.inference._density import GUIDES, Density, Point
from cotopic.inference._local import solve
from cotopic.inference._program import Arrays, Model, Program, Site, Sites, is_local, to_support, unwrapped
from cotopic.models import Batch, Batches
from cotopic.runtime import fetched, saved

_UPDATES = 32  # of a document whose proportions are the result


@saved("Posterior")
@dataclass(frozen=True, eq=False)
class Posterior:
    """A fitted program. Everything in it is on the host.

    Attributes:
        model: The program.
        means: The posterior mean of each shared site, and the value of each parameter.
        deviations: The posterior standard deviation of each shared site. Variational guides understate it.
        history: The objective for each token, in each epoch, or on a large corpus in each part of one.
            With the collapsed guide it is the log likelihood of the observed sites; with any other guide,
            the evidence lower bound.
        converged: Whether the objective had stopped rising.
        n_documents: How many documents the fit has seen.
        n_epochs: How many passes it made. On a large corpus it can stop within one.
    """

    model: Model
    means: dict[str, np.ndarray] = field(repr=False)
    deviations: dict[str, np.ndarray] = field(repr=False)
    history: np.ndarray = field(repr=False)
    converged: bool
    n_documents: int
    n_epochs: float
    _guide: str = field(repr=False)  # for the documents' Dirichlet sites
    _sites: Sites = field(repr=False)
    _state: Any = field(repr=False)  # for `partial_fit`; None after an autoguide

    def infer(self, data: Any) -> dict[str, np.ndarray]:
        """The per-document sites of `data`, a row for each document, with the shared sites at their means.

        A site that was observed in the fit and whose column is absent now is predicted: it gets its mean,
        or its probabilities if it is categorical.
        """
        batches, density = Batches(data), fixed_density(self)
        infer_chunk, shared = _compiled(density), shared_values(self)
        chunks = map(jax.device_put, batches.chunks(np.arange(batches.n_documents)))
        spools: dict[str, Spool] = {}
        for sites, present in fetched(infer_chunk(shared, chunk) for chunk in chunks):
            for name, rows in sites.items():
                spools.setdefault(name, Spool(rows.dtype)).extend(rows[present])
        shapes = {name: (batches.n_documents, *rows.shape[2:]) for name, rows in sites.items()}
        return {name: spool.finish().reshape(shapes[name]) for name, spool in spools.items()}


def fixed_density(posterior: Posterior) -> Density:
    """The density in which a shared Dirichlet site's counts are its value."""
    guide = GUIDES[posterior._guide]._replace(shared=_as_given)
    return Density(Program(posterior.model), posterior._sites, guide)


def shared_values(posterior: Posterior) -> Arrays:
    sites, means = posterior._sites, posterior.means
    dirichlet = {name: np.ascontiguousarray(np.swapaxes(means[name], 0, -1)) for name in sites.dirichlet}
    return jax.device_put(dirichlet | {name: means[name] for name in sites.other + sites.params})


def solved(
    density: Density, shared: Arrays, batch: Batch, without: tuple[str, ...] = ()
) -> tuple[Density, Point]:
    """The batch's documents under `shared`, and the density that gives their sites as they are reported."""
    values = {name: shared[name] for name in density.sites.other + density.sites.params}
    trace = density.program.trace(batch, values)
    free = {name: to_support(trace[name]).inv(value) for name, value in values.items()}
    point = Point({name: shared[name] for name in density.sites.dirichlet}, free, {})
    # The key only probes the curvature of sites that are not Dirichlet. Fixed, it makes results repeat.
    point, _ = solve(jax.random.key(0), density, point, batch, _UPDATES, without)
    return replace(density, guide=density.guide._replace(local=density.guide.estimate)), point


@lru_cache(maxsize=32)
def _compiled(density: Density) -> Callable[[Arrays, Batch], tuple[Arrays, Array]]:
    def infer_chunk(shared: Arrays, chunk: Batch) -> tuple[Arrays, Array]:
        infer = partial(_infer, density, shared)

        def unless_padding(batch: Batch) -> Arrays:
            nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(infer, batch))
            return jax.lax.cond(batch.share > 0, infer, lambda _: nothing, batch)

        return jax.lax.map(unless_padding, chunk), chunk.present

    return jax.jit(infer_chunk)


def _infer(density: Density, shared: Arrays, batch: Batch) -> Arrays:
    density, point = solved(density, shared, batch)
    rows = {}
    for name, site in density.trace(point, batch).items():
        if site["type"] == "deterministic" and is_local(site):
            rows[name] = site["value"]
        elif site["type"] == "sample" and is_local(site) and not site["is_observed"]:
            value = _prediction(site) if name in density.sites.observed else site["value"]
            rows[name] = jnp.moveaxis(value, len(site["fn"].batch_shape) - 1, 0)
    return rows


def _prediction(site: Site) -> Array:
    distribution = unwrapped(site["fn"])
    if isinstance(distribution, CategoricalLogits | CategoricalProbs):
        return jnp.broadcast_to(distribution.probs, (*site["fn"].shape(), distribution.probs.shape[-1]))
    return site["fn"].mean


def _as_given(prior: Array, counts: Array, axis: int) -> Array:
    return counts
