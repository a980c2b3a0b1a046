"""Multi-way Distributional Clustering as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

import cotopic
from cotopic._inputs import Estimator, as_key, fit_input, new_input, reusable
from cotopic._plots import Plots
from cotopic.corpus import identities
from cotopic.mdc import (
    WEIGHED,
    InteractionGraph,
    MutualInformation,
    Objective,
    Step,
    cluster,
    clustered_table,
    other_counts,
)
from cotopic.runtime import check_count, saved


@saved("MDC")
@dataclass(eq=False, repr=False)
class MDC(Plots, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Cluster the rows of a table of counts together with its columns and any further tables.

    The clusters maximise the weighted sum of the mutual information along the edges of a graph of variables
    (Bekkerman, El-Yaniv and McCallum, 2005). A matrix is the graph of "documents" and "words", and each view
    of a `Corpus` adds a variable. Its vectors add the edge `("documents", "vectors")`.

    Args:
        n_clusters: A count or "auto" for the first variable, or a mapping by name. A pair such as
            `(10, 150)` asks for 150 clusters, nested in 10 parents.
        algorithm: "adaptive" rescales the tables, chooses the edges' weights, anneals, and learns whether
            the clusters differ in size. "annealed" always prefers even sizes. "bekkerman" is the published
            algorithm, and "sib" and "itcc" are its baselines; these three use no vectors.
        objective: A `cotopic.mdc.Objective`, in place of mutual information.
        weights: The weights of some edges, such as `{("documents", "people"): 0.5}`.
        schedule: A list of `cotopic.mdc.Step`, in place of `n_clusters` and the algorithm's own schedule.
        tries: How often each random move is tried. By default 10 for "bekkerman" and "sib", and otherwise
            one for each device.
        resamples: The number of further fits that calibrate the confidence. By default it is as many as that
            needs. With 0, a probability says only how well half of a row's counts would predict its cluster.
        verbose: Whether to show a progress bar.
        random_state: The seed. On a CPU, equal seeds give equal results.

    Attributes:
        labels_: The cluster of each element of the first variable.
        clusters_: The same for each variable, by name.
        parents_: The parent of each cluster, or None. There are parents if a pair of counts was given, or if
            "auto" found 16 clusters or more.
        scores_: After "auto", the score of each count. Of those within 7% of the best score, it took
            the one whose clusters hold most information.
        n_clusters_: Each variable's count of clusters.
        objective_: The mutual information in nats, on the tables as the algorithm rescaled them.
        weights_: The weight of each edge.
        schedule_: The steps that ran.
        levels_: The first variable's labels at each count of clusters that the run passed through.
        tables_: For each edge, its counts summed over the clusters of both variables.
        elements_: The names of each variable's elements.
        uninformed_: For each variable, which elements had no counts. They are in its largest cluster.
        classes_: The known labels: cluster `i` is the class `classes_[i]`. Empty if none was known.
        vocabulary_: The word of each column, or None after a bare matrix or a graph.
    """

    n_clusters: int | str | Sequence[int] | Mapping[str, int | str] = 8
    _: KW_ONLY
    algorithm: str = "adaptive"
    objective: Objective | None = None
    weights: Mapping[tuple[str, str], float] | None = None
    schedule: Sequence[Step] | None = None
    tries: int | None = None
    resamples: int | None = None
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
        result = cluster(
            as_key(self.random_state),
            counts,
            self.n_clusters,
            algorithm=self.algorithm,
            objective=self.objective or MutualInformation(),
            vectors=vectors,
            weights=self.weights,
            schedule=self.schedule,
            tries=self.tries,
            known_labels=known_labels,
            resamples=self.resamples,
            verbose=self.verbose,
            checkpoint=checkpoint,
            mesh=mesh,
        )

        graph, (first, *others) = result.graph, counts.variables
        self.objective_, self.schedule_, self.weights_ = result.objective, result.schedule, graph.weights
        self.labels_, self.levels_, self.classes_ = result.labels[first], result.levels[first], result.classes
        self.clusters_ = {name: result.labels[name] for name in counts.variables}
        self.n_clusters_ = {name: int(labels.max()) + 1 for name, labels in self.clusters_.items()}
        self.elements_, self.scores_ = counts.elements, result.scores
        self.uninformed_ = {first: np.isnan(result.typicality)}
        self.uninformed_ |= {name: graph.uninformed(name) for name in others}
        self.tables_ = {edge.pair: clustered_table(edge, result.labels) for edge in counts.edges}
        self._tree, self._centroids = result.tree, result.centroids
        self._typicality = np.nan_to_num(result.typicality)
        firsts = np.unique(self.labels_, return_index=True)[1]
        self.parents_ = None if result.n_parents is None else self.cut(result.n_parents)[firsts]
        return self

    @property
    def other_counts_(self) -> list[int]:
        """The counts that score best among those far from the one that "auto" chose."""
        return other_counts(self.scores_, self._n_features_out)

    @property
    def outlier_scores_(self) -> np.ndarray:
        """`outlier_scores` of the fitted documents, each compared with the rest of its cluster."""
        return self._fence - self._typicality

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest cluster of each new document."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any, *, rows: Any = None) -> np.ndarray:
        """Return documents x clusters. The largest entry of a row is the confidence of `predict`.

        That is the probability that the same fit, with another seed and on a resample, would put the
        document in the matching cluster.

        After a fit on a graph, `X` is a graph with the same first variable, whose neighbours' elements are
        matched by name, or a matrix for the first edge. Edges and views may be missing.

        Args:
            X: The documents.
            rows: Each document's row in the fit, or -1 for a new one. A fitted document is then left out of
                its cluster. Otherwise it matches itself there, and its confidence is too high.
        """
        tables, vectors = self._new_rows(X)
        if rows is None:
            return self._centroids.probabilities(tables, vectors)
        rows, size, n_fitted = np.asarray(rows), next(iter(tables.values())).shape[0], len(self.labels_)
        if rows.shape != (size,) or rows.dtype.kind not in "iu" or np.any((rows < -1) | (rows >= n_fitted)):
            raise ValueError(f"rows needs {size:,} whole numbers, each from -1 to {n_fitted - 1:,}.")
        return self._centroids.probabilities(tables, vectors, np.append(self.labels_, [-1])[rows])

    def outlier_scores(self, X: Any) -> np.ndarray:
        """Return how far each new document lies from its cluster. One with a positive score is an outlier.

        A document is an outlier if it is much less close to its cluster than the fitted documents are to
        theirs, or if it shares nothing with it.
        """
        rows, centroids = self._new_rows(X), self._centroids
        closeness = [
            centroids.typicality(some, centroids.profiles.scores(some).argmax(axis=1))
            for some in centroids.features(*rows)
        ]
        return self._fence - np.concatenate(closeness)

    def transform(self, X: Any) -> np.ndarray:
        """Return `predict_proba(X)`, as the features for a later step of a pipeline."""
        return self.predict_proba(X)

    def fit_transform(self, X: Any, y: Any = None, **more: Any) -> np.ndarray:
        """Fit, and then transform the same documents as if they were new. `y` is ignored."""
        return self.fit(X := reusable(X), **more).transform(X)

    def cut(self, n_clusters: int) -> np.ndarray:
        """Return `labels_` at another level of the tree, from 1 to about twice the fit's. Cuts are nested."""
        check_is_fitted(self)
        count = check_count(n_clusters, "n_clusters")
        return self.labels_.copy() if count == self._n_features_out else self._tree.cut(count)

    def describe(self, n: int = 10, *, parents: bool = False) -> list[dict[str, list[Any]]]:
        """Return for each cluster, by variable, its `n` most typical members and most telling neighbours.

        With `parents`, it describes those in place of the clusters.
        """
        check_is_fitted(self)
        if parents and self.parents_ is None:
            raise ValueError("This fit has no parents. To get some, pass two counts, such as (10, 150).")
        groups = self.parents_ if parents and self.parents_ is not None else np.arange(self._n_features_out)
        n = check_count(n, "n")
        centroids = self._centroids._replace(profiles=self._centroids.profiles.merged(groups))
        ranked, numbers = np.argsort(-self._typicality, kind="stable"), range(groups.max() + 1)
        tops = {next(iter(self.clusters_)): [ranked[groups[self.labels_[ranked]] == c][:n] for c in numbers]}
        tops |= {name: centroids.telling(name, n) for name in centroids.neighbours if name in self.elements_}
        return [{name: self.elements_[name][top[c]].tolist() for name, top in tops.items()} for c in numbers]

    def linkage(self) -> np.ndarray:
        """Return the tree above the clusters, for `scipy.cluster.hierarchy`. Heights are the nats lost."""
        check_is_fitted(self)
        return self._tree.linkage(self.labels_)

    def plot_tables(self, figure: Any = None) -> Any:
        """Draw `tables_` as heat maps in a Matplotlib figure, a new one by default, and return it."""
        check_is_fitted(self)
        axes = None if figure is None else figure.subplots(ncols=len(self.tables_))
        return cotopic.report.plot_tables(self.tables_, ax=axes)

    def plot_counts(self, *, ax: Any = None) -> Any:
        """Return a figure of `scores_` or, for a given count, of the information that each `cut` keeps."""
        lost = np.append(0, self.linkage()[:, 2])
        kept = dict(enumerate(lost[-1] - lost[::-1], 1))
        measure = "score (nats)" if self.scores_ else "information kept (nats)"
        return cotopic.report.plot_counts(self.scores_ or kept, measure=measure, ax=ax)

    @property
    def _n_features_out(self) -> int:
        return len(self._centroids.sizes)

    @property
    def _fence(self) -> float:
        """The typicality below which a document is an outlier: the lower quartile less the quartiles' range.

        That is two standard deviations of a normal distribution. Tukey's 1.5 ranges find a ninth of
        clinc150's out-of-scope queries, where this finds over half.
        """
        low, high = np.quantile(self._typicality, [0.25, 0.75])
        return max(min(low - (high - low), 0.9 * low), 1e-4)  # Equal values differ by rounding.

    def _new_rows(self, X: Any) -> tuple[Mapping[str, Any], np.ndarray | None]:
        """Return the table of each neighbour that `X` has, and its vectors."""
        check_is_fitted(self)
        if isinstance(X, InteractionGraph):
            return self._centroids.matched(X, self.elements_), None
        corpus = new_input(self, X)
        tables = {next(iter(self.weights_))[1]: corpus.counts}
        if self.vocabulary_ is not None:
            tables |= {name: view.counts for name, view in corpus.views.items() if name in self.elements_}
        return tables, corpus.vectors

    def _input(self, X: Any) -> tuple[InteractionGraph, np.ndarray | None]:
        if isinstance(X, InteractionGraph):
            fit_input(self, X.edges[0].table)
            self._documents = None
            return X, None
        corpus = fit_input(self, X, vectors=self.algorithm in WEIGHED)
        self._documents = identities(corpus)
        return InteractionGraph.from_corpus(corpus), corpus.vectors
