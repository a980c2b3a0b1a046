"""The driver: run a schedule on a graph."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike

from cotopic.corpus import labelled
from cotopic.mdc._coarsening import Coarse
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._layout import ABSENT, COMMON, NO_SHAPE, build_layout
from cotopic.mdc._objective import count_clusters, memberships, objective
from cotopic.mdc._schedule import Step, checked_schedule, first_moves
from cotopic.mdc._step import Problem, compacted, run_step
from cotopic.runtime import Checkpoint, Devices, PathLike, jax_defaults, progress, saved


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
def fit(
    key: PRNGKeyArray,
    graph: InteractionGraph,
    schedule: Iterable[Step],
    *,
    known_labels: Mapping[str, ArrayLike] | None = None,
    parallel_tries: int | None = None,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
) -> Clustering:
    """Cluster the variables of `graph`, with its tables and weights as they are.

    An element with no counts takes no part, and ends in the largest cluster.

    Args:
        key: The source of every random choice.
        graph: The variables and their tables.
        schedule: The steps, written by hand or by a function of `cotopic.mdc.schedules`.
        known_labels: For some variables, each element's class from 0 up, or None or NaN. The members of
            class `c` stay in cluster `c`.
        parallel_tries: How many of a step's tries run together on each device, under `vmap`. By default all
            of them on an accelerator, and one on a CPU, where there is nothing to gain. Lower it to save
            memory.
        verbose: Whether to show a progress bar.
        checkpoint: A file that holds the finished steps. After a kill, the same call resumes.
        mesh: The devices that share each step's tries. If they span hosts, every host makes this same call.
    """
    steps, devices = checked_schedule(schedule, graph), Devices.of(mesh)
    classes = _checked_classes(known_labels or {}, graph, steps)
    if parallel_tries is None:
        parallel_tries = 1 if devices.are_cpus else max(step.tries for step in steps)
    elif parallel_tries < 1:
        raise ValueError(f"parallel_tries must be at least 1, got {parallel_tries!r}.")
    rng = as_generator(key)
    file = Checkpoint(checkpoint, devices, jax.random.key_data(key), graph.edges, repr(steps), classes)
    # For each finished step: its labels, and the generator's state after it.
    done = list(zip(file.leaves[0::2], file.leaves[1::2], strict=True))

    starts = first_moves(steps)
    labels = {name: first_labels(graph, name, starts.get(name), classes[name]) for name in graph.variables}
    levels: dict[str, dict[int, np.ndarray]] = {name: {} for name in graph.variables}
    wanted = dict(graph.sizes)
    for place, step in enumerate(_tracked(steps, verbose and devices.is_first_host)):
        name = step.variable
        moves = not graph.uninformed(name).all()
        if moves and (place == 0 or steps[place - 1].variable != name):
            problem = problem_of(rng, graph, name, labels, classes[name], devices, step.move == "restart")
            if step.coarse:
                most = max(
                    int(each.n_clusters or 0) for each in steps if each.coarse and each.variable == name
                )
                coarse = Coarse.of(rng, problem, most)
        if place < len(done):
            labels[name], rng.bit_generator.state = done[place][0], json.loads(done[place][1].tobytes())
        else:
            if step.move == "revert":
                earlier = [end[0] for end, past in zip(done, steps, strict=False) if past.variable == name]
                labels[name] = _best(graph, labels, name, earlier)
            elif moves and step.coarse:
                labels[name] = coarse.run(rng, labels[name], step, parallel_tries)
            elif moves:
                labels[name] = run_step(rng, problem, labels[name], step, parallel_tries)
            done.append((labels[name], np.frombuffer(json.dumps(rng.bit_generator.state).encode(), np.uint8)))
            file.keep(done)
        if step.n_clusters == "auto":
            steps[place] = step = step._replace(n_clusters=max(count_clusters(labels[name]), 1))
        if isinstance(step.n_clusters, int | np.integer):
            wanted[name] = int(step.n_clusters)
        level = _finished(labels[name], classes[name], wanted[name])
        levels[name][count_clusters(level)] = level

    file.discard()
    final = {
        name: _finished(labels[name], classes[name], wanted[name]) if name in starts else np.arange(size)
        for name, size in graph.sizes.items()
    }
    return Clustering(final, objective(graph, final), steps, levels)


def as_generator(key: PRNGKeyArray) -> np.random.Generator:
    return np.random.default_rng(jax.device_get(jax.random.key_data(key)))


def as_key(rng: np.random.Generator) -> PRNGKeyArray:
    """A new key. `jax.random.split` would be one more function to compile."""
    return jax.random.wrap_key_data(
        jax.device_put(rng.integers(2**32, size=2, dtype=np.uint32)), impl="threefry2x32"
    )


def _tracked(steps: list[Step], shown: bool) -> Iterator[Step]:
    with progress("steps", shown=shown) as show:
        for n_done, step in enumerate(steps, 1):
            yield step
            show(completed=n_done, total=len(steps))


def first_labels(
    graph: InteractionGraph, variable: str, first_move: str | None, classes: np.ndarray
) -> np.ndarray:
    free = 0 if first_move == "split" else len(classes) + np.arange(len(classes))
    return compacted(np.where(classes != ABSENT, classes, np.where(graph.uninformed(variable), ABSENT, free)))


def problem_of(
    rng: np.random.Generator,
    graph: InteractionGraph,
    variable: str,
    labels: Mapping[str, np.ndarray],
    classes: np.ndarray,
    devices: Devices,
    few_clusters: bool = True,
) -> Problem:
    """With `few_clusters`, padding the features is cheap, and small problems all take one shape."""
    edges = [edge for edge in graph.edges_of(variable) if edge.weight and edge.table.nnz]
    joints = [edge.table @ memberships(labels[edge.columns]) for edge in edges]
    largest = max(edge.weight for edge in edges)  # Only the weights' ratios matter to a move.
    joints, weights = [joint / joint.sum() for joint in joints], [edge.weight / largest for edge in edges]
    layout = build_layout(
        joints, weights, rng, wide=not devices.are_cpus, like=COMMON if few_clusters else NO_SHAPE
    )
    return Problem(edges, joints, weights, devices.put(layout), classes, devices)


def _best(
    graph: InteractionGraph, labels: dict[str, np.ndarray], variable: str, earlier: list[np.ndarray]
) -> np.ndarray:
    """Of the variable's `earlier` labels with its present count, those with the highest objective."""
    rivals = [each for each in earlier if count_clusters(each) == count_clusters(labels[variable])]
    return max(rivals, key=lambda each: objective(graph, labels | {variable: each}))


def _finished(labels: np.ndarray, classes: np.ndarray, n_clusters: int) -> np.ndarray:
    """Number the clusters. Elements with no counts fill any that is still empty, then join the largest."""
    absent, pinned = labels == ABSENT, classes != ABSENT
    sizes = np.bincount(labels[~absent], minlength=1)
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
