"""How likely each word is to be a document's next token, under the program's own likelihood."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from cotopic.inference._program import Program, Trace, states, unwrapped
from cotopic.models import Runs


def next_token(program: Program, trace: Trace, cells: Runs) -> Float[Array, "runs run"]:
    """Return, for each cell, the probability that one more token of its document is its word."""
    for name, column in program.words.items():
        if column != "counts" and len(program.words) > 1:
            continue
        distribution, seen = unwrapped(trace[name]["fn"]), trace[name]["value"]
        if states(distribution, "probabilities"):
            return distribution.probabilities(cells)
        is_dense = not isinstance(seen, Runs) and jnp.shape(seen) == cells.shape
        if is_dense and (logs := _log_weights(distribution, seen)) is not None:
            probabilities = jax.nn.softmax(jnp.broadcast_to(logs, cells.shape))
            return probabilities[cells.documents[:, None], cells.words]
    raise NotImplementedError(
        f"The sites {list(program.words)} do not say how likely one more word is. A distribution with its "
        "own `log_prob` needs its own `probabilities(cells)`."
    )


def _log_weights(distribution: Any, seen: Float[Array, "docs words"]) -> Array | None:
    """Return log((x[w] + 1) p(x + one token of w)) for the counts x, up to a constant for each document."""
    density = type(distribution).log_prob
    if density in (dist.MultinomialProbs.log_prob, dist.MultinomialLogits.log_prob):
        return jnp.log(distribution.probs)
    if density is dist.DirichletMultinomial.log_prob:
        return jnp.log(distribution.concentration + seen)
    if distribution.support is dist.constraints.nonnegative_integer:  # Each word's count is independent.
        with numpyro.validation_enabled(False):
            return jnp.log1p(seen) + distribution.log_prob(seen + 1) - distribution.log_prob(seen)
    return None
