import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from cotopic.corpus import neighbours
from cotopic.runtime import _similarity


def test_the_neighbours_are_scikit_learns(monkeypatch):
    monkeypatch.setattr(_similarity, "BLOCK_CELLS", 700)
    known, new = np.split(normalize(np.random.default_rng(0).normal(size=(80, 4))), [60])
    search = NearestNeighbors(n_neighbors=5, metric="cosine").fit(known)
    for ours, asked in ((neighbours(known, 5), None), (neighbours(new, 5, among=known), new)):
        theirs = search.kneighbors_graph(asked, mode="distance")
        theirs.data = 1 - theirs.data
        np.testing.assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-9)


def test_zero_and_opposite_vectors_have_no_neighbours():
    links = neighbours(np.array([[1.0, 0], [0.6, 0.8], [0, 0], [-1, 0]]), 10)
    assert dict(links.todok().items()) == {(0, 1): 0.6, (1, 0): 0.6}
