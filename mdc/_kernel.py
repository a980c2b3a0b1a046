"""Compiling a kernel that both the host and a researcher's own jitted function may call."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

from cotopic.runtime import jit


def kernel(*static: str) -> Callable[[Callable[..., Any]], Any]:
    """`jax.jit`, with our compiler options on a call from the host. JAX allows none inside a trace."""

    def decorate(function: Callable[..., Any]) -> Any:
        inner, outer = jax.jit(function, static_argnames=static), jit(function, static_argnames=static)

        @wraps(function)
        def call(*args: Any) -> Any:
            return (inner if is_traced(args) else outer)(*args)

        call.trace = inner.trace  # type: ignore[attr-defined]
        return call

    return decorate


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
