"""Draws of a document's sites against quadrature. The topics overlap, so the guide is too narrow."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import deterministic, plate, sample
from scipy import special, stats

from cotopic import inference, models

TOPICS = np.array([[0.6, 0.3, 0.1], [0.1, 0.4, 0.5]], np.float32)
COUNTS = np.array([[4, 4, 3], [9, 3, 1], [0, 1, 2]])
LEVELS = (np.arange(20_000) + 0.5) / 20_000


def program(batch, spelling):
    with plate("documents", batch.size):
        if spelling == "normal":
            weights = jax.nn.softmax(sample("logit", dist.Normal(0.0, 2.0))[:, None] * jnp.array([1.0, 0]))
        elif spelling == "gammas":
            gammas = sample("gammas", dist.Gamma(jnp.full(2, 0.7)).to_event(1))
            weights = gammas / gammas.sum(1, keepdims=True)
        else:
            weights = sample("weights", dist.Dirichlet(jnp.full(2, 0.7)))
        deterministic("share", weights[:, 0])
        sample("words", models.Words(weights, jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts)


@pytest.mark.parametrize(
    "spelling", ["dirichlet", "normal", pytest.param("gammas", marks=pytest.mark.exhaustive)]
)
def test_a_documents_draws_follow_its_exact_posterior(spelling):
    posterior = inference.fit(jax.random.key(0), partial(program, spelling=spelling), COUNTS)
    draws = posterior.sample(jax.random.key(1), 200, np.tile(COUNTS, (20, 1)), sites="share")["share"]

    is_normal = spelling == "normal"
    shares = special.expit(stats.norm(0, 2).ppf(LEVELS)) if is_normal else stats.beta(0.7, 0.7).ppf(LEVELS)
    logs = COUNTS @ np.log(np.column_stack([shares, 1 - shares]) @ TOPICS).T
    for found, exact in zip(
        draws.reshape(-1, 3).T, special.softmax(logs, axis=1).cumsum(axis=1), strict=True
    ):
        assert stats.kstest(found, partial(np.interp, xp=shares, fp=exact)).statistic < 0.03


@pytest.mark.exhaustive
def test_so_do_those_of_a_second_dirichlet_layer():
    priors = np.array([[3.0, 1], [1, 2]], np.float32)

    def layers(batch):
        with plate("documents", batch.size):
            upper = sample("upper", dist.Dirichlet(jnp.full(2, 0.7)))
            weights = jnp.einsum("ds,dst->dt", upper, sample("lower", dist.Dirichlet(priors).to_event(1)))
            sample(
                "words", models.Words(weights, jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts
            )

    posterior, counts = inference.fit(jax.random.key(0), layers, COUNTS), np.tile(4 * COUNTS[1], (60, 1))
    found = posterior.sample(jax.random.key(1), 200, counts, sites="upper")["upper"][..., 0]

    rng, upper = (
        np.random.default_rng(0),
        np.sort(np.random.default_rng(1).beta(0.7, 0.7, (10**6, 1)), axis=0),
    )
    first, second = (rng.dirichlet(prior, len(upper)) for prior in priors)
    exact = special.softmax(np.log((upper * first + (1 - upper) * second) @ TOPICS) @ counts[0]).cumsum()
    assert stats.kstest(found.ravel(), partial(np.interp, xp=upper[:, 0], fp=exact)).statistic < 0.03


@pytest.mark.exhaustive
def test_a_response_that_is_absent_does_not_move_the_draws():
    def measured(batch):
        with plate("documents", batch.size):
            weights = sample("weights", dist.Dirichlet(jnp.full(2, 0.7)))
            sample(
                "words", models.Words(weights, jnp.asarray(TOPICS), batch.counts.lengths), obs=batch.counts
            )
            models.observe("y", dist.Laplace(weights[:, 0] ** 2, 0.05), batch.get("y"))

    key, counts = jax.random.key(0), np.tile(COUNTS[0], (60, 1))
    found, wanted = (
        inference.fit(key, model, data).sample(key, 200, counts, sites="weights")["weights"][..., 0].ravel()
        for model, data in [
            (measured, {"counts": COUNTS, "y": np.ones(3)}),
            (partial(program, spelling=""), COUNTS),
        ]
    )
    assert stats.ks_2samp(found, wanted).statistic < 0.03
