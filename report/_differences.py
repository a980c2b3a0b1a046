"""Each topic, cluster or class over time and by group."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cotopic.analysis import Comparison, Factor, Regression, Shares
from cotopic.report._groups import Grouping
from cotopic.report._panels import MOST_SIDES, Axis, Figure, Findings, Panel, number

_MOST_LEVELS = 12
_POINTS = 60  # along a curve


class Chart(NamedTuple):
    name: str
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_share: bool

    @property
    def axis(self) -> Axis:
        return Axis.over(np.concatenate([self.low, self.high, [0] * self.is_share]), n_ticks=4)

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
    """A line in a band."""

    kind: ClassVar = "curves"
    x: np.ndarray
    are_dates: bool

    @property
    def axis(self) -> Axis:
        return Axis.over(self.x, smallest_step=float(np.ptp(self.x) >= 2), n_ticks=5)

    @property
    def ticks(self) -> dict[float, str]:
        if self.are_dates and np.ptp(self.x) < 3:
            pattern = "%d %b %Y" if np.ptp(self.x) < 0.5 else "%b %Y"
            return {x: _date(x).strftime(pattern) for x in np.quantile(self.x, [0.1, 0.5, 0.9])}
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
    panels = [_panel(shares, grouping, regression, factor) for factor, regression in comparison.drawn.items()]
    return Findings([Figure("Differences", f"{n_clear:,} of {n:,}", meaning)], panels)


def _panel(shares: Shares, grouping: Grouping, regression: Regression, factor: Factor) -> Panel:
    is_share = not shares.are_quantities
    groups = grouping.by_size[:MOST_SIDES] if is_share else [0]
    columns = {str(name): column for column, name in enumerate(shares.names)}
    groups = [group for group in groups if not is_share or grouping.names[group] in columns]
    outcomes = shares.table[:, [columns[grouping.names[group]] if is_share else 0 for group in groups]]

    def charts(at: np.ndarray) -> list[Chart]:
        lines = np.stack(regression.means(outcomes, factor, at), axis=1).clip(
            *(0, 1) if is_share else (-np.inf, None)
        )
        names = map(grouping.caption, groups) if is_share else ["prediction"]
        return [
            Chart(name, line[0], line[1], line[2], is_share) for name, line in zip(names, lines, strict=True)
        ]

    title = f"Each {grouping.noun} by {factor.column}" if is_share else f"The prediction by {factor.column}"
    measure = "average share of a document" if grouping.noun == "topic" else "share of the documents"
    reading = f"Its {measure if is_share else 'average'}, in a 95% band"
    if others := [other.column for other in regression.design.factors if other != factor]:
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
        return Curves(title, reading, charts(x), x, factor.is_date)
    if len(distinct) > _MOST_LEVELS:
        reading += f" These are the {_MOST_LEVELS} commonest of {len(distinct):,} categories."
    at = distinct[np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])]
    levels = [
        factor.levels[int(x)] if factor.levels else str(_date(x)) if factor.is_date else f"{x:.8g}"
        for x in at
    ]
    return Ranges(title, reading, charts(at), levels)


def _date(years: float) -> date:
    year = int(years)
    return date(year, 1, 1) + timedelta(int((years - year) * (365 + calendar.isleap(year)) + 1e-6))
