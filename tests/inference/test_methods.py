"""`method=`, and the plan that a fit prints."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.autoguide import AutoNormal

import cotopic
from cotopic import inference, models
from cotopic.inference._kernels import Kernel
from cotopic.inference._survey import survey
from examples.own_method import Mode
from tests.inference import programs
from tests.planted import planted

KEY, TRUTH = jax.random.key(0), planted()
LDA = partial(models.lda, n_topics=4)
OTHERS = inference.NaturalGradient, inference.Sampler, partial(inference.Guided, guide=AutoNormal)


@pytest.mark.parametrize("method", [Mode, *(pytest.param(m, marks=pytest.mark.exhaustive) for m in OTHERS)])
def test_any_method_fits_infers_draws_and_is_saved(method, tmp_path):
    posterior = inference.fit(KEY, LDA, TRUTH.counts, method=method)
    assert posterior.converged and posterior.n_sweeps == 0
    assert TRUTH.worst_cosine(posterior.means["topic_words"]) > 0.97
    cotopic.save(posterior, tmp_path / "fit")
    parts = (
        {"guide": AutoNormal} | {"method": method.func} if isinstance(method, partial) else {"method": method}
    )
    loaded = cotopic.load(tmp_path / "fit", **{} if method is inference.NaturalGradient else parts)
    proportions = loaded.infer(TRUTH.counts)["proportions"][:, TRUTH.order(loaded.means["topic_words"])]
    assert np.abs(proportions - TRUTH.proportions).mean() < 0.06
    assert np.abs(loaded.sample(KEY, 20)["topic_words"].mean(0) - loaded.means["topic_words"]).max() < 0.01
    assert loaded.plan == posterior.plan


def test_a_method_takes_no_other_settings():
    with pytest.raises(ValueError, match="its own settings"):
        inference.fit(KEY, LDA, TRUTH.counts, method=Mode, guide="mean-field")


def kernels_of(program, data, **settings):
    batch = models.as_batch(data)
    return inference.Sampler(survey(program, batch), **settings).prepared(batch).kernels.of


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (programs.concentration, {"scalar": Kernel.NUTS, "proportions": Kernel.COLLAPSED}),
        (programs.authors, {"logits": Kernel.HAMILTONIAN, "topic_words": Kernel.COLLAPSED}),
        (programs.supervised, {"proportions": Kernel.PROPOSED}),
        (programs.poisson, {"rates": Kernel.GIBBS, "amounts": Kernel.GIBBS}),
        (programs.unigrams, {"topic": Kernel.ENUMERATED, "sizes": Kernel.GIBBS}),
    ],
)
def test_each_site_gets_the_kernel_that_its_terms_allow(program, expected):
    data = {"counts": np.eye(programs.WORDS)[:6] * 3}
    data |= {programs.authors: {"author": np.arange(6)}, programs.supervised: {"y": np.ones(6)}}.get(
        program, {}
    )
    assert kernels_of(program, data).items() >= expected.items()


def test_one_censored_row_makes_a_rate_not_conjugate():
    def model(batch):
        rate = numpyro.sample("rate", dist.Gamma(1.0, 1.0))
        with numpyro.plate("documents", batch.size):
            numpyro.sample("wait", dist.Exponential(rate), obs=batch["wait"])
            numpyro.factor("ended", jnp.where(batch["wait"] > 5, jnp.log1p(-jnp.exp(-rate)), 0))

    waits = np.ones(8)
    assert kernels_of(model, {"counts": np.eye(8), "wait": waits})["rate"] == Kernel.GIBBS
    assert kernels_of(model, {"counts": np.eye(8), "wait": np.append(waits[1:], 6)})["rate"] == Kernel.NUTS


def test_infer_overrides_the_plan_which_says_so():
    def model(batch, update):
        rate = numpyro.sample("rate", dist.Gamma(201.0, 2.0), infer={"update": update})
        with numpyro.plate("documents", batch.size):
            numpyro.sample("length", dist.Poisson(rate), obs=batch.counts.lengths)

    posterior = inference.fit(KEY, partial(model, update="point"), TRUTH.counts, max_epochs=100, tol=None)
    assert posterior.means["rate"] == pytest.approx((200 + 80 * 600) / 602, rel=0.01)
    assert "rate" not in posterior.deviations
    assert str(posterior.plan).splitlines()[:2] == [
        "site    steps            why",
        "rate    gradient ascent  its `infer` says so",
    ]
    with pytest.raises(ValueError, match="'rate' asks for the update 'newton'"):
        inference.fit(KEY, partial(model, update="newton"), TRUTH.counts)
