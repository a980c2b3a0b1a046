"""LDA that also observes a dense vector for each document."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike
from jaxtyping import Array

from cotopic.models._batches import Batch
from cotopic.models._lda import lda
from cotopic.models._priors import at_mode


def vector_lda(
    batch: Batch,
    n_topics: int,
    n_dimensions: int,
    n_parts: int = 16,
    words: Callable[..., Array] = lda,
    use_vectors: bool = True,
    **priors: ArrayLike,
) -> None:
    """LDA that also observes a dense vector for each document (after Blei and Jordan 2003).

    The vector is cut into `n_parts` parts, and each part takes a topic, as a word does.

    A part is normal about its topic's "centres", so a vector counts for up to `n_parts` words. The default
    makes it count as much as a short text. With `use_vectors=False`, only the words are fitted. An estimator
    passes that if the vectors say little about the words, unless you have set it with `functools.partial`.

    Only a vector's direction counts, and one of zeros is unknown. An estimator supplies the column "vectors"
    from its corpus. `words` is the program of the words, such as `keyatm`, which takes `priors` and returns
    the proportions.
    """
    proportions = words(batch, n_topics, **priors)
    if not use_vectors:
        return
    centres = at_mode("centres", dist.Normal().expand([n_topics, n_dimensions]))
    noise = numpyro.param("noise", 1.0, constraint=dist.constraints.greater_than(0.1))
    if (vectors := batch.get("vectors")) is None:
        return

    def in_parts(rows: Array) -> Array:
        return jnp.pad(rows, ((0, 0), (0, -n_dimensions % n_parts))).reshape(len(rows), n_parts, -1)

    sizes = jnp.sqrt((vectors**2).mean(axis=1))
    ours, theirs = in_parts(vectors / (sizes[:, None] + 1e-30)), in_parts(centres)
    logs = (jnp.einsum("dpi,tpi->dpt", ours, theirs) - (theirs**2).sum(-1).T / 2) / noise**2
    best = jax.lax.stop_gradient(logs.max(-1))
    mixed = jnp.log(jnp.einsum("dpt,dt->dp", jnp.exp(logs - best[..., None]), proportions) + 1e-30) + best
    common = n_dimensions * dist.Normal(0.0, noise).log_prob(1.0)  # of any vector of this length
    with numpyro.plate("documents", batch.size):
        numpyro.factor("vectors", jnp.where(sizes > 0, mixed.sum(1) + common, 0))
