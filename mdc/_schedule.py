"""A schedule is a list of steps: what to do to which variable, in what order."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal, NamedTuple

from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._merge import RULES
from cotopic.runtime import is_count, saved

IN_PLACE = ("correct", "revert")  # These keep the count.
MOVES = ("restart", "split", *RULES, "link", *IN_PLACE)
MOST_CELLS = 2**29  # of one dense table: 2 GB, and a step holds a few


@saved("Step")
class Step(NamedTuple):
    """Bring one variable to `n_clusters` clusters by a move, then correct them while the others stay fixed.

    A variable starts as one cluster if its first move is "split", and otherwise unclustered.

    Attributes:
        variable: The variable's name.
        move: "restart" begins from random clusters. "split" cuts clusters into random halves. "merge"
            pairs clusters off in random order, "absorb" merges the smallest first, and "agglomerate" makes
            the merge that loses least each time. "link" merges the most alike, whatever their sizes, and
            corrects with no preference for even sizes. "correct" makes no move. "revert" goes back to the
            best clusters that any earlier step left at the present count, and corrects nothing.
        n_clusters: The count after the move. "agglomerate" also takes "auto". "correct" and "revert" need
            none.
        tries: How often the step is tried. The best objective is kept.
        passes: The most correction passes in a try.
        doubt: The annealing level: memberships start this soft. 0 is plain correction.
        coarse: Whether each element moves as one with its nearest neighbour. Only a variable's first steps
            can be coarse.
    """

    variable: str
    move: str
    n_clusters: int | Literal["auto"] | None = None
    tries: int = 1
    passes: int = 2
    doubt: float = 0.0
    coarse: bool = False


def checked_schedule(schedule: Iterable[Any], graph: InteractionGraph) -> list[Step]:
    """The schedule as steps, each of which can follow those before it. Plain tuples are accepted."""
    steps: list[Step] = []
    counts: dict[str, Any] = {}
    for place, given in enumerate(schedule):
        try:
            step = Step(*given)
            _check(step, graph, counts.get(step.variable))
            follows_fine = any(past.variable == step.variable and not past.coarse for past in steps)
            if step.coarse and (follows_fine or step.n_clusters == "auto"):
                raise ValueError("a coarse step needs a count, and can follow only other coarse steps.")
        except (TypeError, ValueError) as error:
            raise ValueError(f"schedule[{place}] is {given!r}: {error}") from None
        if step.move not in IN_PLACE:
            counts[step.variable] = step.n_clusters
        steps.append(step)
    if not steps:
        raise ValueError("schedule has no step.")
    _check_memory(steps, graph)
    return steps


def first_moves(steps: list[Step]) -> dict[str, str]:
    """The move that each clustered variable starts with."""
    return {step.variable: step.move for step in reversed(steps)}


def check_n_clusters(n_clusters: Any, variable: str, graph: InteractionGraph) -> None:
    graph._check_variable(variable)
    if not is_count(n_clusters):
        raise ValueError(f"n_clusters for {variable!r} must be an integer of at least 1, got {n_clusters!r}.")
    if n_clusters > (size := graph.sizes[variable]):
        raise ValueError(f"n_clusters is {n_clusters} for {variable!r}, which has only {size} elements.")


def _check(step: Step, graph: InteractionGraph, before: Any) -> None:
    graph._check_variable(step.variable)
    if step.move not in MOVES:
        raise ValueError(f"move must be one of {', '.join(MOVES)}.")
    if not is_count(step.tries) or not is_count(step.passes, 0):
        raise ValueError("tries must be an integer of at least 1, and passes one of at least 0.")
    if not isinstance(step.doubt, Real) or not 0 <= step.doubt < 1:
        raise ValueError("doubt must be at least 0 and below 1.")
    if step.move == "link" and (before is None or step.doubt):
        raise ValueError("a link needs the clusters of an earlier step, and is not annealed.")
    if step.move in IN_PLACE:
        if before is None:
            raise ValueError(f"{step.variable!r} has no clusters to correct yet.")
        if before != "auto" and step.n_clusters not in (None, before):
            raise ValueError(f"a correction cannot change the count of {before} clusters.")
    elif (step.move, step.n_clusters) != ("agglomerate", "auto"):
        check_n_clusters(step.n_clusters, step.variable, graph)
        if is_count(before) and step.move != "restart":
            change = step.n_clusters - before
            if change < 0 if step.move == "split" else change > 0:
                raise ValueError(f"this move cannot turn {before} clusters into {step.n_clusters}.")


def _check_memory(steps: list[Step], graph: InteractionGraph) -> None:
    """A step's dense tables are its clusters x its neighbours' clusters, and to anneal, x its elements.

    They could grow with the square of the elements only if both sides were still nearly unclustered.
    """
    starts = first_moves(steps)
    counts: dict[str, Any] = graph.sizes | {name: 1 for name, move in starts.items() if move == "split"}
    for place, step in enumerate(steps):
        name = step.variable
        after: Any = step.n_clusters if is_count(step.n_clusters) else counts[name]
        most = counts[name] if step.move in (*RULES, "link") else after
        pairs = [edge.pair for edge in graph.edges if name in edge.pair and edge.weight]
        others = sum(counts[other] for pair in pairs for other in pair if other != name)
        others = max(others, graph.sizes[name] if step.doubt else 0)
        others = max(others, most if step.move == "link" else 0)
        if most * others > MOST_CELLS:
            raise ValueError(
                f"schedule[{place}] needs a table of {most:,} clusters of {name!r} x {others:,}; the limit "
                f"is {MOST_CELLS:,} cells. Ask for fewer clusters, or cluster its neighbours top-down first."
            )
        counts[name] = after
