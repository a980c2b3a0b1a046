"""What a program reads beside the counts."""

from typing import Annotated

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from cotopic.models._batches import Batch, Runs

# The annotation of a program's numeric argument that compiled code takes as an input, so that a new value
# compiles nothing. The program gets it as a traced array, and cannot branch on it.
Data = Annotated[ArrayLike, "data"]


def table(batch: Batch, name: str, width: int) -> Runs | Float[Array, "docs width"]:
    """Return a dense or sparse column of `width` numbers for each document, or zeros if it is absent."""
    if (column := batch.get(name)) is None:
        return jnp.zeros((batch.size, width))
    if column.shape[1:] != (width,):
        found = f"{column.shape[1:]} for each" if column.ndim > 1 else "one axis"
        raise ValueError(
            f"The column {name!r} must be a table with a row of {width} for each document; got {found}."
        )
    return column
