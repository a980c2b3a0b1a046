"""Which move of the sampler each site of a program gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cotopic.inference._compiling import compiled
from cotopic.inference._conjugate import family_of
from cotopic.inference._program import (
    Program,
    is_local,
    log_density,
    run,
    to_support,
    unwrapped,
)
from cotopic.inference._random import quick
from cotopic.inference._tracing import Traced, labelled
from cotopic.models import Batch, PoissonWords

_PARTS = "weights", "topics"


class Kernel(Enum):
    """How the sampler updates a site. A value is the plan's wording: the update, and the reason for it."""

    TOKENS = "draws its tokens' topics", "it is a mixture of topics"
    OBSERVED = "", "it is observed"
    COLLAPSED = "Gibbs, integrated out of other updates", "it is a mixture's weights or topics, and no more"
    GIBBS = "Gibbs", "it is conjugate"
    MATCHED = "Gibbs, on counts of matched moments", "it explains an unknown part of the words"
    ENUMERATED = "Gibbs, over all its values", "it is discrete"
    PROPOSED = "Metropolis from its counts, then Hamiltonian", "it shares out tokens, but is not conjugate"
    HAMILTONIAN = "Hamiltonian, in each document", "it is not conjugate"
    NUTS = "NUTS", "it is not conjugate"
    OPTIMISED = "stochastic EM", "it is a point estimate"


class Mixture(NamedTuple):
    """A word likelihood whose tokens' topics can be drawn."""

    column: str
    weights: str | None  # the collapsed site that is its weights, if one is
    topics: str | None
    has_local_topics: bool
    counted: tuple[str, ...]  # those of the two sites whose counts its tokens see, in place of a draw


@dataclass(frozen=True)
class Kernels:
    """Each site's kernel, and what the kernels need to know of the program."""

    of: Mapping[str, Kernel] = field(hash=False)
    mixtures: Mapping[str, Mixture] = field(hash=False)
    families: Mapping[str, str] = field(hash=False)  # of the Dirichlet, Beta and Gamma sites
    axes: Mapping[str, int] = field(hash=False)  # of the documents, in each local site
    width: float = field(compare=False)  # of the sampler's largest array, for each document

    def having(self, *kernels: Kernel) -> list[str]:
        """Return the sites with any of these kernels, in the program's order."""
        return [name for name, kernel in self.of.items() if kernel in kernels]


