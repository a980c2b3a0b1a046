"""The estimators' plotting methods. They import `cotopic.report` only when a figure is asked for."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import cotopic
from cotopic._inputs import new_input, reusable
from cotopic.corpus import check_indexes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plots:
    """Matplotlib figures of the topics, clusters or classes that a fitted model finds in the documents `X`.

    Each draws in the axes `ax`, or in a new figure. `columns` is for a topic model that reads some.
    """

    def plot(self, X: Any, *, columns: Any = None, ax: Any = None) -> "Figure":
        """Return a figure of each group's share of `X`, with its words."""
        return self._grouping(X, columns).plot_shares(ax=ax)

    def plot_words(
        self, X: Any, n: int = 8, *, most: int | None = 30, columns: Any = None, ax: Any = None
    ) -> "Figure":
        """Return a figure of the `n` most relevant words of each of the `most` largest groups, as bars."""
        return self._grouping(X, columns).plot_words(n, most=most, ax=ax)

    def plot_map(self, X: Any, *, columns: Any = None, ax: Any = None) -> "Figure":
        """Return a map of the documents, coloured and labelled by their groups."""
        return self._grouping(X, columns).plot_map(ax=ax)

    def plot_structure(self, X: Any, by: Any = None, *, columns: Any = None, ax: Any = None) -> "Figure":
        """Return a figure of each document's proportions, sorted by `by`, which has a value for each."""
        check_indexes({"X": X, "by": by, "columns": columns})
        return self._grouping(X, columns).plot_structure(by, ax=ax)

    def plot_effects(
        self, X: Any, formula: str, *, most: int | None = 30, ax: Any = None, **how: Any
    ) -> "Figure":
        """Return a figure of `cotopic.effects`, whose arguments `how` holds. `trend=True` draws trends."""
        table = cotopic.effects(self, X := reusable(X), formula, **how)
        draw = cotopic.report.plot_trends if "period" in table else cotopic.report.plot_effects
        names = None if "name" in table else dict(enumerate(self._grouping(X, None).labels))
        return draw(table, names=names, most=most, ax=ax)

    def _grouping(self: Any, X: Any, columns: Any) -> Any:
        """Return the topics, clusters or classes of `X`, in the form that the report draws."""
        from cotopic._effects import labels_of  # That module imports the estimators.

        report, fitted = cotopic.report, getattr(self, "fitted", self)
        check_is_fitted(fitted)
        if hasattr(self, "components_"):
            corpus = new_input(fitted, X := reusable(X), vectors=False)
            groups = report.Grouping.of_topics(corpus, self, np.asarray(self.transform(X, columns=columns)))
        else:
            corpus = new_input(fitted, X := reusable(X))
            labels = labels_of(self, X, corpus)
            if not hasattr(fitted, "n_clusters_"):
                return report.Grouping.of_labels(corpus, self.task, labels, None)
            numbers = getattr(self, "numbers_", np.arange(fitted.labels_.max() + 1))
            members = np.where(labels < 0, -1, np.searchsorted(numbers, labels))
            groups = report.Grouping.of_partition(corpus, "cluster", numbers, members, None)
        if fitted is self:
            return groups
        return replace(groups, names=list(map(str, self.names_)), titles=list(self.names_.values()))


class TopicPlots(Plots):
    def plot_trace(self: Any, *, ax: Any = None) -> "Figure":
        """Return a figure of `history_`, which levels off in a fit that has converged."""
        check_is_fitted(fitted := getattr(self, "fitted", self))
        return cotopic.report.plot_trace(fitted.history_, fitted.posterior_.n_epochs, ax=ax)
