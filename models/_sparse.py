"""The three sparse products that take most of a fit's time.

They are the derivatives of one trilinear form, in which each run `r` of cells `c` picks rows of a table:

    sum of cells[r, c] * weights[r, t] * table[rows[r, c], t]

So each is the transpose of the others, and one JAX primitive serves for derivatives of every order. Written
as an `einsum`, a product would first copy the table's rows to memory, and take about six times as long.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float, Int

from cotopic.runtime import RUN, slice_width

_OPERANDS = "cells", "weights", "table"
# Columns in one scatter. On a CPU, XLA compiles a scatter of rows up to about this width, and interprets one
# of wider rows.
_WIDEST_SCATTER = 56

Rows = Int[Array, "runs run"]


def sampled_product(
    weights: Float[Array, "runs topics"], table: Float[Array, "words topics"], rows: Rows
) -> Float[Array, "runs run"]:
    """Return the entries `rows` of `weights @ table.T`."""
    return _product(rows, "cells", len(table), weights=weights, table=table)


def sparse_product(
    cells: Float[Array, "runs run"], table: Float[Array, "words topics"], rows: Rows
) -> Float[Array, "runs topics"]:
    """Return each run's sum of the table's `rows`, weighted by its `cells`."""
    return _product(rows, "weights", len(table), cells=cells, table=table)


def _product(rows: Rows, result: str, n_rows: int, **operands: Array) -> Array:
    """Return the derivative of the trilinear form with respect to the operand that `result` names."""
    dtype = jnp.result_type(*operands.values(), float)
    given = [jnp.asarray(operands[name], dtype) for name in _OPERANDS if name != result]
    return _PRODUCT.bind(*given, rows, result=result, n_rows=n_rows)


def _plain(first: Array, second: Array, rows: Rows, *, result: str, n_rows: int) -> Array:
    """Return the product as it is defined. Under `vmap` this is the quicker, as a product of matrices."""
    if result == "table":
        updates = first[..., None] * second[:, None]
        return jnp.zeros((n_rows, second.shape[1]), updates.dtype).at[rows].add(updates)
    subscripts = "rt,rct->rc" if result == "cells" else "rc,rct->rt"
    return jnp.einsum(subscripts, first, second[rows], precision="highest")


def _fused(first: Array, second: Array, rows: Rows, *, result: str, n_rows: int) -> Array:
    """Return the product in a form that XLA compiles well."""
    if result == "table":
        return scattered(first[..., None] * second[:, None], rows, n_rows)
    # Otherwise XLA would move the lookups out of a loop, and so copy the rows to memory after all.
    first, rows = jax.lax.optimization_barrier((first, rows))
    # An unrolled sum is fused with its lookups, and vectorised. A reduction is neither.
    if result == "weights":
        parts = [first[:, c, None] * _lookup(second, rows[:, c], 0, second.shape[1]) for c in range(RUN)]
        return sum(parts[1:], parts[0])
    slices = _slices(first, slice_width(first.shape[1]))
    parts = [part[:, None] * _lookup(second, rows, start, part.shape[1]) for start, part in slices.items()]
    # With one vector of ones for all runs, XLA would flatten the sum, which makes it twice as slow.
    ones = jax.lax.optimization_barrier(jnp.ones((len(rows), parts[0].shape[2]), first.dtype))
    return jnp.einsum("rcl,rl->rc", sum(parts[1:], parts[0]), ones, precision="highest")


def scattered(terms: Float[Array, "runs run topics"], rows: Rows, n_rows: int) -> Array:
    """Return the table to whose `rows` each cell adds its `terms`."""
    n_topics = terms.shape[-1]
    slices = _slices(terms, math.ceil(n_topics / math.ceil(n_topics / _WIDEST_SCATTER)))
    corners = jnp.stack(jnp.broadcast_arrays(rows[..., None], jnp.array([*slices], rows.dtype)), -1)
    updates = jnp.stack([*slices.values()], 2)
    axes = jax.lax.ScatterDimensionNumbers((3,), (0,), (0, 1))
    return jax.lax.scatter_add(jnp.zeros((n_rows, n_topics), terms.dtype), corners, updates, axes)


def _slices(weights: Array, width: int) -> dict[int, Array]:
    """Return slices of equal width, by their first columns. The last has zeros where it overlaps another."""
    n_topics, slices = weights.shape[-1], {}
    width = min(width, n_topics)
    for first_new in range(0, n_topics, width):
        start = min(first_new, n_topics - width)
        is_new = start + np.arange(width) >= first_new
        slices[start] = jnp.where(is_new, weights[..., start : start + width], 0)
    return slices


def _lookup(table: Array, rows: Array, start: int, width: int) -> Array:
    """Return `table[rows, start : start + width]`, without a copy of those columns."""
    corners = jnp.stack([rows, jnp.full_like(rows, start)], -1)
    axes = jax.lax.GatherDimensionNumbers((rows.ndim,), (0,), (0, 1))
    return jax.lax.gather(table, corners, axes, (1, width), mode="promise_in_bounds")


def _shape(first: Any, second: Any, rows: Any, *, result: str, n_rows: int) -> Any:
    height = n_rows if result == "table" else rows.shape[0]
    return jax.core.ShapedArray(rows.shape if result == "cells" else (height, second.shape[1]), first.dtype)


def _transposed(cotangent: Any, first: Any, second: Any, rows: Rows, *, result: str, n_rows: int) -> Any:
    """Return the cotangent of the unknown operand, which is another of the three products."""
    operands = dict(zip([name for name in _OPERANDS if name != result], (first, second), strict=True))
    known = {name: x for name, x in operands.items() if not ad.is_undefined_primal(x)}
    known[result] = ad.instantiate_zeros(cotangent)
    return *(None if name in known else _product(rows, name, n_rows, **known) for name in operands), None


def _batched(operands: Any, axes: Any, **settings: Any) -> tuple[Array, int]:
    return jax.vmap(partial(_plain, **settings), tuple(axes))(*operands), 0


_PRODUCT = Primitive("sparse_product")
_PRODUCT.def_impl(_plain)
_PRODUCT.def_abstract_eval(_shape)
mlir.register_lowering(_PRODUCT, mlir.lower_fun(_fused, multiple_results=False))
ad.defjvp(
    _PRODUCT,
    lambda tangent, first, second, rows, **settings: _PRODUCT.bind(tangent, second, rows, **settings),
    lambda tangent, first, second, rows, **settings: _PRODUCT.bind(first, tangent, rows, **settings),
    None,
)
ad.primitive_transposes[_PRODUCT] = _transposed
batching.primitive_batchers[_PRODUCT] = _batched
