"""The conjugate method: stochastic variational inference with natural gradients (Hoffman et al. 2013).

Conjugate sites step toward their updates. Every other global site has a normal guide in its unconstrained
space, and is moved, with the program's parameters, by an optax optimiser.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from numpyro.distributions.transforms import IndependentTransform

from cotopic.inference._adam import decay, decaying_adam
from cotopic.inference._conjugate import GUIDES, Conjugate, Guide, mean
from cotopic.inference._density import Density, Point
from cotopic.inference._document_chain import AVERAGED, DocumentChain, quickest_chain
from cotopic.inference._document_gibbs import GibbsChain
from cotopic.inference._documents_prior import documents_differ, documents_prior
from cotopic.inference._first_point import first_point
from cotopic.inference._local import Branch, Documents
from cotopic.inference._objectives import UPDATES, Joint, Objective
from cotopic.inference._plan import Plan
from cotopic.inference._program import (
    Arrays,
    Program,
    Trace,
    column,
    floats,
    mixture,
    named,
    restored,
    run,
    shared_values,
    to_support,
)
from cotopic.models import Batch
from cotopic.runtime import saved

# The natural gradient's first step size, for a full batch. It is near 1, so that the start is soon forgotten.
_FIRST_RATE = 0.7
# The step size stops falling once an epoch's steps sum to this, so that the counts remember a tenth of the
# corpus. On a small corpus it goes on to half of `_FIRST_RATE`.
_STEADY_EPOCH_RATE = 10
# Tokens of a word that its counts remember for each topic, so that chance moves a count by about a sixth.
# With 1, noise erases 100 planted topics that the start had found, where a document mixes 25 of them.
_TOKENS_PER_TOPIC = 32
# The least sum of an epoch's step sizes that this limit allows, so that rare words still learn.
_LEAST_EPOCH_RATE = 16
# Documents that the counts remember for each joint value of the discrete sites. With under 200, a mixture
# loses components.
_DOCUMENTS_PER_VALUE = 1000
# The normal guides start nearly as points, so that their noise does not disturb the starting topics.
_FIRST_SCALE = 0.01
# Antithetic draws for the moments of a site whose entries constrain each other, where quadrature does not
# apply. A deviation is then within about 6%.
_DRAWS = 256
# Updates of a document whose sites are the result. It is paid only once, so it is four times a step's.
FINAL_UPDATES = 32


@saved("State")
class State(NamedTuple):
    """The variational parameters of the global sites, and the optimiser's state."""

    steps: Array
    settled: Array  # batches since the final step-size decay began
    counts: Arrays  # of the global conjugate sites
    locations: dict[str, Any]  # of the other global sites and the parameters
    log_scales: Arrays  # of the other global sites
    optimizer: Arrays  # its leaves by name, so that the whole state is plain arrays
    rates: Arrays = {}  # of the Gamma sites
    factors: Arrays = {}  # in files of format 2, each small site's rows of a factor of their joint covariance


def _moved(old: Array, expected: Array, rate: Array, share: Array, counts: Array) -> Array:
    """Return the counts after a step toward those that a batch expects for its `share` of the corpus.

    A word's `counts` remember about `1 / rate` batches. If those hold few of its tokens for each topic,
    chance decides its topics. So it takes smaller steps if it is rare, or if a batch is a small share.
    """
    in_batch = share * counts.mean(axis=tuple(range(1, old.ndim)), keepdims=True)
    rate = jnp.minimum(rate, jnp.maximum(in_batch / _TOKENS_PER_TOPIC, _LEAST_EPOCH_RATE * share))
    # Prediction weighting can ask for a negative count; one step may at most halve what is kept.
    return jnp.maximum((1 - rate) * old + (rate / share) * expected, (1 - rate) * old / 2)


