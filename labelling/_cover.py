"""The questions that leave no document far from an answer.

Each document counts its likeness to the nearest question, times the doubt about its label. The sum is
submodular (facility location), so choosing greedily comes within 1 - 1/e of the best, and the first
questions of a large budget are those of a small one.
"""

import heapq

import numpy as np
from jaxtyping import Float, Int

from cotopic.labelling._features import blocks
from cotopic.labelling._places import Located

SAMPLE = 4096


def likeness(some: Located, others: Located) -> Float[np.ndarray, "some others"]:
    """From near 0 to 1.5. Places decide among few questions, and words once every region has its own."""
    return np.exp(4 * (some.places @ others.places.T - 1)) + (some.features @ others.features.T).toarray() / 2


def nearest(documents: Located, centres: Located) -> Int[np.ndarray, " docs"]:
    """For each document, which of the centres is most like it."""
    runs = blocks(len(documents.places), len(centres.places))
    return np.concatenate([likeness(documents.take(run), centres).argmax(axis=1) for run in runs])


def cover(
    rng: np.random.Generator,
    documents: Located,
    n: int,
    *,
    doubt: Float[np.ndarray, " docs"],
    covering: np.ndarray,
    barred: np.ndarray,
) -> Int[np.ndarray, " n"]:
    """The next `n` rows to ask about, the most useful first; fewer if no more are left.

    Args:
        rng: Draws the sample that stands for a large collection.
        documents: The collection.
        n: How many rows to choose.
        doubt: How much each document needs an answer near it.
        covering: The rows that have an answer, or will.
        barred: The rows that cannot be chosen, `covering` among them.
    """
    if n == 0:
        return barred[:0]
    rows, weights = _priority_sample(rng, doubt, max(SAMPLE, 2 * (len(barred) + n)))
    sample, runs = documents.take(rows), blocks(len(rows), len(rows))
    table = np.vstack([likeness(sample.take(run), sample) * weights for run in runs])
    reached = likeness(documents.take(covering), sample).max(axis=0, initial=0) * weights

    # A gain can only shrink, so an old one is a bound, and most are never computed again.
    bounds = [(-np.inf, int(place)) for place in np.flatnonzero(~np.isin(rows, barred))]
    chosen: list[int] = []
    while bounds and len(chosen) < n:
        _, place = heapq.heappop(bounds)
        entry = -float(np.maximum(table[place] - reached, 0).sum()), place
        if bounds and entry > bounds[0]:
            heapq.heappush(bounds, entry)
        else:
            chosen.append(place)
            reached = np.maximum(reached, table[place])
    return rows[chosen]


def _priority_sample(rng: np.random.Generator, weights: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `n` rows in random order, with weights that keep sums unbiased (Duffield, Lund and Thorup)."""
    priorities = weights / (1 - rng.random(len(weights)))
    order = np.argsort(-priorities, kind="stable")
    threshold = priorities[order[n]] if n < len(weights) else 0.0
    return order[:n], np.maximum(weights[order[:n]], threshold).astype(np.float32)
