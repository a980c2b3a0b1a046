"""NumPyro's own SVI with any autoguide, behind the interface of the natural-gradient method.

An autoguide keeps parameters for each document, so the whole corpus is one batch and an epoch is one step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import optax
from jaxtyping import Array
from numpyro import handlers
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.svi import SVIState

from cotopic.inference._program import Arrays, Model, Program, is_local
from cotopic.models import Batch

_DRAWS = 128  # for the moments


class State(NamedTuple):
    settled: Array  # steps since they began to shrink
    optimizer: list[Array]  # the leaves of NumPyro's optimiser state, which holds the parameters too


@dataclass(frozen=True)
class Automatic:
    program: Program
    guide: Program  # from a model to its guide, as an autoguide's class is
    optimizer: optax.GradientTransformation | None

    whole: ClassVar = True
    window: ClassVar = 200

    def init(self, key: Array, batch: Batch) -> State:
        _, start = self._svi(key, batch)
        return State(jnp.float32(0), jax.tree.leaves(start.optim_state))

    def step(self, key: Array, state: State, batch: Batch, settling: Array) -> tuple[State, Array]:
        """The next state, and an estimate of the evidence lower bound at this one."""
        settled = settling * (state.settled + 1)
        svi, start = self._svi(key, batch, state, damping=1 / (1 + 0.1 * settled))
        with numpyro.validation_enabled(False):
            end, loss = svi.update(start, batch)
        return State(settled, jax.tree.leaves(end.optim_state)), -loss

    def moments(self, key: Array, state: State, batch: Batch) -> tuple[Arrays, Arrays]:
        """The mean and the standard deviation of each shared site."""
        svi, end = self._svi(key, batch, state)
        params = svi.get_params(end)

        def draw(key: Array) -> Arrays:
            guide = handlers.substitute(handlers.seed(svi.guide, key), data=params)
            drawn = {name: site["value"] for name, site in handlers.trace(guide).get_trace(batch).items()}
            trace = self.program.trace(batch, params | drawn)
            unknown = (
                site for site in trace.values() if site["type"] != "plate" and not site.get("is_observed")
            )
            return {site["name"]: site["value"] for site in unknown if not is_local(site)}

        def add(sums: tuple[Arrays, Arrays], index: Array) -> tuple[tuple[Arrays, Arrays], None]:
            (old, squares), values = sums, draw(jax.random.fold_in(key, index))  # Welford's recurrence
            means = jax.tree.map(lambda mean, x: mean + (x - mean) / (index + 1), old, values)
            return (
                means,
                jax.tree.map(lambda s, x, a, b: s + (x - a) * (x - b), squares, values, old, means),
            ), None

        zeros = jax.tree.map(lambda x: jnp.zeros(x.shape), jax.eval_shape(draw, key))
        (means, squares), _ = jax.lax.scan(add, (zeros, zeros), jnp.arange(_DRAWS))
        return means, jax.tree.map(lambda s: jnp.sqrt(jnp.maximum(s, 0) / (_DRAWS - 1)), squares)

    def _svi(
        self, key: Array, batch: Batch, state: State | None = None, damping: Any = 1.0
    ) -> tuple[SVI, SVIState]:
        # A guide remembers the arrays that it was set up with, so each trace makes its own. Where `state`
        # replaces the starting values, the compiler drops their computation.
        make_guide: Callable[[Any], Model] = self.guide.model
        optimizer = optax.chain(self.optimizer or optax.adam(0.05, b2=0.99), optax.scale(damping))
        svi = SVI(self.program.model, make_guide(self.program.model), optimizer, Trace_ELBO())
        with numpyro.validation_enabled(False):
            start = svi.init(key, batch)
        if state is None:
            return svi, start
        return svi, start._replace(
            optim_state=jax.tree.unflatten(jax.tree.structure(start.optim_state), state.optimizer)
        )
