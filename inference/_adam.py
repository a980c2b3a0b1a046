"""The default optimiser of whatever has no conjugate update."""

from typing import Any

import jax
import optax
from jaxtyping import Array

# Adam moves an unconstrained value by about its rate, so this covers one unit in ten steps.
FIRST_RATE = 0.1
# The fraction of that rate for a network's weights, each of which moves every output.
_NETWORK_RATE = 0.05


def decay(steps: Array) -> Array:
    """Return the factor by which the step sizes have fallen after so many steps (Robbins and Monro)."""
    return (1 + steps / 64) ** -0.5


def decaying_adam() -> optax.GradientTransformation:
    """Return the optimiser of the variational steps, for a pair of locations and log scales."""
    adam = optax.adam(lambda steps: FIRST_RATE * decay(steps), b2=0.99)

    def update(*arguments: Any) -> Any:
        (locations, log_scales), moments = adam.update(*arguments)
        return (with_network_rate(locations), log_scales), moments

    return optax.GradientTransformation(adam.init, update)


def with_network_rate(moves: dict[str, Any]) -> dict[str, Any]:
    """Return an optimiser's moves, with those of a network's weights shortened."""
    return {
        name: move if isinstance(move, Array) else jax.tree.map(lambda x: _NETWORK_RATE * x, move)
        for name, move in moves.items()
    }
