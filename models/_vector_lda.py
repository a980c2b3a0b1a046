"""LDA that also observes a dense vector for each document."""

from collections.abc import Callable

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike
from jaxtyping import Array

from cotopic.models._batches import Batch
from cotopic.models._lda import lda
from cotopic.models._priors import at_mode
from cotopic.models._responses import observe


def vector_lda(
    batch: Batch,
    n_topics: int,
    n_dimensions: int,
    words: Callable[..., Array] = lda,
    **priors: ArrayLike,
) -> None:
    """LDA in which a document's vector is near its mixture of the topics' "centres".

    Only a vector's direction counts, and one of zeros is unknown. The "noise" is learned, so vectors that say
    nothing of the topics get no weight. An estimator supplies the column "vectors" from its corpus.
    `words` is the program of the words, such as `keyatm`, which takes `priors` and returns proportions.
    """
    proportions = words(batch, n_topics, **priors)
    centres = at_mode("centres", dist.Normal().expand([n_topics, n_dimensions]))
    noise = numpyro.param("noise", 1.0, constraint=dist.constraints.positive)
    if (vectors := batch.get("vectors")) is not None:
        with numpyro.plate("documents", batch.size):
            scaled = vectors / jnp.sqrt((vectors**2).mean(axis=1, keepdims=True))
            observe("vectors", dist.Normal(proportions @ centres, noise).to_event(1), scaled)
