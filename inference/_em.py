"""Stochastic EM: the sampler's update of the point estimates, given all that it has drawn.

Each sweep takes one step of Adam on the augmented density. By Fisher's identity, the steps follow the
marginal likelihood. Their unit is 1 / sqrt(documents), which is the standard error of a parameter about which
each document gives one unit of information.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from numpyro.distributions import constraints
from numpyro.distributions.transforms import LowerCholeskyTransform

from cotopic.inference._adam import FIRST_RATE, with_network_rate
from cotopic.inference._augmented import Augmented, Position

# A step's length, in that unit. A document usually gives far less information, so the step is longer. Three
# times as long a step doubled the variance of a planted CTM with 15 tokens a document.
_RATE = 4.0
# The same for a relative change of a covariance. A document does give one unit about that, so a rate near 1
# is about as long as EM's exact step.
_RELATIVE_RATE = 1.5
# A variational prior can be off by a factor of two or three, however many documents there are. So a positive
# parameter's first step may change it by this share, and each later one by less: together, by a factor of e.
_FIRST_SHARE, _FADING = 0.2, 0.8
# A short memory, since a large corpus gets few sweeps.
_ADAM = optax.adam(1.0, b1=0.5, b2=0.9)
# NumPyro holds both of these as an unconstrained Cholesky factor.
_COVARIANCES = constraints.lower_cholesky, constraints.positive_definite
_CHOLESKY = LowerCholeskyTransform()


@dataclass(frozen=True)
class StochasticEM:
    """The update of the parameters `names`. A user's `optimizer` replaces Adam and its rates."""

    names: list[str]
    optimizer: optax.GradientTransformation | None

    def init(self, position: Position) -> Any:
        """Return the first state: the number of steps so far, and the optimiser's own."""
        return jnp.zeros(()), (self.optimizer or _ADAM).init({name: position[name] for name in self.names})

    def step(self, density: Augmented, position: Position, state: Any) -> tuple[Position, Any]:
        """Return the next position, and the optimiser's next state."""
        params, n_documents = {name: position[name] for name in self.names}, density.batch.present.sum()
        trace, (steps, state) = density.trace(position), state

        def constraint(name: str) -> Any:
            return trace[name]["kwargs"].get("constraint")

        relative = [name for name in self.names if constraint(name) in _COVARIANCES]

        def moved(moves: Position) -> Position:
            factors = {name: _multiplied(params[name], moves[name]) for name in relative}
            return position | optax.apply_updates(params, moves) | factors

        def loss(moves: Position) -> Array:
            return -density.total(density.terms(moved(moves), self.names)) / n_documents

        def scaled(name: str, move: Any) -> Any:
            rate = (_RELATIVE_RATE if name in relative else _RATE) / jnp.sqrt(n_documents)
            least = _FIRST_SHARE * _FADING**steps if constraint(name) is constraints.positive else 0
            return optax.tree.scale(jnp.maximum(jnp.minimum(rate, FIRST_RATE), least), move)

        gradient = jax.grad(loss)(optax.tree.zeros_like(params))
        moves, state = (self.optimizer or _ADAM).update(gradient, state, params)
        if self.optimizer is None:
            moves = with_network_rate({name: scaled(name, move) for name, move in moves.items()})
        return moved(moves), (steps + 1, state)


def _multiplied(factor: Array, move: Array) -> Array:
    """Return the product of two Cholesky factors. All three are unconstrained, and zeros are the identity.

    Steps that were added to a factor would be too long for the covariance's short axes, and inflate them, and
    far too short for its long ones.
    """
    return jnp.asarray(_CHOLESKY.inv(_CHOLESKY(factor) @ _CHOLESKY(move)))
