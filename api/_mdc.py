"""Multi-way Distributional Clustering as a scikit-learn estimator."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cotopic import mdc
from cotopic._inputs import as_key, fit_input, new_input
from cotopic.corpus import labelled
from cotopic.mdc import (
    Centroids,
    InteractionGraph,
    Scaling,
    Step,
    as_generator,
    checked_schedule,
    choose_count,
    choose_weights,
    clustered_table,
    plot_tables,
    schedules,
)
from cotopic.runtime import Devices, check_count, saved

_GUESSED_COUNT = 16
_KNOWN_MASS = 4  # so that a few known members can hold their cluster against the many that are guessed
_RESCALED = {"damp": True, "specific": True}


class _Algorithm(NamedTuple):
    schedule: Callable[..., list[Step]]
    first_scaling: dict[str, Any]  # for the first edge
    other_scaling: dict[str, Any]  # A long list of recipients is no better evidence than a short one.


_ALGORITHMS = {
    "annealed": _Algorithm(schedules.annealed, _RESCALED | {"row_power": 0.5}, _RESCALED | {"row_power": 0}),
    "slides": _Algorithm(schedules.slides, {}, {}),
    "sib": _Algorithm(schedules.sib, {"row_power": 0}, {"row_power": 0}),
    "itcc": _Algorithm(schedules.itcc, {}, {}),
}


@saved("MDC")
class MDC(ClusterMixin, BaseEstimator):
    """Cluster the rows of a table of counts together with its columns and any further tables.

    The clusters maximise the weighted sum of the mutual information along the edges of a graph of variables
    (Bekkerman, El-Yaniv and McCallum, 2005). A matrix is the graph of "documents" and "words", and each view
    of a `Corpus` adds a variable.

    Args:
        n_clusters: A count or "auto" for the first variable, or a mapping by name. The algorithm chooses
            the counts that are left out.
        algorithm: "annealed" rescales the tables, chooses the edges' weights and anneals. "slides" is the
            published algorithm, and "sib" and "itcc" are its baselines.
        weights: The weights of some edges, such as `{("documents", "people"): 0.5}`.
        schedule: A list of `cotopic.mdc.Step`, in place of `n_clusters` and the algorithm's own schedule.
        tries: How often each random move is tried. By default 10 for "slides" and "sib", and otherwise one
            for each device.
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

    vocabulary_: np.ndarray | None

    def __init__(
        self,
        n_clusters: int | str | Mapping[str, int | str] = 8,
        *,
        algorithm: str = "annealed",
        weights: Mapping[tuple[str, str], float] | None = None,
        schedule: Sequence[Step] | None = None,
        tries: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.weights = weights
        self.schedule = schedule
        self.tries = tries
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, *, known_labels: Any = None, checkpoint: Any = None, mesh: Any = None
    ) -> Self:
        """Cluster a matrix, a `Corpus`, a list of texts or an `InteractionGraph`. `y` is ignored.

        `known_labels` has a class, or None or NaN, for each element of the first variable. Each class gets a
        cluster of its own, and its known members stay there. `checkpoint` and `mesh` are as for
        `cotopic.mdc.fit`.
        """
        if not isinstance(self.algorithm, str) or self.algorithm not in _ALGORITHMS:
            raise ValueError(f"algorithm must be one of {', '.join(_ALGORITHMS)}; got {self.algorithm!r}.")
        counts = self._graph(X).replace(weights=self.weights)
        first = counts.variables[0]
        if not any(edge.weight for edge in counts.edges_of(first)):
            raise ValueError(f"Every edge of {first!r} has the weight 0, which leaves nothing to cluster by.")
        classes, known = _classes(known_labels, counts.sizes[first])
        count_key, weights_key, fit_key, centroids_key = jax.random.split(as_key(self.random_state), 4)

        edges = [edge.seen_from(first) if first in edge.pair else edge for edge in counts.edges]
        _, first_scaling, other_scaling = _ALGORITHMS[self.algorithm]
        scalings = {edges[0].pair: Scaling.fit(edges[0].table, **first_scaling)}
        scalings |= {edge.pair: Scaling.fit(edge.table, **other_scaling) for edge in edges[1:]}
        graph = counts.replace(tables={edge.pair: scalings[edge.pair].apply(edge.table) for edge in edges})
        if self.algorithm == "annealed":
            graph = graph.replace(weights=choose_weights(weights_key, graph, self._rough_count(graph), mesh))
            graph = _emphasised(graph, ~np.isnan(known))
        schedule = self._schedule(count_key, graph, known, mesh)
        result = mdc.fit(
            fit_key,
            graph,
            schedule,
            known_labels={first: known},
            verbose=self.verbose,
            checkpoint=checkpoint,
            mesh=mesh,
        )

        self.clusters_, self.objective_, self.schedule_ = result.labels, result.objective, result.schedule
        self.labels_, self.levels_, self.classes_ = result.labels[first], result.levels[first], classes
        self.n_clusters_ = {name: int(labels.max()) + 1 for name, labels in result.labels.items()}
        self.weights_, self.elements_ = graph.weights, graph.elements
        self.uninformed_ = {name: graph.uninformed(name) for name in graph.variables}
        self.tables_ = {edge.pair: clustered_table(edge, result.labels) for edge in counts.edges}
        of_first = {columns: scaling for (rows, columns), scaling in scalings.items() if rows == first}
        self._centroids = Centroids.fit(as_generator(centroids_key), graph, of_first, self.labels_)
        self._typicality = self._centroids.typicality(graph, self.labels_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest cluster of each new document."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Documents x clusters. The largest entry of a row is the confidence of `predict`.

        After a fit on a graph, `X` is a graph with the same first variable, whose neighbours' elements are
        matched by name, or a matrix for the first edge. Edges and views may be missing.
        """
        check_is_fitted(self)
        first, second = next(iter(self.weights_))
        if isinstance(X, InteractionGraph):
            tables = X._tables_like(
                first, {name: self.elements_[name] for name in self._centroids.neighbours}
            )
        else:
            corpus = new_input(self, X)
            tables = {second: corpus.counts}
            if self.vocabulary_ is not None:
                tables |= {name: view.counts for name, view in corpus.views.items() if name in self.elements_}
        return self._centroids.probabilities(tables)

    def describe(self, n: int = 10) -> list[dict[str, list[Any]]]:
        """For each cluster, by variable: its `n` most typical members, and its most telling neighbours."""
        check_is_fitted(self)
        n = check_count(n, "n")
        first = next(iter(self.clusters_))
        ranked = np.argsort(-self._typicality, kind="stable")
        tops = {first: [ranked[self.labels_[ranked] == c][:n] for c in range(self.n_clusters_[first])]}
        tops |= {name: self._centroids.telling(name, n) for name in self._centroids.neighbours}
        return [
            {name: self.elements_[name][top[cluster]].tolist() for name, top in tops.items()}
            for cluster in range(self.n_clusters_[first])
        ]

    def linkage(self) -> np.ndarray:
        """The tree above the clusters, for `scipy.cluster.hierarchy`. Its heights are the nats lost."""
        check_is_fitted(self)
        return self._centroids.linkage()

    def plot_tables(self, figure: Any = None) -> Any:
        """Draw `tables_` as heat maps in a Matplotlib figure, a new one by default, and return it."""
        check_is_fitted(self)
        return plot_tables(self.tables_, figure)

    def _graph(self, X: Any) -> InteractionGraph:
        if not isinstance(X, InteractionGraph):
            return InteractionGraph.from_corpus(fit_input(self, X))
        fit_input(self, X.edges[0].table)
        return X

    def _rough_count(self, graph: InteractionGraph) -> int:
        """The first variable's count, or a guess where it is yet to be chosen."""
        count: Any = self.n_clusters
        if self.schedule is not None:
            steps = checked_schedule(self.schedule, graph)
            count = {step.variable: step.n_clusters for step in steps if step.n_clusters}
        count = count.get(graph.variables[0]) if isinstance(count, Mapping) else count
        return int(count) if isinstance(count, Integral) else _GUESSED_COUNT

    def _schedule(self, key: jax.Array, graph: InteractionGraph, known: np.ndarray, mesh: Any) -> list[Step]:
        first = graph.variables[0]
        if self.schedule is not None:
            steps = checked_schedule(self.schedule, graph)
            if all(step.variable != first for step in steps):
                raise ValueError(f"schedule has no step for the first variable, {first!r}.")
            return steps
        counts = dict(self.n_clusters) if isinstance(self.n_clusters, Mapping) else {first: self.n_clusters}
        for name, count in ({first: "auto"} | counts).items():
            if isinstance(count, str) and count == "auto":
                counts[name] = choose_count(key, graph, name, known if name == first else None, mesh)
        options: dict[str, Any] = (
            {} if self.algorithm in ("slides", "sib") else {"tries": Devices.of(mesh).count}
        )
        if self.tries is not None:
            options["tries"] = check_count(self.tries, "tries")
        if self.algorithm == "annealed" and counts[first] == len(np.unique(known[~np.isnan(known)])):
            options["most_rounds"] = 0  # Every cluster has its class, and a round could only drift from it.
        return _ALGORITHMS[self.algorithm].schedule(graph, counts, **options)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def _emphasised(graph: InteractionGraph, known: np.ndarray) -> InteractionGraph:
    masses = sparse.diags_array(np.where(known, float(_KNOWN_MASS), 1.0))
    return graph.replace(tables={e.pair: masses @ e.table for e in graph.edges_of(graph.variables[0])})


def _classes(known_labels: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each element's place among them, or NaN."""
    known = np.full(size, np.nan)
    rows, labels = labelled(
        known if known_labels is None else known_labels, size, "known_labels", required=False
    )
    if labels.ndim > 1:
        raise ValueError(f"known_labels needs one label for each element, but has {labels.shape[1]} columns.")
    classes, known[rows] = np.unique(labels.tolist(), return_inverse=True)
    return classes, known
