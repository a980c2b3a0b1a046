"""The one loop: chunks of batches through a jitted scan, until the objective stops rising.

The loop looks up after each *stage*, to judge its progress and keep a checkpoint. A stage is an epoch, or on
a large corpus a part of one.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference._automatic import Automatic
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._program import Arrays
from cotopic.inference._start import starting_counts
from cotopic.models import Batch, Batches
from cotopic.runtime import Devices, fetched

Method = NaturalGradient | Automatic

_MOST_WINDOWS = 100  # when `max_epochs` is not given
_SETTLING_WINDOWS = 2
_STAGE_STEPS = 256
_STAGE_DOCUMENTS = 50_000  # With fewer, two stages' objectives would differ by about `tol` by chance.
_PAGE = 32  # consecutive documents that go to the same stage, which then reads only its own part of the disk


class Run(NamedTuple):
    """All that a fit needs to go on from the end of a stage."""

    state: Any  # the method's
    history: np.ndarray  # the objective for each token, in each stage so far
    last_stage: int  # brought forward when the objective stops rising
    converged: bool


class Compiled(NamedTuple):
    init: Callable[[Array, Batch], Any]
    advance: Callable[[Array, Any, Batch, Any, Any], tuple[Any, Array]]
    moments: Callable[[Array, Any, Batch], tuple[Arrays, Arrays]]


@lru_cache(maxsize=32)
def compiled(method: Method, devices: Devices) -> Compiled:
    """Equal methods share their compiled code, and code that has not been used lately is freed."""
    return Compiled(
        jax.jit(partial(method.init)),
        jax.jit(partial(advance, method), donate_argnames="state", out_shardings=devices.whole),
        jax.jit(partial(method.moments)),
    )


def advance(
    method: Method, key: Array, state: Any, chunk: Batch, place: Array, settling: Array
) -> tuple[Any, Array]:
    """A step for each batch of a chunk, then their score and their tokens. `place` is (stage, chunk)."""

    def step(state: Any, keyed: tuple[Array, Batch]) -> tuple[Any, Array]:
        key, batch = keyed
        return jax.lax.cond(
            batch.share > 0, lambda: method.step(key, state, batch, settling), lambda: (state, jnp.float32(0))
        )

    keys = jax.random.split(jax.random.fold_in(jax.random.fold_in(key, place[0]), place[1]), len(chunk.share))
    state, scores = jax.lax.scan(step, state, (keys, chunk))
    return state, jnp.stack([scores.sum(), chunk.n_tokens])


class Driver:
    """Runs `method` over `batches`. `share` is how much of the corpus they are."""

    def __init__(self, key: Array, method: Method, batches: Batches, share: float = 1.0) -> None:
        self._key, self._method, self._batches, self._share = key, method, batches, share
        self._devices, self._compiled = batches.devices, compiled(method, batches.devices)
        seed = jax.device_get(jax.random.key_data(key))
        self._seed = seed.tolist()
        self._shared_key = jax.random.wrap_key_data(self._devices.put(seed), impl=jax.random.key_impl(key))
        self._window = -(-method.window // batches.per_epoch)  # in stages
        self.per_epoch = max(
            1, min(batches.per_epoch // _STAGE_STEPS, batches.n_documents // _STAGE_DOCUMENTS)
        )
        self._whole = None
        if method.whole:
            [chunk] = batches.chunks(np.arange(batches.n_documents))
            self._whole = self._devices.put(chunk, batches.shardings(chunk))

    def start(self, max_epochs: int | None) -> Run:
        """The run before its first step, on the host."""
        state = jax.device_get(self._compiled.init(self._key, jax.device_put(self._batches.first())))
        run = Run(state, np.empty(0), (max_epochs or _MOST_WINDOWS * self._window) * self.per_epoch, False)
        counts = self._batches.columns.get("counts")
        if counts is None or isinstance(self._method, Automatic):
            return run
        # The first Dirichlet site with a distribution over the words in each row is taken for the topics.
        for name in self._method.density.sites.dirichlet:
            if state.counts[name].shape[:-1] == counts.shape[1:]:
                start = starting_counts(np.random.default_rng(self._seed), counts, self.moments(run)[0][name])
                state.counts[name] = np.ascontiguousarray(start.T, np.float32)
                break
        return run

    def stages(self, run: Run, tol: float | None) -> Iterator[Run]:
        """The run after each further stage. Its last few settle: their steps shrink to nothing."""
        run, settle = self._on_devices(run), _SETTLING_WINDOWS * self._window
        while (stage := len(run.history)) < run.last_stage:
            settling = stage >= run.last_stage - min(settle * self.per_epoch, run.last_stage // 3)
            run = self.stage(run, stage % self.per_epoch, settling)
            if tol is not None and not settling and self._gain(run.history) < tol:
                enough = max(stage + 1 + settle, self.per_epoch)  # Every document is seen at least once.
                run = run._replace(last_stage=min(run.last_stage, enough), converged=True)
            yield run

    def one_pass(self, run: Run) -> Run:
        run = self._on_devices(run)
        for part in range(self.per_epoch):
            run = self.stage(run, part, settling=False)
        return run

    def stage(self, run: Run, part: int, settling: bool) -> Run:
        """The run after this `part` of an epoch. A chunk takes one call, and one transfer each way."""
        state, stage, devices = run.state, len(run.history), self._devices

        def started() -> Iterator[Array]:
            nonlocal state
            chunks = (
                [self._whole] if self._whole else self._batches.chunks(self._order(stage, part), self._share)
            )
            for number, chunk in enumerate(chunks):
                place = np.array([stage, number], np.int32), np.float32(settling)
                if self._whole:
                    inputs = chunk, *devices.put(place)
                else:
                    shardings = self._batches.shardings(chunk), devices.whole, devices.whole
                    inputs = devices.put((chunk, *place), shardings)
                state, sums = self._compiled.advance(self._shared_key, state, *inputs)
                yield sums

        score, tokens = np.array(list(fetched(started())), np.float64).sum(axis=0)
        if not np.isfinite(score):
            raise FloatingPointError(
                f"The objective became {score} in epoch {stage // self.per_epoch + 1}. Look for a column "
                "with NaN or infinite values, a value outside its site's support, or an optimiser whose rate "
                "is too high."
            )
        return run._replace(state=state, history=np.append(run.history, score / max(tokens, 1)))

    def moments(self, run: Run) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """`run` is on the host."""
        inputs = jax.device_put((run.state, self._batches.first()))
        return jax.device_get(self._compiled.moments(self._key, *inputs))

    def _on_devices(self, run: Run) -> Run:
        """With a copy of the state, since a step writes over its input."""
        return run._replace(state=self._devices.put(jax.tree.map(np.array, run.state)))

    def _order(self, stage: int, part: int) -> np.ndarray:
        n_documents, of_epoch = (
            self._batches.n_documents,
            np.random.default_rng([*self._seed, stage - part + 1]),
        )
        if self.per_epoch == 1:
            return of_epoch.permutation(n_documents)
        pages = of_epoch.permutation(-(-n_documents // _PAGE))[part :: self.per_epoch]
        rows = (_PAGE * pages[:, None] + np.arange(_PAGE)).ravel()
        return of_epoch.permutation(rows[rows < n_documents])

    def _gain(self, history: np.ndarray) -> float:
        """How far the last window of stages rose above the one before. The first window is never judged."""
        window = self._window
        if len(history) % window or len(history) < 3 * window:
            return np.inf
        return float(history[-window:].mean() - history[-2 * window : -window].mean())
