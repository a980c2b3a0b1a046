"""The commands' cache of compiled code. Every other test has JAX's own setting, so it writes none."""

import os
import warnings

import jax
import platformdirs
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from cotopic.cli._compiled import keeping_compiled_code, trim


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *name, **how: tmp_path / "cotopic")
    own = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    reset_cache()
    yield tmp_path / "cotopic/compiled"
    jax.config.update("jax_compilation_cache_dir", own)
    reset_cache()


def command(caplog):
    """Whether a function that is new to the process was found in the cache."""
    caplog.clear()
    before = dict(jax.config.values)
    with (
        warnings.catch_warnings(action="error"),
        caplog.at_level("DEBUG", "jax._src.compiler"),
        keeping_compiled_code(),
    ):
        assert jax.jit(lambda x: 3 * x + 1)(2) == 7
    assert jax.config.values == before
    return "cache hit for 'jit__lambda" in caplog.text


def test_a_second_command_compiles_nothing_and_damage_only_costs_time(cache, caplog):
    assert [command(caplog), command(caplog)] == [False, True]
    [entry] = cache.glob("jit__lambda*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert not command(caplog)


def test_a_cache_that_cannot_be_written_is_no_fault(cache, caplog, monkeypatch):
    def refuse(*args):
        raise PermissionError

    cache.parent.write_text("a file in its place")
    assert not command(caplog)
    cache.parent.unlink()
    with monkeypatch.context() as patch:  # Permissions would not hold for root.
        patch.setattr("jax._src.lru_cache.LRUCache.put", refuse)
        assert [command(caplog), command(caplog)] == [False, False]


def test_the_users_own_cache_is_kept_to(cache, caplog, tmp_path):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "own"))
    command(caplog)
    assert not cache.exists()


def test_what_was_used_last_is_kept(tmp_path):
    for name, used in {"a-cache": 3, "b-cache": 1, "c-cache": 2, "other": 0}.items():
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (used, 0))
    trim(tmp_path, 25)
    assert {file.name for file in tmp_path.iterdir()} == {"a-cache", "c-cache", "other"}
