"""A new objective and a new move for MDC.

    python -m examples.own_objective

Mutual information punishes a cluster without limit for a word that it lacks. Tsallis's entropy does not, so
a document with a few stray words is judged by the rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

import cotopic
from cotopic.mdc import Problem, Step


@dataclass(frozen=True)
class Tsallis:
    """The convex function `x ** q / (q * (q - 1))`, by its tangents. Near `q = 1` it is the default."""

    q: float = 1.3

    def slope(self, shares: Any) -> Any:
        return shares ** (self.q - 1) / (self.q - 1)

    def intercept(self, shares: Any) -> Any:
        return -(shares**self.q) / self.q


def k_means(rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the clusters of k-means, as a start that is better than a random one."""
    rows = problem.features.rows[:, problem.features.n_edges :]
    return KMeans(n_clusters, random_state=rng.integers(2**31)).fit_predict(normalize(rows.sqrt()))


def main() -> cotopic.MDC:
    themes = np.kron(np.eye(3), np.ones((20, 12)))  # 60 documents, in three themes of twelve words
    counts = np.random.default_rng(0).poisson(0.2 + themes)
    schedule = [Step("documents", k_means, 3, passes=8, doubt=0.3)]
    model = cotopic.MDC(objective=Tsallis(), schedule=schedule, random_state=0).fit(counts)
    print(model.labels_.reshape(3, 20))
    return model


if __name__ == "__main__":
    main()
