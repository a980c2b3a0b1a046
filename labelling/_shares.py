"""How large each class really is, and how often its label is right.

Counting labels overstates a class that draws the doubtful documents. So the documents with one label are
dealt to their true classes by a Dirichlet distribution. Its prior is the model's own chances, at the accuracy
that the audit found, and it is updated by the audited documents with that label.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

TRUST = 4.0  # how many audited documents of a label the model's own chances count for


def class_shares(
    answered: Int[np.ndarray, " classes"],
    guessed: Int[np.ndarray, " classes"],
    expected: Float[np.ndarray, "classes classes"],
    audited: Float[np.ndarray, "classes classes"],
    level: float,
) -> dict[str, np.ndarray]:
    """From how many documents have each class as their answer, and as their guess.

    The tables are guesses x true classes: the `expected` shares, and the `audited` counts. What a row of
    `expected` lacks of 1 belongs to classes that no answer has named.
    """
    trust, sizes = TRUST + audited.sum(axis=1, keepdims=True), guessed[:, None]
    shares = (TRUST * expected + audited) / trust
    means, variances = sizes * shares, sizes * shares * (1 - shares) * (sizes + trust) / (1 + trust)
    totals = answered + _interval(means.sum(axis=0), variances.sum(axis=0), guessed.sum(), level)
    right = answered + _interval(means.diagonal(), variances.diagonal(), guessed, level)
    names = "share", "low", "high", "accuracy", "accuracy_low", "accuracy_high"
    labelled = answered + guessed
    return dict(zip(names, [*totals / labelled.sum(), *right / labelled], strict=True))


def _interval(mean: np.ndarray, variance: np.ndarray, most: np.ndarray, level: float) -> np.ndarray:
    """Whole counts of at most `most`, by the beta distribution with these moments: mean, low and high."""
    scale = np.maximum(most, 1)
    share = (mean / scale).clip(1e-9, 1 - 1e-9)
    size = np.maximum(share * (1 - share) * scale**2 / np.maximum(variance, 1e-12) - 1, 1e-3)
    low, high = (most * end for end in stats.beta.interval(level, size * share, size * (1 - share)))
    return np.array([mean, np.floor(np.minimum(low, mean)), np.ceil(np.maximum(high, mean))])
