"""NumPyro's own SVI on minibatches, with any guide: a function, an autoguide or an encoder network.

A parameter of the guide that has a row for each document is solved inside the step, as the conjugate method
solves its documents, and is not kept. The others are trained, and answer for new documents.
"""

from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import optax
from jaxtyping import Array
from numpyro import handlers
from numpyro.infer import ELBO, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoGuide
from numpyro.infer.svi import SVIState

from cotopic.inference import _start
from cotopic.inference._method import Method, moments_of
from cotopic.inference._program import (
    Arrays,
    Model,
    Program,
    Site,
    Trace,
    is_local,
    mixture,
    named,
    restored,
    run,
    shared_values,
    typical,
)
from cotopic.inference._tracing import Traced, labelled
from cotopic.models import Batch, Runs
from cotopic.runtime import saved

# Adam's rates. A network's is lower, because each of its weights moves every output.
_RATE, _NETWORK_RATE = 0.05, 0.005
# Adam's first and last rates for a document's own parameters. They start afresh at each visit, so the first
# steps must cover several units, and the last must average out the gradient's noise.
_DOCUMENT_RATES = 0.4, 0.01
# Steps on those parameters in training, and ten times as many when they are the result.
_DOCUMENT_STEPS, _FINAL_DOCUMENT_STEPS = 40, 400


@saved("GuideState")
class State(NamedTuple):
    """The state of a `Guided` fit. Each pytree is a dict of its leaves by name, so that it can be saved."""

    settled: Array  # steps since the final step-size decay began
    params: Arrays  # unconstrained
    optimizer: Arrays
    mutable: Arrays


