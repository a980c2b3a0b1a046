"""Likelihoods that are more than a mixture of the topics."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import sparse, special

from cotopic import LDA, inference, models
from cotopic.inference._predictive import next_token
from cotopic.inference._program import run
from cotopic.inference._survey import survey
from cotopic.models import Words

KEY, RNG = jax.random.key(0), np.random.default_rng(0)
TOPICS, BACKGROUND = RNG.dirichlet(np.full(120, 0.05), 4), RNG.dirichlet(np.ones(120))
CHANCES = 0.6 * RNG.dirichlet(np.full(4, 0.2), 600) @ TOPICS + 0.4 * BACKGROUND
COUNTS, HELD_OUT = (sparse.csr_array(RNG.multinomial(80, CHANCES)) for _ in range(2))


def program(batch, n_topics=4, likelihood=Words):
    with numpyro.plate("topics", n_topics):
        topics = numpyro.sample("topic_words", dist.Dirichlet(jnp.full(batch.n_words, 0.05)))
    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(jnp.full(n_topics, 0.2)))
        numpyro.sample("words", likelihood(proportions, topics, batch.counts.lengths), obs=batch.counts)


def with_background(batch, share_of=lambda: numpyro.sample("share", dist.Beta(2.0, 2.0))):
    share = share_of()
    program(batch, likelihood=lambda p, t, n: Words(p, (1 - share) * t + share * BACKGROUND, n))


def as_parameter():
    return numpyro.param("share", 0.5, constraint=dist.constraints.unit_interval)


@pytest.mark.parametrize("model", [with_background, partial(with_background, share_of=as_parameter)])
@pytest.mark.exhaustive
def test_the_topics_leave_a_background_its_planted_share(model):
    posterior = inference.fit(KEY, model, COUNTS)
    assert posterior.means["share"] == pytest.approx(0.4, abs=0.02)


def chances(words, cells):
    mixed = jnp.einsum("rt,trc->rc", words.weights[cells.documents], words.topics[:, cells.words])
    return 0.6 * mixed + 0.4 * jnp.asarray(BACKGROUND)[cells.words]


def log_prob(words, cells):
    return cells.sum_by_document(cells.values * jnp.log(chances(words, cells)))


class Inherited(Words):
    log_prob = log_prob


class Stated(Inherited):
    probabilities = chances


class Plain(dist.Distribution):
    support = Words.support
    log_prob = log_prob

    def __init__(self, weights, topics, lengths):
        self.weights, self.topics = weights, topics
        super().__init__(weights.shape[:-1], topics.shape[-1:])


@pytest.mark.exhaustive
def test_a_density_of_ones_own_is_scored_by_its_own_probabilities_or_not_at_all():
    estimator = LDA(4, model=partial(program, likelihood=Stated), max_epochs=3, tol=None).fit(COUNTS)
    posterior = estimator.posterior_
    drawn = np.random.default_rng(1).dirichlet(np.full(4, 0.2), 40_000)  # for importance sampling
    drawn = 0.6 * drawn @ estimator.components_ + 0.4 * BACKGROUND
    expected = HELD_OUT.multiply(np.log(special.softmax(COUNTS @ np.log(drawn).T, axis=1) @ drawn)).sum(1)
    errors = posterior.log_likelihood(COUNTS, HELD_OUT) - expected  # of about 300 nats each
    assert abs(errors.mean()) < 0.02 and errors.std() < 0.2
    own = estimator.perplexity(COUNTS)
    for likelihood in Inherited, Plain:  # the same density, and so the same fit
        estimator.posterior_ = replace(posterior, model=partial(program, likelihood=likelihood))
        with pytest.raises(NotImplementedError, match=r"'words'.*probabilities\(cells\)"):
            estimator.posterior_.log_likelihood(COUNTS, HELD_OUT)
    with pytest.warns(UserWarning, match="only that of proportions @ topic_words"):
        assert estimator.perplexity(COUNTS) > own


@pytest.mark.parametrize("likelihood", [Inherited, Plain])
def test_a_density_of_ones_own_is_neither_solved_nor_simulated_as_a_mixture(likelihood):
    model, batch = partial(program, likelihood=likelihood), models.as_batch(COUNTS)
    assert survey(program, batch).mixes["proportions"] == {"words"}
    assert not survey(model, batch).mixes["proportions"]
    with pytest.raises(ValueError, match=r"'words' cannot be simulated.*its own `sample`"):
        inference.check_recovery(KEY, model, COUNTS)


def test_programs_that_trace_alike_share_no_code_if_their_distributions_differ():
    first, second = (
        survey(partial(program, likelihood=kind), models.as_batch(COUNTS)) for kind in (Inherited, Stated)
    )
    assert first.fingerprint == second.fingerprint and first != second


@pytest.mark.parametrize(
    ("likelihood", "weights"),
    [
        (
            lambda shares, n: dist.DirichletMultinomial(20 * shares, n),
            lambda shares, seen: 20 * shares + seen,
        ),
        (lambda shares, n: dist.Multinomial(n, shares), lambda shares, seen: shares + 0 * seen),
        (lambda shares, n: dist.Poisson(80 * shares).to_event(1), lambda shares, seen: shares + 0 * seen),
        (
            lambda shares, n: dist.GammaPoisson(9 * shares, 0.1).to_event(1),
            lambda shares, seen: 9 * shares + seen,
        ),
    ],
)
def test_a_further_token_is_scored_given_those_already_seen(likelihood, weights):
    def model(batch):
        with numpyro.plate("documents", batch.size):
            words = likelihood(jnp.asarray(BACKGROUND), batch.counts.lengths)
            numpyro.sample("words", words, obs=batch.counts.todense())

    seen, unseen = (models.as_batch(counts[:20]) for counts in (COUNTS, HELD_OUT))
    found = next_token(survey(model, seen), run(model, seen), cells := unseen.counts)
    exact = weights(BACKGROUND, COUNTS[:20].toarray())
    exact /= exact.sum(1, keepdims=True)
    np.testing.assert_allclose(found, exact[cells.documents[:, None], cells.words], rtol=2e-3)
