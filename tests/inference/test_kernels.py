"""The parts of a step, each against a closed form or SciPy."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse, special, stats

from cotopic import models
from cotopic.inference import _conjugate, _natural, _normal, _objectives, _spectral, _tracing
from cotopic.inference._conjugate import GUIDES, Conjugate, Form
from cotopic.inference._density import Density, Point, over_the_batch
from cotopic.inference._hamiltonian import Tuning, in_each_row
from cotopic.inference._secant import Move
from cotopic.inference._survey import survey
from cotopic.models._batches import Batches
from cotopic.runtime import jit
from tests.planted import Planted

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(2.0, (5, 7))
OF_DOCUMENTS, OF_TOPICS = RNG.integers(1, 9, (384, 3)), RNG.integers(1, 9, (7, 3))


def density_of(model, batch, guide):
    return Density(survey(model, batch), GUIDES[guide])


def terms(guide, scale=1):
    """Each site's term for five documents, beside rows of padding."""
    batch = Batches(COUNTS).first()
    density = density_of(
        partial(models.lda, n_topics=3, doc_topic_prior=0.5, topic_word_prior=0.2), batch, guide
    )
    counts = {"proportions": np.float32(scale * OF_DOCUMENTS), "topic_words": np.float32(scale * OF_TOPICS)}
    local, shared = jax.jit(density.terms)(Point(counts=counts), batch)
    return shared | {name: over_the_batch(term, batch) for name, term in local.items()}


def test_the_bound_holds_each_sites_divergence_from_its_prior():
    def divergence(prior, counts):
        posterior = prior + counts
        logs = special.digamma(posterior) - special.digamma(posterior.sum())
        log_prior = special.gammaln(prior * len(counts)) + np.sum((prior - 1) * logs - special.gammaln(prior))
        return -stats.dirichlet(posterior).entropy() - log_prior

    found = terms("mean-field")
    assert -found["proportions"] == pytest.approx(sum(divergence(0.5, n) for n in OF_DOCUMENTS[:5]), rel=1e-4)
    assert -found["topic_words"] == pytest.approx(sum(divergence(0.2, n) for n in OF_TOPICS.T), rel=1e-4)


def test_large_counts_get_the_evidence_of_a_dirichlet_multinomial():
    def of_one_order(n):
        orders = special.gammaln(n.sum() + 1) - special.gammaln(n + 1).sum()
        return stats.dirichlet_multinomial.logpmf(n, [0.5] * 3, n.sum()) - orders

    expected = sum(map(of_one_order, 20 * OF_DOCUMENTS[:5]))
    assert terms("collapsed", 20)["proportions"] == pytest.approx(expected, rel=1e-4)


def test_what_stands_in_for_a_dirichlet_site():
    prior, counts = np.full(3, 0.5), np.array([0.0, 1.0, 9.0])
    logs = np.log(np.random.default_rng(0).dirichlet(prior + counts, 200_000)).mean(axis=0)
    site = Conjugate(Form("dirichlet", True), prior, None, counts, None)
    np.testing.assert_allclose(_conjugate.geometric_mean(site), np.exp(logs), rtol=0.02)
    np.testing.assert_allclose(
        _conjugate.mean_without_own_token(site), np.array([0.5, 1, 8.6]) / 10.1, rtol=1e-6
    )


def test_the_evidence_for_a_gamma_sites_counts_is_a_negative_binomials():
    counts, exposure = np.arange(5.0), 3.0
    site = Conjugate(Form("gamma", True), np.full(5, 0.7), np.full(5, 2.0), counts, np.full(5, exposure))
    expected = (
        stats.nbinom.logpmf(counts, 0.7, 2 / (2 + exposure))
        + special.gammaln(counts + 1)
        - counts * np.log(exposure)
    )
    np.testing.assert_allclose(site.evidence(), expected, atol=1e-4)


