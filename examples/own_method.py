"""A method of your own: Adam climbs to the posterior's mode.

`fit` supplies the batches, the first topics, the stopping rule, checkpoints and devices. `Method` supplies
the program's density. What is left is the algorithm. Run it with `python -m examples.own_method`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import optax

from cotopic import models
from cotopic.datasets import load_poliblog
from cotopic.inference import Method, Program, fit


@dataclass(frozen=True)
class Mode(Method):
    """Its state is a position in the unconstrained space, and Adam's moments."""

    program: Program
    rate: float = 0.2

    def init(self, key: jax.Array, batch: models.Batch, proposal: Any, values: Any) -> Any:
        position = self.unconstrained(self.first_values(key, batch, proposal, values), batch)
        return position, optax.scale_by_adam().init(position)

    def step(self, key: jax.Array, state: Any, batch: models.Batch, settling: jax.Array) -> Any:
        position, moments = state
        score, gradient = jax.value_and_grad(self.log_density)(position, batch)
        moves, moments = optax.scale_by_adam().update(gradient, moments)
        rate = self.rate / (1 + 9 * settling)
        return (jax.tree.map(lambda at, move: at + rate * move, position, moves), moments), score

    def sample(self, key: jax.Array, state: Any, batch: models.Batch) -> dict[str, Any]:
        """A mode has no spread, so every draw is the same."""
        return self.constrained(state[0], batch)


def main() -> None:
    posts = load_poliblog()
    posterior = fit(jax.random.key(0), partial(models.lda, n_topics=10), posts, method=Mode)
    print(posterior.plan)
    for topic in posterior.means["topic_words"]:
        print(*posts.vocabulary[topic.argsort()[::-1][:8]])


if __name__ == "__main__":
    main()
