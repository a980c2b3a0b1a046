"""Which documents of a collection were in it before, whatever their places."""

import hashlib
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from cotopic.corpus import Corpus, View, blocks


def digests(corpus: Corpus) -> np.ndarray:
    """64 bits for each document, from its text, or else its words, and from its items in each view."""
    texts = corpus.texts
    total = _of_counts(corpus) if texts is None else _hashes(" ".join(text.split()) for text in texts)
    for view in corpus.views.values():
        total += _of_counts(view)
    return total


def places_among(earlier: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Each digest's place among the earlier ones, or -1. Copies of a document pair off in order."""
    order, by_value = np.argsort(earlier, kind="stable"), np.argsort(now, kind="stable")
    known, wanted = earlier[order], now[by_value]
    nth = np.arange(len(now)) - np.searchsorted(wanted, wanted)
    at = np.searchsorted(known, wanted) + nth
    is_there = at < np.searchsorted(known, wanted, "right")
    places = np.full(len(now), -1)
    places[by_value[is_there]] = order[at[is_there]]
    return places


def _of_counts(view: Corpus | View) -> np.ndarray:
    items = _hashes(map(str, view.vocabulary))

    def summed(block: sparse.csr_array) -> np.ndarray:
        weights = (
            2 * block.data.astype(np.float32).view(np.uint32).astype(np.uint64) + 1
        )  # Odd: no bit is lost.
        return sparse.csr_array((weights, block.indices, block.indptr), block.shape) @ items

    return np.concatenate(list(map(summed, blocks(view.counts))))


def _hashes(texts: Iterable[str]) -> np.ndarray:
    each = (hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(each), "<u8").copy()
