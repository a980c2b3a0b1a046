"""What a small random sample says about all the labels.

An answered document is right by definition, so the sample has to speak only for the unanswered ones. An
audit of classes is stratified by confidence, and tests that confidence: see `Reliability`. One of numbers
is a simple random sample. The mean of the `n_unanswered` then differs from the sample's by the chance in
both, as a sample of `_effective` size would.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import optimize, special, stats

from cotopic.clustered import Estimate

SUREST = 0.97  # No document is taken to be surer, or less sure than its complement.
BINS = 64  # of confidence, so that no array has a number for each curve and each document
# How the log odds of being right may differ from those of the confidence: in their mean, and in their slope.
# A shift of 0.6 is 0.1 of accuracy at a confidence of 0.8, which is how far the calibration may well be off.
SHIFT, SLOPE, TAILS = 0.6, 0.3, 4
UNCALIBRATED_SHIFT = 4.0  # If a third of the labels are wrong unawares, 0.8 falls to 0.53, a shift of 4/3.
# The largest audit that the confidence alone is worth. This and the other terms of `unaudited_accuracy` were
# fitted to 232 labellings with 0 to 256 answers, and rounded toward wider intervals.
MOST_WORTH = 300


def stratified_sample(
    rng: np.random.Generator, confidence: Float[np.ndarray, " docs"], n: int
) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, " n"]]:
    """Return a document from each of `n` strata of confidence, in random order, and its probability.

    The probabilities follow the standard deviation of being right, which is Neyman's allocation.
    """
    order = np.lexsort((rng.random(len(confidence)), confidence))
    sure = confidence[order].clip(1 - SUREST, SUREST)
    sizes, n = np.sqrt(sure * (1 - sure)), min(n, len(order))
    probabilities = np.zeros(len(order))
    while probabilities.sum() < n - 1e-6:  # What a probability would have above 1 goes to the others.
        certain = probabilities == 1
        probabilities = np.where(certain, 1, sizes * (n - certain.sum()) / sizes[~certain].sum()).clip(max=1)
    places = rng.permutation(np.searchsorted(probabilities.cumsum(), rng.random() + np.arange(n)))
    return order[places], probabilities[places]


class Reliability(NamedTuple):
    """The posterior of the curve from a label's confidence to its probability of being right, on a grid.

    The curve is a line in log odds. Its prior is that the confidence is about right, with heavy tails, so
    that an audit which disagrees prevails. The likelihood has the sample's weights, with Rao and Scott's
    correction, so a large audit finds the true accuracy even if no such curve is the true one.
    """

    centre: float
    shifts: Float[np.ndarray, " grid"]
    slopes: Float[np.ndarray, " grid"]
    prior: Float[np.ndarray, " grid"]
    posterior: Float[np.ndarray, " grid"]
    n: int

    @classmethod
    def fit(
        cls,
        confidence: Float[np.ndarray, " n"],
        right: Bool[np.ndarray, " n"],
        weights: Float[np.ndarray, " n"],
        uncalibrated: float,
    ) -> Self:
        """Return the posterior, given whether each audited label was `right`.

        `uncalibrated` is the share of the questions that could not calibrate the confidence, because they
        were skipped or are alone in their class. It widens the prior.
        """
        shifts, slopes = map(
            np.ravel, np.meshgrid(np.sinh(np.linspace(-3, 3, 151)), np.linspace(-0.5, 2, 11))
        )
        scale = SHIFT + UNCALIBRATED_SHIFT * uncalibrated
        prior = stats.t.pdf(shifts, TAILS, 0, scale) * stats.t.pdf(slopes, TAILS, 1, SLOPE)
        prior *= np.hypot(1, shifts)  # The shifts are not evenly spaced.
        centre = float(np.average(_log_odds(confidence), weights=weights))
        curves = cls(centre, shifts, slopes, prior / prior.sum(), prior, len(right))
        odds = curves._lines(confidence)
        fit = special.log_expit(np.where(right, odds, -odds)) @ (weights := weights / weights.mean())
        best = special.expit(odds[np.argmax(fit + np.log(prior))])
        variances = best * (1 - best)
        correction = (weights @ variances) / (weights**2 @ variances)
        return curves._replace(posterior=special.softmax(correction * fit + np.log(prior)))

    def probabilities(self, confidence: np.ndarray) -> np.ndarray:
        knots = np.linspace(0, 1, BINS + 1)
        return np.interp(confidence, knots, self.posterior @ special.expit(self._lines(knots)))

    def accuracy(self, audited: np.ndarray, later: np.ndarray, n_docs: int, level: float) -> Estimate:
        """Return the accuracy, from the confidence of the documents that could be audited, and the later."""
        (means, variances), (theirs, noise) = self._mistakes(audited), self._mistakes(later)
        means += (expected := self.prior @ theirs)
        spreads = np.sqrt(variances + self.prior @ (noise + (theirs - expected) ** 2) + 1e-12)
        most = len(audited) + len(later)

        def quantile(share: float) -> float:
            def excess(count: float) -> float:
                return self.posterior @ special.ndtr((count - means) / spreads) - share

            return optimize.brentq(excess, -40 * spreads.max(), most + 40 * spreads.max())

        ends = np.array([quantile((1 + level) / 2) + 0.5, quantile((1 - level) / 2) - 0.5])  # They are whole.
        value, low, high = (1 - np.clip([self.posterior @ means, *ends], 0, most) / n_docs).tolist()
        return Estimate(value, low, high, self.n)

    def _mistakes(self, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance of the number of wrong labels, under each curve."""
        bins = [each for each in np.array_split(np.sort(confidence), BINS) if len(each)]
        wrong, sizes = special.expit(-self._lines(np.array(list(map(np.mean, bins))))), list(map(len, bins))
        return wrong @ sizes, (wrong * (1 - wrong)) @ sizes

    def _lines(self, confidence: np.ndarray) -> Float[np.ndarray, "grid docs"]:
        return self.centre + self.shifts[:, None] + np.outer(self.slopes, _log_odds(confidence) - self.centre)


