"""The default fit where variational updates alone are biased, against planted truths and closed forms."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import deterministic, param, plate, sample
from scipy import optimize, sparse, special, stats

from cotopic import inference, models
from cotopic.models import Words
from tests.planted import N_TOPICS, N_WORDS, Planted, planted

KEY, TOPICS = jax.random.key(0), planted().topic_words
exhaustive = pytest.mark.exhaustive
pytestmark = pytest.mark.filterwarnings("error::cotopic.inference.ConvergenceWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drawn(rng, chances, length):
    return sparse.csr_array(rng.multinomial(length, chances / chances.sum(1, keepdims=True)))


def topics():
    return sample("topic_words", dist.Dirichlet(jnp.full(N_WORDS, 0.2)).expand([N_TOPICS]).to_event(1))


def words(batch, proportions, topic_words, **groups):
    sample("words", Words(proportions, topic_words, batch.counts.lengths, **groups), obs=batch.counts)


def is_near(posterior, name, truth):
    """Whether the truth is within three and a half deviations, and those are a small part of it."""
    mean, deviation = posterior.means[name], posterior.deviations[name]
    return abs(mean - truth) < 3.5 * deviation < truth / 2


def test_the_prior_and_the_topics_intervals_are_right_where_topics_share_their_words(rng):
    overlapping = rng.dirichlet(np.ones(N_WORDS), N_TOPICS)
    counts = drawn(rng, rng.dirichlet(np.full(N_TOPICS, 0.1), 600) @ overlapping, 80)
    posterior = inference.fit(KEY, partial(models.lda, n_topics=N_TOPICS, topic_word_prior=1.0), counts)
    assert posterior.means["doc_topic_prior"].mean() == pytest.approx(0.1, rel=0.2)
    order = Planted(counts, None, overlapping).order(posterior.means["topic_words"])
    low, high = np.quantile(posterior.sample(KEY, 400)["topic_words"][:, order], [0.05, 0.95], axis=0)
    assert 0.85 < np.mean((low < overlapping) & (overlapping < high)) < 0.95


def intercepts(batch, is_centred):
    scale = sample("scale", dist.HalfNormal(1.0))
    effects = sample("effects", dist.Normal(0.0, scale if is_centred else 1.0).expand([200]).to_event())
    with plate("documents", batch.size):
        means = (1 if is_centred else scale) * effects[batch["author"]]
        sample("y", dist.Normal(means, 1.0), obs=batch["y"])


@pytest.mark.parametrize("is_centred", [False, pytest.param(True, marks=exhaustive)])
def test_a_hierarchical_scale_has_its_exact_posterior_in_either_spelling(rng, is_centred):
    author, grid = np.arange(600) % 200, np.linspace(0.01, 2, 400)
    y = rng.normal(0.7 * rng.normal(size=200)[author])
    logs = stats.norm.logpdf(y.reshape(3, 200).mean(0), 0, np.sqrt(grid[:, None] ** 2 + 1 / 3)).sum(1)
    exact = special.softmax(logs - grid**2 / 2)
    mean, deviation = exact @ grid, np.sqrt(exact @ grid**2 - (exact @ grid) ** 2)
    data = {"counts": planted().counts, "author": author, "y": y}
    posterior = inference.fit(KEY, partial(intercepts, is_centred=is_centred), data)
    assert posterior.means["scale"] == pytest.approx(mean, abs=0.3 * deviation)
    assert posterior.deviations["scale"] == pytest.approx(deviation, rel=0.2)


def concentrated(batch, spelling):
    def priors(concentration):
        return jnp.full(N_WORDS, 0.2), jnp.full(N_TOPICS, concentration)

    of_words, of_topics = (jax.jit(priors) if spelling == "jit" else priors)(
        sample("alpha", dist.LogNormal())
    )
    topic_words = sample("topic_words", dist.Dirichlet(of_words).expand([N_TOPICS]).to_event(1))
    with plate("documents", batch.size):
        if spelling == "gammas":
            gammas = sample("gammas", dist.Gamma(of_topics, 1.0).to_event(1))
            words(batch, gammas / gammas.sum(1, keepdims=True), topic_words)
        else:
            words(batch, sample("proportions", dist.Dirichlet(of_topics)), topic_words)


@exhaustive
def test_a_learned_covariance_keeps_its_short_axes(rng):
    axes, deviations = np.linalg.qr(rng.normal(size=(3, 3)))[0], np.array([0.02, 0.3, 5.0])
    vectors = rng.normal(size=(600, 3)) * deviations @ axes

    def program(batch):
        models.lda(batch, N_TOPICS, 0.3)
        factor = param("factor", jnp.eye(3), constraint=dist.constraints.lower_cholesky)
        with plate("documents", batch.size):
            sample("vectors", dist.MultivariateNormal(jnp.zeros(3), scale_tril=factor), obs=batch["vectors"])

    counts = drawn(rng, rng.dirichlet(np.full(N_TOPICS, 0.3), 600) @ TOPICS, 30)
    factor = inference.fit(KEY, program, {"counts": counts, "vectors": vectors}).means["factor"]
    found = np.linalg.norm(axes @ factor, axis=1)
    assert found == pytest.approx(np.sqrt(np.mean((vectors @ axes.T) ** 2, 0)), rel=0.05)


@exhaustive
def test_a_dirichlet_normalised_gammas_and_a_jitted_helper_give_one_answer():
    counts = planted(prior=0.2, length=20).counts
    first, *others = (
        inference.fit(KEY, partial(concentrated, spelling=each), counts)
        for each in ("plain", "gammas", "jit")
    )
    assert is_near(first, "alpha", 0.2)
    for other in others:
        assert other.means["alpha"] == pytest.approx(
            first.means["alpha"], abs=float(first.deviations["alpha"]) / 2
        )
        assert other.deviations["alpha"] == pytest.approx(first.deviations["alpha"], rel=0.25)


@exhaustive
def test_a_second_dirichlet_layer_over_each_documents_topics(rng):
    def model(batch):
        topic_words, alpha = topics(), sample("alpha", dist.LogNormal())
        with plate("documents", batch.size):
            upper = sample("upper", dist.Dirichlet(jnp.ones(2)))
            lower = sample("lower", dist.Dirichlet(jnp.full(N_TOPICS, alpha)).expand([2]).to_event(1))
            words(batch, jnp.einsum("ds,dst->dt", upper, lower), topic_words)

    upper, lower = rng.dirichlet(np.ones(2), 600), rng.dirichlet(np.full(N_TOPICS, 0.15), (600, 2))
    posterior = inference.fit(KEY, model, drawn(rng, np.einsum("ds,dst->dt", upper, lower) @ TOPICS, 60))
    assert is_near(posterior, "alpha", 0.15)


@exhaustive
def test_a_second_dirichlet_layer_over_each_documents_words(rng):
    """Bursty topics (Doyle and Elkan 2009): each document has its own version of each."""

    def model(batch):
        topic_words, weight = topics(), sample("weight", dist.LogNormal(3.0, 1.5))
        with plate("documents", batch.size):
            own = sample("own", dist.Dirichlet(weight * topic_words).to_event(1))
            proportions = sample("proportions", dist.Dirichlet(jnp.full(N_TOPICS, 0.3)))
            words(batch, proportions, own, groups=jnp.arange(batch.size))

    own = rng.gamma(30 * TOPICS, size=(400, *TOPICS.shape))
    chances = np.einsum("dt,dtw->dw", planted(400).proportions, own / own.sum(2, keepdims=True))
    posterior = inference.fit(KEY, model, drawn(rng, chances, 80))
    assert is_near(posterior, "weight", 30) and planted().worst_cosine(posterior.means["topic_words"]) > 0.95


@exhaustive
def test_a_dirichlet_whose_prior_is_another_of_the_same_document(rng):
    def model(batch):
        topic_words, weight = topics(), sample("weight", dist.LogNormal(1.0, 1.0))
        with plate("documents", batch.size):
            gist = sample("gist", dist.Dirichlet(jnp.full(N_TOPICS, 0.5)))
            for name in "counts", "reply":
                own = sample(f"{name}/proportions", dist.Dirichlet(weight * gist + 1e-6))
                sample(f"{name}/words", Words(own, topic_words, batch[name].lengths), obs=batch[name])

    gist = rng.dirichlet(np.full(N_TOPICS, 0.5), 600)
    data = {name: drawn(rng, rng.gamma(5 * gist) @ TOPICS, 40) for name in ("counts", "reply")}
    assert is_near(inference.fit(KEY, model, data), "weight", 5)


@exhaustive
def test_a_laplace_prior_and_a_raw_year_draw_no_warning(rng):
    def model(batch):
        weights = sample("weights", dist.Laplace(0.0, jnp.array([30.0, 1.0, 1.0])).to_event())
        with plate("documents", batch.size):
            sample("y", dist.Normal(batch["x"] @ weights, 1.0), obs=batch["y"])

    x = np.column_stack([np.ones(600), rng.integers(1950, 2020, 600), rng.normal(size=600)])
    y = rng.normal(0.01 * (x[:, 1] - 1985))
    posterior = inference.fit(KEY, model, {"counts": planted().counts, "x": x, "y": y})
    mean, deviations = np.linalg.lstsq(x, y)[0], np.sqrt(np.linalg.inv(x.T @ x).diagonal())
    assert np.all(np.abs(posterior.means["weights"] - mean) < deviations / 2)
    np.testing.assert_allclose(posterior.deviations["weights"], deviations, rtol=0.25)


@exhaustive
def test_a_site_that_the_sampler_cannot_settle_is_named():
    """The prior is all but flat, and so is the likelihood, so the site walks away for ever."""

    def model(batch):
        sample("runaway", dist.ImproperUniform(dist.constraints.real, (), (3,)))
        deterministic("unused", models.lda(batch, N_TOPICS).sum())

    with pytest.warns(inference.ConvergenceWarning, match="'runaway' after 1,024 sweeps.*Raise max_sweeps"):
        assert not inference.fit(KEY, model, planted().counts, max_sweeps=1024).converged


@exhaustive
@pytest.mark.parametrize(("n_topics", "n_words", "spread"), [(4, 150, 1.0), (20, 1000, 0.5)])
def test_a_large_corpus_loses_the_variational_bias_too(rng, n_topics, n_words, spread):
    """The topics share their words. The variational steps alone find a prior several times too large."""
    overlapping = rng.dirichlet(np.full(n_words, spread), n_topics)
    counts = drawn(rng, rng.dirichlet(np.full(n_topics, 0.1), 60_000) @ overlapping, 80)
    posterior = inference.fit(KEY, partial(models.lda, n_topics=n_topics, topic_word_prior=spread), counts)
    assert posterior.n_documents == 60_000
    assert posterior.means["doc_topic_prior"].mean() == pytest.approx(0.1, rel=0.1)

    found, deviations = posterior.means["topic_words"], posterior.deviations["topic_words"]
    order = optimize.linear_sum_assignment(np.sqrt(overlapping) @ np.sqrt(found).T, maximize=True)[1]
    is_held = np.abs(found[order] - overlapping) < stats.norm.ppf(0.95) * deviations[order]
    assert is_held.mean() == pytest.approx(0.9, abs=0.05)


@exhaustive
def test_a_large_corpus_gives_the_planted_covariance(rng):
    """The deviations of the logits run from 0.5 to 4, along axes that are at right angles."""
    planted_topics, deviations = rng.dirichlet(np.full(400, 0.05), 12), np.geomspace(0.5, 4, 11)
    axes = np.linalg.qr(np.column_stack([np.ones(12), rng.normal(size=(12, 11))]))[0][:, 1:]
    logits = deviations * rng.normal(size=(100_000, 11)) @ axes.T
    counts = drawn(rng, special.softmax(logits, 1) @ planted_topics, 60)
    covariance = inference.fit(KEY, partial(models.ctm, n_topics=12), counts).means["covariance"]
    np.testing.assert_allclose(np.sqrt(np.linalg.eigvalsh(covariance)[-5:]), deviations[-5:], rtol=0.05)


@exhaustive
@pytest.mark.parametrize("scale", [0.3, 1000])
def test_counts_that_are_not_whole_or_are_huge_give_the_planted_topics(scale):
    posterior = inference.fit(KEY, partial(models.lda, n_topics=N_TOPICS), scale * planted().counts)
    assert posterior.n_sweeps and planted().worst_cosine(posterior.means["topic_words"]) > 0.99


@exhaustive
def test_a_program_with_no_shared_site_is_fitted_and_sampled():
    def known_topics(batch):
        with plate("documents", batch.size):
            words(batch, sample("proportions", dist.Dirichlet(jnp.full(N_TOPICS, 0.3))), jnp.array(TOPICS))

    draws = inference.mcmc(KEY, known_topics, planted().counts, n_draws=200, n_chains=2)["proportions"]
    low, high = np.quantile(draws, [0.05, 0.95], axis=(0, 1))
    assert np.mean((low < planted().proportions) & (planted().proportions < high)) == pytest.approx(
        0.9, abs=0.025
    )
