"""A NumPyro program as the engine sees it: comparable by value, and run with values filled in."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro import handlers
from numpyro.distributions.transforms import Transform

from cotopic.models import Batch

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
