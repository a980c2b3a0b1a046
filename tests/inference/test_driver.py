import gc
import threading
from functools import partial

import jax
import numpy as np
import pytest
from scipy import sparse

from cotopic import inference, models
from cotopic.inference import _driver
from tests.planted import N_TOPICS, planted

KEY = jax.random.key(0)
LDA = partial(models.lda, n_topics=N_TOPICS)
TRUTH = planted()


@pytest.fixture(scope="module")
def posterior():
    return inference.fit(KEY, LDA, TRUTH.counts)


def test_neither_more_fits_nor_other_sizes_of_corpus_compile_or_keep_anything(posterior, caplog):
    def fit(size):
        counts = planted(size, seed=size).counts
        inference.fit(KEY, lambda batch: LDA(batch), counts, max_epochs=2, tol=None).infer(counts)

    fit(500)
    gc.collect()
    arrays = len(jax.live_arrays())
    with jax.log_compiles():
        for size in range(300, 1100, 200):  # A batch's rows follow the mean length, which fewer would shift.
            fit(size)
    assert not [record for record in caplog.records if record.message.startswith("Compiling")]
    gc.collect()
    assert len(jax.live_arrays()) <= arrays


def test_a_first_fit_compiles_each_function_once_and_in_the_background(caplog):
    with caplog.at_level("DEBUG", "jax._src.dispatch"):  # `jax.log_compiles` holds for one thread only.
        inference.fit(KEY, partial(models.lda, n_topics=7), TRUTH.counts)
    records = [record for record in caplog.records if "Finished XLA compilation" in record.message]
    for name in "init", "advance", "moments", "_over_chunk", "_start", "_sweeps", "_draw_at":
        [thread] = [record.thread for record in records if f"jit({name})" in record.message]
        assert thread != threading.get_ident()


def test_a_document_gets_the_same_proportions_alone_and_beside_any_others(posterior):
    long = sparse.csr_array(np.random.default_rng(0).multinomial(100_000, TRUTH.topic_words[:1]))
    counts = sparse.vstack([sparse.eye_array(1, long.shape[1]), long, TRUTH.counts], format="csr")
    together = posterior.infer(counts)["proportions"]
    for row in (0, 1, 2, 601):
        assert posterior.infer(counts[[row]])["proportions"][0] == pytest.approx(together[row], abs=1e-5)
    assert together[1, TRUTH.order(posterior.means["topic_words"])[0]] > 0.97


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(inference.ConvergenceWarning, match="after 2 epochs") as caught:
        posterior = inference.fit(KEY, LDA, TRUTH.counts, max_epochs=2)
    assert (posterior.converged, len(posterior.history), caught[0].filename) == (False, 2, __file__)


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
    whole = inference.fit(KEY, LDA, sparse.vstack(parts), max_epochs=10, tol=None)
    assert TRUTH.worst_cosine(streamed.means["topic_words"]) > 0.99
    assert streamed.deviations["topic_words"].sum() == pytest.approx(
        whole.deviations["topic_words"].sum(), rel=0.1
    )
    assert np.array_equal(first._state.counts["topic_words"], before)


@pytest.fixture
def killed(tmp_path, killed_in):
    """The checkpoint of a fit that died in its eighth epoch."""
    with killed_in(7):
        inference.fit(KEY, LDA, TRUTH.counts, checkpoint=tmp_path / "fit.checkpoint")
    return tmp_path / "fit.checkpoint"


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
