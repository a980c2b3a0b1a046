"""The assignment rule on the host, where a table of any shape needs no compilation."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from cotopic.mdc._features import ABSENT, Features, cluster_sums
from cotopic.mdc._objective import Objective, memberships
from cotopic.runtime import saved

SAMPLE = 2500  # rows, whose mean score has a standard error of about a hundredth of its value


@saved("Profiles")
class Profiles(NamedTuple):
    """The sums of each cluster's features, against which elements are scored."""

    table: Float[np.ndarray, "features clusters"]
    directions: Float[np.ndarray, "dimensions clusters"]
    sizes: Float[np.ndarray, " clusters"]  # by mass
    prior: Float[np.ndarray, " features"]
    unit: float  # the mean mass of an element
    objective: Objective
    size_weight: float = 0.0  # of the logarithm of a cluster's size, in a score

    @classmethod
    def of(cls, features: Features, labels: np.ndarray, objective: Objective, size_weight: float = 0) -> Self:
        members = memberships(labels).T.astype(np.float32)
        sizes, directions = members @ features.mass(), (members @ features.vectors).T
        unit = float(sizes.sum() / np.sum(labels != ABSENT)) or 1.0
        table = cluster_sums(features.rows, labels)
        return cls(table, directions, sizes, features.prior(), unit, objective, size_weight)

    def merged(self, groups: Int[np.ndarray, " clusters"]) -> Self:
        """Return the profiles of groups of these clusters."""
        members = np.eye(groups.max() + 1, dtype=np.float32)[groups]
        table, directions, sizes = (each @ members for each in (self.table, self.directions, self.sizes))
        return self._replace(table=table, directions=directions, sizes=sizes)

    def scores(
        self, features: Features, assignments: np.ndarray | None = None, part: Features | None = None
    ) -> Float[np.ndarray, "elements clusters"]:
        """Return how well each element fits each cluster: by default, its log-likelihood for each count.

        A cluster's pseudo-counts are in proportion to its size, so that smoothing favours no size.

        Args:
            features: The elements' rows.
            assignments: The cluster that holds each element, and from which it is left out.
            part: What is scored, if that is only some of the cells.
        """
        part, objective = part or features, self.objective
        sizes = np.tile(self.sizes + np.float32(self.unit), (features.rows.shape[0], 1))
        smoothing = self.prior / (self.sizes.mean() or 1)
        shares = self.table / (self.sizes + np.float32(self.unit)) + smoothing[:, None]
        weighted = part.with_values(part.rows.data * part.weights[part.rows.indices]).rows
        fits, products = weighted @ objective.slope(shares), part.vectors @ self.directions
        squares = np.tile(np.sum(self.directions**2, axis=0), (len(fits), 1))
        if assignments is not None:
            own, columns, owners = (
                (np.arange(len(assignments)), assignments),
                features.rows.indices,
                features.owners,
            )
            sizes[own] = np.maximum(sizes[own] - features.mass(), self.unit)
            rest = np.maximum(self.table[columns, assignments[owners]] - features.rows.data, 0)
            slopes = objective.slope(rest / sizes[own][owners] + smoothing[columns])
            fits[own] = np.bincount(owners, weighted.data * slopes, len(assignments))
            others = self.directions.T[assignments] - features.vectors
            products[own], squares[own] = np.sum(part.vectors * others, axis=1), np.sum(others**2, axis=1)
        fits += np.outer(part.mass(), features.weights @ objective.intercept(shares))
        cosines = products / np.sqrt(squares + 1)
        return fits / self.unit + features.vector_weight * cosines + self.size_weight * np.log(sizes)


def sample(rng: np.random.Generator, usable: np.ndarray) -> np.ndarray:
    """Return enough of the `usable` rows to estimate a few numbers."""
    return rng.permutation(np.flatnonzero(usable))[:SAMPLE]
