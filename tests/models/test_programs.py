"""The programs are ordinary NumPyro models."""

from functools import partial

import jax
import numpy as np
import pytest
from numpyro import handlers
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import gammaln, softmax

from cotopic import models

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(1.0, (5, 40))
VALUES = {"topic_words": RNG.dirichlet(np.ones(40), 3), "proportions": RNG.dirichlet(np.ones(3), 5)}
WEIGHTS = np.array([-1.0, 0.5, 2.0])
LINEAR = VALUES["proportions"] @ WEIGHTS


def test_the_density_of_lda_is_scipys_without_the_multinomial_coefficient():
    model = partial(models.lda, n_topics=3, doc_topic_prior=0.7, topic_word_prior=0.4)
    found, _ = log_density(model, (models.as_batch(COUNTS),), {}, VALUES)
    words = stats.multinomial.logpmf(COUNTS, COUNTS.sum(1), VALUES["proportions"] @ VALUES["topic_words"])
    coefficients = gammaln(COUNTS.sum(1) + 1) - gammaln(COUNTS + 1).sum(1)
    topics = stats.dirichlet.logpdf(VALUES["topic_words"].T, np.full(40, 0.4))
    proportions = stats.dirichlet.logpdf(VALUES["proportions"].T, np.full(3, 0.7))
    assert found == pytest.approx((words - coefficients).sum() + topics.sum() + proportions.sum(), rel=1e-5)


def test_sparse_and_dense_counts_score_alike():
    words = models.Words(VALUES["proportions"], VALUES["topic_words"], COUNTS.sum(1))
    assert words.log_prob(models.as_batch(COUNTS).counts) == pytest.approx(
        np.asarray(words.log_prob(COUNTS)), rel=1e-5
    )


@pytest.mark.parametrize(
    ("family", "weights", "expected"),
    [
        (models.gaussian, WEIGHTS, lambda y: stats.norm.logpdf(y, LINEAR, 0.5)),
        (models.bernoulli, WEIGHTS, lambda y: stats.bernoulli.logpmf(y, stats.logistic.cdf(LINEAR))),
        (models.poisson, WEIGHTS, lambda y: stats.poisson.logpmf(y, np.exp(LINEAR))),
        (
            partial(models.categorical, n_classes=2),
            np.column_stack([np.zeros(3), WEIGHTS]),
            lambda y: stats.bernoulli.logpmf(y, stats.logistic.cdf(LINEAR)),
        ),
    ],
)
def test_each_family_has_its_likelihood_and_skips_missing_responses(family, weights, expected):
    y = np.array([1, 0, np.nan, 1, 0])
    model = partial(models.slda, n_topics=3, responses={"y": family})
    filled = handlers.substitute(model, data=VALUES | {"y/weights": weights, "y/noise": 0.5})
    site = handlers.trace(filled).get_trace(models.as_batch({"counts": COUNTS, "y": y}))["y"]
    assert site["fn"].log_prob(site["value"]) == pytest.approx(np.nan_to_num(expected(y)), abs=1e-5)


@pytest.mark.exhaustive
def test_predictive_draws_corpora_from_the_prior():
    model = handlers.uncondition(partial(models.slda, n_topics=3, doc_topic_prior=1.0, topic_word_prior=1.0))
    draws = jax.device_get(
        jax.jit(Predictive(model, num_samples=200))(jax.random.key(0), models.as_batch(COUNTS))
    )
    assert np.array_equal(draws["words"].sum(-1), np.tile(COUNTS.sum(1), (200, 1)))
    expected = COUNTS.sum(1)[:, None] * draws["proportions"] @ draws["topic_words"]
    assert np.mean((draws["words"] - expected) ** 2 / expected) == pytest.approx(39 / 40, abs=0.05)
    assert draws["response"].shape == (200, 5)


def test_each_likelihood_is_scipys_on_sparse_and_on_dense_counts():
    weights, topics, cells = VALUES["proportions"], VALUES["topic_words"], models.as_batch(COUNTS).counts
    sides, by_side, lengths = np.arange(5) % 2, np.stack([topics, topics[::-1]]), COUNTS.sum(1)
    means = np.einsum("dt,dtw->dw", weights, by_side[sides])
    product = softmax(weights @ np.log(topics), axis=1)
    for words, chances, expected in [
        (models.Words(weights, by_side, lengths, groups=sides), means, COUNTS * np.log(means)),
        (
            models.PoissonWords(9 * weights, by_side, groups=sides),
            means,
            stats.poisson.logpmf(COUNTS, 9 * means),
        ),
        (models.ProductWords(weights, np.log(topics), lengths), product, COUNTS * np.log(product)),
    ]:
        found = jax.jit(lambda w: (w.log_prob(cells), w.log_prob(COUNTS), w.probabilities(cells)))(words)
        np.testing.assert_allclose(found[:2], [expected.sum(1)] * 2, rtol=1e-5)
        np.testing.assert_allclose(found[2], chances[cells.documents[:, None], cells.words], rtol=1e-4)


def test_a_batchs_counts_multiply_and_become_dense_and_padding_is_one_token():
    cells, matrix = models.Batches(COUNTS).first().counts, RNG.normal(size=(40, 2))
    dense, product, lengths = jax.jit(lambda c: (c.todense(), c @ matrix, c.lengths))(cells)
    assert (
        np.array_equal(dense[:5], COUNTS) and np.array_equal(lengths, dense.sum(1)) and lengths[5:].min() == 1
    )
    np.testing.assert_allclose(product, dense @ matrix, atol=1e-4)
