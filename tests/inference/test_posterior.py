"""The fitted posterior, against closed forms, NUTS and known truths."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
from numpyro.infer import MCMC, NUTS, init_to_value
from numpyro.infer.autoguide import AutoDelta, AutoNormal
from scipy import stats
from scipy.special import gammaln

from cotopic import inference, models
from tests.planted import N_TOPICS, N_WORDS, planted

KEY = jax.random.key(0)
LDA = partial(models.lda, n_topics=N_TOPICS)
TRUTH = planted()


@pytest.mark.parametrize("n_words", [N_WORDS, pytest.param(1500, marks=pytest.mark.exhaustive)])
def test_topics_proportions_and_an_asymmetric_prior_are_recovered(n_words):
    prior = np.array([0.1, 0.2, 0.4, 0.8])
    truth = planted(3000, prior, n_words=n_words)
    posterior = inference.fit(KEY, partial(LDA, topic_word_prior=0.2), truth.counts)  # as planted
    order = truth.order(posterior.means["topic_words"])
    assert posterior.converged
    assert truth.worst_cosine(posterior.means["topic_words"]) > 0.97
    assert posterior.means["doc_topic_prior"][order] == pytest.approx(prior, rel=0.45, abs=0.08)
    assert np.all(np.diff(posterior.means["doc_topic_prior"][order]) > 0)
    assert np.abs(posterior.infer(truth.counts)["proportions"][:, order] - truth.proportions).mean() < 0.04


def test_with_one_topic_mean_field_is_exact_and_its_bound_is_the_evidence():
    counts = planted(30).counts
    model = partial(models.lda, n_topics=1, doc_topic_prior=1.0, topic_word_prior=0.5)
    posterior = inference.fit(KEY, model, counts, guide="mean-field", max_epochs=3, tol=None)
    exact = stats.dirichlet(0.5 + counts.sum(axis=0))
    assert posterior.means["topic_words"][0] == pytest.approx(exact.mean(), rel=1e-4)
    assert posterior.deviations["topic_words"][0] == pytest.approx(np.sqrt(exact.var()), rel=1e-4)
    evidence = (gammaln(0.5 + counts.sum(axis=0)) - gammaln(0.5)).sum()
    evidence -= gammaln(0.5 * N_WORDS + counts.sum()) - gammaln(0.5 * N_WORDS)
    assert posterior.history[-1] * counts.sum() == pytest.approx(evidence, rel=1e-4)


@pytest.mark.exhaustive
def test_mean_field_never_lowers_its_bound_when_a_batch_is_the_corpus():
    model = partial(LDA, doc_topic_prior=1.0, topic_word_prior=0.5)
    history = inference.fit(
        KEY, model, planted(40).counts, guide="mean-field", max_epochs=20, tol=None
    ).history
    assert np.diff(history).min() > -1e-4
    assert history[-1] > history[0] + 0.05


@pytest.fixture(scope="module")
def tiny():
    """Two topics over six words, with a response, and the posterior by NUTS."""
    rng = np.random.default_rng(0)
    topics = np.array([[0.5, 0.3, 0.14, 0.02, 0.02, 0.02], [0.02, 0.02, 0.02, 0.24, 0.3, 0.4]])
    proportions = rng.dirichlet([0.5, 0.5], 60)
    data = {
        "counts": rng.multinomial(40, proportions @ topics),
        "response": rng.normal(proportions @ [-1.0, 1.0], 0.5),
    }
    model = partial(models.slda, n_topics=2, doc_topic_prior=0.5, topic_word_prior=1.0)
    start = init_to_value(values={"topic_words": topics, "proportions": 0.9 * proportions + 0.05})
    chain = MCMC(NUTS(model, init_strategy=start), num_warmup=300, num_samples=600, progress_bar=False)
    chain.run(KEY, models.as_batch(data))
    return model, data, jax.device_get(chain.get_samples())


@pytest.mark.exhaustive
@pytest.mark.parametrize("guide", ["collapsed", "mean-field", AutoNormal])
def test_each_guide_agrees_with_nuts(tiny, guide):
    model, data, draws = tiny
    posterior = inference.fit(KEY, model, data, guide=guide)
    order = np.argsort(posterior.means["topic_words"][:, -1])
    found = {
        "topic_words": posterior.means["topic_words"][order],
        "response/weights": posterior.means["response/weights"][order],
        "response/noise": posterior.means["response/noise"],
    }
    for name, mean in found.items():
        assert np.all(np.abs(mean - draws[name].mean(0)) < 2.5 * draws[name].std(0)), name
    ratios = posterior.deviations["response/weights"][order] / draws["response/weights"].std(0)
    assert ratios == pytest.approx(1, abs=0.5)
    assert np.abs(posterior.infer(data)["proportions"][:, order] - draws["proportions"].mean(0)).mean() < 0.03


@pytest.mark.exhaustive
def test_any_autoguide_takes_any_optimiser(tiny):
    model, data, draws = tiny
    posterior = inference.fit(KEY, model, data, guide=AutoDelta, optimizer=optax.adabelief(0.05))
    assert np.sort(posterior.means["topic_words"][:, -1]) == pytest.approx(
        draws["topic_words"].mean(0)[:, -1], abs=0.05
    )


@pytest.mark.exhaustive
def test_the_given_optimiser_is_the_one_that_runs():
    posterior = inference.fit(KEY, LDA, TRUTH.counts, optimizer=optax.sgd(0.0))
    assert posterior.means["doc_topic_prior"] == pytest.approx(0.1)


def edited(batch, favour=0.0, weight=1.0, repel=0.0):
    """A copy of LDA, with a prior that favours word 0 in topic 0, a weighted likelihood and a penalty."""
    prior = jnp.full((N_TOPICS, batch.n_words), 0.01).at[0, 0].add(favour)
    with numpyro.plate("topics", N_TOPICS):
        topic_words = numpyro.sample("topic_words", dist.Dirichlet(prior))
    numpyro.factor("repel", -repel * (topic_words.sum(0) ** 2 - (topic_words**2).sum(0)).sum())
    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(jnp.full(N_TOPICS, 0.3)))
        with numpyro.handlers.scale(scale=weight):
            words = models.Words(proportions, topic_words, batch.counts.lengths)
            numpyro.sample("words", words, obs=batch.counts)


@pytest.fixture(scope="module")
def unedited():
    return inference.fit(KEY, edited, TRUTH.counts)


@pytest.mark.exhaustive
def test_an_edited_prior_acts_as_that_many_tokens():
    posterior = inference.fit(KEY, partial(edited, favour=1000.0), TRUTH.counts)
    tokens = 80 * posterior.infer(TRUTH.counts)["proportions"][:, 0].sum()
    count = posterior.means["topic_words"][0, 0] * (1000 + tokens)
    assert 1000 < count < 1.05 * (1000 + TRUTH.counts[:, [0]].sum())  # the word's real tokens may join them
    assert tokens > 0.15 * TRUTH.counts.sum()  # and the topic keeps its other words


@pytest.mark.exhaustive
def test_a_likelihood_of_four_times_the_weight_halves_the_uncertainty(unedited):
    heavy = inference.fit(KEY, partial(edited, weight=4.0), TRUTH.counts)
    ratio = heavy.deviations["topic_words"].sum() / unedited.deviations["topic_words"].sum()
    assert ratio == pytest.approx(0.5, abs=0.05)


@pytest.mark.exhaustive
def test_a_term_that_is_not_conjugate_moves_the_topics_and_keeps_them_on_the_simplex(unedited):
    def overlap(posterior):
        return np.triu(posterior.means["topic_words"] @ posterior.means["topic_words"].T, 1).sum()

    repelled = inference.fit(KEY, partial(edited, repel=2e5), TRUTH.counts)
    assert repelled.means["topic_words"].min() > 0
    assert overlap(repelled) < 0.7 * overlap(unedited)
