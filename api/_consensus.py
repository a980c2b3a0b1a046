"""The labeller's default clusterer: a few quick runs of MDC, whose errors differ."""

from math import isqrt

import numpy as np

from cotopic._mdc import MDC
from cotopic.corpus import Corpus
from cotopic.mdc import Step

# The clusters mark out broad regions. The fine grain comes from neighbours and words.
COUNTS = (24, 24, 32, 32)


def consensus(rng: np.random.Generator, X: Corpus) -> list[np.ndarray]:
    """Documents x clusters probabilities from each run. The first run weighs the views for all of them."""
    memberships, weights = [], None
    for count in COUNTS:
        step = Step("documents", "deal", min(count, isqrt(X.shape[0])), passes=12, doubt=0.4)
        model = MDC(schedule=[step], weights=weights, random_state=int(rng.integers(2**31))).fit(X)
        memberships.append(model.predict_proba(X))
        weights = model.weights_
    return memberships
