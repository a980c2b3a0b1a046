"""A schedule is a list of steps: what to do to which variable, in what order."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._merge import RULES

MOVES = ("deal", "split", *RULES, "correct")


class Step(NamedTuple):
    """Bring one variable to `n_clusters` clusters by a move, then correct them while the others stay fixed.

    A variable starts as one cluster if its first move is "split", and otherwise unclustered.

    Attributes:
        variable: The variable's name.
        move: "deal" starts again from random clusters. "split" cuts clusters into random halves. "merge"
            pairs clusters off in random order, "absorb" merges the smallest first, and "agglomerate" makes
            the merge that loses least each time. "correct" makes no move.
        n_clusters: The count after the move. "agglomerate" also takes "auto". "correct" needs none.
        tries: How often the step is tried. The best objective is kept.
        passes: The most correction passes in a try.
        doubt: 0 for the slides' correction. Above 0, memberships start this soft and are annealed.
    """

    variable: str
    move: str
    n_clusters: int | Literal["auto"] | None = None
    tries: int = 1
    passes: int = 2
    doubt: float = 0.0


def checked_schedule(schedule: Iterable[Any], graph: InteractionGraph) -> list[Step]:
    """The schedule as steps, each of which can follow those before it. Plain tuples are accepted."""
    steps = []
    counts: dict[str, Any] = {}
    for place, given in enumerate(schedule):
        try:
            step = Step(*given)
            _check(step, graph, counts.get(step.variable))
        except (TypeError, ValueError) as error:
            raise ValueError(f"schedule[{place}] is {given!r}: {error}") from None
        if step.move != "correct":
            counts[step.variable] = step.n_clusters
        steps.append(step)
    if not steps:
        raise ValueError("schedule has no step.")
    return steps


def check_n_clusters(n_clusters: Any, variable: str, graph: InteractionGraph) -> None:
    graph.check_variable(variable)
    if not _is_count(n_clusters, 1):
        raise ValueError(f"n_clusters for {variable!r} must be an integer of at least 1, got {n_clusters!r}.")
    if n_clusters > (size := graph.sizes[variable]):
        raise ValueError(f"n_clusters is {n_clusters} for {variable!r}, which has only {size} elements.")


def _check(step: Step, graph: InteractionGraph, before: Any) -> None:
    graph.check_variable(step.variable)
    if step.move not in MOVES:
        raise ValueError(f"move must be one of {', '.join(MOVES)}.")
    if not _is_count(step.tries, 1) or not _is_count(step.passes, 0):
        raise ValueError("tries must be an integer of at least 1, and passes one of at least 0.")
    if not isinstance(step.doubt, Real) or not 0 <= step.doubt < 1:
        raise ValueError("doubt must be at least 0 and below 1.")
    if step.move == "correct":
        if before is None:
            raise ValueError(f"{step.variable!r} has no clusters to correct yet.")
        if before != "auto" and step.n_clusters not in (None, before):
            raise ValueError(f"a correction cannot change the count of {before} clusters.")
    elif (step.move, step.n_clusters) != ("agglomerate", "auto"):
        check_n_clusters(step.n_clusters, step.variable, graph)
        if _is_count(before, 1) and step.move != "deal":
            change = step.n_clusters - before
            if change < 0 if step.move == "split" else change > 0:
                raise ValueError(f"this move cannot turn {before} clusters into {step.n_clusters}.")


def _is_count(value: Any, minimum: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum
