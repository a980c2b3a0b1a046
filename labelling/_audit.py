"""What a small random sample says about all the labels.

An answered document is right by definition, so the sample has to speak only for the `n_unanswered` others.
Their mean differs from the sample's by the chance in both, as a sample of `_effective` size would.
"""

import numpy as np
from scipy import stats

from cotopic.clustered import Estimate


def accuracy(right: np.ndarray, n_unanswered: int, n_docs: int, level: float) -> Estimate:
    """With Wilson's interval, which keeps a width when the audit finds no mistake."""
    wrong = 1 - right.mean()
    pull = stats.norm.ppf((1 + level) / 2) ** 2 / _effective(len(right), n_unanswered)
    centre, reach = wrong + pull / 2, np.sqrt(pull * wrong * (1 - wrong) + pull**2 / 4)
    most, fewest = n_unanswered * (centre + np.array([reach, -reach])) / (1 + pull)
    mistakes = np.clip([wrong * n_unanswered, most + 0.5, fewest - 0.5], 0, n_unanswered)  # They are whole.
    value, low, high = (1 - mistakes / n_docs).tolist()
    return Estimate(value, low, high, len(right))


def absolute_error(errors: np.ndarray, n_unanswered: int, n_docs: int, level: float) -> Estimate:
    """With Student's interval."""
    n, sizes = len(errors), np.abs(errors) * n_unanswered / n_docs
    mean, reach = float(sizes.mean()), np.inf
    if n > 1:
        quantile = stats.t.ppf((1 + level) / 2, n - 1)
        reach = float(quantile * sizes.std(ddof=1) / np.sqrt(_effective(n, n_unanswered)))
    return Estimate(mean, max(mean - reach, 0.0), mean + reach, n)


def _effective(n_audited: int, n_unanswered: int) -> float:
    return 1 / (1 / n_audited + 1 / max(n_unanswered, 1))
