"""Figures of a fit itself: its trace, the counts that were tried, and MDC's clustered tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import sparse

from cotopic.analysis import lifts
from cotopic.report._canvas import BLUE, FONT, colour, figure_of, label, literal, panels
from cotopic.report._panels import diagonal_order

# What `selection.sweep` and `selection.choose` measure. The other columns of a sweep are its settings.
_MEASURES = {
    "perplexity": "held-out perplexity",
    "coherence": "coherence (NPMI)",
    "exclusivity": "exclusivity",
    "stability": "stability",
    "score": "score",
    "unused": "unused topics",
}
_NO_SETTINGS = {*_MEASURES, "gain", "model"}
_MOST_DOUBLINGS = 4  # The colours run from a sixteenth of the expected count to sixteen times it.
_MOST_TICKS = 24  # labels that fit along a heat map's side


def plot_trace(history: Any, n_epochs: float | None = None, *, ax: Axes | None = None) -> Figure:
    """Return a figure of the objective during a fit. `history` is spread evenly over `n_epochs`."""
    [axes], n_points = panels(ax, 1, (4.5, 2.8)), len(history)
    epochs = np.linspace(0, n_epochs or n_points, n_points + 1)[1:]
    axes.plot(epochs, history, color=BLUE, marker="." if n_points < 30 else "")
    axes.set(xlabel="epoch", ylabel="objective for each token")
    axes.xaxis.set_major_locator(MaxNLocator(integer=epochs[-1] >= 2))
    return figure_of(axes)


def plot_counts(tried: Any, *, measure: str = "score", ax: Any = None) -> Figure:
    """Return a figure of how well each number of topics or clusters did, with a panel for each measure.

    Args:
        tried: The rows of `selection.sweep` or `selection.choose`, or a frame of them; or a mapping from
            each count to its score. Where a sweep varied more than the count, each setting has a line.
        measure: What the scores of such a mapping are.
        ax: Axes to draw in, one for each measure.
    """
    rows, titles = _rows(tried), _MEASURES | {"score": measure}
    settings = [name for name in rows[0] if name not in _NO_SETTINGS]
    if not settings or not (measures := [name for name in titles if name in rows[0]]):
        raise ValueError(f"tried needs a column of counts, and one of {', '.join(titles)}.")
    settings.remove(across := "n_components" if "n_components" in settings else settings[0])
    lines: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        lines.setdefault(", ".join(f"{name}={_shown(row[name])}" for name in settings), []).append(row)

    every = panels(ax, len(measures), (3, 2.4) if len(measures) > 1 else (4.5, 2.8), 3)
    for axes, name in zip(every, measures, strict=True):
        for line, (setting, some) in enumerate(lines.items()):
            x, y = zip(*sorted((_shown(row[across]), row[name]) for row in some), strict=True)
            axes.plot(x, y, color=colour(line), marker="." if len(x) <= 40 else "", label=label(setting))
        axes.set(xlabel={"n_components": "topics"}.get(across, across), ylabel=titles[name])
        if np.asarray(x).dtype.kind == "i":
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5]))
        literal(axes.xaxis.label, axes.yaxis.label, *axes.get_xticklabels())
    if settings:
        literal(*every[0].legend(frameon=False, fontsize=FONT - 1).get_texts())
    return figure_of(every[0])


def plot_tables(tables: Mapping[tuple[str, str], sparse.csr_array], *, ax: Any = None) -> Figure:
    """Return a figure with a heat map for each of MDC's `tables_`, in which related clusters stand together.

    A cell's colour is its count over what independence would give. `ax` has axes for each table.
    """
    every = panels(ax, len(tables), (3.6, 3.8), len(tables), margin=1)
    for axes, ((rows, columns), table) in zip(every, tables.items(), strict=True):
        counts = table.toarray()
        is_known = np.outer(counts.any(axis=1), counts.any(axis=0))
        doublings = np.log2(np.maximum(np.where(is_known, lifts(counts), 1), 2.0**-_MOST_DOUBLINGS))
        order, limits = diagonal_order(doublings), (-_MOST_DOUBLINGS, _MOST_DOUBLINGS)
        image = axes.imshow(
            doublings[:, order], "RdBu_r", aspect="auto", interpolation="nearest", clim=limits
        )
        axes.set(ylabel=f"clusters of {rows}", xlabel=f"clusters of {columns}")
        axes.grid(False)
        literal(axes.xaxis.label, axes.yaxis.label)
        for axis, names in ((axes.yaxis, np.arange(len(doublings))), (axes.xaxis, order)):
            places = np.arange(0, len(names), -(-len(names) // _MOST_TICKS))
            axis.set_ticks(places, names[places], fontsize=FONT - 1)
        axes.tick_params(axis="x", labelrotation=90 * (len(order) > _MOST_TICKS))
    every[0].figure.colorbar(image, ax=every, label="log₂(observed / expected)", extend="both")
    return figure_of(every[0])


def _rows(tried: Any) -> list[Mapping[str, Any]]:
    if not len(tried):
        raise ValueError("tried is empty.")
    if hasattr(tried, "columns"):
        return tried.to_dict("records")
    if hasattr(tried, "items"):
        return [{"clusters": count, "score": score} for count, score in tried.items()]
    return [row if isinstance(row, Mapping) else row._asdict() | {"score": row.merit} for row in tried]


def _shown(setting: Any) -> Any:
    """Return a number as it is, a program by its name, and anything else as a text."""
    if isinstance(setting, int | float | np.number):
        return setting
    return getattr(getattr(setting, "func", setting), "__name__", str(setting))
