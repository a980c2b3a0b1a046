"""Shuffling a table's cells among its rows, to show what clusters of rows gain by chance."""

import numpy as np
from scipy import sparse

from cotopic.mdc._features import TINY

# A swap succeeds in a half-full table about one time in four, so this many rounds move nine cells in ten.
_ROUNDS, _ENOUGH = 8, 0.9
_PASSES = 3  # of the alternating fit of rows and columns


def shuffled(rng: np.random.Generator, table: sparse.csr_array) -> sparse.csr_array:
    """Return a table whose rows and columns have as many cells as these, and whose rows have the same sums.

    Pairs of cells swap their rows, unless one would land on a cell that is there already. A dense table would
    otherwise get repeated words, which vary more than its own. The values are permuted within their columns.
    """
    cells, width = table.tocoo(), np.int64(table.shape[1])
    rows, columns, has_moved = cells.row.copy(), cells.col, np.zeros(cells.nnz, bool)
    for _ in range(_ROUNDS):
        if has_moved.sum() >= _ENOUGH * cells.nnz:
            break
        pairs = rng.permutation(cells.nnz)[cells.nnz % 2 :].reshape(2, -1)
        wanted = rows[pairs[::-1]] * width + columns[pairs]
        _, places, claims = np.unique(
            np.append(wanted, rows * width + columns), return_inverse=True, return_counts=True
        )
        pairs = pairs[:, (claims[places[: wanted.size]].reshape(2, -1) == 1).all(axis=0)]
        rows[pairs], has_moved[pairs] = rows[pairs[::-1]], True
    values = np.empty_like(cells.data)
    values[np.argsort(columns)] = _without_row_factors(cells)[np.lexsort((rng.random(cells.nnz), columns))]
    scales = table.sum(axis=1) / (np.bincount(rows, values, table.shape[0]) + TINY)
    return sparse.csr_array((values * scales[rows], (rows, columns)), table.shape)


def _without_row_factors(cells: sparse.coo_array) -> np.ndarray:
    """Return the values, each divided by its row's factor in a fit of rows' factors times columns' factors.

    Rows were scaled to one mass. A short row's values are therefore large, and would dominate a long row.
    """
    rows, columns, fitted = cells.row, cells.col, np.ones(cells.nnz)
    for _ in range(_PASSES):
        values = cells.data * np.bincount(rows, fitted)[rows] / (np.bincount(rows, cells.data)[rows] + TINY)
        fitted = np.bincount(columns, values)[columns] / np.bincount(columns)[columns]
    return values
