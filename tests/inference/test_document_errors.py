"""Where several of a document's sites explain the same words, `infer` gives their exact posterior means."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import plate, sample
from scipy import special

import cotopic
from cotopic import inference, models
from cotopic.inference import _document_errors

KEY, N_DRAWS = jax.random.key(0), 40_000
TOPICS = np.random.default_rng(0).dirichlet(np.full(30, 0.1), 4).astype(np.float32)
COMMON = np.array([0.4, 0.3, 0.2, 0.1], np.float32)
LOWER = np.array([[1.0, 0.5, 0.3, 0.2], [0.3, 0.5, 0.4, 1.0]], np.float32)


def background():
    """A share of each document's tokens comes from a common mixture of the same topics."""
    share = sample("judged", dist.Beta(1.0, 2.0))[:, None]
    return share * COMMON + (1 - share) * sample("own", dist.Dirichlet(jnp.full(4, 0.2)))


def funnel():
    """Each document has its own scale, whose joint mode with the logits is far below its mean."""
    log_scale = sample("judged", dist.Normal(0.0, 0.7))[:, None]
    return jax.nn.softmax(sample("logits", dist.Normal(jnp.zeros(4), jnp.exp(log_scale)).to_event(1)))


def pachinko():
    upper = sample("judged", dist.Dirichlet(jnp.full(2, 0.5)))
    return jnp.einsum("ds,dst->dt", upper, sample("lower", dist.Dirichlet(LOWER).to_event(1)))


def own_topic():
    """The share has a topic to itself, so the words tell the two sites apart."""
    share = sample("judged", dist.Beta(2.0, 4.0))[:, None]
    return jnp.hstack([share, (1 - share) * sample("own", dist.Dirichlet(jnp.full(3, 0.5)))])


def program(batch, weights):
    with plate("documents", batch.size):
        sample("words", models.Words(weights(), jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts)


def from_prior(weights, n, seed):
    """Return `n` draws of the judged site, and the words' probabilities at each."""
    with numpyro.handlers.seed(rng_seed=seed), numpyro.handlers.trace() as trace, plate("draws", n):
        probabilities = np.float64(weights()) @ TOPICS + 1e-30
    return np.reshape(trace["judged"]["value"], (n, -1)), probabilities / probabilities.sum(1, keepdims=True)


def documents(weights, length, seed=0):
    return np.random.default_rng(seed).multinomial(length, from_prior(weights, 64, 1)[1])


def exact(weights, counts, held_out):
    """Return by importance sampling the judged site's means and variances, and the held-out likelihoods."""
    values, probabilities = from_prior(weights, N_DRAWS, 2)
    shares = special.softmax(counts @ np.log(probabilities).T, axis=1)
    means = shares @ values
    return means, shares @ values**2 - means**2, (held_out * np.log(shares @ probabilities)).sum(1)


def error(posterior, counts, means, variances):
    return np.mean((posterior.infer(counts)["judged"].reshape(means.shape) - means) ** 2) / variances.mean()


@pytest.mark.parametrize(
    "weights",
    [funnel, *(pytest.param(each, marks=pytest.mark.exhaustive) for each in (background, pachinko))],
)
def test_a_biased_site_is_found_and_sampled(weights):
    counts, held_out = documents(weights, 40), documents(weights, 20, seed=1)
    means, variances, likelihoods = exact(weights, counts, held_out)
    posterior = inference.fit(KEY, partial(program, weights=weights), counts)

    assert posterior.converged and "judged" in posterior.plan.biased
    assert "variational estimate" in str(posterior.plan)
    assert error(posterior, counts, means, variances) < 0.15
    assert np.abs(posterior.log_likelihood(counts, held_out) - likelihoods).mean() < 0.25  # of about 50 nats
    assert error(replace(posterior, plan=None), counts, means, variances) > 0.3


@pytest.mark.exhaustive
def test_sites_that_the_words_tell_apart_keep_the_quick_estimate():
    counts = documents(own_topic, 40)
    posterior = inference.fit(KEY, partial(program, weights=own_topic), counts)
    assert posterior.plan.biased == ()
    assert error(posterior, counts, *exact(own_topic, counts, counts)[:2]) < 0.05


@pytest.mark.exhaustive
def test_the_choice_outlasts_a_save_and_more_documents_and_holds_for_any_method(tmp_path):
    def learning(batch):
        centre = sample("centre", dist.Normal(0.0, 0.1))
        program(batch, lambda: jax.nn.softmax(jnp.log(funnel()) + centre * jnp.arange(4)))

    counts = documents(funnel, 40)
    posterior = inference.fit(KEY, learning, counts)
    cotopic.save(posterior, tmp_path / "fit")
    loaded = cotopic.load(tmp_path / "fit", model=learning)
    np.testing.assert_equal(loaded.infer(counts), posterior.infer(counts))
    assert inference.partial_fit(KEY, posterior, counts).plan.biased == posterior.plan.biased != ()
    sampled = inference.fit(KEY, learning, counts, method=inference.Sampler)
    assert error(sampled, counts, *exact(funnel, counts, counts)[:2]) < 0.15


@pytest.mark.exhaustive
def test_a_site_that_only_a_response_determines_is_sampled_when_that_is_absent():
    def measured(batch):
        with plate("documents", batch.size):
            share = sample("judged", dist.Beta(1.0, 2.0))
            weights = share[:, None] * COMMON + (1 - share[:, None]) * sample(
                "own", dist.Dirichlet(jnp.full(4, 0.2))
            )
            sample(
                "words", models.Words(weights, jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts
            )
            models.observe("y", dist.Normal(share, 0.03), batch.get("y"))

    counts, shares = documents(background, 40), from_prior(background, 64, 1)[0][:, 0]
    posterior = inference.fit(KEY, measured, {"counts": counts, "y": shares})
    assert error(posterior, counts, *exact(background, counts, counts)[:2]) < 0.15


@pytest.mark.exhaustive
def test_a_heavy_tail_and_a_dirichlet_without_counts_draw_no_warning():
    def weights():
        scale = sample("judged", dist.HalfCauchy(1.0))[:, None]
        shares = sample("shares", dist.Dirichlet(jnp.ones(4)), infer={"update": "gradient"})
        return jax.nn.softmax(scale * jnp.log(shares))

    assert inference.fit(KEY, partial(program, weights=weights), documents(funnel, 40)).converged


@pytest.mark.exhaustive
def test_a_site_that_does_not_mix_is_named(monkeypatch):
    monkeypatch.setattr(_document_errors, "_MOST_THINNING", 1)
    with pytest.warns(inference.ConvergenceWarning, match="does not mix on the site .*'judged'"):
        posterior = inference.fit(KEY, partial(program, weights=pachinko), documents(pachinko, 5000))
    assert not posterior.converged
