"""Figures of topics, clusters or classes: their shares, their words, and their documents."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from cotopic.analysis import densest
from cotopic.corpus import Column, as_date
from cotopic.report import _canvas
from cotopic.report._canvas import FONT, GREY, LINE, MOST, PALE, colour, figure_of, label, literal, panels
from cotopic.report._panels import percent
from cotopic.report._wording import shortened

_BARS = 300  # across a structure plot, where each is then a few pixels wide
_COLOURS = 18  # that a reader can match with a legend
_MOST_TICKS = 40  # slanted labels that fit under a structure plot


def plot_shares(
    names: Sequence[Any], shares: Any, words: Sequence[Sequence[str]] | None = None, *, ax: Axes | None = None
) -> Figure:
    """Return a figure with a bar for each group's share, the largest first, and its `words` beside it."""
    names, shares = list(names), np.asarray(shares, float)
    _check_one_each(len(names), shares=shares, words=words)
    [axes] = panels(ax, 1, (7.5 if words is not None else 5.5, 0.6 + 1.15 * LINE * len(names)))
    order = _canvas.largest(shares, None)
    axes.barh(range(len(order)), shares[order], 0.72, color=list(map(colour, order)))
    _canvas.name_rows(axes, [names[group] for group in order])
    for row, group in enumerate(order if words is not None else ()):
        text = ", ".join(map(str, words[group]))  # type: ignore[index]
        literal(_beside(axes, textwrap.shorten(text, 64, placeholder=" ..."), shares[group], row))
    top = shares.max() or 1
    axes.set(xlabel="share", xlim=(0, top * (1.05 if words is None else 3.4)))
    axes.set_xticks([tick for tick in MaxNLocator(3, steps=[1, 2, 5]).tick_values(0, top) if tick <= top])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=int(top < 0.03)))
    axes.xaxis.label.set(x=0, horizontalalignment="left")
    axes.spines["bottom"].set_bounds(0, top)
    return figure_of(axes)


