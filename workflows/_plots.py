"""A result's figures. `cotopic.report` draws them, and loads Matplotlib only then."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from cotopic import report
from cotopic.corpus import Wanted, check_indexes
from cotopic.workflows._outcome import Outcome
from cotopic.workflows._saved import Saved

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Plots(ABC):
    """Each method returns a Matplotlib figure. It draws in the axes `ax`, if they are given."""

    @property
    @abstractmethod
    def _outcome(self) -> Outcome: ...

    @property
    @abstractmethod
    def documents(self) -> "DataFrame": ...

    @property
    @abstractmethod
    def model(self) -> Any:
        """The fitted estimator. Once its groups have been edited, it is `cotopic.curate` of that."""

    def plot(self, *, ax: Any = None) -> "Figure":
        """Return a figure of each group's share, with its words."""
        return self._outcome.grouping.plot_shares(ax=ax)

    def plot_words(self, n: int = 8, *, most: int | None = 30, ax: Any = None) -> "Figure":
        """Return a figure of the `n` most relevant words of each of the `most` largest groups, as bars."""
        return self._outcome.grouping.plot_words(n, most=most, ax=ax)

    def plot_map(self, *, ax: Any = None) -> "Figure":
        """Return a map of the documents, coloured and labelled by their groups."""
        return self._outcome.grouping.plot_map(ax=ax)

    def plot_structure(self, by: Any = None, *, ax: Any = None) -> "Figure":
        """Return a figure of each document's proportions, sorted by a column of `documents` or by values."""
        if isinstance(by, str):
            try:
                by = self.documents.iloc[:, Wanted([by]).locate(list(self.documents.columns))[by]]
            except ValueError as error:
                raise ValueError(f"by must name a column of documents, but {error}.") from None
        check_indexes({"documents": self.documents, "by": by})
        return self._outcome.grouping.plot_structure(by, ax=ax)

    def plot_effects(self, *, most: int | None = 30, ax: Any = None) -> "Figure":
        """Return a figure of `effects` in their intervals, for the `most` clearest groups."""
        if (found := self._outcome.differences) is None:
            raise ValueError("This result has no effects. To compare by a column, pass by= or time=.")
        return report.plot_effects(found.effects, most=most, ax=ax)

    def plot_trends(self, *, most: int | None = 30, ax: Any = None) -> "Figure":
        """Return a figure of `trends`, with a panel for each of the `most` largest groups."""
        if (found := self._outcome.differences) is None or found.trends is None:
            raise ValueError("This result has no trends. To follow a column of dates or years, pass time=.")
        return report.plot_trends(found.trends, most=most, ax=ax)

    def plot_trace(self, *, ax: Any = None) -> "Figure":
        """Return a figure of a topic model's objective, which levels off in a fit that has converged."""
        fitted = Saved(self.model).fitted
        if not hasattr(fitted, "plot_trace"):
            raise ValueError(f"Only a topic model has a trace, and this model is a {type(fitted).__name__}.")
        return fitted.plot_trace(ax=ax)
