"""`check_recovery` blames a fit neither for the order of exchangeable parts, nor for correlated misses."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import plate, sample

from cotopic import models
from cotopic.inference._recovery import _coverage
from cotopic.inference._relabelling import relabelled
from cotopic.inference._survey import survey


def clusters(batch):
    topics = sample("topics", dist.Dirichlet(jnp.ones((2, batch.n_words))).to_event(1))
    priors = sample("priors", dist.LogNormal().expand([3, 2]).to_event())
    slopes = sample("slopes", dist.Normal().expand([4]).to_event())
    with plate("documents", batch.size):
        cluster = sample("cluster", dist.Categorical(jnp.ones(3) / 3))
        weights = sample("weights", dist.Dirichlet(priors[cluster] * jnp.exp(batch["x"] @ slopes)[:, None]))
        sample("words", models.Words(weights, topics, batch.counts.lengths), obs=batch.counts)


def test_clusters_are_matched_to_the_fit_but_the_slopes_of_covariates_are_not():
    rng = np.random.default_rng(0)
    batch = models.as_batch({"counts": rng.poisson(2, (10, 7)), "x": rng.normal(size=(10, 4)) / 4})
    planted = {"priors": rng.lognormal(size=(3, 2)), "slopes": np.arange(4.0), "cluster": np.arange(10) % 3}
    means = {"priors": planted["priors"][[1, 2, 0]], "slopes": planted["slopes"][::-1]}
    found = relabelled(survey(clusters, batch), batch, planted, means)
    np.testing.assert_allclose(found["priors"], means["priors"], rtol=1e-6)
    assert np.allclose(found["priors"][found["cluster"]], planted["priors"][planted["cluster"]])
    assert np.array_equal(found["slopes"], planted["slopes"])


@pytest.mark.parametrize(("distinct", "copies"), [(100, 1), (4, 25)])
def test_a_coverage_varies_by_chance_as_that_of_the_independent_entries_does(distinct, copies):
    draws = np.random.default_rng(0).normal(size=(1999, distinct)).repeat(copies, axis=1)
    assert _coverage(draws[0], draws)[1] == pytest.approx(0.9 * 0.1 / distinct, rel=0.1)
