"""Recognising documents after rows have been added, removed or sorted.

A document is identified by its content. That is its text or, if it has none, its counts and its vector. Its
id and its items in the views only tell duplicates apart. No digest depends on any other document.
"""

from collections.abc import Iterable
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cotopic.corpus._rows import blocks
from cotopic.corpus._view import View

if TYPE_CHECKING:
    from cotopic.corpus._corpus import Corpus

CONTENT, ID, VIEWS = range(3)  # the columns of `identities`

# The columns to match by, the most reliable first. An id may be only a row's number, so views come before it.
_MATCHES = [CONTENT, VIEWS, ID], [CONTENT, VIEWS], [CONTENT, ID], [CONTENT]
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a product loses no bit


def identities(corpus: "Corpus") -> np.ndarray:
    """Return documents x 3 digests of 64 bits: of each document's content, its id and its views."""
    content = content_digests(corpus._words) if corpus._digests is None else corpus._digests
    if corpus.texts is None and corpus.vectors is not None:
        content = content + _digests(row.tobytes() for row in corpus.vectors)
    views = sum(map(content_digests, corpus.views.values()), np.zeros(len(corpus), np.uint64))
    return np.column_stack([content, _text_digests(map(str, corpus._ids)), views])


def locate(some: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the row in `among` of each of `some` identities, or -1. No row is given twice.

    Duplicates are matched by their views and ids, and then in order. Either array may lack the last columns.
    """
    rows, is_free = np.full(len(some), -1), np.ones(len(among), bool)
    for columns in _MATCHES:
        if max(columns) < min(some.shape[1], among.shape[1]):
            left, right = np.flatnonzero(rows < 0), np.flatnonzero(is_free)
            keys = _keys(some[left][:, columns]), _keys(among[right][:, columns])
            _, here, there = np.intersect1d(*keys, assume_unique=True, return_indices=True)
            rows[left[here]], is_free[right[there]] = right[there], False
    return rows


def content_digests(view: View) -> np.ndarray:
    """Return a digest of each row's text, whatever its spacing; or, without texts, of its named counts."""
    if view.texts is not None:
        return _text_digests(" ".join(text.split()) for text in view.texts)
    items = _text_digests(map(str, view.vocabulary))

    def summed(block: sparse.csr_array) -> np.ndarray:
        odd_weights = 2 * block.data.astype(np.float32).view(np.uint32).astype(np.uint64) + 1
        return sparse.csr_array((odd_weights, block.indices, block.indptr), block.shape) @ items

    return np.concatenate([np.zeros(0, np.uint64), *map(summed, blocks(view.counts))])


def _keys(columns: np.ndarray) -> np.ndarray:
    """Return one digest for each row, plus the number of equal rows above it, so that all are distinct."""
    keys = np.zeros(len(columns), np.uint64)
    for column in columns.T:
        keys = (keys + column) * _MIXER
    order = np.argsort(keys, kind="stable")
    keys[order] += (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])).astype(np.uint64)
    return keys


def _text_digests(texts: Iterable[str]) -> np.ndarray:
    return _digests(text.encode(errors="surrogatepass") for text in texts)


def _digests(parts: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(blake2b(part, digest_size=8).digest() for part in parts), "<u8").copy()
