"""The regressions behind the options `by` and `time`, which name columns in place of a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cotopic.analysis._effects import Intervals, Regression, effects_table
from cotopic.analysis._factors import Factor
from cotopic.analysis._shares import Shares
from cotopic.analysis._trends import Trend
from cotopic.corpus import Column


class Comparison(NamedTuple):
    """Three regressions of the shares on the columns. Without a time, the first two are the same.

    Attributes:
        linear: On every column, with the time as a straight line. It gives the time's own effect.
        adjusted: With the time as a spline. It gives the other columns' effects. With a straight line, a
            party that held office briefly would be credited with whatever the line misses in those years.
        trend: On the spline of the time alone.
    """

    linear: Regression
    adjusted: Regression
    trend: Trend | None = None

    @classmethod
    def of(
        cls,
        by: Sequence[str],
        time: str | None,
        columns: Mapping[str, Column],
        group: str | Literal[False] | None,
        usable: np.ndarray,
    ) -> Self:
        def on(*factors: Factor) -> Regression:
            return Regression.of([(factor,) for factor in factors], columns, group, usable)

        others = [Factor(name) for name in dict.fromkeys(by) if name != time]
        for factor in others:
            _check_is_no_row_number(columns[factor.column])
        if time is None:
            linear = on(*others)
            return cls(linear, linear)
        columns = {**columns, time: columns[time].as_quantities()}
        trend = Trend.of(time, columns, group, usable)
        adjusted = on(*others, Factor(time, "ns", trend.factor.df)) if others else trend.regression
        return cls(on(*others, Factor(time)), adjusted, trend)

    def given(self, shares: Shares) -> Self:
        """Return the comparison with any groups of dependent rows that these shares reveal."""
        adjusted = self.adjusted.given(shares.table)
        linear = replace(self.linear, groups=adjusted.groups, infers_groups=False)
        if self.trend is None:
            return type(self)(linear, linear)
        if self.adjusted is self.trend.regression:
            return type(self)(linear, adjusted, self.trend._replace(regression=adjusted))
        return type(self)(linear, adjusted, self.trend.given(shares.table))

    @property
    def drawn(self) -> dict[Factor, Regression]:
        """The regression to plot each factor from. The time comes first."""
        drawn = dict.fromkeys(self.adjusted.design.factors, self.adjusted)
        if self.trend is None:
            return drawn
        drawn.popitem()
        return {self.trend.factor: self.trend.regression} | drawn

    def table(self, shares: Shares) -> dict[str, Any]:
        """Return the columns of effects.csv."""
        assert not self.linear.infers_groups, "The groups of rows are not settled: call `given` first."
        terms, effects = self.linear.design.names, np.stack(self.linear.effects(shares.table))
        if self.adjusted is not self.linear:
            effects[..., :-1] = np.stack(self.adjusted.effects(shares.table))[..., : len(terms) - 1]
        return effects_table(shares, self.linear.design, Intervals(*effects))


def _check_is_no_row_number(column: Column) -> None:
    """Refuse a column of whole numbers that all differ, unless it is stated to be a measurement."""
    if len(column.texts) == len(column.rows) and all(map(str.isdecimal, column.texts)) and not column.stated:
        raise ValueError(
            f"The column {column.name!r} has as many values as rows ({len(column.rows):,}), so there are no "
            "groups to compare."
        )
