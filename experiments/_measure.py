"""The time and the memory of one fit, in a process of its own."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

# By default the first process to use a GPU takes most of its memory, and leaves too little for the next.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class Measured(NamedTuple):
    result: Any
    seconds: float
    peak_gb: float


def measure(fit: Callable[..., Any], *args: Any) -> Measured:
    """Call `fit(*args)` in a new process that has compiled nothing and has no compilation cache.

    `seconds` covers the call alone, so `fit` should return host arrays. The arguments are unpickled
    first: pass the estimator as one, and importing its library is not timed. `peak_gb` is the most memory
    that the whole process held. `fit` must be a module-level function.
    """
    # A spawned child inherits its parent's peak memory; a child of the small fork server does not.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    with ProcessPoolExecutor(1, context, initializer=_forbid_compilation_cache) as process:
        return process.submit(_timed, fit, *args).result()


def _forbid_compilation_cache() -> None:
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    if jax := sys.modules.get("jax"):
        jax.config.update("jax_enable_compilation_cache", False)


def _timed(fit: Callable[..., Any], *args: Any) -> Measured:
    start = time.perf_counter()
    result = fit(*args)
    seconds = time.perf_counter() - start
    for worker in multiprocessing.active_children():  # joblib's would wait minutes for more work
        worker.terminate()
    unit = 1 if sys.platform == "darwin" else 1024
    return Measured(result, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9)
