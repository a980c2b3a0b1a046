"""A schedule is a list of steps: what to do to which variable, in what order."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal, NamedTuple

from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._merge import RULES
from cotopic.mdc._moves import MOVES, Move
from cotopic.runtime import is_count, saved

IN_PLACE = ("correct", "reweigh")  # These keep the count.
MERGING = ("link", *RULES)
MOST_CELLS = 2**29  # of one dense table: 2 GB, and a step holds a few


@saved("Step")
class Step(NamedTuple):
    """Bring one variable to `n_clusters` clusters by a move, then reassign its elements.

    A variable starts as one cluster if its first move is "split", and otherwise unclustered.

    Attributes:
        variable: The variable's name.
        move: A `Move`, or a name. "restart" begins from random clusters. "split" cuts clusters into random
            halves. "link" cuts the tree of the clusters. "follow" groups the elements by the neighbours'
            cluster in which each has the largest share. Of the published merges, "merge" pairs clusters off
            in random order, "absorb" merges the smallest first, and "agglomerate" makes the merge that loses
            least each time. "correct" makes no move. "reweigh" makes none either, but first weighs the
            columns of the variable's tables by how well they tell the clusters apart.
        n_clusters: The count after the move. A move that merges also takes "auto". "follow", "correct" and
            "reweigh" need none.
        tries: How often the step is tried. The best objective is kept.
        passes: How often the elements are reassigned in a try.
        doubt: The annealing level: the part of an element that lies outside its best cluster at first. At 0
            the step uses the published correction loop.
        balance: How strongly even sizes are preferred, from 0 to 1. "auto" learns it, once for a variable.
        quench: How many passes without annealing follow the others. Annealing can end with a whole group
            shared evenly between two clusters, and chance would then cut that group in two.
    """

    variable: str
    move: str | Move
    n_clusters: int | Literal["auto"] | None = None
    tries: int = 1
    passes: int = 2
    doubt: float = 0.0
    balance: float | Literal["auto"] = 1.0
    quench: int = 0


def checked_schedule(schedule: Iterable[Any], graph: InteractionGraph) -> list[Step]:
    """Return the schedule as steps, each of which can follow those before it. Plain tuples are accepted."""
    steps: list[Step] = []
    counts: dict[str, Any] = {}
    for place, given in enumerate(schedule):
        try:
            step = Step(*given)
            _check(step, graph, counts.get(step.variable))
        except (TypeError, ValueError) as error:
            raise ValueError(f"schedule[{place}] is {given!r}: {error}") from None
        if step.move not in IN_PLACE:
            counts[step.variable] = step.n_clusters or "auto"
        steps.append(step)
    if not steps:
        raise ValueError("schedule has no step.")
    _check_memory(steps, graph)
    return steps


def first_moves(steps: list[Step]) -> dict[str, Any]:
    """Return the move that each clustered variable starts with."""
    return {step.variable: step.move for step in reversed(steps)}


def check_n_clusters(n_clusters: Any, variable: str, graph: InteractionGraph) -> None:
    graph._check_variable(variable)
    if not is_count(n_clusters):
        raise ValueError(f"n_clusters for {variable!r} must be an integer of at least 1, got {n_clusters!r}.")
    if n_clusters > (size := graph.sizes[variable]):
        raise ValueError(f"n_clusters is {n_clusters} for {variable!r}, which has only {size} elements.")


def _check(step: Step, graph: InteractionGraph, before: Any) -> None:
    graph._check_variable(step.variable)
    if not callable(step.move) and step.move not in (*MOVES, *IN_PLACE):
        raise ValueError(f"move must be one of {', '.join((*MOVES, *IN_PLACE))}, or a function.")
    if not is_count(step.tries) or not is_count(step.passes, 0) or not is_count(step.quench, 0):
        raise ValueError("tries must be an integer of at least 1, and passes and quench ones of at least 0.")
    if not isinstance(step.doubt, Real) or not 0 <= step.doubt < 1:
        raise ValueError("doubt must be at least 0 and below 1.")
    if step.balance != "auto" and not (isinstance(step.balance, Real) and 0 <= step.balance <= 1):
        raise ValueError("balance must be 'auto', or from 0 to 1.")
    if before is None and "auto" in (step.n_clusters, step.balance) and step.move in MERGING:
        raise ValueError("'auto' needs the clusters of an earlier step.")
    if step.move in IN_PLACE:
        if before is None:
            raise ValueError(f"{step.variable!r} has no clusters to correct yet.")
        if before != "auto" and step.n_clusters not in (None, before):
            raise ValueError(f"a correction cannot change the count of {before} clusters.")
    elif step.move != "follow" and (step.n_clusters != "auto" or step.move not in MERGING):
        check_n_clusters(step.n_clusters, step.variable, graph)
        if is_count(before) and step.move in ("split", *MERGING):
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
        pairs = [edge.pair for edge in graph.edges if name in edge.pair and edge.weight]
        others = sum(counts[other] for pair in pairs for other in pair if other != name)
        if step.move == "follow":
            after = min(after, others)
        most = counts[name] if step.move in MERGING else after
        others = max(others, graph.sizes[name] if step.doubt else 0, most if step.move == "link" else 0)
        if most * others > MOST_CELLS:
            raise ValueError(
                f"schedule[{place}] needs a table of {most:,} clusters of {name!r} x {others:,}; the limit "
                f"is {MOST_CELLS:,} cells. Ask for fewer clusters, or cluster its neighbours top-down first."
            )
        counts[name] = after
