"""A column of dates or numbers, cut into the periods that a reader would count by."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.corpus import as_date, indicator

_FEWEST = 6  # periods, below which a finer unit is taken
_MOST = 300  # whole numbers, such as years, that are each a period
_BINS = 30  # at most, for other numbers


class Periods(NamedTuple):
    """Those that have rows, in order.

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
        """Dates are counted in years."""
        distinct, rows = np.unique(times, return_inverse=True)
        unit, starts = _calendar_starts(distinct) if are_dates else ("period", _round_starts(distinct))
        starts, members = np.unique(starts, return_inverse=True)
        names = [str(start) if are_dates else f"{start:.12g}" for start in starts]
        return cls(unit, names, members[rows], np.bincount(members[rows], times) / np.bincount(members[rows]))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.members)

    def means(self, outcomes: np.ndarray) -> np.ndarray:
        """From rows x outcomes, outcomes x periods."""
        return (sparse.csr_array(indicator(self.members).T, dtype=float) @ outcomes).T / self.sizes


def _calendar_starts(times: np.ndarray) -> tuple[str, np.ndarray]:
    """In the coarsest unit that gives enough periods, or that tells all the days apart."""
    days = np.array(list(map(as_date, times.tolist())), "datetime64[D]")
    mondays = days - (days - np.datetime64("2001-01-01")) % np.timedelta64(7, "D")
    units = {"year": days.astype("datetime64[Y]"), "month": days.astype("datetime64[M]"), "week": mondays}
    enough = min(_FEWEST, len(np.unique(days)))
    return next((each for each in units.items() if len(np.unique(each[1])) >= max(enough, 2)), ("day", days))


def _round_starts(times: np.ndarray) -> np.ndarray:
    if len(times) <= (_BINS if (times % 1).any() else _MOST):
        return times
    widths = 10 ** np.floor(np.log10(least := np.ptp(times) / _BINS)) * np.array([1, 2, 5, 10])
    width = widths[widths >= least][0]
    return np.floor(times / width + 1e-9) * width
