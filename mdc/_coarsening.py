"""Moving near neighbours as one, as multilevel graph partitioning does (Karypis and Kumar 1998).

The messages of a thread share rare words, and so hold each other in whichever cluster they began in: no one
of them gains by leaving. Summed into one row, they are scored by what they share with the rest.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cotopic.corpus import indicator
from cotopic.mdc._layout import ABSENT, TINY, build_layout
from cotopic.mdc._schedule import Step
from cotopic.mdc._step import Problem, compacted, run_step
from cotopic.runtime import RUN

PAIRS_A_CELL, FEWEST_PAIRS = 4, 2**22  # of elements that are compared, for each non-zero and in all
ROWS_AT_ONCE = 2**13


class Coarse(NamedTuple):
    """A problem in which each element's counts are added to its leader's."""

    problem: Problem
    leaders: np.ndarray

    @classmethod
    def of(cls, rng: np.random.Generator, fine: Problem, n_clusters: int) -> Self:
        """No shape changes, so nothing compiles. Known members stay single, as all do if few are free."""
        everyone, free = np.arange(len(fine.known)), fine.known == ABSENT
        links = nearest(rng, fine.joints, fine.weights, free)
        _, components = connected_components(indicator(links, len(links)), directed=False)
        leaders = np.unique(components, return_index=True)[1][components]

        shape = fine.layout.shape
        lengths = sum(np.diff(joint.indptr) + 1 for joint in fine.joints)
        is_too_long = np.bincount(leaders, lengths, len(leaders)) > shape.runs * RUN  # for one block
        leaders = np.where(is_too_long[leaders], everyone, leaders)
        if len(np.unique(leaders[free & (lengths > len(fine.joints))])) < 2 * n_clusters:
            return cls(fine, everyone)
        joints = [indicator(leaders, len(leaders)).T.tocsr() @ joint for joint in fine.joints]
        layout = build_layout(joints, fine.weights, rng, wide=not fine.devices.are_cpus, like=shape)
        return cls(fine._replace(joints=joints, layout=fine.devices.put(layout)), leaders)

    def run(
        self, rng: np.random.Generator, labels: np.ndarray, step: Step, parallel_tries: int
    ) -> np.ndarray:
        leads = self.leaders == np.arange(len(labels))
        start = compacted(np.where(leads, labels, ABSENT))
        return run_step(rng, self.problem, start, step, parallel_tries)[self.leaders]


def nearest(
    rng: np.random.Generator, tables: list[sparse.csr_array], weights: list[float], free: np.ndarray
) -> np.ndarray:
    """For each `free` row, the other whose rarest columns add most to their cosine; or else the row itself.

    A column of n rows joins n² pairs, so leaving out the common ones keeps the work linear.
    """
    units = (
        sparse.diags_array(free * np.sqrt(weight / (table.power(2).sum(axis=1) + TINY))) @ table
        for table, weight in zip(tables, weights, strict=True)
    )
    rows = sparse.hstack(list(units), format="csr", dtype=np.float32)
    rows.eliminate_zeros()
    n_rows = np.bincount(rows.indices, minlength=rows.shape[1])
    rarest = np.argsort(n_rows, kind="stable")
    rows = rows[:, rarest[np.cumsum(n_rows[rarest] ** 2) <= max(PAIRS_A_CELL * rows.nnz, FEWEST_PAIRS)]]
    jitter = sparse.diags_array(rng.uniform(1, 1.001, len(free)).astype(np.float32))  # It breaks the ties.
    columns, found = (jitter @ rows).T.tocsr(), np.arange(len(free))
    for start, stop in pairwise([*range(0, len(free), ROWS_AT_ONCE), len(free)]):
        products = rows[start:stop] @ columns
        lengths = np.diff(products.indptr)
        owners = np.repeat(np.arange(start, stop, dtype=np.int32), lengths)
        values = products.data * (products.indices != owners)
        largest = np.maximum.reduceat(values, products.indptr[:-1][lengths > 0])
        is_best = values == np.repeat(largest, lengths[lengths > 0])
        found[owners[is_best]] = products.indices[is_best]
    return found
