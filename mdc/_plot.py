"""The clustered table of every edge as a heat map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from cotopic.mdc._graph import Pair

MOST_DOUBLINGS = 4
MOST_TICKS = 24


def plot_tables(tables: Mapping[Pair, sparse.csr_array], figure: Any = None) -> Any:
    """Colour each cell by its count over what independence would give, with related clusters side by side."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ImportError("Heat maps need matplotlib: pip install matplotlib") from None

    if figure is None:
        figure = Figure(figsize=(1 + 3.6 * len(tables), 3.8), layout="constrained")
    panels = figure.subplots(ncols=len(tables), squeeze=False)[0]
    for axes, ((rows, columns), table) in zip(panels, tables.items(), strict=True):
        doublings = _doublings(table.toarray())
        order = np.lexsort((-doublings.max(axis=0), doublings.argmax(axis=0)))
        limits = {"vmin": -MOST_DOUBLINGS, "vmax": MOST_DOUBLINGS}
        image = axes.imshow(
            doublings[:, order], cmap="RdBu_r", aspect="auto", interpolation="nearest", **limits
        )
        axes.set(ylabel=f"clusters of {rows}", xlabel=f"clusters of {columns}")
        axes.grid(False)
        for axis, names in ((axes.yaxis, np.arange(len(doublings))), (axes.xaxis, order)):
            places = np.arange(0, len(names), -(-len(names) // MOST_TICKS))
            axis.set_ticks(places, names[places], fontsize=7)
    figure.colorbar(image, ax=panels, label="log₂(observed / expected)", extend="both")
    return figure


def _doublings(table: np.ndarray) -> np.ndarray:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / (table.sum() or 1)
    lift = np.divide(table, expected, out=np.ones_like(table), where=expected > 0)
    return np.log2(np.maximum(lift, 2.0**-MOST_DOUBLINGS))
