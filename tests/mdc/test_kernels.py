"""Every kernel against brute force, on a tiny triangle of weighted edges."""

from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy

from cotopic.mdc import InteractionGraph, objective
from cotopic.mdc._anneal import _sharpness, _surplus, anneal, held_out_scores, quick_log
from cotopic.mdc._correct import correct, move_gains
from cotopic.mdc._layout import ABSENT, build_layout, cluster_table, padded
from cotopic.mdc._link import average_distance, groups, linkage
from cotopic.mdc._merge import RULES, merge
from cotopic.mdc._objective import growth, information, memberships
from cotopic.mdc._scores import predictive_scores, pseudo_counts, scores
from cotopic.mdc._split import split
from tests.mdc.planted import same_partition, slow_objective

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
        self.layout = build_layout(self.joints, [edge.weight for edge in self.edges], rng)
        self.start = padded(self.labels["a"].astype(np.int32), ABSENT)
        self.table = cluster_table(self.layout, self.start, CAPACITY)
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
        return jax.device_get(
            merge(order, self.layout.weights, self.start, self.table, pinned, n_clusters, rule)
        )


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
        homes = case.start.take(elements, mode="clip")
        gains = jax.jit(move_gains)(block, case.layout.weights, case.table, homes, targets)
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
    labels, table, values = case.start, case.table, [case.value(case.start)]
    for _ in range(6):
        labels, table = correct(case.layout, labels, table, case.free, 1)
        values.append(case.value(labels))
        assert len(set(labels[:40].tolist())) == 12
    assert np.all(np.diff(values) >= 0) and values[-1] > values[0]
    np.testing.assert_allclose(table, cluster_table(case.layout, labels, CAPACITY), atol=1e-7)


def test_all_but_one_may_leave_a_cluster_at_once():
    truth = np.arange(128) % 2
    layout = build_layout([sparse.csr_array(np.eye(2)[truth] / 128)], [1.0], np.random.default_rng(0))
    blocks = np.asarray(layout.blocks.elements)[:, :4]
    strangers = next(block for block in blocks if truth[block].sum() == 2)
    labels = padded(np.where(np.isin(np.arange(128), strangers), 2, truth).astype(np.int32), ABSENT)
    labels, _ = correct(layout, labels, cluster_table(layout, labels, CAPACITY), labels < 0, 1)
    assert np.sum(labels == 2) == 1


def test_correction_ends_where_no_single_move_gains():
    case = Case(2)
    labels = np.asarray(correct(case.layout, case.start, case.table, case.free, 100)[0])[:40]
    best_move = max(case.value(case.moved(element, c, labels)) for element in range(40) for c in range(4))
    assert best_move <= case.value(labels) + 1e-6


@pytest.mark.parametrize("kernel", [lambda *a: correct(*a, 5)[0], lambda *a: anneal(*a, 5, 0.3)])
def test_pinned_elements_and_padding_stay(kernel):
    case = Case(3)
    pinned = padded(np.arange(40) < 20, False)
    moved = np.asarray(kernel(case.layout, case.start, case.table, pinned)) != case.start
    assert moved[20:40].any() and not moved[:20].any() and not moved[40:].any()


def test_held_out_scores_are_likelihoods_in_the_cluster_with_the_element_moved_there():
    case = Case(4)
    exact = np.zeros((40, 4))
    on_host = np.zeros((40, 4))
    for edge, joint in zip(case.edges, case.joints, strict=True):
        dense = joint.toarray()
        for element, cluster in np.ndindex(40, 4):
            sums, seen = dense[case.moved(element, cluster) == cluster].sum(axis=0), dense[element] > 0
            exact[element, cluster] += edge.weight * dense[element, seen] @ np.log(sums[seen] / sums.sum())
        on_host += edge.weight * scores(joint, dense.T @ memberships(case.labels["a"]), case.labels["a"])
    np.testing.assert_allclose(on_host, exact, atol=1e-6)

    block = case.layout.block(0)
    elements = np.asarray(block.elements)
    shares = jax.nn.one_hot(case.start.take(elements, mode="clip"), CAPACITY)
    got = jax.jit(held_out_scores)(block, case.layout.weights, case.table, shares)
    np.testing.assert_allclose(got[elements != ABSENT, :4], exact[elements[elements != ABSENT]], atol=1e-6)


def test_the_quick_logarithm_is_close_over_all_magnitudes_and_has_a_floor():
    x, least = np.geomspace(1e-30, 1e3, 5000, dtype=np.float32), jnp.float32(1e-20)
    np.testing.assert_allclose(quick_log(jnp.array(x), least), np.log(np.maximum(x, 1e-20)), atol=2e-5)
    assert quick_log(jnp.float32(-1e-9), least) == quick_log(least, least)


