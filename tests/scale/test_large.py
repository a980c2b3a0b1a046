"""What changes when a corpus is large, shown on small ones by lowering the thresholds."""

import tracemalloc
from functools import partial

import jax
import numpy as np
import pytest
from scipy import sparse

import cotopic
from cotopic import inference, mdc, models
from cotopic.corpus import _rows, _spool
from cotopic.inference import _driver, _start
from cotopic.mdc import _fit
from cotopic.models._batches import Batches
from cotopic.runtime import _checkpoint
from tests.mdc.planted import matrix
from tests.planted import N_TOPICS, planted

KEY = jax.random.key(0)
LDA = partial(models.lda, n_topics=N_TOPICS)


@pytest.fixture
def orders(monkeypatch):
    """The documents of each stage."""
    monkeypatch.setattr(_driver, "_STAGE_STEPS", 48)
    monkeypatch.setattr(_driver, "_STAGE_DOCUMENTS", 1000)
    found, chunks = [], Batches.chunks
    monkeypatch.setattr(Batches, "chunks", lambda self, *args: found.append(args[0]) or chunks(self, *args))
    return found


def test_a_large_corpus_converges_within_its_second_epoch_and_the_first_sees_every_document_once(orders):
    truth = planted(40_001)
    posterior = inference.fit(KEY, LDA, truth.counts, tol=0.05, method=inference.NaturalGradient)
    assert posterior.converged and 1 < posterior.n_epochs < 2 and len(posterior.history) > 5
    assert np.array_equal(np.sort(np.concatenate(orders)[:40_001]), np.arange(40_001))
    assert truth.worst_cosine(posterior.means["topic_words"]) > 0.99
    assert np.ptp(posterior.history[1:]) < 0.05

    first = inference.fit(KEY, LDA, truth.counts[:600], max_epochs=1, tol=None)
    orders.clear()
    more = inference.partial_fit(KEY, first, truth.counts[:15_000])
    assert len(orders) > 1 and np.array_equal(np.sort(np.concatenate(orders)), np.arange(15_000))
    assert more.n_epochs == 2


def test_a_step_has_the_same_shape_for_any_number_of_documents():
    counts = planted().counts
    assert len({Batches(counts[np.arange(n) % 600]).shape for n in (600, 6_000, 600_000)}) == 1


@pytest.mark.exhaustive
def test_a_fit_from_a_file_holds_no_copy_of_the_corpus(tmp_path, monkeypatch, orders):
    monkeypatch.setattr(_rows, "BLOCK", 2**15)
    monkeypatch.setattr(_spool, "IN_MEMORY", 2**16)
    monkeypatch.setattr(_start, "MOST_DOCUMENTS", 600)
    counts, file = planted().counts, tmp_path / "large.corpus"
    cotopic.write_corpus(cotopic.Corpus(counts[np.arange(60_000) % 600]), file)
    model = cotopic.LDA(N_TOPICS, max_epochs=1, tol=None, random_state=0)
    model.fit(counts).perplexity(counts)
    tracemalloc.start()
    corpus = cotopic.read_corpus(file)
    proportions = model.fit(corpus).transform(corpus.counts)
    model.coherence(corpus), model.topic_shares(corpus), model.perplexity(corpus)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < file.stat().st_size / 2  # A copy of the values, or of their columns, would add that much.
    np.testing.assert_allclose(proportions[-600:], model.transform(counts), atol=1e-5)


def test_mdc_refuses_a_table_of_elements_by_elements_before_any_work():
    graph = mdc.InteractionGraph({("a", "b"): sparse.eye_array(100_000)})
    both_up = mdc.schedules.bekkerman(graph, 10, directions={"b": "bottom-up"})
    with pytest.raises(ValueError, match=r"schedule\[0\] needs a table of 100,000 clusters of 'a' x 100,000"):
        mdc.fit(KEY, graph, both_up)


@pytest.mark.parametrize("preset", [mdc.schedules.annealed, mdc.schedules.bekkerman, mdc.schedules.sib])
def test_mdcs_tables_grow_in_step_with_the_elements(preset, monkeypatch):
    def largest(n_elements):
        sizes = []

        def run_step(rng, problem, labels, step, *_):
            count = step.n_clusters or 10
            before = labels.max() + 1 if step.move in ("merge", "absorb", "agglomerate") else 0
            sizes.append(len(problem.layout.weights) * max(before, count))
            return np.arange(len(labels), dtype=np.int32) % count

        monkeypatch.setattr(_fit, "run_step", run_step)
        graph = mdc.InteractionGraph({("a", "b"): sparse.eye_array(n_elements)})
        mdc.fit(KEY, graph, preset(graph, 10))
        return max(sizes)

    assert largest(64_000) <= 10 * largest(8_000)


def test_a_killed_clustering_resumes_to_the_same_result(tmp_path, monkeypatch):
    X, file, run_step, ran = matrix(inside=0.4)[0], tmp_path / "mdc.checkpoint", _fit.run_step, []
    model = cotopic.MDC(4, resamples=3, random_state=0)
    whole = {name: labels.copy() for name, labels in model.fit(X).clusters_.items()}
    levels, schedule, n_fits = model.levels_, model.schedule_, 1 + model.resamples

    def dying_once(*args):
        ran.append(args[3])
        if len(ran) == 3 * n_fits:  # the last resample of the third step
            raise KeyboardInterrupt
        return run_step(*args)

    monkeypatch.setattr(_checkpoint, "_EVERY", 0)
    monkeypatch.setattr(_fit, "run_step", dying_once)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, checkpoint=file)
    with pytest.raises(ValueError, match="from a fit with other data"):
        model.fit(X[::-1], checkpoint=file)
    model.fit(X, checkpoint=file)
    assert len(ran) == n_fits * (len(schedule) - 1) + 1 + n_fits
    assert model.schedule_ == schedule and not file.exists()
    np.testing.assert_equal((model.clusters_, model.levels_), (whole, levels))
