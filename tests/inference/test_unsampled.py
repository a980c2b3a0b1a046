"""A fit whose sampler sees only a sample of the documents."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import optimize, sparse

from cotopic import inference, models
from cotopic.inference import _budget
from cotopic.inference._unsampled import unsampled_counts


def test_a_topic_gains_a_token_for_four_words_or_all_that_the_other_documents_have():
    topics, prior = jnp.array([[0.7, 0.1, 0.1, 0.1], [0.0, 0.2, 0.3, 0.5]]), jnp.full((2, 4), 0.01)
    site = {"fn": dist.Dirichlet(prior), "value": topics, "type": "sample", "cond_indep_stack": []}
    counts = unsampled_counts(site, topics.T * jnp.array([1000, 1.5]), share=0.75)
    np.testing.assert_allclose(counts.T, topics * np.array([[1], [0.5]]), rtol=1e-5)


@pytest.mark.exhaustive
def test_a_sample_of_a_tenth_gives_the_prior_and_the_topics_of_the_whole_corpus(monkeypatch):
    """By itself, the sample gives a prior of 0.13."""
    rng, zipf = np.random.default_rng(0), 1 / np.arange(30, 2030)
    planted = rng.dirichlet(100 * zipf / zipf.sum(), 20)
    counts = sparse.csr_array(rng.multinomial(100, rng.dirichlet(np.full(20, 0.1), 17_000) @ planted))
    monkeypatch.setattr(_budget, "MOST_TOKENS", counts.sum() / 10)
    posterior = inference.fit(jax.random.key(0), partial(models.lda, n_topics=20), counts)
    found = posterior.means["topic_words"]
    order = optimize.linear_sum_assignment(np.sqrt(planted) @ np.sqrt(found).T, maximize=True)[1]
    assert posterior.converged and posterior.means["doc_topic_prior"].mean() == pytest.approx(0.1, rel=0.1)
    assert np.abs(found[order] - planted).sum(axis=1).mean() < 0.08
