"""Dirichlet, Beta and Gamma sites, whose posteriors are their priors plus expected counts.

If the rest of a log density is sum(n * log x - r * x), then n = x * (gradient + r), and the curvature gives
r. So any program supplies its own conjugate updates, and a term that a researcher adds enters them by itself.
On a simplex r is one number, which changes no density. It is chosen so that the counts are as many as the
curvature shows, and none is negative: `x / x.sum()` then gives the counts that `x` does.

The engine computes with a site's *internal value*, which differs from the program's value in its layout.
`Form` converts between the two.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy import special
from jaxtyping import Array

from cotopic.inference._gammaln import gammaln, log_rising
from cotopic.inference._program import Arrays, Site, is_local, unwrapped
from cotopic.inference._random import log_gamma

# Replaces a concentration of zero, with which a prior forbids an entry, so that its log-gamma is finite.
_LEAST = 1e-20
_FAMILIES = {dist.Dirichlet: "dirichlet", dist.Beta: "beta", dist.Gamma: "gamma", dist.Exponential: "gamma"}


def family_of(site: Site) -> str | None:
    """Return "dirichlet", "beta" or "gamma", or None for a site with any other distribution."""
    return next((name for kind, name in _FAMILIES.items() if isinstance(unwrapped(site["fn"]), kind)), None)


class Form(NamedTuple):
    """The layout of a conjugate site's internal value.

    A Beta becomes a simplex of two entries. A global site has its last axis moved first, so that a word's
    topics are contiguous in memory. `axis` is the simplex's axis in this layout.
    """

    family: str
    is_local: bool

    @property
    def axis(self) -> int:
        return -1 if self.is_local else 0

    def internal(self, value: Array) -> Array:
        """Return the internal value for a value in the program's layout."""
        if self.family == "beta":
            return jnp.stack([value, 1 - value], self.axis)
        return jnp.moveaxis(value, -1, self.axis) if value.ndim else value

    def value(self, internal: Array) -> Array:
        """Return the value in the program's layout. It is the inverse of `internal`."""
        if self.family == "beta":
            first, second = jnp.moveaxis(internal, self.axis, 0)
            return jnp.minimum(first / (first + second), 1 - jnp.finfo(internal.dtype).epsneg)
        return jnp.moveaxis(internal, self.axis, -1) if internal.ndim else internal

    def sum(self, internal: Array) -> Array:
        return internal.sum(self.axis, keepdims=True)

    def quick_sum(self, internal: Array) -> Array:
        """Return `sum` as a matrix product, which is several times as fast and a little less exact."""
        sums = jnp.tensordot(jnp.ones(internal.shape[self.axis]), internal, (0, self.axis))
        return jnp.expand_dims(sums, self.axis)


