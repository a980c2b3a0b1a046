"""Documents as batches of one shape, so that a fit compiles once.

Each document's non-zero counts are cut into runs of `RUN` cells, and a batch holds a fixed number of runs.
Padding is less than one run for each document, whatever the mix of lengths.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy import sparse

from cotopic.corpus._corpus import Corpus, as_counts

RUN = 16
CHUNK = 16  # batches for each call to the device
_FEWEST_RUNS = 256  # below this, a step costs the same however little it holds
_FEWEST_DOCUMENTS = 64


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
        return jax.ops.segment_sum(cells.sum(axis=-1), self.documents, self.shape[0], indices_are_sorted=True)

    @property
    def lengths(self) -> Float[Array, " docs"]:
        return self.sum_by_document(self.values)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Batch:
    """What a program is called with: `batch.counts`, `batch.size`, and `batch[name]` for any column.

    The other fields are for the engine, which masks the padding and scales the batch up to the corpus.
    """

    columns: dict[str, Any]
    present: Bool[Array, " docs"]  # false for padding
    share: Float[Array, ""]  # of the corpus; 0 for a batch that only pads a chunk
    fill: Float[Array, ""]  # of the room for runs

    @property
    def size(self) -> int:
        return self.present.shape[-1]

    @property
    def counts(self) -> Runs:
        return self["counts"]

    @property
    def n_words(self) -> int:
        return self.counts.shape[1]

    def get(self, name: str) -> Any:
        return self.columns.get(name)

    def __getitem__(self, name: str) -> Any:
        if name not in self.columns:
            raise KeyError(f"The program reads the column {name!r}, but the data has {sorted(self.columns)}.")
        return self.columns[name]


class Batches:
    """Cuts data into batches: a count matrix, or a mapping of count matrices and arrays with the same rows.

    A batch has room for about as many non-zeros as there are words. A step then spends as long on the
    documents as on the topics, any one document fits, and the shape does not depend on the corpus's size.
    With `whole`, one batch holds every document and no other.
    """

    def __init__(self, data: Any, *, whole: bool = False) -> None:
        self.columns = columns = as_columns(data)
        self._matrices = {name: _Cut(column) for name, column in columns.items() if sparse.issparse(column)}
        self._arrays = {name: column for name, column in columns.items() if name not in self._matrices}
        self._runs = np.max([matrix.runs for matrix in self._matrices.values()], axis=0)
        self.n_documents, self._total = len(self._runs), int(self._runs.sum())
        if whole:
            self._room, self._size, self._length = self._total, self.n_documents, 1
        else:
            n_words = max(matrix.n_words for matrix in self._matrices.values())
            self._room = _power_of_two(max(n_words / RUN, _FEWEST_RUNS))
            self._size = _power_of_two(max(1.25 * self._room / self._runs.mean(), _FEWEST_DOCUMENTS))
            self._length = CHUNK

    @property
    def n_tokens(self) -> float:
        return sum(matrix.n_tokens for matrix in self._matrices.values())

    @property
    def per_epoch(self) -> int:
        """About how many batches it takes to hold every document."""
        return max(-(-self._total // self._room), -(-self.n_documents // self._size))

    def first(self) -> Batch:
        return self._batch(next(self._split(np.arange(self.n_documents))), 1.0)

    def chunks(self, order: np.ndarray, share: float = 1.0) -> Iterator[Batch]:
        """The documents in `order`, as stacks of batches. `share` is how much of the corpus this data is."""
        groups = list(self._split(order))
        for start in range(0, len(groups), self._length):
            batches = [self._batch(group, share) for group in groups[start : start + self._length]]
            padding = [jax.tree.map(np.zeros_like, batches[0])] * (self._length - len(batches))
            yield jax.tree.map(lambda *leaves: np.stack(leaves), *batches, *padding)

    def _split(self, order: np.ndarray) -> Iterator[np.ndarray]:
        ends = np.concatenate([[0], np.cumsum(self._runs[order])])
        start = 0
        while start < len(order):
            stop = min(int(np.searchsorted(ends, ends[start] + self._room, "right")) - 1, start + self._size)
            yield order[start:stop]
            start = stop

    def _batch(self, rows: np.ndarray, share: float) -> Batch:
        # Padding repeats real rows, because a program's density need not be finite at zeros.
        columns: dict[str, Any] = {name: a[np.resize(rows, self._size)] for name, a in self._arrays.items()}
        columns |= {name: cut.take(rows, self._room, self._size) for name, cut in self._matrices.items()}
        runs = self._runs[rows].sum()
        leaves: Any = (
            np.arange(self._size) < len(rows),
            np.float32(share * runs / self._total),
            np.float32(runs / self._room),
        )
        return Batch(columns, *leaves)


def as_batch(data: Any) -> Batch:
    """All of `data` as one batch, for calling a program through NumPyro's `Predictive`, NUTS or SVI."""
    return jax.device_put(Batches(data, whole=True).first())


def as_columns(data: Any) -> dict[str, Any]:
    """Named columns, checked: count matrices as CSR, and everything else as a 32-bit or boolean array."""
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
    return array.astype({"b": bool, "f": np.float32}.get(array.dtype.kind, np.int32), copy=False)


class _Cut:
    """A whole matrix as runs. An empty document gets one empty run, so that it has a share of the corpus."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        cells = np.diff(matrix.indptr)
        self.n_words, self.n_tokens = matrix.shape[1], float(matrix.data.sum(dtype=np.float64))
        self.runs = np.maximum(-(-cells // RUN), 1).astype(np.int64)
        self._starts = np.cumsum(self.runs) - self.runs
        places = _ranges(self._starts * RUN, cells)
        shape = (self.runs.sum() + 1, RUN)  # the last run is the padding
        self._words, self._values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        self._words.reshape(-1)[places] = matrix.indices
        self._values.reshape(-1)[places] = matrix.data

    def take(self, rows: np.ndarray, room: int, size: int) -> Runs:
        runs = self.runs[rows]
        picks, documents = np.full(room, -1), np.full(room, size - 1, np.int32)
        picks[: runs.sum()] = _ranges(self._starts[rows], runs)
        documents[: runs.sum()] = np.repeat(np.arange(len(rows)), runs)
        leaves: Any = self._words[picks], self._values[picks], documents
        return Runs(*leaves, shape=(size, self.n_words))  # type: ignore[misc]


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, joined."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def _power_of_two(at_least: float) -> int:
    return 1 << (int(np.ceil(at_least)) - 1).bit_length()
