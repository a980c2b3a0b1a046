"""An unweighted posterior for the regression on fixed topics, by Laplace's approximation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array
from scipy import linalg, optimize

from cotopic.inference._conjugate import GUIDES
from cotopic.inference._density import Density, Point, over_the_batch, summed
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Arrays, run, to_support
from cotopic.inference._survey import survey
from cotopic.models import Batch, as_batch
from cotopic.runtime import jit, saved

# With 2,000 draws, each tail beyond a 90% interval holds 100. Saved files hold exactly this many.
_DRAWS = 2000
# Draws that are predicted in parallel, which bounds the memory of the program's traces.
_DRAWS_AT_ONCE = 50


@saved("Refit")
@dataclass(frozen=True, eq=False)
class Refit:
    """Draws of the global sites that are not conjugate, such as a response's weights and noise."""

    posterior: Posterior
    sites: tuple[str, ...]
    draws: dict[str, np.ndarray] = field(repr=False)

    def predictive(self, key: Array, data: Any) -> dict[str, np.ndarray]:
        """Return draws x documents values of each refitted site. `data` holds every column but theirs."""
        batch = as_batch(data)
        density, point = _solved(self.posterior, batch, self.sites)
        fixed = {
            name: site["value"]
            for name, site in density.trace(point, batch).items()
            if name in point.values | point.free
        }

        def draw(keyed: tuple[Array, Arrays]) -> Arrays:
            trace = run(density.program.model, batch, fixed | keyed[1])
            keys = jax.random.split(keyed[0], len(self.sites))
            return {name: trace[name]["fn"].sample(key) for name, key in zip(self.sites, keys, strict=True)}

        keyed = jax.random.split(key, len(jax.tree.leaves(self.draws)[0])), self.draws
        return jax.device_get(jax.lax.map(draw, keyed, batch_size=_DRAWS_AT_ONCE))


def refit(key: Array, posterior: Posterior, data: Any, sites: Sequence[str] = ("response",)) -> Refit:
    """Return a new posterior for the regression of `sites`, on proportions inferred without them.

    Use documents whose responses the fit has not seen. Supervised topics have adapted to the responses that
    they were fitted on, so those would make every interval too narrow. The topics count as known.
    """
    batch, sites = as_batch(data), tuple(sites)
    density, point = _solved(posterior, batch, sites)
    names = density.sites.other
    start, unravel = ravel_pytree({name: point.free[name] for name in names})

    def energy(flat: Array) -> Array:
        local, shared = density.terms(point.moved(free=unravel(flat)), batch)
        of_documents = over_the_batch(summed(local[name] for name in sites), batch)
        return -of_documents - sum(shared[name] for name in names)

    slope, curvature = jit(jax.value_and_grad(energy)), jit(jax.hessian(energy))
    mode = optimize.minimize(
        lambda flat: tuple(np.asarray(part, np.float64) for part in slope(flat)),
        np.asarray(start, np.float64),
        jac=True,
        hess=lambda flat: np.asarray(curvature(flat), np.float64),
        method="trust-exact",
        options={"gtol": 1e-3},
    )
    standard = jax.device_get(jax.random.normal(key, (len(start), _DRAWS)))
    flat_draws = mode.x + linalg.solve_triangular(linalg.cholesky(mode.hess), standard).T
    trace, free = density.trace(point, batch), jax.vmap(unravel)(jnp.asarray(flat_draws))
    return Refit(posterior, sites, {name: np.asarray(to_support(trace[name])(free[name])) for name in names})


def _solved(posterior: Posterior, batch: Batch, without: tuple[str, ...]) -> tuple[Density, Point]:
    """Return the density, and the variational estimate that has not seen the sites `without`."""
    program = survey(posterior.model, batch, posterior._sites, is_guided=True)
    if names := program.sites.discrete:
        raise ValueError(f"The site {names[0]!r} is discrete, and a refit takes one value for each document.")
    guide = GUIDES[posterior._guide if isinstance(posterior._guide, str) else "collapsed"]
    method = NaturalGradient(program, guide, reports_plug_in=posterior._reports_plug_in)

    def solve(values: dict[str, Any], batch: Batch) -> Point:
        documents = method.solved(values, batch, without)
        return jax.tree.map(
            lambda leaf: leaf[0], documents.each(lambda branch: method.reported(documents, branch))
        )

    return method.density, jit(solve)(posterior._values(program), batch)
