"""Schedules: what to do to which variable, in what order."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from cotopic.mdc._graph import InteractionGraph

Move = Literal["deal", "split", "merge", "absorb", "agglomerate", "correct"]


class Step(NamedTuple):
    variable: str
    move: Move
    n_clusters: int
    tries: int = 1
    passes: int = 2


def slides(
    graph: InteractionGraph,
    n_clusters: Mapping[str, int],
    *,
    bottom_up: Collection[str] | None = None,
    head_start: int = 4,
    ratio: float = 1,
    tries: int = 10,
) -> list[Step]:
    first = graph.variables[0]
    k = n_clusters[first]
    count = {v: 1 for v in graph.variables} | {first: graph.sizes[first]}
    steps = []

    def split():
        for v in graph.variables[1:]:
            n = min(2 * count[v], n_clusters.get(v, graph.sizes[v] // 2))
            if n > count[v]:
                count[v] = n
                steps.append(Step(v, "split", n, tries))

    for _ in range(head_start - 1):
        split()
    while count[first] > k:
        split()
        half = -(-count[first] // 2)
        count[first] = max(half, k)
        steps.append(Step(first, "merge" if half > k else "absorb", count[first], tries if half > k else 1))
    return steps
