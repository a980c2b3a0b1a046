"""Shares over time: as each period had them, and as a smooth curve."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np

from cotopic.analysis._effects import Regression
from cotopic.analysis._factors import Factor
from cotopic.analysis._periods import Periods
from cotopic.analysis._shares import Shares

_MOST_BENDS = 10  # as in stm's s()
_FEWEST_BENDS = 3  # that the number of periods can impose


class Trend(NamedTuple):
    """A regression on a natural spline of the time alone, and the periods of its rows."""

    regression: Regression
    periods: Periods

    @classmethod
    def of(cls, time: str, columns: Any, groups: Any, usable: np.ndarray) -> Self:
        """More evidence allows more bends, but no more than one in two periods: those would follow noise."""
        with warnings.catch_warnings(action="ignore"):  # The spline's regression gives the same ones.
            line = Regression.of([(Factor(time, "ns", 1),)], columns, groups, usable)
        [(factor, times)] = line.values.items()
        periods = Periods.of(times, are_dates=factor.is_date)
        members = np.arange(len(times)) if line.groups is None else line.groups.argmax(axis=0)
        n_points = np.unique([times, members], axis=1).shape[1]
        bends = min(int(n_points**0.4), _MOST_BENDS, max((len(periods.names) + 1) // 2, _FEWEST_BENDS))
        return cls(Regression.of([(Factor(time, "ns", bends),)], columns, groups, usable), periods)

    @property
    def factor(self) -> Factor:
        return self.regression.design.factors[0]

    def observed(self, outcomes: np.ndarray) -> np.ndarray:
        """Outcomes x periods."""
        return self.periods.means(outcomes[self.regression.rows])

    def table(self, shares: Shares, level: float = 0.95) -> dict[str, Any]:
        """Columns, with a row for each period of each topic. A topic's count is in documents' worth."""
        periods, observed = self.periods, self.observed(shares.table)
        curve = self.regression.means(shares.table, self.factor, periods.centres, level)
        if shares.are_quantities:
            numbers = {"count": periods.sizes, "mean": observed}
        else:
            numbers = {"count": observed.clip(0, 1) * periods.sizes, "share": observed.clip(0, 1)}
        for name, values in {"trend": curve.estimate, "low": curve.low, "high": curve.high}.items():
            numbers[name] = values if shares.are_quantities else values.clip(0, 1)
        keys = {"period": periods.names * len(shares.names), **shares.keys(len(periods.names))}
        return keys | {name: values.ravel() for name, values in numbers.items()}
