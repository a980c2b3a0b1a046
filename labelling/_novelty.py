"""How unlike a collection some new documents are."""

import numpy as np
from jaxtyping import Float

from cotopic.runtime import Kernel, Points

NEAREST = 2
AROUND = 10
LEAST_SPACING = 0.02  # Copies of one text have none.
SHARPNESS = 5.0


def novelty(new: Points, known: Points, share: float) -> Float[np.ndarray, " new"]:
    """The distance to the nearest known documents, against the root of the spacing among those around them.

    A new theme arrives as a group, so each score is then averaged with those of the new documents that are
    most like it. `share` is that of the sentence vectors in the similarity.
    """
    around, alike = _nearest(new, known, share, AROUND)
    rows, places = np.unique(around, return_inverse=True)
    _, their_own = _nearest(known.take(rows), known, share, 1 + NEAREST)  # The first is itself.
    spacing = 1 - their_own[:, -NEAREST:].mean(axis=1)
    distance = (1 - alike[:, :NEAREST].mean(axis=1)).clip(0)
    scores = distance / np.sqrt(spacing[places].mean(axis=1) + LEAST_SPACING)

    companions, alike = _nearest(new, new, share, 1 + AROUND)
    weights = np.exp(SHARPNESS * (alike - 1)) * (alike > 0) * (companions != np.arange(len(scores))[:, None])
    return (scores + np.sum(weights * scores[companions], axis=1)) / (1 + weights.sum(axis=1))


def _nearest(some: Points, others: Points, share: float, n: int) -> tuple[np.ndarray, np.ndarray]:
    """For each document, the `n` most similar others, the closest first; and their similarities."""
    return Kernel(words=1 - share, sentences=share).nearest(some, others, n)
