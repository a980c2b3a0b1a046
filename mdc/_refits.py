"""Further fits on resamples of the elements, until they show the confidence precisely enough."""

import math

import numpy as np

from cotopic.mdc._confidence import Confidence, agreement
from cotopic.mdc._fit import Search, run

BOOTSTRAP = 1 - 1 / np.e  # the share of the elements that a bootstrap sample holds
# The first refits hold about so many elements together, within these bounds on their number. Two show how
# much fits differ. Fits that run side by side each take their own memory.
RESAMPLED, FEWEST, MOST_AT_ONCE = 12_000, 2, 7
STANDARD_ERROR = 0.05  # of the agreement in each quarter. The confidence is meant to be within twice that.


class Refits:
    """The fits that repeat a search, each with another seed and on a resample.

    There are `count` of them, or by default as many as the confidence needs.

    Attributes:
        first: The first searches, for the caller to run beside the one that they repeat.
    """

    def __init__(self, rng: np.random.Generator, search: Search, count: int | None, verbose: bool) -> None:
        self._rng, self._graph, self._settings = rng, search.graph, search.settings
        self._variable, self._verbose, self._is_open = search.graph.variables[0], verbose, count is None
        last = max(place for place, step in enumerate(search.steps) if step.variable == self._variable)
        self._steps, self._size = search.steps[: last + 1], search.graph.sizes[self._variable]
        if count is None:
            count = int(np.clip(round(RESAMPLED / BOOTSTRAP / self._size), FEWEST, MOST_AT_ONCE))
        self.first = self._searches(count)

    def _agreements(self, searches: list[Search], labels: np.ndarray) -> np.ndarray:
        """Return searches x 2 x elements: whether each held an element, and whether it agrees on it."""
        found = [agreement(labels, search.labels[self._variable]) for search in searches]
        return np.array(found, bool).reshape(len(searches), 2, len(labels))

    def confidence(self, scores: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> Confidence:
        """Return the confidence that the `scores` of these `rows` give, after any further refits."""
        found = self._agreements(self.first, labels)[..., rows]
        while True:
            confidence = Confidence.fit(scores, *found.sum(axis=0))
            order = np.argsort(confidence.probabilities(scores).max(axis=1))
            lacking = needed(found[..., order], np.bincount(labels).max() / len(labels)) - len(found)
            if lacking <= 0 or not self._is_open:
                return confidence
            if more := self._searches(min(lacking, math.ceil(len(found) / 2), MOST_AT_ONCE)):
                run(more, self._verbose)
            found = np.concatenate([found, self._agreements(more, labels)[..., rows]])

    def _searches(self, count: int) -> list[Search]:
        searches = []
        for _ in range(count):
            resample = self._rng.random(self._size) < BOOTSTRAP
            if not self._graph.uninformed(self._variable)[resample].all():  # A tiny one can hold no counts.
                searches.append(Search(self._rng, self._graph, self._steps, self._settings, resample))
        return searches


def needed(agreements: np.ndarray, largest: float) -> int:
    """Return how many refits give each quarter's agreement with the `STANDARD_ERROR`: at most about 100.

    `agreements` has the elements in the order of their confidence. Fits disagree on whole clusters at once,
    and a few may happen to be alike. So the variance among them includes one imagined fit, which disagrees
    on all of the largest cluster. That has the share `largest` of the elements.
    """
    squares = []
    for quarter in np.array_split(agreements, 4, axis=2):
        held, agreeing = quarter.sum(axis=2).T
        rates = agreeing[held > 0] / held[held > 0]
        squares.append(len(rates) * rates.var() if len(rates) else 0)
    return math.ceil((max(squares) + largest**2) / len(agreements) / STANDARD_ERROR**2)
