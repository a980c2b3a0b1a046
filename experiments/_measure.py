"""The time and the memory of one fit, in a process of its own."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

# By default the first process to use a GPU takes most of its memory, and leaves too little for the next.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class Measured(NamedTuple):
    result: Any
    seconds: float
    peak_gb: float


def measure(fit: Callable[..., Any], *args: Any, on_cpu: bool = False, limit: float = 0) -> Measured:
    """Call `fit(*args)` in a new process that has compiled nothing and has no compilation cache.

    `seconds` covers the call alone, so `fit` should return host arrays. The arguments are unpickled
    first: pass the estimator as one, and importing its library is not timed. `peak_gb` is the most memory
    that the whole process held. `fit` must be a module-level function. With `on_cpu`, JAX sees no
    accelerator. A call that is still running after `limit` seconds is killed, and raises `TimeoutError`.
    """
    # A spawned child inherits its parent's peak memory; a child of the small fork server does not.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    start = time.monotonic()
    with ProcessPoolExecutor(1, context, initializer=_set_up, initargs=(on_cpu, limit)) as process:
        try:
            return process.submit(_timed, fit, *args).result()
        except BrokenProcessPool:
            if limit and time.monotonic() - start >= limit:
                raise TimeoutError(f"{fit.__name__} took more than {limit:.0f} seconds.") from None
            raise


def _set_up(on_cpu: bool, limit: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, limit)  # Its signal ends the process, even within compiled code.
    settings = {"jax_enable_compilation_cache": False} | ({"jax_platforms": "cpu"} if on_cpu else {})
    for name, value in settings.items():
        os.environ[name.upper()] = str(value)
        if jax := sys.modules.get("jax"):
            jax.config.update(name, value)


def _timed(fit: Callable[..., Any], *args: Any) -> Measured:
    start = time.perf_counter()
    result = fit(*args)
    seconds = time.perf_counter() - start
    for worker in multiprocessing.active_children():  # joblib's would wait minutes for more work
        worker.terminate()
    unit = 1 if sys.platform == "darwin" else 1024
    return Measured(result, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9)
