"""A program's log density, augmented with the topic assignment of each token.

Given the assignments, a mixture's term is sum(n * log weights) + sum(m * log topics) for the counts n and m,
so its cost does not grow with the tokens. A Dirichlet that is only such weights or topics is then conjugate,
and is integrated out.

A *position* holds each latent site unconstrained, with a local site's documents first. A Dirichlet, Beta or
Gamma site is the logarithm of its internal value (see `Form`), so that the tiny probabilities of a sparse
prior do not underflow.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate, Form
from cotopic.inference._density import for_each_document
from cotopic.inference._kernels import Kernel, Kernels
from cotopic.inference._program import (
    Program,
    Site,
    Trace,
    is_local,
    log_density,
    run,
    to_support,
    unwrapped,
)
from cotopic.inference._responsibilities import counted
from cotopic.inference._tokens import Assignments
from cotopic.models import Batch, PoissonWords

Position = dict[str, Any]

# The floor of a value that the program sees. Its logarithm and its reciprocal are finite in float32.
LEAST = 1e-30


class Terms(NamedTuple):
    """A log density as unsummed terms.

    Two densities are subtracted term by term, because float32 would lose the difference of their sums.
    """

    local: Float[Array, " docs"]
    shared: list[Array]


@dataclass(frozen=True)
class Augmented:
    """The log density that the sampler's moves evaluate.

    Without `assignments`, the mixtures are as the program wrote them, and no site is integrated out. The
    sites in `fixed` keep those values, and are not part of a position.
    """

    program: Program
    kernels: Kernels
    batch: Batch
    assignments: Mapping[str, Assignments] | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)

    def form(self, name: str) -> Form:
        return Form(self.kernels.families[name], name in self.kernels.axes)

    def logs(self, position: Position, name: str) -> Array:
        """Return the logarithm of a Dirichlet, Beta or Gamma site's internal value."""
        logs, form = self._in_programs_layout(name, position[name]), self.form(name)
        return logs if form.family == "gamma" else jax.nn.log_softmax(logs, form.axis)

    def internal(self, position: Position, name: str) -> Array:
        """Return a Dirichlet, Beta or Gamma site's internal value at this position."""
        return jnp.maximum(jnp.exp(self.logs(position, name)), LEAST)

    def placed(self, name: str, unconstrained: Array) -> Array:
        """Return a site's entry of a position, from an array in the program's layout."""
        return (
            jnp.moveaxis(unconstrained, self.kernels.axes[name], 0)
            if name in self.kernels.axes
            else unconstrained
        )

    def position_of(self, trace: Trace) -> Position:
        """Return the position at which the latent sites have the trace's values."""

        def unconstrained(name: str) -> Any:
            value = trace[name]["value"]
            if name in self.kernels.families:
                return jnp.log(jnp.maximum(self.form(name).internal(value), LEAST))
            return value if name in self.program.sites.discrete else to_support(trace[name]).inv(value)

        names = [name for name in self.program.layouts if name in self.kernels.of]
        return {name: self.placed(name, unconstrained(name)) for name in names}

    def trace(self, position: Position, internal: Mapping[str, Array] = {}) -> Trace:
        """Return the program's trace at a position.

        `internal` replaces some sites' internal values, and may lie off the simplex.
        """

        def fill(site: Site) -> Any:
            if (name := site["name"]) not in position:
                return None
            if name in self.kernels.families:
                return self.form(name).value(
                    internal[name] if name in internal else self.internal(position, name)
                )
            value = self._in_programs_layout(name, position[name])
            return value if name in self.program.sites.discrete else to_support(site)(value)

        return run(self.program.model, self.batch, self.fixed, fill)

    def terms(self, position: Position, names: Collection[str], internal: Mapping[str, Array] = {}) -> Terms:
        """Return the parts of the log density that depend on the sites `names`."""
        return self.of_sites(position, {*names, *self.reached(names)}, internal)

    def reached(self, names: Collection[str]) -> frozenset[str]:
        """Return the other sites whose log density depends on any of `names`."""
        return frozenset().union(*(self.program.reaches[name] for name in names))

    def of_sites(
        self, position: Position, sites: Collection[str], internal: Mapping[str, Array] = {}
    ) -> Terms:
        """Return the terms of these sites alone."""
        local, shared = jnp.zeros(self.batch.size), list[Array]()
        for name, site in self.trace(position, internal).items():
            if site["type"] != "sample" or name not in sites:
                continue
            if self.assignments is not None and name in self.kernels.mixtures:
                of_documents, of_topics = self._mixture(site, self.assignments[name])
                local, shared = local + of_documents, shared + of_topics
            elif is_local(site):
                local += sum(for_each_document(site, x, self.batch.size) for x in self._parts(site, position))
            else:
                shared += self._parts(site, position)
        return Terms(local, shared)

    def total(self, terms: Terms) -> Array:
        """Return the sum of the terms, without the rows that pad the batch."""
        return jnp.where(self.batch.present, terms.local, 0).sum() + sum(map(jnp.sum, terms.shared))

    def collapsed(self, site: Site) -> Conjugate:
        """Return a collapsed site's Dirichlet posterior. For Gammas, it is that of their shares."""
        assert self.assignments is not None
        prior = Conjugate.of(site)
        counts = jnp.zeros(site["fn"].shape())
        for term, mixture in self.kernels.mixtures.items():
            by_document, by_word, *_ = self.assignments[term]
            if mixture.weights == site["name"]:
                counts += by_document if counts.ndim == 2 else by_document.sum(0)
            if mixture.topics == site["name"]:
                counts += by_word
        form = prior.form._replace(family="dirichlet")
        return Conjugate(form, prior.prior, None, form.internal(counts), None)

    def _parts(self, site: Site, position: Position) -> list[Array]:
        """Return the terms of one site's log density, including the Jacobian of its transform."""
        name = site["name"]
        if self.assignments is not None and self.kernels.of[name] == Kernel.COLLAPSED:
            return [self.collapsed(site).evidence()]
        if name in self.kernels.families:
            return [Conjugate.of(site).log_density(self.logs(position, name))]
        if self.kernels.of[name] in (Kernel.HAMILTONIAN, Kernel.NUTS):
            free = self._in_programs_layout(name, position[name])
            return [log_density(site), to_support(site).log_abs_det_jacobian(free, site["value"])]
        return [log_density(site)]

    def _mixture(self, site: Site, assigned: Assignments) -> tuple[Array, list[Array]]:
        """Return a mixture's local and global terms, without those of its collapsed sites."""
        given, mixture = unwrapped(site["fn"]), self.kernels.mixtures[site["name"]]
        local, shared = jnp.zeros(self.batch.size), []
        if isinstance(given, PoissonWords):
            local -= given.totals()
        if mixture.weights is None:
            local += counted(assigned.by_document, given.weights).sum(-1)
        if mixture.topics is None:
            of_topics = counted(assigned.by_word, given.topics)
            if mixture.has_local_topics:  # Then each document is a group.
                local += of_topics.sum((1, 2))[given.groups]
            else:
                shared.append(of_topics)
        return local, shared

    def _in_programs_layout(self, name: str, array: Any) -> Any:
        return jnp.moveaxis(array, 0, self.kernels.axes[name]) if name in self.kernels.axes else array
