import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

from cotopic import MDC, mdc
from cotopic.mdc import Step, _coarsening
from cotopic.mdc._fit import problem_of
from cotopic.mdc._layout import ABSENT
from cotopic.runtime import Devices
from tests.mdc.planted import matrix

KEY = jax.random.key(0)
THREADS = np.arange(240) // 4
SUBJECTS = THREADS % 3


def threads():
    """Messages in threads of four, which share six words of their own and say little of their subject."""
    rng = np.random.default_rng(0)
    common = rng.poisson(np.where(SUBJECTS[:, None] == np.arange(30) % 3, 0.4, 0.05))
    return mdc.InteractionGraph({("a", "b"): np.hstack([common, np.eye(60)[THREADS].repeat(6, axis=1)])})


def coarsened(n_clusters, known=None):
    rng, graph = np.random.default_rng(0), threads()
    known = np.full(240, ABSENT) if known is None else known
    fine = problem_of(rng, graph, "a", {"b": np.arange(graph.sizes["b"])}, known, Devices())
    return fine, _coarsening.Coarse.of(rng, fine, n_clusters)


def test_the_nearest_row_has_the_largest_cosine(monkeypatch):
    monkeypatch.setattr(_coarsening, "ROWS_AT_ONCE", 16)
    rng, free = np.random.default_rng(0), np.arange(50) > 3
    table = rng.random((50, 40)) * (rng.random((50, 40)) < 0.2)
    table[-1] = 0
    cosines = cosine_similarity(table) * (1 - np.eye(50)) * np.outer(free, free)
    found = _coarsening.nearest(rng, [sparse.csr_array(table)], [1.0], free)
    np.testing.assert_allclose(cosines[np.arange(50), found], cosines.max(axis=1), rtol=2e-3)
    assert found[[0, 1, 2, 3, 49]].tolist() == [0, 1, 2, 3, 49]


def test_a_coarse_problem_has_the_same_counts_and_shapes_and_leaves_known_members_single():
    fine, coarse = coarsened(3, np.where(np.arange(240) < 3, np.arange(240), ABSENT))
    assert jax.tree.map(np.shape, coarse.problem.layout) == jax.tree.map(np.shape, fine.layout)
    np.testing.assert_allclose(coarse.problem.joints[0].sum(axis=0), fine.joints[0].sum(axis=0), rtol=1e-6)
    assert np.bincount(coarse.leaders)[:3].tolist() == [1, 1, 1] and len(set(coarse.leaders)) < 100


def test_elements_stay_single_if_too_few_would_be_left_for_the_clusters():
    mostly_known = np.where(np.arange(240) < 228, SUBJECTS, ABSENT)
    assert (
        coarsened(60)[1].leaders.tolist() == coarsened(8, mostly_known)[1].leaders.tolist() == [*range(240)]
    )


def test_threads_that_hold_each_other_in_place_move_as_one():
    def found(coarse):
        step = Step("a", "restart", 3, passes=8, doubt=0.2, coarse=coarse)
        return adjusted_rand_score(SUBJECTS, mdc.fit(KEY, threads(), [step]).labels["a"])

    assert found(True) > 0.9 > found(False)


def test_the_default_is_coarse_only_where_neighbours_share_their_cluster():
    faint, _ = matrix(3, 240, 60, inside=0.2, outside=0.15)
    assert [MDC(3, random_state=0).fit(X).schedule_[0].coarse for X in (threads(), faint)] == [True, False]


def test_a_coarse_step_cannot_follow_a_fine_one():
    with pytest.raises(ValueError, match=r"schedule\[1\].*only other coarse steps"):
        mdc.fit(KEY, threads(), [Step("a", "restart", 3), Step("a", "correct", coarse=True)])