def test_gammaln_and_its_derivative_are_scipys():
    x = np.geomspace(1e-20, 1e12, 3000, dtype=np.float32)
    values, slopes = jax.vmap(jax.value_and_grad(_conjugate.gammaln))(x)
    np.testing.assert_allclose(values, special.gammaln(x.astype(float)), rtol=2e-6, atol=2e-6)
    np.testing.assert_allclose(slopes, special.digamma(x.astype(float)), rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize(
    ("family", "held", "total", "counts", "rates"),
    [
        ("dirichlet", [0.2, 0.3, 0.5], lambda x: jnp.log(x) @ jnp.array([3.0, 1, 6]), [3, 1, 6], None),
        (
            "dirichlet",
            [0.2, 0.3, 0.5],
            lambda x: jnp.log(x / x.sum()) @ jnp.array([3.0, 1, 6]),
            [3, 1, 6],
            None,
        ),
        ("beta", [0.3, 0.7], lambda x: 4 * jnp.log(p := x[0] / x.sum()) + 2 * jnp.log1p(-p), [4, 2], None),
        ("gamma", [1.0, 3.0], lambda x: 8 * jnp.log(x.sum()) - x @ jnp.array([5.0, 1]), [2, 6], [5, 1]),
    ],
    ids=["plain", "divided by its sum", "beta", "a sum of gammas"],
)
def test_the_counts_of_a_conjugate_term_are_exact_however_it_is_spelled(family, held, total, counts, rates):
    @jax.jit
    def update(held):
        form = Form(family, False)
        curvature = _conjugate.curvatures(KEY, lambda sites: total(sites["x"]), {"x": held}, {"x": form})
        return _conjugate.expected(form, held, jax.grad(total)(held), curvature["x"])

    found = update(jnp.array(held))
    np.testing.assert_allclose(found[0], counts, rtol=1e-3)
    assert found[1] is None if rates is None else np.allclose(found[1], rates, rtol=1e-3)


def test_gammas_that_are_divided_by_their_sum_get_the_counts_of_a_dirichlet():
    held, counts, form = jnp.arange(1.0, 22).reshape(7, 3), np.float32(OF_TOPICS), Form("gamma", False)

    def total(x):
        return (counts * jnp.log(x / x.sum(0)) - 2 * x).sum()

    curvature = _conjugate.curvatures(KEY, lambda sites: total(sites["x"]), {"x": held}, {"x": form}, ["x"])
    found, rates = _conjugate.expected(form, held, jax.grad(total)(held), curvature["x"])
    np.testing.assert_allclose(found, counts, rtol=1e-3)
    np.testing.assert_allclose(rates, np.tile(2 + counts.sum(0) / held.sum(0), (7, 1)), rtol=1e-3)


@pytest.mark.parametrize("size", [6, pytest.param(_normal.MOST_FULL + 2, marks=pytest.mark.exhaustive)])
def test_laplace_is_exact_for_normals_and_its_covariance_is_full_where_they_are_small(size):
    root = np.eye(size) * np.geomspace(0.3, 10, size) + (size == 6) * np.tril(
        RNG.normal(size=(size, size)), -1
    )
    centres, precision = RNG.normal(0, 5, (3, size)), root @ root.T

    def energy(rows):
        return (((rows - centres) @ root) ** 2).sum(1) / 2

    found = jax.jit(lambda: _normal.laplace(KEY, energy, jnp.zeros((3, size)), jnp.ones((3, size)), 16))()
    np.testing.assert_allclose(found.mode, centres, atol=0.02)
    offsets = found.offsets(np.broadcast_to(np.eye(size)[:, None], (size, 3, size)))[:, 0]
    np.testing.assert_allclose(offsets.T @ offsets @ precision, np.eye(size), atol=0.01)


def test_hamiltonian_moves_cross_a_normal_whose_long_axis_is_a_hundred_times_its_short_one():
    axes, deviations = np.array([[1, 1], [1, -1]]) / 2**0.5, np.array([10, 0.1])

    def move(carry, inputs):
        (at, tuning), (key, is_adapting) = carry, inputs
        made = in_each_row(key, lambda at: -((at @ axes / deviations) ** 2).sum(1) / 2, at, tuning, 6)
        return (made.at, tuning.adapted(made.gradient, made.acceptance, 1e-8, is_adapting)), made.at

    at, inputs = jnp.zeros((2000, 2)), (jax.random.split(KEY, 100), np.arange(100) < 64)
    draws = np.asarray(jit(lambda: jax.lax.scan(move, (at, Tuning.first(at, 2)), inputs)[1])()) @ axes
    assert draws[-1].std(0) == pytest.approx(deviations, rel=0.06)
    assert abs(np.corrcoef(draws[-1, :, 0], draws[-9, :, 0])[0, 1]) < 0.3


def test_an_update_that_would_oscillate_is_damped_to_its_fixed_point():
    last = Move.at_rest(np.ones((1, 2)), None, 0)
    for _ in range(8):
        last = last.toward(8 - 3 * last.counts, None, 0, 1)
    np.testing.assert_allclose(last.counts, 2, atol=1e-3)


def test_a_step_averages_in_the_batch_scaled_to_the_corpus_and_rare_words_move_less():
    old = np.array([[40_000.0, 20_000], [6400, 0], [2, 0]], np.float32)
    expected = np.array([[1.0, 5], [0, 1], [0, 1]], np.float32)
    rates = np.array([[0.5], [0.1], [0.016]])
    moved = _natural._moved(old, expected, 0.5, 0.001, old)
    np.testing.assert_allclose(moved, (1 - rates) * old + rates * 1000 * expected, rtol=1e-5)


def test_hiding_words_keeps_the_expected_counts():
    runs = models.as_batch(np.ones((50, 1600))).counts
    assert _objectives.thinned(KEY, runs, 0.3).values.mean() == pytest.approx(1, abs=0.01)


def test_the_start_finds_topics_in_documents_of_a_few_words():
    rng, n_documents = np.random.default_rng(0), 12_000
    frequencies = 1 / (np.arange(1000) + 10)
    topic_words = rng.dirichlet(50 * frequencies / frequencies.sum(), 10)
    proportions = rng.dirichlet(np.full(10, 0.5), n_documents)
    truth = Planted(sparse.csr_array(rng.multinomial(5, proportions @ topic_words)), proportions, topic_words)
    assert truth.worst_cosine(_spectral.spectral_topics(rng, truth.counts.astype(np.float32), 10)) > 0.8


def test_a_scan_computes_what_its_steps_share_once():
    def total(scan, table):
        return scan(lambda carry, x: (carry + x * jnp.exp(table).sum(), carry), 0.0, jnp.arange(4.0))

    table = jnp.arange(3.0)
    np.testing.assert_allclose(total(_tracing.scan, table)[1], total(jax.lax.scan, table)[1])
    outside = jax.make_jaxpr(partial(total, _tracing.scan))(table).eqns
    assert "exp" in [equation.primitive.name for equation in outside]


def test_a_large_product_that_a_reduction_follows_is_compiled_right():
    """The start of the dynamic model on a real vocabulary, which plain `jax.jit` 0.10.2 makes NaN."""

    def topics():
        taken = jnp.tri(5, 4, -1)
        return jax.nn.softmax(jnp.tensordot(taken - taken.mean(0), jnp.zeros((4, 30, 12_428)), 1))

    np.testing.assert_allclose(jit(topics)(), 1 / 12_428, rtol=1e-4)


def test_the_device_proposes_the_topics_that_the_host_does(monkeypatch):
    counts = sparse.csr_array(
        np.float32(RNG.poisson(20 * RNG.dirichlet([0.2] * 3, 200) @ np.eye(3).repeat(9, 1)))
    )
    monkeypatch.setattr(_spectral, "_WORTH_COMPILING", 0)
    on_device, on_host = (
        _spectral.spectral_topics(np.random.default_rng(0), counts, 3, on_host=on_host)
        for on_host in (False, True)
    )
    np.testing.assert_allclose(on_device, on_host, atol=1e-3)
    assert sorted(on_device.argmax(axis=1) // 9) == [0, 1, 2]
