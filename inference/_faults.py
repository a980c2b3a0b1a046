"""Why a fit's numbers stopped being finite: the site, and where it can be told, the row and the column."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference._program import Arrays, Program, by_document, column, is_local, log_density, named, run
from cotopic.models import Batch, Batches
from cotopic.runtime import jit


def non_finite_error(program: Program, batches: Batches, state: Any = None) -> FloatingPointError:
    """Return an error that says why a fit stopped being finite.

    It names the first site whose density or gradient is not finite with the latent sites at their prior
    means. If there is none, it names the sites that are not finite in `state`.
    """
    order: list[str] = []

    @jit
    def faults(batch: Batch) -> tuple[dict[str, Array], dict[str, Array]]:
        trace = run(program.model, batch)
        order[:] = [name for name, site in trace.items() if site["type"] == "sample"]
        start = {name: trace[name]["value"] for name in program.layouts if name not in program.sites.discrete}

        def terms(values: Arrays, name: str) -> Array:
            site = run(program.model, batch, values)[name]
            if not is_local(site):
                return jnp.full(batch.size, log_density(site).sum())
            logs = jnp.broadcast_to(log_density(site), site["fn"].batch_shape)
            return by_document(site, logs).reshape(batch.size, -1).sum(1)

        def is_steep(name: str) -> Array:
            slopes = jax.grad(lambda values: terms(values, name).sum(), allow_int=True)(start)
            floats = [x for x in jax.tree.leaves(slopes) if x.dtype != jax.dtypes.float0]
            return jnp.array([~jnp.isfinite(x).all() for x in floats]).any()

        steep = {name: is_steep(name) for name in program.sites.observed}
        return {name: terms(start, name) for name in order}, steep

    steep: list[str] = []
    for rows, batch in batches.in_order():
        terms, slopes = jax.device_get(faults(batch))
        steep += [name for name, is_steep in slopes.items() if is_steep]
        for name in order:
            if not (finite := np.isfinite(terms[name][: len(rows)])).all():
                place = finite.argmin()
                return FloatingPointError(_of_row(program, batches, name, rows[place], terms[name][place]))
    if steep:
        return FloatingPointError(
            f"The site {steep[0]!r} has no finite gradient. Keep a root, "
            "a logarithm or a division in it away from zero."
        )
    broken = sorted(
        {
            name
            for path, leaf in named(state).items()
            for name in program.layouts
            if name in path and not np.isfinite(leaf).all()
        }
    )
    return FloatingPointError(
        "The fit reached values at which the program is not "
        f"finite{f', for the sites {broken}' if broken else ''}. "
        "Constrain a site that must be positive, rescale large columns, or lower the optimiser's rate."
    )


def _of_row(program: Program, batches: Batches, site: str, row: int, value: float) -> str:
    """Return the message for a site whose log density is `value` at this row."""
    read = [name for name in batches.columns if site in program.reaches[column(name)]]
    start = f"The log density of the site {site!r} is {value}{f' at row {row}' if read else ''}"
    for name in read:
        if isinstance(cells := batches.columns[name], np.ndarray) and not np.isfinite(cells[row]).all():
            return (
                f"{start}, where the column {name!r} has NaN or infinity. Fill it in, or observe it with "
                "`cotopic.models.observe`, which skips NaN."
            )
    values = f", and the values in {read} are within its support" if read else ""
    return f"{start}. Check that its distribution's parameters are valid{values}."
