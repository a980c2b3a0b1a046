"""Every kernel against brute force, on a tiny triangle of weighted edges."""

from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse

from cotopic.mdc import ABSENT, Features, InteractionGraph, MutualInformation, Problem, objective
from cotopic.mdc._anneal import Cooling, anneal
from cotopic.mdc._correct import correct, move_gains
from cotopic.mdc._layout import build_layout, cluster_table, padded
from cotopic.mdc._merge import RULES, merge
from cotopic.mdc._moves import split
from cotopic.mdc._objective import growth, information, memberships, quick_log
from cotopic.mdc._profiles import Profiles
from cotopic.mdc._step import _with_pairs
from examples.own_objective import Tsallis
from tests.mdc.planted import slow_objective

CAPACITY = 16
SIZES = {"a": 40, "b": 45, "c": 7}


@pytest.fixture(autouse=True)
def _strict():
    with jax.numpy_rank_promotion("raise"):
        yield


class Case:
    """The variable "a" in `n_clusters` random clusters. "b" is unclustered, so rows span several runs."""

    def __init__(self, seed, n_clusters=4):
        self.rng = rng = np.random.default_rng(seed)
        weights = {("a", "b"): 1.0, ("c", "a"): 0.4, ("b", "c"): 2.0}
        tables = {(x, y): rng.poisson(rng.gamma(1, 1, (SIZES[x], SIZES[y]))) for x, y in weights}
        self.graph = InteractionGraph(tables, weights=weights)
        self.labels = {"a": rng.permutation(40) % n_clusters, "b": np.arange(45), "c": np.arange(7) % 3}
        self.edges = self.graph.edges_of("a")
        self.joints = [e.table @ memberships(self.labels[e.columns]) / e.table.sum() for e in self.edges]
        self.features = Features.of(self.joints, [edge.weight for edge in self.edges])
        self.layout = jax.device_put(build_layout(rng, self.features))
        self.start = padded(self.labels["a"].astype(np.int32), ABSENT)
        self.table = cluster_table(self.layout, jnp.asarray(self.start), CAPACITY)
        self.free = np.zeros(len(self.start), bool)

    def value(self, labels):
        return slow_objective(self.graph, self.labels | {"a": np.asarray(labels)[:40]})

    def moved(self, element, cluster, labels=None):
        return np.where(np.arange(40) == element, cluster, self.labels["a"] if labels is None else labels)

    def merge(self, n_clusters, rule, pinned=None):
        order, pinned = (
            self.rng.permutation(CAPACITY).astype(np.int32),
            self.free if pinned is None else pinned,
        )
        return np.asarray(merge(order, self.layout, self.start, pinned, n_clusters, rule))


@pytest.mark.parametrize("seed", range(3))
def test_the_objective_is_the_weighted_sum_of_mutual_information(seed):
    case = Case(seed)
    assert objective(case.graph, case.labels) == pytest.approx(case.value(case.start), rel=1e-12)


def test_a_variables_share_of_the_objective_under_vmap():
    case = Case(0)
    tries = np.stack([padded(case.rng.integers(5, size=40, dtype=np.int32), ABSENT) for _ in range(4)])
    shares = jax.vmap(lambda x: information(case.layout.weights, cluster_table(case.layout, x, CAPACITY)))
    rest = case.value(np.zeros(40, int))
    np.testing.assert_allclose(shares(tries), [case.value(labels) - rest for labels in tries], atol=2e-6)


def test_the_gain_of_every_move():
    case = Case(1)
    before, n_checked = case.value(case.start), 0
    for index in range(case.layout.n_blocks):
        block = case.layout.block(index)
        elements = np.asarray(block.elements)
        targets = np.tile(np.arange(4), (len(elements), 1))
        assignments = case.start.take(elements, mode="clip")
        gains = jax.jit(move_gains)(block, case.layout.weights, case.table, assignments, targets)
        for element, row in zip(elements[elements != ABSENT], np.asarray(gains), strict=False):
            exact = [case.value(case.moved(element, cluster)) - before for cluster in range(4)]
            np.testing.assert_allclose(row, exact, atol=1e-6)
            n_checked += 1
    assert n_checked == 40


def test_growth_keeps_its_digits_in_float32():
    exact = (3e6 + 1) * np.log(3e6 + 1) - 3e6 * np.log(3e6)
    assert growth(np.float32(3e6), np.float32(1)) == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_no_pass_of_correction_lowers_the_objective_or_empties_a_cluster(seed):
    case = Case(seed, n_clusters=12)
    labels, values = case.start, [case.value(case.start)]
    for _ in range(6):
        labels, value = correct(case.layout, labels, case.free, 1, CAPACITY)
        values.append(case.value(labels))
        assert len(set(labels[:40].tolist())) == 12
    assert np.all(np.diff(values) >= 0) and values[-1] > values[0]
    assert value == pytest.approx(values[-1] - case.value(0 * case.start), abs=1e-5)


def test_all_but_one_may_leave_a_cluster_at_once():
    truth = np.arange(128) % 2
    layout = build_layout(np.random.default_rng(0), Features.of([sparse.csr_array(np.eye(2)[truth])], [1.0]))
    blocks = np.asarray(layout.blocks.elements)[:, :4]
    strangers = next(block for block in blocks if truth[block].sum() == 2)
    labels = padded(np.where(np.isin(np.arange(128), strangers), 2, truth).astype(np.int32), ABSENT)
    labels, _ = correct(layout, labels, labels < 0, 1, CAPACITY)
    assert np.sum(labels == 2) == 1


