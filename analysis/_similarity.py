"""How alike topics or clusters are in their words."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def matched_cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each row of `a`'s cosine with its partner in `b`, in the best one-to-one pairing; 0 if it gets none."""
    cosines = (a @ b.T) / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    rows, columns = linear_sum_assignment(cosines, maximize=True)
    return np.bincount(rows, cosines[rows, columns], minlength=len(a))


def classical_scaling(word_counts: np.ndarray) -> np.ndarray:
    """A point in the plane for each row, which keeps the Hellinger distances as well as a projection can."""
    roots = np.sqrt(word_counts / np.maximum(word_counts.sum(axis=1, keepdims=True), np.finfo(float).tiny))
    roots -= roots.mean(axis=0)
    spreads, axes = np.linalg.eigh(roots @ roots.T)
    return np.pad((axes * np.sqrt(spreads.clip(0)))[:, :-3:-1], [(0, 0), (0, max(2 - len(roots), 0))])
