"""The tree: its merges against SciPy's, its levels, the count that it chooses, and the outliers."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import cotopic
from cotopic import MDC, Corpus, curate
from cotopic.mdc._levels import Level, ScoredTree, averaged, best_count, other_counts, parent_count
from cotopic.mdc._stability import adjusted_rand_index
from cotopic.mdc._tree import agglomerate, groups, reassigned
from tests.mdc.planted import matrix, same_partition

TRUTH = np.arange(240) % 6


def ward(products, squares, pooled):
    return pooled * (squares[0].sum(axis=0) - 2 * products[0])


@pytest.fixture(scope="module")
def nested():
    """Two themes of three groups each."""
    rates = np.hstack([np.eye(6)[TRUTH], np.eye(2)[TRUTH // 3]]).repeat(8, axis=1)
    X = np.random.default_rng(0).poisson(2 * rates + 0.02)
    return MDC((2, 6), random_state=0).fit(X), X


def test_the_merges_are_wards_and_owners_stay_apart():
    points = np.random.default_rng(0).normal(size=(12, 3))
    products, tree = (points @ points.T)[None], hierarchy.linkage(points, "ward")
    merges = agglomerate(products, np.ones(12), (), ward)
    assert all(same_partition(groups(merges, n), hierarchy.cut_tree(tree, n)[:, 0]) for n in range(1, 12))
    owners = np.r_[np.full(8, -1), np.arange(4)]
    assert len(set(groups(agglomerate(products, np.ones(12), [owners], ward), 4)[-4:])) == 4


def test_two_levels_are_nested_and_both_right(nested):
    model, _ = nested
    assert same_partition(model.labels_, TRUTH) and same_partition(model.parents_[model.labels_], TRUTH // 3)
    assert np.array_equal(model.cut(2), model.parents_[model.labels_])
    for about in model.describe(8, parents=True):
        assert {int(word) // 8 for word in about["words"]} in ({6}, {7})


def test_cuts_are_nested_and_a_finer_one_parts_what_shared_a_cluster():
    X, truth = matrix(6, 240, 60)
    model = MDC(4, random_state=0).fit(X)
    cuts = [model.cut(n) for n in range(1, 9)]
    assert [len(set(cut)) for cut in cuts] == list(range(1, 9)) and np.array_equal(cuts[3], model.labels_)
    assert all(len(set(zip(*pair, strict=True))) == n for n, pair in enumerate(pairwise(cuts), 2))
    assert same_partition(cuts[5], truth) and model.parents_ is None
    with pytest.raises(ValueError, match="for 100, fit again"):
        model.cut(100)


def test_parents_are_named_merged_and_dropped_with_their_clusters(nested, tmp_path):
    model, X = nested
    curated = curate(model).rename({6: "first theme"})
    assert curated.parents_ == dict(enumerate(6 + model.parents_))
    assert [row["level"] for row in curated.table()] == ["cluster"] * 6 + ["parent"] * 2
    assert set(curate(model).merge(7, into=6).parents_.values()) == {6}
    with pytest.raises(ValueError, match="only one of them is a parent"):
        curated.merge(0, into=6)
    kept = curated.drop("first theme").numbers_
    assert np.array_equal(curated.predict(X) < 0, model.parents_[model.labels_] == 0) and len(kept) == 3
    cotopic.save(curated.split(kept[0], X), tmp_path / "model")
    again = cotopic.load(tmp_path / "model")
    assert again.parents_ == dict.fromkeys([*kept[1:], 8, 9], 7) and again.predict_proba(X).shape == (240, 4)


@pytest.mark.exhaustive
def test_auto_has_no_ceiling_and_gives_many_clusters_parents():
    X, truth = matrix(150, 1500, 900, inside=1.5, outside=0.002)
    model = MDC("auto", random_state=0).fit(X)
    assert 145 <= model.n_clusters_["documents"] <= 165 and 8 <= model.parents_.max() + 1 <= 19
    assert len(set(zip(model.labels_, truth, strict=True))) < 175


def test_reassignment_ends_where_no_move_lowers_the_sum_of_squares_and_moves_only_the_free():
    rng = np.random.default_rng(0)
    points, sizes, start = rng.normal(size=(20, 3)), rng.integers(1, 9, 20), np.arange(20) % 4

    def squares(themes):
        means = np.array([np.average(points[themes == n], 0, sizes[themes == n]) for n in range(4)])
        return sizes @ np.square(points - means[themes]).sum(axis=1)

    found = reassigned(points @ points.T, sizes, start, np.arange(20) >= 4)
    assert found[:4].tolist() == [0, 1, 2, 3] and squares(found) < squares(start)
    moved = [np.where(np.arange(20) == row, theme, found) for row in range(4, 20) for theme in range(4)]
    assert min(map(squares, moved)) == squares(found)


def test_the_count_is_the_best_of_the_pilots_mean_and_must_hold_in_each():
    first = {1: (0, 0), 2: (1, 3), 4: (2, 2), 8: (3, 1), 9: (9, 9)}
    second = {1: (0, 0), 2: (0, 0), 4: (2, 2), 6: (2, 1), 8: (3, 2)}
    first, second = ({count: Level(*gains) for count, gains in tree.items()} for tree in (first, second))
    assert [best_count(levels, 0) for levels in (first, second)] == [9, 8]
    mean = averaged(ScoredTree(first), ScoredTree(second))
    assert list(mean) == [1, 2, 4, 6, 8] and mean[2] == Level()
    assert mean[6][:2] == pytest.approx((5**0.5, 1.5**0.5)) and best_count(mean, 0) == 8


def test_a_level_on_which_the_pilots_disagree_counts_for_less():
    levels, places = {1: Level(), 2: Level(1, 1), 8: Level(2, 1)}, np.arange(256)
    first = ScoredTree(levels, {2: places % 2, 8: places % 8})
    second = ScoredTree(levels, {2: places % 2, 8: places // 32})
    assert [best_count(averaged(first, other), 0) for other in (first, second)] == [8, 2]


@pytest.mark.parametrize(("size", "first", "second"), [(200, 3, 7), (9, 2, 2), (50, 1, 4), (5, 1, 1)])
def test_the_adjusted_rand_index_is_scikit_learns(size, first, second):
    rng = np.random.default_rng(0)
    one = rng.integers(first, size=size)
    other = np.where(rng.random(size) < 0.5, one, rng.integers(second, size=size))
    assert adjusted_rand_index(one, other) == pytest.approx(adjusted_rand_score(one, other), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_two_groups_that_share_almost_no_word_are_not_cut_in_three(seed):
    X, _ = matrix(2, 600, 300, inside=0.5, outside=0.002)
    assert MDC("auto", random_state=seed).fit(X).n_clusters_["documents"] == 2


def test_other_counts_are_far_from_the_chosen_one_and_parents_are_at_a_bend():
    scores = {1: 0.0, 2: 0.5, 4: 1.0, 6: 0.97, 8: 0.8, 9: 0.95, 12: 0.7, 20: 0.6}
    assert other_counts(scores, 9) == [4, 20]
    assert parent_count({count: min(count, 7) for count in range(1, 81)}, 80) == 7


@pytest.mark.parametrize("with_vectors", [False, True])
def test_strays_are_flagged_and_make_no_cluster(with_vectors):
    rng, (X, truth) = np.random.default_rng(0), matrix(3, 240, 60, outside=0.02)
    vectors = np.eye(3, 8)[truth] + rng.normal(0, 0.1, (240, 8))
    X[:6], vectors[:6] = rng.poisson(0.1, (6, 60)), np.eye(8)[3:][np.arange(6) % 5]
    corpus = Corpus(X, vectors=vectors if with_vectors else None)
    model = MDC(3, random_state=0).fit(corpus)
    for scores in (model.outlier_scores_, model.outlier_scores(corpus)):
        assert scores[:6].min() > max(scores[6:].max(), 0) and np.mean(scores[6:] > 0) < 0.03
    assert same_partition(model.labels_[6:], truth[6:])


@pytest.mark.parametrize("seed", [3, 4, 7, 10])
def test_with_fewer_clusters_than_groups_no_group_is_cut(seed):
    X, truth = matrix(6, 240, 60)
    assert len(set(zip(truth, MDC(5, random_state=seed).fit(X).labels_, strict=True))) == 6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n_documents", "n_clusters"), [(120, 12), (30, 15), (30, 24)])
def test_with_more_clusters_than_groups_no_cluster_mixes_two(n_documents, n_clusters, seed):
    X, truth = matrix(2, n_documents, 20, outside=0)
    labels = MDC(n_clusters, random_state=seed).fit(X).labels_
    assert len(set(labels)) == len(set(zip(truth, labels, strict=True))) == n_clusters
