"""The regressions for one who names only columns to compare by, and a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cotopic.analysis._covariates import Covariate
from cotopic.analysis._effects import Intervals, Regression, effects_table
from cotopic.analysis._formulas import Factor
from cotopic.analysis._shares import Shares
from cotopic.analysis._trends import Trend


class Comparison(NamedTuple):
    """With a time there are three.

    Attributes:
        linear: On every column as it is. It gives the time its effect, a slope.
        adjusted: With the time as a spline. It gives the other columns theirs: after a straight line, a
            party that held office early and briefly would be credited with all that the line misses.
        drawn: The regression to draw each factor from. The time's is on its spline alone.
        trend: That one, with its periods.
    """

    linear: Regression
    adjusted: Regression
    drawn: dict[Factor, Regression]
    trend: Trend | None = None

    @classmethod
    def of(
        cls,
        by: Sequence[str],
        time: str | None,
        columns: Mapping[str, Covariate],
        group: str | None,
        usable: np.ndarray,
    ) -> Self:
        def on(*factors: Factor) -> Regression:
            return Regression.of([(factor,) for factor in factors], columns, group, usable)

        others = [Factor(name) for name in dict.fromkeys(by) if name != time]
        for factor in others:
            columns[factor.column].check_is_no_row_number()
        if time is None:
            linear = on(*others)
            return cls(linear, linear, dict.fromkeys(linear.design.factors, linear))
        trend = Trend.of(time, columns, group, usable)
        adjusted = on(*others, Factor(time, "ns", trend.factor.df)) if others else trend.regression
        drawn = {trend.factor: trend.regression} | dict.fromkeys(adjusted.design.factors[:-1], adjusted)
        return cls(on(*others, Factor(time)), adjusted, drawn, trend)

    def table(self, shares: Shares) -> dict[str, Any]:
        terms, effects = self.linear.design.names, np.stack(self.linear.effects(shares.table))
        if self.adjusted is not self.linear:
            effects[..., :-1] = np.stack(self.adjusted.effects(shares.table))[..., : len(terms) - 1]
        return effects_table(shares, self.linear.design, Intervals(*effects))
