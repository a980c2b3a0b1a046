"""The driver: run a schedule on a graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike

from cotopic.corpus import labelled
from cotopic.mdc._balance import learned_balance
from cotopic.mdc._features import ABSENT, Features, compacted, count_clusters
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._landmarks import with_vectors
from cotopic.mdc._layout import COMMON, NO_SHAPE, build_layout
from cotopic.mdc._levels import ScoredTree, best_count, score_levels
from cotopic.mdc._moves import Problem
from cotopic.mdc._objective import MutualInformation, Objective, memberships, objective as information
from cotopic.mdc._scaling import relevance, reweighed
from cotopic.mdc._schedule import IN_PLACE, MERGING, Step, checked_schedule, first_moves
from cotopic.mdc._step import run_step
from cotopic.runtime import Checkpoint, Devices, PathLike, advising_on_memory, jax_defaults, progress, saved

MUTUAL_INFORMATION = MutualInformation()
LEAST_CAPACITY = 32  # clusters that a kernel has room for, so that all small fits share one compilation


@saved("Clustering")
class Clustering(NamedTuple):
    """The result of `fit`.

    Attributes:
        labels: The cluster of each element of each variable. Known classes keep their numbers, and the
            other clusters follow, the largest first.
        objective: The weighted sum of the edges' mutual information, in nats.
        schedule: The steps that ran, with a number in place of each "auto".
        levels: For each variable, its labels at each count of clusters that it last passed through.
    """

    labels: dict[str, np.ndarray]
    objective: float
    schedule: list[Step]
    levels: dict[str, dict[int, np.ndarray]]


@jax_defaults()
@advising_on_memory("Lower the number of clusters, tries or parallel_tries.")
def fit(
    key: PRNGKeyArray,
    graph: InteractionGraph,
    schedule: Iterable[Step],
    *,
    known_labels: Mapping[str, ArrayLike] | None = None,
    objective: Objective = MUTUAL_INFORMATION,
    parallel_tries: int | None = None,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
) -> Clustering:
    """Return the clusters of the variables of `graph`, with its tables and weights as they are.

    An element with no counts takes no part, and ends in the largest cluster.

    Args:
        key: The source of every random choice.
        graph: The variables and their tables.
        schedule: The steps, written by hand or by a function of `cotopic.mdc.schedules`.
        known_labels: For some variables, each element's class from 0 up, or None or NaN. The members of
            class `c` stay in cluster `c`.
        objective: What reassigning the elements maximises.
        parallel_tries: How many of a step's tries run together on each device, under `vmap`. By default all
            of them on an accelerator, and one on a CPU, where there is nothing to gain. Lower it to save
            memory.
        verbose: Whether to show a progress bar.
        checkpoint: A file that holds the finished steps. After a kill, the same call resumes.
        mesh: The devices that share each step's tries. If they span hosts, every host makes this same call.
    """
    if parallel_tries is not None and parallel_tries < 1:
        raise ValueError(f"parallel_tries must be at least 1, got {parallel_tries!r}.")
    settings = Settings(known_labels or {}, objective, Devices.of(mesh), parallel_tries)
    search = Search(as_generator(key), graph, schedule, settings)
    run([search], verbose, checkpoint).discard()
    return search.clustering()


class Settings(NamedTuple):
    """What all the steps of a search share."""

    known: Mapping[str, ArrayLike]
    objective: Objective
    devices: Devices
    parallel_tries: int | None = None
    vectors: np.ndarray | None = None  # of the first variable. A search needs them centred, at unit length.


class Search:
    """The state of one fit, which takes its steps one at a time.

    Attributes:
        graph: The graph, as the steps so far have reweighed it.
        relevance: The factors that they gave to the columns of an edge.
        trees: For a variable whose count a step chose, the tree that it was chosen on.
        history: The labels that each step left.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        graph: InteractionGraph,
        schedule: Iterable[Step],
        settings: Settings,
        among: np.ndarray | bool = True,
    ) -> None:
        """`among` says which elements of the first variable take part, beside those of known classes."""
        self.graph, self.settings, self.steps = graph, settings, checked_schedule(schedule, graph)
        self.seed = rng.integers(2**32, size=2).tolist()
        self.known = _checked_classes(settings.known, graph, self.steps)
        self.labels: dict[str, np.ndarray] = {}
        for name, known in self.known.items():
            free = 0 if first_moves(self.steps).get(name) == "split" else len(known) + np.arange(len(known))
            takes_part = ~graph.uninformed(name) & (among if name == graph.variables[0] else True)
            self.labels[name] = compacted(
                np.where(known != ABSENT, known, np.where(takes_part, free, ABSENT))
            )
        self.relevance: dict[tuple[str, str], np.ndarray] = {}
        self.trees: dict[str, ScoredTree] = {}
        self.history: list[np.ndarray] = []
        self._balances: dict[str, float] = {}
        self._problem: Problem

    def take_step(self, finished: np.ndarray | None = None) -> None:
        """Take the next step, or adopt the labels with which an earlier run `finished` it."""
        place = len(self.history)
        step, rng = self.steps[place], np.random.default_rng([*self.seed, place])
        name, labels = step.variable, self.labels[step.variable]
        if not np.any((labels != ABSENT) & ~self.graph.uninformed(name)):
            self.steps[place] = step._replace(n_clusters=1) if step.n_clusters == "auto" else step
            self.history.append(labels)
            return
        if step.move == "reweigh":
            self._reweigh(name)
        if place == 0 or step.move == "reweigh" or self.steps[place - 1].variable != name:
            self._problem = self._laid_out(rng, step)
        self.steps[place] = step = self._decided(rng.spawn(1)[0], step)
        if finished is None:
            problem = self._problem._replace(balance=float(step.balance))
            move = step._replace(move="correct") if step.move == "reweigh" else step
            parallel_tries = self.settings.parallel_tries or (1 if problem.devices.are_cpus else step.tries)
            counts = [each.n_clusters for each in self.steps if each.variable == name and each.doubt]
            most = max([LEAST_CAPACITY, *(int(each) for each in counts if each and each != "auto")])
            finished = run_step(rng, problem, labels, move, parallel_tries, most, self._next_merge(name))
        self.labels[name] = finished
        self.history.append(finished)

    def clustering(self, copies: np.ndarray | None = None) -> Clustering:
        """Return the result of the finished search. The first variable's elements count by their `copies`."""
        levels: dict[str, dict[int, np.ndarray]] = {name: {} for name in self.labels}
        labels = {name: np.arange(size) for name, size in self.graph.sizes.items()}
        wanted = dict.fromkeys(self.labels, 1)
        for step, found in zip(self.steps, self.history, strict=True):
            name = step.variable
            wanted[name] = int(step.n_clusters or wanted[name])
            weights = copies if name == self.graph.variables[0] else None
            labels[name] = _numbered(found, self.known[name], wanted[name], weights)
            levels[name][count_clusters(labels[name])] = labels[name]
        return Clustering(labels, information(self.graph, labels), self.steps, levels)

    def _next_merge(self, name: str) -> int | None:
        """Return the count that the next move of `name` merges down to, or None if it makes no merge.

        An automatic count may need every cluster, so they are all kept while a step remains to fill them.
        """
        later = (step for step in self.steps[len(self.history) + 1 :] if step.variable == name)
        for steps_between, step in enumerate(later):
            if step.move in MERGING and step.n_clusters == "auto":
                return None if steps_between else 1
            if step.move not in IN_PLACE:
                return int(step.n_clusters) if step.move in MERGING and step.n_clusters else None
        return None

    def _reweigh(self, name: str) -> None:
        tables = {}
        for edge in self.graph.edges_of(name):
            factors = relevance(edge.table, self.labels[name])
            self.relevance[edge.pair] = factors * self.relevance.get(edge.pair, 1)
            tables[edge.pair] = reweighed(edge.table, factors)
        self.graph = self.graph.replace(tables=tables)

    def _laid_out(self, rng: np.random.Generator, step: Step) -> Problem:
        name, (_, objective, devices, _, vectors) = step.variable, self.settings
        moved = {past.variable for past in self.steps[: len(self.history)]}
        moved |= {other for other, move in first_moves(self.steps).items() if move == "split"}
        features = features_of(self.graph, name, {other: self.labels[other] for other in moved}, vectors)
        like = COMMON if step.doubt else NO_SHAPE  # With few clusters, padding the features is cheap.
        layout = build_layout(
            rng, features, self.labels[name] != ABSENT, wide=not devices.are_cpus, like=like
        )
        return Problem(features, devices.put(layout), self.known[name], objective, devices)

    def _decided(self, rng: np.random.Generator, step: Step) -> Step:
        """Return the step with a number in place of each "auto"."""
        name, problem, labels = step.variable, self._problem, self.labels[step.variable]
        if step.n_clusters == "auto":
            owners = problem.owners(labels)
            tree = self.trees[name] = score_levels(rng, problem.features, labels, owners, problem.objective)
            step = step._replace(n_clusters=best_count(tree.levels, count_clusters(problem.known)))
        if step.balance == "auto" and (step.move == "link" or name not in self._balances):
            count = int(step.n_clusters or count_clusters(labels))
            self._balances[name] = learned_balance(rng, problem.features, labels, count, problem.objective)
        return step._replace(balance=self._balances[name]) if step.balance == "auto" else step


