"""Multi-way Distributional Clustering as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin

from cotopic import mdc
from cotopic._inputs import as_key, check_count, fit_input, new_input
from cotopic.mdc import InteractionGraph, Step
from cotopic.mdc._objective import indicator


class MDC(ClusterMixin, BaseEstimator):
    """Cluster documents together with their words and their other views."""

    def __init__(self, n_clusters: Any = 8, *, random_state: Any = None) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        graph = InteractionGraph.from_corpus(fit_input(self, X))
        k, n = check_count(self.n_clusters, "n_clusters"), graph.sizes["documents"]
        if k > n:
            raise ValueError(f"n_clusters is {k}, but there are only {n} documents.")
        graph = graph.replace(tables={pair: _damped(table) for pair, table in graph.tables.items()})
        steps = [Step("documents", "split", min(3 * k, n), 1, 15), Step("documents", "agglomerate", k, 1, 15)]
        steps += [Step(name, "deal", min(k, graph.sizes[name])) for name in graph.variables[1:]]
        self.clusters_, self.objective_ = mdc.fit(as_key(self.random_state), graph, steps)
        self.labels_ = self.clusters_["documents"]
        table = (indicator(self.labels_).T @ graph.edges[0].table).toarray() + 1e-3
        self._log_words = np.log(table / table.sum(axis=1, keepdims=True))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return (_damped(new_input(self, X).counts) @ self._log_words.T).argmax(axis=1)


def _damped(table: sparse.csr_array) -> sparse.csr_array:
    table = table.log1p()
    return sparse.diags_array(1 / np.maximum(table.sum(axis=1), 1e-30)) @ table
