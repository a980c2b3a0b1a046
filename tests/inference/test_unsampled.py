"""A fit whose sampler sees only a sample of the documents."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import optimize, sparse

from cotopic import inference, models
from cotopic.inference import _budget
from cotopic.inference._unsampled import unsampled_counts
from experiments._planted import synthetic
from tests.planted import planted

KEY = jax.random.key(0)


@pytest.mark.parametrize(("share", "tokens"), [(0.5, [6, 2]), (0.9999, [0.3, 0.1])])
def test_the_topics_gain_a_whole_token_an_entry_or_all_that_the_other_documents_have(share, tokens):
    topics, keys = np.array([[0.7, 0.1, 0.1, 0.1], [0.0, 0.2, 0.3, 0.5]]).T, jax.random.split(KEY, 40_000)
    draw = partial(unsampled_counts, topics=topics, sizes=np.array([3000, 1000]), share=share)
    counts = np.asarray(jax.jit(jax.vmap(draw))(keys))
    assert (counts % 1 == 0).all() and not counts[:, 0, 1].any()
    np.testing.assert_allclose(counts.mean(axis=0), topics * tokens, rtol=0.02, atol=0.003)


@pytest.mark.exhaustive
def test_a_sample_finds_the_prior_among_many_sparse_topics(monkeypatch):
    """The expected counts of the other documents, in place of whole tokens, give a prior 11% too low."""
    topics = np.random.default_rng(0).dirichlet(np.full(2000, 0.05), 100)
    monkeypatch.setattr(_budget, "MOST_TOKENS", 800_000)
    model = partial(models.lda, n_topics=100, topic_word_prior=0.05)
    posterior = inference.fit(KEY, model, synthetic(100_000, topics, 0))
    assert posterior.converged and posterior.means["doc_topic_prior"].mean() == pytest.approx(0.1, rel=0.05)
    assert str(posterior.plan).endswith("The sampler ran on a random 8% of the documents.")


@pytest.mark.exhaustive
def test_a_sample_of_a_tenth_gives_the_prior_and_the_topics_of_the_whole_corpus(monkeypatch):
    """By itself, the sample gives a prior of 0.13."""
    rng, zipf = np.random.default_rng(0), 1 / np.arange(30, 2030)
    topics = rng.dirichlet(100 * zipf / zipf.sum(), 20)
    counts = sparse.csr_array(rng.multinomial(100, rng.dirichlet(np.full(20, 0.1), 17_000) @ topics))
    monkeypatch.setattr(_budget, "MOST_TOKENS", counts.sum() / 10)
    posterior = inference.fit(KEY, partial(models.lda, n_topics=20), counts)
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
