"""How far two trees of the same elements agree at each level."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Int

from cotopic.mdc._features import TINY

Cuts = Mapping[int, Int[np.ndarray, " elements"]]  # the clusters of some elements, at each count


def stabilities(first: Cuts, second: Cuts) -> dict[int, float]:
    """Return the trees' adjusted Rand index, or 0 if that is negative, at each count that both have."""
    return {n: max(adjusted_rand_index(first[n], second[n]), 0) for n in sorted(first.keys() & second.keys())}


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """Return 1 for equal partitions, and about 0 for independent ones (Hubert and Arabie 1985)."""
    both, one, other = map(_share_together, (first * (second.max() + 1) + second, first, second))
    return (both - one * other + TINY) / ((one + other) / 2 - one * other + TINY)


def _share_together(labels: np.ndarray) -> float:
    """Return the share of the pairs of elements that have the same label."""
    sizes = np.unique(labels, return_counts=True)[1]
    return float(sizes @ (sizes - 1)) / max(len(labels) * (len(labels) - 1), 1)
