"""The paths of a large collection, of a fit that is killed, and of an accelerator."""

import jax
import numpy as np
import pytest

import cotopic
from cotopic import ClusterLabeller
from cotopic.labelling import _answers, _embedding
from cotopic.labelling._embedding import Embedding
from cotopic.runtime import Devices, Kernel, _checkpoint, _similarity
from tests.labelling.test_labeller import kmeans, quick, spread
from tests.labelling.test_numerics import points
from tests.labelling.test_vectors import BRIEF, BRIEF_Y, LATER, LATER_Y


@pytest.fixture
def _large(monkeypatch):
    """Half of the documents are landmarks, and all are placed in three stages."""
    monkeypatch.setattr(_embedding, "MOST_LANDMARKS", 450)
    monkeypatch.setattr(_embedding, "PIECE", 300)


@pytest.mark.usefixtures("_large")
def test_a_killed_fit_goes_on_to_the_same_labels(monkeypatch, tmp_path):
    whole, place, calls = quick(18, BRIEF), Embedding._place, []
    assert np.mean(spread(whole, BRIEF_Y) == BRIEF_Y) > 0.97

    def stopping_once(*args):
        calls.append(args[2][0])
        if len(calls) == 2:
            raise KeyboardInterrupt
        place(*args)

    labeller, file = ClusterLabeller(18, clusterer=kmeans(), random_state=0), tmp_path / "checkpoint"
    with monkeypatch.context() as patch:
        patch.setattr(_checkpoint, "_EVERY", 0)
        patch.setattr(Embedding, "_place", stopping_once)
        with pytest.raises(KeyboardInterrupt):
            labeller.fit(BRIEF, checkpoint=file)
        with pytest.raises(ValueError, match="other data"):
            labeller.fit(BRIEF[1:], checkpoint=file)
        patch.delattr(_embedding, "_embed")
        spread(labeller.fit(BRIEF, checkpoint=file), BRIEF_Y)
    assert calls == [0, 300, 300, 600] and not file.exists()
    np.testing.assert_equal(labeller.confidence_, whole.confidence_)

    cotopic.save(labeller.set_params(clusterer=None), file)
    assert np.mean(cotopic.load(file).predict(LATER) == LATER_Y) > 0.97


def test_too_many_answers_are_refused_at_once(monkeypatch):
    with pytest.raises(ValueError, match="limit of 10,000"):
        ClusterLabeller(10_001).fit(None)
    labeller = quick()
    monkeypatch.setattr(_answers, "MOST_ANSWERS", 20)
    for call, size in (
        (labeller.spread, dict.fromkeys(range(21), "a")),
        (labeller.ask, 9),
        (labeller.audit, 9),
    ):
        with pytest.raises(ValueError, match="21 answers, over the limit"):
            call(size)


@pytest.mark.parametrize("width", [7, 500, 1013])
def test_the_largest_cells_are_those_of_a_full_sort(width):
    table = np.random.default_rng(0).normal(size=(200, width))
    table[0, -5:] += 9
    values, columns = _similarity._largest(5, table)
    np.testing.assert_equal((values, columns), (-np.sort(-table)[:, :5], np.argsort(-table)[:, :5]))


def test_an_accelerator_makes_the_same_tables_and_returns_only_what_is_asked_for(monkeypatch):
    some, others = (each._replace(sentences=each.vectors[:, 1:]) for each in (points(40), points(30, seed=1)))
    kernel, matrix = Kernel(0.5, 0.2, 0.3, 0.7, 3.0, 0.1), np.random.default_rng(0).normal(size=(30, 2))
    overlap = some.vectors @ others.vectors.T
    table = 0.5 * (some.features @ others.features.T).toarray() + 0.2 * some.sentences @ others.sentences.T
    table += 0.3 * overlap + 0.7 * np.exp(3 * (overlap - 1)) + 0.1

    fetched, get = [], jax.device_get
    monkeypatch.setattr(jax, "device_get", lambda parts: fetched.append(parts[0].shape) or get(parts))
    monkeypatch.setattr(_similarity, "DEVICE_CELLS", 16 * others.features.nnz)
    for are_cpus in (True, False):
        monkeypatch.setattr(Devices, "are_cpus", are_cpus)
        np.testing.assert_allclose(kernel.times(some, others, matrix), table @ matrix, atol=1e-4)
        np.testing.assert_equal(kernel.nearest(some, others, 3)[0], np.argsort(-table)[:, :3])
    assert fetched == [(16, 2)] * 3 + [(16, 3)] * 3


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_large")
def test_an_accelerator_labels_as_the_host_does(monkeypatch):
    on_host = quick(18, BRIEF)
    labels, novel = spread(on_host, BRIEF_Y), on_host.novelty(LATER)
    monkeypatch.setattr(Devices, "are_cpus", False)
    monkeypatch.setattr(_similarity, "_largest", lambda *args: pytest.fail("A search ran on the host."))
    labeller = quick(18, BRIEF)
    assert np.mean(spread(labeller, BRIEF_Y) == labels) > 0.98
    np.testing.assert_allclose(labeller.novelty(LATER), novel, atol=5e-3)
