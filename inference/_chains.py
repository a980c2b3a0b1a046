"""Running the sampler's chains on a corpus, which they hold as one batch."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference._compiling import compiled, shapes_of
from cotopic.inference._faults import non_finite_error
from cotopic.inference._method import Values
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Program
from cotopic.inference._random import quick
from cotopic.inference._sampler import Chain, Sampler
from cotopic.inference._survey import survey
from cotopic.inference._tracing import scan
from cotopic.models import Batch, Batches
from cotopic.runtime import fetched

# Sweeps in each call to the device. A few spread the cost of the call, and every run is a multiple of this.
SWEEPS = 8

Read = Callable[[Sampler, Chain, Batch], Values]


class Chains:
    """`n` chains that run side by side. Every array of `state` has a first axis for them.

    The sweep takes seconds to compile, which happens in the background. So construct the chains before
    running the fit that they start from. `read` says what to keep of each sweep, and `settings` are the
    `Sampler`'s.

    Attributes:
        layout: The shapes of `state`, which are known before the start.
    """

    state: Chain

    def __init__(
        self, key: Array, program: Program, data: Any, read: Read, n: int = 1, **settings: Any
    ) -> None:
        self.batches, self.sweeps, self._key = Batches(data, whole=True, padded=True), 0, key
        self._n, batch = n, self.batches.first()
        program = survey(program.model, batch, program.sites, is_guided=True)
        self.sampler, self.batch = Sampler(program, **settings).prepared(batch), jax.device_put(batch)
        shared = shapes_of({name: program.layouts[name] for name in program.sites.shared}, n)
        local = shapes_of({name: program.layouts[name] for name in self._inferred})
        self.layout = compiled(_start, self.sampler).ahead(key, self.batch, np.arange(n), shared, local)
        call = compiled(_sweeps, self.sampler, static_argnames="read", donate_argnames="state")
        call.ahead(key, 0, self.layout, self.batch, False, read=read)
        self._call = lambda *args: call(*args, read=read)

    def start(self, fit: Posterior, shared: Values) -> None:
        """Start each chain at its row of `shared`, with the local sites that `fit` infers."""
        inferred, axes = fit.infer(self.batches.columns), self.sampler.kernels.axes
        rows = np.arange(self.batch.size) % self.batches.n_documents  # Padding repeats the documents.
        local = {name: np.moveaxis(inferred[name][rows], 0, axes[name]) for name in self._inferred}
        self.state = compiled(_start, self.sampler)(self._key, self.batch, np.arange(self._n), shared, local)

    def run(self, n_sweeps: int, *, is_warm: bool) -> Iterator[dict[str, np.ndarray]]:
        """Run about `n_sweeps`, and yield what `read` keeps of them, as chains x `SWEEPS` arrays.

        `is_warm` says that warm-up is over: the tuning is then fixed, and the sweeps enter the summary.
        """

        def started() -> Iterator[Any]:
            for _ in range(-(-n_sweeps // SWEEPS)):
                self.state, news = self._call(self._key, self.sweeps, self.state, self.batch, is_warm)
                self.sweeps += SWEEPS
                yield news

        for scores, values in fetched(started()):
            if not np.isfinite(scores).all():
                raise non_finite_error(
                    self.sampler.program, self.batches, jax.device_get(self.state.position)
                )
            yield values

    @property
    def _inferred(self) -> list[str]:
        """The continuous local sites, whose first values come from the fit."""
        return [name for name in self.sampler.kernels.axes if name not in self.sampler.program.sites.discrete]


def joined(parts: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return the parts that `Chains.run` yields, end to end."""
    return jax.tree.map(lambda *some: np.concatenate(some, axis=1), *parts)


def _each_chain(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `vmap(function)(*arguments)`. A single chain skips `vmap`, and so compiles and runs faster."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    return jax.tree.map(lambda leaf: leaf[None], function(*jax.tree.map(lambda leaf: leaf[0], arguments)))


def _start(sampler: Sampler, key: Array, batch: Batch, chains: Array, shared: Values, local: Values) -> Chain:
    state = _each_chain(lambda _, shared: sampler.init(key, batch, None, shared | local), chains, shared)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, leaf.dtype), state)  # A sweep returns no weak types.


def _sweeps(
    sampler: Sampler, key: Array, done: Array, state: Chain, batch: Batch, is_warm: Array, read: Read
) -> tuple[Chain, tuple[Array, Values]]:
    """Return the chains after `SWEEPS` more sweeps, with each sweep's score and what `read` keeps."""

    def sweep(chain: Chain, key: Array) -> tuple[Chain, tuple[Array, Values]]:
        chain, score = sampler.step(key, chain, batch, jnp.asarray(is_warm, float))
        return chain, (score, read(sampler, chain, batch))

    keys = jax.random.split(jax.random.fold_in(quick(key), done), (len(state.summary.sweeps), SWEEPS))
    return _each_chain(lambda chain, keys: scan(sweep, chain, keys), state, keys)
