"""The labeller's default clusterer: a few quick runs of MDC, whose errors differ."""

from math import isqrt
from typing import Any

import numpy as np

from cotopic._mdc import MDC
from cotopic.mdc import Step

RUNS = 4
MOST_CLUSTERS = 32  # They mark out broad regions. The fine grain comes from neighbours and words.


def consensus(rng: np.random.Generator, X: Any) -> list[np.ndarray]:
    """Documents x clusters probabilities from each run. The first run weighs the views for all of them."""
    count = min(MOST_CLUSTERS, isqrt(X.shape[0]))
    schedule = [Step("documents", "deal", count, passes=12, doubt=0.4)]
    memberships, weights = [], None
    for seed in rng.integers(2**31, size=RUNS).tolist():
        model = MDC(schedule=schedule, weights=weights, random_state=seed).fit(X)
        memberships.append(model.predict_proba(X))
        weights = model.weights_
    return memberships
