"""Shares over time: as each period had them, and as a smooth curve."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.analysis._effects import Regression
from cotopic.analysis._factors import Factor
from cotopic.analysis._shares import Shares
from cotopic.corpus import as_date, indicator

_FEWEST = 6  # periods. Fewer show no shape, so a finer unit of time is taken.
_MOST = 300  # distinct whole numbers that each get a period: enough for three centuries of years
_BINS = 30  # at most, for other numbers: about as many as a histogram has
_MOST_DF = 10  # of the spline, as in stm's s()
_FEWEST_DF = 3  # Few periods do not cut the spline below this, so that it can still rise and fall.


class Periods(NamedTuple):
    """A column of dates or numbers, cut into periods. Only those that have rows are kept, in order.

    Attributes:
        unit: "year", "month", "week" or "day" for dates, and otherwise "period".
        names: Such as "2024-03". A week has its Monday's date, and a range of numbers its start.
        members: Each row's period.
        centres: The mean time of each period's rows.
    """

    unit: str
    names: list[str]
    members: np.ndarray
    centres: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, *, are_dates: bool) -> Self:
        """Return the periods of some times. Dates are given in fractional years."""
        distinct, rows = np.unique(times, return_inverse=True)
        unit, starts = _calendar_starts(distinct) if are_dates else ("period", _round_starts(distinct))
        starts, members = np.unique(starts, return_inverse=True)
        names = [str(start) if are_dates else f"{start:.12g}" for start in starts]
        return cls(unit, names, members[rows], np.bincount(members[rows], times) / np.bincount(members[rows]))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.members)

    def means(self, outcomes: np.ndarray) -> np.ndarray:
        """Return each period's mean of rows x outcomes, as outcomes x periods."""
        return (sparse.csr_array(indicator(self.members).T, dtype=float) @ outcomes).T / self.sizes


class Trend(NamedTuple):
    """A regression on a natural spline of the time alone, and the periods of its rows."""

    regression: Regression
    periods: Periods

    @classmethod
    def of(cls, time: str, columns: Any, groups: Any, usable: np.ndarray) -> Self:
        """Return the trend over the column `time`.

        The spline's degrees of freedom grow with the data. They stop at one for every two periods, since more
        would follow the noise.
        """
        with warnings.catch_warnings(action="ignore"):  # The spline's regression gives the same ones.
            line = Regression.of([(Factor(time, "ns", 1),)], columns, groups, usable)
        [(factor, times)] = line.values.items()
        periods = Periods.of(times, are_dates=factor.is_date)
        members = np.arange(len(times)) if line.groups is None else line.groups.members.argmax(axis=0)
        n_points = np.unique([times, members], axis=1).shape[1]
        df = min(int(n_points**0.4), _MOST_DF, max((len(periods.names) + 1) // 2, _FEWEST_DF))
        return cls(Regression.of([(Factor(time, "ns", df),)], columns, groups, usable), periods)

    def given(self, outcomes: np.ndarray) -> Self:
        """Return the trend with any groups of dependent rows that these outcomes reveal."""
        return self._replace(regression=self.regression.given(outcomes))

    @property
    def factor(self) -> Factor:
        return self.regression.design.factors[0]

    def observed(self, outcomes: np.ndarray) -> np.ndarray:
        """Return the mean outcomes in each period, as outcomes x periods."""
        return self.periods.means(outcomes[self.regression.rows])

    def table(self, shares: Shares, level: float = 0.95) -> dict[str, Any]:
        """Return the columns of trends.csv. A topic's `count` is its share times the period's documents."""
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


def _calendar_starts(times: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the longest unit of the calendar that gives enough periods, and each time's period."""
    days = np.array(list(map(as_date, times.tolist())), "datetime64[D]")
    mondays = days - (days - np.datetime64("2001-01-01")) % np.timedelta64(7, "D")
    units = {"year": days.astype("datetime64[Y]"), "month": days.astype("datetime64[M]"), "week": mondays}
    enough = min(_FEWEST, len(np.unique(days)))
    return next((each for each in units.items() if len(np.unique(each[1])) >= max(enough, 2)), ("day", days))


def _round_starts(times: np.ndarray) -> np.ndarray:
    """Return the start of each number's bin. The bins have a round width, or one value each."""
    if len(times) <= (_BINS if (times % 1).any() else _MOST):
        return times
    widths = 10 ** np.floor(np.log10(least := np.ptp(times) / _BINS)) * np.array([1, 2, 5, 10])
    width = widths[widths >= least][0]
    return np.floor(times / width + 1e-9) * width
