"""Multi-way Distributional Clustering as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cotopic._inputs import Estimator, as_key, fit_input, new_input, reusable
from cotopic.corpus import identities
from cotopic.mdc import WEIGHED, InteractionGraph, Pieces, Step, cluster, clustered_table, plot_tables
from cotopic.runtime import check_count, saved


@saved("MDC")
@dataclass(eq=False, repr=False)
class MDC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Cluster the rows of a table of counts together with its columns and any further tables.

    The clusters maximise the weighted sum of the mutual information along the edges of a graph of variables
    (Bekkerman, El-Yaniv and McCallum, 2005). A matrix is the graph of "documents" and "words", and each view
    of a `Corpus` adds a variable. Its vectors add the edge `("documents", "vectors")`.

    Args:
        n_clusters: A count or "auto" for the first variable, or a mapping by name. The algorithm chooses
            the counts that are left out.
        algorithm: "annealed" rescales the tables, chooses the edges' weights and anneals. "adaptive" also
            learns whether the clusters differ in size, and how far to trust them. "bekkerman" is the
            published algorithm, and "sib" and "itcc" are its baselines; these three use no vectors.
        weights: The weights of some edges, such as `{("documents", "people"): 0.5}`.
        schedule: A list of `cotopic.mdc.Step`, in place of `n_clusters` and the algorithm's own schedule.
        tries: How often each random move is tried. By default 10 for "bekkerman" and "sib", and otherwise
            one for each device.
        verbose: Whether to show a progress bar.
        random_state: The seed. On a CPU, equal seeds give equal results.

    Attributes:
        labels_: The cluster of each element of the first variable.
        clusters_: The same for each variable, by name.
        n_clusters_: Each variable's count of clusters.
        objective_: In nats, on the tables as the algorithm rescaled them.
        weights_: The weight of each edge.
        schedule_: The steps that ran.
        levels_: The first variable's labels at each count of clusters that the run passed through.
        tables_: For each edge, its counts summed over the clusters of both variables.
        elements_: The names of each variable's elements.
        uninformed_: For each variable, which elements had no counts. They are in its largest cluster.
        classes_: The known labels: cluster `i` is the class `classes_[i]`. Empty if none was known.
        vocabulary_: The word of each column, or None after a bare matrix or a graph.
    """

    n_clusters: int | str | Mapping[str, int | str] = 8
    _: KW_ONLY
    algorithm: str = "adaptive"
    weights: Mapping[tuple[str, str], float] | None = None
    schedule: Sequence[Step] | None = None
    tries: int | None = None
    verbose: bool = False
    random_state: Any = None

    _result = "labels_"
    _documents: np.ndarray | None = field(init=False)  # their identities; unknown after a graph

    def fit(
        self, X: Any, y: Any = None, *, known_labels: Any = None, checkpoint: Any = None, mesh: Any = None
    ) -> Self:
        """Cluster a matrix, a `Corpus`, a list of texts or an `InteractionGraph`. `y` is ignored.

        `known_labels` has a class, or None or NaN, for each element of the first variable. Each class gets a
        cluster of its own, and its known members stay there. `checkpoint` and `mesh` are as for
        `cotopic.mdc.fit`.
        """
        counts, vectors = self._input(X)
        names = "n_clusters", "algorithm", "weights", "schedule", "tries", "verbose"
        settings = {name: getattr(self, name) for name in names} | {"checkpoint": checkpoint, "mesh": mesh}
        result = cluster(
            as_key(self.random_state), counts, vectors=vectors, known_labels=known_labels, **settings
        )
        graph, first = result.graph, counts.variables[0]
        self.objective_, self.schedule_, self.weights_ = result.objective, result.schedule, graph.weights
        self.labels_, self.levels_, self.classes_ = result.labels[first], result.levels[first], result.classes
        self.clusters_, self.elements_ = (
            {name: result.labels[name] for name in counts.variables},
            counts.elements,
        )
        self.n_clusters_ = {name: int(labels.max()) + 1 for name, labels in self.clusters_.items()}
        self.uninformed_ = {name: graph.uninformed(name) for name in counts.variables}
        self._pieces: Pieces = Pieces.of(graph, self.labels_, self.levels_)
        self.tables_ = {edge.pair: clustered_table(edge, result.labels) for edge in counts.edges}
        self._centroids, self._typicality = result.centroids, result.centroids.typicality(graph, self.labels_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest cluster of each new document."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Documents x clusters. The largest entry of a row is the confidence of `predict`.

        By default, that is the chance that a fit on another seed and a resample would put the document in the
        matching cluster.

        After a fit on a graph, `X` is a graph with the same first variable, whose neighbours' elements are
        matched by name, or a matrix for the first edge. Edges and views may be missing.
        """
        check_is_fitted(self)
        if isinstance(X, InteractionGraph):
            return self._centroids.probabilities(self._centroids.matched(X, self.elements_))
        corpus = new_input(self, X)
        tables = {next(iter(self.weights_))[1]: corpus.counts}
        if self.vocabulary_ is not None:
            tables |= {name: view.counts for name, view in corpus.views.items() if name in self.elements_}
        return self._centroids.probabilities(tables, corpus.vectors)

    def transform(self, X: Any) -> np.ndarray:
        """Return `predict_proba(X)`, as the features for a later step of a pipeline."""
        return self.predict_proba(X)

    def fit_transform(self, X: Any, y: Any = None, **more: Any) -> np.ndarray:
        """Fit, and then transform the same documents as if they were new. `y` is ignored."""
        return self.fit(X := reusable(X), **more).transform(X)

    def cut(self, n_clusters: int) -> np.ndarray:
        """`labels_` at another count, from 1 to about twice the fit's, with no new fit. Cuts are nested."""
        check_is_fitted(self)
        return self._pieces.cut(self.linkage(), self.labels_, check_count(n_clusters, "n_clusters"))

    def describe(self, n: int = 10) -> list[dict[str, list[Any]]]:
        """For each cluster, by variable: its `n` most typical members, and its most telling neighbours."""
        check_is_fitted(self)
        n = check_count(n, "n")
        first = next(iter(self.clusters_))
        ranked = np.argsort(-self._typicality, kind="stable")
        tops = {first: [ranked[self.labels_[ranked] == c][:n] for c in range(self.n_clusters_[first])]}
        tops |= {
            name: self._centroids.telling(name, n)
            for name in self._centroids.neighbours
            if name in self.elements_
        }
        return [
            {name: self.elements_[name][top[c]].tolist() for name, top in tops.items()}
            for c in range(self.n_clusters_[first])
        ]

    def linkage(self) -> np.ndarray:
        """The tree above the clusters, for `scipy.cluster.hierarchy`. Its heights are the nats lost."""
        check_is_fitted(self)
        return self._centroids.linkage()

    def plot_tables(self, figure: Any = None) -> Any:
        """Draw `tables_` as heat maps in a Matplotlib figure, a new one by default, and return it."""
        check_is_fitted(self)
        return plot_tables(self.tables_, figure)

    @property
    def _n_features_out(self) -> int:
        return len(self._centroids.sizes)

    def _input(self, X: Any) -> tuple[InteractionGraph, np.ndarray | None]:
        if isinstance(X, InteractionGraph):
            fit_input(self, X.edges[0].table)
            self._documents = None
            return X, None
        corpus = fit_input(self, X, vectors=self.algorithm in WEIGHED)
        self._documents = identities(corpus)
        return InteractionGraph.from_corpus(corpus), corpus.vectors