def run(searches: Sequence[Search], verbose: bool = False, checkpoint: PathLike | None = None) -> Checkpoint:
    """Take every step of the first search, and beside it those of the others, which have no more.

    Returns the checkpoint, which the caller discards when its own work is done.
    """
    first, devices = searches[0], searches[0].settings.devices
    named = [step._replace(move=getattr(step.move, "__name__", step.move)) for step in first.steps]
    inputs = first.graph.edges, repr((named, first.settings.objective)), first.known, first.settings.vectors
    file = Checkpoint(checkpoint, devices, [search.seed for search in searches], *inputs)
    earlier, done = iter(file.leaves), []
    with progress("steps", shown=verbose and devices.is_first_host) as show:
        for place in range(len(first.steps)):
            going = [search for search in searches if place < len(search.steps)]
            devices.side_by_side(Search.take_step, going, [next(earlier, None) for _ in going])
            done += [search.history[-1] for search in going]
            file.keep(done)
            show(completed=place + 1, total=len(first.steps))
    return file


def features_of(
    graph: InteractionGraph,
    variable: str,
    labels: Mapping[str, np.ndarray],
    vectors: np.ndarray | None = None,
) -> Features:
    """Return the weighted edges of `variable`, against the clusters of the neighbours that have `labels`."""
    edges = [edge for edge in graph.edges_of(variable) if edge.weight and edge.table.nnz]
    tables = [e.table @ memberships(labels[e.columns]) if e.columns in labels else e.table for e in edges]
    # Only the weights' ratios matter to a move, and scores are in nats when they sum to 1.
    weights = np.array([edge.weight for edge in edges]) / sum(edge.weight for edge in edges)
    return with_vectors(Features.of(tables, weights), [edge.columns for edge in edges], vectors)


