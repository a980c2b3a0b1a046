"""A fit whose sampler sees only a sample of the documents."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import optimize, sparse

from cotopic import inference, models
from cotopic.inference import _budget
from cotopic.inference._unsampled import unsampled_counts
from tests.planted import planted


@pytest.mark.parametrize(("share", "tokens"), [(0.5, [1.5, 0.5]), (0.9999, [0.3, 0.1])])
def test_the_topics_gain_a_quarter_of_a_token_a_word_or_all_that_the_other_documents_have(share, tokens):
    topics = np.array([[0.7, 0.1, 0.1, 0.1], [0.0, 0.2, 0.3, 0.5]]).T
    counts = unsampled_counts(topics, np.array([3000, 1000]), share)
    np.testing.assert_allclose(counts, topics * tokens, rtol=1e-3)


@pytest.mark.exhaustive
def test_a_sample_of_a_tenth_gives_the_prior_and_the_topics_of_the_whole_corpus(monkeypatch):
    """By itself, the sample gives a prior of 0.13."""
    rng, zipf = np.random.default_rng(0), 1 / np.arange(30, 2030)
    topics = rng.dirichlet(100 * zipf / zipf.sum(), 20)
    counts = sparse.csr_array(rng.multinomial(100, rng.dirichlet(np.full(20, 0.1), 17_000) @ topics))
    monkeypatch.setattr(_budget, "MOST_TOKENS", counts.sum() / 10)
    posterior = inference.fit(jax.random.key(0), partial(models.lda, n_topics=20), counts)
    found = posterior.means["topic_words"]
    order = optimize.linear_sum_assignment(np.sqrt(topics) @ np.sqrt(found).T, maximize=True)[1]
    assert posterior.converged and posterior.means["doc_topic_prior"].mean() == pytest.approx(0.1, rel=0.1)
    assert np.abs(found[order] - topics).sum(axis=1).mean() < 0.08


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(3))
def test_spare_topics_empty_although_the_variational_ones_add_to_them(monkeypatch, seed):
    counts = planted().counts
    monkeypatch.setattr(_budget, "MOST_TOKENS", counts.sum() / 2)
    means = inference.fit(jax.random.key(seed), partial(models.hdp, n_topics=10), counts).means
    assert np.sort(means["topic_weights"])[-4:].sum() > 0.97
