"""Sparse rows as fixed-length runs of `RUN` non-zeros.

Rows of any length then share one compiled shape, and each is padded by less than one run.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

RUN = 16  # a short text's worth, so that it needs little padding, and two vector registers
_LANES = 8  # numbers in a vector register
_MOST_SLICES = 8  # Each is compiled separately, so more would slow the compilation.


def count_runs(n_cells: np.ndarray) -> np.ndarray:
    """Return the number of runs in each row. An empty row gets one, so that it keeps its place."""
    return np.maximum(-(-n_cells // RUN), 1)


def cut_into_runs(
    matrix: sparse.csr_array, rows: np.ndarray, part: slice = slice(None)
) -> tuple[Int[np.ndarray, "runs run"], Float[np.ndarray, "runs run"], Int[np.ndarray, " runs"]]:
    """Return the columns, the values and the row of each run of `rows`, or of a `part` of those runs.

    A padded cell has the value 0. Nothing else of the matrix is read, so it may be on the disk.
    """
    starts, ends = matrix.indptr[rows].astype(np.int64), matrix.indptr[rows + 1]
    runs = count_runs(ends - starts)
    owners, numbers = np.repeat(np.arange(len(rows)), runs)[part], ranges(np.zeros_like(runs), runs)[part]
    cells = (starts[owners] + RUN * numbers)[:, None] + np.arange(RUN)
    filled = cells < ends[owners, None]
    columns, values = np.zeros(cells.shape, np.int32), np.zeros(cells.shape, np.float32)
    cells = cells[filled]
    columns[filled], values[filled] = matrix.indices[cells], matrix.data[cells]
    return columns, values, owners.astype(np.int32)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `arange(start, start + length)` for each pair."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def slice_width(n_columns: int) -> int:
    """Return the width of the slices in which a kernel reads a row: a multiple of a vector register."""
    return _LANES * -(-n_columns // (_LANES * _MOST_SLICES))


def power_of_two(at_least: float) -> int:
    return 1 << (int(np.ceil(at_least)) - 1).bit_length()