def as_generator(key: PRNGKeyArray) -> np.random.Generator:
    return np.random.default_rng(jax.device_get(jax.random.key_data(key)))


def _numbered(
    labels: np.ndarray, classes: np.ndarray, n_clusters: int, weights: np.ndarray | None
) -> np.ndarray:
    """Return the final numbers. Elements with no counts fill any empty cluster, and then join the largest."""
    absent, pinned = labels == ABSENT, classes != ABSENT
    sizes = np.bincount(labels[~absent], None if weights is None else weights[~absent], minlength=1)
    rank = -sizes
    rank[labels[pinned]] = classes[pinned] - 2 * len(labels) - 1
    numbers = np.argsort(np.argsort(rank, kind="stable"))
    result = numbers[np.where(absent, sizes.argmax(), labels)]
    empty = np.arange(count_clusters(labels), n_clusters)[: absent.sum()]
    result[np.flatnonzero(absent)[: len(empty)]] = empty
    return result


def _checked_classes(
    known: Mapping[str, ArrayLike], graph: InteractionGraph, steps: list[Step]
) -> dict[str, np.ndarray]:
    classes = {name: np.full(size, ABSENT) for name, size in graph.sizes.items()}
    for name, given in known.items():
        graph._check_variable(name)
        rows, numbers = labelled(given, graph.sizes[name], f"known_labels[{name!r}]", required=False)
        if not (n_classes := len(distinct := np.unique(numbers))):
            continue
        if numbers.ndim > 1 or distinct.tolist() != list(range(n_classes)):
            raise ValueError(f"The classes in known_labels[{name!r}] must run from 0 with no gap.")
        classes[name][rows], n_free = numbers, graph.sizes[name] - len(rows)
        counts = [step.n_clusters for step in steps if step.variable == name and step.n_clusters is not None]
        if not counts:
            raise ValueError(f"There are known classes for {name!r}, but the schedule does not cluster it.")
        if isinstance(counts[-1], str):
            continue
        if not n_classes <= counts[-1] <= n_classes + n_free:
            raise ValueError(
                f"n_clusters is {counts[-1]} for {name!r}, but {n_classes} classes are known "
                f"and {n_free} elements are free."
            )
    return classes
