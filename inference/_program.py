"""A NumPyro program as the engine sees it: comparable by value, and run with values filled in."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.extend.core import Var
from jaxtyping import Array
from numpyro import handlers
from numpyro.distributions.transforms import Transform

from cotopic.models import Batch
from cotopic.runtime import saved

DOCUMENTS = "documents"

Model = Callable[[Batch], Any]
Site = dict[str, Any]
Arrays = dict[str, Array]


class Program:
    """A model that equals every `partial` of the same function and arguments, and shares their code."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and _frozen(self.model) == _frozen(other.model)

    def __hash__(self) -> int:
        return hash(_frozen(self.model))

    @property
    def description(self) -> str:
        """The function's name and its arguments, the same in every process."""
        return re.sub(r" at 0x\w+", "", repr(_frozen(self.model)))

    def trace(
        self, batch: Batch, values: Mapping[str, Any] = {}, fill: Callable[[Site], Any] = lambda site: None
    ) -> dict[str, Site]:
        """Run the model. A site takes its value from `values`, or else from `fill`, or else a typical one."""

        def value(site: Site) -> Any:
            if site["type"] not in ("sample", "param"):
                return None
            given = values[site["name"]] if site["name"] in values else fill(site)
            return typical(site) if given is None else given

        filled = handlers.substitute(handlers.seed(self.model, 0), substitute_fn=value)
        with numpyro.validation_enabled(False):  # a guide's plug-in values may lie off the simplex
            return handlers.trace(filled).get_trace(batch)


def is_local(site: Site) -> bool:
    """Whether the site is inside the plate of documents."""
    return any(frame.name == DOCUMENTS for frame in site["cond_indep_stack"])


def unwrapped(distribution: dist.Distribution) -> dist.Distribution:
    """The distribution that a plate, a mask or `to_event` has wrapped."""
    while isinstance(distribution, dist.ExpandedDistribution | dist.MaskedDistribution | dist.Independent):
        distribution = distribution.base_dist
    return distribution


def to_support(site: Site) -> Transform:
    """The map from unconstrained space to the values of a latent site or a parameter."""
    if site["type"] == "param":
        return dist.biject_to(site["kwargs"].get("constraint", dist.constraints.real))
    return dist.biject_to(site["fn"].support)


def typical(site: Site) -> Array | None:
    """A latent site's prior mean, or the middle of its support if it has none. Fits start there."""
    if site["type"] != "sample" or site["is_observed"]:
        return None
    if site["fn"].support.is_discrete:
        return site["fn"].support.feasible_like(jnp.zeros(site["fn"].shape(), int))
    transform = to_support(site)
    middle = transform(jnp.zeros(transform.inverse_shape(site["fn"].shape())))
    try:
        mean = site["fn"].mean
    except NotImplementedError:
        return middle
    return jnp.where(jnp.isfinite(mean).all(), mean, middle)


def named(tree: Any) -> Arrays:
    """A pytree's leaves, each by its path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def restored(layout: Any, tree: Any) -> Any:
    """A pytree like `layout`, with the leaves that have the same names in `tree`."""
    leaves = named(tree)
    return jax.tree.unflatten(jax.tree.structure(layout), [leaves[name] for name in named(layout)])


def _frozen(value: Any) -> Any:
    if isinstance(value, partial):
        return value.func, _frozen(value.args), _frozen(value.keywords)
    if isinstance(value, Mapping):
        return tuple((name, _frozen(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return type(value), *map(_frozen, value)
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, np.ndarray | jax.Array):
        return value.shape, value.dtype, np.asarray(value).tobytes()
    return type(value), value if isinstance(value, Hashable) else id(value)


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
