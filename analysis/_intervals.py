"""What holds `level` of a posterior's draws, which lie along the first axis, or of a model's errors."""

import math

import numpy as np


def central_intervals(draws: np.ndarray, level: float) -> np.ndarray:
    return np.moveaxis(np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0), 0, -1)


def prediction_sets(draws: np.ndarray, n_classes: int, level: float) -> np.ndarray:
    """Documents x classes booleans: the fewest classes that are enough."""
    shares = np.stack([(draws == c).mean(axis=0) for c in range(n_classes)], axis=1)
    order = np.argsort(-shares, axis=1, kind="stable")
    ranked = np.take_along_axis(shares, order, axis=1)
    return np.take_along_axis(ranked.cumsum(axis=1) - ranked < level, order.argsort(axis=1), axis=1)


def conformal_margin(errors: np.ndarray, level: float) -> float | None:
    """What a new error stays within with the chance `level`; None if too few were held out."""
    rank = math.ceil(round(level * (len(errors) + 1), 9))
    return float(np.sort(np.abs(errors))[rank - 1]) if rank <= len(errors) else None
