"""Which document is which, when rows are added, removed or sorted."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from jaxtyping import Int, UInt64
from scipy import sparse

from cotopic.corpus import Corpus

Identities = UInt64[np.ndarray, "docs 2"]  # digests of what a document says, and of its id


def identities(corpus: Corpus) -> Identities:
    """A document is its text; or, if it came as counts, those and its vector."""
    if corpus.texts is not None:
        said = _digests(" ".join(text.split()).encode(errors="surrogatepass") for text in corpus.texts)
    else:
        said = _row_digests(corpus.counts, _digests(str(word).encode() for word in corpus.vocabulary))
        said += 0 if corpus.vectors is None else _digests(row.tobytes() for row in corpus.vectors)
    return np.column_stack([said, _digests(name.encode(errors="surrogatepass") for name in corpus.ids)])


def _row_digests(table: sparse.csr_array, columns: np.ndarray) -> UInt64[np.ndarray, " docs"]:
    """From a digest for each of the `columns`, whose order therefore does not matter."""
    values = table.data.astype(np.float32).view(np.uint32).astype(np.uint64)
    sums = np.append(np.uint64(0), np.cumsum(columns[table.indices] * (2 * values + 1)))
    return sums[table.indptr[1:]] - sums[table.indptr[:-1]]


def new_rows(old: Identities, new: Identities) -> Int[np.ndarray, " old"]:
    """Where each old document is now, or -1. Copies of one text pair off by their ids, and then in order."""
    moved, is_free = np.full(len(old), -1), np.ones(len(new), bool)
    for ours, theirs in ((old[:, 0] * 3 + old[:, 1], new[:, 0] * 3 + new[:, 1]), (old[:, 0], new[:, 0])):
        left, right = np.flatnonzero(moved < 0), np.flatnonzero(is_free)
        _, here, there = np.intersect1d(_distinct(ours[left]), _distinct(theirs[right]), True, True)
        moved[left[here]], is_free[right[there]] = right[there], False
    return moved


def new_rows_by_features(old: sparse.csr_array, new: sparse.csr_array) -> Int[np.ndarray, " old"]:
    """For a file of the first release, which knows only which words each document has.

    Several texts may have the same words, so these count as gone unless all kept their rows.
    """
    columns = _digests(b"%d" % column for column in range(old.shape[1]))
    ours, theirs = (_row_digests(features > 0, columns) for features in (old, new))
    if np.array_equal(ours, theirs[: len(ours)]):
        return np.arange(len(ours))
    moved = new_rows(*(np.column_stack([digests, digests]) for digests in (ours, theirs)))
    twins = np.concatenate([digests[_distinct(digests) != digests] for digests in (ours, theirs)])
    return np.where(np.isin(ours, twins), -1, moved)


def _distinct(digests: np.ndarray) -> np.ndarray:
    """Each plus the number of equal ones before it."""
    order = np.argsort(digests, kind="stable")
    before = np.empty(len(order), np.uint64)
    before[order] = np.arange(len(order)) - np.searchsorted(digests[order], digests[order])
    return digests + before


def _digests(parts: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(blake2b(part, digest_size=8).digest() for part in parts), "<u8").copy()