def choose_kernels(program: Program, batch: Batch, *, exact: bool = False) -> Kernels:
    """Return the kernels that the program's structure allows. With `exact`, none is an approximation.

    None is `GIBBS` yet: only the density can show that, in `_conjugacy`.
    """
    sites, trace = program.sites, dict[str, Any]()
    columns = program.mixtures
    as_it_is: set[tuple[str, str, str]] = set()  # a site, a mixture, and the part of it that the site is

    def parts(batch: Batch, values: dict[str, Any]) -> dict[str, dict[str, Array]]:
        trace.update(run(program.model, batch, values))
        found = {t: {part: getattr(unwrapped(trace[t]["fn"]), part) for part in _PARTS} for t in columns}
        as_it_is.update(
            (name, t, part)
            for name in values
            for t in found
            for part in _PARTS
            if found[t][part] is values[name]
        )
        enumerated = frozenset().union(*(program.reaches[name] for name in sites.discrete))
        for name in set(sites.observed) - (columns.keys() - enumerated):
            log_density(trace[name])  # Only to trace the arrays that the sampler will make.
        return found

    traced = Traced(parts, batch, program.layouts)
    sources = traced.sources(jax.tree.map(lambda _: "", batch), labelled(program.layouts))
    continuous = sites.local_conjugate + sites.local_other + sites.conjugate + sites.other
    families = {name: family for name in continuous if (family := family_of(trace[name]))}
    axes = {name: len(trace[name]["fn"].batch_shape) - 1 for name in program.layouts if is_local(trace[name])}
    poisson = {t for t in columns if isinstance(unwrapped(trace[t]["fn"]), PoissonWords)}
    simplexes = {
        name for name in families if families[name] != "gamma" or name not in {n for n, _, _ in as_it_is}
    }

    def roles(name: str) -> list[tuple[str, str, str]]:
        """Return the mixtures' parts that depend on this site alone, or none if anything else reads it."""
        reads = [(name, t, part) for t in columns for part in _PARTS if name in sources[t][part]]
        is_alone = all(
            sources[t][part] == {name} and traced.outputs[t][part].shape == program.layouts[name].shape
            for _, t, part in reads
        )
        # A Poisson's total weighs the topics unequally, and so is not conjugate for their shares.
        is_alone &= not any(t in poisson and part == "weights" and name in simplexes for _, t, part in reads)
        return reads if is_alone and program.reaches[name] <= columns.keys() else []

    conjugate = [name for name in sites.local_conjugate + sites.conjugate if roles(name)]
    plain = [name for name in conjugate if as_it_is.issuperset(roles(name))]
    collapsed = [name for name in plain if families[name] == "dirichlet"]
    spelled = [name for name in conjugate if name not in plain and families[name] != "beta"]
    if spelled:
        test = compiled(_normalised, program, static_argnames="roles")
        passed = jax.device_get(test(batch, roles=tuple(role for name in spelled for role in roles(name))))
        collapsed += [name for name in spelled if passed[name]]

    def kernel(name: str) -> Kernel:
        reaches = program.reaches.get(name, frozenset())
        if name in sites.observed:
            return Kernel.TOKENS if name in columns else Kernel.OBSERVED
        if name in sites.params:
            return Kernel.OPTIMISED
        if name in sites.discrete:
            return Kernel.ENUMERATED
        if name in collapsed:
            return Kernel.COLLAPSED
        if name in axes:
            shares_tokens = name in sites.local_conjugate and not reaches.isdisjoint(columns)
            return Kernel.PROPOSED if shares_tokens and families[name] == "dirichlet" else Kernel.HAMILTONIAN
        is_part = name in sites.conjugate and not reaches.isdisjoint([*program.words, *collapsed])
        # Matching treats the counts as independent, and a Beta's two are far from that.
        return Kernel.MATCHED if is_part and families[name] != "beta" and not exact else Kernel.NUTS

    def mixture(term: str) -> Mixture:
        found = {part: name for name in collapsed for _, t, part in roles(name) if t == term}
        has_local_topics = not sources[term]["topics"].isdisjoint(axes)
        # A discrete site is drawn with the tokens' topics summed out, so those must then be drawn afresh.
        may_count = not exact and all(program.reaches[name].isdisjoint(columns) for name in sites.discrete)
        # The kernel has a row of counts for each document's weights, and for each word of shared topics.
        seen = [part for part in found if may_count and (found[part] in axes) == (part == "weights")]
        counted = tuple(found[part] for part in seen)
        return Mixture(columns[term], found.get("weights"), found.get("topics"), has_local_topics, counted)

    kernels = {name: kernel(name) for name in trace if any(name in names for names in sites)}
    are_local = jax.tree.map(lambda name: name in axes, labelled(program.layouts))
    width = traced.largest_array(jax.tree.map(lambda _: True, batch), are_local) / batch.size
    return Kernels(kernels, {term: mixture(term) for term in columns}, families, axes, width)


def _normalised(program: Program, batch: Batch, roles: tuple[tuple[str, str, str], ...]) -> dict[str, Array]:
    """Return whether each site is a Dirichlet whose roles equal `x / x.sum(-1)`, however that is spelled.

    Gammas qualify if they share a rate. Both things are tested at a random point.
    """

    def at_random(site: dict[str, Any]) -> Any:
        if (layout := program.layouts.get(site["name"])) is None or site["name"] in program.sites.discrete:
            return None
        transform, key = to_support(site), quick(jax.random.key(0))
        return transform(
            jax.tree.map(lambda x: jax.random.normal(key, transform.inverse_shape(x.shape)), layout)
        )

    trace, found = run(program.model, batch, fill=at_random), dict[str, Any]()
    for name, term, part in roles:
        value, given = trace[name]["value"], getattr(unwrapped(trace[term]["fn"]), part)
        rates = getattr(unwrapped(trace[name]["fn"]), "rate", 1.0) * jnp.ones_like(value)
        are_shares = jnp.allclose(given, value / value.sum(-1, keepdims=True), 1e-4, 1e-20)
        found[name] = found.get(name, True) & are_shares & jnp.all(rates == rates[..., :1])
    return found
