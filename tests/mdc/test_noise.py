import numpy as np
import pytest

from cotopic.mdc._landmarks import like_noise


@pytest.mark.parametrize("shape", [(30, 384), (200, 64), (4000, 128)])
def test_independent_numbers_are_like_noise(shape):
    assert all(like_noise(np.random.default_rng(seed).normal(size=shape), 5) for seed in range(10))


def test_many_faint_clusters_are_not():
    rng = np.random.default_rng(0)
    centres = 0.25 * rng.normal(size=(100, 384))
    assert not like_noise(rng.normal(size=(10_000, 384)) + centres[np.arange(10_000) % 100], 100)