class Conjugate(NamedTuple):
    """A conjugate posterior: a site's prior, and the counts and rates that the data adds to it.

    Only a Gamma has rates. Every array is in the internal layout.
    """

    form: Form
    prior: Array
    prior_rate: Array | None
    counts: Array
    rates: Array | None

    @classmethod
    def of(cls, site: Site, counts: Array | None = None, rates: Array | None = None) -> "Conjugate":
        """Return the site's prior with these counts and rates. By default the counts are zero."""
        form = Form(family_of(site) or "", is_local(site))
        given, shape = unwrapped(site["fn"]), site["fn"].shape()

        def full(parameter: Any) -> Array:
            return jnp.broadcast_to(jnp.asarray(parameter, float), shape)

        if form.family == "beta":
            prior = jnp.stack([full(given.concentration1), full(given.concentration0)], form.axis)
        else:
            prior = form.internal(full(getattr(given, "concentration", 1.0)))
        prior = jnp.where(prior < 0, jnp.nan, jnp.maximum(prior, _LEAST))
        rate = form.internal(full(given.rate)) if form.family == "gamma" else None
        return cls(form, prior, rate, jnp.zeros_like(prior) if counts is None else counts, rates)

    def started(self, counts: Array | float) -> "Conjugate":
        """Return the site with initial `counts`, scaled down where the prior nearly forbids an entry."""
        if self.prior_rate is not None:
            counts = counts * jnp.ones_like(self.prior)
            return self._replace(counts=counts, rates=self.prior_rate / self.prior)
        prior = jax.lax.optimization_barrier(self.prior)  # Or XLA spends seconds on folding a constant.
        largest = jnp.minimum(prior.max(self.form.axis, keepdims=True), 1)
        return self._replace(counts=counts * jnp.minimum(100 * prior / largest, 1))

    @property
    def mean(self) -> Array:
        return (self.prior + self.counts) * (1 / self.scale)

    @property
    def variance(self) -> Array:
        """The posterior variance, in the program's layout."""
        scale = self.scale
        internal = (
            self.mean / scale if self.prior_rate is not None else self.mean * (1 - self.mean) / (scale + 1)
        )
        return internal.take(0, self.form.axis) if self.form.family == "beta" else self.form.value(internal)

    def log_draw(self, key: Array) -> Array:
        """Return the logarithm of a draw from the posterior, in the internal layout."""
        logs = log_gamma(key, self.prior + self.counts)
        if self.prior_rate is not None:
            return logs - jnp.log(self.scale)
        return jax.nn.log_softmax(logs, self.form.axis)

    def draw(self, key: Array) -> Array:
        return jnp.maximum(jnp.exp(self.log_draw(key)), 1e-30)

    def log_density(self, logs: Array) -> Array:
        """Return the prior's log density of `logs`, the internal value's logarithm, without underflow."""
        terms = self.prior * logs - gammaln(self.prior)
        if self.prior_rate is not None:
            return self.form.value(
                terms + self.prior * jnp.log(self.prior_rate) - self.prior_rate * jnp.exp(logs)
            )
        return (self.form.sum(terms) + gammaln(self.form.sum(self.prior))).squeeze(self.form.axis)

    def evidence(self) -> Array:
        """Return the log probability of the counts, with the site integrated out."""
        return self._normalised(log_rising(self.prior, self.counts))

    def expected_evidence(self) -> Array:
        """Return the mean of `evidence` over the whole counts whose expected values these are.

        Expected counts vary less than counts do. At face value they look evenly spread, and a learned prior
        grows without end. So a count that is not whole is taken to be Poisson, and the mean is that of Teh,
        Kurihara and Welling (2008): the probability of a positive count, times a second-order term.
        """
        counts = self.counts + 1e-8
        is_known = jnp.abs(counts - jnp.round(counts)) < 1e-3
        some = jnp.where(is_known, jnp.minimum(counts, 1), -jnp.expm1(-counts))
        positive = counts / some
        variance = ~is_known * positive * (1 + counts - positive)
        gains = log_rising(self.prior, positive) + variance / (2 * (self.prior + positive) - 1)
        return self._normalised(some * gains)

    def log_ratio(self, internal: Array) -> Array:
        """Return log prior - log posterior at a value. At exp E[log x], that is minus their KL divergence."""
        gains = log_rising(self.prior, self.counts) - self.counts * jnp.log(internal + 1e-37)
        return self._normalised(gains if self.rates is None else gains + self.rates * internal)

    def _normalised(self, gains: Array) -> Array:
        """Return the entries' terms `gains` plus the log normalisers, summed over a simplex."""
        concentration, form = self.prior + self.counts, self.form
        if self.prior_rate is not None:
            log_scale = jnp.log(self.scale)
            return form.value(gains + (self.prior * jnp.log(self.prior_rate) - concentration * log_scale))
        total = form.sum(gains) - log_rising(form.sum(self.prior), form.sum(self.counts))
        return total.squeeze(form.axis)

    @property
    def scale(self) -> Array:
        """The divisor that turns the concentration into the mean: its sum, or a Gamma's rate."""
        if self.prior_rate is None:
            return self.form.sum(self.prior) + self.form.quick_sum(self.counts)
        return self.prior_rate + (0 if self.rates is None else self.rates)


def mean(site: Conjugate) -> Array:
    return site.mean


