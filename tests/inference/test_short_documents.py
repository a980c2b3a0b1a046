"""A document with fewer tokens than topics gets its exact means and held-out probabilities."""

from dataclasses import replace
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import plate, sample
from scipy import special

from cotopic import inference, models

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
N_TOPICS, N_WORDS = 8, 12
TOPICS = RNG.dirichlet(np.full(N_WORDS, 0.7), N_TOPICS).astype(np.float32)
PRIOR = np.linspace(0.005, 0.03, N_TOPICS, dtype=np.float32)
CHANCES = RNG.dirichlet(PRIOR, 200) @ np.float64(TOPICS)
COUNTS, HELD_OUT = (RNG.multinomial(4, CHANCES / CHANCES.sum(1, keepdims=True)) for _ in range(2))
exhaustive = pytest.mark.exhaustive


def dirichlet():
    return sample("weights", dist.Dirichlet(PRIOR))


def gammas():
    weights = sample("weights", dist.Gamma(10 * PRIOR).to_event(1))
    return weights / weights.sum(-1, keepdims=True)


def softmax():
    return jax.nn.softmax(sample("logits", dist.Normal(jnp.zeros(N_TOPICS), 4.0).to_event(1)))


def program(batch, weights=dirichlet):
    with plate("documents", batch.size):
        sample("words", models.Words(weights(), jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts)


def enumerated(prior):
    """Return the weights' posterior means and variances, by a sum over every assignment of four tokens."""
    topics = np.array(list(product(range(N_TOPICS), repeat=4)))
    given, total = prior + np.eye(N_TOPICS)[topics].sum(1), prior.sum() + 4
    words = np.array([np.repeat(np.arange(N_WORDS), row) for row in COUNTS])
    shares = special.softmax(np.log(TOPICS)[topics, words[:, None]].sum(2) + special.gammaln(given).sum(1), 1)
    means = shares @ given / total
    return means, shares @ (given * (given + 1)) / (total * (total + 1)) - means**2


def score(means):
    return (HELD_OUT * np.log(means @ TOPICS)).sum(1)


@pytest.fixture(scope="module")
def posterior():
    return inference.fit(KEY, program, COUNTS)


def test_the_fit_finds_that_the_guide_is_off_and_infer_samples(posterior):
    means, variances = enumerated(PRIOR)

    def error(posterior):
        return np.sum((posterior.infer(COUNTS)["weights"] - means) ** 2) / variances.sum()

    assert posterior.plan.biased == ("weights",)
    assert error(posterior) < 0.15 and error(replace(posterior, plan=None)) > 0.3


def test_a_documents_result_does_not_depend_on_the_others(posterior):
    forward, backward = (posterior.infer(counts)["weights"] for counts in (COUNTS, COUNTS[::-2]))
    np.testing.assert_allclose(backward, forward[::-2], atol=1e-6)


@exhaustive
def test_a_long_chain_reaches_the_exact_means(posterior):
    patient = replace(posterior, plan=replace(posterior.plan, thinning=64))
    means, variances = enumerated(PRIOR)
    assert np.sum((patient.infer(COUNTS)["weights"] - means) ** 2) / variances.sum() < 0.02


@exhaustive
def test_a_count_that_is_not_whole_keeps_its_weight(posterior):
    counts = np.zeros((3, N_WORDS), np.float32)
    counts[0, 0], counts[1, :2] = 0.5, (2.5, 0.25)
    shares = PRIOR * TOPICS[:, 0] / (PRIOR @ TOPICS[:, 0])
    found = posterior.infer(counts)["weights"]
    np.testing.assert_allclose(found[0], (PRIOR + 0.5 * shares) / (PRIOR.sum() + 0.5), atol=1e-5)
    np.testing.assert_allclose(found[2], PRIOR / PRIOR.sum(), atol=1e-6)
    np.testing.assert_allclose(found.sum(1), 1, atol=1e-5)


def test_a_posterior_that_is_nearly_a_point_is_not_taken_for_a_chain_that_is_stuck():
    def certain(batch):
        topics = jnp.repeat(jnp.eye(4), 3, axis=1) / 3
        with plate("documents", batch.size):
            weights = sample("weights", dist.Dirichlet(jnp.full(4, 1e-3)))
            sample("words", models.Words(weights, topics, batch.counts.lengths), obs=batch.counts)

    posterior = inference.fit(KEY, certain, np.eye(12) * np.tile([1, 2, 3], 4))
    assert posterior.converged and posterior.plan.thinning == 1


def test_held_out_tokens_get_their_exact_probabilities(posterior):
    exact, unjudged = score(enumerated(PRIOR)[0]), replace(posterior, plan=None)
    errors = posterior.log_likelihood(COUNTS, HELD_OUT) - exact
    of_guide = score(unjudged.infer(COUNTS)["weights"]) - exact
    assert abs(errors.mean()) < 0.03 < abs(of_guide.mean()) and errors.std() < of_guide.std() / 2


def test_a_class_that_is_only_predicted_takes_no_part_in_the_chains():
    def classified(batch):
        with plate("documents", batch.size):
            weights = dirichlet()
            sample(
                "words", models.Words(weights, jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts
            )
            models.observe("class", dist.Categorical(logits=weights), batch.get("class"))

    data = {"counts": COUNTS, "class": np.zeros(len(COUNTS))}
    posterior = inference.fit(KEY, classified, data, method=inference.NaturalGradient)
    means, variances = enumerated(PRIOR)
    drawn = posterior.sample(KEY, 200, COUNTS)["weights"]
    assert np.sum((drawn.mean(0) - means) ** 2) / variances.sum() < 0.5
    assert abs(np.mean(posterior.log_likelihood(COUNTS, HELD_OUT) - score(means))) < 0.3


@exhaustive
def test_gammas_are_scored_as_their_dirichlet():
    posterior = inference.fit(KEY, partial(program, weights=gammas), COUNTS)
    errors = posterior.log_likelihood(COUNTS, HELD_OUT) - score(enumerated(10 * PRIOR)[0])
    assert abs(errors.mean()) < 0.03 and errors.std() < 0.2


@exhaustive
def test_a_softmax_is_scored_by_its_posterior_and_not_at_its_mode():
    drawn = special.softmax(np.random.default_rng(1).normal(0, 4, (100_000, N_TOPICS)), 1)
    exact = score(special.softmax(COUNTS @ np.log(drawn @ TOPICS).T, 1) @ drawn)
    posterior = replace(inference.fit(KEY, partial(program, weights=softmax), COUNTS), plan=None)
    errors = posterior.log_likelihood(COUNTS, HELD_OUT) - exact
    assert abs(errors.mean()) < 0.03 and errors.std() < 0.2
    assert np.std(score(special.softmax(posterior.infer(COUNTS)["logits"], 1)) - exact) > 0.3
