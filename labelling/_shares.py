"""How large each class really is, and how often its label is right.

Counting labels overstates a class that draws the uncertain documents. So the documents with one label are
shared among their true classes by a Dirichlet distribution. Its prior is the model's own probabilities, and
it is updated by the audited documents with that label.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

# How many audited documents of a label the model's own probabilities count for. The intervals' coverage,
# which `python -m experiments.few_labels_vectors` reports, falls as this grows.
PRIOR_SIZE = 4.0

# The audited documents' predicted classes and true classes, as indicators, and how much each document counts.
Audit = tuple[
    Float[np.ndarray, "docs classes"], Float[np.ndarray, "docs classes"], Float[np.ndarray, " docs"]
]


def class_shares(
    answered: Int[np.ndarray, " classes"],
    guessed: Int[np.ndarray, " classes"],
    expected: Float[np.ndarray, "classes classes"],
    audit: Audit,
    level: float,
) -> dict[str, np.ndarray]:
    """Return each class's share and accuracy, from how many documents have it as an answer and as a guess.

    `expected` is guesses x true classes. What a row lacks of 1 belongs to classes that nobody has named.
    """
    guesses, truth, worth = audit
    size, n_docs = PRIOR_SIZE + (worth @ guesses)[:, None], guessed[:, None]
    shares = (PRIOR_SIZE * expected + guesses.T @ (worth[:, None] * truth)) / size
    means, variances = n_docs * shares, n_docs * shares * (1 - shares) * (n_docs + size) / (1 + size)
    totals = answered + _interval(means.sum(axis=0), variances.sum(axis=0), guessed.sum(), level)
    right = answered + _interval(means.diagonal(), variances.diagonal(), guessed, level)
    names = "share", "low", "high", "accuracy", "accuracy_low", "accuracy_high"
    labelled = answered + guessed
    columns = [*totals / labelled.sum(), *right / np.where(labelled > 0, labelled, np.nan)]
    return dict(zip(names, columns, strict=True))


def label_shares(
    answered: Int[np.ndarray, " classes"],
    guessed: Int[np.ndarray, " classes"],
    n_unanswered: int,
    n_docs: int,
    model: tuple[np.ndarray, np.ndarray],
    audit: Audit,
    level: float,
) -> dict[str, np.ndarray]:
    """Return the same for lists of labels. Each label makes two classes: with it, and without.

    `model` has some unanswered documents' predicted labels as indicators, and their probabilities.
    """

    def of_label(column: int) -> dict[str, np.ndarray]:
        sides = [np.column_stack([each[:, column], 1 - each[:, column]]) for each in (*model, *audit[:2])]
        expected = sides[0].T @ sides[1] / np.maximum(sides[0].sum(axis=0), 1)[:, None]
        with_answer = np.array([answered[column], n_docs - n_unanswered - answered[column]])
        with_guess = np.array([guessed[column], n_unanswered - guessed[column]])
        return class_shares(with_answer, with_guess, expected, (sides[2], sides[3], audit[2]), level)

    tables = list(map(of_label, range(len(answered))))
    return {name: np.array([table[name][0] for table in tables]) for name in tables[0]}


def _interval(mean: np.ndarray, variance: np.ndarray, most: np.ndarray, level: float) -> np.ndarray:
    """Return the mean, low and high of counts of at most `most`, by a beta distribution of these moments."""
    scale = np.maximum(most, 1)
    share = (mean / scale).clip(1e-9, 1 - 1e-9)
    size = np.maximum(share * (1 - share) * scale**2 / np.maximum(variance, 1e-12) - 1, 1e-3)
    low, high = (most * end for end in stats.beta.interval(level, size * share, size * (1 - share)))
    return np.array([mean, np.floor(np.minimum(low, mean)), np.ceil(np.maximum(high, mean))])
