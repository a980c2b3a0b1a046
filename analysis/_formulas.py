"""From a formula and columns to a design matrix.

formulaic only parses. It would evaluate a term as Python, so the terms are computed here, from a short list.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.interpolate import BSpline, CubicSpline

from cotopic.analysis._covariates import DATES, Covariate, spelling
from cotopic.corpus import listing
from cotopic.runtime import saved

MOST_COLUMNS = 1000
_ALLOWED = "columns, C(column), C(column, 'baseline'), bs(column, df=6), s(column), log(column), sqrt(column)"
_CALL = re.compile(r"(C|bs|s|log|sqrt)\((?:`([^`]+)`|([\w.]+))(?:, (?:(?:df=)?(\d+)|'([^'\\]*)'))?\)")
_TRANSFORMS = {"log": np.log, "sqrt": np.sqrt}


@saved("Factor")
@dataclass(frozen=True)
class Factor:
    """A column or a function of one. `fit` adds what the rows showed, which new rows are then read by."""

    column: str
    function: str | None = None
    df: int | None = None
    baseline: str | None = None
    notation: str | None = None  # of numbers or dates
    levels: tuple[str, ...] = ()  # of categories, the baseline first
    knots: tuple[float, ...] = ()
    average: tuple[float, ...] = ()  # of the basis

    def fit(self, columns: Any) -> Self:
        covariate = Covariate.of(columns, self.column)
        notation = None if self.function == "C" else covariate.notation()
        fitted = self._with_quantities(covariate, notation) if notation else self._with_levels(covariate)
        return replace(fitted, average=tuple(np.nanmean(fitted.basis(columns), axis=0).tolist()))

    def values(self, columns: Any) -> np.ndarray:
        """Each row's quantity, or its place among the levels; NaN for an empty cell."""
        covariate = Covariate.of(columns, self.column)
        if self.notation:
            return covariate.quantities(self.notation)
        codes = covariate.codes(list(self.levels))
        return np.where(codes < 0, np.nan, codes)

    def basis(self, columns: Any) -> np.ndarray:
        return self.expand(self.values(columns))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Rows x `names`. A B-spline is level beyond its knots, and a natural one, "ns", is straight."""
        known = ~np.isnan(values)
        basis, x = np.full((len(values), len(self.names)), np.nan), values[known]
        if self.levels:
            basis[known] = x[:, None] == np.arange(len(self.levels))
        elif self.function == "ns":
            natural = CubicSpline(self.knots, np.eye(len(self.knots)), bc_type="natural")
            inner = x.clip(self.knots[0], self.knots[-1])
            basis[known] = natural(inner) + natural(inner, 1) * (x - inner)[:, None]
        elif self.knots:
            spline = BSpline(self.knots, np.eye(len(self.names)), self.knots.count(self.knots[0]) - 1)
            basis[known] = spline(x.clip(self.knots[0], self.knots[-1]))
        elif self.function:
            with np.errstate(all="ignore"):
                basis[known, 0] = _TRANSFORMS[self.function](x)
            if (wrong := known & ~np.isfinite(basis[:, 0])).any():
                raise ValueError(f"{self.names[0]} is not defined for {values[wrong][0]:g}.")
        else:
            basis[known, 0] = x
        return basis

    @property
    def names(self) -> list[str]:
        if self.knots:
            size = len(self.knots) - self.knots.count(self.knots[0]) * (self.function != "ns")
            return [f"{self.function}({self.column})[{place}]" for place in range(size)]
        plain = f"{self.function}({self.column})" if self.function else self.column
        return [f"{self.column}[{level}]" for level in self.levels] or [plain]

    @property
    def is_date(self) -> bool:
        return self.notation in DATES

    def _with_levels(self, covariate: Covariate) -> Self:
        levels = covariate.levels()
        self._check_varies(levels)
        if self.function not in (None, "C"):
            raise ValueError(
                f"The column {self.column!r} must hold numbers or dates, not {listing(levels, 3)}."
            )
        if len(levels) == np.sum(covariate.rows >= 0):
            raise ValueError(
                f"The column {self.column!r} has as many values as rows ({len(levels):,}), so no two rows "
                "share one and there are no groups to compare."
            )
        if len(levels) > MOST_COLUMNS:
            raise ValueError(
                f"The column {self.column!r} has {len(levels):,} categories; the most is {MOST_COLUMNS:,}."
            )
        if self.baseline is not None:
            if spelling(self.baseline) not in map(spelling, levels):
                raise ValueError(f"{self.column!r} has no {self.baseline!r}; it has {listing(levels)}.")
            levels.sort(key=lambda level: spelling(level) != spelling(self.baseline or ""))
        return replace(self, levels=tuple(levels))

    def _with_quantities(self, covariate: Covariate, notation: str) -> Self:
        values = covariate.quantities(notation)
        distinct = np.unique(values[~np.isnan(values)])
        self._check_varies([f"{value:g}" for value in distinct[:2]])
        if self.df is None:
            return replace(self, notation=notation)
        df = min(self.df, len(distinct) - 1)  # Three years can hold no more than a parabola.
        if self.function == "ns":  # Each knot has rows on both sides, so the last few cannot swing an end.
            knots = np.quantile(distinct, (np.arange(df + 1) + 0.5) / (df + 1))
            return replace(self, notation=notation, knots=tuple(knots.tolist()))
        degree = min(3, df)
        knots = np.quantile(distinct, np.linspace(0, 1, df - degree + 2))  # Ties would stack the knots.
        return replace(self, notation=notation, knots=tuple(np.pad(knots, degree, "edge").tolist()))

    def _check_varies(self, values: Sequence[str]) -> None:
        if len(values) < 2:
            held = f"has only one value, {values[0][:60]!r}" if values else "is empty"
            raise ValueError(f"The column {self.column!r} {held}, so there is nothing to compare.")


Terms = Sequence[tuple[Factor, ...]]  # Each is the product of its factors.


@saved("Design")
@dataclass(frozen=True, eq=False)
class Design:
    """A formula, and what it takes to read new rows as the first ones were read. All of it is plain data.

    There is always an intercept, and never a column for it. An empty cell counts as its column's average.
    """

    terms: tuple[tuple[Factor, ...], ...]
    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, formula: str | Terms, columns: Any, n_rows: int | None = None) -> Self:
        """`columns` is a data frame or a mapping, which must have `n_rows` if that is given."""
        terms = parse(formula, columns) if isinstance(formula, str) else formula
        columns = covariates(terms, columns)
        fitted = {factor: factor.fit(columns) for factor in dict.fromkeys(sum(terms, ()))}
        design = cls(tuple(tuple(fitted[factor] for factor in term) for term in terms), *np.empty((2, 0)))
        width = sum(math.prod(len(f.names[design._kept(f, term)]) for f in term) for term in design.terms)
        if width > MOST_COLUMNS:
            raise ValueError(f"The formula makes {width:,} columns; the most is {MOST_COLUMNS:,}.")
        raw = design.raw(columns, n_rows)
        centre, scale = raw.mean(axis=0), np.where(np.ptp(raw, axis=0) > 0, raw.std(axis=0), np.inf)
        _, spreads, axes = np.linalg.svd((raw - centre) / scale / len(raw) ** 0.5, full_matrices=False)
        spreads, axes = spreads[spreads > 1e-8], axes[spreads > 1e-8]
        return replace(design, centre=centre, whitening=(axes.T / spreads) @ axes / scale[:, None])

    def matrix(self, columns: Any, n_rows: int | None = None) -> np.ndarray:
        """Rows x `names`, for a model: on the fitted rows, centred, uncorrelated and of variance 1.

        So a prior on the coefficients means the same whatever the units and the baselines.
        """
        return ((self.raw(columns, n_rows) - self.centre) @ self.whitening).astype(np.float32)

    def raw(self, columns: Any, n_rows: int | None = None) -> np.ndarray:
        """Rows x `names`, in the columns' own units."""
        return self.expand(self.values(columns, n_rows))

    def values(self, columns: Any, n_rows: int | None = None) -> dict[Factor, np.ndarray]:
        values = {factor: factor.values(columns) for factor in self.factors}
        for factor, column in values.items():
            n_rows = len(column) if n_rows is None else n_rows
            if len(column) != n_rows:
                raise ValueError(f"The column {factor.column!r} has {len(column):,} rows, not {n_rows:,}.")
        return values

    def expand(self, values: dict[Factor, np.ndarray]) -> np.ndarray:
        bases = {f: np.where(np.isnan(x)[:, None], f.average, f.expand(x)) for f, x in values.items()}
        parts = ([bases[factor].T[self._kept(factor, term)] for factor in term] for term in self.terms)
        return np.stack([math.prod(each) for part in parts for each in product(*part)], axis=1)

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(sum(self.terms, ())))

    @property
    def names(self) -> list[str]:
        parts = ([factor.names[self._kept(factor, term)] for factor in term] for term in self.terms)
        return [":".join(each) for part in parts for each in product(*part)]

    @property
    def names_with_units(self) -> list[str]:
        dates = {factor.column for factor in self.factors if factor.is_date and not factor.function}
        return [f"{name} (per year)" if dates & {name, *name.split(":")} else name for name in self.names]

    def _kept(self, factor: Factor, term: tuple[Factor, ...]) -> slice:
        """As in R, a factor's first column is left out if the term without that factor spans it."""
        rest = set(term) - {factor}
        is_spanned = not rest or rest in map(set, self.terms)
        return slice(int(is_spanned and len(factor.names) > 1), None)


