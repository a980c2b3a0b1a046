"""Compiling a kernel that both the host and a researcher's own jitted function may call."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

from cotopic.runtime import jit


def kernel(*static: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `runtime.jit`. Inside a trace, where JAX allows no options, it sets none."""

    def decorate(function: Callable[..., Any]) -> Any:
        @wraps(function)
        def precise(*args: Any, **kwargs: Any) -> Any:
            with jax.default_matmul_precision("highest"):
                return function(*args, **kwargs)

        inner, outer = jax.jit(precise, static_argnames=static), jit(function, static_argnames=static)

        @wraps(function)
        def call(*args: Any) -> Any:
            return (inner if is_traced(args) else outer)(*args)

        call.trace = inner.trace  # type: ignore[attr-defined]
        return call

    return decorate


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
