"""The parts of a step, each against a closed form or SciPy."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import sparse, special, stats

from cotopic import models
from cotopic.inference import _density, _local, _natural, _objectives, _start
from cotopic.inference._density import Density, Point
from cotopic.inference._program import Program, sort_sites
from cotopic.models._batches import Batches
from tests.planted import Planted

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(2.0, (5, 7))
OF_DOCUMENTS, OF_TOPICS = RNG.integers(1, 9, (512, 3)), RNG.integers(1, 9, (7, 3))


def density_of(model, batch, guide):
    return Density(Program(model), sort_sites(Program(model), batch), _density.GUIDES[guide])


def terms(guide, scale=1):
    """Five documents and rows of padding, which are a quarter of the corpus."""
    batch = replace(Batches(COUNTS).first(), share=np.float32(0.25))
    density = density_of(
        partial(models.lda, n_topics=3, doc_topic_prior=0.5, topic_word_prior=0.2), batch, guide
    )
    counts = {"proportions": np.float32(scale * OF_DOCUMENTS), "topic_words": np.float32(scale * OF_TOPICS)}
    return jax.jit(density.terms)(Point(counts, {}, {}), batch)


def test_the_bound_holds_each_sites_divergence_from_its_prior():
    def divergence(prior, counts):
        posterior = prior + counts
        logs = special.digamma(posterior) - special.digamma(posterior.sum())
        log_prior = special.gammaln(prior * len(counts)) + np.sum((prior - 1) * logs - special.gammaln(prior))
        return -stats.dirichlet(posterior).entropy() - log_prior

    found = terms("mean-field")
    assert -found["proportions"] == pytest.approx(sum(divergence(0.5, n) for n in OF_DOCUMENTS[:5]), rel=1e-4)
    assert -found["topic_words"] == pytest.approx(sum(divergence(0.2, n) for n in OF_TOPICS.T) / 4, rel=1e-4)


def test_large_counts_get_the_evidence_of_a_dirichlet_multinomial():
    def of_one_order(n):
        orders = special.gammaln(n.sum() + 1) - special.gammaln(n + 1).sum()
        return stats.dirichlet_multinomial.logpmf(n, [0.5] * 3, n.sum()) - orders

    expected = sum(map(of_one_order, 20 * OF_DOCUMENTS[:5]))
    assert terms("collapsed", 20)["proportions"] == pytest.approx(expected, rel=1e-4)


def test_what_stands_in_for_a_dirichlet_site():
    prior, counts = np.full(3, 0.5), np.array([0.0, 1.0, 9.0])
    logs = np.log(np.random.default_rng(0).dirichlet(prior + counts, 200_000)).mean(axis=0)
    np.testing.assert_allclose(_density.geometric_mean(prior, counts, -1), np.exp(logs), rtol=0.02)
    np.testing.assert_allclose(
        _density.mean_without_own_token(prior, counts, -1), np.array([0.5, 1, 8.6]) / 10.1
    )


def test_a_normal_site_gets_its_exact_posterior():
    def model(batch):
        with numpyro.plate("documents", batch.size):
            numpyro.sample("y", dist.Normal(numpyro.sample("level", dist.Normal()), 0.5), obs=batch["y"])

    batch = models.as_batch({"counts": COUNTS, "y": np.arange(5.0)})
    point, log_scales = _local.solve(KEY, density_of(model, batch, "collapsed"), Point({}, {}, {}), batch, 8)
    np.testing.assert_allclose(point.free["level"], 0.8 * np.arange(5), atol=1e-3)
    np.testing.assert_allclose(np.exp(log_scales["level"]), 5**-0.5, rtol=1e-3)


def test_an_update_that_would_oscillate_is_damped_to_its_fixed_point():
    guide = _local._even((1, 2))
    for _ in range(8):
        guide = _local._conjugate_step(guide, 8 - 3 * guide.counts)
    np.testing.assert_allclose(guide.counts, 2, atol=1e-3)


def test_a_step_averages_in_the_batch_scaled_to_the_corpus_and_rare_words_move_less():
    old = np.array([[4000.0, 2000], [200, 0], [2, 0]], np.float32)
    expected = np.array([[1.0, 5], [0, 1], [0, 1]], np.float32)
    rates = np.array([[0.5], [0.1], [0.016]])
    moved = _natural._moved(old, expected, 0.5, 0.001)
    np.testing.assert_allclose(moved, (1 - rates) * old + rates * 1000 * expected, rtol=1e-5)


def test_hiding_words_keeps_the_expected_counts_and_the_seen_half_counts_for_less():
    runs = models.as_batch(np.ones((50, 1600))).counts
    assert _objectives._thinned(KEY, runs, 0.3).values.mean() == pytest.approx(1, abs=0.01)
    seen, counted = _objectives._half(KEY, runs), _objectives._discounted(KEY, runs)
    was_seen = np.array((runs.words[:, :, None] == seen.words[:, None, :]).any(axis=2))
    assert was_seen.mean() == 0.5 and np.array_equal(counted.values, np.where(was_seen, 0.5, 1.5))


def test_the_start_finds_topics_in_documents_of_a_few_words():
    rng, n_documents = np.random.default_rng(0), 12_000
    frequencies = 1 / (np.arange(1000) + 10)
    topic_words = rng.dirichlet(50 * frequencies / frequencies.sum(), 10)
    proportions = rng.dirichlet(np.full(10, 0.5), n_documents)
    truth = Planted(sparse.csr_array(rng.multinomial(5, proportions @ topic_words)), proportions, topic_words)
    assert truth.worst_cosine(_start._spectral_topics(rng, truth.counts.astype(np.float32), 10)) > 0.8
