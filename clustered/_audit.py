"""What a small random sample says about all the labels."""

from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    """The accuracy of all the labels, or their mean absolute error, from `n` audited documents."""

    value: float
    low: float
    high: float
    n: int


def accuracy(right: np.ndarray, known_share: float, level: float) -> Estimate:
    """With Wilson's interval. `known_share` of the documents had their answers before the audit was drawn."""
    test = stats.binomtest(int(right.sum()), len(right))
    shares = right.mean(), *test.proportion_ci(level, "wilson")
    value, low, high = (float(known_share + (1 - known_share) * share) for share in shares)
    return Estimate(value, low, high, len(right))


def absolute_error(errors: np.ndarray, known_share: float, level: float) -> Estimate:
    """With Student's interval. The documents that had their answers have no error."""
    errors = (1 - known_share) * np.abs(errors)
    n, mean = len(errors), float(errors.mean())
    reach = float(stats.t.ppf((1 + level) / 2, n - 1) * stats.sem(errors)) if n > 1 else np.inf
    return Estimate(mean, max(mean - reach, 0.0), mean + reach, n)
