"""The canonical count matrix, which everything past the edge of the package may trust."""

from typing import Any

import numpy as np
from scipy import sparse

from cotopic.corpus._rows import LARGEST_INDEX, blocks

_LARGEST_COUNT = np.finfo(np.float32).max


def canonical(matrix: Any, name: str) -> sparse.csr_array:
    """A checked copy: float32 values, int32 indices in order, no duplicates and no stored zeros.

    A read-only matrix that is already so, such as one on the disk, is shared instead.
    """
    if _can_be_shared(matrix):
        return sparse.csr_array(matrix)
    if not sparse.issparse(matrix):
        matrix = np.asarray(matrix)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a 2-D table of counts, but its shape is {matrix.shape}.")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, but its dtype is {matrix.dtype}.")

    # Widen first: duplicates would wrap around if they were summed as small integers.
    counts = sparse.csr_array(matrix.astype(np.promote_types(matrix.dtype, np.float32)))
    if max(counts.nnz, *counts.shape) > LARGEST_INDEX:
        raise ValueError(f"{name} has more than {LARGEST_INDEX:,} rows, columns or non-zeros.")
    counts.sum_duplicates()
    _check_values(counts, name)

    counts.data = counts.data.astype(np.float32, copy=False)
    counts.indices, counts.indptr = (a.astype(np.int32, copy=False) for a in (counts.indices, counts.indptr))
    counts.eliminate_zeros()
    return counts


def _can_be_shared(matrix: Any) -> bool:
    if not sparse.issparse(matrix) or (matrix.format, matrix.ndim, matrix.dtype) != ("csr", 2, np.float32):
        return False
    if matrix.data.flags.writeable or (matrix.indices.dtype != np.int32 and matrix.nnz <= LARGEST_INDEX):
        return False
    return all(
        block.has_canonical_format and np.all((block.data > 0) & (block.data <= _LARGEST_COUNT))
        for block in blocks(matrix)
    )


def _check_values(counts: sparse.csr_array, name: str) -> None:
    valid = (counts.data >= 0) & (counts.data <= _LARGEST_COUNT)
    if valid.all():
        return
    first = valid.argmin()
    value, row = counts.data[first], np.searchsorted(counts.indptr, first, side="right") - 1
    found = f"{name} holds {'NaN' if np.isnan(value) else f'{value:g}'} at row {row}"
    found += f", column {counts.indices[first]}"
    if value < 0:
        raise ValueError(f"Negative values in data cannot be counts: {found}.")
    raise ValueError(f"Counts must be finite in float32: {found}.")
