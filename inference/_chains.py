"""Running the sampler on a corpus: its one batch, its start, and its sweeps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference._faults import explained
from cotopic.inference._method import Values
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Program
from cotopic.inference._random import quick
from cotopic.inference._sampler import Chain, Sampler
from cotopic.inference._survey import survey
from cotopic.inference._tracing import compiled, in_background, scan
from cotopic.models import Batch, Batches
from cotopic.runtime import fetched

SWEEPS = 8  # for each call to the device

Read = Callable[[Sampler, Chain, Batch], Values]


class Chains:
    """`n` chains that run side by side. Every array of `state` has a first axis for them.

    Their sweep compiles in the background, which takes seconds, so make them before the fit that they start
    from. `read` says what to keep of each sweep, and `settings` are the `Sampler`'s.
    """

    state: Chain

    def __init__(
        self, key: Array, program: Program, data: Any, read: Read, n: int = 1, **settings: Any
    ) -> None:
        self.batches, self.sweeps, self._key = Batches(data, whole=True, padded=True), 0, key
        self._n, batch = n, self.batches.first()
        program = survey(program.model, batch, program.sites, is_guided=True)
        self.sampler, self.batch = Sampler(program, **settings).prepared(batch), jax.device_put(batch)
        shared = {name: program.layouts[name] for name in program.sites.shared}
        shared = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((n, *leaf.shape), leaf.dtype), shared)
        local = {name: program.layouts[name] for name in self._inferred}
        start: Any = compiled(_start, self.sampler)
        state = start.func.eval_shape(
            self.sampler, key, self.batch, np.arange(n), shared, local, **start.keywords
        )
        call = compiled(_sweeps, self.sampler, static_argnames="read", donate_argnames="state")
        self._call = in_background(call, key, 0, state, self.batch, False, read=read)

    def start(self, fit: Posterior, shared: Values) -> None:
        """Put the chains at the rows of the `shared` values, with the documents where `fit` infers them."""
        inferred, axes = fit.infer(self.batches.columns), self.sampler.kernels.axes
        rows = np.arange(self.batch.size) % self.batches.n_documents  # Padding repeats the documents.
        local = {name: np.moveaxis(inferred[name][rows], 0, axes[name]) for name in self._inferred}
        self.state = compiled(_start, self.sampler)(self._key, self.batch, np.arange(self._n), shared, local)

    def run(self, n_sweeps: int, *, is_warm: bool) -> Iterator[dict[str, np.ndarray]]:
        """Yield what is kept of each few sweeps, as chains x sweeps arrays."""

        def started() -> Iterator[Any]:
            for _ in range(-(-n_sweeps // SWEEPS)):
                self.state, news = self._call(self._key, self.sweeps, self.state, self.batch, is_warm)
                self.sweeps += SWEEPS
                yield news

        for scores, values in fetched(started()):
            if not np.isfinite(scores).all():
                raise explained(self.sampler.program, self.batches, jax.device_get(self.state.position))
            yield values

    @property
    def _inferred(self) -> list[str]:
        return [name for name in self.sampler.kernels.axes if name not in self.sampler.program.sites.discrete]


def joined(parts: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return the parts that `Chains.run` yields, end to end."""
    return jax.tree.map(lambda *some: np.concatenate(some, axis=1), *parts)


def _each_chain(function: Callable[..., Any], *arguments: Any) -> Any:
    """`vmap`; but one chain runs as it is, which is quicker to compile and to run."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    return jax.tree.map(lambda leaf: leaf[None], function(*jax.tree.map(lambda leaf: leaf[0], arguments)))


def _start(sampler: Sampler, key: Array, batch: Batch, chains: Array, shared: Values, local: Values) -> Chain:
    return _each_chain(lambda _, shared: sampler.init(key, batch, None, shared | local), chains, shared)


def _sweeps(
    sampler: Sampler, key: Array, done: Array, state: Chain, batch: Batch, is_warm: Array, read: Read
) -> tuple[Chain, tuple[Array, Values]]:
    def sweep(chain: Chain, key: Array) -> tuple[Chain, tuple[Array, Values]]:
        chain, score = sampler.step(key, chain, batch, jnp.asarray(is_warm, float))
        return chain, (score, read(sampler, chain, batch))

    keys = jax.random.split(jax.random.fold_in(quick(key), done), (len(state.summary.sweeps), SWEEPS))
    return _each_chain(lambda chain, keys: scan(sweep, chain, keys), state, keys)
