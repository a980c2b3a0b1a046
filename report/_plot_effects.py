"""Figures of the tables that `cotopic.effects` returns."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cotopic.report import _canvas
from cotopic.report._canvas import BLUE, FONT, GREY, LINE, MOST, ORANGE, PALE, figure_of, panels

_ACROSS = 5  # panels in a row, at most, so that a figure stays about a page wide


def plot_effects(
    table: Any, *, names: Mapping[Any, str] | None = None, most: int | None = MOST, ax: Any = None
) -> Figure:
    """Return a figure of each group's effect in its interval, with a panel for each term.

    A dot is filled where the interval excludes zero. Of many groups, the `most` clearest are shown.

    Args:
        table: From `cotopic.effects`, or some of its rows.
        names: What to call each topic or cluster, by number.
        ax: Axes to draw in, one for each term.
    """
    terms, effect, low, high = _columns(table, "term", "effect", "low", "high")
    groups, captions = _groups(table, names)
    clarity = np.zeros(len(captions))
    np.maximum.at(clarity, groups, np.abs(effect) / np.maximum(high - low, np.finfo(float).eps))
    shown, distinct = _canvas.largest(clarity, most), list(dict.fromkeys(terms.tolist()))
    first = np.bincount(groups, effect * (terms == distinct[0]))
    shown = shown[np.argsort(-first[shown], kind="stable")]
    places = np.full(len(captions), -1)
    places[shown] = np.arange(len(shown))

    is_share = captions != ["prediction"]
    size = (3.8 if len(distinct) == 1 else 2), 0.9 + LINE * len(shown)
    every = panels(ax, len(distinct), size, _ACROSS, margin=2.4)
    for place, (axes, term) in enumerate(zip(every, distinct, strict=True)):
        rows = np.flatnonzero((terms == term) & (places[groups] >= 0))
        y, scale = places[groups[rows]], 100 if is_share else 1
        tints = np.select([low[rows] > 0, high[rows] < 0], [BLUE, ORANGE], GREY)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.hlines(y, scale * low[rows], scale * high[rows], tints.tolist(), linewidth=1.3)
        faces = np.where(tints == GREY, "white", tints).tolist()
        axes.scatter(scale * effect[rows], y, 16, facecolors=faces, edgecolors=tints.tolist(), zorder=3)
        _canvas.name_rows(axes, [captions[group] for group in shown])
        _canvas.title(axes, term)
        axes.tick_params(labelleft=place % _canvas.across(len(every), _ACROSS) == 0)
        axes.grid(axis="y", color=PALE, linewidth=0.5)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_xlabel("difference in share (points)" if is_share else "difference")
    if len(shown) < len(captions):
        every[0].set_ylabel(f"The {len(shown)} clearest of {len(captions):,}", color=GREY)
    return figure_of(every[0])


def plot_trends(
    table: Any, *, names: Mapping[Any, str] | None = None, most: int | None = MOST, ax: Any = None
) -> Figure:
    """Return a figure with a panel for each of the `most` largest groups: its trend, band and periods.

    Args:
        table: From `cotopic.effects` with `trend=True`, or some of its rows.
        names: What to call each topic or cluster, by number.
        ax: Axes to draw in, one for each group.
    """
    is_share = "mean" not in table
    wanted = "period", "count", "share" if is_share else "mean", "trend", "low", "high"
    periods, count, observed, trend, low, high = _columns(table, *wanted)
    (groups, captions), times = _groups(table, names), _times(periods)
    shown = _canvas.largest(np.bincount(groups, count), most)
    every = panels(ax, len(shown), (2.3, 1.7) if len(shown) > 1 else (5, 3), _ACROSS)
    for axes, group in zip(every, shown, strict=True):
        rows = np.flatnonzero(groups == group)
        rows = rows[np.argsort(times[rows])]
        axes.scatter(times[rows], observed[rows], 8 if len(rows) <= 40 else 2, color="0.6", linewidths=0)
        axes.fill_between(times[rows], low[rows], high[rows], color=BLUE, alpha=0.25, linewidth=0)
        axes.plot(times[rows], trend[rows], color=BLUE, linewidth=1.4)
        _canvas.title(axes, captions[group])
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5]))
        if is_share:
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=int(axes.get_ylim()[1] < 0.03)))
        if times.dtype.kind == "M":
            axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=5))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5], integer=not (times % 1).any()))
            axes.ticklabel_format(axis="x", useOffset=False)
    if len(shown) < len(captions) and ax is None:
        figure_of(every[0]).supxlabel(f"The {len(shown)} largest of {len(captions):,}", size=FONT, color=GREY)
    return figure_of(every[0])


def _columns(table: Any, *wanted: str) -> list[np.ndarray]:
    if lacking := [name for name in wanted if name not in table]:
        how = "with trend=True" if "period" in wanted else "without trend=True"
        raise ValueError(f"table has no column {lacking[0]!r}. Pass what cotopic.effects returns {how}.")
    if not len(table[wanted[0]]):
        raise ValueError("table has no rows.")
    return [np.asarray(table[name]) for name in wanted]


def _groups(table: Any, names: Mapping[Any, str] | None) -> tuple[np.ndarray, list[str]]:
    """Return each row's group, and the groups' captions."""
    noun = next((noun for noun in ("topic", "cluster") if noun in table), "name")
    keys = np.asarray(table[noun]).tolist()
    titles = dict(zip(keys, table["name"], strict=True)) if "name" in table else {}
    titles |= {} if names is None else dict(names)
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}

    def caption(key: Any) -> str:
        if noun == "name":
            return str(titles[key])
        return f"{key}: {titles[key]}" if key in titles else f"{noun} {key}"

    return np.array([places[key] for key in keys]), list(map(caption, places))


def _times(periods: np.ndarray) -> np.ndarray:
    """Return the periods as numbers, which years are, or else as dates."""
    with suppress(ValueError):
        return periods.astype(str).astype(float)
    return periods.astype("datetime64[D]")