def covariates(terms: Terms, columns: Any) -> dict[str, Covariate]:
    """The columns that the terms name, in the form that reads each cell only once."""
    return {name: Covariate.of(columns, name) for name in dict.fromkeys(f.column for t in terms for f in t)}


def parse(formula: str, columns: Any) -> Terms:
    """The terms of `formula`. A column's whole name is a formula too, whatever is in it."""
    if columns is None:
        raise ValueError(f"The formula {formula!r} needs columns=, a data frame or a mapping.")
    if formula in map(str, getattr(columns, "columns", columns)):
        return [(Factor(formula),)]

    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    def refuse(reason: str) -> ValueError:
        return ValueError(f"Cannot use the formula {formula[:200]!r}: {reason}.")

    if re.search(r"(\*\*|\^)(?!\s*[123]\b)", re.sub("`[^`]*`", "", formula)):
        raise refuse("a power is 2 or 3")
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise refuse(f"{reason}. A name with spaces or signs goes in backticks, `like this`") from None
    if not isinstance(parsed, SimpleFormula):
        raise refuse("give only what stands to the right of ~, in one part")
    terms = [term for term in parsed if term != "1"]
    if not terms or len(terms) == len(parsed):
        raise refuse("there is always an intercept" if terms else "it names no column")

    def factor(text: str, is_name: bool) -> Factor:
        if is_name:
            return Factor(text)
        if call := _CALL.fullmatch(text):
            function, quoted, name, number, baseline = call.groups()
            if function == "C":
                return Factor(quoted or name, function, baseline=number or baseline)
            if function in _TRANSFORMS and number is None and baseline is None:
                return Factor(quoted or name, function)
            df = int(number or {"s": 10, "bs": 3}.get(function, 0))  # as in stm, and in R
            if function not in _TRANSFORMS and baseline is None and 0 < df <= MOST_COLUMNS:
                return Factor(quoted or name, function, df)
        raise refuse(f"{text[:60]!r} is not allowed. A formula runs no code, and holds only {_ALLOWED}")

    return [tuple(factor(f.expr, f.eval_method.value == "lookup") for f in term.factors) for term in terms]
