"""The tree over fine clusters: how it is built, how even its levels are, and which level is best."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import special, stats

from cotopic.mdc._features import ABSENT, TINY, Features, cluster_sums, compacted, count_clusters
from cotopic.mdc._objective import Objective, memberships
from cotopic.mdc._profiles import Profiles, sample
from cotopic.runtime import saved

LEAST_BALANCE = 0.05  # At 0, sizes would not even break the ties between clusters that share nothing.
SAME_GROUP = 0.45  # of the mean cosine distance. Clusters that are closer are subclusters of one group.
UNEVEN, EVEN = 0.53, 0.60  # R8, the tweets and lokay-m have 0.35 to 0.55, and 20 Newsgroups 0.61 or more.
INFORMATIVE = 0.7  # the balance whose cut holds most information, or within 1% of it, on fifteen corpora
LEAST_KEPT = 0.6, 0.9  # of that information, at a balance of 0 and of 1. R8 keeps two thirds at its best.
# Scores stay level for as long as the clusters are real, and the end of that plateau is wanted.
TOLERANCE = 0.06  # of the best score
STANDARD_ERROR = 0.01  # of a gain, as a share of it. A finer level must gain more than that.
_LATER = 1e4  # more than any cost
_EVERY_COUNT, _LADDER = 16, 1.1  # Each count is scored up to the first, and then in steps of the second.

Merges = Int[np.ndarray, "merges 2"]  # the cluster that is kept, and the one that it absorbs
Cost = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@saved("Tree")
class Tree(NamedTuple):
    """The first variable's finest clusters, and the merges that join them into one."""

    leaves: Int[np.ndarray, " elements"]
    merges: Merges
    losses: Float[np.ndarray, " merges"]  # of mutual information, in nats

    @classmethod
    def through(cls, features: Features, leaves: np.ndarray, labels: np.ndarray, n_themes: int) -> Self:
        """Return a tree of the `leaves` that has the clusters `labels` as one level, and good themes above.

        A merge is never undone, so its errors add up. Hence whole clusters are reassigned among the themes.
        """
        owners = np.zeros(count_clusters(leaves), int)
        owners[leaves] = labels
        themes = groups(link(features, labels, 1.0), n_themes)
        themes = _reassigned(_overlaps(features, labels), np.bincount(labels), themes)
        merges = link(features, leaves, 1.0, [owners, themes[owners]])
        table = cluster_sums(features.rows, leaves).T.astype(np.float64)
        losses = np.zeros(len(merges))
        for place, pair in enumerate(merges):
            joined = table[pair].sum(axis=0)
            losses[place] = features.weights @ (special.entr(joined) - special.entr(table[pair]).sum(axis=0))
            table[pair[0]] = joined
        return cls(leaves, merges, np.maximum(losses, 0))

    def cut(self, n_clusters: int) -> np.ndarray:
        """Return each element's cluster at that level, the largest cluster first."""
        if n_clusters > (most := len(self.merges) + 1):
            raise ValueError(
                f"This fit can be cut into at most {most} clusters; for {n_clusters}, fit again."
            )
        labels = groups(self.merges, n_clusters)[self.leaves]
        return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]

    def linkage(self, labels: np.ndarray) -> np.ndarray:
        """Return the tree above the level `labels` as a SciPy linkage, whose heights are the nats lost."""
        count, nodes = count_clusters(labels), np.zeros(len(self.merges) + 1, int)
        nodes[self.leaves], above = labels, slice(len(self.merges) + 1 - count, None)
        sizes, rows = [1] * count, []
        for pair, height in zip(self.merges[above], np.cumsum(self.losses[above]), strict=True):
            sizes.append(sum(sizes[node] for node in nodes[pair]))
            rows.append([*nodes[pair], height, sizes[-1]])
            nodes[pair[0]] = len(sizes) - 1
        return np.array(rows, float).reshape(-1, 4)