def mean_without_own_token(site: Conjugate) -> Array:
    """Return the posterior mean with one token's own contribution taken out of the counts.

    A collapsed sampler leaves a token out of the counts that choose its topic, and this imitates it.
    The token's own part of a count is about 1 when the count is large, and all of it when the count is small.
    n / (n + 1) has both limits, and needs no memory of single tokens. Gammas that share out a document's
    tokens keep their total, which explains its length.
    """
    fewer = site._replace(counts=site.counts - site.counts / (site.counts + 1))
    if site.form.family == "gamma" and site.prior.ndim > 1:
        return fewer.mean * site.form.sum(site.prior + site.counts) / site.form.sum(site.prior + fewer.counts)
    return (fewer if site.form.family == "dirichlet" else site).mean


def geometric_mean(site: Conjugate) -> Array:
    """Return exp E[log x] for a Dirichlet, and the mean for any other site.

    The floor of exp(-30) keeps the product of two such values above zero in float32. A Gamma takes its mean
    because it enters a density linearly as well as by its logarithm.
    """
    if site.form.family != "dirichlet":
        return site.mean
    concentration = site.prior + site.counts
    return jnp.exp(
        jnp.maximum(special.digamma(concentration) - special.digamma(site.form.sum(concentration)), -30.0)
    )


class Guide(NamedTuple):
    """The *plug-in values* at which the program runs in place of a global and of a local conjugate site.

    The expected counts are derivatives at those values, so this choice selects the variational algorithm.
    """

    shared: Callable[[Conjugate], Array]
    local: Callable[[Conjugate], Array]
    is_bound: bool  # whether the plug-in log density gives the evidence lower bound


GUIDES = {
    "collapsed": Guide(mean, mean_without_own_token, is_bound=False),
    "mean-field": Guide(geometric_mean, geometric_mean, is_bound=True),
}


def curvatures(
    key: Array,
    total: Callable[[Arrays], Array],
    internal: Arrays,
    forms: Mapping[str, Form],
    topics: Collection[str] = (),
) -> Arrays:
    """Return each Gamma site's rate r and each simplex's total count, from the second derivatives of `total`.

    Both are exact for a conjugate term. A Gamma is probed along its own scale. The simplexes are probed
    together, in random directions that keep their sums. Gammas that make `topics` are probed in both ways,
    since the program may divide them by their sums.
    """

    def tilted(logs: Arrays) -> Array:
        moved = {name: internal[name] * jnp.exp(log) for name, log in logs.items()}
        for name in simplexes:
            moved[name] *= forms[name].sum(internal[name]) / forms[name].sum(moved[name])
        return total(internal | moved)

    if not forms:
        return {}
    simplexes = [name for name, form in forms.items() if form.family != "gamma"]
    zeros = {name: jnp.zeros_like(internal[name]) for name in forms}
    slopes, bend = jax.linearize(jax.grad(tilted), zeros)
    found = {}
    for name in forms.keys() - simplexes:

        def along(probe: Array, name: str = name) -> Array:
            return bend(zeros | {name: probe})[name]

        bent = along(jnp.ones_like(zeros[name]))
        if name in topics:
            bent -= _normaliser_counts(along, bent, internal[name])
        found[name] = (jnp.abs(slopes[name] - bent) - slopes[name]) / (internal[name] + 1e-37)
    if simplexes:
        probes = {
            name: _probes(jax.random.fold_in(key, i), internal[name], forms[name])
            for i, name in enumerate(simplexes)
        }
        bends = jax.vmap(lambda probe: bend(zeros | probe))(probes)
    for name in simplexes:
        form, shares = forms[name], internal[name] / forms[name].sum(internal[name])
        spreads = [form.sum(shares * (probe - form.sum(shares * probe)) ** 2) for probe in probes[name]]
        found[name] = -form.sum((probes[name] * bends[name]).sum(0)) / (sum(spreads) + 1e-6)
    return found


