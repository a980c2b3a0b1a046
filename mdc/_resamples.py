"""Further fits of the first variable, on other seeds and resamples.

They say whether the clusters' sizes are uneven, whether neighbours may move as one, and which elements
another fit would keep together.
"""

from functools import partial

import numpy as np
from scipy import optimize, stats

from cotopic.mdc._coarsening import nearest
from cotopic.mdc._fit import first_labels, problem_of
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._layout import ABSENT, Block, padded
from cotopic.mdc._link import linked_evenness
from cotopic.mdc._objective import count_clusters, memberships
from cotopic.mdc._schedule import Step
from cotopic.mdc._step import Problem, compacted, run_step
from cotopic.runtime import Devices

N_RESAMPLES, SHARE = 2, 0.63  # A bootstrap sample holds that share of the elements.
ENOUGH, ENOUGH_FOR_EACH = 8000, 100  # elements in all, and for each cluster
# Merging pairs of equal clusters at random leaves an evenness of 0.83, and sizes from a flat prior have 0.66.
UNEVEN = 0.67
STABLE = 0.5  # Two fits that agree less on their linked clusters may only have stranded the same few specks.
TOGETHER = 2 / 3  # Below this, summing neighbours mixes clusters, and drowns a faint signal.


class Resamples:
    """Fits against unclustered neighbours, which stop between steps."""

    def __init__(
        self,
        rng: np.random.Generator,
        graph: InteractionGraph,
        classes: np.ndarray,
        n_clusters: int,
        devices: Devices,
    ) -> None:
        variable, unclustered = graph.variables[0], {name: np.arange(n) for name, n in graph.sizes.items()}
        whole = problem_of(rng, graph, variable, unclustered, classes, devices)
        share = min(SHARE, max(ENOUGH, ENOUGH_FOR_EACH * n_clusters) / len(classes))
        start = first_labels(graph, variable, None, classes)
        self.rngs, self.problems, self.labels = rng.spawn(N_RESAMPLES), [], []
        self._nearest = partial(nearest, rng, whole.joints, whole.weights, classes == ABSENT)
        self._each = devices.side_by_side
        for _ in range(N_RESAMPLES):
            problem, kept = _resampled(rng, whole, share)
            self.problems.append(problem)
            self.labels.append(compacted(np.where(kept, start, ABSENT)))

    def take(self, step: Step) -> None:
        self.labels = self._after(step)

    def take_either(self, merging: Step, linking: Step) -> Step:
        """Take, and return, the step that suits the sizes: `merging` evens them, and `linking` does not.

        Linkage ends uneven on even groups too, when it lumps the clusters that it knows least about. But two
        fits lump differently, whereas they agree better on a large group that is whole than on its pieces.
        """
        count, merged, linked = int(linking.n_clusters or 0), self._after(merging), self._after(linking)
        each = self._each(
            lambda p, labels: linked_evenness(p.joints, p.weights, labels, p.known, count),
            self.problems,
            self.labels,
        )
        stability = _stability(*linked)
        is_uneven = stability > STABLE and np.mean(each) - (stability - _stability(*merged)) < UNEVEN
        self.labels = linked if is_uneven else merged
        return linking if is_uneven else merging

    def keep_neighbours(self) -> bool:
        """Whether the fits put most elements with their nearest neighbours, beyond chance (Cohen's kappa)."""
        others = self._nearest()
        linked = np.flatnonzero(others != np.arange(len(others)))
        pairs = [_overlaps(labels[linked], labels[others[linked]]) for labels in self.labels]
        together, n_pairs = sum(np.trace(table) for table in pairs), sum(table.sum() for table in pairs)
        sizes = [np.bincount(labels[labels != ABSENT]) for labels in self.labels]
        by_chance = n_pairs * np.mean([np.sum((n / n.sum()) ** 2) for n in sizes])
        return bool(together - by_chance > TOGETHER * (n_pairs - by_chance))

    def _after(self, step: Step) -> list[np.ndarray]:
        """An element that a fit leaves out stays `ABSENT`."""
        return self._each(
            partial(run_step, step=step, parallel_tries=1), self.rngs, self.problems, self.labels
        )

    def agreement(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each element, how many fits held it, and how many put it in the match of its cluster.

        Clusters are matched one to one, so that they share the most members.
        """
        held, kept = np.zeros((2, len(labels)))
        for other in self.labels:
            ours, theirs = optimize.linear_sum_assignment(_overlaps(labels, other), maximize=True)
            match = np.full(count_clusters(labels), -1)
            match[ours] = theirs
            held += other != ABSENT
            kept += other == match[labels]
        return held, kept


def _overlaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How many elements each cluster of one fit shares with each of the other's."""
    return (memberships(one).T @ memberships(other)).toarray()


def _stability(one: np.ndarray, other: np.ndarray) -> float:
    """The adjusted mutual information (Vinh et al. 2010) of two fits, on the elements that both hold."""
    table = _overlaps(one, other).astype(int)
    rows, columns, cells = (n[n > 0] for n in (table.sum(axis=1), table.sum(axis=0), table))
    if len(cells) == len(rows) == len(columns):  # the same clusters, or no elements
        return 1.0
    entropy, total = (stats.entropy(rows) + stats.entropy(columns)) / 2, cells.sum()
    sizes, repeats = np.unique(columns, return_counts=True)
    by_chance = 0.0
    for size, times in zip(*np.unique(rows, return_counts=True), strict=True):
        shared = np.arange(1, size + 1)[:, None]
        chances = np.exp(stats.hypergeom.logpmf(shared, total, sizes, size))
        by_chance += (
            times * np.sum(chances * repeats * shared * np.log(total * shared / size / sizes)) / total
        )
    return float((2 * entropy - stats.entropy(cells) - by_chance) / (entropy - by_chance))


def _resampled(rng: np.random.Generator, problem: Problem, share: float) -> tuple[Problem, np.ndarray]:
    """A random share of the blocks, and the elements in them. No shape changes, so nothing compiles."""
    layout = problem.devices.get(problem.layout)
    order, n_kept = np.arange(len(layout.blocks.elements)), int(np.ceil(share * layout.n_blocks))
    rng.shuffle(order[: layout.n_blocks])
    blocks = Block(*(part[order] for part in layout.blocks))
    kept = np.isin(np.arange(len(problem.known)), blocks.elements[:n_kept])
    layout = layout._replace(blocks=blocks, n_blocks=np.int32(n_kept), mass=layout.mass * padded(kept, False))
    known = compacted(np.where(kept, problem.known, ABSENT))
    return problem._replace(layout=problem.devices.put(layout), known=known), kept
