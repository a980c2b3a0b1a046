"""Documents as batches of one shape, so that a fit compiles once.

Each document's non-zero counts are cut into runs of `RUN` cells, and a batch holds a fixed number of runs.
Padding is less than one run for each document, whatever the mix of lengths.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy import sparse

from cotopic.corpus import Corpus, as_counts, rows_in_step
from cotopic.models._sparse import sparse_product
from cotopic.runtime import RUN, Devices, count_runs, cut_into_runs, power_of_two, saved

# Batches in each call to the device, which spreads the cost of the call. A stack of them is a *chunk*.
CHUNK = 16
# The smallest capacity of a batch. Below it, a step costs the same however little it holds.
_FEWEST_RUNS = 256
# The fewest rows of a batch. Rows are cheap, and with too few, a series of short documents would fill them
# before it filled the runs.
_FEWEST_DOCUMENTS = 64
# A batch is enlarged for more hardware only while an epoch keeps this many steps, since a fit needs a number
# of steps however large they are.
_FEWEST_STEPS = 128
# An accelerator's batch may be this many times a CPU's. It is an order of magnitude, and was not measured.
_ACCELERATOR = 16


@saved("Runs")
@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Runs:
    """A sparse docs x words matrix. Run `r` holds cells of row `documents[r]`; a padded cell's value is 0."""

    words: Int[Array, "runs run"]
    values: Float[Array, "runs run"]
    documents: Int[Array, " runs"]
    shape: tuple[int, int] = field(metadata={"static": True})
    ndim: ClassVar = 2  # NumPyro asks an observation for this and for its shape

    def sum_by_document(self, cells: Float[Array, "runs run"]) -> Float[Array, " docs"]:
        """Return each document's sum of `cells`, which has a number for each cell of this matrix."""
        return jax.ops.segment_sum(cells.sum(axis=-1), self.documents, self.shape[0], indices_are_sorted=True)

    @property
    def lengths(self) -> Float[Array, " docs"]:
        """The number of tokens in each document."""
        return self.sum_by_document(self.values) + self._padding

    def __matmul__(self, matrix: Float[Array, "words ..."]) -> Float[Array, "docs ..."]:
        """Return the product with a dense matrix or vector, at the cost of the non-zeros."""
        if (matrix := jnp.asarray(matrix)).shape[:1] != self.shape[1:]:
            raise ValueError(f"Counts of the shape {self.shape} cannot multiply one of {matrix.shape}.")
        of_runs = sparse_product(self.values, matrix.reshape(len(matrix), -1), self.words)
        of_runs = of_runs.reshape(-1, *matrix.shape[1:])
        sums = jax.ops.segment_sum(of_runs, self.documents, self.shape[0], indices_are_sorted=True)
        return sums + self._padding.reshape(-1, *[1] * (matrix.ndim - 1)) * matrix[0]

    def todense(self) -> Float[Array, "docs words"]:
        dense = jnp.zeros(self.shape, self.values.dtype).at[:, 0].set(self._padding)
        return dense.at[self.documents[:, None], self.words].add(self.values)

    @property
    def _padding(self) -> Float[Array, " docs"]:
        """1 for each row that only pads the batch, and 0 for a document.

        Such a row reads as one token, so that a program may divide by a length.
        """
        return jnp.ones(self.shape[0], self.values.dtype).at[self.documents].set(0)


@saved("Batch")
@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Batch:
    """What a program is called with: `batch.counts`, `batch.size`, and `batch[name]` for any column.

    The other fields are for the engine, which masks the padding and scales the batch up to the corpus.
    """

    columns: dict[str, Any]
    present: Bool[Array, " docs"]  # false for padding
    share: Float[Array, ""]  # of the corpus; 0 for a batch that only pads a chunk
    fill: Float[Array, ""]  # the share of the batch's capacity for runs that is used
    rows: Int[Array, " docs"]  # each document's place in the data

    @property
    def size(self) -> int:
        return self.present.shape[-1]

    @property
    def counts(self) -> Runs:
        return self["counts"]

    @property
    def n_words(self) -> int:
        return self.counts.shape[1]

    @property
    def n_tokens(self) -> Float[Array, ""]:
        return jnp.asarray(sum(part.values.sum() for part in self.columns.values() if isinstance(part, Runs)))

    def get(self, name: str) -> Any:
        """Return the column `name`, or None if the data lacks it."""
        return self.columns.get(name)

    def __getitem__(self, name: str) -> Any:
        if name not in self.columns:
            raise KeyError(f"The program reads the column {name!r}, but the data has {sorted(self.columns)}.")
        return self.columns[name]


