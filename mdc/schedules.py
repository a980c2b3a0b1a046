"""Ready-made schedules. Each takes a graph and counts of clusters, and returns a plain list of `Step`s.

`n_clusters` is a count for the graph's first variable, or a mapping by name that includes it.
"""

from collections.abc import Mapping
from typing import Any, Literal

from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._schedule import Step, check_n_clusters

__all__ = ["annealed", "bekkerman", "itcc", "sib"]

Counts = int | Mapping[str, int]

# Doubling a few clusters would leave a small group inside a large one. With 40, R8 varies more.
FEWEST_LEAVES = 48
HOT, WARM = 0.5, 0.4  # the annealing levels of a random start, and of clusters that are worth keeping
QUENCH = 2  # With none, 19 of 60 fits to planted blocks cut a block in two. With one, 1 fit does.
_ITCC_COLUMNS = 128


def annealed(
    graph: InteractionGraph,
    n_clusters: Counts,
    *,
    most_rounds: int = 1,
    tries: int = 1,
    balance: float | Literal["auto"] = 1.0,
) -> list[Step]:
    """Return the default schedule: find twice as many clusters as are wanted, and cut their tree.

    That is one round. Each further one splits the clusters and cuts their tree again, and with no round the
    wanted count is annealed directly.

    In a star, the other variables stay unclustered meanwhile, since their clusters could only hold less
    information about the first. They follow, and those with no count get one from the data. In any other
    graph they go first, to bring in the distant edges. Then, and also when another variable has a count, the
    first is clustered against their clusters, and all are reassigned in turn.
    """
    counts = _counts(graph, n_clusters)
    first, *others = graph.variables

    def rounds(variable: str, reweigh: bool = False) -> list[Step]:
        count = counts[variable]
        n_leaves = min(max(2 * count, FEWEST_LEAVES), graph.sizes[variable] // 2)
        if most_rounds < 1 or not 1 < count < n_leaves:
            return leaves(variable, count, tries, reweigh and count > 1)
        down = Step(variable, "link", count, passes=3, doubt=WARM, balance=balance)
        up = Step(variable, "split", n_leaves, tries, passes=4, doubt=WARM)
        further = [down, up] * (most_rounds - 1)
        return [*leaves(variable, n_leaves, tries, reweigh), *further, down._replace(passes=12)]

    def chosen(variable: str) -> list[Step]:
        if star and len(counts) == 1:
            return [Step(variable, "follow", passes=0)]
        start = leaves(variable, min(FEWEST_LEAVES, graph.sizes[variable]), tries, reweigh=False)
        return [*start, Step(variable, "link", "auto", passes=2, doubt=0.1)]

    star = all(first in edge.pair for edge in graph.edges)
    steps = rounds(first, reweigh=True) if star else []
    for variable in others:
        steps += rounds(variable) if variable in counts else chosen(variable)
    if len(counts) > 1 or not star:
        steps += rounds(first)
        steps += [Step(name, "correct", passes=3, doubt=0.1, balance=balance) for name in [*others, first]]
    last = {step.variable: place for place, step in enumerate(steps)}.values()
    return [
        step._replace(quench=QUENCH) if place in last and step.passes else step
        for place, step in enumerate(steps)
    ]


def leaves(variable: str, n_clusters: int, tries: int = 1, reweigh: bool = True) -> list[Step]:
    """Return the steps that anneal random clusters, and then go on with columns weighed by those clusters."""
    start = Step(variable, "restart", n_clusters, tries, passes=8, doubt=HOT)
    return [start, Step(variable, "reweigh" if reweigh else "correct", passes=4, doubt=WARM)]


def bekkerman(
    graph: InteractionGraph,
    n_clusters: Counts,
    *,
    directions: Mapping[str, str] | None = None,
    head_start: int = 4,
    ratio: float = 1.0,
    tries: int = 10,
) -> list[Step]:
    """Return the schedule of Bekkerman, El-Yaniv and McCallum (2005): variables halve or double in turn.

    Args:
        graph: The variables. One with no count goes on for as long as the first variable does.
        n_clusters: Where each variable stops.
        directions: "bottom-up", "top-down" or "flat" for any variable. By default the first is bottom-up
            and the others are top-down.
        head_start: How many splits come before the first merge.
        ratio: How many splits come between two merges after that.
        tries: How often each random move is tried.
    """
    counts = _counts(graph, n_clusters)
    first = graph.variables[0]
    ways = dict.fromkeys(graph.variables, "top-down") | {first: "bottom-up"} | dict(directions or {})
    if not ratio > 0 or head_start < 0:
        raise ValueError(
            f"ratio must be above 0 and head_start at least 0, got {ratio!r} and {head_start!r}."
        )
    n_turns = max(1, len(_halvings(graph.sizes[first], counts[first])))

    timed: list[tuple[float, Step]] = []  # Merge number i comes at time i.
    for name, way in ways.items():
        graph._check_variable(name)
        size = graph.sizes[name]
        if way == "bottom-up":
            count = counts.get(name, min(size, max(counts[first], size >> n_turns)))
            levels = _halvings(size, count) or [size]
            timed += [(i, Step(name, "merge", count, tries)) for i, count in enumerate(levels[:-1])]
            timed += [(len(levels) - 1, Step(name, "absorb", levels[-1]))]
        elif way == "top-down":
            n_splits = max(1, int(head_start + ratio * (n_turns - 1)))
            count = counts.get(name, min(max(1, size // 2), 1 << n_splits))
            levels = [min(2 << i, count) for i in range(max(1, (count - 1).bit_length()))]
            times = [(i + 1 - head_start) / ratio - 0.5 for i in range(len(levels))]
            timed += [(time, Step(name, "split", n, tries)) for time, n in zip(times, levels, strict=True)]
        elif way == "flat":
            timed += [
                (-float("inf"), Step(name, "restart", counts.get(name, min(size, counts[first])), tries))
            ]
            timed += [(i + 0.5, Step(name, "correct")) for i in range(n_turns)]
        else:
            raise ValueError(f"directions[{name!r}] must be 'bottom-up', 'top-down' or 'flat', got {way!r}.")

    steps = [step for _, step in sorted(timed, key=lambda entry: entry[0])]
    if steps[-1].variable != first:  # The first variable has the last word.
        last = max(place for place, step in enumerate(steps) if step.variable == first)
        steps.append(steps.pop(last) if ways[first] == "bottom-up" else Step(first, "correct"))
    return steps


def sib(graph: InteractionGraph, n_clusters: Counts, *, tries: int = 10) -> list[Step]:
    """Return the sequential information bottleneck (Slonim, Friedman and Tishby, 2002): one flat variable."""
    counts = _counts(graph, n_clusters)
    first = graph.variables[0]
    if len(counts) > 1:
        raise ValueError(f"sIB clusters {first!r} alone, but n_clusters names {list(counts)}.")
    return [Step(first, "restart", counts[first], tries, passes=15)]


def itcc(graph: InteractionGraph, n_clusters: Counts, *, tries: int = 1) -> list[Step]:
    """Return information-theoretic co-clustering (Dhillon, Mallela and Modha, 2003).

    Elements move by their exact gain, where the original moves each to its nearest centroid. A variable with
    no count gets 128 clusters, or half its elements. `tries` applies to the random start.
    """
    counts = {name: min(_ITCC_COLUMNS, max(1, size // 2)) for name, size in graph.sizes.items()}
    counts |= _counts(graph, n_clusters)
    turn = list(reversed(graph.variables))
    start = [Step(name, "restart", counts[name], tries, passes=0) for name in turn]
    return start + [Step(name, "correct", passes=1) for name in turn * 20]


def _counts(graph: InteractionGraph, n_clusters: Any) -> dict[str, int]:
    first = graph.variables[0]
    counts = dict(n_clusters) if isinstance(n_clusters, Mapping) else {first: n_clusters}
    for variable, count in counts.items():
        check_n_clusters(count, variable, graph)
    if first not in counts:
        raise ValueError(f"n_clusters needs a count for the first variable, {first!r}.")
    return {variable: int(count) for variable, count in counts.items()}


def _halvings(size: int, count: int) -> list[int]:
    levels = []
    while size > count:
        size = max(count, -(-size // 2))
        levels.append(size)
    return levels
