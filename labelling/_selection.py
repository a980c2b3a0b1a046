"""The questions that leave no document far from an answer.

Each document counts its similarity to the nearest question, times the uncertainty about its label. The sum is
submodular (facility location), so choosing greedily comes within 1 - 1/e of the best, and the first
questions of a large budget are those of a small one.
"""

import heapq
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from cotopic.corpus import closest, indicator, unit
from cotopic.runtime import Kernel, Points, saved, widened

SAMPLE = 4096
CENTRING_STEPS, CENTRING_SAMPLE = 6, 2**17


@saved("Similarity")
class Similarity(NamedTuple):
    """Vectors decide among few questions, and words once every region has its own."""

    sharpness: float
    word_weight: float

    def __call__(self, some: Points, others: Points) -> Float[np.ndarray, "some others"]:
        return self.kernel.table(some, others)

    @property
    def kernel(self) -> Kernel:
        return Kernel(words=self.word_weight, neighbourhood=1.0, sharpness=self.sharpness)


SIMILARITY = Similarity(sharpness=4.0, word_weight=0.5)


def facility_location(
    rng: np.random.Generator,
    documents: Points,
    n: int,
    *,
    similarity: Similarity,
    uncertainty: Float[np.ndarray, " docs"],
    opened: np.ndarray,
    barred: np.ndarray,
) -> Int[np.ndarray, " n"]:
    """The next `n` rows to ask about, the most useful first; fewer if no more are left.

    `uncertainty` is how much each document needs an answer near it. `opened` are the rows that have an
    answer, or will; `barred` are those that cannot be chosen, `opened` among them.
    """
    if n == 0:
        return barred[:0]
    n_barred = int(np.count_nonzero(uncertainty[barred]))  # that can take up room in the sample
    rows, weights = _priority_sample(rng, uncertainty, max(SAMPLE, 2 * (n_barred + n)))
    table = similarity(sample := documents.take(rows), sample)
    table *= weights
    reached = similarity(documents.take(opened), sample).max(axis=0, initial=0) * weights

    # A gain can only shrink, so an old one is a bound, and most are never computed again.
    bounds = [(-np.inf, int(index)) for index in np.flatnonzero(~np.isin(rows, barred))]
    chosen: list[int] = []
    while bounds and len(chosen) < n:
        _, index = heapq.heappop(bounds)
        entry = -float(np.maximum(table[index] - reached, 0).sum()), index
        if bounds and entry > bounds[0]:
            heapq.heappush(bounds, entry)
        else:
            chosen.append(index)
            reached = np.maximum(reached, table[index])
    return rows[chosen]


def centred(
    rng: np.random.Generator,
    vectors: Float[np.ndarray, "docs dimensions"],
    chosen: Int[np.ndarray, " n"],
    *,
    uncertainty: Float[np.ndarray, " docs"],
    opened: np.ndarray,
    barred: np.ndarray,
) -> Int[np.ndarray, " n"]:
    """Move each chosen row to the middle of the documents that are nearest to it, by spherical k-means.

    An early greedy choice falls between two groups, to serve both. The `opened` rows stay where they are.
    """
    n, centres = len(chosen), widened(vectors[np.append(chosen, opened)])
    if n == 0:
        return chosen
    sample, weights = _priority_sample(rng, uncertainty, CENTRING_SAMPLE)
    rows = np.union1d(sample, chosen)
    vectors, masses = widened(vectors[rows]), np.bincount(rows.searchsorted(sample), weights, len(rows))
    for _ in range(CENTRING_STEPS):
        nearest = closest(vectors, centres)
        nearest[rows.searchsorted(chosen)] = np.arange(n)
        centres[:n] = unit((indicator(nearest, n).T * masses).astype(np.float32) @ vectors)
    is_free = ~np.isin(rows, barred)
    groups = (np.flatnonzero(is_free & (nearest == group)) for group in range(n))
    return rows[[group[(vectors[group] @ at).argmax()] for at, group in zip(centres, groups, strict=False)]]


def _priority_sample(rng: np.random.Generator, weights: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `n` rows in random order, with weights that keep sums unbiased (Duffield, Lund and Thorup)."""
    priorities = weights / (1 - rng.random(len(weights)))
    order = np.argsort(-priorities, kind="stable")
    threshold = priorities[order[n]] if n < len(weights) else 0.0
    return order[:n], np.maximum(weights[order[:n]], threshold).astype(np.float32)