class Batches:
    """Cuts data into batches: a count matrix, or a mapping of count matrices and arrays with the same rows.

    By default a batch holds about as many non-zeros as there are words. A step then spends as long on the
    documents as on the topics, any one document fits, and the shape does not depend on the corpus's size.
    Where the corpus has steps to spare, each further device adds that capacity again.

    With `size`, a batch holds about that many documents on any hardware. With `whole`, one batch holds all
    the documents. `padded` then rounds its shape up, so that similar corpora share compiled code.

    A batch is gathered from the matrices when it is needed, so they may be on the disk.
    """

    def __init__(
        self,
        data: Any,
        *,
        size: int | None = None,
        whole: bool = False,
        padded: bool = False,
        devices: Devices | None = None,
    ) -> None:
        self.columns = columns = as_columns(data)
        self.devices = devices = devices or Devices()
        self._matrices = {name: column for name, column in columns.items() if sparse.issparse(column)}
        self._arrays = {name: column for name, column in columns.items() if name not in self._matrices}
        self._runs = np.max(
            [count_runs(np.diff(matrix.indptr)) for matrix in self._matrices.values()], axis=0
        )
        self.n_documents, self._total = len(self._runs), int(self._runs.sum())
        self._length = 1 if whole else CHUNK
        if whole:
            self._capacity, self._size = self._total, self.n_documents
            if padded:
                self._capacity, self._size = (
                    _round_size(self._capacity, 1024, 2**14),
                    _round_size(self._size, 128, 2**10),
                )
            return
        if size is None:
            n_words = max(matrix.shape[1] for matrix in self._matrices.values())
            self._capacity = power_of_two(max(n_words / RUN, _FEWEST_RUNS))
            most = self._capacity * devices.count * (1 if devices.are_cpus else _ACCELERATOR)
            while 2 * self._capacity <= min(most, self._total / _FEWEST_STEPS):
                self._capacity *= 2
            # A tenth more rows than the mean needs, rounded up to 2**k or 3 * 2**k to share compiled code.
            rows = max(1.1 * self._capacity / self._runs.mean(), _FEWEST_DOCUMENTS)
            self._size = min(power_of_two(rows), 3 * power_of_two(rows / 3))
        else:
            self._size = min(size, self.n_documents)
            self._capacity = int(max(np.ceil(self._size * self._runs.mean()), self._runs.max()))

    @property
    def shape(self) -> tuple[int, int]:
        """The most documents in a batch, and the most runs."""
        return self._size, self._capacity

    @property
    def per_epoch(self) -> int:
        """About how many batches it takes to hold every document."""
        return max(-(-self._total // self._capacity), -(-self.n_documents // self._size))

    def first(self) -> Batch:
        """Return the batch of the first documents, whose shapes are those of every batch."""
        return next(self.in_order(np.arange(min(self._size, self.n_documents))))[1]

    def in_order(self, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """Yield these rows, or all, as pairs of the rows' numbers and the batch that holds them."""
        for some in self._split(np.arange(self.n_documents) if rows is None else rows):
            yield some, self._batch(some, 1.0, slice(0, self._capacity))

    def without_columns(self) -> Self:
        """Return the same batches with only their `rows`, and none of the data."""
        bare = copy(self)
        bare._matrices, bare._arrays = {}, {}
        return bare

    def blank(self) -> Batch:
        """Return a batch of one row with these columns' shapes, and nothing of the data."""
        columns: dict[str, Any] = {
            name: np.ones((1, *a.shape[1:]), a.dtype) for name, a in self._arrays.items()
        }
        for name, matrix in self._matrices.items():
            word = sparse.eye_array(1, matrix.shape[1], format="csr")
            columns[name] = _gather(word, np.arange(1), slice(0, 1), 1)
        leaves: Any = np.ones(1, bool), np.float32(1), np.float32(1), np.zeros(1, np.int32)
        return Batch(columns, *leaves)

    def chunks(self, order: np.ndarray, share: float = 1.0) -> Iterator[Batch]:
        """Yield the documents in `order`, as stacks of batches.

        `share` is how much of the corpus this data is. Only the runs of this host's devices are read.
        """
        groups, own = self._split(order), self.devices.own(self.devices.rounded(self._capacity))
        while batches := [self._batch(rows, share, own) for rows in islice(groups, self._length)]:
            padding = [jax.tree.map(np.zeros_like, batches[0])] * (self._length - len(batches))
            yield jax.tree.map(lambda *leaves: np.stack(leaves), *batches, *padding)

    def shardings(self, chunk: Batch) -> Any:
        """Return a chunk's shardings. Runs are divided among the devices, and all else is replicated."""

        def of(part: Any) -> Any:
            sharding = self.devices.cut(1) if isinstance(part, Runs) else self.devices.whole
            return jax.tree.map(lambda _: sharding, part)

        return jax.tree.map(of, chunk, is_leaf=lambda part: isinstance(part, Runs))

    def _split(self, order: np.ndarray) -> Iterator[np.ndarray]:
        """Yield consecutive rows that fill a batch."""
        ends, start = np.concatenate([[0], np.cumsum(self._runs[order])]), 0
        while start < len(order):
            stop = int(np.searchsorted(ends, ends[start] + self._capacity, "right")) - 1
            stop = min(stop, start + self._size)
            yield order[start:stop]
            start = stop

    def _batch(self, rows: np.ndarray, share: float, own: slice) -> Batch:
        """Return the batch of these rows, with only the part `own` of their runs."""
        present, runs = np.arange(self._size) < len(rows), self._runs[rows].sum()
        # Padding repeats real rows, because a program's density need not be finite at zeros.
        padded = np.resize(rows, self._size).astype(np.int32)
        columns: dict[str, Any] = {name: array[padded] for name, array in self._arrays.items()}
        columns |= {name: _gather(matrix, rows, own, self._size) for name, matrix in self._matrices.items()}
        leaves: Any = (
            present,
            np.float32(share * runs / self._total),
            np.float32(runs / self._capacity),
            padded,
        )
        return Batch(columns, *leaves)


def as_batch(data: Any) -> Batch:
    """Return all of `data` as one batch, to call a program through NumPyro's `Predictive`, NUTS or SVI."""
    return jax.device_put(Batches(data, whole=True).first())


@rows_in_step
def as_columns(data: Any) -> dict[str, Any]:
    """Return the data as checked columns: CSR count matrices, and other arrays in JAX's precision."""
    given = dict(data) if isinstance(data, Mapping) else {"counts": data}
    columns = {name: _as_column(name, column) for name, column in given.items()}
    if not any(sparse.issparse(column) for column in columns.values()):
        raise ValueError(f"The data needs 'counts' or another sparse matrix, but has {sorted(columns)}.")
    rows = {name: column.shape[0] for name, column in columns.items()}
    if len(set(rows.values())) > 1:
        raise ValueError(f"Every column needs one row for each document, but their lengths are {rows}.")
    if 0 in rows.values():
        raise ValueError("The data has no documents.")
    return columns


def _as_column(name: str, column: Any) -> Any:
    if name == "counts" or isinstance(column, Corpus) or sparse.issparse(column):
        return as_counts(column, name)
    array = np.asarray(column)
    if array.ndim == 0 or array.dtype.kind not in "biuf":
        raise ValueError(f"The column {name!r} needs numbers, a row for each document; got {array.dtype}.")
    if array.dtype.kind in "iu" and array.size and not -(2**31) <= array.min() <= array.max() < 2**31:
        raise ValueError(f"The column {name!r} has whole numbers that 32 bits cannot hold. Rescale it.")
    types: dict[str, Any] = {"b": bool, "f": jnp.result_type(float)}
    return array.astype(types.get(array.dtype.kind, np.int32), copy=False)


def _round_size(size: int, least: int, most_padding: int) -> int:
    """Return a power of two, or for a large size one of eight steps between two powers."""
    step = max(min(power := power_of_two(max(size, least)), most_padding), power // 16)
    return -(-size // step) * step


def _gather(matrix: sparse.csr_array, rows: np.ndarray, own: slice, size: int) -> Runs:
    """Return the part `own` of these rows' runs. Padding follows them, and belongs to the last row."""
    *cells, documents = cut_into_runs(matrix, rows, own)
    padding = 0, own.stop - own.start - len(documents)
    leaves: Any = [np.pad(part, (padding, (0, 0))) for part in cells]
    leaves += [np.pad(documents, padding, constant_values=len(rows) - 1)]
    return Runs(*leaves, shape=(size, matrix.shape[1]))  # type: ignore[misc]
