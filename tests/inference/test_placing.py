"""A topic starts in the row that the program means for it, since no later move exchanges two topics."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import plate, sample
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from cotopic import inference, models
from cotopic.inference._compiling import compiled
from cotopic.inference._expectation import expectation
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._start import InOrder, proposal
from cotopic.inference._survey import survey
from tests.planted import planted

DOCUMENTS, WORDS, TOPICS = 600, 300, 6
SPARSE = (0.08,) * TOPICS
LAST_IS_FLAT = (*SPARSE[1:], 1.0)


def topics_of(priors):
    return sample("topics", dist.Dirichlet(jnp.array(priors)[:, None] * jnp.ones(WORDS)).to_event(1))


def words(batch, weights, topics):
    sample("words", models.Words(weights, topics, batch.counts.lengths), obs=batch.counts)


def background(batch, priors, share):
    topics, mean = topics_of(priors), sample("mean", dist.Beta(30 * share, 30 * (1 - share)))
    with plate("documents", batch.size):
        last = sample("last", dist.Beta(8 * mean, 8 * (1 - mean)))[:, None]
        others = sample("others", dist.Dirichlet(jnp.full(TOPICS - 1, 0.2)))
        words(batch, jnp.hstack([(1 - last) * others, last]), topics)


def background_weights(rng, share):
    last = rng.beta(8 * share, 8 * (1 - share), (DOCUMENTS, 1))
    return np.hstack([(1 - last) * rng.dirichlet([0.2] * (TOPICS - 1), DOCUMENTS), last])


def broken(sticks):
    ones = jnp.ones_like(sticks[:, :1])
    return jnp.hstack([sticks, ones]) * jnp.hstack([ones, jnp.cumprod(1 - sticks, 1)])


def stick_breaking(batch):
    topics, a, b = topics_of(SPARSE), sample("a", dist.Gamma(8.0, 16.0)), sample("b", dist.Gamma(8.0, 4.0))
    with plate("documents", batch.size):
        words(batch, broken(sample("sticks", dist.Beta(a, b).expand([TOPICS - 1]).to_event(1))), topics)


@jax.custom_vjp
def unchanged(array):
    return array


unchanged.defvjp(lambda array: (array, None), lambda _, cotangent: (cotangent,))


def spelled(batch, priors, spelling):
    if spelling == "dirichlet":
        topics = topics_of(priors)
    else:
        gammas = sample("gammas", dist.Gamma(jnp.array(priors)[:, None] * jnp.ones(WORDS)).to_event())
        topics = (unchanged(gammas) if spelling == "custom_vjp" else gammas) / gammas.sum(1, keepdims=True)
    with plate("documents", batch.size):
        words(batch, sample("weights", dist.Dirichlet(jnp.full(TOPICS, 0.2))), topics)


def corpus(rng, priors, weights):
    topics = np.stack([rng.dirichlet(np.full(WORDS, prior)) for prior in priors])
    mixtures = np.asarray(weights, float) @ topics
    return topics, sparse.csr_array(np.float32(rng.multinomial(60, mixtures / mixtures.sum(1)[:, None])))


def expected_by(model, counts):
    program = survey(model, batch := models.Batches(counts).first())
    weights, topics = jax.device_get(
        compiled(NaturalGradient.prior_mixture, NaturalGradient(program))(batch, {})
    )
    return expectation(program, batch, {}, np.tile(weights[0], (counts.shape[0], 1)), topics)


def rows(topics, found):
    """Return the row of `found` that holds each of the topics."""
    return linear_sum_assignment(-np.sqrt(topics) @ np.sqrt(found / found.sum(1)[:, None]).T)[1].tolist()


def first_rows(model, priors, draw_weights):
    """Return the rows in which the planted topics start, for each of several corpora."""
    rngs = np.random.default_rng(0).spawn(5)
    corpora = [corpus(rng, priors, draw_weights(rng)) for rng in rngs]
    expected = expected_by(model, corpora[0][1])
    return [rows(topics, proposal(rngs[0], counts, expected)) for topics, counts in corpora]


@pytest.mark.parametrize(
    ("priors", "share"),
    [(LAST_IS_FLAT, 0.3), (SPARSE, 1 / TOPICS)],
    ids=["larger and flatter", "only steadier"],
)
def test_a_background_starts_in_its_own_row(priors, share):
    model = partial(background, priors=priors, share=share)
    for found in first_rows(model, priors, partial(background_weights, share=share)):
        assert found[-1] == TOPICS - 1


@pytest.mark.parametrize("spelling", ["dirichlet", "gammas", "custom_vjp"])
def test_so_does_a_topic_that_is_only_flatter(spelling):
    model = partial(spelled, priors=LAST_IS_FLAT, spelling=spelling)
    for found in first_rows(model, LAST_IS_FLAT, lambda rng: rng.dirichlet([0.2] * TOPICS, DOCUMENTS)):
        assert found[-1] == TOPICS - 1


def test_sticks_start_in_order_though_the_prior_means_would_make_the_last_one_the_largest():
    for found in first_rows(stick_breaking, SPARSE, lambda rng: broken(rng.beta(1, 1, (DOCUMENTS, 5)))):
        assert found[:4] == [0, 1, 2, 3]  # The last two are alike.


def test_topics_that_the_program_treats_alike_take_a_given_order():
    rng = np.random.default_rng(0)
    topics, counts = corpus(rng, LAST_IS_FLAT, background_weights(rng, 0.3))
    expected = expected_by(partial(background, priors=LAST_IS_FLAT, share=0.3), counts)
    for order in ([0, 1, 2, 3, 4, 5], [3, 0, 4, 2, 1, 5]):
        assert rows(topics[order], proposal(rng, counts, expected, InOrder(topics[order]))) == [*range(6)]


def test_the_moments_are_near_those_of_draws_from_the_prior():
    rng = np.random.default_rng(0)
    counts = corpus(rng, SPARSE, background_weights(rng, 0.3))[1]
    draws = np.vstack([background_weights(rng, 0.3) for _ in range(100)])
    means, dispersions, _ = expected_by(partial(background, priors=SPARSE, share=0.3), counts).candidates
    assert means[0] == pytest.approx(draws.mean(0), rel=0.03)
    assert dispersions[0] == pytest.approx(draws.var(0) / draws.mean(0), rel=0.15)
    for spelling in ("dirichlet", "gammas"):
        found = expected_by(partial(spelled, priors=LAST_IS_FLAT, spelling=spelling), counts)
        exact = (1 - 1 / WORDS) / (WORDS * np.array(LAST_IS_FLAT) + 1)
        assert found.topics_dispersion.mean(1) == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("model", [models.lda, models.ctm, models.poisson_factorisation])
def test_a_program_with_no_special_topic_needs_no_placing(model):
    assert expected_by(partial(model, n_topics=5), planted().counts).is_exchangeable


def test_a_topic_starts_at_its_keywords_even_if_they_are_rare_and_another_is_smaller():
    rng, topics = np.random.default_rng(0), np.kron(np.eye(5), np.full(60, 1 / 60))
    counts = sparse.csr_array(rng.multinomial(50, topics[rng.choice(5, 500, p=[0.3, 0.2, 0.2, 0.2, 0.1])]))
    prior = np.full((5, 300), 0.01)
    prior[2, :2] = 1.5
    start = proposal(
        rng, counts, expected_by(partial(models.lda, n_topics=5, topic_word_prior=prior), counts)
    )
    assert (topics @ start[2]).argmax() == 0


def test_the_start_finds_a_small_topic_and_follows_the_prior():
    truth, wanted = planted(2000, prior=[0.03, 0.1, 0.5, 1.0]), [2, 0, 3, 1]
    model = partial(models.lda, n_topics=4, topic_word_prior=10 * truth.topic_words[wanted] + 1e-3)
    start = proposal(np.random.default_rng(0), np.float32(1) * truth.counts, expected_by(model, truth.counts))
    assert truth.worst_cosine(start) > 0.7
    assert np.argsort(truth.order(start)).tolist() == wanted


def test_topics_spelled_as_normalised_gammas_take_the_steps_of_a_dirichlet():
    rng = np.random.default_rng(0)
    _, counts = corpus(rng, LAST_IS_FLAT, rng.dirichlet([0.2] * TOPICS, DOCUMENTS))
    plain, other = (
        inference.fit(jax.random.key(0), model, counts, tol=None, max_epochs=3)
        for model in (
            partial(spelled, priors=LAST_IS_FLAT, spelling=each) for each in ("dirichlet", "gammas")
        )
    )
    assert other.history == pytest.approx(plain.history, abs=0.005)
    assert rows(plain.means["topics"], other.means["gammas"]) == [*range(TOPICS)]


@pytest.mark.exhaustive
def test_a_fit_recovers_a_background_and_its_share():
    rng = np.random.default_rng(0)
    counts = corpus(rng, LAST_IS_FLAT, background_weights(rng, 0.3))[1]
    model = partial(background, priors=LAST_IS_FLAT, share=0.3)
    recovery = inference.check_recovery(jax.random.key(0), model, counts, n=5)
    assert {name: site.verdict for name, site in recovery.sites.items()} == dict.fromkeys(
        ["topics", "mean", "last", "others"], "recovered"
    )