def expected(
    form: Form, internal: Array, gradient: Array, curvature: Array | None
) -> tuple[Array, Array | None]:
    """Return a site's expected counts, and a Gamma's rates, from the log likelihood's derivatives.

    Pass no `curvature` for a site that only mixes words. Its counts are then the value times the gradient.
    """
    if curvature is None:
        return internal * gradient, None
    if form.family == "gamma":
        rates = jnp.maximum(jnp.maximum(curvature, -gradient), 0)
        return internal * (gradient + rates), rates
    lacking = (curvature - form.sum(internal * gradient)) / form.sum(internal)
    least = -gradient.min(form.axis, keepdims=True)
    return internal * (gradient + jnp.maximum(jnp.maximum(lacking, least), 0)), None


def updates(
    forms: Mapping[str, Form], internal: Arrays, gradient: Arrays, curvature: Arrays
) -> tuple[Arrays, Arrays]:
    """Return the `expected` counts of each site in `forms`, and the rates of the Gammas among them."""
    counts, rates = {}, {}
    for name, form in forms.items():
        counts[name], rate = expected(form, internal[name], gradient[name], curvature.get(name))
        if rate is not None:
            rates[name] = rate
    return counts, rates


def latent_counts(
    key: Array, total: Callable[[Array], Array], internal: Array, form: Form, curvature: Array
) -> tuple[Array, Array, Array]:
    """Return the mean and the variance of a site's counts, and its rates.

    Where a site is one part of a sum, how many tokens it explains is unknown. As a function of the site's
    logarithm, the log density is then that number's cumulant generating function: its first derivative is
    the mean, and its second the variance. Random signs probe the second (Hutchinson). Where that is negative
    the entry has a rate, as it does under a normaliser that weighs the entries unequally.
    """
    is_gamma, gradient = form.family == "gamma", jax.grad(total)(internal)
    normalised = 0 if is_gamma else jnp.maximum(curvature - form.sum(internal * gradient), 0)

    def of_counts(logs: Array) -> Array:
        """Return `total`, without the Gamma's rates or the simplex's normaliser that `curvature` shows."""
        moved = internal * jnp.exp(logs)
        return total(moved) + (curvature * moved if is_gamma else normalised * jnp.log(form.sum(moved))).sum()

    signs = jax.random.rademacher(key, internal.shape, internal.dtype)
    slopes, bends = jax.jvp(jax.grad(of_counts), (jnp.zeros_like(internal),), (signs,))
    lacking = jnp.maximum(jnp.maximum(-signs * bends, -slopes), 0)
    return slopes + lacking, jnp.maximum(signs * bends, 0), lacking / internal + is_gamma * curvature


def _normaliser_counts(bend: Callable[[Array], Array], of_scale: Array, gammas: Array) -> Array:
    """Return n * x / sum(x) for a term -n * log(sum(x)), whose tangent adds n / sum(x) to the Gammas' rates.

    That term is straight along the Gammas' scale. It bends in any direction that keeps their sum, beyond what
    the rates in `of_scale` explain. The sum is over the longest axis, which has the words.
    """
    summed = partial(jnp.sum, axis=(axis := int(np.argmax(gammas.shape))), keepdims=True)
    shares = gammas / summed(gammas)
    signs = 1 - 2 * (jax.lax.broadcasted_iota(int, gammas.shape, axis) % 2)
    probe = signs - summed(shares * signs)
    unexplained = summed(probe * (probe * of_scale - bend(probe)))
    return shares * jnp.maximum(unexplained, 0) / (summed(shares * probe**2) + 1e-6)


def _probes(key: Array, internal: Array, form: Form) -> Array:
    """Return two random directions in which to measure a simplex's curvature.

    Every document gets the same two, so that its result does not depend on its place in a batch.
    """
    if form.family == "beta":
        signs = jax.random.rademacher(key, (2, *form.value(internal).shape[form.is_local :]), internal.dtype)
        signs = signs[:, None] if form.is_local else signs
        probes = jnp.stack([signs, -signs], -1 if form.is_local else 1)
    else:
        probes = jax.random.normal(
            key, (2, 1, *internal.shape[1:]) if form.is_local else (2, *internal.shape)
        )
    return jnp.broadcast_to(probes, (2, *internal.shape))
