"""The report's figures, as numbers that are ready to draw. Each has a macro of its `kind` in panels.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

MOST_SIDES = 60  # groups in one figure, beyond which their labels cannot be read


class Figure(NamedTuple):
    """One headline number: `amount` as it is, `value` as it is shown, and its `meaning`."""

    name: str
    value: str
    meaning: str
    is_warning: bool = False
    amount: float | None = None


@dataclass(frozen=True)
class Panel:
    """A table or a chart of the report."""

    title: str
    reading: str  # how to read it
    leads: ClassVar = False  # whether it stands before the others

    @property
    def is_wide(self) -> bool:
        """Whether it needs the page's whole width."""
        return False


@dataclass(frozen=True)
class Findings:
    """The headline figures and the panels of a report. Add two to join them."""

    figures: Sequence[Figure] = ()
    panels: Sequence[Panel] = ()

    def __add__(self, other: "Findings") -> "Findings":
        return Findings([*self.figures, *other.figures], [*self.panels, *other.panels])


class Share(NamedTuple):
    """A share from 0 to 1 with its interval, or NaN if it was not measured."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Table(Panel):
    """Each row has a name, and then texts or shares. A column's shares are drawn to one scale."""

    kind: ClassVar = "table"
    leads: ClassVar = True
    header: Sequence[str]
    rows: Sequence[Sequence[str | Share]]

    @property
    def is_wide(self) -> bool:
        return len(self.header) + len(self.tops) > 4

    @cached_property
    def tops(self) -> dict[int, float]:
        """The end of the scale in each column that has shares."""
        tops: dict[int, float] = {}
        for row in self.rows:
            for column, cell in enumerate(row):
                if isinstance(cell, Share):
                    tops[column] = np.nanmax([tops.get(column, 1e-9), cell.value, cell.high])
        return tops


class Scale(NamedTuple):
    """What a heat map's colour measures, and what its palest and its strongest stand for."""

    measure: str
    low: str
    high: str


@dataclass(frozen=True)
class HeatMap(Panel):
    """`shades` run from 0 to 1, and `cells` are written on them."""

    kind: ClassVar = "heat_map"
    most: ClassVar = 100  # rows or columns that are drawn
    rows: Sequence[str]
    columns: Sequence[str]
    shades: np.ndarray
    cells: Sequence[Sequence[str]]
    scale: Scale

    @property
    def is_wide(self) -> bool:
        return len(self.columns) > 10

    @property
    def has_upright_names(self) -> bool:
        """Whether the columns' names are too long to be written across, with a line for each word."""
        widths = [max(map(len, name.split()), default=0) for name in self.columns]
        return max(widths) > 3 and sum(widths) > 50


@dataclass(frozen=True)
class Bars(Panel):
    """Signed bars from a common zero."""

    kind: ClassVar = "bars"
    names: Sequence[str]
    values: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return 50 * np.abs(self.values) / max(np.abs(self.values).max(), np.finfo(float).tiny)


@dataclass(frozen=True)
class Plot(Panel):
    """A line through the points; or, if `is_scatter`, the points against the diagonal."""

    kind: ClassVar = "plot"
    x_name: str
    y_name: str
    x: np.ndarray
    y: np.ndarray
    is_scatter: bool = False

    @property
    def axes(self) -> tuple["Axis", "Axis"]:
        if self.is_scatter:
            return (both := Axis.over(np.concatenate([self.x, self.y]))), both
        return Axis.over(self.x, smallest_step=1), Axis.over(self.y)


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[float]

    @classmethod
    def over(cls, values: np.ndarray, smallest_step: float = 0, n_ticks: int = 6) -> "Axis":
        """Return an axis that covers the values, with about `n_ticks` ticks at round numbers."""
        low, high = float(values.min()), float(values.max())
        span = high - low or abs(high) or 1.0
        steps = 10 ** np.floor(np.log10(span / n_ticks)) * np.array([1, 2, 5, 10])
        step = max(steps[steps >= span / n_ticks][0], smallest_step)
        low, high = low - span / 25, high + span / 25
        ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
        return cls(low, high, ticks.tolist())

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def diagonal_order(table: np.ndarray) -> np.ndarray:
    """Return the order of the columns that puts their largest cells on a diagonal."""
    return np.lexsort((-table.max(axis=0), table.argmax(axis=0)))


def number(value: float, *, signed: bool = False) -> str:
    """Return a number as text, with three significant digits or all of its whole part."""
    sign = "+" if signed else "-"
    return f"{value:{sign},.0f}" if abs(value) >= 999.5 else f"{value:{sign}.3g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.0995 else f"{share:.0%}"


def shown(label: object) -> str:
    return number(label) if isinstance(label, float) else str(label)
