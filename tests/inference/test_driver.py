from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.autoguide import AutoNormal
from scipy import sparse

from cotopic import inference, models
from cotopic.inference import _driver
from cotopic.runtime import _checkpoint
from tests.planted import N_TOPICS, planted

KEY = jax.random.key(0)
LDA = partial(models.lda, n_topics=N_TOPICS)
TRUTH = planted()


@pytest.fixture(scope="module")
def posterior():
    return inference.fit(KEY, LDA, TRUTH.counts)


def test_neither_more_fits_nor_other_sizes_of_corpus_compile_or_keep_anything(posterior):
    traces = []

    def model(batch, n_topics):
        models.lda(batch, n_topics)
        traces.append(batch.size)

    def fit(size):
        counts = planted(size, seed=size).counts
        inference.fit(KEY, partial(model, n_topics=N_TOPICS), counts, max_epochs=2, tol=None).infer(counts)

    fit(500)
    first, arrays = len(traces), len(jax.live_arrays())
    for size in range(100, 1100, 20):
        fit(size)
    assert len(traces) == first
    assert len(jax.live_arrays()) <= arrays


def test_a_document_gets_the_same_proportions_alone_and_beside_any_others(posterior):
    long = sparse.csr_array(np.random.default_rng(0).multinomial(100_000, TRUTH.topic_words[:1]))
    counts = sparse.vstack([sparse.eye_array(1, long.shape[1]), long, TRUTH.counts], format="csr")
    together = posterior.infer(counts)["proportions"]
    for row in (0, 1, 2, 601):
        assert posterior.infer(counts[[row]])["proportions"][0] == pytest.approx(together[row], abs=1e-5)
    assert together[1, TRUTH.order(posterior.means["topic_words"])[0]] > 0.97


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(inference.ConvergenceWarning, match="after 2 epochs"):
        posterior = inference.fit(KEY, LDA, TRUTH.counts, max_epochs=2)
    assert (posterior.converged, len(posterior.history)) == (False, 2)


def test_the_progress_bar_shows_only_on_request(capsys):
    inference.fit(KEY, LDA, TRUTH.counts, max_epochs=2, tol=None)
    assert capsys.readouterr() == ("", "")
    inference.fit(KEY, LDA, TRUTH.counts, max_epochs=2, tol=None, verbose=True)
    assert "epoch 2" in capsys.readouterr().err


def test_a_stream_of_new_documents_reaches_the_topics_and_the_certainty_of_one_fit():
    parts = [planted(200, seed=seed).counts for seed in range(20)]
    first = streamed = inference.fit(KEY, LDA, parts[0], max_epochs=1, tol=None)
    before = first._state.counts["topic_words"].copy()
    for part in parts[1:]:
        streamed = inference.partial_fit(KEY, streamed, part)
    whole = inference.fit(KEY, LDA, sparse.vstack(parts))
    assert TRUTH.worst_cosine(streamed.means["topic_words"]) > 0.99
    assert streamed.deviations["topic_words"].sum() == pytest.approx(
        whole.deviations["topic_words"].sum(), rel=0.1
    )
    assert np.array_equal(first._state.counts["topic_words"], before)


@pytest.fixture
def killed(tmp_path, monkeypatch):
    """The checkpoint of a fit that died in its eighth epoch."""
    epoch, path = _driver.Driver.stage, tmp_path / "fit.checkpoint"

    def dying(driver, run, *more):
        if len(run.history) == 7:
            raise KeyboardInterrupt
        return epoch(driver, run, *more)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_checkpoint, "_EVERY", 0)
        patch.setattr(_driver.Driver, "stage", dying)
        inference.fit(KEY, LDA, TRUTH.counts, checkpoint=path)
    return path


def test_a_killed_fit_resumes_to_the_same_result(posterior, killed, monkeypatch):
    epoch, ran = _driver.Driver.stage, []
    monkeypatch.setattr(_driver.Driver, "stage", lambda *args: ran.append(1) or epoch(*args))
    resumed = inference.fit(KEY, LDA, TRUTH.counts, checkpoint=killed)
    assert len(ran) == len(posterior.history) - 7
    assert np.array_equal(resumed.history, posterior.history)
    assert np.array_equal(resumed.means["topic_words"], posterior.means["topic_words"])
    assert not killed.exists()


def test_the_checkpoint_of_another_fit_or_a_cut_one_is_refused(killed):
    for key, counts, tol in [
        (jax.random.key(1), TRUTH.counts, 0.01),
        (KEY, TRUTH.counts[::-1], 0.01),
        (KEY, TRUTH.counts, 0.5),
    ]:
        with pytest.raises(ValueError, match=r"fit\.checkpoint is from a fit with other"):
            inference.fit(key, LDA, counts, tol=tol, checkpoint=killed)
    killed.write_bytes(killed.read_bytes()[:-10])
    with pytest.raises(ValueError, match=r"fit\.checkpoint is not a whole checkpoint"):
        inference.fit(KEY, LDA, TRUTH.counts, checkpoint=killed)


def outside_the_plate(batch):
    numpyro.factor("sparsity", (LDA(batch) ** 2).sum())


def column_outside_the_plate(batch):
    LDA(batch)
    numpyro.sample("length", dist.Normal().expand([batch.size]).to_event(), obs=batch.counts.lengths)


def local_parameter(batch):
    LDA(batch)
    with numpyro.plate("documents", batch.size):
        numpyro.param("offset", jnp.zeros(batch.size), event_dim=0)


def no_plate(batch):
    numpyro.sample("rate", dist.Normal(), obs=1.0)


def no_observation(batch):
    with numpyro.plate("documents", batch.size):
        numpyro.sample("level", dist.Normal())


def discrete(batch):
    proportions = LDA(batch)
    with numpyro.plate("documents", batch.size):
        numpyro.sample("choice", dist.Categorical(proportions))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (discrete, {}, "'choice' is discrete and latent.*sum it out"),
        (outside_the_plate, {}, "'sparsity' depends on the batch's documents: move it inside"),
        (column_outside_the_plate, {}, "'length' depends on the batch's documents"),
        (local_parameter, {}, "'offset' is inside the plate"),
        (no_plate, {}, "needs `numpyro.plate"),
        (no_observation, {}, "observes nothing"),
        (LDA, {"guide": "gibbs"}, "guide must be one of"),
        (LDA, {"guide": AutoNormal(LDA)}, "guide=AutoNormal"),
        (LDA, {"objective": inference.PredictionWeighted("rating")}, "'rating' is to be predicted"),
        (LDA, {"max_epochs": 0}, "max_epochs"),
        (LDA, {"tol": -1}, "tol"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(model, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        inference.fit(KEY, model, TRUTH.counts, **settings)


def test_a_column_of_nan_stops_the_fit_with_its_cause():
    def model(batch):
        LDA(batch)
        with numpyro.plate("documents", batch.size):
            numpyro.sample("y", dist.Normal(), obs=batch["y"])

    with pytest.raises(FloatingPointError, match="column with NaN"):
        inference.fit(KEY, model, {"counts": TRUTH.counts, "y": np.full(600, np.nan)})
