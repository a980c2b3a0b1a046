"""The prediction-weighted gradient, against differentiation through every update."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cotopic import inference, models
from cotopic.inference import _objectives
from cotopic.inference._conjugate import GUIDES
from cotopic.inference._density import Density, Point
from cotopic.inference._survey import survey
from tests.planted import N_TOPICS, planted


@pytest.mark.exhaustive
def test_the_implicit_gradient_is_that_of_the_unrolled_inference(monkeypatch):
    monkeypatch.setattr(_objectives, "UPDATES", 60)
    truth, weights = planted(20, prior=1.0), jnp.array([-1.0, 0.0, 0.5, 2.0])
    counts, y = truth.counts.toarray(), np.random.default_rng(0).normal(size=20)
    batch = models.as_batch({"counts": counts, "response": y})
    density = Density(
        survey(partial(models.slda, n_topics=N_TOPICS, doc_topic_prior=1.0), batch), GUIDES["collapsed"]
    )
    topic_counts = jnp.asarray(1000 * truth.topic_words)
    point = Point(
        counts={"topic_words": topic_counts.T}, free={"response/weights": weights, "response/noise": 0.0}
    )
    point = point.moved(values=density.plug_in_values(point, batch, ["topic_words"]))

    @cache
    def pull(weight):
        objective = inference.PredictionWeighted(weight=weight, dropout=0.0)
        expected = jax.jit(lambda: objective._ascent(jax.random.key(0), density, point, batch).counts)()
        return expected["topic_words"].T

    def likelihood(topic_words):
        def update(proportions, _):
            n = proportions * ((counts / (proportions @ topic_words)) @ topic_words.T)
            concentration = 1.0 + n - n / (n + 1)
            return concentration / concentration.sum(1, keepdims=True), None

        proportions, _ = jax.lax.scan(update, jnp.full((20, N_TOPICS), 0.25), length=200)
        return -0.5 * ((y - proportions @ weights) ** 2).sum()

    topic_words = (topic_counts + 0.01) / (topic_counts + 0.01).sum(1, keepdims=True)
    expected = counts.sum(1).mean() * topic_words * jax.grad(likelihood)(topic_words)
    assert np.linalg.norm(pull(1.0) - pull(0.0) - expected) < 0.002 * np.linalg.norm(expected)
    assert pull(0.0).sum(0) == pytest.approx(counts.sum(0), rel=1e-4)


@pytest.mark.parametrize("settings", [{"weight": -1}, {"weight": np.nan}, {"dropout": 1}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        inference.PredictionWeighted(**settings)
