"""MDC as pure functions of a key and arrays, for those who write their own loop."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from cotopic.mdc._anneal import anneal
from cotopic.mdc._correct import RIVALS, correct
from cotopic.mdc._fit import as_generator, problem_of
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._layout import ABSENT, Layout, cluster_table
from cotopic.mdc._objective import information
from cotopic.mdc._split import split
from cotopic.runtime import Devices, jax_defaults


@jax_defaults()
def arrays(
    key: PRNGKeyArray, graph: InteractionGraph, variable: str, labels: Mapping[str, np.ndarray] | None = None
) -> Layout:
    """The edges of `variable` as a pytree for `step`, made on the host. The key orders its elements.

    Its neighbours are in the clusters that `labels` gives, or else unclustered.
    """
    if graph.uninformed(variable).all():
        raise ValueError(f"{variable!r} has no counts on any edge that has weight.")
    others = {name: np.arange(size) for name, size in graph.sizes.items()} | dict(labels or {})
    problem = problem_of(as_generator(key), graph, variable, others, np.zeros(0), Devices())
    largest = np.float32(max(edge.weight for edge in problem.edges))
    return problem.layout._replace(
        weights=largest * problem.layout.weights, mass=largest * problem.layout.mass
    )


@jax.jit(static_argnames=("n_clusters", "doubt"))
def step(
    key: PRNGKeyArray,
    arrays: Layout,
    labels: Int[Array, " elements"],
    n_clusters: int,
    *,
    passes: int = 10,
    doubt: float = 0.0,
) -> tuple[Int[Array, " elements"], Float[Array, ""]]:
    """Split clusters at random until there are `n_clusters`, then correct them. It is jitted, and vmaps.

    `labels` run from zero with no gap, and stay below `n_clusters`; all zeros is a fresh start. `passes` and
    `doubt` are those of a `Step`. Returns the new labels, and the objective on the variable's own edges.
    """
    with jax.enable_x64(False):
        size, capacity = len(labels), max(n_clusters, RIVALS)
        found = jnp.pad(labels.astype(jnp.int32), (0, len(arrays.mass) - size), constant_values=ABSENT)
        pinned = jnp.zeros(len(found), bool)
        found = split(jax.random.permutation(key, len(found)), found, pinned, n_clusters)
        table, passes = cluster_table(arrays, found, capacity), jnp.int32(passes)
        if doubt:
            found = anneal(arrays, found, table, pinned, passes, doubt)
            table = cluster_table(arrays, found, capacity)
        else:
            found, table = correct(arrays, found, table, pinned, passes)
        return found[:size], information(arrays.weights, table)
