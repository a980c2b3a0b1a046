"""Rescaling a table, so that its mutual information is about what tells its rows apart."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cotopic.mdc._layout import TINY
from cotopic.runtime import saved

LEAST_SPECIFICITY = 1e-6  # keeps a row informed though all its columns are spread evenly


@saved("Scaling")
class Scaling(NamedTuple):
    """A rescaling that was fitted to one table, and that applies to new rows too."""

    unit: float  # a count c becomes log(1 + c / unit); 0 leaves it as it is
    specificity: np.ndarray  # a factor for each column
    row_power: float | None  # a row of n non-zeros gets the mass n ** row_power; None leaves it its own

    @classmethod
    def fit(
        cls,
        table: sparse.csr_array,
        *,
        damp: bool = False,
        specific: bool = False,
        row_power: float | None = None,
    ) -> "Scaling":
        """Choose the rescaling.

        Args:
            table: Canonical counts.
            damp: Take logarithms, since a word that has occurred once tends to recur. The unit is the
                median count, so that the table's scale does not matter.
            specific: Weigh a column by how far it is from an even spread over the rows, in nats. For a
                table of zeros and ones, this is about the inverse document frequency.
            row_power: 0 gives each row the same mass, so that long documents do not decide the clusters.
                At 0.5, mass grows with a row's length as its precision does.
        """
        unit = float(np.median(table.data)) if damp and table.nnz else 0.0
        scaling = cls(unit, np.ones(table.shape[1], np.float32), row_power)
        if not specific:
            return scaling
        scaled = scaling._replace(row_power=0).apply(table)
        shares = scaled.data / scaled.sum(axis=0)[scaled.indices]
        n_rows = np.count_nonzero(np.diff(scaled.indptr))
        nats = np.bincount(scaled.indices, shares * np.log(shares * n_rows + TINY), table.shape[1])
        seen = np.bincount(scaled.indices, minlength=table.shape[1]) > 0
        return scaling._replace(specificity=(seen * np.maximum(nats, LEAST_SPECIFICITY)).astype(np.float32))

    def apply(self, table: sparse.csr_array) -> sparse.csr_array:
        scaled = table.astype(np.float64)
        if self.unit:
            scaled.data = np.log1p(scaled.data / self.unit)
        scaled.data *= self.specificity[scaled.indices]
        scaled.eliminate_zeros()
        if self.row_power is not None:
            lengths = np.diff(scaled.indptr)
            wanted, mass = np.repeat([lengths**self.row_power, scaled.sum(axis=1)], lengths, axis=1)
            scaled.data *= wanted / mass
        return scaled
