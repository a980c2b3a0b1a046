"""Scoring the levels of a tree, and choosing a count of clusters from them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from cotopic.mdc._features import ABSENT, Features
from cotopic.mdc._objective import Objective
from cotopic.mdc._profiles import SAMPLE, Profiles, sample
from cotopic.mdc._stability import Cuts, stabilities
from cotopic.mdc._tree import groups, link, overlaps, reassigned

# The next two were chosen together on 71 corpora and samples, on none of which the count then differs
# twofold from seed to seed. With 1 and 0.06, it does on four.
MARGIN_WEIGHT = 1.5
# Scores stay level for as long as the clusters are real, and the end of that plateau is wanted.
TOLERANCE = 0.07  # of the best score
STANDARD_ERROR = 0.01  # of a gain, as a share of it. A finer level must gain more than that.
_EVERY_COUNT, _LADDER = 16, 1.1  # Each count is scored up to the first, and then in steps of the second.

# On Zipfian noise, a tree beats that of the shuffled table by at most 0.6 of the latter's greatest gain.
_PLAIN_EXCESS = 2 / 3
# Past the level that exceeds chance most, a level must keep this share of that excess. Otherwise what it adds
# is chance. From 0.7 to 0.85, the share changes next to nothing on real corpora.
_KEPT_EXCESS = 0.75
# A level counts in full if two trees agree this well. On real text they do at nearly every level, with an
# adjusted Rand index of 0.2 to 0.9. Where chance cuts faint planted groups further, it is about 0.03.
_STABLE = 0.2


class Level(NamedTuple):
    """How well elements fit a level's clusters, in nats for one count of an element that is left out."""

    gain: float = 0.0  # of its best cluster over the whole collection
    margin: float = 0.0  # of its best cluster over the second best
    least: float = 0.0  # the gain up to which the level is worth nothing
    stability: float = 1.0  # how well another tree's level agrees with it

    def score(self, margin_weight: float) -> float:
        weight = min(self.stability / _STABLE, 1) if self.gain > self.least else 0
        return weight * (self.gain + margin_weight * self.margin)


Levels = dict[int, Level]  # at each count, from 1 up


class ScoredTree(NamedTuple):
    """A tree's levels, and the clusters that they give to evenly spaced elements. By default it has one."""

    levels: Levels = {1: Level()}
    cuts: Cuts = {}


