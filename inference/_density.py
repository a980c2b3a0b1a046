"""A program's log density at a variational point."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cotopic.inference._conjugate import Conjugate, Form, Guide
from cotopic.inference._program import (
    Arrays,
    Program,
    Site,
    Sites,
    Trace,
    by_document,
    is_local,
    log_density,
    run,
    to_support,
)
from cotopic.models import Batch


class Point(NamedTuple):
    """The values of the latent sites at which a density is evaluated.

    A conjugate site that has counts and no value takes the guide's plug-in value.
    """

    values: Arrays = {}  # of the discrete sites, and the internal values of the conjugate ones
    counts: Arrays = {}
    rates: Arrays = {}
    free: dict[str, Any] = {}  # the other sites and the parameters, unconstrained

    def moved(self, **parts: Arrays) -> Self:
        """Return the point with some entries replaced."""
        return self._replace(**{part: getattr(self, part) | new for part, new in parts.items()})

    def joined(self, other: "Point") -> Self:
        """Return the point with the entries of `other` added, or replacing its own."""
        return self.moved(**other._asdict())


@dataclass(frozen=True)
class Density:
    """A program's log density, with the guide's plug-in values for the conjugate sites.

    `without` names observed sites to ignore, and `observations` replaces the values of others.
    """

    program: Program
    guide: Guide
    without: tuple[str, ...] = ()
    observations: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def sites(self) -> Sites:
        return self.program.sites

    def form(self, name: str) -> Form:
        return Form(self.program.families[name], name in self.sites.local_conjugate)

    def curved(self, names: Iterable[str]) -> dict[str, Form]:
        """Return the forms of the sites among `names` whose counts need the second derivatives.

        That is all of them but a Dirichlet that only mixes words, as LDA's do.
        """
        reaches, mixes = self.program.reaches, self.program.mixes
        others = (n for n in names if n not in mixes or reaches[n].difference(self.without) - mixes[n])
        return {name: self.form(name) for name in others}

    def trace(self, point: Point, batch: Batch) -> Trace:
        return self._run(point, batch)[0]

    def plug_in_values(
        self, point: Point, batch: Batch, names: Collection[str], choose: Any = None
    ) -> Arrays:
        """Return the guide's plug-in values for these sites, or those of `choose(name, conjugate)`."""
        others = {name: value for name, value in point.values.items() if name not in names}
        internal = self._run(point._replace(values=others), batch, choose)[1] if names else {}
        return {name: internal[name] for name in names}

    def terms(self, point: Point, batch: Batch, *, as_ratio: bool = False) -> tuple[Arrays, Arrays]:
        """Return each site's log density: the local sites' for each document, and the global sites' summed.

        A conjugate site's term is the log evidence for its counts. With `as_ratio`, or under a guide that
        gives a bound, it is the log of its prior over its posterior.
        """
        trace, internal = self._run(point, batch)
        local, shared = {}, {}
        for name, site in trace.items():
            if site["type"] != "sample" or name in self.without:
                continue
            if name in point.counts:
                conjugate = Conjugate.of(site, point.counts[name], point.rates.get(name))
                if as_ratio or self.guide.is_bound:
                    parts = [conjugate.log_ratio(jax.lax.stop_gradient(internal[name]))]
                else:
                    parts = [conjugate.expected_evidence()]
            elif name in self.sites.params:
                parts = [log_density(site)]
            elif name in point.free:
                parts = [
                    log_density(site),
                    to_support(site).log_abs_det_jacobian(point.free[name], site["value"]),
                ]
            elif site["is_observed"] or name in self.sites.discrete:
                parts = [log_density(site | {"value": self.observations.get(name, site["value"])})]
            else:
                continue
            if is_local(site):
                local[name] = summed(for_each_document(site, part, batch.size) for part in parts)
            else:
                shared[name] = summed(map(jnp.sum, parts))
        return local, shared

    def of_documents(self, point: Point, batch: Batch, *, as_ratio: bool = False) -> Array:
        """Return the sum of the local terms, for each document."""
        return sum(self.terms(point, batch, as_ratio=as_ratio)[0].values(), jnp.zeros(batch.size))

    def of_corpus(self, point: Point, batch: Batch) -> Array:
        """Return the sum of the global terms. A batch counts it in proportion to its share of the corpus."""
        return sum(self.terms(point, batch)[1].values(), jnp.zeros(()))

    def _plug_in(self, name: str, conjugate: Conjugate) -> Array:
        if conjugate.form.family == "gamma" and not self.program.reaches[name] <= set(self.program.words):
            return conjugate.mean  # Some term other than the words' reads it.
        return (self.guide.local if conjugate.form.is_local else self.guide.shared)(conjugate)

    def _run(
        self, point: Point, batch: Batch, choose: Callable[[str, Conjugate], Array] | None = None
    ) -> tuple[Trace, Arrays]:
        """Return the program's trace at a point, and the internal values that were used in it."""
        internal, choose = dict(point.values), choose or self._plug_in

        def fill(site: Site) -> Any:
            name = site["name"]
            if name in point.free:
                return to_support(site)(point.free[name])
            if name in point.counts and name not in internal:
                internal[name] = choose(name, Conjugate.of(site, point.counts[name], point.rates.get(name)))
            if name in internal and name in self.program.families:
                return self.form(name).value(internal[name])
            return internal.get(name)

        return run(self.program.model, batch, fill=fill), internal


def summed(terms: Iterable[Array]) -> Array:
    return jnp.asarray(sum(terms))


def over_the_batch(terms: Array, batch: Batch) -> Array:
    """Return the sum of the documents' terms, without the rows that pad the batch."""
    return jnp.where(batch.present, terms, 0).sum()


def for_each_document(site: Site, terms: Array, size: int) -> Array:
    """Return a local site's terms, summed within each document."""
    shape = site["fn"].batch_shape
    terms = jnp.broadcast_to(terms, shape) if jnp.ndim(terms) <= len(shape) else terms
    return by_document(site, terms).reshape(size, -1).sum(1)
