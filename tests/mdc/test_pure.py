"""MDC as JAX functions, and the path that an accelerator takes."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from cotopic import mdc
from cotopic.mdc import _step
from cotopic.runtime import Devices
from tests.mdc.planted import blocks, same_partition, slow_objective

KEY = jax.random.key(0)
GRAPH, TRUTH = blocks(3, {"a": 60, "b": 48, "c": 36}, [("a", "b"), ("c", "a")])
GRAPH = GRAPH.replace(weights={("a", "b"): 2, ("c", "a"): 0.5})
UNCLUSTERED = {"b": np.arange(48), "c": np.arange(36)}


def test_the_objective_is_vmapped_over_candidates():
    candidates = np.stack([TRUTH["a"], 0 * TRUTH["a"], np.random.default_rng(0).integers(50, size=60)])
    values = jax.jit(jax.vmap(lambda a: mdc.objective(GRAPH, {"a": a, "c": TRUTH["c"]})))(candidates)
    exact = [slow_objective(GRAPH, UNCLUSTERED | {"a": a, "c": TRUTH["c"]}) for a in candidates]
    np.testing.assert_allclose(values, exact, atol=2e-5)
    with pytest.raises(ValueError, match=r"labels\['a'\] has the shape \(59,\)"):
        jax.vmap(lambda a: mdc.objective(GRAPH, {"a": a}))(candidates[:, 1:])


@pytest.mark.parametrize("doubt", [0.3, pytest.param(0.0, marks=pytest.mark.exhaustive)])
def test_a_step_is_vmapped_over_keys(doubt):
    step = partial(mdc.step, arrays=mdc.arrays(KEY, GRAPH, "a"), labels=np.zeros(60, int), n_clusters=3)
    labels, values = jax.vmap(partial(step, doubt=doubt))(jax.random.split(KEY, 4))
    assert same_partition(labels[values.argmax()], TRUTH["a"])
    exact = [slow_objective(GRAPH, UNCLUSTERED | {"a": a}) for a in np.asarray(labels)]
    np.testing.assert_allclose(values, exact, atol=2e-5)


def test_on_an_accelerator_a_large_table_takes_few_sequential_steps(monkeypatch):
    rng, truth, visits = np.random.default_rng(0), np.arange(17_000) % 4, []
    words = np.where(rng.random((17_000, 8)) < 0.7, truth[:, None], rng.integers(4, size=(17_000, 8)))
    words = 30 * words + rng.integers(30, size=words.shape)
    X = sparse.csr_array((np.ones(words.size), (np.arange(words.size) // 8, words.ravel())))
    anneal = _step.anneal

    def counted(layout, labels, pinned, cooling, *static):
        visits.append(int(layout.n_blocks))
        return anneal(layout, labels, pinned, cooling, *static)

    monkeypatch.setattr(Devices, "are_cpus", False)
    monkeypatch.setattr(_step, "anneal", counted)
    schedule = mdc.schedules.annealed(graph := mdc.InteractionGraph({("documents", "words"): X}), 4)
    labels = mdc.fit(KEY, graph, schedule[:3]).labels["documents"]
    assert visits == [6] * 4 and adjusted_rand_score(truth, labels) > 0.9