@dataclass(frozen=True)
class Guided(Method):
    """NumPyro's `SVI` as a method.

    `guide` is a function of a batch, or makes one from the model, as an autoguide's class does.
    `fit` makes this method of its `guide=`; as `method=`, bind `guide` with `functools.partial`.

    Attributes:
        local: The guide's parameters that have a row for each document.
        slow: Those that are a network's weights.
        whole: Whether one parameter holds both documents and global sites, so that a batch must be the
            corpus.
    """

    program: Program
    guide: Any = field(compare=False)
    loss: ELBO | None = None
    optimizer: optax.GradientTransformation | None = None
    fingerprint: str = ""
    local: tuple[str, ...] = ()
    slow: tuple[str, ...] = ()
    whole: bool = False
    layouts: dict[str, Any] = field(default_factory=dict, compare=False)

    window = 200  # Noisy gradient steps show progress more slowly than natural-gradient ones.

    def prepared(self, batch: Batch) -> Self:
        """Return the method with its parameters classified, by tracing the guide at two sizes of batch.

        A parameter whose shape changes with the batch belongs to the documents.
        """
        program, sites = self.program, self.program.sites
        latent = sites.conjugate + sites.other + sites.local_conjugate + sites.local_other + sites.discrete

        def draws(batch: Batch, params: Any) -> Any:
            trace = _trace(handlers.substitute(self._pair()[1], params), 0, batch)
            _check_guide(trace, latent, sites.discrete, self.loss)
            samples = {name: site for name, site in trace.items() if site["type"] == "sample"}
            drawn = {name: (s["value"], s["fn"].log_prob(s["value"])) for name, s in samples.items()}
            return _of_type(trace, "param") | _of_type(trace, "mutable"), drawn

        first = Traced(draws, batch, {})
        layouts, other = first.outputs[0], Traced(draws, _larger(batch), {}).outputs[0]
        sized = [name for name in layouts if layouts[name] != other[name]]
        sources = Traced(draws, batch, layouts).sources(jax.tree.map(lambda _: "", batch), labelled(layouts))[
            1
        ]
        of_shared = frozenset().union(*(sources[name][0] for name in sites.conjugate + sites.other))
        of_latent = frozenset().union(*(both[0] for name, both in sources.items() if name in latent))
        of_documents, whole = of_latent - of_shared, not of_shared.isdisjoint(sized)
        layouts = {name: program.layouts[name] for name in sites.params} | layouts
        local = () if whole else tuple(sized)
        slow = [
            name
            for name, layout in layouts.items()
            if not hasattr(layout, "shape") or name in of_documents - {*sized}
        ]
        return replace(
            self, fingerprint=first.fingerprint, local=local, slow=tuple(slow), whole=whole, layouts=layouts
        )

    @property
    def startable(self) -> dict[str, Any]:
        return {name: layout for name, layout in self.layouts.items() if name not in self.local}

    def prior_mixture(self, batch: Batch, values: dict[str, Any]) -> Any:
        return mixture(self.program, run(self.program.model, batch, values), batch)

    @numpyro.validation_enabled(False)
    def init(self, key: Array, batch: Batch, proposal: Array | None, values: dict[str, Any]) -> State:
        model, guide = self._pair()
        svi = self._svi(model, _fixed(guide, self._first(key, guide, batch)))
        start = svi.init(key, batch, init_params=values or None)
        params = svi.optim.get_params(start.optim_state)
        if proposal is not None:
            params = self._fitted_to_proposal(proposal, svi, start, batch, values)
        return State(
            jnp.zeros(()), named(params), named(self._optimizer.init(params)), named(start.mutable_state)
        )

    def resume(self, state: State, means: dict[str, Any], batch: Batch) -> State:
        return state

    @numpyro.validation_enabled(False)
    def step(self, key: Array, state: State, batch: Batch, settling: Array) -> tuple[State, Array]:
        """Return the next state, and an estimate of the batch's part of the ELBO at this one."""
        solve_key, step_key = jax.random.split(key)
        model, guide, values = self._fitted(solve_key, state, batch, _DOCUMENT_STEPS)
        svi = self._svi(
            _weighted(model, batch),
            _weighted(_fixed(guide, {name: values[name] for name in self.local}), batch),
        )
        end, loss = svi.update(start := self._at(svi, step_key, state, batch), batch)
        settled, (_, (params, optimizer)) = settling * (state.settled + 1), end.optim_state
        before = svi.optim.get_params(start.optim_state)
        params = optax.incremental_update(params, before, 1 / (1 + 0.02 * settled))
        return State(settled, named(params), named(optimizer), named(end.mutable_state)), -loss

    def estimates(self, state: State, batch: Batch) -> dict[str, Any]:
        _, guide, values = self._fitted(jax.random.key(0), state, batch, 0)
        return shared_values(self._run(guide, values, batch), self.program)

    def moments(self, key: Array, state: State, batch: Batch) -> tuple[dict[str, Any], Arrays]:
        """Return the mean and the standard deviation of each global site."""
        _, guide, values = self._fitted(key, state, batch, 0)
        return moments_of(
            lambda key: shared_values(self._run(guide, values, batch, key), self.program),
            key,
            self.program.sites.params,
        )

    def sample(self, key: Array, state: State, batch: Batch) -> dict[str, Any]:
        _, guide, values = self._fitted(key, state, batch, 0)
        return shared_values(self._run(guide, values, batch, key), self.program)

    def infer(
        self, state: State, values: dict[str, Any], batch: Batch, read: Callable[[Trace], Any]
    ) -> tuple[Any, Array]:
        _, guide, values = self._fitted(jax.random.key(0), state, batch, _FINAL_DOCUMENT_STEPS, values)
        rows = read(self._run(guide, values, batch))
        return jax.tree.map(lambda rows: rows[None], rows), jnp.ones((1, batch.size))

    def draw_documents(
        self, keys: Array, state: State, values: dict[str, Any], batch: Batch, read: Callable[[Trace], Arrays]
    ) -> Arrays:
        _, guide, values = self._fitted(jax.random.key(0), state, batch, _FINAL_DOCUMENT_STEPS, values)
        return jax.lax.map(lambda key: read(self._run(guide, values, batch, key)), keys)

    def _pair(self) -> tuple[Model, Model]:
        """Return the model, without the sites that are only predicted, and the guide.

        An autoguide remembers the arrays that it was set up with, so each call makes a new one.
        """
        known = {name for names in self.program.sites for name in names}

        def is_predicted(site: Site) -> bool:
            return site["type"] == "sample" and site["name"] not in known

        filled = handlers.substitute(
            self.program.model, substitute_fn=lambda site: typical(site) if is_predicted(site) else None
        )
        model = handlers.block(filled, is_predicted)
        if isinstance(self.guide, AutoGuide):
            guide = deepcopy(self.guide)
            guide.prototype_trace = None
            return model, guide
        return model, self.guide(model) if is_factory(self.guide, model) else self.guide

    def _first(self, key: Array, guide: Model, batch: Batch) -> Arrays:
        """Return the first values of the documents' own parameters."""
        return {
            name: value
            for name, value in _of_type(_trace(guide, key, batch), "param").items()
            if name in self.local
        }

    @numpyro.validation_enabled(False)
    def _fitted(
        self, key: Array, state: State, batch: Batch, steps: int, shared: dict[str, Any] | None = None
    ) -> tuple[Model, Model, dict[str, Any]]:
        """Return the model, the guide and every parameter's value, after `steps` on the documents' own."""
        model, guide = self._pair()
        local, outer = (first := self._first(key, guide, batch)), self._svi(model, _fixed(guide, first))
        start = self._at(outer, key, state, batch)
        values = outer.get_params(start) | (start.mutable_state or {}) | (shared or {})
        if self.local and steps:
            fixed = shared_values(self._run(guide, values | first, batch), self.program) | values
            rate = optax.exponential_decay(_DOCUMENT_RATES[0], steps, _DOCUMENT_RATES[1] / _DOCUMENT_RATES[0])
            rates = optax.join_schedules([lambda _: _DOCUMENT_RATES[0], rate], [steps // 4])
            inner = SVI(
                _fixed(model, fixed),
                _fixed(guide, fixed),
                optax.adam(rates, 0.5, 0.9),
                self.loss or Trace_ELBO(),
            )
            end, _ = jax.lax.scan(lambda at, _: inner.update(at, batch), inner.init(key, batch), length=steps)
            local = inner.get_params(end)
        return model, guide, values | local

    def _run(self, guide: Model, values: dict[str, Any], batch: Batch, key: Array | None = None) -> Trace:
        """Return the model's trace at a draw from the guide, or with no key, at the guide's centre."""

        def centre(site: Site) -> Array | None:
            return _centre(site["fn"]) if site["type"] == "sample" and site["value"] is None else None

        copied = jax.tree.map(lambda leaf: leaf, values)  # A network changes its state in place.
        guide = handlers.substitute(guide, copied)
        if key is None:
            guide = handlers.substitute(guide, substitute_fn=centre)
        drawn = _of_type(_trace(guide, 0 if key is None else key, batch), "sample")
        return run(self.program.model, batch, values | drawn)

    def _fitted_to_proposal(
        self, proposal: Array, svi: SVI, start: SVIState, batch: Batch, fixed: Collection[str]
    ) -> Any:
        """Return the parameters at which the guide's topics best match the proposed counts."""

        def misfit(params: Any) -> Array:
            values = svi.constrain_fn(params) | (start.mutable_state or {})
            _, topics = mixture(self.program, self._run(svi.guide, values, batch), batch)
            return _start.misfit(proposal, topics)

        def step(carry: tuple[Any, Any], _: None) -> tuple[tuple[Any, Any], None]:
            moves, moments = adam.update(jax.grad(misfit)(carry[0]), carry[1])
            return (optax.apply_updates(carry[0], moves), moments), None

        params = svi.optim.get_params(start.optim_state)
        rate = optax.linear_schedule(*_start.RATES, _start.STEPS)
        adam = optax.chain(
            self._adam(rate, _NETWORK_RATE),
            optax.masked(optax.set_to_zero(), {name: name in fixed for name in params}),
        )
        return jax.lax.scan(step, (params, adam.init(params)), length=_start.STEPS)[0][0]

    def _svi(self, model: Model, guide: Model) -> SVI:
        return SVI(model, guide, self._optimizer, self.loss or Trace_ELBO())

    def _at(self, svi: SVI, key: Array, state: State, batch: Batch) -> SVIState:
        """Return NumPyro's state with our values. The compiler drops the initial values that they replace."""
        start = svi.init(key, batch)
        count, layouts = start.optim_state
        stored = restored(layouts[0], state.params), restored(layouts[1], state.optimizer or layouts[1])
        return SVIState((count, stored), restored(start.mutable_state, state.mutable), key)

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return self.optimizer or self._adam(_RATE, _NETWORK_RATE)

    def _adam(self, rate: Any, network_rate: float) -> optax.GradientTransformation:
        adams = {"plain": optax.adam(rate, b2=0.99), "network": optax.adam(network_rate, b2=0.99)}
        return optax.multi_transform(
            adams, lambda params: {name: "network" if name in self.slow else "plain" for name in params}
        )


class _NotABatch(Exception):
    pass


def is_factory(guide: Any, model: Model) -> bool:
    """Return whether `guide` takes the model and returns a guide. If not, it takes a batch and samples."""

    class Probe:
        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            return model(*args, **kwargs)

        def __getattr__(self, name: str) -> Any:
            if hasattr(Batch, name) or name in Batch.__annotations__:
                raise _NotABatch
            raise AttributeError(name)

        def __getitem__(self, name: str) -> Any:
            raise _NotABatch

    try:
        with handlers.block(), handlers.seed(rng_seed=0), numpyro.validation_enabled(False):
            return callable(guide(Probe()))
    except _NotABatch:
        return False


def _check_guide(trace: Trace, latent: tuple[str, ...], discrete: tuple[str, ...], loss: ELBO | None) -> None:
    """Raise an error unless the guide's sites are the program's latent sites, and can be trained."""
    for name in discrete if loss is None else ():
        raise ValueError(
            f"The site {name!r} is discrete, which your guide's gradient cannot pass. "
            "The default guide sums it out."
        )
    for name in set(latent) - _of_type(trace, "sample").keys():
        raise ValueError(f"The guide has no site {name!r}. It needs one for each latent site of the program.")
    for name, site in trace.items():
        if (
            site["type"] == "sample"
            and name not in latent
            and not (site["is_observed"] or site["infer"].get("is_auxiliary"))
        ):
            raise ValueError(
                f"The guide's site {name!r} is no latent site of the program, which has {list(latent)}."
            )


@numpyro.validation_enabled(False)
def _trace(function: Model, key: Any, batch: Batch) -> Trace:
    return handlers.trace(handlers.seed(function, key)).get_trace(batch)


def _of_type(trace: Trace, kind: str) -> dict[str, Any]:
    return {name: site["value"] for name, site in trace.items() if site["type"] == kind}


def _fixed(function: Model, values: dict[str, Any]) -> Model:
    """Return the function with these sites and parameters as constants, which SVI does not see."""
    return handlers.block(
        handlers.substitute(function, jax.tree.map(lambda leaf: leaf, values)), hide=list(values)
    )


class _weighted(handlers.Messenger):
    """A handler that weighs padding by zero, and a global site by the batch's share of the corpus."""

    def __init__(self, function: Model, batch: Batch) -> None:
        super().__init__(function)
        self._batch = batch

    def process_message(self, site: Site) -> None:
        if site["type"] == "sample":
            weight = self._batch.present.astype(float) if is_local(site) else self._batch.share
            site["scale"] = weight * (1 if site["scale"] is None else site["scale"])


def _centre(distribution: dist.Distribution) -> Array:
    """Return the mean. For a plain `TransformedDistribution`, return the transform of its base's mean."""
    if isinstance(distribution, dist.ExpandedDistribution | dist.Independent):
        return jnp.broadcast_to(_centre(distribution.base_dist), distribution.shape())
    if type(distribution) is dist.TransformedDistribution:
        return dist.transforms.ComposeTransform(distribution.transforms)(_centre(distribution.base_dist))
    return jnp.broadcast_to(distribution.mean, distribution.shape())


def _larger(batch: Batch) -> Batch:
    """Return the shapes of a batch of one more document."""

    def larger(part: Any) -> Any:
        if isinstance(part, Runs):
            return replace(part, shape=(batch.size + 1, part.shape[1]))
        return jax.ShapeDtypeStruct((batch.size + 1, *part.shape[1:]), part.dtype)

    return replace(
        batch,
        columns={name: larger(part) for name, part in batch.columns.items()},
        present=larger(batch.present),
    )
