"""The documents' prior must not be learned before the topics, nor its spread by Laplace's approximation."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import sparse, special

from cotopic import inference, models
from cotopic.inference._documents_prior import documents_prior, documents_spread, even_prior
from cotopic.inference._survey import survey
from tests.planted import Planted

KEY = jax.random.key(1)
ZIPF = 1 / np.arange(30, 530)
WORD_PRIOR = 2500 * ZIPF / ZIPF.sum()  # so large that the topics barely differ


def worst_cosine(program, draw_proportions, **settings):
    """Of the topics' differences from their mean. It is near 0 if one topic has taken every document."""
    topics = (rng := np.random.default_rng(1)).dirichlet(WORD_PRIOR, 10)
    counts = sparse.csr_array(rng.multinomial(50, draw_proportions(rng) @ topics))
    fit = inference.fit(KEY, partial(program, n_topics=10, topic_word_prior=WORD_PRIOR), counts, **settings)
    planted, found = (each - topics.mean(axis=0) for each in (topics, fit.means["topic_words"]))
    return Planted(counts, None, planted).worst_cosine(found)


def test_topics_that_barely_differ_do_not_give_way_to_one_flat_topic():
    def proportions(rng):
        return rng.dirichlet(np.full(10, 0.1), 20_000)

    assert worst_cosine(models.lda, proportions, method=inference.NaturalGradient) > 0.8


@pytest.mark.exhaustive
@pytest.mark.parametrize(("n_topics", "concentration"), [(15, 0.1), (10, 0.3)])
def test_nor_do_topics_that_take_many_steps_to_form(n_topics, concentration):
    topics = (rng := np.random.default_rng(1)).dirichlet(WORD_PRIOR, n_topics)
    proportions = rng.dirichlet(np.full(n_topics, concentration), 40_000)
    model = partial(models.lda, n_topics=n_topics, topic_word_prior=WORD_PRIOR)
    fit = inference.fit(KEY, model, sparse.csr_array(rng.multinomial(50, proportions @ topics)))
    assert fit.means["doc_topic_prior"] == pytest.approx(concentration, rel=0.6)


@pytest.mark.exhaustive
def test_nor_do_they_under_a_learned_covariance():
    assert worst_cosine(models.ctm, lambda rng: special.softmax(3 * rng.normal(size=(20_000, 10)), 1)) > 0.7


def pachinko(batch):
    topics = numpyro.sample("topics", dist.Dirichlet(jnp.full(400, 0.05)).expand([6]).to_event(1))
    priors = numpyro.sample("priors", dist.LogNormal(-0.5, 1.5).expand([2, 6]).to_event())
    with numpyro.plate("documents", batch.size):
        upper = numpyro.sample("upper", dist.Dirichlet(jnp.full(2, 0.3)))
        lower = numpyro.sample("lower", dist.Dirichlet(priors).to_event(1))
        weights = jnp.einsum("ds,dst->dt", upper, lower)
        numpyro.sample("words", models.Words(weights, topics, batch.counts.lengths), obs=batch.counts)


@pytest.mark.exhaustive
def test_the_themes_of_pachinko_allocation_are_learned_from_topics_that_have_formed():
    """In the wrong mode, one theme is a single topic and the other has all the rest."""
    priors, n_right = np.where(np.arange(6) // 3 == np.arange(2)[:, None], 1.5, 0.1), 0
    for seed in range(20):
        topics = (rng := np.random.default_rng(seed)).dirichlet(np.full(400, 0.05), 6)
        upper, lower = rng.dirichlet([0.3, 0.3], 1500), np.stack([rng.dirichlet(row, 1500) for row in priors])
        counts = rng.multinomial(80, np.einsum("ds,sdt->dt", upper, lower) @ topics)
        fit = inference.fit(jax.random.key(seed), pachinko, counts, method=inference.NaturalGradient)
        first, second = fit.means["priors"][:, (topics @ fit.means["topics"].T).argmax(axis=1)]
        n_right += (first > second).tolist() in ([True] * 3 + [False] * 3, [False] * 3 + [True] * 3)
    assert n_right >= 16


def authors(batch):
    topics = numpyro.sample("topics", dist.Dirichlet(jnp.ones(batch.n_words)).expand([3]).to_event(1))
    among, within = (numpyro.sample(name, dist.HalfNormal()) for name in ("among", "within"))
    effects = numpyro.sample("effects", dist.Normal(0, among).expand([2, 3]).to_event(2))
    centres = numpyro.param("mean", jnp.zeros(3)) + effects[batch["author"]]
    with numpyro.plate("documents", batch.size):
        weights = jax.nn.softmax(numpyro.sample("logits", dist.Normal(centres, within).to_event(1)))
        numpyro.sample("words", models.Words(weights, topics, batch.counts.lengths), obs=batch.counts)


@pytest.mark.parametrize(
    ("model", "prior", "spread"),
    [
        (partial(models.lda, n_topics=3), {"doc_topic_prior"}, ()),
        (partial(models.lda, n_topics=3, doc_topic_prior=0.1), set(), ()),
        (partial(models.ctm, n_topics=3), {"mean", "factor"}, ("factor",)),
        (authors, {"mean", "within"}, ("within",)),
    ],
)
@pytest.mark.filterwarnings("ignore:The program never reads")
def test_the_sites_that_wait_are_read_off_the_program(model, prior, spread):
    batch = models.as_batch({"counts": np.ones((4, 5)), "author": np.arange(4) % 2})
    program = survey(model, batch)
    assert (set(documents_prior(program)), documents_spread(program, batch)) == (prior, spread)


def sticks(batch, n_topics):
    broken = numpyro.sample("sticks", dist.Beta(1.0, 1.0).expand([n_topics - 1]).to_event())
    models.lda(batch, n_topics, 2 * jnp.append(broken, 1) * jnp.append(1, jnp.cumprod(1 - broken)), 0.05)


@pytest.mark.parametrize("n_topics", [12, 300])  # At 300, the prior's own last shares are 0 in float32.
@pytest.mark.parametrize("model", [models.hdp, sticks])
def test_a_stick_breaking_prior_starts_with_even_shares(model, n_topics):
    program = survey(partial(model, n_topics=n_topics), batch := models.as_batch(np.ones((4, 5))))
    values = even_prior(program, batch, tuple(documents_prior(program)))
    shares = np.append(values["sticks"], 1) * np.append(1, np.cumprod(1 - values["sticks"]))
    assert shares.min() > 0.5 / n_topics
    assert values.get("concentration", 2) == pytest.approx(2, rel=0.1)  # The shares do not depend on it.


@pytest.mark.exhaustive
def test_a_stick_breaking_prior_finds_more_topics_than_it_expects():
    """Its own mean gives the last twenty topics a thousandth of the tokens."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(600, 0.05), 30)
    counts = sparse.csr_array(rng.multinomial(60, rng.dirichlet(np.full(30, 0.07), 3000) @ topics))
    fit = inference.fit(KEY, partial(sticks, n_topics=30), counts, method=inference.NaturalGradient)
    assert Planted(counts, None, topics).worst_cosine(fit.means["topic_words"]) > 0.9
