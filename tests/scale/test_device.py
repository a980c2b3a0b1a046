"""Full precision, and a clear error on a full device."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cotopic
from cotopic import cli, inference
from cotopic.inference import _fit
from cotopic.runtime import jit


def too_much(*args, **more):
    return jnp.zeros(2**44).block_until_ready()


def test_a_users_own_product_and_its_gradient_have_full_precision():
    lowered = jit(jax.grad(lambda matrix: jnp.tanh(matrix @ matrix).sum())).lower(np.ones((3, 3), np.float32))
    products = re.findall(r"dot_general.*", lowered.as_text())
    assert len(products) == 3 and all("HIGHEST" in product for product in products)


def test_a_full_device_says_what_to_lower(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(_fit, "survey", too_much)
    with pytest.raises(MemoryError, match="Lower batch_size"):
        inference.fit(jax.random.key(0), cotopic.models.lda, np.ones((4, 4)))

    monkeypatch.setattr(cotopic.MDC, "fit", too_much)
    (file := tmp_path / "counts.ldac").write_text("2 0:3 1:2\n2 2:3 3:2\n" * 10)
    assert cli.main(["cluster", str(file), "-k", "2", "--out", str(tmp_path / "out")]) == 1
    assert "Out of memory. Try a smaller -k" in capsys.readouterr().err.splitlines()[-1]
