"""Shuffling a table's cells among its rows, to show what its rows have in common by chance."""

import numpy as np
from scipy import sparse

from cotopic.mdc._features import TINY

# A swap succeeds in a half-full table about one time in four, so this many rounds move nine cells in ten.
_ROUNDS, _ENOUGH = 8, 0.9
# Lengths within about this share of each other are alike. That is close enough for the test of groups to keep
# its level on Zipfian noise, and leaves most rows of a small table some partners.
_LIKE_LENGTHS = 0.3
_PASSES = 3  # of the alternating fit of rows and columns


def shuffled(rng: np.random.Generator, table: sparse.csr_array) -> sparse.csr_array:
    """Return a table whose rows and columns have as many cells as these, and whose rows have the same sums.

    The values are permuted within their columns.
    """
    cells = table.tocoo()
    rows, columns = swapped_rows(rng, cells, np.ones(table.shape[0])), cells.col
    values = np.empty_like(cells.data)
    values[np.argsort(columns)] = _without_row_factors(cells)[np.lexsort((rng.random(cells.nnz), columns))]
    scales = table.sum(axis=1) / (np.bincount(rows, values, table.shape[0]) + TINY)
    return sparse.csr_array((values * scales[rows], (rows, columns)), table.shape)


def swapped_rows(rng: np.random.Generator, cells: sparse.coo_array, lengths: np.ndarray) -> np.ndarray:
    """Return a new row for each cell, whose entry of `lengths` is like that of its own row.

    Pairs of cells swap their rows, unless one would land on a cell that is there already. A dense table would
    otherwise get repeated words, which vary more than its own.
    """
    rows, columns, width = cells.row.copy(), cells.col, np.int64(cells.shape[1])
    has_moved = np.zeros(cells.nnz, bool)
    for _ in range(_ROUNDS):
        if has_moved.sum() >= _ENOUGH * cells.nnz:
            break
        order = np.argsort(np.log(lengths[rows]) + rng.uniform(0, _LIKE_LENGTHS, cells.nnz))
        pairs = order[cells.nnz % 2 :].reshape(-1, 2).T
        wanted = rows[pairs[::-1]] * width + columns[pairs]
        _, places, claims = np.unique(
            np.append(wanted, rows * width + columns), return_inverse=True, return_counts=True
        )
        pairs = pairs[:, (claims[places[: wanted.size]].reshape(2, -1) == 1).all(axis=0)]
        rows[pairs], has_moved[pairs] = rows[pairs[::-1]], True
    return rows


def _without_row_factors(cells: sparse.coo_array) -> np.ndarray:
    """Return the values, each divided by its row's factor in a fit of rows' factors times columns' factors.

    Rows were scaled to one mass. A short row's values are therefore large, and would dominate a long row.
    """
    rows, columns, fitted = cells.row, cells.col, np.ones(cells.nnz)
    for _ in range(_PASSES):
        values = cells.data * np.bincount(rows, fitted)[rows] / (np.bincount(rows, cells.data)[rows] + TINY)
        fitted = np.bincount(columns, values)[columns] / np.bincount(columns)[columns]
    return values
