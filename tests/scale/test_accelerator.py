"""What an accelerator needs, checked on any device.

On a CPU, `jax.transfer_guard` misses reads from the device. So these tests seal whatever a compiled function
returns: only another compiled function, or `jax.device_get`, can open it.
"""

from functools import partial

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

import cotopic
from cotopic import inference, mdc, models
from cotopic.inference import _compiling, _driver, _posterior
from cotopic.mdc import _moves, _step
from cotopic.models import _batches
from cotopic.runtime import Devices
from tests.mdc.planted import matrix
from tests.planted import N_TOPICS, planted

KEY = jax.random.key(0)
LDA = partial(models.lda, n_topics=N_TOPICS)
COUNTS = planted(3000).counts  # three chunks
STEPS = [
    mdc.Step("a", "restart", 4, doubt=0.3),
    mdc.Step("a", "split", 8, tries=2, passes=50),
    mdc.Step("a", "agglomerate", 3),
]
KERNELS = {"anneal": _step, "correct": _step, "merge": _moves}


class Sealed:
    def __init__(self, array):
        self.array = array


def opened(tree):
    return jax.tree.map(lambda leaf: leaf.array if isinstance(leaf, Sealed) else leaf, tree)


class Watch:
    """A log of transfers and calls, and the program of each function that was called."""

    def __init__(self, patch):
        self.log, self.programs, self.patch = [], {}, patch
        put, get = jax.device_put, jax.device_get
        patch.setattr(jax, "device_put", lambda *args: self.log.append("put") or put(*args))
        patch.setattr(jax, "device_get", lambda tree: self.log.append("get") or get(opened(tree)))

        def compiled(function, method, **options):
            call = _compiling.compiled(function, method, **options)
            sealed = partial(self.sealing(function.__name__, call.func), method, **call.keywords)
            sealed.ahead = lambda *args: call.func.eval_shape(method, *args, **call.keywords)
            return sealed

        for module in (_driver, _posterior):
            patch.setattr(module, "compiled", compiled)
        for name, module in KERNELS.items():
            patch.setattr(module, name, self.sealing(name, getattr(module, name)))

    def sealing(self, name, function):
        def call(*args, **more):
            self.log.append(name)
            self.programs.setdefault(name, function.trace(*opened(args), **more).jaxpr.jaxpr)
            return jax.tree.map(Sealed, function(*opened(args), **more))

        return call

    def between(self, first, last):
        return self.log[self.log.index(first) : len(self.log) - self.log[::-1].index(last)]


@pytest.fixture
def watch(monkeypatch):
    return Watch(monkeypatch)


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def check_programs(programs):
    found = [equation for program in programs.values() for equation in equations(program)]
    dtypes = {str(value.aval.dtype) for equation in found for value in equation.outvars}
    assert {dtype for dtype in dtypes if "float" in dtype} == {"float32"}
    assert not [equation for equation in found if "callback" in equation.primitive.name]
    precisions = {e.params["precision"] for e in found if e.primitive.name == "dot_general"}
    assert precisions == {(jax.lax.Precision.HIGHEST,) * 2}


def test_a_chunk_is_one_call_and_is_prepared_before_the_last_is_awaited(watch):
    gather = _batches._gather
    watch.patch.setattr(_batches, "_gather", lambda *args: watch.log.append("gather") or gather(*args))
    with jax.transfer_guard_host_to_device("disallow"):
        posterior = inference.fit(KEY, LDA, COUNTS, max_epochs=2, tol=None, batch_size=80)
    events = " ".join(watch.between("advance", "advance")).replace(" gather" * 16, " prepare")
    events = events.replace("put put", "put")  # the chunk, and its place
    epoch = "advance prepare put advance get" + " gather" * 6 + " put advance"
    assert events == f"{epoch} get get prepare put {epoch}"

    watch.log.clear()
    with jax.transfer_guard_host_to_device("disallow"):
        posterior.infer(COUNTS)
    n_chunks = -(-_batches.Batches(COUNTS).per_epoch // _batches.CHUNK)
    assert [watch.log.count(event) for event in ("put", "_over_chunk", "get")] == [
        n_chunks + 2,  # and the fit, and the program's priors
        n_chunks,
        n_chunks,
    ]
    check_programs(watch.programs)


@pytest.mark.parametrize("devices", [1, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_on_an_accelerator_the_data_is_sent_once_and_gives_the_same_fit(monkeypatch, devices):
    def fit(epochs):
        sent.clear()
        return inference.fit(KEY, LDA, COUNTS, max_epochs=epochs, tol=None, batch_size=80, mesh=mesh), sum(
            sent
        )

    mesh = jax.make_mesh((devices,), ("devices",)) if devices > 1 else None
    sent, put = [], jax.device_put
    sizes = lambda tree: [getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(tree)]  # noqa: E731
    monkeypatch.setattr(jax, "device_put", lambda tree, *more: sent.extend(sizes(tree)) or put(tree, *more))
    (_, one), (streamed, three) = fit(1), fit(3)
    assert (three - one) / 2 > 8 * COUNTS.nnz

    monkeypatch.setattr(Devices, "are_cpus", False)
    monkeypatch.setattr(Devices, "memory", 2**30)
    (_, one), (resident, three) = fit(1), fit(3)
    assert (three - one) / 2 < 8 * COUNTS.shape[0]
    np.testing.assert_array_equal(resident.means["topic_words"], streamed.means["topic_words"])


@pytest.mark.exhaustive
def test_slda_is_float32_at_a_stated_precision(watch):
    y = np.arange(600) % 3
    cotopic.SLDAClassifier(N_TOPICS, max_epochs=1, tol=None).fit(planted().counts, y)
    check_programs(watch.programs)


def test_an_mdc_step_returns_to_the_host_once_however_many_passes_it_makes(watch):
    graph = mdc.InteractionGraph({("a", "b"): matrix()[0]})
    with jax.transfer_guard_host_to_device("disallow"):
        mdc.fit(KEY, graph, STEPS, parallel_tries=1)
    calls = " ".join(event for event in watch.between("anneal", "get") if event != "put")
    assert calls.split(" get") == ["anneal", " correct correct", " merge", " correct", ""]
    check_programs(watch.programs)


def test_a_fit_compiles_five_programs_and_inference_one(caplog):
    def model(batch):
        models.lda(batch, 2, doc_topic_prior=0.1)

    inference.fit(KEY, LDA, COUNTS, max_epochs=1, tol=None, batch_size=80)
    with jax.log_compiles():
        inference.fit(KEY, model, COUNTS, max_epochs=4, tol=None).infer(COUNTS)
    assert len([record for record in caplog.records if record.message.startswith("Compiling")]) == 6
