"""Stochastic variational inference with natural gradients (Hoffman et al. 2013), for any program.

Dirichlet sites step toward their conjugate update. Every other shared site has a diagonal normal guide in
its unconstrained space, and is moved, with the program's parameters, by an optax optimiser.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from cotopic.inference._density import Density, Point, prior_of, stored
from cotopic.inference._local import noise_of
from cotopic.inference._objectives import Objective, entropy
from cotopic.inference._program import Arrays, is_local, named, restored, to_support
from cotopic.models import Batch
from cotopic.runtime import saved

_FIRST_RATE = 0.7  # of the natural gradient, for a full batch
_FEWEST_RENEWALS = 16  # of a rare word's counts in an epoch
_FIRST_ADAM_RATE = 0.1
_FIRST_SCALE = 0.01
_DRAWS = 256  # for the moments of a site that is not Dirichlet


@saved("State")
class State(NamedTuple):
    steps: Array
    settled: Array  # batches since the steps began to shrink
    counts: Arrays  # of the shared Dirichlet sites
    locations: Arrays  # of the other shared sites and the parameters
    log_scales: Arrays  # of the other shared sites
    optimizer: Arrays  # its leaves by name, so that the whole state is plain arrays


def decay(steps: Array) -> Array:
    return (1 + steps / 64) ** -0.5


def _moved(old: Array, expected: Array, rate: Array, share: Array) -> Array:
    """Counts, a step nearer to those that a batch expects for its `share` of the corpus.

    A word's counts remember about `1 / rate` batches. If those hold fewer of its tokens than there are
    topics, chance decides its topics, so a rare word takes smaller steps.
    """
    in_batch = share * old.mean(axis=tuple(range(1, old.ndim)), keepdims=True)
    rate = jnp.minimum(rate, jnp.maximum(in_batch, _FEWEST_RENEWALS * share))
    # A term that is not conjugate can ask for a negative count; one step may at most halve what is kept.
    return jnp.maximum((1 - rate) * old + (rate / share) * expected, (1 - rate) * old / 2)


@dataclass(frozen=True)
class NaturalGradient:
    density: Density
    objective: Objective
    optimizer: optax.GradientTransformation | None

    whole: ClassVar = False  # it takes minibatches
    window: ClassVar = 48  # the fewest steps whose progress can be judged

    def init(self, key: Array, batch: Batch) -> State:
        sites, trace = self.density.sites, self.density.program.trace(batch)
        counts = {
            name: jax.random.exponential(jax.random.fold_in(key, place), prior_of(trace[name]).shape)
            for place, name in enumerate(sites.dirichlet)
        }
        locations = {
            name: jnp.asarray(to_support(trace[name]).inv(trace[name]["value"]), jnp.float32)
            for name in sites.other + sites.params
        }
        log_scales = {name: jnp.full_like(locations[name], jnp.log(_FIRST_SCALE)) for name in sites.other}
        optimizer = named(self._optimizer.init((locations, log_scales)))
        return State(jnp.float32(0), jnp.float32(0), counts, locations, log_scales, optimizer)

    def resume(self, state: State) -> State:
        """Format 1 kept the optimiser's leaves in order, and only the optimiser knows their names."""
        if not isinstance(state.optimizer, list):
            return state
        names = named(jax.eval_shape(self._optimizer.init, (state.locations, state.log_scales)))
        return state._replace(optimizer=dict(zip(names, state.optimizer, strict=True)))

    def step(self, key: Array, state: State, batch: Batch, settling: Array) -> tuple[State, Array]:
        """The next state, and the batch's part of the objective at this one.

        While `settling`, the rate falls as 1/t. The counts then become the plain mean of the batches' counts,
        where before they favoured the last few batches and forgot the rare words of the others.
        """
        noise_key, ascent_key = jax.random.split(key)
        noise = noise_of(noise_key, state.log_scales)
        free = {name: location + noise.get(name, 0.0) for name, location in state.locations.items()}
        expected, gradient, score = self.objective._ascent(
            ascent_key, self.density, Point(state.counts, free, {}), batch
        )
        if self.density.guide.is_bound:
            score += batch.share * sum(entropy(log_scale).sum() for log_scale in state.log_scales.values())

        settled = settling * (state.settled + batch.fill)
        full_rate = _FIRST_RATE * decay(state.steps)
        damping = 1 / (1 + full_rate * settled)
        # A half-empty batch takes half a step, and a batch that is the whole corpus takes a full one.
        rate = jnp.maximum(batch.share, batch.fill * full_rate) * damping
        counts = {name: _moved(old, expected[name], rate, batch.share) for name, old in state.counts.items()}

        # The scales' gradient comes through the draw, plus 1 from the guide's entropy.
        ascent = gradient, {name: gradient[name] * noise[name] + batch.share for name in noise}
        normals = state.locations, state.log_scales
        layout = jax.eval_shape(self._optimizer.init, normals)
        moves, optimizer = self._optimizer.update(
            jax.tree.map(jnp.negative, ascent), restored(layout, state.optimizer), normals
        )
        locations, log_scales = jax.tree.map(lambda old, move: old + damping * move, normals, moves)
        steps = state.steps + jnp.maximum(batch.fill, batch.share)
        return State(steps, settled, counts, locations, log_scales, named(optimizer)), score

    def moments(self, key: Array, state: State, batch: Batch) -> tuple[Arrays, Arrays]:
        """The mean and the standard deviation of each shared site."""
        trace = self.density.trace(Point(state.counts, state.locations, {}), batch)
        means = {
            name: site["value"]
            for name, site in trace.items()
            if site["type"] in ("param", "deterministic") and not is_local(site)
        }
        deviations = {}
        for name, counts in state.counts.items():
            concentration = stored(trace[name], prior_of(trace[name]) + counts)
            total = concentration.sum(-1, keepdims=True)
            means[name] = mean = concentration / total
            deviations[name] = jnp.sqrt(mean * (1 - mean) / (total + 1))
        noises = jax.vmap(noise_of, (0, None))(jax.random.split(key, _DRAWS // 2), state.log_scales)
        for name, noise in noises.items():
            draws = to_support(trace[name])(state.locations[name] + jnp.concatenate([noise, -noise]))
            means[name], deviations[name] = draws.mean(0), draws.std(0)
        return means, deviations

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return self.optimizer or optax.adam(lambda steps: _FIRST_ADAM_RATE * decay(steps), b2=0.99)
