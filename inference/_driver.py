"""The one loop: chunks of batches through a jitted scan, until the objective stops rising."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.corpus.batches import Batch, Batches
from cotopic.inference._automatic import Automatic
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._program import Arrays
from cotopic.inference._start import starting_counts

Method = NaturalGradient | Automatic

_MOST_WINDOWS = 100  # when `max_epochs` is not given
_SETTLING_WINDOWS = 2


class Run(NamedTuple):
    """All that a fit needs to go on from the end of an epoch."""

    state: Any  # the method's
    history: np.ndarray  # the objective for each token, in each epoch so far
    last_epoch: int  # brought forward when the objective stops rising
    converged: bool


class Compiled(NamedTuple):
    init: Callable[[Array, Batch], Any]
    advance: Callable[[Array, Any, Batch, Any, Any], tuple[Any, Array]]
    moments: Callable[[Array, Any, Batch], tuple[Arrays, Arrays]]


@lru_cache(maxsize=32)
def compiled(method: Method) -> Compiled:
    """Equal methods share their compiled code, and code that has not been used lately is freed."""
    return Compiled(
        jax.jit(partial(method.init)),
        jax.jit(partial(advance, method), donate_argnames="state"),
        jax.jit(partial(method.moments)),
    )


def advance(
    method: Method, key: Array, state: Any, chunk: Batch, place: Array, settling: Array
) -> tuple[Any, Array]:
    """A step for each batch of a chunk, and their summed score. `place` is (epoch, chunk number)."""

    def step(state: Any, keyed: tuple[Array, Batch]) -> tuple[Any, Array]:
        key, batch = keyed
        return jax.lax.cond(
            batch.share > 0, lambda: method.step(key, state, batch, settling), lambda: (state, jnp.float32(0))
        )

    keys = jax.random.split(jax.random.fold_in(jax.random.fold_in(key, place[0]), place[1]), len(chunk.share))
    state, scores = jax.lax.scan(step, state, (keys, chunk))
    return state, scores.sum()


class Driver:
    """Runs epochs of `method` over `batches`. `share` is how much of the corpus they are."""

    def __init__(self, key: Array, method: Method, batches: Batches, share: float = 1.0) -> None:
        self._key, self._method, self._batches, self._share = key, method, batches, share
        self._seed = jax.device_get(jax.random.key_data(key)).tolist()
        self._compiled = compiled(method)
        self._window = -(-method.window // batches.per_epoch)  # in epochs
        self._whole = (
            jax.device_put(list(batches.chunks(np.arange(batches.n_documents)))) if method.whole else []
        )

    def start(self, max_epochs: int | None) -> Run:
        state = self._compiled.init(self._key, self._batches.first())
        run = Run(state, np.empty(0), max_epochs or _MOST_WINDOWS * self._window, False)
        counts = self._batches.columns.get("counts")
        if counts is None or isinstance(self._method, Automatic):
            return run
        # The first Dirichlet site with a distribution over the words in each row is taken for the topics.
        for name in self._method.density.sites.dirichlet:
            if state.counts[name].shape[:-1] == counts.shape[1:]:
                start = starting_counts(np.random.default_rng(self._seed), counts, self.moments(run)[0][name])
                state.counts[name] = jax.device_put(np.ascontiguousarray(start.T))
                break
        return run

    def epochs(self, run: Run, tol: float | None) -> Iterator[Run]:
        """The run after each further epoch. Its last few epochs settle: their steps shrink to nothing."""
        while (epoch := len(run.history)) < run.last_epoch:
            settling = epoch >= run.last_epoch - min(_SETTLING_WINDOWS * self._window, run.last_epoch // 3)
            run = self.epoch(run, settling)
            if tol is not None and not settling and self._gain(run.history) < tol:
                last_epoch = min(run.last_epoch, epoch + 1 + _SETTLING_WINDOWS * self._window)
                run = run._replace(last_epoch=last_epoch, converged=True)
            yield run

    def epoch(self, run: Run, settling: bool = False) -> Run:
        state, scores, epoch = run.state, [], len(run.history)
        for number, chunk in enumerate(self._chunks(epoch)):
            inputs = jax.device_put((chunk, np.array([epoch, number], np.int32), np.float32(settling)))
            state, part = self._compiled.advance(self._key, state, *inputs)
            scores.append(part)
        score = np.sum(jax.device_get(scores), dtype=np.float64) / max(self._batches.n_tokens, 1)
        if not np.isfinite(score):
            raise FloatingPointError(
                f"The objective became {score} in epoch {epoch + 1}. Look for a column with NaN or infinite "
                "values, a value outside its site's support, or an optimiser whose rate is too high."
            )
        return run._replace(state=state, history=np.append(run.history, score))

    def moments(self, run: Run) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return jax.device_get(self._compiled.moments(self._key, run.state, self._batches.first()))

    def _chunks(self, epoch: int) -> Iterable[Batch]:
        if self._method.whole:
            return self._whole
        order = np.random.default_rng([*self._seed, epoch + 1]).permutation(self._batches.n_documents)
        return self._batches.chunks(order, self._share)

    def _gain(self, history: np.ndarray) -> float:
        """How far the last window of epochs rose above the one before. The first window is never judged."""
        window = self._window
        if len(history) % window or len(history) < 3 * window:
            return np.inf
        return float(history[-window:].mean() - history[-2 * window : -window].mean())
