import os
import tempfile
from functools import cache
from importlib import metadata

import numpy as np
import pytest

from cotopic.datasets import _files

# Three devices for the tests of a mesh. Every other fit takes the first.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "3")
# On a GPU, the first worker would take most of the memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Nearly all of the tests' time is compilation, which these halve. A flag that XLA does not know is fatal.
if metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1"
    )
# Workers and subprocesses share what they compile. JAX traces, lowers and logs a program before it looks in
# this cache, so the tests that count compilations see every one.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _compiled = tempfile.TemporaryDirectory(prefix="cotopic-compiled-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _compiled.name
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def pytest_configure(config):
    """Give each parallel worker one core: XLA's threads crawl when they share cores with others."""
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})


@pytest.fixture(scope="session", autouse=True)
def _no_downloads():
    def skip(name):
        pytest.skip(f"{name} is not in the folder that COTOPIC_DATA names, and tests never download")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_files, "download", skip)
        yield


@pytest.fixture(scope="session")
def dataset():
    """`dataset(load_enron, "sanders-r")` loads a corpus once a session, or skips if its files are absent."""
    return cache(lambda loader, *args: loader(*args))


@pytest.fixture(scope="session", autouse=True)
def _quick_maps():
    """Every command's report has a map, and t-SNE is slow. The tests of the plots run it."""

    def projected(vectors):
        return vectors @ np.random.default_rng(0).normal(size=(vectors.shape[1], 2))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cotopic.analysis.layout", projected)
        yield
