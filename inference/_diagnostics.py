"""Whether chains have mixed. Every array is chains x draws x a site's shape."""

import numpy as np
from numpyro import diagnostics
from scipy.special import ndtri
from scipy.stats import rankdata


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Return each entry's rank-normalised split R-hat (Vehtari et al. 2021), or NaN where it is constant."""
    folded = np.abs(draws - np.median(draws, axis=(0, 1)))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.fmax(*(diagnostics.gelman_rubin(_normal_scores(_split(x))) for x in (draws, folded)))


def effective_size(draws: np.ndarray) -> np.ndarray:
    """Return each entry's bulk effective sample size, or NaN where it is constant."""
    halves = _normal_scores(_split(draws))
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = diagnostics.effective_sample_size(halves)
    most = (n := halves.shape[0] * halves.shape[1]) * np.log10(n)  # Antithetic chains can give any number.
    return np.where((sizes < 0) | (sizes > most), most, sizes)


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of the draws' ranks, with Blom's offset of 3/8."""
    ranks = rankdata(draws.reshape(-1, *draws.shape[2:]), axis=0)
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)
