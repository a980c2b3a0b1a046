"""How sure a prediction is: temperature scaling, and intervals from draws or from held-out errors."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

# At these ends the probabilities are all but certain and all but even. Classes keep their order.
_LOG_TEMPERATURES = (-5.0, 10.0)


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Return documents x classes probabilities whose logits are divided by `temperature`."""
    with np.errstate(divide="ignore"):
        return softmax(np.log(probabilities) / temperature, axis=1)


def fit_temperature(probabilities: np.ndarray, is_right: np.ndarray) -> float:
    """Return the temperature at which the mean confidence of held-out predictions equals their accuracy.

    `is_right` says whether each row's likeliest class was its label. The labels' likelihood cannot serve,
    because with few labels many belong to classes that the model has never seen. Accuracy is estimated by
    Laplace's rule, so that a few right predictions do not claim certainty.
    """
    accuracy = (np.sum(is_right) + 1) / (len(is_right) + 2)

    def excess(log_temperature: float) -> float:
        return tempered(probabilities, np.exp(log_temperature)).max(axis=1).mean() - accuracy

    coldest, hottest = _LOG_TEMPERATURES
    if excess(hottest) >= 0:
        return float(np.exp(hottest))
    return float(np.exp(coldest if excess(coldest) <= 0 else brentq(excess, coldest, hottest)))


def central_intervals(draws: np.ndarray, level: float) -> np.ndarray:
    """Return the intervals that hold `level` of the draws, which lie along the first axis."""
    return np.moveaxis(np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0), 0, -1)


def prediction_sets(draws: np.ndarray, n_classes: int, level: float) -> np.ndarray:
    """Return documents x classes booleans, which mark the fewest classes that hold `level` of the draws."""
    shares = np.stack([(draws == c).mean(axis=0) for c in range(n_classes)], axis=1)
    order = np.argsort(-shares, axis=1, kind="stable")
    ranked = np.take_along_axis(shares, order, axis=1)
    return np.take_along_axis(ranked.cumsum(axis=1) - ranked < level, order.argsort(axis=1), axis=1)


def conformal_margin(errors: np.ndarray, level: float) -> float | None:
    """Return the bound that a new error stays within with probability `level`, or None for too few errors."""
    rank = math.ceil(round(level * (len(errors) + 1), 9))
    return float(np.sort(np.abs(errors))[rank - 1]) if rank <= len(errors) else None
