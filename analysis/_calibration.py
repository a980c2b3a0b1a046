"""Temperature scaling of a classifier's probabilities, and the folds of held-out labels that fit it."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

FOLDS = 5
ENOUGH_HELD = 400  # labels, at which the standard error of an accuracy is at most 0.025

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


def random_folds(rng: np.random.Generator, rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Return up to `FOLDS` disjoint sets of about `size` of `rows`, stopping once they hold `ENOUGH_HELD`.

    They are not stratified. That would always leave a rare class an example to learn from, which a new
    document's class may lack, and the accuracy would come out too high.
    """
    n_folds = min(FOLDS, round(len(rows) / size), -(-ENOUGH_HELD // size))
    return list(map(np.sort, np.array_split(rng.permutation(rows)[: n_folds * size], n_folds)))
