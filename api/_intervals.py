"""Intervals for a supervised topic model's weights and predictions."""

from copy import copy
from typing import Any

import numpy as np

from cotopic._inputs import as_key, new_input
from cotopic._targets import Classes
from cotopic._topic_model import Columns
from cotopic.analysis import central_intervals, prediction_sets
from cotopic.inference import Refit
from cotopic.runtime import saved


@saved("Intervals")
class Intervals:
    """What a supervised estimator's `intervals` returns. The last axis of each array is (lower, upper)."""

    def __init__(self, estimator: Any, refit: Refit, level: float) -> None:
        self._estimator, self._refit, self.level = copy(estimator), refit, level

    @property
    def weights(self) -> np.ndarray:
        """An interval for each entry of `coef_`. A classifier's are relative to the topic's mean logit."""
        targets = self._estimator._targets
        draws = {site: self._refit.draws[f"{site}/weights"] for site in targets.sites}
        if isinstance(targets, Classes):
            weights = draws["response"] - draws["response"].mean(axis=-1, keepdims=True)
        else:
            weights = targets.decode(draws)
        return central_intervals(np.swapaxes(weights, 1, -1), self.level)

    def predict(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """For a regressor, an interval for each document's response. For a classifier, documents x classes
        booleans: the fewest classes that together hold `level` of the probability."""
        estimator, targets = self._estimator, self._estimator._targets
        data = {**(columns or {}), "counts": new_input(estimator, X).counts}
        draws = self._refit.predictive(as_key(estimator.random_state), data)
        if not isinstance(targets, Classes):
            return central_intervals(targets.decode(draws), self.level)
        return prediction_sets(draws["response"], len(targets.classes), self.level)
