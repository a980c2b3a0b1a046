"""Running the sampler on a corpus: its one batch, its start, and its sweeps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference._faults import explained
from cotopic.inference._method import Values
from cotopic.inference._posterior import Posterior
from cotopic.inference._random import quick
from cotopic.inference._sampler import Chain, Sampler
from cotopic.inference._survey import survey
from cotopic.inference._tracing import compiled, scan
from cotopic.models import Batch, Batches
from cotopic.runtime import fetched

SWEEPS = 8  # for each call to the device

Read = Callable[[Sampler, Chain, Batch], Values]


@dataclass
class Chains:
    """Chains that run side by side. Every array of `state` has a first axis for them."""

    sampler: Sampler
    batches: Batches
    batch: Batch
    key: Array
    state: Chain
    sweeps: int = 0

    @classmethod
    def start(cls, key: Array, fit: Posterior, data: Any, shared: Values, n: int, **settings: Any) -> Self:
        """Return `n` chains, at the rows of the `shared` values, with the documents where `fit` infers them."""
        batches = Batches(data, whole=True, padded=True)
        batch = batches.first()
        sampler = Sampler(survey(fit.model, batch, fit._sites, is_guided=True), **settings).prepared(batch)
        local = {}
        for name, rows in fit.infer(data).items():
            if name in sampler.kernels.axes and name not in fit._sites.discrete:
                local[name] = np.moveaxis(
                    rows[np.arange(batch.size) % len(rows)], 0, sampler.kernels.axes[name]
                )
        batch = jax.device_put(batch)
        return cls(
            sampler, batches, batch, key, compiled(_start, sampler)(key, batch, np.arange(n), shared, local)
        )

    def run(self, n_sweeps: int, read: Read, *, is_warm: bool) -> Iterator[dict[str, np.ndarray]]:
        """Yield what `read` takes from each few sweeps, as chains x sweeps arrays."""
        call = compiled(_sweeps, self.sampler, static_argnames="read", donate_argnames="state")

        def started() -> Iterator[Any]:
            for _ in range(-(-n_sweeps // SWEEPS)):
                self.state, news = call(self.key, self.sweeps, self.state, self.batch, is_warm, read=read)
                self.sweeps += SWEEPS
                yield news

        for scores, values in fetched(started()):
            if not np.isfinite(scores).all():
                raise explained(self.sampler.program, self.batches, jax.device_get(self.state.position))
            yield values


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