@dataclass(frozen=True)
class NaturalGradient:
    """The conjugate steps as a method. Passed to `fit`, they run alone, with no sampling at the end.

    With `reports_plug_in`, a document's result is the guide's plug-in value, and not the mean. With
    `samples_documents`, it is the mean of the document's chain, which keeps one sweep in `thinning`.

    The `deferred` sites move only in the last steps. `fit` names those that it leaves to the sampler.
    """

    program: Program
    guide: Guide = GUIDES["collapsed"]
    objective: Objective = Joint()  # noqa: RUF009
    optimizer: optax.GradientTransformation | None = None
    reports_plug_in: bool = False
    deferred: tuple[str, ...] = ()
    samples_documents: bool = False
    thinning: int = 1

    whole: ClassVar = False  # it takes minibatches
    window: ClassVar = 48  # the fewest steps whose mean objective shows progress above the batches' noise

    @property
    def density(self) -> Density:
        return Density(self.program, self.guide)

    @property
    def startable(self) -> dict[str, Any]:
        return {name: self.program.layouts[name] for name in self.program.sites.shared}

    def prepared(self, batch: Batch) -> Self:
        self.objective._check(self.program)
        return self

    def plan(self) -> Plan:
        return Plan.of_conjugate_steps(self.program)

    def kept(self, state: State) -> State:
        return state

    def prior_mixture(self, batch: Batch, values: dict[str, Any]) -> Any:
        """Return the weights and the topics before any word is seen, given a document's other columns."""
        program, names, trace = self.program, self.program.sites, run(self.program.model, batch, values)
        local = names.local_conjugate + names.local_other + names.discrete
        informed = frozenset(local).union(*(program.reaches[name] for name in local))
        others = [name for name in batch.columns if name not in program.words.values()]
        if not names.discrete and not any(program.reaches[column(name)] & informed for name in others):
            return mixture(program, trace, batch)
        typical = {name: trace[name]["value"] for name in names.shared}
        density = Density(program, self.guide, without=tuple(program.words))
        documents = Documents(density, self.at(typical, batch), batch, UPDATES)

        def of_branch(branch: Branch) -> Any:
            return mixture(program, self.density.trace(self.reported(documents, branch), batch), batch)

        found = documents.each(of_branch)
        return found and ((documents.weights[..., None] * found[0]).sum(0), found[1].mean(0))

    def init(self, key: Array, batch: Batch, proposal: Array | None, values: dict[str, Any]) -> State:
        """Return the first state: at `values` or else at the priors, and then fitted to the proposal."""
        point, sites = first_point(key, self.density, batch, proposal, values), self.program.sites
        log_scales = {name: jnp.full_like(point.free[name], jnp.log(_FIRST_SCALE)) for name in sites.other}
        optimizer = named(self._optimizer.init((point.free, log_scales)))
        zero = jnp.zeros(())
        return State(zero, zero, point.counts, point.free, log_scales, optimizer, point.rates)

    def resume(self, state: State, means: dict[str, Any], batch: Batch) -> State:
        """Return a saved state, ready for more documents."""
        trace, free = run(self.program.model, batch, means), dict(state.locations)
        for name in self.program.sites.other + self.program.sites.params:
            free[name] = floats(to_support(trace[name]).inv(trace[name]["value"]))
        optimizer = state.optimizer
        # Format 1 kept these in order, and only the optimiser knows their names.
        if isinstance(optimizer, list):
            names = named(self._optimizer.init((free, state.log_scales)))
            optimizer = dict(zip(names, optimizer, strict=True))
        return floats(state._replace(locations=free, optimizer=optimizer, factors={}))

    def step(self, key: Array, state: State, batch: Batch, settling: Array) -> tuple[State, Array]:
        """Return the next state, and the batch's part of the objective at this one.

        `settling` marks the final step-size decay, in which the rate falls as 1/t. The counts then become the
        plain mean of the batches' counts. Before it, they favour the last few batches and forget the rare
        words of the others.
        """
        noise_key, ascent_key = jax.random.split(key)
        noise = _noise(noise_key, state.log_scales)
        drawn = state.locations | {name: state.locations[name] + noise[name] for name in noise}
        point = self.centre(state._replace(locations=drawn), batch)
        expected, rates, gradient, score, documents = self.objective._ascent(
            ascent_key, self.density, point, batch
        )
        if self.guide.is_bound:
            score += batch.share * sum(
                (x + jnp.log(2 * jnp.pi * jnp.e) / 2).sum() for x in state.log_scales.values()
            )

        settled = settling * (state.settled + batch.fill)
        # A falling rate lowers the noise, and so raises the objective long after the topics have been found.
        steady = jnp.minimum(_FIRST_RATE / 2, _STEADY_EPOCH_RATE * batch.share / batch.fill)
        full_rate = jnp.maximum(_FIRST_RATE * decay(state.steps), steady)
        damping = 1 / (1 + full_rate * settled)
        # A half-empty batch takes half a step, and a batch that is the whole corpus takes a full one.
        rate = jnp.maximum(batch.share, batch.fill * full_rate) * damping
        if self.program.sites.discrete:
            # A value that a few batches happen to miss would forget its words, and never win a document
            # again. So the counts remember many documents for each value, or else half of the corpus.
            most = batch.present.sum() / (_DOCUMENTS_PER_VALUE * self.program.branches)
            rate = jnp.minimum(rate, jnp.maximum(2 * batch.share, most))
        is_free = self._are_free(state, documents, settling > 0)
        counts, rates = (
            {n: _moved(old[n], new[n], is_free[n] * rate, batch.share, state.counts[n]) for n in old}
            for old, new in ((state.counts, expected), (state.rates, rates))
        )

        # The scales' gradient comes through the draw, plus 1 from the guide's entropy.
        ascent = gradient, {name: gradient[name] * noise[name] + batch.share for name in noise}
        normals = state.locations, state.log_scales
        last = restored(jax.eval_shape(self._optimizer.init, normals), state.optimizer)
        descent = tuple({n: optax.tree.scale(-1.0 * is_free[n], part[n]) for n in part} for part in ascent)
        moves, optimizer = self._optimizer.update(descent, last, normals)
        locations, log_scales = jax.tree.map(lambda old, move: old + damping * move, normals, moves)
        steps = state.steps + jnp.maximum(batch.fill, batch.share)
        return State(steps, settled, counts, locations, log_scales, named(optimizer), rates), score

    def centre(self, state: State, batch: Batch, choose: Any = None) -> Point:
        """Return the point at the guide's centre, with the plug-in values or those of `choose`."""
        point = Point(counts=state.counts, rates=state.rates, free=state.locations)
        return point._replace(
            values=self.density.plug_in_values(point, batch, self.program.sites.conjugate, choose)
        )

    def estimates(self, state: State, batch: Batch) -> dict[str, Any]:
        """Return each global site, parameter and deterministic site, at the centre of the guide."""
        trace = self.density.trace(self.centre(state, batch, lambda name, site: mean(site)), batch)
        return shared_values(trace, self.program)

    def moments(self, key: Array, state: State, batch: Batch) -> tuple[dict[str, Any], Arrays]:
        """Return the mean and the standard deviation of each global site."""
        means, deviations = self.estimates(state, batch), {}
        trace = run(self.program.model, batch, means)
        for name, counts in state.counts.items():
            deviations[name] = jnp.sqrt(Conjugate.of(trace[name], counts, state.rates.get(name)).variance)
        for name, log_scale in state.log_scales.items():
            transform = base = to_support(trace[name])
            while isinstance(base, IndependentTransform):
                base = base.base_transform
            if base.domain.event_dim:
                noise = partial(_noise, log_scales=state.log_scales)
                noises = jax.vmap(noise)(jax.random.split(key, _DRAWS // 2))[name]
                noises, weights = jnp.concatenate([noises, -noises]), np.full(_DRAWS, 1 / _DRAWS)
            else:
                # Each entry is transformed by itself, so Gauss-Hermite quadrature serves.
                nodes, weights = np.polynomial.hermite_e.hermegauss(7)
                noises = jnp.asarray(nodes, float).reshape(-1, *[1] * log_scale.ndim) * jnp.exp(log_scale)
            draws = transform(state.locations[name] + noises)
            shares = jnp.asarray(weights / weights.sum(), float)
            means[name] = jnp.average(draws, 0, shares)
            deviations[name] = jnp.sqrt(jnp.average((draws - means[name]) ** 2, 0, shares))
        return means, deviations

    def sample(self, key: Array, state: State, batch: Batch) -> dict[str, Any]:
        """Return one draw of the global sites from the guide."""
        noise_key, conjugate_key = jax.random.split(key)
        noise, names = _noise(noise_key, state.log_scales, state.factors), self.program.sites.conjugate
        drawn = {
            name: x if name in noise else restored(self.startable[name], x)
            for name, x in state.locations.items()
        }
        drawn |= {name: drawn[name] + noise[name] for name in noise}
        point = self.centre(
            state._replace(locations=drawn),
            batch,
            lambda name, site: site.draw(jax.random.fold_in(conjugate_key, names.index(name))),
        )
        trace = self.density.trace(point, batch)
        return shared_values(trace, self.program)

    def at(self, values: dict[str, Any], batch: Batch) -> Point:
        """Return the point at which the global sites are fixed at these values."""
        sites, trace = self.program.sites, run(self.program.model, batch, values)
        internal = {name: self.density.form(name).internal(values[name]) for name in sites.conjugate}
        return Point(
            internal,
            free={name: to_support(trace[name]).inv(values[name]) for name in sites.other + sites.params},
        )

    def infer(
        self, state: Any, values: dict[str, Any], batch: Batch, read: Callable[[Trace], Any]
    ) -> tuple[Any, Array]:
        """Return `read` of the trace at the documents' solutions in each branch, and the branch weights."""
        documents = self.solved(values, batch)
        if self.samples_documents:
            # A lone Dirichlet is read at its mean, as it is under the guide.
            chain = quickest_chain(documents, values, self.thinning)
            rows = chain.means(jax.random.key(0), read, AVERAGED, is_linear=isinstance(chain, GibbsChain))
        else:
            rows = documents.each(
                lambda branch: read(self.density.trace(self.reported(documents, branch), batch))
            )
        return rows, documents.weights

    def draw_documents(
        self, keys: Array, state: Any, values: dict[str, Any], batch: Batch, read: Callable[[Trace], Arrays]
    ) -> Arrays:
        """Return `read` of a draw of the local sites for each key."""
        return DocumentChain(self.solved(values, batch), values, self.thinning).draws(keys, read)

    def solved(self, values: dict[str, Any], batch: Batch, without: tuple[str, ...] = ()) -> Documents:
        """Return the documents' variational solutions at `values`, ignoring the observed sites `without`."""
        return Documents(replace(self.density, without=without), self.at(values, batch), batch, FINAL_UPDATES)

    def reported(self, documents: Documents, branch: Branch) -> Point:
        """Return the point that is given to users: the local conjugate sites at their means, by default."""
        point, names = documents.shared.joined(branch.point), self.program.sites.local_conjugate
        if not self.reports_plug_in:
            point = point.moved(
                values=self.density.plug_in_values(
                    point, documents.batch, names, lambda name, site: site.mean
                )
            )
        return point

    def _are_free(self, state: State, documents: Documents, is_settling: Array) -> Arrays:
        """Return whether each global site may move in this step.

        The documents' prior stays still for the first window, while the topics are still rough. Without that
        wait, the steps take pachinko allocation to a wrong mode in 27 of 60 fits. With it, they do so in 7.
        """
        is_free = dict.fromkeys(self.program.sites.shared, jnp.array(True))
        if prior := documents_prior(self.program):
            is_ready = (state.steps >= self.window) & documents_differ(documents)
            is_free |= dict.fromkeys(prior, is_settling | is_ready)
        return is_free | dict.fromkeys(self.deferred, is_settling)

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return self.optimizer or decaying_adam()


def _noise(key: Array, log_scales: Arrays, factors: Mapping[str, Array] = {}) -> Arrays:
    """Return a draw from the normal guides, less their locations."""
    noise = {
        name: jnp.exp(log_scale) * jax.random.normal(jax.random.fold_in(key, place + 1), log_scale.shape)
        for place, (name, log_scale) in enumerate(sorted(log_scales.items()))
    }
    for name, rows in factors.items():
        standard = jax.random.normal(jax.random.fold_in(key, 0), rows.shape[1:])
        noise[name] = (rows * standard).sum(1).reshape(noise[name].shape)
    return noise
