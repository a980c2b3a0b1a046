"""A program's sites, sorted by how they are fitted. A program that cannot be fitted is refused here."""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpyro.distributions as dist
from jax.extend.core import Var

from cotopic.inference._program import DOCUMENTS, Arrays, Program, Site, is_local, unwrapped
from cotopic.models import Batch
from cotopic.runtime import saved


@saved("Sites")
class Sites(NamedTuple):
    """A site is local if it is inside the plate of documents, and shared if it is not."""

    local_dirichlet: tuple[str, ...]
    local_other: tuple[str, ...]
    dirichlet: tuple[str, ...]
    other: tuple[str, ...]
    params: tuple[str, ...]  # `numpyro.param`: estimated as points
    observed: tuple[str, ...]


def sort_sites(program: Program, batch: Batch) -> Sites:
    """Sort the sites by role. The program is traced once for each shape of batch, and never run."""
    leaves, layout = jax.tree.flatten(batch)
    return _sorted(program, layout, *(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves))


@lru_cache(maxsize=32)
def _sorted(program: Program, layout: Any, *shapes: jax.ShapeDtypeStruct) -> Sites:
    batch = layout.unflatten(shapes)
    roles: dict[str, list[str]] = {role: [] for role in Sites._fields}

    def visit(batch: Batch) -> Arrays:
        trace = program.trace(batch)
        if DOCUMENTS not in trace or trace[DOCUMENTS]["args"][0] != batch.size:
            raise ValueError(
                f"The program needs `numpyro.plate({DOCUMENTS!r}, batch.size)` around its per-document sites."
            )
        for name, site in trace.items():
            if site["type"] in ("sample", "param"):
                roles[_role(site)].append(name)
        return {name: trace[name]["value"] for name in roles["local_dirichlet"] + roles["local_other"]}

    local = jax.eval_shape(visit, batch)
    if not roles["observed"]:
        raise ValueError("The program observes nothing: pass `obs=batch.counts` to its site of words.")
    _check_shared_terms(program, batch, local)
    return Sites(**{role: tuple(names) for role, names in roles.items()})


def _role(site: Site) -> str:
    name, local = site["name"], is_local(site)
    if any(frame.name == DOCUMENTS and frame.dim != -1 for frame in site["cond_indep_stack"]):
        raise ValueError(
            f"At the site {name!r}, the plate {DOCUMENTS!r} needs dim=-1: make it the outer one."
        )
    if site["type"] == "param":
        if local:
            raise ValueError(f"The parameter {name!r} is inside the plate {DOCUMENTS!r}: move it out.")
        return "params"
    if site["is_observed"]:
        return "observed"
    if site["fn"].support.is_discrete:
        raise ValueError(
            f"The site {name!r} is discrete and latent. If it is data, give it its column; if not, sum it "
            "out, as `cotopic.models.Words` sums out each word's topic."
        )
    if site["scale"] is not None or isinstance(site["fn"], dist.MaskedDistribution):
        raise ValueError(f"The latent site {name!r} is scaled or masked: do that to observed sites only.")
    kind = "dirichlet" if isinstance(unwrapped(site["fn"]), dist.Dirichlet) else "other"
    return f"local_{kind}" if local else kind


def _check_shared_terms(program: Program, batch: Batch, local: Arrays) -> None:
    """A term outside the plate is counted once for the corpus, so it must not depend on the batch."""

    def shared_terms(batch: Batch, local: Arrays) -> Arrays:
        trace = program.trace(batch, local)
        shared = (site for site in trace.values() if site["type"] == "sample" and not is_local(site))
        return {site["name"]: site["fn"].log_prob(site["value"]) for site in shared}

    traced, terms = jax.make_jaxpr(shared_terms, return_shape=True)(batch, local)
    from_batch = set(traced.jaxpr.invars)

    def depends(value: Any) -> bool:
        return isinstance(value, Var) and value in from_batch

    for equation in traced.jaxpr.eqns:
        if any(map(depends, equation.invars)):
            from_batch.update(equation.outvars)
    for name, term in zip(sorted(terms), traced.jaxpr.outvars, strict=True):
        if depends(term):
            raise ValueError(
                f"The site {name!r} depends on the batch's documents: move it inside "
                f"`numpyro.plate({DOCUMENTS!r}, batch.size)`, with one term for each document."
            )
