"""MDC as pure functions of a key and arrays, for those who write their own loop."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from cotopic.mdc._anneal import Cooling, anneal, capacity_for
from cotopic.mdc._correct import RIVALS, correct
from cotopic.mdc._features import ABSENT
from cotopic.mdc._fit import MUTUAL_INFORMATION, as_generator, features_of
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._layout import COMMON, Layout, build_layout, cluster_table
from cotopic.mdc._objective import Objective, information
from cotopic.runtime import Devices, jax_defaults


@jax_defaults()
def arrays(
    key: PRNGKeyArray, graph: InteractionGraph, variable: str, labels: Mapping[str, np.ndarray] | None = None
) -> Layout:
    """Return the edges of `variable` as a pytree for `step`, made on the host. The key orders its elements.

    Its neighbours are in the clusters that `labels` gives, or else unclustered.
    """
    if graph.uninformed(variable).all():
        raise ValueError(f"{variable!r} has no counts on any edge that has weight.")
    features = features_of(graph, variable, labels or {})
    layout = build_layout(as_generator(key), features, wide=not Devices().are_cpus, like=COMMON)
    total = np.float32(sum(edge.weight for edge in graph.edges_of(variable) if edge.table.nnz))
    return jax.device_put(layout._replace(weights=total * layout.weights))


@jax.jit(static_argnames=("n_clusters", "doubt", "objective"))
def step(
    key: PRNGKeyArray,
    arrays: Layout,
    labels: Int[Array, " elements"],
    n_clusters: int,
    *,
    passes: int = 10,
    doubt: float = 0.0,
    objective: Objective = MUTUAL_INFORMATION,
) -> tuple[Int[Array, " elements"], Float[Array, ""]]:
    """Return new labels, and their mutual information on the variable's own edges. It is jitted, and vmaps.

    The largest clusters are halved at random until there are `n_clusters`, and the elements are reassigned.
    `labels` run from zero with no gap, and stay below `n_clusters`; all zeros is a fresh start. `passes` and
    `doubt` are those of a `Step`.
    """
    with jax.enable_x64(False):
        size, order = len(labels), jax.random.permutation(key, len(labels))

        def halve(twin: Array, shuffled: Array) -> Array:
            sizes = jnp.bincount(shuffled, length=n_clusters)
            members = shuffled == sizes.argmax()
            return jnp.where(members & (2 * members.cumsum() <= sizes.max()), twin, shuffled)

        found = labels.astype(jnp.int32)
        found = found.at[order].set(jax.lax.fori_loop(found.max() + 1, n_clusters, halve, found[order]))
        found = jnp.pad(found, (0, len(arrays.mass) - size), constant_values=ABSENT)
        pinned = jnp.zeros(len(found), bool)
        if doubt or objective != MUTUAL_INFORMATION:
            cooling = Cooling(jnp.int32(passes), jnp.float32(doubt), jnp.float32(0))
            found, _ = anneal(arrays, found, pinned, cooling, capacity_for(n_clusters), objective)
        else:
            found, _ = correct(arrays, found, pinned, passes, max(n_clusters, RIVALS))
        return found[:size], information(arrays.weights, cluster_table(arrays, found, n_clusters))
