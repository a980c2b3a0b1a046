"""Stochastic EM's start."""

import numpy as np
from numpyro.distributions import constraints
from numpyro.distributions.transforms import LowerCholeskyTransform

from cotopic.inference._em import StochasticEM


def test_a_singular_covariance_is_widened_and_nothing_else_moves():
    constrained, factor = LowerCholeskyTransform(), np.array([[1e-6, 0], [2, 2]], np.float32)
    position = {"factor": constrained.inv(factor), "mean": np.ones(3)}
    trace = {"factor": {"kwargs": {"constraint": constraints.lower_cholesky}}, "mean": {"kwargs": {}}}
    widened = StochasticEM(list(position), None).widened(position, trace)
    found = constrained(widened["factor"])
    np.testing.assert_allclose(found @ found.T, [[0.04, 0], [0, 8.04]], atol=1e-5)
    assert widened["mean"] is position["mean"]
