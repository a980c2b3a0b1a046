"""What the driver asks of an inference method."""

from collections.abc import Callable
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cotopic.inference._density import Point, over_the_batch
from cotopic.inference._local import Documents
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._objectives import UPDATES
from cotopic.inference._plan import Plan
from cotopic.inference._program import Arrays, Program, Trace, run, shared_values, to_support
from cotopic.models import Batch

# Draws for a method's moments. A mean is then within about 0.09 deviations, and a deviation within 6%.
_DRAWS = 128

Values = dict[str, Any]


class Method(Protocol):
    """A way to fit a program: pure functions of one pytree of state, which `fit` compiles and runs.

    Write a frozen dataclass that inherits from this and has the field `program`, give it `init`, `step` and
    `sample`, and pass the class to `fit` as `method=`. The other members have defaults. Equal methods share
    compiled code.

    Attributes:
        program: The program to fit.
        whole: Whether a step needs all the documents as one batch.
        window: The fewest steps whose progress can be judged.
    """

    program: Program
    whole: bool = False
    window: int = NaturalGradient.window

    def init(self, key: Array, batch: Batch, proposal: Array | None, values: Values) -> Any:
        """Return the first state. `first_values` turns the proposed topics and `values` into a start."""

    def step(self, key: Array, state: Any, batch: Batch, settling: Array) -> tuple[Any, Array]:
        """Return the next state, and the batch's part of an objective that rises.

        `settling` is 0 until that objective has levelled off, and 1 in the last steps of the fit. A method
        should then decay its step size, so that the noise of single batches averages out.
        """

    def sample(self, key: Array, state: Any, batch: Batch) -> Values:
        """Return one draw of each global site and parameter. `batch` only gives the program its shapes."""

    @property
    def startable(self) -> Values:
        """The shape of each value that `init=` may give."""
        return NaturalGradient(self.program).startable

    def prepared(self, batch: Batch) -> Self:
        """Return the method for batches like this one. It is called once, before anything is compiled."""
        return self

    def plan(self) -> Plan:
        """Return the update that each site gets, for the posterior's `plan`."""
        return Plan.of_method(self.program, type(self).__name__)

    def kept(self, state: Any) -> Any:
        """Return as much of the last state as `sample` and `infer` need. The posterior saves it."""
        return state

    def moments(self, key: Array, state: Any, batch: Batch) -> tuple[Values, Arrays]:
        """Return the mean and the standard deviation of each global site, by default from draws."""

        def draw(key: Array) -> Values:
            return shared_values(run(self.program.model, batch, self.sample(key, state, batch)), self.program)

        return moments_of(draw, key, self.program.sites.params)

    def estimates(self, state: Any, batch: Batch) -> Values:
        """Return the global sites' present values, by which `fit` judges whether they still move."""
        return self.sample(jax.random.key(0), state, batch)

    def infer(
        self, state: Any, values: Values, batch: Batch, read: Callable[[Trace], Any]
    ) -> tuple[Any, Array]:
        """Solve new documents at the global `values`, by default as the conjugate steps do.

        Returns what `read` takes from the program's trace, with a first axis for the joint values of a
        document's discrete sites, and the probabilities of those values.
        """
        return NaturalGradient(self.program).infer(state, values, batch, read)

    def draw_documents(
        self, keys: Array, state: Any, values: Values, batch: Batch, read: Callable[[Trace], Arrays]
    ) -> Arrays:
        """Return `read` of a draw of the documents' sites, for each key."""
        return NaturalGradient(self.program).draw_documents(keys, state, values, batch, read)

    def prior_mixture(self, batch: Batch, values: Values) -> Any:
        """Return the program's weights and topics before it has seen a word, which place the first topics.

        The global sites have `values`, or else their priors' means.
        """
        return NaturalGradient(self.program).prior_mixture(batch, values)

    def first_values(self, key: Array, batch: Batch, proposal: Array | None, values: Values) -> Values:
        """Return the global sites' values where the conjugate steps would start."""
        steps = NaturalGradient(self.program)
        found = steps.estimates(steps.init(key, batch, proposal, values), batch)
        return {name: found[name] for name in self.program.sites.shared}

    def unconstrained(self, values: Values, batch: Batch) -> Values:
        """Return the position, in NumPyro's unconstrained space, at which the global sites have `values`."""
        trace = run(self.program.model, batch, values)
        return {name: to_support(trace[name]).inv(value) for name, value in values.items()}

    def constrained(self, position: Values, batch: Batch) -> Values:
        """Return the global sites' values at an unconstrained position."""
        trace = NaturalGradient(self.program).density.trace(Point(free=position), batch)
        return {name: trace[name]["value"] for name in position}

    def log_density(self, position: Values, batch: Batch) -> Array:
        """Return the batch's part of the log density of an unconstrained position, with its documents solved.

        It is differentiable, and its sum over an epoch counts the global sites' priors once.
        """
        density, shared = NaturalGradient(self.program).density, Point(free=position)
        documents = Documents(density, jax.lax.stop_gradient(shared), batch, UPDATES)
        terms = documents.averaged(lambda branch: density.of_documents(shared.joined(branch.point), batch))
        return over_the_batch(terms, batch) + batch.share * density.of_corpus(shared, batch)


def leaves_documents(method: Any) -> bool:
    """Return whether a method solves and draws new documents in the default way."""
    names = "infer", "draw_documents"
    return all(getattr(type(method), name, None) is getattr(Method, name) for name in names)


def moments_of(draw: Callable[[Array], Values], key: Array, points: tuple[str, ...]) -> tuple[Values, Arrays]:
    """Return the means of many draws, and the standard deviations of all but the sites `points`."""

    def add(sums: tuple[Values, Values], key: Array) -> tuple[tuple[Values, Values], None]:
        offsets = jax.tree.map(jnp.subtract, floats(key), origin)  # One at a time: topics are large.
        return jax.tree.map(jnp.add, sums, (offsets, jax.tree.map(jnp.square, offsets))), None

    def floats(key: Array) -> Values:
        return jax.tree.map(lambda value: jnp.asarray(value, float), draw(key))

    origin = floats(key)
    zeros = jax.tree.map(jnp.zeros_like, origin)
    (sums, squares), _ = jax.lax.scan(add, (zeros, zeros), jax.random.split(key, _DRAWS))
    variances = {n: (squares[n] - sums[n] ** 2 / _DRAWS) / (_DRAWS - 1) for n in sums if n not in points}
    means = jax.tree.map(lambda first, total: first + total / _DRAWS, origin, sums)
    return means, {name: jnp.sqrt(jnp.maximum(variance, 0)) for name, variance in variances.items()}