def test_a_block_at_most_doubles_a_cluster():
    """The four strangers of a block all fit the cluster of one best, and only one of them may join it."""
    scores, homes = np.float32([[-loss, 0] for loss in (1, 3, 2, 3)]), np.zeros(4, np.int32)
    for size, held_back in [(1, [1, 0, 1, 1]), (3, [1, 0, 0, 0]), (4, [0, 0, 0, 0])]:
        assert _surplus(jnp.array([9, size]), scores, homes, homes == 0).tolist() == held_back


def test_predictive_scores_are_smoothed_likelihoods_without_the_element():
    case = Case(4)
    joint, labels = case.joints[0], case.labels["a"]
    dense, prior, exact = joint.toarray(), pseudo_counts(joint), np.zeros((40, 4))
    for element, cluster in np.ndindex(40, 4):
        sums = dense[(labels == cluster) & (np.arange(40) != element)].sum(axis=0) + prior
        exact[element, cluster] = dense[element] @ np.log(sums / sums.sum())
    got = predictive_scores(joint, dense.T @ memberships(labels), prior, labels)
    np.testing.assert_allclose(got, exact, atol=1e-6)


def test_average_linkage_is_scipys_and_keeps_barred_pairs_apart():
    points = np.random.default_rng(0).normal(size=(12, 3))
    alike, barred = -np.linalg.norm(points[:, None] - points, axis=2), np.zeros((12, 12), bool)
    merges, tree = linkage(alike, np.ones(12), barred, average_distance), hierarchy.linkage(points, "average")
    assert all(same_partition(groups(merges, 12, n), hierarchy.cut_tree(tree, n)[:, 0]) for n in range(1, 12))
    barred[-4:, -4:] = True
    assert len(set(groups(linkage(alike, np.ones(12), barred, average_distance), 12, 1)[-4:])) == 4


def test_the_sharpness_gives_the_softness_that_was_asked_for():
    gaps = np.tile(np.float32([0, -2]), (5, 1))
    assert _sharpness(gaps, np.ones(5, bool), 0.2) == pytest.approx(np.log(4) / 2, rel=0.01)


@pytest.mark.parametrize("rule", RULES)
def test_the_loss_of_every_merge(rule):
    case = Case(5, n_clusters=9)
    result, merges = case.merge(3, rule)
    labels = case.labels["a"]
    for kept, absorbed, loss in list(zip(*merges, strict=True))[:6]:
        after = np.where(labels == absorbed, kept, labels)
        assert loss == pytest.approx(case.value(labels) - case.value(after), abs=1e-6)
        labels = after
    assert np.array_equal(result, padded(np.unique(labels, return_inverse=True)[1], ABSENT))


def test_agglomeration_starts_with_the_cheapest_merge_of_all():
    case = Case(6, n_clusters=9)
    labels = case.labels["a"]
    best = max(case.value(np.where(labels == a, b, labels)) for a, b in combinations(range(9), 2))
    assert case.value(case.merge(8, "agglomerate")[0]) == pytest.approx(best)


def test_bekkermans_merge_pairs_the_clusters_off():
    case = Case(7, n_clusters=10)
    labels = case.merge(5, "merge")[0][:40]
    assert [len(set(case.labels["a"][labels == c])) for c in range(5)] == [2] * 5


@pytest.mark.parametrize("rule", RULES)
def test_clusters_with_pinned_elements_never_merge(rule):
    case = Case(8, n_clusters=9)
    members = [np.flatnonzero(case.start == c)[0] for c in range(4)]
    labels, _ = case.merge(1, rule, np.isin(np.arange(len(case.start)), members))
    assert sorted(labels[members]) == [0, 1, 2, 3] and labels[:40].max() == 3


@pytest.mark.parametrize(("n_clusters", "sizes"), [(4, [1, 4, 6, 7]), (5, [1, 2, 2, 6, 7]), (99, [1] * 18)])
def test_a_split_halves_the_largest_clusters_first(n_clusters, sizes):
    start = padded(np.repeat(np.int32([0, 1, 2]), [4, 13, 1]), ABSENT)
    order = np.random.default_rng(0).permutation(len(start)).astype(np.int32)
    labels = np.asarray(split(order, start, start < 0, n_clusters))
    assert sorted(np.bincount(labels[:18])) == sizes and np.all(labels[18:] == ABSENT)
    assert all(len(set(start[labels == c])) == 1 for c in range(len(sizes)))


def test_a_split_halves_a_cluster_and_leaves_its_pinned_members():
    case = Case(0, n_clusters=1)
    pinned = padded(np.arange(40) < 15, False)
    labels = np.asarray(split(np.arange(len(pinned), dtype=np.int32), case.start, pinned, 2))[:40]
    assert labels.tolist() == [0] * 15 + [1] * 20 + [0] * 5