def test_correction_ends_where_no_single_move_gains():
    case = Case(2)
    labels = np.asarray(correct(case.layout, case.start, case.free, 100, CAPACITY)[0])[:40]
    best_move = max(case.value(case.moved(element, c, labels)) for element in range(40) for c in range(4))
    assert best_move <= case.value(labels) + 1e-6


def annealed(layout, labels, pinned, passes, capacity, objective=None):
    cooling = Cooling(np.int32(passes), np.float32(0.3), np.float32(0.1))
    return anneal(layout, labels, pinned, cooling, capacity, objective or MutualInformation())


@pytest.mark.parametrize("kernel", [correct, annealed])
def test_pinned_elements_and_padding_stay(kernel):
    case = Case(3)
    moved = (
        np.asarray(kernel(case.layout, case.start, padded(np.arange(40) < 20, False), 5, CAPACITY)[0])
        != case.start
    )
    assert moved[20:40].any() and not moved[:20].any() and not moved[40:].any()


def test_a_score_is_a_smoothed_likelihood_without_the_element():
    case = Case(4)
    labels, mass, exact = case.labels["a"], case.features.mass(), np.zeros((40, 4))
    for edge, joint in zip(case.edges, case.joints, strict=True):
        dense = joint.toarray()
        prior = dense.sum(axis=0) / np.count_nonzero(dense, axis=0)
        for element, cluster in np.ndindex(40, 4):
            others = (labels == cluster) & (np.arange(40) != element)
            sums = dense[others].sum(axis=0) + prior * 4 * (mass[others].sum() + 1 / 40)
            exact[element, cluster] += 40 * edge.weight * dense[element] @ np.log(sums / sums.sum())
    found = Profiles.of(case.features, labels, MutualInformation()).scores(case.features, labels)
    np.testing.assert_allclose(found, exact, atol=1e-4)


@pytest.mark.parametrize(("objective", "capacity"), [(MutualInformation(), 64), (Tsallis(), CAPACITY)])
def test_the_kernel_scores_as_the_host_does(objective, capacity):
    case = Case(4)
    vectors = case.rng.normal(size=(40, 5)).astype(np.float32)
    features = case.features._replace(
        vectors=vectors / np.linalg.norm(vectors, axis=1)[:, None], vector_weight=2.0
    )
    _, best = annealed(build_layout(case.rng, features), case.start, ~case.free, 1, capacity, objective)
    on_host = Profiles.of(features, case.labels["a"], objective, 0.1).scores(features, case.labels["a"])
    np.testing.assert_allclose(best[:40], on_host.max(axis=1), atol=2e-4)


def test_the_quick_logarithm_is_close_over_all_magnitudes():
    x = np.geomspace(1e-30, 1e3, 5000, dtype=np.float32)
    np.testing.assert_allclose(quick_log(jnp.array(x)), np.log(x), atol=2e-5)


def test_deserted_clusters_are_replaced_by_the_worst_pairs_that_shared_a_cluster():
    labels, scores = np.array([0, 0, 0, 0, 1, 1, 1, 1, ABSENT]), np.array([-9, 0, 0, -1, -2, -3, 0, 0, 0])
    assert _with_pairs(labels, scores, labels != ABSENT, 3).tolist() == [2, 0, 0, 2, 1, 1, 1, 1, ABSENT]


def test_agglomeration_starts_with_the_cheapest_merge_of_all():
    case = Case(6, n_clusters=9)
    labels = case.labels["a"]
    best = max(case.value(np.where(labels == a, b, labels)) for a, b in combinations(range(9), 2))
    assert case.value(case.merge(8, "agglomerate")) == pytest.approx(best)


def test_bekkermans_merge_pairs_the_clusters_off():
    case = Case(7, n_clusters=10)
    labels = case.merge(5, "merge")[:40]
    assert [len(set(case.labels["a"][labels == c])) for c in range(5)] == [2] * 5


@pytest.mark.parametrize("rule", RULES)
def test_clusters_with_pinned_elements_never_merge(rule):
    case = Case(8, n_clusters=9)
    members = [np.flatnonzero(case.start == c)[0] for c in range(4)]
    labels = case.merge(1, rule, np.isin(np.arange(len(case.start)), members))
    assert sorted(labels[members]) == [0, 1, 2, 3] and labels[:40].max() == 3


@pytest.mark.parametrize(("n_clusters", "sizes"), [(4, [1, 4, 6, 7]), (5, [1, 3, 4, 4, 6]), (99, [1] * 18)])
def test_a_split_halves_the_largest_clusters_first(n_clusters, sizes):
    start = np.repeat([0, 1, 2], [4, 13, 1])
    labels = split(
        np.random.default_rng(0), Problem(None, None, np.full(18, ABSENT), None, None), start, n_clusters
    )
    assert sorted(np.bincount(labels)) == sizes
    assert all(len(set(start[labels == c])) == 1 for c in range(len(sizes)))


def test_a_split_halves_a_cluster_and_leaves_its_known_members():
    problem = Problem(None, None, np.where(np.arange(40) < 15, 0, ABSENT), None, None)
    labels = split(np.random.default_rng(0), problem, np.zeros(40, int), 2)
    assert not labels[:15].any() and labels.sum() == 20
