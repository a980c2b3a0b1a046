"""Detecting groups of dependent rows, such as the paragraphs of one speech.

Dependent rows make an interval too narrow only if they also share the value of a covariate (Moulton 1990). So
the covariates give the candidate groups, and a test on the outcomes says whether a candidate is real.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse, special
from scipy.interpolate import CubicSpline

from cotopic.analysis._factors import Factor
from cotopic.corpus import indicator

_LEVEL = 0.001  # The significance level. It is strict, since each covariate brings up to three tests.
_STRETCHES = 20  # A sorted file is cut into this many, the usual number for the method of batch means.
_PAIRS = 20  # Runs are joined in pairs only if that leaves this many groups to estimate a variance from.
_FEWEST_FREE = 3  # degrees of freedom between groups, below which their variance is not estimated
_KNOTS = 9  # of the spline that absorbs a covariate's curved effect: about as flexible as stm's s()
_MOST_CELLS = 100  # of crossed categories, each of which is a dense column


@dataclass(frozen=True, eq=False)
class RowGroups:
    """A groups x rows indicator of the rows that belong together, and a description for messages."""

    members: sparse.csr_array
    description: str

    @classmethod
    def of(cls, codes: np.ndarray, description: str) -> Self:
        members = np.unique(codes, return_inverse=True)[1]
        return cls(sparse.csr_array(indicator(members).T, dtype=float), description)

    def __len__(self) -> int:
        return self.members.shape[0]

    def n_free(self, basis: np.ndarray) -> float:
        """Return the degrees of freedom between groups that the design, an orthonormal `basis`, leaves."""
        return len(self) - np.sum((self.members @ basis) ** 2 / self.members.sum(axis=1)[:, None])


def detect_groups(
    basis: np.ndarray, values: Mapping[Factor, np.ndarray], outcomes: np.ndarray
) -> RowGroups | None:
    """Return the coarsest groups whose rows share a covariate and have correlated residuals, or None.

    The residuals are those of a smooth function of the covariates. So independent rows are not taken for
    groups because they were sorted by a covariate, or because its effect is curved.
    """
    candidates = [groups for factor, x in values.items() for groups in _candidates(factor, x)]
    if not (candidates := [each for each in candidates if each.n_free(basis) >= _FEWEST_FREE - 0.5]):
        return None
    flexible = _flexible_basis(basis, values)
    residuals = outcomes - flexible @ (flexible.T @ outcomes)
    residuals = residuals[:, residuals.std(axis=0) > 1e-6 * outcomes.std(axis=0) + 1e-12]
    if not residuals.size:
        return None
    residuals /= residuals.std(axis=0)
    return next(
        (each for each in sorted(candidates, key=len) if _are_dependent(each, residuals, flexible)), None
    )


def _candidates(factor: Factor, x: np.ndarray) -> Iterator[RowGroups]:
    """Yield ways to group the rows: by each value of `x`, by runs of a value, and by parts of long runs."""
    column, sizes = repr(factor.column), np.unique(x, return_counts=True)[1]
    if len(sizes) == len(x):
        return
    yield RowGroups.of(x, f"rows with one value of {column}")
    runs = np.append(0, np.cumsum(x[1:] != x[:-1]))
    repeats, by_chance = len(x) - 1 - runs[-1], sizes @ (sizes - 1) / len(x)
    spread = np.sqrt(by_chance * (1 - by_chance / len(x)))
    if repeats <= by_chance - special.ndtri(_LEVEL) * spread:  # Wald and Wolfowitz's test of runs
        return
    if runs[-1] + 1 > len(sizes):
        # Successive runs always differ in the value, so a slow drift cancels within a pair of them.
        yield RowGroups.of(
            runs // (1 + (runs[-1] >= 2 * _PAIRS)), f"consecutive rows with one value of {column}"
        )
    if runs[-1] + 1 < len(sizes) + _STRETCHES:  # Few values recur, so runs may be too few to compare.
        lengths = np.bincount(runs)
        pieces = np.maximum(np.ceil(_STRETCHES * lengths / len(x)), 2)
        within = (np.arange(len(x)) - (np.cumsum(lengths) - lengths)[runs]) / lengths[runs]
        stretches = (np.cumsum(pieces) - pieces)[runs] + np.floor(within * pieces[runs])
        yield RowGroups.of(stretches, f"neighbouring rows with one value of {column}")


def _flexible_basis(basis: np.ndarray, values: Mapping[Factor, np.ndarray]) -> np.ndarray:
    """Return an orthonormal basis of the design, a spline of each quantity, and the crossed categories."""
    parts = [basis]
    for factor, x in values.items():
        if not factor.levels:
            knots = np.unique(np.quantile(np.unique(x), np.linspace(0, 1, _KNOTS), method="nearest"))
            parts.append(CubicSpline(knots, np.eye(len(knots)))(x))
    if len(categories := [x for factor, x in values.items() if factor.levels]) > 1:
        cells = np.unique(categories, axis=1, return_inverse=True)[1].ravel()
        parts += [indicator(cells).toarray()] if cells.max() < _MOST_CELLS else []
    return linalg.orth(np.hstack(parts), rcond=1e-8)


def _are_dependent(groups: RowGroups, residuals: np.ndarray, basis: np.ndarray) -> bool:
    """Return whether the groups differ, by an analysis of variance that pools all the outcomes."""
    n_between = groups.n_free(basis)
    n_within = len(residuals) - basis.shape[1] - n_between
    if min(n_between, n_within) < _FEWEST_FREE - 0.5:
        return False
    between = np.sum((groups.members @ residuals) ** 2 / groups.members.sum(axis=1)[:, None])
    ratio = (between / n_between) / (max(residuals.size - between, 1e-12) / n_within)
    n_outcomes = residuals.size**2 / np.sum((residuals.T @ residuals) ** 2)  # the effective number
    return special.fdtrc(n_outcomes * n_between, n_outcomes * n_within, ratio) < _LEVEL
