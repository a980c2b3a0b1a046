"""NumPyro's own guides, on minibatches."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
from jax.example_libraries import stax
from numpyro.infer import TraceMeanField_ELBO
from numpyro.infer.autoguide import AutoDiagonalNormal, AutoNormal

import cotopic
from cotopic import inference, models
from tests.planted import N_TOPICS, N_WORDS, planted

KEY = jax.random.key(0)
TRUTH, NEW = planted(), planted(100, seed=1)
Y = np.random.default_rng(0).normal(2.0, np.sqrt(2), 600)
DATA = {"counts": TRUTH.counts, "y": Y}


def levels(batch):
    centre = numpyro.sample("centre", dist.Normal(0.0, 0.1))
    with numpyro.plate("documents", batch.size):
        numpyro.sample(
            "y", dist.Normal(numpyro.sample("level", dist.Normal(centre, 1.0)), 1.0), obs=batch["y"]
        )


def by_hand(batch):
    """Its parameters for the documents have as many rows as the batch."""
    positive = dist.constraints.positive
    numpyro.sample(
        "centre", dist.Normal(numpyro.param("m", 0.0), numpyro.param("s", 0.1, constraint=positive))
    )
    means = numpyro.param("means", jnp.zeros(batch.size))
    scales = numpyro.param("scales", jnp.ones(batch.size), constraint=positive)
    with numpyro.plate("documents", batch.size):
        numpyro.sample("level", dist.Normal(means, scales))


@pytest.mark.parametrize(
    "guide",
    [
        by_hand,
        *(
            pytest.param(g, marks=pytest.mark.exhaustive)
            for g in (AutoNormal, AutoNormal(levels), lambda m: AutoNormal(m))
        ),
    ],
    ids=["function", "class", "instance", "factory"],
)
def test_a_guide_with_parameters_for_each_document_reaches_the_exact_posterior_and_answers_for_new_ones(
    guide,
):
    posterior = inference.fit(KEY, levels, DATA, guide=guide, batch_size=64)
    centre = (Y.sum() / 2) / (100 + 300)
    assert posterior.means["centre"] == pytest.approx(centre, abs=0.05)
    new = {"counts": NEW.counts, "y": np.linspace(-3, 6, 100)}
    assert np.abs(posterior.infer(new)["level"] - (new["y"] + centre) / 2).mean() < 0.12


@pytest.mark.exhaustive
def test_a_joint_autoguide_still_takes_the_whole_corpus():
    posterior = inference.fit(KEY, levels, DATA, guide=AutoDiagonalNormal)
    assert posterior.means["centre"] == pytest.approx(Y.sum() / 800, abs=0.05)
    assert posterior.infer(DATA)["level"] == pytest.approx((Y + posterior.means["centre"]) / 2, abs=1e-3)
    with pytest.raises(ValueError, match="cannot take more"):
        inference.partial_fit(KEY, posterior, DATA)


def amortised(batch, n_topics):
    topic_words = numpyro.deterministic(
        "topic_words", jax.nn.softmax(numpyro.param("topics", jnp.zeros((n_topics, batch.n_words))))
    )
    with numpyro.plate("documents", batch.size):
        logits = numpyro.sample("logits", dist.Normal(jnp.zeros(n_topics), 2.0).to_event(1))
        proportions = numpyro.deterministic("proportions", jax.nn.softmax(logits))
        numpyro.sample(
            "words", models.Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts
        )


def stax_encoder(batch):
    network = stax.serial(stax.Dense(32), stax.Softplus, stax.Dense(2 * N_TOPICS))
    shares = 10 * batch.counts.todense() / batch.counts.lengths[:, None]  # finite on padding too
    _encode(batch, numpyro.module("encoder", network, (batch.size, batch.n_words))(shares))


def flax_encoder(batch):
    from flax import linen
    from numpyro.contrib.module import flax_module

    class Encoder(linen.Module):
        @linen.compact
        def __call__(self, counts):
            return linen.Dense(2 * N_TOPICS)(
                linen.BatchNorm(use_running_average=False)(linen.softplus(linen.Dense(32)(counts)))
            )

    network = flax_module("encoder", Encoder(), input_shape=(2, N_WORDS), mutable=["batch_stats"])
    _encode(batch, network(batch.counts.todense() / 8))


def _encode(batch, outputs):
    with numpyro.plate("documents", batch.size):
        numpyro.sample(
            "logits", dist.Normal(outputs[:, :N_TOPICS], jax.nn.softplus(outputs[:, N_TOPICS:])).to_event(1)
        )


@pytest.mark.parametrize("encoder", [stax_encoder, pytest.param(flax_encoder, marks=pytest.mark.exhaustive)])
@pytest.mark.exhaustive
def test_an_encoder_is_trained_kept_and_saved(encoder, tmp_path):
    if encoder is flax_encoder:
        pytest.importorskip("flax")
    model = cotopic.LDA(N_TOPICS, model=amortised, guide=encoder, random_state=0).fit(TRUTH.counts)
    assert model.converged_ and TRUTH.worst_cosine(model.components_) > 0.97
    found = model.transform(NEW.counts)
    assert np.abs(found[:, TRUTH.order(model.components_)] - NEW.proportions).mean() < 0.06
    cotopic.save(model, tmp_path / "m.safetensors")
    loaded = cotopic.load(tmp_path / "m.safetensors", model=amortised, guide=encoder)
    assert np.array_equal(loaded.transform(NEW.counts), found)
    assert TRUTH.worst_cosine(loaded.partial_fit(NEW.counts).components_) > 0.97


@pytest.mark.exhaustive
def test_an_encoder_resumes_from_a_checkpoint_and_gives_the_same_on_a_mesh(tmp_path, killed_in):
    fit = partial(inference.fit, KEY, partial(amortised, n_topics=N_TOPICS), TRUTH.counts, guide=stax_encoder)
    fit = partial(
        fit,
        max_epochs=6,
        tol=None,
        batch_size=60,
        objective=TraceMeanField_ELBO(),
        optimizer=optax.adam(0.01),
    )
    whole = fit()
    with killed_in(3):
        fit(checkpoint=tmp_path / "c")
    assert np.array_equal(fit(checkpoint=tmp_path / "c").means["topics"], whole.means["topics"])
    shared = fit(mesh=jax.make_mesh((jax.device_count(),), ("devices",)))
    np.testing.assert_allclose(shared.means["topic_words"], whole.means["topic_words"], atol=1e-3)
    draws = whole.sample(KEY, 3, NEW.counts)
    assert draws["proportions"].shape == (3, 100, N_TOPICS) and draws["proportions"].std(0).min() > 0


def without_level(batch):
    numpyro.sample("centre", dist.Normal(numpyro.param("m", 0.0)))


def misspelt(batch):
    by_hand(batch)
    numpyro.sample("center", dist.Normal())


@pytest.mark.parametrize(
    ("guide", "message"), [(without_level, "no site 'level'"), (misspelt, "'center' is no latent site")]
)
def test_a_guide_that_does_not_match_is_refused_by_the_site(guide, message):
    with pytest.raises(ValueError, match=message):
        inference.fit(KEY, levels, DATA, guide=guide)