def unaudited_accuracy(
    confidence: np.ndarray, n_known: int, unseen: float, skipped: float, n_docs: int, level: float
) -> Estimate:
    """Return the accuracy that the unanswered documents' `confidence` suggests, with Jeffreys's interval.

    The confidence is worth as much as an audit of some size. That grows with the `n_known` answers and names,
    and falls with the probability that a further answer names an `unseen` class. The documents that are like
    the `skipped` share of the questions may all be wrong.
    """
    if not (n := len(confidence)):
        return Estimate(1.0, 1.0, 1.0, 0)
    mean, size = confidence.mean(), 1 / (1 / MOST_WORTH + 1 / n + 2 / n_known + unseen**2 / 4)
    low, high = stats.beta.interval(level, size * mean + 0.5, size * (1 - mean) + 0.5)
    shares = np.array([mean, min(low, mean) * (1 - skipped), max(high, mean)])
    value, low, high = (1 - (1 - shares) * n / n_docs).tolist()
    return Estimate(value, low, high, 0)


def absolute_error(errors: np.ndarray, n_unanswered: int, n_docs: int, level: float) -> Estimate:
    """Return the mean absolute error of all the labels, with Student's interval."""
    n, sizes = len(errors), np.abs(errors) * n_unanswered / n_docs
    mean, reach = float(sizes.mean()), np.inf
    if n > 1:
        quantile = stats.t.ppf((1 + level) / 2, n - 1)
        reach = float(quantile * sizes.std(ddof=1) / np.sqrt(_effective(n, n_unanswered)))
    return Estimate(mean, max(mean - reach, 0.0), mean + reach, n)


def _effective(n_audited: int, n_unanswered: int) -> float:
    return 1 / (1 / n_audited + 1 / max(n_unanswered, 1))


def _log_odds(confidence: np.ndarray) -> np.ndarray:
    return special.logit(confidence.clip(0.005, 0.995))
