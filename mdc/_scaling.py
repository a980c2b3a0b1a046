"""Rescaling a table, so that its mutual information is about what tells its rows apart."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.mdc._features import TINY, cluster_sums
from cotopic.runtime import saved

LEAST_NATS = 1e-6  # keeps a row informed though all its columns are spread evenly
SHRINKAGE = 3  # occurrences that are spread like the clusters' sizes, so that one alone is no evidence


@saved("Scaling")
class Scaling(NamedTuple):
    """A rescaling that was fitted to one table, and that applies to new rows too."""

    unit: float  # a count c becomes log(1 + c / unit); 0 leaves it as it is
    specificity: np.ndarray  # a factor for each column
    row_power: float | None  # a row of n non-zeros gets the mass n ** row_power; None leaves it its own

    @classmethod
    def none(cls, table: sparse.csr_array) -> Self:
        return cls(0.0, np.ones(table.shape[1], np.float32), None)

    @classmethod
    def equal_rows(cls, table: sparse.csr_array) -> Self:
        return cls.none(table)._replace(row_power=0)

    @classmethod
    def fit(cls, table: sparse.csr_array) -> Self:
        """Return the default rescaling, which gives every row the same mass.

        It takes logarithms, since a word that has occurred once tends to recur. Their unit is the median
        count, so that the table's scale does not matter. A column is weighed by the root of the nats by which
        it departs from an even spread over the rows, which is about its inverse document frequency.
        """
        scaling = cls.equal_rows(table)._replace(unit=float(np.median(table.data)) if table.nnz else 0.0)
        scaled, n_rows = scaling.apply(table), np.count_nonzero(np.diff(table.indptr))
        sums = scaled.sum(axis=0)
        shares = scaled.data / sums[scaled.indices]
        nats = np.bincount(scaled.indices, shares * np.log(shares * n_rows + TINY), table.shape[1])
        specificity = (sums > 0) * np.sqrt(np.maximum(nats, LEAST_NATS))
        return scaling._replace(specificity=specificity.astype(np.float32))

    def times(self, factors: np.ndarray | float) -> Self:
        return self._replace(specificity=self.specificity * factors)

    def apply(self, table: sparse.csr_array) -> sparse.csr_array:
        values = np.log1p(table.data / np.float32(self.unit)) if self.unit else table.data
        scaled = sparse.csr_array(
            (values * self.specificity[table.indices], table.indices, table.indptr), table.shape, copy=True
        )
        scaled.eliminate_zeros()
        if self.row_power is None:
            return scaled
        return _with_masses(scaled, np.diff(scaled.indptr) ** self.row_power)


def relevance(table: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the root of the KL divergence of each column's spread over the clusters from their sizes."""
    sums = cluster_sums(table, labels).astype(np.float32)
    totals, sizes = sums.sum(axis=1, keepdims=True), sums.sum(axis=0) / (sums.sum() + TINY) + TINY
    n_rows = np.bincount(table.indices, minlength=table.shape[1]).astype(np.float32)[:, None]
    shares = (sums / (totals + TINY) * n_rows + SHRINKAGE * sizes) / (n_rows + SHRINKAGE)
    return np.sqrt(np.maximum(np.sum(shares * np.log(shares / sizes + TINY), axis=1), LEAST_NATS))


def reweighed(table: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Return the table with its columns multiplied by `factors`. Each row keeps its mass."""
    scaled = sparse.csr_array((table.data * factors[table.indices], table.indices, table.indptr), table.shape)
    return _with_masses(scaled, table.sum(axis=1))


def _with_masses(table: sparse.csr_array, masses: np.ndarray) -> sparse.csr_array:
    sums = table.sum(axis=1)
    table.data *= np.repeat(masses / np.where(sums > 0, sums, 1), np.diff(table.indptr))
    return table
