"""Compiling a kernel as suits its arguments."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import numpy as np

from cotopic.runtime import jit

SMALL = 2**19  # cells of the largest argument; below it, compiling takes longer than running


def kernel(*static: str) -> Callable[[Callable[..., Any]], Any]:
    """`jax.jit`, but a call from the host on small arrays compiles code that is slower, in half the time."""

    def decorate(function: Callable[..., Any]) -> Any:
        inner = jax.jit(function, static_argnames=static)
        by_smallness = {quick: jit(function, quick=quick, static_argnames=static) for quick in (True, False)}

        @wraps(function)
        def call(*args: Any) -> Any:
            return (inner if is_traced(args) else by_smallness[is_small(args)])(*args)

        call.trace = inner.trace  # type: ignore[attr-defined]
        return call

    return decorate


def is_small(tree: Any) -> bool:
    return all(np.size(leaf) < SMALL for leaf in jax.tree.leaves(tree))


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
