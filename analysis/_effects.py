"""How shares differ between rows: least squares, with intervals that allow for groups of rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse, special

from cotopic.analysis._dependence import RowGroups, detect_groups
from cotopic.analysis._factors import Factor
from cotopic.analysis._formulas import Design, covariates
from cotopic.analysis._parsing import Terms, parse
from cotopic.analysis._shares import Shares
from cotopic.corpus import Column, option
from cotopic.runtime import warn

_POOLED = 4  # The pooled variance counts as this many rows, like the four that Agresti and Coull add.
_TINY = 1e-9  # keeps a ratio finite when an outcome is constant


class Intervals(NamedTuple):
    """Estimates with their confidence intervals. Each array is outcomes x contrasts."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray


@dataclass(frozen=True, eq=False)
class Regression:
    """A least-squares design without its outcomes, so that a bad column is refused before any fit.

    Attributes:
        rows: The rows that take part.
        values: Each factor's values in those rows.
        groups: The groups of dependent rows, or None if the rows are independent.
        basis, triangle: The QR factors of the intercept and the centred design.
        infers_groups: Whether the user named no groups, so that `given` has to detect them.
    """

    design: Design
    rows: np.ndarray
    values: dict[Factor, np.ndarray]
    groups: RowGroups | None
    basis: np.ndarray
    triangle: np.ndarray
    infers_groups: bool

    @classmethod
    def of(cls, formula: str | Terms, columns: Any, groups: Any, usable: np.ndarray) -> Self:
        """Return the regression on the `usable` rows that have no empty cell.

        `groups` is a column's name or its cells, None to detect groups later, or False for independent rows.
        """
        infers_groups, groups = groups is None, None if groups is False else groups
        terms = parse(formula, columns) if isinstance(formula, str) else formula
        read = covariates(terms, columns)
        design, complete = Design.fit(terms, read, len(usable)), np.ones(len(usable), bool)
        plain = (each for factor in design.factors for each in factor.inputs or [factor])
        gaps = {factor.column: np.isnan(factor.values(read)) for factor in plain}
        if groups is not None:
            grouping, members = _members(groups, columns, len(usable))
            gaps[grouping] = members < 0
        for name, is_empty in gaps.items():
            if is_empty.any():
                message = f"The effects leave out {is_empty.sum():,} row(s) in which {name!r} is empty."
                warn(message)
                complete &= ~is_empty
        if len(rows := np.flatnonzero(complete & usable)) <= len(design.names) + 1:
            raise ValueError(f"{len(rows):,} usable row(s) are too few for {len(design.names):,} effect(s).")
        if len(rows) < len(usable):  # A category may have lost all of its rows.
            read = {name: covariate[rows] for name, covariate in read.items()}
            design = Design.fit(terms, read)

        values = design.values(read)
        matrix = np.column_stack([np.ones(len(rows)), design.expand(values) - design.centre])
        basis, triangle = np.linalg.qr(matrix)
        if (is_aliased := np.abs(triangle.diagonal()) <= 1e-7 * np.linalg.norm(matrix, axis=0)).any():
            raise ValueError(
                f"The effect of {design.names[is_aliased.argmax() - 1]!r} cannot be told apart from the "
                "others, which determine it in these rows. Leave one of the columns out."
            )
        together = None
        if groups is not None:
            together = RowGroups.of(members[rows], f"rows with one value of {grouping!r}")
            if len(together) == len(rows) or together.n_free(basis) < 1e-6:
                raise ValueError(_why_no_groups(grouping, len(together), len(rows)))
        return cls(design, rows, values, together, basis, triangle, infers_groups)

    def given(self, outcomes: np.ndarray) -> Self:
        """Return the regression with any groups of dependent rows that these outcomes reveal, and warn."""
        if not self.infers_groups:
            return self
        if (groups := detect_groups(self.basis, self.values, outcomes[self.rows].astype(float))) is not None:
            warn(
                f"The {groups.description} are alike, so the intervals rest on {len(groups):,} groups and "
                f"not on {len(self.rows):,} independent rows. If a column says which rows belong together, "
                f"name it with {option('groups')}."
            )
        return replace(self, groups=groups, infers_groups=False)

    def effects(self, outcomes: np.ndarray, level: float = 0.95) -> Intervals:
        """Return the coefficient of each of the design's `names`, for each column of `outcomes`."""
        return self._intervals(outcomes, np.eye(len(self.triangle))[1:], level)

    def means(self, outcomes: np.ndarray, factor: Factor, at: np.ndarray, level: float = 0.95) -> Intervals:
        """Return the predicted outcomes `at` some values of one factor, with the others at their means."""
        values = {other: np.full(len(at), np.nan) for other in self.values} | {factor: at}
        points = self.design.expand(values) - self.design.centre
        return self._intervals(outcomes, np.column_stack([np.ones(len(at)), points]), level)

    def _intervals(self, outcomes: np.ndarray, contrasts: np.ndarray, level: float) -> Intervals:
        """Return an interval for each contrast of the coefficients.

        The variance is a weighted mean of two estimates. The cluster-robust sandwich (CR2, Bell and McCaffrey
        2002) allows unequal variances, but gives zero where a small category happens to lack a topic. The
        random-effects estimate assumes one variance within groups and one between them.

        The sandwich's weight is its degrees of freedom. Those follow from the effective number of groups
        (Carter, Schnepel and Steigerwald 2017), and are fewer for an outcome with heavy tails.
        """
        outcomes = outcomes[self.rows].astype(np.float64)
        fitted = self.basis.T @ outcomes
        residuals = outcomes - self.basis @ fitted
        together = (
            sparse.eye_array(len(outcomes), format="csr") if self.groups is None else self.groups.members
        )
        variances, sizes = self._variance_components(residuals) + _TINY**2, together.sum(axis=1)
        standard = (together @ residuals) ** 2 / (np.column_stack([sizes, sizes**2]) @ variances) + _TINY
        kurtosis = np.maximum(np.mean(standard**2, axis=0) / np.mean(standard, axis=0) ** 2, 3)
        residuals = self._leverage_corrected(residuals)
        n_free = len(outcomes) - len(self.triangle) if self.groups is None else self.groups.n_free(self.basis)

        def error_and_quantile(direction: np.ndarray) -> np.ndarray:
            """Return one contrast's standard errors, and the t quantiles to multiply them by."""
            weights = self.basis @ direction
            sandwich = np.sum(((together * weights) @ residuals) ** 2, axis=0)
            loads = np.stack([together @ weights**2, (together @ weights) ** 2])  # variances x groups
            modelled = loads.sum(axis=1) @ variances
            n_groups = modelled**2 / np.einsum("so,st,to->o", variances, loads @ loads.T, variances)
            own = 2 * np.maximum(n_groups - 1, 0) / (kurtosis - 1)
            variance = (own * sandwich + _POOLED * modelled) / (own + _POOLED)
            freedom = np.minimum(n_groups - 1 + _POOLED, max(n_free, 1))
            return np.stack([np.sqrt(variance), special.stdtrit(freedom, (1 + level) / 2)])

        directions = linalg.solve_triangular(self.triangle, contrasts.T, trans="T").T
        estimate = (directions @ fitted).T
        errors, quantiles = np.stack(list(map(error_and_quantile, directions)), axis=-1)
        return Intervals(estimate, estimate - quantiles * errors, estimate + quantiles * errors, errors)

    def _variance_components(self, residuals: np.ndarray) -> np.ndarray:
        """Return each outcome's variance within groups and between them, by the method of moments."""
        n_free, squares = len(residuals) - len(self.triangle), np.sum(residuals**2, axis=0)
        if self.groups is None:
            return np.stack([squares / n_free, np.zeros_like(squares)])
        members = self.groups.members
        sizes, sums = members.sum(axis=1), members @ self.basis
        explained = np.sum(sums**2, axis=1)
        trace = np.sum(sizes - explained)
        trace_of_square = sizes @ (sizes - 2 * explained) + np.sum((sums.T @ sums) ** 2)
        moments = np.stack([squares, np.sum((members @ residuals) ** 2, axis=0)])
        return np.linalg.lstsq([[n_free, trace], [trace, trace_of_square]], moments)[0].clip(0)

    def _leverage_corrected(self, residuals: np.ndarray) -> np.ndarray:
        """Return the residuals with CR2's correction for the leverage of their own group."""

        def stretch(leverages: np.ndarray) -> np.ndarray:
            return np.maximum(1 - leverages, _TINY)[:, None] ** -0.5

        if self.groups is None:
            return residuals * stretch(np.sum(self.basis**2, axis=1))
        residuals = residuals.copy()
        for rows in np.split(self.groups.members.indices, self.groups.members.indptr[1:-1]):
            axes, roots, _ = np.linalg.svd(self.basis[rows], full_matrices=False)
            residuals[rows] += axes @ ((stretch(roots**2) - 1) * (axes.T @ residuals[rows]))
        return residuals


