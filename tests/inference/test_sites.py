"""Each kind of site, against its closed form or a planted truth."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import Predictive
from scipy import sparse, special, stats

from cotopic import inference, models
from cotopic.inference._recovery import SiteRecovery
from cotopic.models import Words
from tests.planted import Planted, cosines, planted

KEY = jax.random.key(0)
TRUTH = planted(n_words=1200)
COUNTS, TOPICS = TRUTH.counts, TRUTH.topic_words
exhaustive = pytest.mark.exhaustive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drawn(chances, length=60):
    return sparse.csr_array(
        np.random.default_rng(1).multinomial(length, chances / chances.sum(1, keepdims=True))
    )


def topics(batch, n=4):
    with numpyro.plate("topics", n):
        return numpyro.sample("topic_words", dist.Dirichlet(jnp.full(batch.n_words, 0.2)))


@pytest.mark.exhaustive
def test_beta_and_gamma_sites_get_their_exact_posteriors_shared_or_not(rng):
    def model(batch):
        rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
        coin = numpyro.sample("coin", dist.Beta(2.0, 3.0))
        with numpyro.plate("documents", batch.size):
            numpyro.sample("length", dist.Poisson(rate), obs=batch.counts.lengths)
            numpyro.sample("heads", dist.Binomial(5, coin), obs=batch["k"])
            numpyro.sample(
                "own heads", dist.Binomial(5, numpyro.sample("own coin", dist.Beta(2.0, 3.0))), obs=batch["k"]
            )
            numpyro.sample(
                "calls", dist.Poisson(4 * numpyro.sample("own rate", dist.Gamma(0.5, 2.0))), obs=batch["k"]
            )

    k = rng.binomial(5, 0.3, 600)
    posterior = inference.fit(KEY, model, data := {"counts": COUNTS, "k": k})
    for name, exact in {
        "rate": stats.gamma(2 + 80 * 600, scale=1 / 601),
        "coin": stats.beta(2 + k.sum(), 3 + (5 - k).sum()),
    }.items():
        assert posterior.means[name] == pytest.approx(exact.mean(), abs=exact.std() / 2)
        assert posterior.deviations[name] == pytest.approx(exact.std(), rel=0.05)
    assert {posterior.plan.sampler[name] for name in ("rate", "coin", "own coin", "own rate")} == {"Gibbs"}
    own = posterior.infer(data)
    np.testing.assert_allclose(own["own coin"], (2 + k) / 10, atol=1e-3)
    np.testing.assert_allclose(own["own rate"], (0.5 + k) / 6, atol=1e-3)


@pytest.fixture(scope="module")
def hierarchy():
    """A regression behind a normal site for each document, whose exact posterior is normal."""

    def model(batch):
        weights = numpyro.sample("weights", dist.Normal(0.0, 2.0).expand([2]).to_event())
        with numpyro.plate("documents", batch.size):
            level = numpyro.sample("level", dist.Normal(batch["x"] @ weights, 1.0))
            numpyro.sample("y", dist.Normal(level, 2.0), obs=batch.get("y"))

    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(600), rng.normal(3, 1, 600)])
    data = {"counts": COUNTS, "x": x, "y": rng.normal(x @ [1, -0.5], np.sqrt(5))}
    covariance = np.linalg.inv(x.T @ x / 5 + np.eye(2) / 4)
    return inference.fit(KEY, model, data), data, covariance @ x.T @ data["y"] / 5, covariance


def test_small_sites_get_their_joint_posterior_with_the_documents_integrated_out(hierarchy):
    posterior, data, mean, covariance = hierarchy
    deviations = np.sqrt(np.diag(covariance))
    # The chain stops when its own error is about a fifth of a deviation.
    assert posterior.converged and np.all(np.abs(posterior.means["weights"] - mean) < 0.5 * deviations)
    np.testing.assert_allclose(posterior.deviations["weights"], deviations, rtol=0.15)
    np.testing.assert_allclose(np.cov(posterior.sample(KEY, 2000)["weights"].T), covariance, rtol=0.3)
    given_the_weights = 0.8 * data["x"] @ posterior.means["weights"] + 0.2 * data["y"]
    np.testing.assert_allclose(posterior.infer(data)["level"], given_the_weights, atol=0.03)


def test_draws_of_the_documents_feed_predictive_and_arviz(hierarchy):
    posterior, data, _, _ = hierarchy
    draws = posterior.sample(KEY, 100, data)
    assert draws["level"].var(0, ddof=1).mean() == pytest.approx(0.8, rel=0.08)
    y = Predictive(posterior.model, draws)(KEY, models.as_batch({"counts": COUNTS, "x": data["x"]}))["y"]
    assert y.shape == (100, 600) and np.var(y - draws["level"]) == pytest.approx(4, rel=0.05)
    arviz = pytest.importorskip("arviz")
    summary = arviz.summary({"weights": draws["weights"][None]}, kind="stats")
    np.testing.assert_allclose(summary["mean"].astype(float), posterior.means["weights"], atol=0.1)


@exhaustive
def test_a_discrete_site_is_summed_out_and_scores_held_out_words(rng):
    def unigrams(batch):
        topic_words, sizes = topics(batch), numpyro.sample("sizes", dist.Dirichlet(jnp.ones(4)))
        with numpyro.plate("documents", batch.size):
            chosen = jax.nn.one_hot(numpyro.sample("topic", dist.Categorical(sizes)), 4)
            numpyro.sample("words", Words(chosen, topic_words, batch.counts.lengths), obs=batch.counts)

    kinds = rng.choice(4, 600, p=[0.1, 0.2, 0.3, 0.4])
    posterior = inference.fit(KEY, unigrams, drawn(TOPICS[kinds]))
    found, sizes = posterior.means["topic_words"], posterior.means["sizes"]
    np.testing.assert_allclose(sizes[TRUTH.order(found)], (1 + np.bincount(kinds)) / 604, atol=0.01)
    exact = special.softmax((short := drawn(TOPICS[kinds], 2)) @ np.log(found).T + np.log(sizes), axis=1)
    np.testing.assert_allclose(posterior.infer(short)["topic"], exact, atol=1e-4)
    np.testing.assert_allclose(
        posterior.log_likelihood(short, COUNTS), COUNTS.multiply(np.log(exact @ found)).sum(1), rtol=1e-4
    )


@exhaustive
def test_a_spike_and_slab_weighs_each_branch_by_its_evidence(rng):
    def model(batch):
        share = numpyro.sample("share", dist.Beta(1.0, 1.0))
        with numpyro.plate("documents", batch.size):
            on = numpyro.sample("on", dist.Bernoulli(share))
            level = numpyro.sample("level", dist.Normal(0.0, 0.1 + 2.9 * on))
            numpyro.sample("y", dist.Normal(level, 1.0), obs=batch["y"])

    y = rng.normal(0, np.where(rng.random(600) < 0.3, np.sqrt(10), np.sqrt(1.01)))
    posterior = inference.fit(KEY, model, data := {"counts": COUNTS, "y": y})
    grid, (on, off) = np.linspace(0.01, 0.99, 999)[:, None], stats.norm.pdf(y, 0, np.sqrt([[10], [1.01]]))
    exact = stats.rv_discrete(
        values=(np.arange(999), special.softmax(np.log(grid * on + (1 - grid) * off).sum(1)))
    )
    share = posterior.means["share"]
    deviation = exact.std() * 0.98 / 998
    # The chain's own error is about 0.15 deviations.
    assert share == pytest.approx(grid[round(exact.mean()), 0], abs=0.5 * deviation)
    assert posterior.deviations["share"] == pytest.approx(deviation, rel=0.2)
    np.testing.assert_allclose(
        posterior.infer(data)["on"], share * on / (share * on + (1 - share) * off), atol=5e-3
    )


@exhaustive
def test_a_sparse_covariate_of_any_width_reaches_the_program_whole(rng):
    def model(batch):
        models.lda(batch, 4)
        spread = numpyro.param("spread", 1.0, constraint=dist.constraints.positive)
        with numpyro.plate("documents", batch.size):
            level = numpyro.sample("level", dist.Normal(0.0, spread))
            numpyro.sample("y", dist.Normal(level + 10 * batch["tags"].lengths, 1.0), obs=batch["y"])

    y, tags = rng.normal(10, np.sqrt(5), 600), sparse.eye_array(600, 1500, format="csr")
    posterior = inference.fit(KEY, model, {"counts": COUNTS, "y": y, "tags": tags})
    assert posterior.means["spread"] == pytest.approx(np.sqrt(np.mean((y - 10) ** 2) - 1), rel=0.05)


@exhaustive
def test_labels_keywords_and_a_researchers_start_say_which_topic_goes_where(rng):
    labels = (rng.random((600, 4)).argsort(1) < 2).astype(float)
    data = {"counts": drawn((rng.gamma(1, size=labels.shape) * labels) @ TOPICS), "labels": labels}
    labelled = inference.fit(KEY, lambda batch: models.lda(batch, 4, batch["labels"]), data)
    assert cosines(TOPICS, labelled.means["topic_words"]).diagonal().min() > 0.95
    assert (labelled.infer(data)["proportions"] * (1 - labels)).max() < 1e-6

    keywords = np.argsort(TOPICS.sum(0) - 2 * TOPICS)[:, :3]
    prior = 0.01 + np.eye(1200)[keywords].sum(1)
    for fit in (
        inference.fit(KEY, partial(models.lda, n_topics=4, topic_word_prior=prior), COUNTS),
        inference.fit(
            KEY, partial(models.lda, n_topics=4), COUNTS, init={"topic_words": np.eye(1200)[keywords].sum(1)}
        ),
    ):
        assert cosines(TOPICS, fit.means["topic_words"]).diagonal().min() > 0.95


@exhaustive
def test_poisson_counts_of_topics_on_the_simplex():
    def gamma_poisson(batch):
        topic_words = topics(batch)
        with numpyro.plate("documents", batch.size):
            amounts = numpyro.sample("amounts", dist.Gamma(0.3, 0.015).expand([4]).to_event())
            numpyro.sample("words", models.PoissonWords(amounts, topic_words), obs=batch.counts)

    posterior = inference.fit(KEY, gamma_poisson, COUNTS)
    assert TRUTH.worst_cosine(posterior.means["topic_words"]) > 0.95
    tokens = posterior._state.counts["topic_words"].sum()
    assert tokens == pytest.approx(COUNTS.sum(), rel=0.1)


def normalised(batch):
    topic_words = topics(batch)
    with numpyro.plate("documents", batch.size):
        logs = jnp.log(numpyro.sample("proportions", dist.Dirichlet(jnp.full(4, 0.3))))
        words = Words(
            jax.nn.softmax(logs), topic_words / topic_words.sum(1, keepdims=True), batch.counts.lengths
        )
        numpyro.sample("words", words, obs=batch.counts)


def dense(batch):
    topic_words = topics(batch)
    with numpyro.plate("documents", batch.size):
        chances = numpyro.sample("proportions", dist.Dirichlet(jnp.full(4, 0.3))) @ topic_words
        words = dist.Multinomial(batch.counts.lengths, chances, total_count_max=80)
        numpyro.sample("words", words, obs=batch.counts.todense())


@pytest.mark.parametrize("model", [normalised, dense])
@exhaustive
def test_another_spelling_of_lda_gives_its_fit(model):
    plain = inference.fit(
        KEY, partial(models.lda, n_topics=4, doc_topic_prior=0.3, topic_word_prior=0.2), COUNTS
    )
    other = inference.fit(KEY, model, COUNTS)
    assert cosines(plain.means["topic_words"], other.means["topic_words"]).diagonal().min() > 0.999
    assert other.deviations["topic_words"].sum() == pytest.approx(
        plain.deviations["topic_words"].sum(), rel=0.05
    )
    assert np.abs(other.infer(COUNTS)["proportions"] - plain.infer(COUNTS)["proportions"]).mean() < 0.01


@exhaustive
def test_topics_for_each_group_and_topics_that_are_a_softmax(rng):
    side = np.arange(600) % 2
    truth = np.stack([TOPICS, TOPICS * np.exp(rng.normal(0, 0.7, 1200))])
    counts = drawn(
        np.einsum("dt,dtw->dw", TRUTH.proportions, (truth / truth.sum(2, keepdims=True))[side]), 200
    )

    def model(batch):
        logits = numpyro.sample("logits", dist.Normal(0.0, 3.0).expand([4, batch.n_words]).to_event())
        shifts = numpyro.sample("shifts", dist.Normal(0.0, 0.5).expand([2, 1, batch.n_words]).to_event())
        by_side = numpyro.deterministic("by side", jax.nn.softmax(logits + shifts))
        with numpyro.plate("documents", batch.size):
            proportions = numpyro.sample("proportions", dist.Dirichlet(jnp.full(4, 0.3)))
            numpyro.sample(
                "words",
                Words(proportions, by_side, batch.counts.lengths, groups=batch["side"]),
                obs=batch.counts,
            )

    found = inference.fit(KEY, model, {"counts": counts, "side": side}).means["by side"]
    assert min(Planted(None, None, truth[group]).worst_cosine(found[group]) for group in (0, 1)) > 0.97


@exhaustive
def test_a_check_finds_a_sound_program_recovered_and_a_site_that_the_data_cannot_show():
    def model(batch):
        models.slda(batch, 4, doc_topic_prior=0.3, topic_word_prior=0.1)
        numpyro.sample("idle", dist.Normal().expand([20]).to_event())

    found = inference.check_recovery(KEY, model, {"counts": planted().counts, "response": np.zeros(600)}, n=2)
    verdicts = {name: site.verdict for name, site in found.sites.items()}
    assert verdicts.pop("idle") == "not recovered" and all(
        v.startswith("recovered") for v in verdicts.values()
    )
    assert found.converged and "response/weights" in str(found)


@pytest.mark.exhaustive
def test_a_check_plants_a_draw_of_a_fit_and_mends_the_order_of_its_topics(monkeypatch):
    model, counts = partial(models.lda, n_topics=4), planted().counts
    starts = []

    def fit_out_of_order(key, model, data, init):
        starts.append(init)
        return inference.fit(key, model, data, init=init if starts[1:] else type(init)(init.topics[::-1]))

    monkeypatch.setattr("cotopic.inference._recovery.fit", fit_out_of_order)
    found = inference.check_recovery(KEY, model, counts, n=1, truth=inference.fit(KEY, model, counts))
    assert len(starts) == 2 and found.sites["topic_words"].explained > 0.9


@pytest.mark.parametrize(
    ("coverage", "cases", "verdict"),
    [
        (0, 1, "unclear"),
        (1 / 3, 3, "unclear"),
        (0, 3, "wrong"),
        (0.7, 100, "overconfident"),
        (0.9, 10, "recovered"),
    ],
)
def test_a_check_neither_blames_chance_nor_passes_intervals_that_missed(coverage, cases, verdict):
    assert SiteRecovery(0.9, coverage, 100 * cases, cases).verdict.partition(":")[0] == verdict


def test_a_check_refuses_what_it_cannot_simulate():
    def model(batch):
        models.lda(batch, 4)
        with numpyro.plate("documents", batch.size):
            numpyro.factor("penalty", jnp.zeros(batch.size))

    with pytest.raises(ValueError, match="'penalty' cannot be simulated"):
        inference.check_recovery(KEY, model, COUNTS)


@exhaustive
@pytest.mark.filterwarnings("error::FutureWarning")
def test_double_precision_and_an_ambient_mesh_work():
    mesh, small = jax.make_mesh((jax.device_count(),), ("devices",)), planted()
    data = {"counts": small.counts, "response": small.proportions @ np.arange(4.0)}
    with jax.enable_x64(), jax.set_mesh(mesh):
        posterior = inference.fit(jax.random.key(0), partial(models.slda, n_topics=4), data, mesh=mesh)
        assert posterior.infer(small.counts)["proportions"].dtype == np.float64
        assert posterior.sample(jax.random.key(0), 2)["topic_words"].shape == (2, 4, 120)
    assert small.worst_cosine(posterior.means["topic_words"]) > 0.97


@exhaustive
def test_small_batches_empty_no_value_of_a_discrete_site():
    rng, shares = np.random.default_rng(2), np.linspace(1, 6, 24) / 84
    zipf = 1 / np.arange(20, 3020) / np.sum(1 / np.arange(20, 3020))
    chances = rng.dirichlet(3000 * zipf, len(shares))
    classes = rng.choice(len(shares), 8000, p=shares)
    counts = drawn(chances[classes], length=40)
    posterior = inference.fit(KEY, partial(models.mixture_of_unigrams, n_topics=24), counts, batch_size=64)
    assert np.sum(cosines(chances - zipf, posterior.means["topic_words"] - zipf).max(axis=1) > 0.6) >= 18
