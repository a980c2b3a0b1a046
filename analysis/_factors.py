"""A factor of a formula: a column or a function of columns, and the basis that it expands to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.polynomial import polynomial
from scipy.interpolate import BSpline, CubicSpline

from cotopic.analysis._arithmetic import FUNCTIONS, evaluate, tree_of
from cotopic.corpus import Column, Reading, is_date_notation, listing, spelling
from cotopic.runtime import saved

MOST_COLUMNS = 1000  # of a design matrix, which is dense. A column with more categories is probably an id.


@saved("Factor")
@dataclass(frozen=True)
class Factor:
    """A column, or a function of one. `fit` records the levels or knots, so that new rows are coded alike.

    Attributes:
        column: Its name; or, with `inputs`, arithmetic on those columns.
        notation: How its numbers or dates are written. With an `item`, the marks between a cell's items.
        levels: Its categories, the baseline first.
        average: The mean of each column of the basis, which stands in for an empty cell.
        item: In a column of several values, the one whose presence this factor marks.
        origin, polynomials: For each column of a polynomial basis, its coefficients in `x - origin`.
    """

    column: str
    function: str | None = None
    df: int | None = None
    baseline: str | None = None
    notation: str | None = None
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()
    average: tuple[float, ...] = ()
    inputs: tuple["Factor", ...] = ()
    item: str | None = None
    origin: float = 0.0
    polynomials: tuple[tuple[float, ...], ...] = ()

    def split(self, columns: Any) -> list[Self]:
        """Return a factor for each item of a column of several values; for any other column, this one."""
        if (
            self.function
            or self.inputs
            or (column := Column.of(columns, self.column)).reading.kind != "several"
        ):
            return [self]
        marks = column.reading.notation or ""
        self._check_count(items := column.levels(marks))
        varying = [item for item in items if np.nanmin(column.has(item, marks)) == 0]
        if not varying:
            self._check_varies(["; ".join(items)] if items else [])
        return [
            replace(self, item=item, notation=marks, levels=(f"without {item}", item)) for item in varying
        ]

    def fit(self, columns: Any) -> Self:
        if self.item is not None:
            fitted = self
        elif self.inputs:
            inputs = tuple(each.fit(columns) for each in self.inputs)
            fitted = replace(self, inputs=inputs)._with_quantities(columns)
        else:
            column = Column.of(columns, self.column)
            if self.function == "C" or column.reading.kind not in ("number", "date"):
                fitted = self._with_levels(column)
            else:
                fitted = replace(self, notation=column.reading.notation)._with_quantities(columns)
        return replace(fitted, average=tuple(np.nanmean(fitted.basis(columns), axis=0).tolist()))

    def values(self, columns: Any) -> np.ndarray:
        """Return each row's number, or the index of its level. An empty cell gives NaN."""
        if self.inputs:
            return self._computed({each.column: each.values(columns) for each in self.inputs})
        column = Column.of(columns, self.column)
        if self.item is not None:
            return column.has(self.item, self.notation or "")
        if self.notation:
            return column.quantities(Reading("date" if self.is_date else "number", self.notation))
        codes = column.codes(self.levels)
        return np.where(codes < 0, np.nan, codes)

    def basis(self, columns: Any) -> np.ndarray:
        return self.expand(self.values(columns))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Return the basis, as rows x `names`.

        Beyond its knots, a B-spline is constant and a natural spline ("ns") is linear.
        """
        known = ~np.isnan(values)
        basis, x = np.full((len(values), len(self.names)), np.nan), values[known]
        if self.levels:
            basis[known] = x[:, None] == np.arange(len(self.levels))
        elif self.polynomials:
            basis[known] = polynomial.polyval(x - self.origin, np.transpose(self.polynomials)).T
        elif self.function == "ns":
            natural = CubicSpline(self.knots, np.eye(len(self.knots)), bc_type="natural")
            inner = x.clip(self.knots[0], self.knots[-1])
            basis[known] = natural(inner) + natural(inner, 1) * (x - inner)[:, None]
        elif self.knots:
            spline = BSpline(self.knots, np.eye(len(self.names)), self.knots.count(self.knots[0]) - 1)
            basis[known] = spline(x.clip(self.knots[0], self.knots[-1]))
        elif self.function:
            with np.errstate(all="ignore"):
                basis[known, 0] = FUNCTIONS[self.function](x)
            if (wrong := known & ~np.isfinite(basis[:, 0])).any():
                raise ValueError(f"{self.names[0]} is not defined for {values[wrong][0]:g}.")
        else:
            basis[known, 0] = x
        return basis

    @property
    def names(self) -> list[str]:
        if self.polynomials:
            return [f"poly({self.column})[{degree}]" for degree in range(len(self.polynomials))]
        if self.knots:
            size = len(self.knots) - self.knots.count(self.knots[0]) * (self.function != "ns")
            return [f"{self.function}({self.column})[{place}]" for place in range(size)]
        plain = f"{self.function}({self.column})" if self.function else self.column
        return [f"{self.column}[{level}]" for level in self.levels] or [plain]

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads."""
        return [each.column for each in self.inputs] or [self.column]

    @property
    def needs_quantities(self) -> bool:
        return bool(self.inputs) or self.function not in (None, "C")

    @property
    def is_time(self) -> bool:
        """Whether it is the spline of a trend, which no formula can name."""
        return self.function == "ns"

    @property
    def is_date(self) -> bool:
        return is_date_notation(self.notation)

    def _computed(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        if len({len(values) for values in inputs.values()}) > 1:
            raise ValueError(f"The columns in {self.column} differ in their lengths.")
        values, is_empty = evaluate(tree_of(self.column), inputs), np.isnan([*inputs.values()]).any(axis=0)
        if (wrong := ~is_empty & ~np.isfinite(values)).any():
            cells = ", ".join(f"{name} = {column[wrong.argmax()]:g}" for name, column in inputs.items())
            raise ValueError(f"{self.column} is not defined for {cells}.")
        return np.where(is_empty, np.nan, values)

    def _with_levels(self, column: Column) -> Self:
        levels = column.levels()
        self._check_varies(levels)
        if self.function != "C" and (self.function or column.is_quantity):
            raise ValueError(
                f"The column {self.column!r} must hold numbers or dates, not {listing(levels, 3)}."
            )
        if len(levels) == np.sum(column.rows >= 0):
            raise ValueError(
                f"The column {self.column!r} has as many values as rows ({len(levels):,}), so no two rows "
                "share one and there are no groups to compare."
            )
        self._check_count(levels)
        if self.baseline is not None:
            if spelling(self.baseline) not in map(spelling, levels):
                raise ValueError(f"{self.column!r} has no {self.baseline!r}; it has {listing(levels)}.")
            levels.sort(key=lambda level: spelling(level) != spelling(self.baseline or ""))
        return replace(self, levels=tuple(levels))

    def _with_quantities(self, columns: Any) -> Self:
        values = self.values(columns)
        distinct = np.unique(values := values[~np.isnan(values)])
        self._check_varies([f"{value:g}" for value in distinct[:2]])
        if self.df is None:
            return self
        df = min(self.df, len(distinct) - 1)  # Three distinct values determine at most a parabola.
        if self.function == "powers":
            return replace(self, polynomials=tuple(map(tuple, np.eye(df + 1).tolist())))
        if self.function == "poly":  # As in R: orthonormal over the rows, with positive leading coefficients.
            triangle = np.linalg.qr(polynomial.polyvander(values - values.mean(), df)).R
            coefficients = np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None]).T
            return replace(
                self, origin=float(values.mean()), polynomials=tuple(map(tuple, coefficients.tolist()))
            )
        if self.function == "ns":  # Each knot has rows on both sides, so the last few cannot swing an end.
            knots = np.quantile(distinct, (np.arange(df + 1) + 0.5) / (df + 1))
            return replace(self, knots=tuple(knots.tolist()))
        degree = min(3, df)
        knots = np.quantile(distinct, np.linspace(0, 1, df - degree + 2))  # Ties would stack the knots.
        return replace(self, knots=tuple(np.pad(knots, degree, "edge").tolist()))

    def _check_varies(self, values: Sequence[str]) -> None:
        if len(values) < 2:
            held = f"has only one value, {values[0][:60]!r}" if values else "is empty"
            raise ValueError(f"The column {self.column!r} {held}, so there is nothing to compare.")

    def _check_count(self, levels: Sequence[str]) -> None:
        if len(levels) > MOST_COLUMNS:
            raise ValueError(
                f"The column {self.column!r} has {len(levels):,} categories; the most is {MOST_COLUMNS:,}."
            )
