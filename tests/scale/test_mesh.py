"""Several devices in one process: three of the CPU's, a count that divides no batch."""

import re
from functools import partial

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.autoguide import AutoNormal

import cotopic
from cotopic import inference, mdc, models
from cotopic.inference import _driver
from cotopic.mdc import _step
from cotopic.models._batches import Batches
from cotopic.runtime._devices import Devices
from tests.mdc.planted import matrix, same_partition
from tests.planted import N_TOPICS, planted

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
TRUTH = planted()
RESPONSE = TRUTH.proportions @ np.arange(N_TOPICS)
SHORT = {"max_epochs": 4, "tol": None}


@pytest.fixture(scope="module")
def mesh():
    return jax.make_mesh((3,), ("any name",), devices=jax.devices("cpu"))


def with_a_level(batch):
    proportions = models.lda(batch, N_TOPICS)
    slopes = numpyro.sample("slopes", dist.Normal().expand([N_TOPICS]).to_event())
    with numpyro.plate("documents", batch.size):
        level = numpyro.sample("level", dist.Normal((proportions * slopes).sum(-1)))
        numpyro.sample("y", dist.Normal(level), obs=batch["y"])


@pytest.mark.exhaustive
def test_a_researchers_program_gives_what_it_gives_on_one_device(mesh):
    data = {"counts": TRUTH.counts, "y": RESPONSE}
    alone, shared = (inference.fit(KEY, with_a_level, data, mesh=where, **SHORT) for where in (None, mesh))
    for name in ("topic_words", "slopes"):
        np.testing.assert_allclose(shared.means[name], alone.means[name], atol=1e-3)
    np.testing.assert_allclose(shared.history, alone.history, rtol=1e-4)


@pytest.mark.exhaustive
def test_so_do_slda_and_an_autoguide(mesh):
    counts = planted(n_words=1200).counts
    slda = cotopic.SLDARegressor(N_TOPICS, random_state=0, **SHORT)
    lda = cotopic.LDA(N_TOPICS, guide=AutoNormal, random_state=0, **SHORT)
    for model in (slda, lda):
        alone, shared = (model.fit(counts, RESPONSE, mesh=where).components_ for where in (None, mesh))
        # Steps for prediction magnify rounding errors, so the bound is what the counts' last bit changes.
        rounded = model.fit(counts * np.float32(1 + 2e-7), RESPONSE).components_
        assert np.abs(shared - alone).mean() < 5 * np.abs(rounded - alone).mean() < 2e-5


@pytest.mark.exhaustive
def test_each_device_does_its_part_of_the_work_and_no_batch_is_gathered(mesh, monkeypatch):
    counts, programs, compiled = planted(n_words=1200).counts, {}, _driver.compiled

    def recorded(function, method, **options):
        step = compiled(function, method, **options)

        def advance(*inputs):
            if (count := getattr(options["out_shardings"], "num_devices", 1)) not in programs:
                programs[count] = step.func.lower(method, *inputs, **step.keywords).compile()
            return step(*inputs)

        advance.ahead = step.ahead
        return advance if function is _driver.advance else step

    monkeypatch.setattr(_driver, "compiled", recorded)
    model = partial(models.lda, n_topics=N_TOPICS, doc_topic_prior=0.1)
    alone, shared = (inference.fit(KEY, model, counts, mesh=where, **SHORT) for where in (None, mesh))
    np.testing.assert_allclose(shared.means["topic_words"], alone.means["topic_words"], atol=1e-5)
    text = programs[3].as_text()
    assert "all-reduce" in text and "all-gather" not in text and "all-to-all" not in text
    exchanges = " ".join(re.findall(r"= (.*) all-reduce\(", text))
    assert exchanges.count("f32[1200,4]") == 1, (
        exchanges
    )  # the topics, once; the rest is a row for each document
    assert "f32[256,16,4]" in programs[1].as_text()
    assert "f32[86,16,4]" in text and "f32[258,16,4]" not in text


def test_only_a_large_corpus_gets_larger_batches_and_batch_size_holds_them_fixed(mesh):
    small, large, three = TRUTH.counts, TRUTH.counts[np.arange(60_000) % 600], Devices.of(mesh)
    one = Devices.of(jax.make_mesh((1,), ("one",), devices=jax.devices("cpu")))
    assert Batches(small, devices=three).shape == Batches(small, devices=one).shape
    assert Batches(large, devices=three).shape[1] == 2 * Batches(large, devices=one).shape[1]
    assert Batches(large, size=100, devices=three).shape == Batches(large, size=100).shape
    assert 600 <= Batches(large, size=100).per_epoch <= 610


@pytest.mark.exhaustive
def test_mdc_gives_each_device_its_own_tries(mesh, monkeypatch):
    X, truth = matrix(inside=0.4)
    graph = mdc.InteractionGraph({("a", "b"): X})
    steps = [
        mdc.Step("a", "restart", 4, 4, 4, 0.3),
        mdc.Step("a", "split", 8, 3),
        mdc.Step("a", "merge", 4, 3),
    ]
    alone, get, shards = mdc.fit(KEY, graph, steps), Devices.get, []

    def watched(devices, results):
        if isinstance(results, list):  # of the tries, and not of a merge
            shards.extend(labels.addressable_shards[0].data.shape[0] for labels, _ in results)
        return get(devices, results)

    with monkeypatch.context() as patch:
        patch.setattr(_step.Devices, "get", watched)
        shared = mdc.fit(KEY, graph, steps, mesh=mesh)
    assert shards == [1] * 4
    assert np.array_equal(shared.labels["a"], alone.labels["a"])

    X, truth = matrix()
    model = cotopic.MDC(3, random_state=0).fit(X, mesh=mesh)
    assert model.schedule_[0].tries == 3 and same_partition(model.labels_, truth)


def test_a_list_of_devices_is_told_how_to_become_a_mesh():
    with pytest.raises(TypeError, match=r"jax\.make_mesh"):
        cotopic.LDA(2).fit(TRUTH.counts, mesh=jax.devices())
