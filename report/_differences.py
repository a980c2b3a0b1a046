"""The report's tables and charts of how each topic, cluster or class differs by a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cotopic.analysis import Comparison, Factor, Regression, Shares, Trend
from cotopic.corpus import as_date
from cotopic.report._groups import Grouping
from cotopic.report._panels import MOST_SIDES, Axis, Figure, Findings, Panel, number
from cotopic.report._wording import shortened

_MOST_LEVELS = 12  # categories that fit in a small chart
_MOST_DIFFERENCES = 200  # rows of a table; effects.csv has them all
_LONGEST_NAME = 40  # characters, in a headline
_POINTS = 60  # along a curve, which then looks smooth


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


class Difference(NamedTuple):
    number: str  # of a topic or a cluster, with its colon
    name: str
    term: str
    effect: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def clarity(self) -> float:
        return abs(self.effect) / max(self.high - self.low, np.finfo(float).eps)


@dataclass(frozen=True)
class Differences(Panel):
    """Each difference in its interval, on one scale."""

    kind: ClassVar = "differences"
    leads: ClassVar = True
    header: Sequence[str]
    rows: Sequence[Difference]

    @property
    def is_wide(self) -> bool:
        return True

    @property
    def axis(self) -> Axis:
        return Axis.over(np.array([0, *(end for row in self.rows for end in (row.low, row.high))]))


def differences(
    comparison: Comparison, table: Mapping[str, Any], shares: Shares, grouping: Grouping
) -> Findings:
    """Return a headline and a table for each column, and then each group's share along each column."""
    terms = [(factor.column, term) for factor in comparison.linear.design.factors for term in _terms(factor)]
    names = [("", str(name)) for name in table["name" if "name" in table else str(shares.noun)]]
    if shares.noun and shares.titles:
        names = [
            (f"{number}: ", name) for number, name in zip(table[shares.noun], table["name"], strict=True)
        ]
    numbers = np.column_stack([table[key] for key in ("effect", "low", "high")])
    by_column: dict[str, list[Difference]] = {}
    for name, (column, term), row in zip(
        names, cycle(terms), numbers * (1 if shares.are_quantities else 100)
    ):
        by_column.setdefault(column, []).append(Difference(*name, term, *row.tolist()))

    unit, found = "" if shares.are_quantities else " points", Findings()
    for column, rows in by_column.items():
        rows.sort(key=lambda row: -row.clarity)
        found += Findings([_headline(column, rows, unit)], [_table(column, rows, shares, comparison.linear)])
    trend = comparison.trend
    panels = [
        _panel(shares, grouping, regression, factor, trend if trend and factor == trend.factor else None)
        for factor, regression in comparison.drawn.items()
    ]
    return found + Findings(panels=panels)


def _terms(factor: Factor) -> list[str]:
    """Return what each of the factor's effects compares."""
    per = "per year" if factor.is_date else "per unit"
    return [f"{level} against {factor.levels[0]}" for level in factor.levels[1:]] or [per]


def _headline(column: str, rows: Sequence[Difference], unit: str) -> Figure:
    clear = [row for row in rows if row.is_clear]
    meaning = f"intervals exclude zero; chance alone would give about {number(len(rows) / 20)}"
    for word, sign in (("rise", 1), ("fall", -1)):
        if some := [row for row in clear if sign * row.effect > 0]:
            row = max(some, key=lambda row: abs(row.effect))
            name = shortened(row.name, _LONGEST_NAME)
            meaning += f". Largest {word}: {name}, {number(row.effect, signed=True)}{unit}"
    return Figure(f"Differences by {column}", f"{len(clear):,} of {len(rows):,}", meaning)


def _table(column: str, rows: Sequence[Difference], shares: Shares, regression: Regression) -> Differences:
    reading = "The clearest come first. A difference is clear, and bold, if its 95% interval excludes zero."
    reading += "" if shares.are_quantities else " It is in percentage points of share."
    if (groups := regression.groups) is not None:
        reading += f" The intervals rest on {len(groups):,} groups of {groups.description}."
    if len(rows) > _MOST_DIFFERENCES:
        reading += f" These are {_MOST_DIFFERENCES} of the {len(rows):,} in effects.csv."
    header = [shares.noun or "label", "comparison", "difference"]
    return Differences(f"What differs by {column}", reading, header, rows[:_MOST_DIFFERENCES])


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
    reading += ". Two bands can overlap although their difference is clear." if factor.levels else "."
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
