"""How alike documents are, and which are nearest: exactly, on the host or on an accelerator.

A table of similarities is made a block of rows at a time, and reduced where it was made. On a CPU, SciPy's
sparse products beat XLA's and compile nothing.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from math import isqrt
from operator import iadd
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from cotopic.runtime._container import saved
from cotopic.runtime._devices import Devices, jax_defaults
from cotopic.runtime._ragged import power_of_two

BLOCK_CELLS = 2**23  # of a table on the host, which is then 32 MB
DEVICE_CELLS = 2**26  # of a table on an accelerator, which is then 256 MB
CELLS_FOR_EACH_VALUE = 20  # up to which a sparse table is multiplied as a dense one
WIDE = 100  # columns for each wanted one, at which `_contenders` leaves a tenth of a row to sort


@saved("Points")
class Points(NamedTuple):
    """Documents as tf-idf features and as dense embeddings. An empty document has zeros for both."""

    features: sparse.csr_array
    vectors: Float[np.ndarray, "docs dimensions"]
    sentences: Float[np.ndarray, "docs components"] | None = None  # their sentence vectors

    @classmethod
    def of_vectors(cls, vectors: np.ndarray) -> Self:
        return cls(sparse.csr_array((len(vectors), 0), dtype=np.float32), vectors)

    @classmethod
    def of_features(cls, features: sparse.csr_array, sentences: np.ndarray | None = None) -> Self:
        return cls(features, np.zeros((features.shape[0], 0), np.float32), sentences)

    def take(self, rows: np.ndarray | slice) -> Self:
        sentences = None if self.sentences is None else widened(self.sentences[rows])
        return type(self)(self.features[rows], widened(self.vectors[rows]), sentences)

    def followed_by(self, others: "Points") -> Self:
        """Return these documents and then the others."""
        features = sparse.vstack([self.features, others.features], format="csr")
        sentences = [part.sentences for part in (self, others) if part.sentences is not None]
        vectors = np.vstack([self.vectors, others.vectors])
        return type(self)(features, vectors, np.vstack(sentences) if sentences else None)

    def combined(self, weights: Float[np.ndarray, "sums docs"]) -> Self:
        """Return a weighted sum of the documents for each row of `weights`."""
        matrix = sparse.csr_array(weights, dtype=np.float32)
        sentences = None if self.sentences is None else matrix @ self.sentences
        return type(self)(matrix @ self.features, matrix @ self.vectors, sentences)


@saved("Kernel")
class Kernel(NamedTuple):
    """A weighted sum of the ways in which two documents are alike.

    `words`, `sentences` and `region` weigh the inner products of their features, sentence vectors and
    vectors. `neighbourhood` weighs exp(sharpness * (cosine - 1)) of the vectors, which only near ones share.
    """

    words: float = 0.0
    sentences: float = 0.0
    region: float = 0.0
    neighbourhood: float = 0.0
    sharpness: float = 0.0
    constant: float = 0.0

    def table(self, some: Points, others: Points) -> Float[np.ndarray, "some others"]:
        return np.vstack([table for [table] in self._reduced(some, others, _whole, _whole)])

    def times(self, some: Points, others: Points, matrix: np.ndarray) -> Float[np.ndarray, "some columns"]:
        """Return the product of `table` with an others x columns matrix."""
        return np.vstack([part for [part] in self._reduced(some, others, _times, _times, matrix)])

    def nearest(
        self, some: Points, others: Points, n: int
    ) -> tuple[Int[np.ndarray, "some n"], Float[np.ndarray, "some n"]]:
        """Return the rows of each document's `n` nearest others, in order, and their similarities."""
        n = min(n, len(others.vectors))
        values, rows = zip(*self._reduced(some, others, partial(_largest, n), _top_k(n)), strict=True)
        return np.vstack(rows), np.vstack(values)

    def closest(self, some: Points, others: Points) -> Int[np.ndarray, " some"]:
        return self.nearest(some, others, 1)[0][:, 0].astype(np.intp)

    def links(self, some: Points, others: Points, n: int, *, but_self: bool = False) -> sparse.csr_array:
        """Return the positive similarities of each document to its `n` nearest others.

        With `but_self`, `some` are the first rows of `others`, and no document is linked to itself.
        """
        rows, values = self.nearest(some, others, n + but_self)
        if but_self:
            is_other = rows != np.arange(len(rows))[:, None]
            values = values * (is_other & (is_other.cumsum(axis=1) <= n))
        starts, shape = rows.shape[1] * np.arange(len(rows) + 1), (len(rows), len(others.vectors))
        links = sparse.csr_array((values.clip(0).ravel(), rows.ravel(), starts), shape)
        links.eliminate_zeros()
        return links

    def _reduced(
        self, some: Points, others: Points, on_host: Callable, on_device: Callable, *arrays: np.ndarray
    ) -> Iterator[tuple[np.ndarray, ...]]:
        n_docs, n_others = len(some.vectors), len(others.vectors)
        if Devices().are_cpus or not n_docs:
            index = sparse.csr_array(self.words * others.features.T)
            # A product with a few full rows, such as centroids, is several times faster if they are dense.
            is_full = np.prod(index.shape) <= min(CELLS_FOR_EACH_VALUE * index.nnz, BLOCK_CELLS)
            index = index.toarray() if is_full else index
            for run in blocks(max(n_docs, 1), n_others):
                block = some.take(run)
                words: Any = block.features @ index if self.words else None
                words = words.toarray() if sparse.issparse(words) else words
                yield on_host(_summed(np, self, words, block, others), *arrays)
            return
        width = max(*others.features.shape, others.features.nnz, 1)
        size = power_of_two(min(n_docs, DEVICE_CELLS / width))
        with jax_defaults(), jax.default_matmul_precision("highest"):
            there = jax.device_put((_padded(others, n_others), *arrays))
            for start in range(0, n_docs, size):
                block = jax.device_put(_padded(some.take(slice(start, start + size)), size))
                used = tuple(map(bool, self))
                found = _on_device(used, others.features.shape[1], on_device, self, block, *there)
                yield tuple(part[: n_docs - start] for part in jax.device_get(found))


def blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Return slices of the rows, each small enough for a dense table."""
    size = max(1, BLOCK_CELLS // max(n_columns, 1))
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def widened(vectors: np.ndarray) -> np.ndarray:
    """Return the vectors in at least 32 bits. A large collection's are stored in 16."""
    return vectors.astype(np.promote_types(vectors.dtype, np.float32), copy=False)


def _summed(xp: Any, kernel: Kernel, words: Any, some: Points, others: Points, used: Any = None) -> Any:
    """Return the similarities, computed with `xp`, which is NumPy or JAX's.

    `words` is their term for the features, already weighted. `used` says which traced weights are not zero.
    """
    used, parts = Kernel(*used or kernel), []
    if used.words:
        parts.append(words)
    if used.sentences and some.sentences is not None and others.sentences is not None:
        parts.append(kernel.sentences * some.sentences @ others.sentences.T)
    if used.region or used.neighbourhood:
        overlap = some.vectors @ others.vectors.T
        parts += [kernel.region * overlap] if used.region else []
        if used.neighbourhood:
            parts.append(kernel.neighbourhood * xp.exp(kernel.sharpness * (overlap - 1)))
    if used.constant:
        parts.append(kernel.constant)
    return reduce(iadd, parts)


def _whole(table: Any) -> tuple[Any]:
    return (table,)


def _times(table: Any, matrix: Any) -> tuple[Any]:
    return (table @ matrix,)


def _largest(n: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `n` largest cells, in order, and their columns."""
    if n > 1 and table.shape[1] >= WIDE * n:
        columns = _contenders(n, table)
        values, places = _sorted_largest(n, np.take_along_axis(table, columns, 1))
        return values, np.take_along_axis(columns, places, 1)
    return _sorted_largest(n, table)


def _sorted_largest(n: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = table.argmax(axis=1)[:, None] if n == 1 else np.argpartition(-table, n - 1, axis=1)[:, :n]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(table, best, 1), axis=1), 1)
    return np.take_along_axis(table, best, 1), best


def _contenders(n: int, table: np.ndarray) -> Int[np.ndarray, "rows contenders"]:
    """Return columns that include each row's `n` largest: those of the `n` groups with the largest maxima."""
    n_rows, width = table.shape
    whole = (size := isqrt(width // n)) * (n_groups := width // size)
    _, groups = _sorted_largest(n, table[:, :whole].reshape(n_rows, size, n_groups).max(axis=1))
    members = groups[:, :, None] + n_groups * np.arange(size)
    return np.hstack([members.reshape(n_rows, n * size), np.tile(np.arange(whole, width), (n_rows, 1))])


@cache  # JAX knows a function that it has compiled by its identity.
def _top_k(n: int) -> Callable[[Array], Any]:
    return lambda table: jax.lax.top_k(table, n)


def _padded(points: Points, n_rows: int) -> Points:
    """Return the points padded to `n_rows`, with their features as coordinates padded to a power of two."""

    def pad(array: np.ndarray, length: int) -> np.ndarray:
        return np.pad(array, [(0, length - len(array)), *[(0, 0)] * (array.ndim - 1)])

    cells = points.features.tocoo()
    features = tuple(pad(part, power_of_two(max(cells.nnz, 1))) for part in (cells.data, *cells.coords))
    return Points(features, *jax.tree.map(partial(pad, length=n_rows), points[1:]))


@partial(jax.jit, static_argnums=(0, 1, 2))
def _on_device(
    used: tuple[bool, ...],
    n_features: int,
    reduction: Callable,
    kernel: Kernel,
    some: Points,
    others: Points,
    *arrays: Array,
) -> tuple[Array, ...]:
    words = None
    if Kernel(*used).words:
        values, rows, columns = some.features
        dense = jnp.zeros((n_features, len(some.vectors))).at[columns, rows].add(kernel.words * values)
        values, rows, columns = others.features
        words = jax.ops.segment_sum(values[:, None] * dense[columns], rows, len(others.vectors)).T
    return reduction(_summed(jnp, kernel, words, some, others, used), *arrays)
