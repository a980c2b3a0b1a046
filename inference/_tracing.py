"""Tools on JAX's traces: dependency analysis, fingerprints and loop hoisting."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, jaxpr_as_fun, jaxprs_in_params
from jaxtyping import Array

_EMPTY = frozenset[str]()
_CALLS = {"jit", "closed_call", "checkpoint", "remat2", "custom_jvp_call", "custom_vjp_call"}


class Traced:
    """The trace of `function` on arguments of which only the shapes matter. Nothing is computed."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._args = args
        # A fresh wrapper: JAX would remember an earlier trace of `function`, and with it the old constants.
        self.jaxpr, self.outputs = jax.make_jaxpr(partial(function), return_shape=True)(*args)

    def sources(self, *labels: Any) -> Any:
        """Return, for each output, the labels of the inputs that it depends on.

        `labels` has the structure of the inputs.
        """
        found = _sources(self.jaxpr.jaxpr, [frozenset([label]) for label in jax.tree.leaves(labels)])
        return jax.tree.unflatten(jax.tree.structure(self.outputs), _of_outputs(self.jaxpr.jaxpr, found))

    def largest_array(self, *are_counted: Any) -> int:
        """Return the size of the largest array that depends on an input for which `are_counted` is true."""
        labels = [frozenset(["counted"] * is_counted) for is_counted in jax.tree.leaves(are_counted)]
        found = _sources(self.jaxpr.jaxpr, labels)
        return max((getattr(var.aval, "size", 0) for var, sources in found.items() if sources), default=0)

    @property
    def fingerprint(self) -> str:
        """A hash that is equal, in any process, for the same operations on the same constants."""
        digest = hashlib.sha256(repr(jax.tree.structure((self._args, self.outputs))).encode())
        for part in _contents(self.jaxpr):
            if isinstance(part, str):
                digest.update(re.sub(r" at 0x\w+", "", part).encode())
            else:
                is_key = hasattr(part, "dtype") and jax.dtypes.issubdtype(part.dtype, jax.dtypes.prng_key)
                digest.update(np.asarray(jax.random.key_data(part) if is_key else part).tobytes())
        return digest.hexdigest()


def labelled(layouts: Mapping[str, Any]) -> dict[str, Any]:
    """Return labels for `Traced.sources`: each site's name at each of its leaves."""
    return {name: jax.tree.map(lambda _, name=name: name, layout) for name, layout in layouts.items()}


def _sources(jaxpr: Jaxpr, labels: list[frozenset[str]]) -> dict[Any, frozenset[str]]:
    """Return the labels that each variable depends on. A jitted helper is looked into, like any other."""
    found = dict(zip(jaxpr.invars, labels, strict=True))
    for equation in jaxpr.eqns:
        inputs = [_EMPTY if isinstance(var, Literal) else found.get(var, _EMPTY) for var in equation.invars]
        if equation.primitive.name in _CALLS:
            [inner] = jaxprs_in_params(equation.params)
            found.update(zip(equation.outvars, _of_outputs(inner, _sources(inner, inputs)), strict=True))
        else:
            found.update(dict.fromkeys(equation.outvars, _EMPTY.union(*inputs)))
    return found


def _of_outputs(jaxpr: Jaxpr, found: dict[Any, frozenset[str]]) -> list[frozenset[str]]:
    return [_EMPTY if isinstance(var, Literal) else found.get(var, _EMPTY) for var in jaxpr.outvars]


def _contents(traced: ClosedJaxpr | Jaxpr) -> Iterator[Any]:
    """Yield every operation and constant of a trace. Its printed form is slow, and omits large constants."""
    if isinstance(traced, ClosedJaxpr):
        yield from traced.consts
        traced = traced.jaxpr
    numbers: dict[Any, int] = {}

    def variables(values: Any) -> Iterator[Any]:
        for value in values:
            yield f"{value.aval};"
            yield value.val if isinstance(value, Literal) else f"{numbers.setdefault(value, len(numbers))};"

    yield from variables([*traced.constvars, *traced.invars])
    for equation in traced.eqns:
        yield equation.primitive.name
        yield from variables([*equation.invars, *equation.outvars])
        for setting in equation.params.values():
            for part in setting if isinstance(setting, tuple) else [setting]:
                yield from _contents(part) if isinstance(part, ClosedJaxpr | Jaxpr) else [repr(part)]
    yield from variables(traced.outvars)


def scan(step: Callable[[Any, Any], Any], start: Any, inputs: Any = None, length: int | None = None) -> Any:
    """Return the result of `lax.scan`, with all that the steps have in common computed once, before them."""
    start = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), start)
    one = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), inputs)
    return jax.lax.scan(hoisted(step, start, one), start, inputs, length)


def chain_mean(
    move: Callable[[Any, Array], Any], read: Callable[[Any], Any], start: Any, keys: Array, n_skipped: int = 0
) -> Any:
    """Return the mean of `read` over the states that `move` reaches with these keys, after the first few."""

    def add(carry: tuple[Any, Any], inputs: tuple[Array, Array]) -> tuple[tuple[Any, Any], None]:
        state, weight = move(carry[0], inputs[0]), inputs[1]
        return (state, jax.tree.map(lambda mean, new: mean + weight * new, carry[1], read(state))), None

    zeros = jax.tree.map(lambda rows: jnp.zeros(rows.shape), jax.eval_shape(read, start))
    weights = (jnp.arange(len(keys)) >= n_skipped) / (len(keys) - n_skipped)
    return scan(add, (start, zeros), (keys, weights))[0][1]


def hoisted(function: Callable[..., Any], *args: Any) -> Callable[..., Any]:
    """Return `function` for arguments of these shapes, having computed all that does not depend on them.

    A loop's step runs the whole program. XLA would leave in the loop whatever follows a broadcast, and so
    take the softmax of topics x words again for each update of a document.
    """
    traced = Traced(function, *args)
    whole, varying = traced.jaxpr.jaxpr, set(traced.jaxpr.jaxpr.invars)
    before, within = [], []
    for equation in whole.eqns:
        if equation.effects or not varying.isdisjoint(_variables(equation.invars)):
            varying.update(equation.outvars)
            within.append(equation)
        else:
            before.append(equation)
    read = _variables([*(value for equation in within for value in equation.invars), *whole.outvars])
    common = [variable for variable in dict.fromkeys(read) if variable not in varying]
    unnamed = whole.debug_info._replace(arg_names=None, result_paths=None)
    prelude = whole.replace(invars=[], outvars=common, eqns=before, debug_info=unnamed)
    values = jaxpr_as_fun(ClosedJaxpr(prelude, traced.jaxpr.consts))()
    body = jaxpr_as_fun(ClosedJaxpr(whole.replace(constvars=common, eqns=within), values))
    outputs = jax.tree.structure(traced.outputs)
    return lambda *args: jax.tree.unflatten(outputs, body(*jax.tree.leaves(args)))


def _variables(values: Any) -> list[Any]:
    return [value for value in values if not isinstance(value, Literal)]
