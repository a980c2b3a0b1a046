"""The exact sampler, against NUTS and by simulation-based calibration."""

from functools import partial

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC, NUTS
from scipy import stats

from cotopic import inference, models
from cotopic.inference import Draws, mcmc
from tests.inference import programs
from tests.inference.programs import CONTINUOUS, STATISTICS, simulated
from tests.planted import planted

KEY = jax.random.key(0)
LDA = partial(models.lda, n_topics=4)
exhaustive = pytest.mark.exhaustive


@exhaustive
@pytest.mark.parametrize("program", CONTINUOUS)
def test_the_draws_agree_with_nuts(program):
    data, _ = simulated(program, 0)
    ours = mcmc(KEY, program, data, n_draws=4000, n_chains=4, sites=STATISTICS)
    reference = MCMC(
        NUTS(program, target_accept_prob=0.9), num_warmup=500, num_samples=3000, progress_bar=False
    )
    reference.run(KEY, models.as_batch(data))
    theirs = Draws({name: np.asarray(reference.get_samples(True)[name]) for name in STATISTICS})
    for name in STATISTICS:
        assert ours.effective_size[name].min() > 100
        errors = np.sqrt(sum(d[name].var((0, 1)) / d.effective_size[name] for d in (ours, theirs)))
        assert np.abs((ours[name].mean((0, 1)) - theirs[name].mean((0, 1))) / errors).max() < 4
        assert np.mean(ours[name].std((0, 1)) / theirs[name].std((0, 1))) == pytest.approx(1, abs=0.1)


@exhaustive
@pytest.mark.filterwarnings("ignore::cotopic.inference.ConvergenceWarning")
@pytest.mark.parametrize("program", [*CONTINUOUS, programs.unigrams])
def test_the_truths_rank_among_the_draws_is_uniform(program):
    """Simulation-based calibration (Talts et al. 2018). Every chain starts from a fit of other data."""
    start, ranks = inference.fit(KEY, program, simulated(program, 0)[0]), []
    settings = {"n_warmup": 96, "n_draws": 19, "thinning": 8, "n_chains": 1, "sites": STATISTICS}
    for number in range(1, 101):
        data, truth = simulated(program, number)
        draws = mcmc(jax.random.key(number), program, data, start=start, **settings)
        ranks.append([np.ravel((draws[name][0] < truth[name]).sum(0))[0] for name in STATISTICS])
    for of_statistic in np.transpose(ranks):
        assert stats.chisquare(np.bincount(of_statistic // 4, minlength=5)).pvalue > 0.001


@pytest.fixture(scope="module")
def fitted():
    return inference.fit(KEY, LDA, planted().counts)


def test_draws_have_chains_and_diagnostics_and_keep_the_fits_order(fitted):
    draws = mcmc(KEY, LDA, planted().counts, n_warmup=50, n_draws=50, thinning=3, n_chains=2, start=fitted)
    assert {name: rows.shape for name, rows in draws.items()} == {
        "topic_words": (2, 50, 4, 120),
        "proportions": (2, 50, 600, 4),
    }
    assert np.abs(draws["topic_words"].mean(1) - fitted.means["topic_words"]).max() < 0.005
    assert not np.allclose(*draws["topic_words"][:, -1])
    assert np.median(draws.r_hat["proportions"]) < 1.05 and "median R-hat" in str(draws)


def test_the_diagnostics_are_those_of_arviz():
    rng = np.random.default_rng(0)
    draws = Draws(
        topic_words=rng.normal(size=(4, 300, 1, 30)) + rng.normal(size=(4, 30, 1, 30)).repeat(10, 1)
    )
    arviz = pytest.importorskip("arviz")
    for ours, theirs in (draws.r_hat, arviz.rhat), (draws.effective_size, arviz.ess):
        expected = [float(theirs(draws["topic_words"][..., 0, word])) for word in range(30)]
        assert np.median(ours["topic_words"][0, :30] / expected) == pytest.approx(1, abs=0.1)


def test_chains_that_disagree_have_a_high_r_hat_and_sticky_ones_few_effective_draws():
    noise = np.random.default_rng(0).normal(size=(4, 1000))
    draws = Draws(sound=noise, apart=noise + np.arange(4)[:, None], sticky=np.repeat(noise, 5, axis=1))
    assert draws.r_hat["sound"] < 1.01 and draws.r_hat["apart"] > 1.3
    assert draws.effective_size["sound"] == pytest.approx(4000, rel=0.15)
    assert draws.effective_size["sticky"] == pytest.approx(4000, rel=0.15)


@pytest.mark.parametrize(
    ("scale", "settings", "message"),
    [
        (0.5, {}, "'counts' has counts that are not whole"),
        (1, {"sites": "topics"}, "sites names 'topics'.*topic_words"),
        (1, {"n_draws": 10**6}, "over the limit"),
        (1, {"n_chains": 0}, "n_chains"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_any_fit(scale, settings, message):
    with pytest.raises(ValueError, match=message):
        mcmc(KEY, LDA, scale * planted().counts, **settings)
