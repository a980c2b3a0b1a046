"""From a formula and columns to a design matrix."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice, product
from typing import Any, Self

import numpy as np

from cotopic.analysis._factors import MOST_COLUMNS, Factor
from cotopic.analysis._parsing import Terms, parse
from cotopic.corpus import Column, checked_types, column_keys
from cotopic.runtime import saved


@saved("Design")
@dataclass(frozen=True, eq=False)
class Design:
    """A formula with its fitted factors, which codes new rows as the first ones were coded.

    There is always an intercept, and never a column for it. An empty cell counts as its column's average.
    """

    terms: tuple[tuple[Factor, ...], ...]
    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, formula: str | Terms, columns: Any, n_rows: int | None = None) -> Self:
        """Return the design of a formula on `columns`, a frame or a mapping that must have `n_rows`."""
        terms = parse(formula, columns) if isinstance(formula, str) else formula
        columns = covariates(terms, columns)
        fitted = {f: [part.fit(columns) for part in f.split(columns)] for f in dict.fromkeys(sum(terms, ()))}
        each = (product(*map(fitted.__getitem__, term)) for term in terms)
        design = cls(tuple(islice(chain.from_iterable(each), MOST_COLUMNS + 1)), *np.empty((2, 0)))
        width = sum(math.prod(len(f.names[design._kept(f, term)]) for f in term) for term in design.terms)
        if width > MOST_COLUMNS:
            raise ValueError(f"The formula makes {width:,} columns or more; the most is {MOST_COLUMNS:,}.")
        raw = design.raw(columns, n_rows)
        centre, scale = raw.mean(axis=0), np.where(np.ptp(raw, axis=0) > 0, raw.std(axis=0), np.inf)
        _, spreads, axes = np.linalg.svd((raw - centre) / scale / len(raw) ** 0.5, full_matrices=False)
        spreads, axes = spreads[spreads > 1e-8], axes[spreads > 1e-8]
        return replace(design, centre=centre, whitening=(axes.T / spreads) @ axes / scale[:, None])

    def matrix(self, columns: Any, n_rows: int | None = None) -> np.ndarray:
        """Return the design matrix, whitened: on the fitted rows, its columns are standard and uncorrelated.

        A prior on the coefficients then means the same whatever the units and the baselines.
        """
        return ((self.raw(columns, n_rows) - self.centre) @ self.whitening).astype(np.float32)

    def raw(self, columns: Any, n_rows: int | None = None) -> np.ndarray:
        """Return the design matrix, as rows x `names`, in the columns' own units."""
        return self.expand(self.values(columns, n_rows))

    def values(self, columns: Any, n_rows: int | None = None) -> dict[Factor, np.ndarray]:
        names = dict.fromkeys(name for factor in self.factors for name in factor.columns)
        columns = {name: Column.of(columns, name) for name in names}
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
        """Return which of a factor's columns a term keeps.

        As in R, the first is left out if the same term without that factor already spans it.
        """
        rest = set(term) - {factor}
        is_spanned = not rest or rest in map(set, self.terms)
        return slice(int(is_spanned and len(factor.names) > 1), None)


def covariates(terms: Terms, columns: Any) -> dict[str, Column]:
    """Return the columns that the terms name, each with one type that suits all of its uses."""
    uses: dict[str, list[Factor]] = {}
    for factor in sum(terms, ()):
        for name in factor.columns:
            uses.setdefault(name, []).append(factor)

    def typed(name: str, factors: list[Factor]) -> Column:
        column = Column.of(columns, name)
        if all(factor.function == "C" for factor in factors):
            return column.as_categories()
        if any(factor.is_time for factor in factors):
            return column.as_times()
        return column.as_quantities() if any(factor.needs_quantities for factor in factors) else column

    return {name: typed(name, factors) for name, factors in uses.items()}


def with_types(columns: Any, types: Mapping[str, str] | None) -> Any:
    """Return a frame or a mapping as a mapping in which each column of `types` is read as stated."""
    if not (stated := checked_types(types)):
        return columns
    plain = {name: columns[key] for name, key in column_keys(columns).items()}
    return plain | {name: Column.of(columns, name, its_type) for name, its_type in stated.items()}
