"""What is kept of a chain."""

import numpy as np
import pytest

from cotopic.inference._draws import Summary


@pytest.mark.parametrize("n_sweeps", [16, 256])
def test_a_short_chain_gives_the_squared_error_of_its_mean(n_sweeps):
    """Gibbs sampling of x ~ Beta(4, 4) and a count ~ Binomial(12, x), whose x has a variance of 1 / 36."""
    rng = np.random.default_rng(0)
    x, means = rng.beta(4, 4, 5000), []
    for _ in range(n_sweeps):
        counts = rng.binomial(12, x)
        x = rng.beta(4 + counts, 16 - counts)
        means.append((4 + counts) / 20)
    means = np.array(means)
    variances = means.var(axis=0) + np.mean(means * (1 - means) / 21, axis=0)
    summary = Summary(
        n_sweeps, {"x": means.mean(axis=0)}, {"x": variances}, {}, {"x": np.full((1, 5000), 20)}
    )
    squared_error = 1 / 36 + np.mean((means.mean(axis=0) - 1 / 2) ** 2)
    widened = summary.with_error_of_mean({"x": "beta"})
    assert widened.variances["x"].mean() == pytest.approx(squared_error, rel=0.03)
    assert n_sweeps > 16 or variances.mean() < 0.9 / 36
