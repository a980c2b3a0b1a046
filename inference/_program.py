"""A NumPyro program as the engine sees it: its sites by role, and a way to run it with values filled in."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro import handlers
from numpyro.distributions.transforms import Transform

from cotopic.models import Batch, Data, PoissonWords, WordLikelihood, Words
from cotopic.runtime import saved

DOCUMENTS = "documents"

Model = Callable[[Batch], Any]
Site = dict[str, Any]
Trace = dict[str, Site]
Arrays = dict[str, Array]


@saved("Sites")
class Sites(NamedTuple):
    """The names of a program's sites, grouped by how the variational steps fit them.

    `conjugate`, `other` and `params` are global. A conjugate site is updated from expected counts, and an
    "other" site has a normal approximation.
    """

    local_conjugate: tuple[str, ...]
    local_other: tuple[str, ...]
    conjugate: tuple[str, ...]
    other: tuple[str, ...]
    params: tuple[str, ...]  # estimated as points
    observed: tuple[str, ...]
    discrete: tuple[str, ...] = ()  # local, and summed out

    @property
    def shared(self) -> tuple[str, ...]:
        """The global latent sites and the parameters."""
        return self.conjugate + self.other + self.params


@dataclass(frozen=True)
class Program:
    """A model, and what `survey` found by tracing it.

    Equal programs compute the same, and share compiled code.

    Attributes:
        fingerprint: Of the traced computation and every constant in it.
        kinds: The class of each site's distribution, whose other methods than `log_prob` that trace misses.
        layouts: The shape and type of each latent site and parameter; a pytree for a network's.
        families: "dirichlet", "beta" or "gamma", for each conjugate site.
        reaches: For each latent site, parameter and column, the other sites whose log density depends on it.
        taken: The conjugate sites that a word likelihood takes as they are.
        mixes: For each Dirichlet site, the sites whose density is that of `Words`, of its value as it is.
        observes: For each site that observes a single column, that column.
        words: For each site that scores a sparse column's words, that column.
        mixtures: Those of `words` that are a plain mixture of topics, with no mask or scale.
        branches: How many joint values a document's discrete sites have.
        stated: The sites whose `infer` chooses their update.
    """

    fingerprint: str
    sites: Sites
    kinds: tuple[type, ...]
    model: Model = field(compare=False)
    layouts: Mapping[str, Any] = field(compare=False)
    families: Mapping[str, str] = field(hash=False)
    reaches: Mapping[str, frozenset[str]] = field(hash=False)
    taken: frozenset[str]
    mixes: Mapping[str, frozenset[str]] = field(hash=False)
    observes: Mapping[str, str] = field(hash=False)
    words: Mapping[str, str] = field(hash=False)
    mixtures: Mapping[str, str] = field(hash=False)
    branches: int
    stated: frozenset[str]

    @cached_property
    def data(self) -> Arrays:
        """The model's `Data` arguments, on the device."""
        return jax.device_put(found) if (found := data_of(self.model)) else {}

    def given(self, data: Arrays) -> "Program":
        """Return the program with these values for its `Data` arguments."""
        return replace(self, model=partial(self.model, **data))

    def size(self, name: str) -> int:
        """Return the number of entries in a site. A local site is counted for one batch."""
        return sum(leaf.size for leaf in jax.tree.leaves(self.layouts[name]))

    def tokens(self, batch: Batch) -> Array:
        """Return the number of tokens that the program scores, or of documents if it scores no words."""
        sums = [batch[column].values.sum() for column in sorted(set(self.words.values()))]
        return jnp.asarray(sum(sums) if sums else batch.present.sum(), float)


def data_of(model: Model) -> dict[str, np.ndarray]:
    """Return the values of a `partial`'s arguments that are annotated as `Data`."""
    parameters = inspect.signature(model).parameters.values() if isinstance(model, partial) else ()
    return {
        each.name: np.asarray(each.default)
        for each in parameters
        if each.annotation in (Data, Data | None)
        and each.default is not None
        and each.default is not each.empty
    }


def column(name: str) -> str:
    """Return a column's key in `Program.reaches`."""
    return f"batch[{name!r}]"


def run(
    model: Model,
    batch: Batch,
    values: Mapping[str, Any] = {},
    fill: Callable[[Site], Any] = lambda site: None,
    key: Any = 0,
) -> Trace:
    """Return the model's trace on a batch.

    An unobserved site takes its value from `values`, or else from `fill`, or else it is `typical`.
    """

    def value(site: Site) -> Any:
        if site["type"] not in ("sample", "param", "mutable") or site.get("is_observed"):
            return None
        given = values[site["name"]] if site["name"] in values else fill(site)
        return typical(site) if given is None else given

    filled = handlers.substitute(handlers.seed(model, key), substitute_fn=value)
    with numpyro.validation_enabled(False):  # a guide's plug-in values may lie off the simplex
        return handlers.trace(filled).get_trace(batch)


def shared_values(trace: Trace, program: Program) -> dict[str, Any]:
    """Return the value of each global latent site, parameter and deterministic site."""
    return {
        name: site["value"]
        for name, site in trace.items()
        if (name in program.layouts or site["type"] == "deterministic") and not is_local(site)
    }


