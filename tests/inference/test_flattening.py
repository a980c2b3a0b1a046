"""Topics that the variational steps leave too peaked, and that the sampler alone would flatten slowly."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import sparse

from cotopic import inference, models
from cotopic.datasets import load_state_of_the_union
from cotopic.inference._convergence import growth, trace_drifts
from cotopic.inference._sampler import Sampler
from cotopic.inference._survey import survey

KEY = jax.random.key(0)
pytestmark = pytest.mark.filterwarnings("error::cotopic.inference.ConvergenceWarning")


@pytest.mark.parametrize(
    ("change", "noise", "counts"), [(-0.025, 0.005, True), (-0.005, 0.001, False), (0.1, 0.005, False)]
)
def test_only_a_steady_fall_beyond_the_tolerance_counts(change, noise, counts):
    peakedness = 1 + np.linspace(0, change, 16)[:, None] + np.random.default_rng(0).normal(0, noise, (16, 30))
    assert (growth(peakedness[0], peakedness) < -0.01) == counts


def test_small_shares_that_are_dying_out_count_although_the_mean_stands_still():
    spare = np.geomspace(0.01, 0.005, 48)[:, None].repeat(5, axis=1)
    shares = np.hstack([spare, (1 - 5 * spare).repeat(3, axis=1) / 15])
    assert growth(shares[0], shares) < -0.04
    spare /= 100  # Once they are next to nothing, halving them again changes no answer.
    assert growth(shares[0], np.hstack([spare, shares[:1, 5:].repeat(48, axis=0)])) > -0.01


@pytest.mark.parametrize(("rise", "counts"), [(1.07, True), (1.02, False)])
def test_a_sum_that_grows_counts_although_the_geometric_mean_stands_still(rise, counts):
    large = np.geomspace(1, rise, 48)[:, None].repeat(5, axis=1)
    prior = np.hstack([large, 0.1 / large**1.5])
    assert abs(growth(prior[0], prior)) < 0.005
    assert trace_drifts(prior[0], prior, tol=0.01) == counts


def test_noise_is_no_fall():
    traces = np.random.default_rng(0).normal(1, 0.2, (50, 48, 3))
    assert not any(growth(trace[0], trace) < -0.01 for trace in traces)


def test_a_word_spreads_to_the_topics_that_its_prior_allows():
    prior, topics = np.float32([[1, 1, 1e-20], [1, 1, 1]]), np.float32([[1, 0, 0], [0, 0.5, 0.5]])
    batch = models.as_batch(np.ones((4, 3)))
    program = survey(partial(models.lda, n_topics=2, topic_word_prior=prior), batch)

    def started(exact):
        sampler = Sampler(program, exact).prepared(batch)
        start = jax.jit(lambda batch: sampler.init(KEY, batch, None, {"topic_words": topics}))
        return sampler.trace(start(batch), batch)["topic_words"]["value"]

    pooled = np.array([[2 / 3, 1 / 3, 0], [2 / 5, 1 / 5, 2 / 5]])
    np.testing.assert_allclose(started(exact=False), (topics + 3 * pooled) / 4, atol=1e-6)
    np.testing.assert_allclose(started(exact=True), topics, atol=1e-6)


@pytest.mark.exhaustive
def test_short_documents_whose_topics_share_the_common_words_give_the_planted_prior():
    rng, zipf = np.random.default_rng(0), 1 / np.arange(20, 8020)
    topics = rng.dirichlet(prior := 2000 * zipf / zipf.sum(), 20)
    lengths = rng.multinomial(40, rng.dirichlet(np.full(20, 0.05), 15_000)).T
    rows = np.concatenate([np.repeat(np.arange(15_000), each) for each in lengths])
    words = np.concatenate([rng.choice(8000, n.sum(), p=p) for n, p in zip(lengths, topics, strict=True)])
    counts = sparse.csr_array((np.ones(len(rows)), (rows, words)), (15_000, 8000))
    posterior = inference.fit(KEY, partial(models.lda, n_topics=20, topic_word_prior=prior), counts)
    assert posterior.means["doc_topic_prior"].mean() == pytest.approx(0.05, rel=0.1)
    assert np.linalg.norm(posterior.means["topic_words"]) == pytest.approx(np.linalg.norm(topics), rel=0.03)


@pytest.mark.exhaustive
def test_real_paragraphs_give_the_prior_of_a_long_collapsed_chain():
    """A collapsed Gibbs sampler settles at a sum of 1.33. The variational steps give 3.8."""
    counts = load_state_of_the_union()[0].counts
    posterior = inference.fit(
        KEY, partial(models.lda, n_topics=30, topic_word_prior=0.05), counts[counts.sum(axis=1) >= 5]
    )
    assert posterior.means["doc_topic_prior"].sum() == pytest.approx(1.33, rel=0.07)
