"""Tokens' expected topics under uncertain weights, against exact sums and planted topics."""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse, special

from cotopic import inference, models
from cotopic.inference._responsibilities import expected_counts, prior_shape
from cotopic.inference._secant import Move, longest_moves
from tests.planted import Planted

KEY = jax.random.key(0)


def exact_responsibilities(topics, prior):
    """Of a document that has each word once, by summing over every assignment of its tokens."""
    n_topics, n_words = topics.shape
    assignments = np.eye(n_topics)[[*product(range(n_topics), repeat=n_words)]]
    logs = (assignments * np.log(topics.T)).sum((1, 2)) + special.gammaln(prior + assignments.sum(1)).sum(1)
    return np.einsum("a,awt->tw", special.softmax(logs), assignments)


def counts_at(weights, topics, shape):
    batch = models.as_batch(np.ones((1, topics.shape[1])))
    mixture = models.Words(jnp.broadcast_to(weights, (batch.size, len(topics))), topics, None)
    return expected_counts(mixture, batch.counts, jnp.full(batch.size, shape), batch.present * 1.0)


def test_responsibilities_are_much_nearer_the_exact_ones_than_those_at_the_mean_weights():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        exact = exact_responsibilities(topics := rng.gamma(0.5, size=(4, 7)), 0.3)
        weights = (0.3 + exact.sum(1)) / (4 * 0.3 + 7)
        at_mean = weights[:, None] * topics / (weights @ topics)
        errors.append([np.abs(r - exact).mean() for r in (counts_at(weights, topics, 0.3).by_word, at_mean)])
    ours, plain = np.mean(errors, axis=0)
    assert ours < plain / 2


def test_weights_that_are_known_share_each_token_by_bayes_rule():
    weights, topics = np.array([0.1, 0.3, 0.6]), np.random.default_rng(0).gamma(0.5, size=(3, 20))
    counts, bayes = counts_at(weights, topics, 1e9), weights[:, None] * topics / (weights @ topics)
    np.testing.assert_allclose(counts.by_word, bayes, rtol=1e-4)
    np.testing.assert_allclose(counts.by_document[0], bayes.sum(1), rtol=1e-4)


def test_the_prior_shape_of_gammas_is_their_own_whatever_their_common_factor():
    rng = np.random.default_rng(0)
    weights = 7 * rng.dirichlet(np.ones(5), 3)
    changes = weights * (rng.choice([-1, 1], (4000, 3, 5)) / np.sqrt(0.2) + rng.normal(0, 9, (4000, 3, 1)))
    np.testing.assert_allclose(prior_shape(weights, changes), 0.2, rtol=0.05)


@pytest.mark.parametrize(("extrapolates", "error"), [(False, 0.4), (True, 0)])
def test_updates_that_crawl_are_lengthened_to_their_fixed_point(extrapolates, error):
    fixed, last = np.array([[9.0, 1]]), Move.at_rest(np.array([[8.0, 2]]), None, 0)
    for longest in longest_moves(8, extrapolates):
        last = last.toward(fixed + 0.9 * (last.counts - fixed), None, 1, longest)
    assert np.abs(last.counts - fixed).max() == pytest.approx(error, abs=0.04)


def mixed_documents(n_documents, n_topics, n_words, length):
    """Each mixes about a quarter of the topics, and those share their frequent words."""
    rng, zipf = np.random.default_rng(0), 1 / np.arange(30, n_words + 30)
    topics = rng.dirichlet(0.05 * n_words * zipf / zipf.sum(), n_topics)
    lengths = rng.multinomial(length, rng.dirichlet(np.full(n_topics, 0.1), n_documents)).T
    rows = np.concatenate([np.repeat(np.arange(n_documents), each) for each in lengths])
    words = np.concatenate([rng.choice(n_words, n.sum(), p=p) for n, p in zip(lengths, topics, strict=True)])
    return Planted(
        sparse.csr_array((np.ones(len(rows)), (rows, words)), (n_documents, n_words)), None, topics
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("size", [(30_000, 40, 2000, 40), (200_000, 100, 20_000, 100)])
def test_the_steps_alone_find_topics_that_documents_mix_many_of(size):
    truth, model = mixed_documents(*size), partial(models.lda, n_topics=size[1])
    means = inference.fit(KEY, model, truth.counts, method=inference.NaturalGradient).means
    assert truth.worst_cosine(means["topic_words"]) > 0.9
    assert np.linalg.norm(means["topic_words"]) == pytest.approx(np.linalg.norm(truth.topic_words), rel=0.08)
    assert 0.07 < means["doc_topic_prior"].mean() < 0.125  # The steps leave it low for the sampler.