def effects_table(shares: Shares, design: Design, effects: Intervals) -> dict[str, Any]:
    """Return the columns of a table that has a row for each topic and term."""
    names = shares.keys(len(terms := design.names_with_units)) | {"term": terms * len(shares.names)}
    return names | dict(zip(("effect", "low", "high", "standard_error"), map(np.ravel, effects), strict=True))


def _members(groups: Any, columns: Any, n_rows: int) -> tuple[str, np.ndarray]:
    """Return the name of the column that groups the rows, and each row's group or -1."""
    is_name = isinstance(groups, str | int)
    covariate = Column.of(columns, str(groups)) if is_name else Column.from_cells("groups", groups)
    if len(covariate.rows) != n_rows:
        raise ValueError(f"The column {covariate.name!r} has {len(covariate.rows):,} rows, not {n_rows:,}.")
    return covariate.name, covariate.codes(covariate.levels())


def _why_no_groups(name: str, n_groups: int, n_rows: int) -> str:
    if n_groups == 1:
        return f"The column {name!r} has only one value, so all rows would be one group."
    if n_groups == n_rows:
        return f"The column {name!r} has as many values as rows ({n_rows:,}), so no rows belong together."
    return (
        f"The {n_groups:,} groups of {name!r} leave nothing to measure chance by: the other columns tell "
        "them all apart. Group by something finer, or compare by something coarser."
    )