def is_local(site: Site) -> bool:
    """Return whether the site is inside the plate of documents."""
    return any(frame.name == DOCUMENTS for frame in site.get("cond_indep_stack", ()))


def documents_axis(site: Site) -> int:
    """Return the axis of a local site's value that runs over the documents."""
    return len(site["fn"].batch_shape) - 1 if site["type"] == "sample" else 0


def by_document(site: Site, array: Array) -> Array:
    """Return a local site's array with the documents first."""
    return jnp.moveaxis(array, documents_axis(site), 0)


def log_density(site: Site) -> Array:
    """Return a site's log density at its value, times its scale.

    An observation outside its support scores minus infinity. A latent value is not checked, because it can be
    outside only by rounding.
    """
    with numpyro.validation_enabled(site["is_observed"]):
        return site["fn"].log_prob(site["value"]) * (1 if site["scale"] is None else site["scale"])


def unwrapped(distribution: dist.Distribution) -> dist.Distribution:
    """Return the distribution that a plate, a mask or `to_event` has wrapped."""
    while isinstance(distribution, dist.ExpandedDistribution | dist.MaskedDistribution | dist.Independent):
        distribution = distribution.base_dist
    return distribution


def is_mixture(distribution: dist.Distribution) -> TypeGuard[WordLikelihood]:
    """Return whether its tokens come from `weights @ topics`. A subclass's own density does not count."""
    return type(distribution).log_prob in (Words.log_prob, PoissonWords.log_prob)


def states(distribution: dist.Distribution, method: str) -> bool:
    """Return whether the distribution has this method, written for its own density.

    A method that is inherited from a class whose `log_prob` has been replaced does not count.
    """
    for kind in type(distribution).__mro__:
        if method in vars(kind) or kind.__module__.startswith(("numpyro.", "cotopic.")):
            return hasattr(distribution, method)
        if "log_prob" in vars(kind):
            break
    return False


def to_support(site: Site) -> Transform:
    """Return the map from unconstrained space to the values of a latent site or a parameter."""
    if site["type"] == "param":
        return dist.biject_to(site["kwargs"].get("constraint", dist.constraints.real))
    return dist.biject_to(site["fn"].support)


def typical(site: Site) -> Array | None:
    """Return a latent site's prior mean, or the middle of its support if it has none. Fits start there."""
    if site["type"] != "sample":
        return None
    if site["fn"].support.is_discrete:
        return site["fn"].support.feasible_like(jnp.zeros(site["fn"].shape(), int))
    transform = to_support(site)
    middle = transform(jnp.zeros(transform.inverse_shape(site["fn"].shape())))
    try:
        mean = jnp.broadcast_to(site["fn"].mean, middle.shape)
    except NotImplementedError:
        return middle
    return jnp.where(jnp.isfinite(mean).all(), mean, middle)


def mixture(program: Program, trace: Trace, batch: Batch) -> Any:
    """Return the docs x topics weights and the [groups x] topics x words table of the words, or None.

    A `WordLikelihood` has them as attributes. Under any other likelihood they are recognised by their shapes.
    """
    if not program.words:
        return None
    name, column = next(iter(program.words.items()))
    if isinstance(words := unwrapped(trace[name]["fn"]), WordLikelihood):
        return jnp.broadcast_to(words.weights, (batch.size, words.topics.shape[-2])), words.topics
    sites = [
        site
        for name, site in trace.items()
        if name in program.families or (site["type"] == "deterministic" and hasattr(site["value"], "ndim"))
    ]
    tables = [site["value"] for site in sites if not is_local(site) and site["value"].ndim == 2]
    tables = [t for table in tables for t in (table.T, table) if t.shape[1] == batch[column].shape[1]]
    if not tables:
        return None
    shape = batch.size, len(tables[-1])
    rows = [site["value"] for site in sites if is_local(site) and site["value"].shape == shape]
    return rows[-1] if rows else jnp.ones(shape), tables[-1]


def joint_values(trace: Trace, names: Sequence[str]) -> dict[str, Any]:
    """Return every combination of these discrete sites' values, as a column for each site."""
    with jax.ensure_compile_time_eval():
        supports = [np.ravel(trace[name]["fn"].enumerate_support(False)) for name in names]
    return dict(zip(names, np.array([*product(*supports)]).T, strict=True))


def named(tree: Any) -> Arrays:
    """Return a pytree's leaves, each by its path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def restored(layout: Any, tree: Any) -> Any:
    """Return a pytree like `layout`, with the leaves that have the same names in `tree`."""
    leaves = named(tree)
    return jax.tree.unflatten(jax.tree.structure(layout), [leaves[name] for name in named(layout)])


def floats(tree: Any) -> Any:
    """Return the tree with every floating leaf in JAX's default precision, so no step changes its type."""

    def converted(leaf: Any) -> Array:
        is_float = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
        return jnp.asarray(leaf, jnp.result_type(float) if is_float else None)

    return jax.tree.map(converted, tree)
