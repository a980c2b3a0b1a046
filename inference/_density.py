"""A program's log density at a variational point, and the expected counts that its gradient gives.

If a term of the density is sum(n * log x), then x * gradient is n. So the conjugate update of any Dirichlet
site is its prior plus x * gradient, and a term that a researcher adds enters the update by itself.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.scipy.special import digamma, gammaln
from jaxtyping import Array

from cotopic.inference._program import Arrays, Program, Site, Sites, is_local, to_support, unwrapped
from cotopic.models import Batch

PlugIn = Callable[[Array, Array, int], Array]  # prior, counts, the simplex's axis


class Guide(NamedTuple):
    """What stands in for a site whose posterior is Dirichlet(prior + counts) when the program runs."""

    shared: PlugIn
    local: PlugIn
    estimate: PlugIn  # what is reported for a document, and what its predictions are made from
    is_bound: bool  # whether the plug-in log density gives the evidence lower bound


def mean(prior: Array, counts: Array, axis: int) -> Array:
    concentration = prior + counts
    return concentration * (1 / concentration.sum(axis, keepdims=True))


def mean_without_own_token(prior: Array, counts: Array, axis: int) -> Array:
    """A collapsed sampler leaves a token out of the counts that choose its topic.

    The token's own part of a count is about 1 when the count is large, and all of it when the count is small.
    n / (n + 1) has both limits, and needs no memory of single tokens.
    """
    return mean(prior, counts - counts / (counts + 1), axis)


def geometric_mean(prior: Array, counts: Array, axis: int) -> Array:
    """exp E[log x], floored so that the product of two stays above zero in float32."""
    concentration = prior + counts
    expected_log = digamma(concentration) - digamma(concentration.sum(axis, keepdims=True))
    return jnp.exp(jnp.maximum(expected_log, -30.0))


GUIDES = {
    "collapsed": Guide(
        shared=mean, local=mean_without_own_token, estimate=mean_without_own_token, is_bound=False
    ),
    "mean-field": Guide(shared=geometric_mean, local=geometric_mean, estimate=mean, is_bound=True),
}


class Point(NamedTuple):
    """Where the density is evaluated.

    A shared site's counts are stored with the simplex's axis first, so that a word's topics are contiguous.
    """

    counts: Arrays  # of the Dirichlet sites
    free: Arrays  # the other sites and the parameters, unconstrained
    tilts: Arrays  # relative changes to Dirichlet sites' values; the gradient at 0 is x * gradient

    def moved(self, **parts: Arrays) -> Self:
        """The point with some entries of `counts`, `free` or `tilts` replaced."""
        return self._replace(**{part: getattr(self, part) | new for part, new in parts.items()})

    def no_tilts(self, names: Iterable[str]) -> Arrays:
        return {name: jnp.zeros_like(self.counts[name]) for name in names}


@dataclass(frozen=True)
class Density:
    program: Program
    sites: Sites
    guide: Guide

    def trace(self, point: Point, batch: Batch) -> dict[str, Site]:
        def fill(site: Site) -> Array | None:
            name = site["name"]
            if name in point.free:
                return to_support(site)(point.free[name])
            if name not in point.counts:
                return None
            plug_in = self.guide.local if is_local(site) else self.guide.shared
            value = plug_in(stop_gradient(prior_of(site)), point.counts[name], _axis(site))
            return stored(site, value * (1 + point.tilts.get(name, 0.0)))

        return self.program.trace(batch, fill=fill)

    def terms(self, point: Point, batch: Batch) -> Arrays:
        """Each site's part of the log density, for this batch's share of the corpus.

        A Dirichlet site's part is the evidence for its counts, which is what its prior's parameters climb. If
        the guide gives a bound, that part is minus the site's divergence from its prior.
        """
        terms = {}
        for name, site in self.trace(point, batch).items():
            if site["type"] != "sample":
                continue
            if name in point.counts:
                parts = [_evidence(site, stop_gradient(point.counts[name]), self.guide.is_bound)]
            elif name in point.free:
                jacobian = to_support(site).log_abs_det_jacobian(point.free[name], site["value"])
                parts = [site["fn"].log_prob(site["value"]), jacobian]
            elif site["is_observed"]:
                parts = [site["fn"].log_prob(site["value"]) * (1 if site["scale"] is None else site["scale"])]
            else:
                continue
            terms[name] = jnp.asarray(sum(_over_the_batch(site, part, batch) for part in parts))
        return terms

    def total(self, point: Point, batch: Batch, without: Collection[str] = ()) -> Array:
        terms = self.terms(point, batch)
        return jnp.asarray(sum(terms[name] for name in terms if name not in without))

    def local_counts(self, point: Point, batch: Batch, without: Collection[str] = ()) -> Arrays:
        """One conjugate update of every document. A term that is not conjugate may push a count below 0."""
        gradient = jax.grad(lambda tilts: self.total(point.moved(tilts=tilts), batch, without))
        return jax.tree.map(jax.nn.relu, gradient(point.no_tilts(self.sites.local_dirichlet)))


def prior_of(site: Site) -> Array:
    """A Dirichlet site's concentration, laid out as its counts are."""
    return stored(site, jnp.broadcast_to(unwrapped(site["fn"]).concentration, site["fn"].shape()))


def stored(site: Site, array: Array) -> Array:
    """From the program's layout to that of the counts, or back."""
    return jnp.swapaxes(array, _axis(site), -1)


def _axis(site: Site) -> int:
    return -1 if is_local(site) else 0


def _evidence(site: Site, counts: Array, bound: bool) -> Array:
    """The log probability of the counts with the site integrated out: the Dirichlet-multinomial's."""
    prior, axis = prior_of(site), _axis(site)
    normaliser = gammaln((prior + counts).sum(axis)) - gammaln(prior.sum(axis))
    if bound:
        logs = jnp.log(stop_gradient(stored(site, site["value"])))
        return (gammaln(prior + counts) - gammaln(prior) - counts * logs).sum(axis) - normaliser
    # An expected count of 0.1 is a whole token one time in ten. Taken at face value, such counts look evenly
    # spread and a learned prior grows without end (Teh, Kurihara and Welling 2008).
    some = -jnp.expm1(-counts) + 1e-20
    return (some * (gammaln(prior + (counts + 1e-20) / some) - gammaln(prior))).sum(axis) - normaliser


def _over_the_batch(site: Site, terms: Array, batch: Batch) -> Array:
    if not is_local(site):
        return batch.share * jnp.sum(terms)
    by_document = terms.reshape(*terms.shape[: len(site["fn"].batch_shape)], -1).sum(-1)
    return jnp.where(batch.present, by_document, 0).sum()
