"""Topics that the variational steps split in two, and that the sampler alone would merge slowly."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import sparse

from cotopic import inference, models
from cotopic.inference._merging import Draw, halves
from tests.planted import N_WORDS, planted

TRUTH = planted()
pytestmark = pytest.mark.filterwarnings("error::cotopic.inference.ConvergenceWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_of(weights, topics, word_prior=0.2):
    sizes = np.broadcast_to(np.linspace(0.2, 0.4, len(topics)), weights.shape)
    return Draw(weights, topics, sizes, np.full(topics.shape, word_prior))


def test_the_smaller_half_joins_the_larger_once(rng):
    weights = np.column_stack([TRUTH.proportions, TRUTH.proportions[:, 2] * rng.beta(1, 2, 600)])
    weights[:, 2] -= weights[:, 4]
    draw = draw_of(weights, np.vstack([TRUTH.topic_words, rng.dirichlet(3000 * TRUTH.topic_words[2] + 0.2)]))
    assert halves(rng, TRUTH.counts, draw) == {4: 2}
    assert not halves(rng, TRUTH.counts, draw, exempt={4})


@pytest.mark.parametrize("n_documents", [600, 6000])
def test_similar_topics_that_the_documents_tell_apart_stay(rng, n_documents):
    topics = np.vstack(
        [TRUTH.topic_words, 0.7 * TRUTH.topic_words[2] + 0.3 * rng.dirichlet(np.ones(N_WORDS))]
    )
    weights = rng.dirichlet(np.full(5, 0.3), n_documents)
    assert not halves(rng, sparse.csr_array(rng.multinomial(80, weights @ topics)), draw_of(weights, topics))


def test_topics_of_which_the_data_says_little_stay(rng):
    for _ in range(20):
        topics, weights = rng.dirichlet(np.ones(N_WORDS), 4), rng.dirichlet(np.full(4, 0.3), 30)
        counts = sparse.csr_array(rng.multinomial(10, weights @ topics))
        assert not halves(rng, counts, draw_of(weights, topics, word_prior=1.0))


def test_topics_with_priors_of_their_own_or_one_size_are_never_merged(rng):
    draw = draw_of(TRUTH.proportions, TRUTH.topic_words)
    assert draw.can_merge
    assert not draw._replace(topics_prior=rng.random((4, N_WORDS))).can_merge
    assert not draw._replace(weights_prior=rng.random((600, 4))).can_merge
    assert not draw._replace(weights_prior=np.ones((600, 4))).can_merge


@pytest.mark.exhaustive
@pytest.mark.parametrize("word_prior", [0.01, 0.2, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_an_hdp_uses_as_many_topics_as_were_planted(seed, word_prior):
    model = partial(models.hdp, n_topics=10, topic_word_prior=word_prior)
    weights = inference.fit(jax.random.key(seed), model, TRUTH.counts).means["topic_weights"]
    assert np.sort(weights)[-4:].sum() > 0.97


@pytest.mark.exhaustive
def test_the_chain_waits_for_an_hdps_spare_topics_to_empty():
    rng, zipf = np.random.default_rng(0), 1 / np.arange(10, 1010)
    topics = rng.dirichlet(50 * zipf / zipf.sum(), 15)
    proportions = rng.dirichlet(2 * rng.dirichlet(np.full(15, 3.0)), 2000)
    counts = sparse.csr_array(rng.multinomial(100, proportions @ topics))
    means = inference.fit(jax.random.key(0), partial(models.hdp, n_topics=20), counts).means
    assert np.sum(means["is_used"] > 0.5) == 15
    assert np.sort(means["topic_weights"])[:5].sum() < 0.01
