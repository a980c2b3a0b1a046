"""The labeller's parts, each against another library or against brute force."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats
from sklearn.decomposition import TruncatedSVD
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from cotopic.corpus import unit
from cotopic.labelling import _audit, _features, _process, _selection
from cotopic.labelling._linear import _posterior_means
from cotopic.labelling._process import Process
from cotopic.labelling._selection import isolation
from cotopic.runtime import Points, _similarity

TABLE_OF = np.repeat([0, 1], [20, 5])


def points(n_docs, seed=0):
    rng = np.random.default_rng(seed)
    features = normalize(rng.random((n_docs, 25)) * (rng.random((n_docs, 25)) < 0.4))
    return Points(sparse.csr_array(features), normalize(rng.normal(size=(n_docs, 4))))


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(_similarity, "BLOCK_CELLS", 200)


def covariance(documents, weights):
    features, vectors = documents.features.toarray(), documents.vectors
    words, view = features[:, :20], features[:, 20:]
    parts = [kernels.ConstantKernel()(vectors), kernels.DotProduct(0)(vectors), kernels.RBF(3**-0.5)(vectors)]
    parts += [words @ words.T, view @ view.T, np.eye(len(vectors))]
    return np.tensordot(weights, parts, 1)


class Given(kernels.Kernel):
    """A covariance matrix as a kernel on row numbers."""

    def __init__(self, matrix):
        self.matrix = matrix

    def __call__(self, X, Y=None):
        return self.matrix[np.ix_(np.ravel(X).astype(int), np.ravel(X if Y is None else Y).astype(int))]

    def diag(self, X):
        return np.diag(self(X)).copy()

    def is_stationary(self):
        return False


def test_the_process_and_its_held_out_predictions_are_scikit_learns():
    documents, targets = points(40), np.random.default_rng(1).normal(size=(25, 1))
    known = documents.take(slice(25))
    process = Process.fit(
        known, TABLE_OF, _process.kernel_weights(known, TABLE_OF, targets), targets, np.zeros(25)
    )
    kernel = Given(process.scale * covariance(documents, process.weights))

    def theirs(known, asked):
        model = GaussianProcessRegressor(kernel, optimizer=None).fit(known[:, None], targets[known])
        mean, deviation = model.predict(asked[:, None], return_std=True)
        return mean, deviation**2

    rows = np.arange(40)
    mean, variance = process.predict(documents.take(rows[25:]))
    np.testing.assert_allclose([mean[:, 0], variance], theirs(rows[:25], rows[25:]), atol=1e-4)
    np.testing.assert_allclose(process.mean(documents.take(rows[25:])), mean)
    refits = np.hstack([theirs(np.delete(rows[:25], row), rows[[row]]) for row in range(25)])
    np.testing.assert_allclose([process.held_out.mean[:, 0], process.held_out.variance], refits, atol=1e-4)
    [without] = process.means_without(documents, [rows[:5]])
    np.testing.assert_allclose(without[25:, 0], theirs(rows[5:25], rows[25:])[0], atol=1e-4)


def test_the_objective_is_a_gaussian_density_and_has_its_gradient():
    rng, documents = np.random.default_rng(0), points(15)
    parts, targets = _process._parts(documents, TABLE_OF), rng.normal(size=(15, 3))

    def by_scipy(logs):
        def surprise(log_scale):
            normal = stats.multivariate_normal(cov=covariance(documents, np.exp(logs + log_scale)))
            return -normal.logpdf(targets.T).mean()

        return (
            optimize.minimize_scalar(surprise).fun
            - stats.norm([0, 0, _process.NEIGHBOURHOOD_LEAD, 0, 0, 0], _process.LOG_WEIGHT_SPREAD)
            .logpdf(logs)
            .sum()
        )

    here, there = rng.normal(size=(2, 6))
    (value, gradient), (other, _) = (_process._objective(logs, parts, targets, 1) for logs in (here, there))
    assert value - other == pytest.approx(by_scipy(here) - by_scipy(there))
    np.testing.assert_allclose(gradient, optimize.approx_fprime(here, by_scipy, 1e-6), atol=1e-4)


def test_facility_location_is_the_plain_greedy_choice():
    rng, documents = np.random.default_rng(0), points(60)
    uncertainty, table = rng.random(60), _selection.similarity_for(0).table(documents, documents)
    chosen = [3, 4]
    for _ in range(15):
        free = [row for row in range(60) if row not in [*chosen, 5]]
        chosen.append(max(free, key=lambda row: table[[*chosen, row]].max(axis=0) @ uncertainty))
    pool = _selection.Pool(documents, uncertainty, np.array([3, 4]), np.array([3, 4, 5]), 0)
    assert list(_selection.cover(rng, pool, 15)) == chosen[2:]


def test_variance_reduction_is_the_plain_greedy_choice():
    rng, documents, chosen = np.random.default_rng(0), points(40), [3]
    uncertainty, table = rng.random(40), _selection.linear_kernel(0).table(documents, documents)

    def explained(rows):
        known = table[np.ix_(rows, rows)] + _selection.NOISE * np.eye(len(rows))
        return np.sum(table[rows] * np.linalg.solve(known, table[rows]), axis=0) @ uncertainty

    for _ in range(10):
        chosen.append(max(sorted({*range(40)} - {*chosen}), key=lambda row: explained([*chosen, row])))
    pool = _selection.Pool(documents, uncertainty, np.array([3]), np.array([3]), 0)
    assert list(_selection.reduce_variance(rng, pool, 10)) == chosen[1:]


def test_a_priority_sample_keeps_sums_unbiased():
    rng = np.random.default_rng(0)
    weights, totals = np.geomspace(0.1, 1, 12), np.zeros(12)
    for _ in range(6000):
        rows, adjusted = _selection._priority_sample(rng, weights, 5)
        totals[rows] += adjusted
    np.testing.assert_allclose(totals / 6000, weights, rtol=0.1)


def test_the_neighbours_are_scikit_learns():
    features = points(50).features
    theirs = NearestNeighbors(n_neighbors=10, metric="cosine").fit(features).kneighbors_graph(mode="distance")
    theirs.data = 1 - theirs.data
    ours = _features.SEARCH(features, features, but_self=True)
    np.testing.assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-6)


def test_the_latent_coordinates_are_a_truncated_svd(monkeypatch):
    monkeypatch.setattr(_features, "DIMENSIONS", 3)
    features = points(50).features @ sparse.diags_array(0.8 ** np.arange(25))
    ours, theirs = (
        features @ _features.latent_axes(np.random.default_rng(0), features),
        TruncatedSVD(3).fit_transform(features),
    )
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-4)


def test_in_a_vast_collection_the_interval_of_an_error_is_students():
    errors = np.random.default_rng(0).normal(size=20)
    student = stats.ttest_1samp(abs(errors), 0).confidence_interval(0.9)
    assert _audit.absolute_error(errors, 10**12, 10**12, 0.9) == pytest.approx(
        (abs(errors).mean(), *student, 20)
    )


@pytest.mark.parametrize("share", [0.0, 0.6, 1.0])
def test_the_linear_calibration_finds_how_many_labels_follow_the_margins(share):
    rng = np.random.default_rng(0)
    margins = rng.normal(0, 0.5, (1000, 3))
    following = (7 * margins + rng.gumbel(size=margins.shape)).argmax(axis=1)
    labels = np.where(rng.random(1000) < share, following, rng.integers(3, size=1000))
    inverse_temperature, explained = _posterior_means(margins, labels[:, None] == np.arange(3))
    assert explained == pytest.approx(share, abs=0.07) and 5 < inverse_temperature < 10


def test_only_chosen_answers_are_isolated():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 20))[np.arange(300) % 30] + rng.normal(0, 0.1, (300, 20))
    one_from_each_group = Points.of_vectors(unit(vectors.astype(np.float32)))
    assert isolation(one_from_each_group, 30, 1.0) > 0.7
    assert isolation(one_from_each_group.take(rng.permutation(300)), 100, 1.0) < 0.1
