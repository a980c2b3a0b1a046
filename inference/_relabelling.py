"""Label switching: a fit may find a program's exchangeable parts, such as super-topics, in another order."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro import handlers
from scipy.optimize import linear_sum_assignment

from cotopic.inference._compiling import compiled
from cotopic.inference._flattening import word_axes
from cotopic.inference._program import Program, log_density, run
from cotopic.models import Batch


def relabelled(
    program: Program, batch: Batch, planted: dict[str, np.ndarray], means: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """Return the planted values, with any parts that the program cannot tell apart in the order of `means`.

    All the axes of one length are reordered together, and only if that leaves the program's density as it is.
    """
    shared = [name for name in planted if name in program.sites.shared]
    axes = [
        (n, axis)
        for n in shared
        for axis in range(planted[n].ndim)
        if axis not in word_axes(planted[n], batch)
    ]
    for length in sorted({planted[name].shape[axis] for name, axis in axes} - {batch.size}):
        distances = np.zeros((length, length))
        for name, axis in axes:
            if planted[name].shape[axis] == length:
                found, true = (np.moveaxis(x[name], axis, 0).reshape(length, -1) for x in (means, planted))
                distances -= found @ true.T / (true.var() + 1e-30)
        order = linear_sum_assignment(distances)[1]
        if (np.diff(order) < 0).any() and compiled(_is_symmetry, program)(batch, order):
            planted = jax.device_get(_reordered(program, batch, planted, order))
    return planted


def _reordered(program: Program, batch: Batch, values: Mapping[str, Any], order: Any) -> dict[str, Any]:
    """Return the values with each axis of that length in `order`, and a choice among as many renumbered."""
    trace, reordered = run(program.model, batch) if program.sites.discrete else {}, dict(values)
    for name, value in values.items():
        for axis in np.flatnonzero(np.equal(value.shape, len(order))):
            reordered[name] = jnp.take(reordered[name], order, int(axis))
        if name in program.sites.discrete and len(trace[name]["fn"].enumerate_support(False)) == len(order):
            reordered[name] = jnp.argsort(order)[reordered[name]]
    return reordered


def _is_symmetry(program: Program, batch: Batch, order: Array) -> Array:
    """Return whether reordering leaves every site's log density as it is, at a draw from the program."""
    model, keys = handlers.uncondition(program.model), map(jax.random.key, count())
    before = run(model, batch, fill=lambda s: s["fn"].sample(next(keys)) if s["type"] == "sample" else None)
    drawn = {name: site["value"] for name, site in before.items() if site["type"] in ("sample", "param")}
    latent = {name: drawn[name] for name in program.layouts if hasattr(drawn[name], "shape")}
    after = run(model, batch, drawn | _reordered(program, batch, latent, order))

    def is_same(name: str) -> Array:
        old, new = (jnp.sort(log_density(trace[name]).ravel()) for trace in (before, after))
        return jnp.allclose(old, new, rtol=1e-4, atol=1e-3)

    return jnp.array([is_same(name) for name, site in before.items() if site["type"] == "sample"]).all()
