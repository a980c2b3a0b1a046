"""Each topic, cluster or class over time and by group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cotopic.analysis import Comparison, Factor, Regression, Shares, Trend
from cotopic.corpus import as_date
from cotopic.report._groups import Grouping
from cotopic.report._panels import MOST_SIDES, Axis, Figure, Findings, Panel, number
from cotopic.report._wording import shortened

_MOST_LEVELS = 12
_LONGEST_NAME = 40  # characters, in a headline
_POINTS = 60  # along a curve


class Chart(NamedTuple):
    name: str
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_share: bool
    observed: np.ndarray  # in each period, of a curve over time

    @property
    def axis(self) -> Axis:
        return Axis.over(np.concatenate([self.low, self.high, self.observed, [0] * self.is_share]), n_ticks=4)

    def shown(self, value: float) -> str:
        return f"{round(100 * value, 3):z.3g}%" if self.is_share else number(value)


@dataclass(frozen=True)
class Charts(Panel):
    """A small chart for each group."""

    charts: Sequence[Chart]

    @property
    def is_wide(self) -> bool:
        return len(self.charts) > 1


@dataclass(frozen=True)
class Curves(Charts):
    """A line in a band, and a point for each period."""

    kind: ClassVar = "curves"
    x: np.ndarray
    are_dates: bool
    periods: Sequence[str]
    centres: np.ndarray

    @property
    def axis(self) -> Axis:
        return Axis.over(self.x, smallest_step=float(np.ptp(self.x) >= 2), n_ticks=5)

    @property
    def ticks(self) -> dict[float, str]:
        if self.are_dates and np.ptp(self.x) < 3:
            pattern = "%d %b %Y" if np.ptp(self.x) < 0.5 else "%b %Y"
            return {x: as_date(x).strftime(pattern) for x in np.quantile(self.x, [0.1, 0.5, 0.9])}
        return {tick: f"{tick:.8g}" for tick in self.axis.ticks}


@dataclass(frozen=True)
class Ranges(Charts):
    """A dot in a band for each category."""

    kind: ClassVar = "ranges"
    levels: Sequence[str]


def differences(
    comparison: Comparison, table: Mapping[str, Any], shares: Shares, grouping: Grouping
) -> Findings:
    n_clear, n = int(np.sum(table["low"] * table["high"] > 0)), len(table["low"])
    meaning = f"95% intervals in effects.csv exclude zero; chance alone would give about {number(n / 20)}"
    meaning += _extremes(table, shares)
    trend = comparison.trend
    panels = [
        _panel(shares, grouping, regression, factor, trend if trend and factor == trend.factor else None)
        for factor, regression in comparison.drawn.items()
    ]
    return Findings([Figure("Differences", f"{n_clear:,} of {n:,}", meaning)], panels)


def _extremes(table: Mapping[str, Any], shares: Shares) -> str:
    """The largest rise and fall. Terms differ in their units, so each is within the clearest term."""
    sizes, found = table["effect"] / table["standard_error"], ""
    for word, sign, end in (("rise", 1, "low"), ("fall", -1, "high")):
        if len(rows := np.flatnonzero(sign * table[end] > 0)):
            term = table["term"][rows[np.argmax(sign * sizes[rows])]]
            row = max(
                (row for row in rows if table["term"][row] == term),
                key=lambda row: sign * table["effect"][row],
            )
            name = str(table["name" if "name" in table else str(shares.noun)][row])
            effect = table["effect"][row]
            size = (
                number(effect, signed=True)
                if shares.are_quantities
                else f"{number(100 * effect, signed=True)} points"
            )
            name, term = (shortened(text, _LONGEST_NAME) for text in (name, term))
            found += f". Largest {word}: {name}, {size} for {term}"
    return found


def _panel(
    shares: Shares, grouping: Grouping, regression: Regression, factor: Factor, trend: Trend | None
) -> Panel:
    is_share = not shares.are_quantities
    groups = grouping.by_size[:MOST_SIDES] if is_share else [0]
    columns = {str(name): column for column, name in enumerate(shares.names)}
    groups = [group for group in groups if not is_share or grouping.names[group] in columns]
    outcomes = shares.table[:, [columns[grouping.names[group]] if is_share else 0 for group in groups]]

    def charts(at: np.ndarray) -> list[Chart]:
        limits = (0, 1) if is_share else (-np.inf, np.inf)
        lines = np.stack(regression.means(outcomes, factor, at), axis=1).clip(*limits)
        points = trend.observed(outcomes).clip(*limits) if trend else np.zeros((len(lines), 0))
        names = map(grouping.caption, groups) if is_share else ["prediction"]
        return [
            Chart(name, line[0], line[1], line[2], is_share, observed)
            for name, line, observed in zip(names, lines, points, strict=True)
        ]

    title = f"Each {grouping.noun} by {factor.column}" if is_share else f"The prediction by {factor.column}"
    title += f": {factor.item}" if factor.item else ""
    measure = "average share of a document" if grouping.noun == "topic" else "share of the documents"
    reading = f"Its {measure if is_share else 'average'}, in a 95% band"
    if others := dict.fromkeys(
        other.column for other in regression.design.factors if other.column != factor.column
    ):
        reading += f", with {' and '.join(others)} held at the average"
    reading += (
        "." if regression.groups is not None else ". If rows belong together, name that column with --group."
    )
    if is_share:
        reading += " Each chart has its own scale."
    if is_share and len(grouping.names) > MOST_SIDES:
        reading += f" These are the {MOST_SIDES} largest."

    distinct, sizes = np.unique(regression.values[factor], return_counts=True)
    if not factor.levels and len(distinct) > 2:
        x = np.linspace(distinct[0], distinct[-1], _POINTS)
        reading += f" The points are each {trend.periods.unit} as observed, from trends.csv." if trend else ""
        periods, centres = (trend.periods.names, trend.periods.centres) if trend else ([], x[:0])
        return Curves(title, reading, charts(x), x, factor.is_date, periods, centres)
    if len(distinct) > _MOST_LEVELS:
        reading += f" These are the {_MOST_LEVELS} commonest of {len(distinct):,} categories."
    at = distinct[np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])]
    levels = [
        factor.levels[int(x)] if factor.levels else str(as_date(x)) if factor.is_date else f"{x:.8g}"
        for x in at
    ]
    return Ranges(title, reading, charts(at), levels)
