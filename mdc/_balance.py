"""How even in size the clusters should be, judged from a tree of finer ones."""

from functools import cache

import numpy as np

from cotopic.mdc._features import ABSENT, TINY, Features
from cotopic.mdc._levels import Level, Validation
from cotopic.mdc._objective import Objective
from cotopic.mdc._tree import agglomerate, groups, link, mean_cosines

LEAST_BALANCE = 0.05  # At 0, sizes would not even break the ties between clusters that share nothing.
SAME_GROUP = 0.45  # of the mean cosine distance. Clusters that are closer are subclusters of one group.
UNEVEN, EVEN = 0.53, 0.60  # R8, the tweets and lokay-m have 0.35 to 0.55, and 20 Newsgroups 0.61 or more.
INFORMATIVE = 0.7  # the balance whose cut holds most information, or within 1% of it, on fifteen corpora
LEAST_KEPT = 0.6, 0.9  # of that information, at a balance of 0 and of 1. R8 keeps two thirds at its best.


def learned_balance(
    rng: np.random.Generator, features: Features, labels: np.ndarray, n_clusters: int, objective: Objective
) -> float:
    """Return a balance that suits the sizes of `n_clusters` groups, judged from the finer `labels`.

    It rises, without a jump, with the product of two signs: the groups' evenness, and the score of an even
    cut relative to a moderate one. Either extreme can waste clusters on a few stray elements: a low balance
    if the clusters are faint, and a high one if they share few words. So the balance then moves towards
    `INFORMATIVE` until its cut keeps most of the information.
    """
    validation = Validation.of(rng, features, labels, objective)

    @cache
    def cut(balance: float) -> Level:
        return validation.level(groups(link(features, labels, balance), n_clusters))

    if (most := cut(INFORMATIVE).score(0)) <= 0:
        return 1.0
    evenness = _evenness(features, labels, n_clusters) * cut(1.0).score(1) / cut(INFORMATIVE).score(1)
    balance = float(LEAST_BALANCE ** np.interp(evenness, [UNEVEN, EVEN], [1, 0]))
    while cut(balance).score(0) < most * np.interp(balance, [0, 1], LEAST_KEPT):
        balance = min(2 * balance, INFORMATIVE)
    return balance


def _evenness(features: Features, labels: np.ndarray, n_clusters: int) -> float:
    """Return Simpson's evenness of the groups that the fine clusters `labels` form: 1 for equal sizes.

    Where a group is much larger than the others, several fine clusters are nearly the same. Those are joined
    first, and the rest as evenly as they can be.
    """
    cosines, sizes = mean_cosines(features, labels), np.bincount(labels[labels != ABSENT])
    lengths, pairs = np.sqrt(np.diag(cosines)), np.outer(sizes, sizes) * (1 - np.eye(len(sizes)))
    usual = np.sum(pairs * (1 - cosines / (np.outer(lengths, lengths) + TINY))) / (pairs.sum() + TINY)

    def cost(products: np.ndarray, squares: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        return pooled * (1 - products[0] / np.sqrt(squares[0].prod(axis=0) + TINY) - SAME_GROUP * usual)

    # One level's sizes hang on a single merge, so this is the mean over the next levels too.
    merges, counts = agglomerate(cosines[None], sizes, (), cost), range(n_clusters, n_clusters * 3 // 2 + 1)
    levels = [np.bincount(groups(merges, count), sizes / sizes.sum()) for count in counts]
    return float(np.mean([1 / (shares @ shares) / len(shares) for shares in levels]))
