"""Documents as unit vectors over their words and views, and each one's nearest neighbours."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from cotopic.clustered import ranks
from cotopic.runtime import saved

VIEW_LENGTH = 0.5  # beside the words' 1: a view has few items, so that one match already counts for much
BLOCK_CELLS = 2**23


@saved("Weighting")
class Weighting(NamedTuple):
    """tf-idf with damped counts, for several tables side by side. The words come first.

    It is not scikit-learn's: counts may be fractional, and its damping, 1 + log, turns small ones negative.
    """

    idf: list[Float[np.ndarray, " items"]]
    view_length: float

    @classmethod
    def fit(cls, tables: Sequence[sparse.csr_array]) -> Self:
        """An item of a single document links it to no other, so it gets no weight."""
        frequencies = [np.bincount(table.indices, minlength=table.shape[1]) for table in tables]
        idf = [(df > 1) * np.log((tables[0].shape[0] + 2) / (df + 1)) for df in frequencies]
        return cls(idf, VIEW_LENGTH)

    @property
    def table_of(self) -> Int[np.ndarray, " features"]:
        return np.repeat(np.arange(len(self.idf)), list(map(len, self.idf)))

    def apply(self, tables: Sequence[sparse.csr_array]) -> sparse.csr_array:
        pairs = zip(tables, self.idf, strict=True)
        words, *views = (_unit_rows(table.log1p().multiply(idf)) for table, idf in pairs)
        return _unit_rows(sparse.hstack([words, *(self.view_length * view for view in views)]))


@saved("NeighbourSearch")
class NeighbourSearch(NamedTuple):
    """Finds a document's `n` nearest neighbours by its `n_terms` heaviest features."""

    n: int
    n_terms: int

    def __call__(
        self, features: sparse.csr_array, among: sparse.csr_array, *, but_self: bool = False
    ) -> sparse.csr_array:
        """For each row of `features`, the similarity of the few rows of `among` that are most like it."""
        n, index, terms = min(self.n, among.shape[0]), among.T.tocsr(), features.copy()
        terms.data[ranks(terms.tocoo().row, terms.data) >= self.n_terms] = 0
        terms.eliminate_zeros()
        terms.sort_indices()
        found = []
        for block in blocks(features.shape[0], among.shape[0]):
            similarity = (terms[block] @ index).toarray()
            if but_self:
                np.fill_diagonal(similarity[:, block], 0)
            best = np.argpartition(-similarity, n - 1, axis=1)[:, :n]
            values, starts = np.take_along_axis(similarity, best, axis=1), n * np.arange(len(best) + 1)
            found.append(sparse.csr_array((values.ravel(), best.ravel(), starts), similarity.shape))
        return sparse.vstack(found, format="csr")


SEARCH = NeighbourSearch(n=10, n_terms=32)  # Common words cost the most to look up, and decide the least.


def blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Runs of rows, each small enough for a dense table."""
    size = max(1, BLOCK_CELLS // max(n_columns, 1))
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of unit length, but for those of zeros."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def _unit_rows(table: sparse.sparray) -> sparse.csr_array:
    table = sparse.csr_array(table, dtype=np.float64)
    table.eliminate_zeros()
    table.data /= np.repeat(np.sqrt(table.power(2).sum(axis=1)), np.diff(table.indptr))
    return table.astype(np.float32)
