"""Compiled code, kept between commands in the user's cache folder."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

MOST_BYTES = 256 * 2**20  # A fit's code takes about a megabyte, so this holds that of many corpora.

_ENTRIES = "*-cache"
_COMPILER = "jax._src.compiler"  # the module that reads and writes the cache


@contextmanager
def keeping_compiled_code() -> Iterator[None]:
    """Cache compiled code in the user's cache folder, unless JAX already has a cache of its own.

    JAX's settings are restored afterwards. We limit the cache's size ourselves, because JAX's own limit makes
    it write on every read, and stop caching for good once a file is missing.
    """
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    has_own = jax.config.jax_compilation_cache_dir is not None  # type: ignore[attr-defined]
    if has_own or find_spec("platformdirs") is None:  # A bare node may have only the numerical libraries.
        yield
        return
    import platformdirs

    folder = platformdirs.user_cache_path("cotopic", appauthor=False) / "compiled"
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)  # Whoever can write there can run code.
    ours = {"jax_compilation_cache_dir": str(folder), "jax_persistent_cache_min_compile_time_secs": 0}
    ours["jax_persistent_cache_enable_xla_caches"] = "none"  # A GPU's further caches would have no bound.
    before = {name: getattr(jax.config, name) for name in ours}
    try:
        for name, value in ours.items() if os.path.isdir(folder) else ():  # noqa: PTH112
            jax.config.update(name, value)
        with warnings.catch_warnings():  # An entry that cannot be read or written only costs time.
            warnings.filterwarnings("ignore", module=_COMPILER)
            yield
    finally:
        for name, value in before.items():
            jax.config.update(name, value)
        reset_cache()
        trim(folder, MOST_BYTES)


def trim(folder: Path, most_bytes: int) -> None:
    """Delete the least recently used entries, until the rest fit in `most_bytes`."""
    with suppress(OSError):  # The folder is read-only, or another command is trimming it.
        entries = {file: file.stat() for file in folder.glob(_ENTRIES)}
        for file in sorted(entries, key=lambda file: -max(entries[file].st_atime, entries[file].st_mtime)):
            if (most_bytes := most_bytes - entries[file].st_size) < 0:
                file.unlink()
