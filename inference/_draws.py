"""What is kept of a chain: every global site's mean and variance, and the small sites' draws."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference._conjugate import Conjugate, family_of
from cotopic.inference._program import Arrays, Program, Site, Trace, restored, run, shared_values, to_support
from cotopic.inference._random import log_gamma, quick, whole_numbers
from cotopic.models import Batch
from cotopic.runtime import saved

# Draws that a posterior keeps. With 500, each tail beyond a 90% interval holds 25 of them.
MOST_DRAWS = 500
# Entries whose draws are kept, from the smallest sites up. This bounds the draws at 8 MB of a model file.
MOST_DRAWN = 4096


@saved("Summary")
class Summary(NamedTuple):
    """The running moments of the global sites over a number of `sweeps`.

    `draws` holds a uniform sample of those sweeps in its first rows. `scales` holds each conjugate site's
    mean `Conjugate.scale`, which says how much of its variance remains when its counts are known.
    """

    sweeps: Array
    means: dict[str, Any]
    variances: Arrays
    draws: Arrays
    scales: Arrays

    @classmethod
    def empty(cls, trace: Trace, program: Program, drawn: list[str], conjugate: list[str]) -> Self:
        """Return a summary of no sweep, with room for draws of `drawn` and the scales of `conjugate`."""
        means = jax.tree.map(lambda value: jnp.asarray(value, float), shared_values(trace, program))
        uncertain = program.sites.conjugate + program.sites.other
        return cls(
            sweeps=jnp.zeros((), jnp.int32),
            means=means,
            variances={name: jnp.zeros_like(means[name]) for name in uncertain},
            draws={name: jnp.zeros((MOST_DRAWS, *means[name].shape)) for name in drawn},
            scales={name: Conjugate.of(trace[name]).scale for name in conjugate},
        )

    def added(
        self, key: Array, values: dict[str, Any], posteriors: dict[str, Conjugate], goes_on: Array
    ) -> "Summary":
        """Return the summary with one more sweep. Unless `goes_on`, the earlier sweeps are discarded.

        A site in `posteriors` is Rao-Blackwellised: its conditional mean and variance replace its draw. The
        kept draws are a reservoir sample.
        """
        count = jnp.where(goes_on, self.sweeps, 0) + 1

        def averaged(old: Array, new: Array) -> Array:
            return old + (new - old) / count

        means = jax.tree.map(averaged, self.means, values)
        variances = {}
        for name, old in self.variances.items():
            between = (values[name] - self.means[name]) * (values[name] - means[name])
            within = posteriors[name].variance if name in posteriors else 0
            variances[name] = averaged(old, jnp.where(count > 1, between, 0) + within)
        row = jnp.where(count <= MOST_DRAWS, count - 1, jax.random.randint(key, (), 0, count))
        draws = {name: rows.at[row].set(values[name], mode="drop") for name, rows in self.draws.items()}
        scales = {name: averaged(old, posteriors[name].scale) for name, old in self.scales.items()}
        return Summary(count, means, variances, draws, scales)

    def with_error_of_mean(self, families: Mapping[str, str]) -> Self:
        """Return the summary with each conjugate site's variance widened to that about the chain's mean.

        The mean of correlated sweeps is some way from the posterior's. That error counts twice: the sweeps
        vary less about their own mean, and the truth lies further from it. In a Gibbs sampler the
        autocorrelation is at least the share of the variance that lies between sweeps (Liu, Wong and Kong
        1994), and `missed` is the variance of the mean of such an autoregression.
        """
        variances, n = dict(self.variances), int(self.sweeps)
        for name, internal in self.scales.items():
            mean, total = np.asarray(self.means[name], float), np.asarray(variances[name], float)
            scale = np.moveaxis(np.atleast_1d(internal), 0, -1)
            scale = scale.reshape(mean.shape) if scale.size == mean.size else scale
            within = mean / scale if families[name] == "gamma" else mean * (1 - mean) / (scale + 1)
            between, error = np.maximum(total - within, 0), 0.0
            for _ in range(2):  # The first autocorrelation is too low, since it leaves the error out.
                rho = (between + error) / (total + error + 1e-300) * (1 - 1e-4)
                missed = ((1 + rho) / (1 - rho) - 2 * rho * (1 - rho**n) / n / (1 - rho) ** 2) / n
                error = between * missed / (1 - missed)
            variances[name] = (total + 2 * error).astype(self.variances[name].dtype)
        return self._replace(variances=variances)

    def sample(self, key: Array, program: Program, batch: Batch) -> dict[str, Any]:
        """Return one draw of the global sites: a kept one, or one with a larger site's mean and variance."""
        row_key, *keys = jax.random.split(quick(key), 1 + len(self.variances))
        row = jax.random.randint(row_key, (), 0, jnp.minimum(self.sweeps, MOST_DRAWS))
        values = {name: restored(program.layouts[name], self.means[name]) for name in program.sites.shared}
        trace = run(program.model, batch, values)
        for (name, variance), site_key in zip(sorted(self.variances.items()), keys, strict=True):
            if name in self.draws:
                values[name] = self.draws[name][row]
            elif family_of(trace[name]):
                values[name] = _through_counts(site_key, trace[name], variance, self.scales.get(name, 0.0))
            else:
                values[name] = _normal(site_key, trace[name], variance)
        return values


def _normal(key: Array, site: Site, variance: Array) -> Array:
    """Return a draw about the site's value with this variance, which is normal in its unconstrained space."""
    transform, noise = to_support(site), jnp.sqrt(variance) * jax.random.normal(key, variance.shape)
    return transform(jnp.add(*jax.jvp(transform.inv, (site["value"],), (noise,))))


def _through_counts(key: Array, site: Site, variance: Array, scale: Array | float) -> Array:
    """Return a draw of a conjugate site about its value: first of its counts, and then of it given them.

    Where a count may well be zero, that gives the long tail toward zero that a single Dirichlet lacks.
    """
    counts_key, value_key = jax.random.split(key)
    prior, form = (conjugate := Conjugate.of(site)).prior, conjugate.form
    mean = form.internal(site["value"])
    variance = (variance if form.family == "beta" else form.internal(variance)) + 1e-37
    variance /= 1 if form.family == "gamma" else jnp.maximum(1 - mean, 1e-6)
    scale = jnp.clip(mean / variance, scale, 1e12 / (mean + 1e-20))
    prior = jnp.clip(mean * scale, 1e-20, prior)
    counts = whole_numbers(
        counts_key, jnp.maximum(mean * scale - prior, 0), (variance * scale - mean) * scale
    )
    logs = log_gamma(value_key, prior + counts) - jnp.log(scale + 1e-20)
    internal = jnp.exp(logs) if form.family == "gamma" else jax.nn.softmax(logs, form.axis)
    return form.value(jnp.maximum(internal, 1e-30))
