"""Adapters for the clusterers and predictors, from any library, that other estimators are built from."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_clusterer
from sklearn.frozen import FrozenEstimator

from cotopic._inputs import Estimator
from cotopic.clustered import Clusters, Representatives, choose_representatives
from cotopic.corpus import Corpus


def candidates(given: Any, name: str) -> list[Any]:
    """Return an argument that is one estimator, or several to choose among, as a list."""
    parts = list(given) if isinstance(given, list | tuple) else [given]
    if not parts:
        raise ValueError(f"{name} is an empty list: give at least one candidate.")
    return parts


def check_rule(rule: Any) -> Representatives:
    """Return the argument `representatives`, or the default rule for None."""
    if rule is not None and not isinstance(rule, Representatives):
        raise TypeError(f"representatives must be a cotopic.clustered.Representatives, got {rule!r}.")
    return rule or Representatives()


def input_for(part: Any, corpus: Corpus, *, named: bool) -> Any:
    """Return what to pass to an estimator: the corpus if it is ours and `named`, or else the counts."""
    part = part.estimator if isinstance(part, FrozenEstimator) else part
    return corpus if isinstance(part, Estimator) and named else corpus.counts


class FittedClusterer:
    """A clone of a clusterer, fitted to a corpus.

    Attributes:
        assignments: Each document's cluster, or its weight on each topic.
    """

    def __init__(self, clusterer: Any, corpus: Corpus, *, named: bool) -> None:
        if not hasattr(clusterer, "fit"):
            raise TypeError(f"clusterer must be an estimator, such as MDC or LDA; got {clusterer!r}.")
        self._fitted, self._corpus, self._named = clone(clusterer), corpus, named
        self._input = input_for(clusterer, corpus, named=named)
        self.assignments = np.asarray(_assignments(self._fitted, self._input))

    def topics(self) -> np.ndarray | None:
        """Return documents x topics, or None if the clusterer gives only hard clusters."""
        if self.assignments.ndim == 2:
            return self.assignments
        return self._fitted.predict_proba(self._input) if hasattr(self._fitted, "predict_proba") else None

    def memberships(self) -> np.ndarray:
        """Return the topics, or else the clusters' indicators. A noise document has a row of zeros."""
        if (topics := self.topics()) is not None:
            return np.maximum(topics, 0)
        return self.assignments[:, None] == np.arange(max(self.assignments.max() + 1, 1))

    def represent(self, rule: Representatives) -> Clusters:
        topics = None if rule.space == "words" else self.topics()
        if topics is None and rule.space != "words":
            raise ValueError(
                f"The space {rule.space!r} needs topics, but {self._fitted!r} gives only clusters."
            )
        return choose_representatives(
            self._corpus,
            self.assignments,
            rule,
            topics=topics,
            refit=lambda rows: topics_within(self._fitted, self._corpus[rows], named=self._named),
        )


def topics_within(clusterer: Any, cluster: Corpus, *, named: bool) -> np.ndarray:
    """Return the memberships from a new fit to one cluster, with at most one topic for two documents."""
    clusterer = clone(clusterer.estimator if isinstance(clusterer, FrozenEstimator) else clusterer)
    counts = {
        name: min(int(value), max(1, len(cluster) // 2))
        for name, value in clusterer.get_params().items()
        if name.endswith(("n_clusters", "n_components")) and isinstance(value, Integral)
    }
    return FittedClusterer(clusterer.set_params(**counts), cluster, named=named).memberships()


def _assignments(clusterer: Any, X: Any) -> np.ndarray:
    """Fit the clusterer, and return each document's cluster or its weight on each topic."""
    if hasattr(clusterer, "fit_predict"):
        return clusterer.fit_predict(X)
    # k-means is a transformer too, but its outputs are distances.
    if hasattr(clusterer, "transform") and not is_clusterer(clusterer):
        weights = clusterer.fit(X, None).transform(X)
        return weights.toarray() if sparse.issparse(weights) else np.asarray(weights)
    if hasattr(clusterer, "predict"):
        return clusterer.fit(X, None).predict(X)
    if not isinstance(clusterer, FrozenEstimator) and hasattr(clusterer.fit(X, None), "labels_"):
        return clusterer.labels_
    raise TypeError(f"clusterer cannot assign new documents: {clusterer!r} has no predict and no transform.")
