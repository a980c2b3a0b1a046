"""The report's figures, as numbers that are ready to draw. Each has a macro of its `kind` in panels.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

MOST_SIDES = 60  # rows or columns of a heat map, and bars of a chart


class Figure(NamedTuple):
    """One headline number, and what to hold it against."""

    name: str
    value: str
    meaning: str
    is_warning: bool = False


@dataclass(frozen=True)
class Panel:
    title: str
    reading: str  # how to read it


@dataclass(frozen=True)
class Findings:
    figures: Sequence[Figure] = ()
    panels: Sequence[Panel] = ()

    def __add__(self, other: "Findings") -> "Findings":
        return Findings([*self.figures, *other.figures], [*self.panels, *other.panels])


@dataclass(frozen=True)
class HeatMap(Panel):
    """`shades` run from 0 to 1. `cells` are written in a small table, and hover over a large one."""

    kind: ClassVar = "heat_map"
    rows: Sequence[str]
    columns: Sequence[str]
    shades: np.ndarray
    cells: Sequence[Sequence[str]]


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
        """Up to about `n_ticks`, at multiples of 1, 2 or 5 times a power of ten."""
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
    """The order of the columns that puts their largest cells on a diagonal."""
    return np.lexsort((-table.max(axis=0), table.argmax(axis=0)))


def number(value: float, *, signed: bool = False) -> str:
    """Three significant digits, or all of the whole part."""
    sign = "+" if signed else "-"
    return f"{value:{sign},.0f}" if abs(value) >= 999.5 else f"{value:{sign}.3g}"


def shown(label: object) -> str:
    return number(label) if isinstance(label, float) else str(label)