def link(features: Features, labels: np.ndarray, balance: float, owners: Sequence[np.ndarray] = ()) -> Merges:
    """Return the merges that join all clusters. Those that differ in any `owners`, other than -1, join later.

    At a `balance` of 1 the merge that loses least information comes first, which evens the sizes: more is
    gained by halving a large group than by keeping a small one apart. At 0 it is the merge of the clusters
    whose members are most alike, whatever their sizes. In between, the costs' logarithms are mixed.
    """
    kinds = [_overlaps(features, labels), *([_mean_cosines(features, labels)] if balance < 1 else [])]

    def cost(products: np.ndarray, squares: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        loss = pooled * np.maximum(squares[0].sum(axis=0) - 2 * products[0], TINY)
        if balance == 1:
            return loss
        # The mean cosine favours tight clusters, and the cosine of the means favours broad ones.
        likeness = products[1] / (squares[1].prod(axis=0) + TINY) ** 0.25
        return balance * np.log(loss) - (1 - balance) * np.log(likeness + TINY)

    return agglomerate(np.stack(kinds), np.bincount(labels[labels != ABSENT]), owners, cost)


def learned_balance(
    rng: np.random.Generator, features: Features, labels: np.ndarray, n_clusters: int, objective: Objective
) -> float:
    """Return a balance that suits the sizes of `n_clusters` groups, judged from the finer `labels`.

    It rises, without a jump, with the product of two signs: the groups' evenness, and the score of an even
    cut relative to a moderate one. Either extreme can waste clusters on a few stray elements: a low balance
    if the clusters are faint, and a high one if they share few words. So the balance then moves towards
    `INFORMATIVE` until its cut keeps most of the information.
    """
    validation = _Validation.of(rng, features, labels, objective)

    @cache
    def gains(balance: float) -> tuple[float, float]:
        return validation.gains(groups(link(features, labels, balance), n_clusters))

    if (most := gains(INFORMATIVE)[0]) <= 0:
        return 1.0
    evenness = _evenness(features, labels, n_clusters) * sum(gains(1.0)) / sum(gains(INFORMATIVE))
    balance = float(LEAST_BALANCE ** np.interp(evenness, [UNEVEN, EVEN], [1, 0]))
    while gains(balance)[0] < most * np.interp(balance, [0, 1], LEAST_KEPT):
        balance = min(2 * balance, INFORMATIVE)
    return balance


def _evenness(features: Features, labels: np.ndarray, n_clusters: int) -> float:
    """Return Simpson's evenness of the groups that the fine clusters `labels` form: 1 for equal sizes.

    Where a group is much larger than the others, several fine clusters are nearly the same. Those are joined
    first, and the rest as evenly as they can be.
    """
    cosines, sizes = _mean_cosines(features, labels), np.bincount(labels[labels != ABSENT])
    lengths, pairs = np.sqrt(np.diag(cosines)), np.outer(sizes, sizes) * (1 - np.eye(len(sizes)))
    usual = np.sum(pairs * (1 - cosines / (np.outer(lengths, lengths) + TINY))) / (pairs.sum() + TINY)

    def cost(products: np.ndarray, squares: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        return pooled * (1 - products[0] / np.sqrt(squares[0].prod(axis=0) + TINY) - SAME_GROUP * usual)

    # One level's sizes hang on a single merge, so this is the mean over the next levels too.
    merges, counts = agglomerate(cosines[None], sizes, (), cost), range(n_clusters, n_clusters * 3 // 2 + 1)
    levels = [np.bincount(groups(merges, count), sizes / sizes.sum()) for count in counts]
    return float(np.mean([1 / (shares @ shares) / len(shares) for shares in levels]))


def agglomerate(
    products: Float[np.ndarray, "kinds clusters clusters"],
    sizes: np.ndarray,
    owners: Sequence[np.ndarray],
    cost: Cost,
) -> Merges:
    """Return the merges, the cheapest first, of clusters whose means have these inner products.

    `cost` is given one cluster's products with every other, the two's squared lengths, and `a b / (a + b)`
    for their shares of the elements.
    """
    products, sizes = products.astype(np.float64), sizes / sizes.sum()
    owned = np.array(owners, int).reshape(len(owners), len(sizes)).T
    alive, merges = np.ones(len(sizes), bool), np.zeros((len(sizes) - 1, 2), int)

    def costs_of(one: int) -> np.ndarray:
        squares = np.diagonal(products, axis1=1, axis2=2)
        both = np.stack(np.broadcast_arrays(squares[:, [one]], squares), axis=1)
        costs = cost(products[:, one], both, sizes * sizes[one] / (sizes + sizes[one]))
        costs += _LATER * np.sum((owned != owned[one]) & (np.minimum(owned, owned[one]) >= 0), axis=1)
        return np.where(alive & (np.arange(len(sizes)) != one), costs, np.inf)

    costs = np.array([costs_of(one) for one in range(len(sizes))])
    partners = costs.argmin(axis=1)
    for pair in merges:
        kept = int(costs[np.arange(len(sizes)), partners].argmin())
        pair[:] = kept, absorbed = kept, partners[kept]
        parts = sizes[pair] / sizes[pair].sum()
        products[:, kept] = parts @ products[:, pair]
        products[:, :, kept] = products[:, :, pair] @ parts
        sizes[kept], owned[kept], alive[absorbed] = sizes[pair].sum(), owned[pair].max(axis=0), False
        costs[absorbed] = costs[:, absorbed] = np.inf
        costs[kept] = costs[:, kept] = costs_of(kept)
        stale = alive & np.isin(partners, pair)
        partners[stale] = costs[stale].argmin(axis=1)
    return merges


def groups(merges: Merges, n_clusters: int) -> Int[np.ndarray, " leaves"]:
    """Return the group, from zero, of each leaf once the first merges have left `n_clusters`."""
    parents = np.arange(len(merges) + 1)
    for kept, absorbed in merges[: max(len(parents) - n_clusters, 0)][::-1]:
        parents[absorbed] = parents[kept]
    return compacted(parents)


def choose_count(
    rng: np.random.Generator,
    features: Features,
    leaves: np.ndarray,
    merges: Merges,
    objective: Objective,
    fewest: int,
) -> tuple[int, dict[int, float]]:
    """Return the best level of a tree by its count, from `fewest` up, and the score of each level.

    The score is the sum of two gains, each in nats for one count of an element that is left out of its
    cluster: that of its best cluster over the whole collection, and over its second best. The first grows
    for as long as finer clusters hold more information. The second falls once they are only slices of a
    group. The best level has the highest score, unless a finer one scores about as well and gains more.
    """
    validation, most = _Validation.of(rng, features, leaves, objective), len(merges) + 1

    def scored(counts: Iterable[int]) -> dict[int, tuple[float, float]]:
        return {count: validation.gains(groups(merges, count)) for count in counts if 1 < count <= most}

    def best() -> int:
        scores = {count: sum(pair) for count, pair in gains.items() if count >= fewest and pair[0] > 0}
        if not scores:
            return max(fewest, 1)
        peak = max(scores, key=scores.__getitem__)
        good = [count for count in scores if count >= peak and scores[count] > (1 - TOLERANCE) * scores[peak]]
        enough = (1 - STANDARD_ERROR) * max(gains[count][0] for count in good)
        return min(count for count in good if gains[count][0] >= enough)

    ladder = _EVERY_COUNT * _LADDER ** np.arange(np.log(most / _EVERY_COUNT) / np.log(_LADDER))
    gains = {1: (0.0, 0.0)} | scored({*range(_EVERY_COUNT), *ladder.round().astype(int).tolist(), most})
    gains |= scored({*range(int(best() / _LADDER), int(best() * _LADDER) + 1)} - gains.keys())
    return best(), {count: sum(gains[count]) for count in sorted(gains)}


class _Validation(NamedTuple):
    """A sample of the elements, on which groups of the leaves are scored."""

    some: Features
    leaves: np.ndarray
    profiles: Profiles
    whole: float  # their mean score in a single cluster

    @classmethod
    def of(
        cls, rng: np.random.Generator, features: Features, leaves: np.ndarray, objective: Objective
    ) -> Self:
        rows = sample(rng, (leaves != ABSENT) & (features.mass() > 0))
        some, profiles = features.take(rows), Profiles.of(features, leaves, objective)
        whole = profiles.merged(np.zeros(len(profiles.sizes), int)).scores(some, 0 * rows)
        return cls(some, leaves[rows], profiles, float(whole.mean()))

    def gains(self, found: np.ndarray) -> tuple[float, float]:
        """Return the mean gain of the best cluster over the whole, and its margin over the second best.

        Both are 0 if an element gains less than it costs to name its cluster.
        """
        level, count = self.profiles.merged(found), found.max() + 1
        ranked = np.sort(level.scores(self.some, found[self.leaves]))
        gain, margin = float(ranked[:, -1].mean()) - self.whole, np.ptp(ranked[:, -2:], axis=1).mean()
        if count == 1 or gain * self.some.mean_length() <= stats.entropy(level.sizes):
            return 0.0, 0.0
        # This is the margin among equal clusters at equal distances. A few outliers would fake a wider one.
        return gain, float(min(margin, 2 * count / (count - 1) * gain))


def other_counts(scores: Mapping[int, float], count: int, n: int = 2) -> list[int]:
    """Return up to `n` counts that score best among those at least twice or half `count` and each other."""
    chosen = [count]
    for other in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[other] > 0 and all(max(other, each) >= 2 * min(other, each) for each in chosen):
            chosen.append(other)
    return sorted(chosen[1 : n + 1])


def parent_count(scores: Mapping[int, float], count: int) -> int:
    """Return a count of themes for `count` clusters: near its root, where the scores bend most."""
    near = range(max(round(count**0.5 / 1.5), 2), round(count**0.5 * 1.5) + 1)
    below, at, above = (
        np.interp(np.log(np.multiply(near, factor)), np.log([*scores]), [*scores.values()])
        for factor in (1 / 1.5, 1, 1.5)
    )
    return near[np.argmax(2 * at - below - above)]


def _overlaps(features: Features, labels: np.ndarray) -> Float[np.ndarray, "clusters clusters"]:
    """Return inner products in which Ward's criterion is the information lost, to second order."""
    members = memberships(labels).T.astype(np.float32)
    shares = cluster_sums(features.rows, labels) / (members @ features.mass() + TINY)
    roots = np.sqrt(shares * np.maximum(features.weights, 0)[:, None])
    means = members @ features.vectors / members.sum(axis=1)[:, None]
    return roots.T @ roots + features.vector_weight / 2 * means @ means.T


def _reassigned(products: np.ndarray, sizes: np.ndarray, themes: np.ndarray) -> np.ndarray:
    """Return each cluster's theme once no move of one cluster lowers Ward's criterion (Hartigan's method)."""
    sizes, rows = sizes / sizes.sum(), np.arange(len(themes))
    while True:
        members = np.eye(themes.max() + 1)[themes]
        parts = members * sizes[:, None] / (totals := sizes @ members)
        with_means = products @ parts
        distances = np.diag(products)[:, None] - 2 * with_means + np.sum(parts * with_means, axis=0)
        costs = distances * sizes[:, None] * totals / (totals + (1 - 2 * members) * sizes[:, None] + TINY)
        gains = (costs[rows, themes] - costs.min(axis=1)) * (members.sum(axis=0)[themes] > 1)
        if not gains.max() > 1e-7:  # rounding error
            return themes
        themes[gains.argmax()] = costs[gains.argmax()].argmin()


def _mean_cosines(features: Features, labels: np.ndarray) -> Float[np.ndarray, "clusters clusters"]:
    """Return the mean cosine of two clusters' members, summed over the edges by their weights."""
    values = features.rows.data.astype(np.float64)
    units = features.with_values(values / np.sqrt(features.edge_sums(values**2) + TINY))
    means = cluster_sums(units.rows, labels) / np.float32(np.bincount(labels[labels != ABSENT]))
    return means.T @ (means * np.maximum(features.weights, 0)[:, None])