def score_levels(
    rng: np.random.Generator, features: Features, leaves: np.ndarray, owners: np.ndarray, objective: Objective
) -> ScoredTree:
    """Return the gains of a tree's levels: of all near the best, and of a ladder of the others.

    `owners` has each leaf's known class, or -1. The upper levels of a tree hang on a few early merges, which
    differ from seed to seed. So the leaves are reassigned among a level's clusters before it is scored.
    """
    validation = Validation.of(rng, features, leaves, objective)
    merges = link(features, leaves, 1.0, [owners])
    products, sizes = overlaps(features, leaves), np.bincount(leaves[leaves != ABSENT])
    levels, cuts, spaced = {1: Level()}, {}, leaves[leaves != ABSENT][:: sizes.sum() // SAMPLE or 1]

    def score(counts: Iterable[int]) -> None:
        for count in (count for count in counts if 1 < count <= len(sizes)):
            cut = reassigned(products, sizes, groups(merges, count), owners < 0)
            levels[count], cuts[count] = validation.level(cut), cut[spaced]

    ladder = _EVERY_COUNT * _LADDER ** np.arange(np.log(len(sizes) / _EVERY_COUNT) / np.log(_LADDER))
    score({*range(_EVERY_COUNT), *ladder.round().astype(int).tolist(), len(sizes)})
    best = best_count(levels, owners.max() + 1)
    score({*range(int(best / _LADDER), int(best * _LADDER) + 1)} - levels.keys())
    return ScoredTree(dict(sorted(levels.items())), cuts)


def averaged(first: ScoredTree, second: ScoredTree) -> Levels:
    """Return the levels that hold in both trees: the geometric means of their gains, and their stabilities.

    Chance gains as much in one tree as in another, but it does so with other clusters.
    """
    most = min(max(first.levels), max(second.levels))
    counts = sorted(count for count in first.levels | second.levels if count <= most)
    means = np.sqrt(_interpolated(first.levels, counts) * _interpolated(second.levels, counts))
    stable = {1: 1.0} | stabilities(first.cuts, second.cuts)
    means[:, -1] = np.interp(counts, [*stable], [*stable.values()])
    return {count: Level(*each) for count, each in zip(counts, means.tolist(), strict=True)}


def excess_error(first: Levels, second: Levels, counts: Sequence[int]) -> float:
    """Return the standard error of two trees' mean gain less that of a third, from how far the two differ."""
    differences = _interpolated(first, counts)[:, 0] - _interpolated(second, counts)[:, 0]
    return float(np.sqrt(3 / 4 * np.mean(differences**2)))


def beyond_chance(levels: Levels, shuffled: Levels, error: float) -> Levels:
    """Return the levels, of which only those now score that gain more than a tree of shuffled tables does.

    Clusters fit the elements that formed them even if there are no groups: short documents gather by any word
    that they share. The gap statistic (Tibshirani, Walther and Hastie 2001) makes the same comparison,
    and likewise asks a finer level to clear its bar by one standard `error`.
    """
    chance, excess = _over_chance(levels, shuffled)
    needed = (_KEPT_EXCESS * excess.max() + error) * (np.arange(len(excess)) > excess.argmax())
    return {n: levels[n]._replace(least=least) for n, least in zip(levels, chance + needed, strict=True)}


def is_plainly_grouped(levels: Levels, shuffled: Levels) -> bool:
    """Return whether a tree beats that of shuffled tables by more than one of noise ever does."""
    chance, excess = _over_chance(levels, shuffled)
    return bool(excess.max() > _PLAIN_EXCESS * chance.max())


def _over_chance(levels: Levels, shuffled: Levels) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain that chance gives each level, and what the level gains beyond that."""
    chance = _interpolated(shuffled, [*levels])[:, 0]
    return chance, np.array([level.gain for level in levels.values()]) - chance


def _interpolated(levels: Levels, counts: Sequence[int]) -> np.ndarray:
    """Return a row like a `Level` for each of `counts`."""
    return np.transpose([np.interp(counts, [*levels], each) for each in zip(*levels.values(), strict=True)])


def level_scores(levels: Levels) -> dict[int, float]:
    """Return the score of each count, which is a weighted sum of its two gains.

    The gain over the whole collection grows for as long as finer clusters hold more information. The margin
    over the second best cluster falls once they are only slices of a group.
    """
    return {count: level.score(MARGIN_WEIGHT) for count, level in levels.items()}


def best_count(levels: Levels, fewest: int) -> int:
    """Return the count, from `fewest` up, that scores best, or a finer one that nearly does."""
    if not (scores := {n: score for n, score in level_scores(levels).items() if n >= fewest and score > 0}):
        return max(int(fewest), 1)
    peak = max(scores, key=scores.__getitem__)
    good = [count for count in scores if count >= peak and scores[count] > (1 - TOLERANCE) * scores[peak]]
    enough = (1 - STANDARD_ERROR) * max(levels[count].gain for count in good)
    return min(count for count in good if levels[count].gain >= enough)


class Validation(NamedTuple):
    """A sample of the elements, on which groups of the leaves are scored."""

    some: Features
    leaves: np.ndarray
    profiles: Profiles
    whole: np.ndarray  # their scores in a single cluster

    @classmethod
    def of(
        cls, rng: np.random.Generator, features: Features, leaves: np.ndarray, objective: Objective
    ) -> Self:
        rows = sample(rng, (leaves != ABSENT) & (features.mass() > 0))
        some, profiles = features.take(rows), Profiles.of(features, leaves, objective)
        whole = profiles.merged(np.zeros(len(profiles.sizes), int)).scores(some, 0 * rows)
        return cls(some, leaves[rows], profiles, whole[:, 0])

    def level(self, found: np.ndarray) -> Level:
        """Return how well these groups fit. An element must gain more than it costs to name its group."""
        if (count := found.max() + 1) == 1:
            return Level()
        merged = self.profiles.merged(found)
        ranked = np.sort(merged.scores(self.some, found[self.leaves]))
        gains, margin = ranked[:, -1] - self.whole, np.ptp(ranked[:, -2:], axis=1).mean()
        gain, cost = max(float(gains.mean()), 0), stats.entropy(merged.sizes) / self.some.mean_length()
        # This is the margin among equal clusters at equal distances. A few outliers would fake a wider one.
        margin = min(margin, 2 * count / (count - 1) * gain)
        return Level(gain, float(margin), float(cost))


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