def plot_words(
    names: Sequence[Any],
    shares: Any,
    words: Sequence[Mapping[str, float]],
    *,
    most: int | None = MOST,
    ax: Axes | None = None,
) -> Figure:
    """Return a figure with a chart for each of the `most` largest groups: a bar for each of its words.

    `words` maps each group's words to their weights. Each chart has its own scale.
    """
    names, shares = list(names), np.asarray(shares, float)
    _check_one_each(len(names), shares=shares, words=words)
    shown = _canvas.largest(shares, most)
    columns = _canvas.across(len(shown), 5)
    height = max(len(words[group]) for group in shown) + 3.4  # lines
    lines = height * -(-len(shown) // columns)
    [axes] = panels(ax, 1, (1.9 * columns, 0.9 * LINE * lines + 0.2))
    for place, group in enumerate(shown):
        left, top = place % columns, place // columns * height
        heading = f"{label(names[group])} ({percent(shares[group])})"
        literal(axes.text(left, top + 1.2, _canvas.wrapped(heading, 29), size=FONT - 1, weight="bold"))
        weights = np.array(list(words[group].values()), float)
        ends, rows = left + 0.88 * weights / (weights.max(initial=0) or 1), top + 2 + np.arange(len(weights))
        bars = [
            [(left, row - 0.44), (end, row - 0.44), (end, row + 0.44), (left, row + 0.44)]
            for end, row in zip(ends, rows, strict=True)
        ]
        axes.add_collection(PolyCollection(bars, facecolor=colour(group), alpha=0.35, linewidth=0))
        for word, row in zip(words[group], rows, strict=True):
            literal(_beside(axes, shortened(str(word), 24), left, row, colour="black"))
    axes.set(xlim=(0, columns), ylim=(lines - 1, -1), xticks=[], yticks=[], frame_on=False)
    if len(shown) < len(names):
        axes.set_xlabel(f"The {len(shown)} largest of {len(names):,}", color=GREY)
    return figure_of(axes)


def plot_map(points: Any, members: Any, names: Sequence[Any], *, ax: Axes | None = None) -> Figure:
    """Return a figure of the documents as `points` in the plane, coloured and labelled by their groups.

    `members` has each document's place among the `names`, or -1 for none. Of a name such as "7: cards",
    the part before the colon stands alone where there is no room, and for all but the 30 largest groups.
    """
    points, members, names = np.asarray(points, float), np.asarray(members), list(names)
    if members.dtype.kind not in "iu" or points.shape != (len(members), 2) or members.max() >= len(names):
        raise ValueError(
            "Each document needs two coordinates in points, and its place among names in members."
        )
    is_placed = ~np.isnan(points).any(axis=1)
    points, members = points[is_placed], members[is_placed]
    width = float(np.clip(np.sqrt(len(names)), 7, 12))
    [axes] = panels(ax, 1, (width, 0.8 * width))
    palette = np.array([*map(colour, range(len(names))), (0.8, 0.8, 0.8)])  # -1 takes the last.
    order = np.random.default_rng(0).permutation(len(points))  # so that no group is always on top
    area = np.clip(40_000 / max(len(points), 1), 2.5, 25)
    x, y = points[order].T
    axes.scatter(x, y, area, palette[members[order]], alpha=0.7, linewidths=0, rasterized=True)
    axes.set_axis_off()

    sizes = np.bincount(members[members >= 0], minlength=len(names))
    groups = [group for group in _canvas.largest(sizes, None) if sizes[group]]
    _label_apart(axes, [(label(names[g]), densest(points[members == g]), colour(g)) for g in groups])
    return figure_of(axes)


def plot_structure(
    proportions: Any, names: Sequence[Any], by: Any = None, *, ax: Axes | None = None
) -> Figure:
    """Return a figure with a stacked bar of each document's proportions, sorted by the column `by`.

    Each category of `by` is a block, in which documents are sorted by their largest topic. Numbers and dates
    are in order. Of many documents, neighbours share a bar; and of many topics, the smallest share a colour.
    """
    proportions, names = np.asarray(proportions), list(names)
    if proportions.shape[1:] != (len(names),):
        raise ValueError(f"proportions must be documents x {len(names)} names, got {proportions.shape}.")
    shown = _canvas.largest(proportions.sum(axis=0), _COLOURS)
    column = None if by is None else Column.from_cells(str(getattr(by, "name", None) or "by"), by)
    order, borders, ticks = _sorted_by(column, proportions)
    edges = np.union1d(np.linspace(0, len(order), _BARS + 1).astype(int), borders).astype(int)
    bars = np.add.reduceat(proportions[order], edges[:-1], dtype=float) / np.diff(edges)[:, None]
    bars = np.vstack([bars, bars[-1]])

    layers, labels, colours = [*bars.T[shown]], [label(names[g]) for g in shown], list(map(colour, shown))
    if n_others := len(names) - len(shown):
        layers.append(np.delete(bars, shown, axis=1).sum(axis=1))
        labels, colours = [*labels, f"{n_others:,} others"], [*colours, PALE]
    [axes] = panels(ax, 1, (9.5, max(3, 0.8 + LINE * len(layers)) + bool(borders)))
    areas = axes.stackplot(edges, layers, colors=colours, step="post", linewidth=0)
    axes.vlines(borders, 0, 1, color="white", linewidth=1.5)
    axes.set(xlim=(0, len(order)), ylim=(0, 1), ylabel="share of a document")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(list(ticks), list(map(label, ticks.values())), **slant if len(borders) else {})
    named = column is not None and column.name != "by"
    axes.set_xlabel(f"documents, by {column.name}" if column and named else "documents")
    legend = axes.legend(
        areas[::-1],
        labels[::-1],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=FONT - 1,
    )
    literal(axes.xaxis.label, *axes.get_xticklabels(), *legend.get_texts())
    return figure_of(axes)


def _sorted_by(
    column: Column | None, proportions: np.ndarray
) -> tuple[np.ndarray, list[int], dict[float, str]]:
    """Return the documents' order, the places at which a new category starts, and the ticks' labels."""
    n_documents, by_topic = len(proportions), (1 - proportions.max(axis=1), proportions.argmax(axis=1))
    if column is None:
        return np.lexsort(by_topic), [], {}
    if len(column.rows) != n_documents:
        raise ValueError(f"by has {len(column.rows):,} rows, but there are {n_documents:,} documents.")
    if (kind := column.reading.kind) in ("number", "date"):
        order = np.argsort(values := column.quantities(), kind="stable")
        n_known = np.count_nonzero(~np.isnan(values))
        at = {place: values[order[place]] for place in np.linspace(0, n_known - 1, 7).astype(int).tolist()}
        ticks = {place + 0.5: str(as_date(x)) if kind == "date" else f"{x:.6g}" for place, x in at.items()}
        if n_known < n_documents:
            return order, [int(n_known)], ticks | {(n_known + n_documents) / 2: "(empty)"}
        return order, [], ticks
    levels = [*column.levels(), "(empty)"]
    codes = column.codes(levels[:-1]) % len(levels)
    used, sizes = np.unique(codes, return_counts=True)
    ends = np.cumsum([0, *sizes]).tolist()
    middles = [(start + stop) / 2 for start, stop in pairwise(ends)]
    ticks = {middles[block]: levels[used[block]] for block in np.sort(_canvas.largest(sizes, _MOST_TICKS))}
    return np.lexsort((*by_topic, codes)), ends[1:-1], ticks


def _beside(axes: Axes, text: str, x: float, y: float, colour: str = GREY) -> Any:
    style: dict[str, Any] = {"size": FONT - 0.5, "color": colour, "va": "center_baseline"}
    return axes.annotate(text, (x, y), (3, 0), textcoords="offset points", **style)


def _label_apart(axes: Axes, labels: Sequence[tuple[str, np.ndarray, Any]]) -> None:
    """Write each label at its point, in the longest form that stays in the frame and covers no other."""
    figure_of(axes).draw_without_rendering()
    frame, texts = axes.get_window_extent(), []
    for name, point, tint in labels:
        box = {"boxstyle": "round,pad=0.2", "fc": (1, 1, 1, 0.8), "ec": tint, "lw": 0.7}
        text = axes.annotate(
            name.partition(": ")[0], tuple(point), (0, 0), textcoords="offset points", bbox=box
        )
        text.set(size=FONT - 1, ha="center", va="center", in_layout=False)
        literal(text)
        texts.append(text)
    taken: dict[Any, Bbox] = {}

    def placed(text: Any, form: str) -> bool:
        """Move the text, in this form, to the nearest free place; or leave it as it was."""
        before = {"text": text.get_text(), "position": text.get_position()}
        text.set(text=form, position=(0, 0))
        literal(text)
        box, others = (
            text.get_window_extent().padded(2.5),
            [taken[each] for each in taken if each is not text],
        )
        inward = max(frame.x0 - box.x0, 0) + min(frame.x1 - box.x1, 0)
        for upward in box.height * np.array([0.7, -0.7, 0, 1.4, -1.4]):
            if not (moved := box.translated(inward, upward)).count_overlaps(others):
                taken[text] = moved
                text.xyann = np.array([inward, upward]) * 72 / axes.figure.dpi
                return True
        text.set(**before)
        return False

    for text in texts:  # Every group has its number before any has its name.
        text.set_visible(placed(text, text.get_text()))
    for text, (name, _, _) in zip(texts[:MOST], labels, strict=False):
        if text.get_visible() and not placed(text, name):
            placed(text, name.partition(", ")[0])


def _check_one_each(n_groups: int, **columns: Any) -> None:
    for name, column in columns.items():
        if column is not None and (len(column) != n_groups or not n_groups):
            raise ValueError(
                f"{name} must have an entry for each of {n_groups} names, but has {len(column)}."
            )
