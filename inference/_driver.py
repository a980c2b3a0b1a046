"""The training loop: it runs a method's steps on chunks of batches until the fit stops changing.

A *stage* is the work between two checks of progress, at which a checkpoint may be saved. It is an epoch, or
on a large corpus a part of one. A *window* is as many stages as hold the method's `window` of steps, and at
least a quarter of an epoch. Convergence is judged by comparing the means of windows. A fit ends with a final
step-size decay, during which a method's `step` gets `settling=1`.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cotopic.inference import _start
from cotopic.inference._compiling import compiled, shapes_of
from cotopic.inference._convergence import drifts
from cotopic.inference._documents_prior import documents_prior, even_prior, has_spare_topics
from cotopic.inference._expectation import expectation
from cotopic.inference._faults import non_finite_error
from cotopic.inference._method import Method
from cotopic.inference._program import Arrays
from cotopic.inference._start import InOrder
from cotopic.models import CHUNK, Batch, Batches, Resident
from cotopic.runtime import fetched

# The limit when `max_epochs` is not given. It only ends a fit that does not converge, which then warns.
_MOST_WINDOWS = 100
# The length of the final step-size decay, which averages out the noise of single batches.
_DECAY_WINDOWS = 2
# A rare word's counts are renewed about 16 times in an epoch, however long that is. A shorter window would
# gain little while the topics were still far off: a million documents then stop with a prior of 0.05 for 0.1.
_MOST_WINDOWS_AN_EPOCH = 4
# The fewest steps in a stage that is part of an epoch. It exceeds the built-in methods' windows.
_STAGE_STEPS = 256
# The fewest documents in such a stage. With fewer, two objectives would differ by about `tol` by chance.
_STAGE_DOCUMENTS = 50_000
# Consecutive documents that go to the same stage, so that a stage reads only its own part of the disk.
_PAGE = 32
# The largest site whose drift is judged, in entries. The movement of a larger one shows in the objective.
_MOST_MONITORED = 4096


class Run(NamedTuple):
    """Everything that a fit needs to continue from the end of a stage."""

    state: Any  # the method's
    history: np.ndarray  # the objective for each token, in each stage so far
    last_stage: int  # brought forward when the fit stops changing
    converged: bool
    path: dict[str, np.ndarray]  # of each monitored site: its mean in the first window, and in the last three


def monitored(method: Method) -> list[str]:
    """Return the small global sites whose drift is checked.

    They could keep moving while the objective, which is a sum over every token, appears to stand still.
    """
    program = method.program
    names = [*program.sites.other, *program.sites.params]
    names += [name for name in program.sites.conjugate if program.reaches[name].isdisjoint(program.words)]
    return [
        name
        for name in names
        if hasattr(program.layouts[name], "shape") and program.size(name) <= _MOST_MONITORED
    ]


def advance(
    method: Method, key: Array, state: Any, chunk: Batch, place: Array, settling: Array
) -> tuple[Any, tuple[Array, Arrays]]:
    """Take a step on each batch of a chunk, and return the new state and what the loop monitors.

    That is the chunk's total objective and tokens, which are NaN if the state is not finite, and the
    estimates of the monitored sites. `place` is the numbers of the stage and of the chunk, which seed the
    steps.
    """

    def step(number: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        step_key, batch = jax.tree.map(lambda leaf: leaf[number], (keys, chunk))
        state, score = method.step(step_key, carry[0], batch, settling)
        return state, carry[1] + jnp.stack([score, method.program.tokens(batch)])

    keys = jax.random.split(jax.random.fold_in(jax.random.fold_in(key, place[0]), place[1]), len(chunk.share))
    state, sums = jax.lax.fori_loop(0, jnp.sum(chunk.share > 0), step, (state, jnp.zeros(2)))
    estimates = (
        method.estimates(state, jax.tree.map(lambda leaf: leaf[0], chunk)) if monitored(method) else {}
    )
    is_finite = jnp.array([jnp.isfinite(leaf.sum()) for leaf in jax.tree.leaves(state)]).all()
    return state, (
        jnp.where(is_finite, sums, jnp.nan),
        {name: estimates[name] for name in monitored(method)},
    )


def each_batch(function: Callable[..., Any], chunk: Batch, *more: Any) -> Any:
    """Return `function` of each batch, and zeros for those that only pad the chunk."""

    def unless_padding(arguments: tuple[Any, ...]) -> Any:
        once = jax.jit(function)  # for one trace where there would be two
        nothing = jax.tree.map(jnp.zeros_like, once.eval_shape(*arguments))
        return jax.lax.cond(arguments[0].share > 0, once, lambda *_: nothing, *arguments)

    return jax.lax.map(unless_padding, (chunk, *more))


class Driver:
    """Runs `method` over `batches`. `share` is how much of the corpus they are."""

    def __init__(self, key: Array, method: Method, batches: Batches, share: float = 1.0) -> None:
        self.method, self.batches, self._share, self._devices = method, batches, share, batches.devices
        seed, generator = jax.device_get(jax.random.key_data(key)), jax.random.key_impl(key)
        self._seed = seed.tolist()
        self.key = jax.random.wrap_key_data(jax.device_put(seed), impl=generator)
        self._shared_key = jax.random.wrap_key_data(self._devices.put(seed), impl=generator)
        self.per_epoch = max(
            1, min(batches.per_epoch // _STAGE_STEPS, batches.n_documents // _STAGE_DOCUMENTS)
        )
        of_steps, of_epoch = method.window / batches.per_epoch, self.per_epoch / _MOST_WINDOWS_AN_EPOCH
        self._window = math.ceil(max(of_steps, of_epoch))  # in stages
        self._whole = next(self._uploaded(np.arange(batches.n_documents), share)) if method.whole else None
        self._chunks = Resident(batches).chunks if Resident.suits(batches) else self._uploaded
        self._advance = compiled(advance, method, donate_argnames="state", out_shardings=self._devices.whole)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return the result of one of the method's functions, compiled, from and to the host."""
        return jax.device_get(compiled(function, self.method)(*jax.device_put(arguments)))

    def starter(self, max_epochs: int | None, init: Any) -> Callable[[], Run]:
        """Return a function that makes the run before its first step, and start to compile the steps.

        `init` is None, "prior", `InOrder` or some sites' values. The function takes seconds to find the first
        topics, so whatever else should compile meanwhile is best requested before calling it.
        """
        method, batch = self.method, self.batches.first()
        prior, first = self._first_prior(batch)
        values = dict(init) if isinstance(init, Mapping) else {}
        has_proposal = bool(first) and not isinstance(init, str)
        given = values.pop("topic_words", None) if has_proposal else None
        values = prior | _start.checked(values, method.startable)
        layout: Any = jax.ShapeDtypeStruct(first[1].shape[-2:], np.float32) if has_proposal else None
        self._compile_ahead(compiled(type(method).init, method).ahead(self.key, batch, layout, values))

        def start() -> Run:
            proposal: np.ndarray | None
            if given is not None:
                proposal = _start.given_proposal(given, layout.shape, self._counts)
            else:
                order = init if isinstance(init, InOrder) else InOrder()
                proposal = self._proposal(first, prior, order) if has_proposal else None
            state = self.call(type(method).init, self.key, batch, proposal, values)
            limit = max_epochs * self.per_epoch if max_epochs else _MOST_WINDOWS * self._long_window
            return self.at(state, np.empty(0), limit)

        return start

    def at(self, state: Any, history: np.ndarray, last_stage: int = 0) -> Run:
        """Return a run that continues from this state and history."""
        path = {name: np.zeros((4, self.method.program.size(name))) for name in monitored(self.method)}
        return Run(state, history, last_stage, False, path)

    def stages(self, run: Run, tol: float | None, *, waits: bool = True) -> Iterator[Run]:
        """Yield the run after each further stage, until the fit ends.

        The final step-size decay begins once the objective has levelled off. With `waits`, the monitored
        sites must also have stopped drifting.
        """
        run, n_decaying = self._on_devices(run), _DECAY_WINDOWS * self._window
        while (stage := len(run.history)) < run.last_stage:
            settling = stage >= run.last_stage - min(_DECAY_WINDOWS * self._long_window, run.last_stage // 3)
            run = self.stage(run, stage % self.per_epoch, settling)
            if (
                tol is not None
                and not settling
                and self._has_levelled(run.history, tol)
                and not (waits and moving(run, tol))
            ):
                run = run._replace(last_stage=min(run.last_stage, stage + 1 + n_decaying), converged=True)
            yield run

    def progress(self, run: Run) -> dict[str, Any]:
        """Return the fields of a progress bar."""
        done = len(run.history)
        news = f"epoch {round(done / self.per_epoch, 2):g}, objective {run.history[-1]:.3f} a token"
        is_known = run.converged or done == run.last_stage
        return {"completed": done, "total": run.last_stage if is_known else None, "description": news}

    def one_pass(self, run: Run) -> Run:
        """Return the run after one more epoch, with no final decay."""
        run = self._on_devices(run)
        for part in range(self.per_epoch):
            run = self.stage(run, part, settling=False)
        return run

    def stage(self, run: Run, part: int, settling: bool) -> Run:
        """Return the run after this `part` of an epoch. Each chunk takes one call, and one transfer back."""
        state, stage = run.state, len(run.history)

        def started() -> Iterator[Any]:
            nonlocal state
            for inputs in self._inputs(self._order(stage, part), stage, settling):
                state, news = self._advance(self._shared_key, state, *inputs)
                yield news

        sums, estimates = zip(*fetched(started()), strict=True)
        score, tokens = np.array(sums, np.float64).sum(axis=0)
        if not np.isfinite(score):
            raise non_finite_error(self.method.program, self.batches, jax.device_get(state))
        path = {
            name: np.vstack([means[:1], means[2:], 0 * means[:1]])
            if stage % self._window == 0
            else means.copy()
            for name, means in run.path.items()
        }
        for name, means in path.items():
            means[-1] += np.mean([estimate[name] for estimate in estimates], axis=0).ravel() / self._window
            means[0] = means[-1 if stage < self._window else 0]
        return run._replace(state=state, history=np.append(run.history, score / max(tokens, 1)), path=path)

    def moments(self, state: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        return self.call(type(self.method).moments, self.key, state, self.batches.first())

    def _first_prior(self, batch: Batch) -> tuple[Arrays, Any]:
        """Return the values, if any are needed, that give every topic a share, and the mixture at them."""
        method, mixture = self.method, partial(self.call, type(self.method).prior_mixture, batch)
        names = tuple(name for name in documents_prior(method.program) if name in method.startable)
        if not ((first := mixture({})) and names and has_spare_topics(first[0])):
            return {}, first
        values = compiled(even_prior, method.program, static_argnames="names")(batch, names=names)
        return jax.device_get(values), mixture(values)

    def _compile_ahead(self, state: Any) -> None:
        """Start to compile the steps and the moments, for a state of these shapes."""
        batch = self.batches.first()
        if self._devices.mesh is None:  # On a mesh, the code also depends on where its arguments lie.
            chunk = self._whole or shapes_of(batch, CHUNK)
            self._advance.ahead(self._shared_key, state, chunk, np.zeros(2, np.int32), np.float32(0))
        compiled(type(self.method).moments, self.method).ahead(self.key, state, batch)

    @property
    def _long_window(self) -> int:
        """The stages in a window, or in an epoch if those are more."""
        return max(self._window, self.per_epoch)

    @property
    def _counts(self) -> Any:
        """The column of the program's first word likelihood."""
        return self.batches.columns[next(iter(self.method.program.words.values()))]

    def _inputs(self, order: np.ndarray, stage: int, settling: bool) -> Iterator[tuple[Any, ...]]:
        """Yield each chunk on the devices, with the `place` and `settling` that `advance` takes."""
        for number, chunk in enumerate([self._whole] if self._whole else self._chunks(order, self._share)):
            yield chunk, *self._devices.put((np.array([stage, number], np.int32), np.float32(settling)))

    def _uploaded(self, order: np.ndarray, share: float) -> Iterator[Batch]:
        for chunk in self.batches.chunks(order, share):
            yield self._devices.put(chunk, self.batches.shardings(chunk))

    def _proposal(self, mixture: tuple[np.ndarray, np.ndarray], prior: Arrays, order: InOrder) -> np.ndarray:
        """Return the topics x words counts to start from, scaled up from a sample to the whole corpus."""
        weights, topics = mixture
        counts, topics = self._counts, topics.reshape(-1, *topics.shape[-2:]).mean(axis=0)
        rng, n_documents = np.random.default_rng(self._seed), counts.shape[0]
        rows = np.arange(n_documents)
        if n_documents > _start.MOST_DOCUMENTS:
            counts = counts[rows := np.sort(rng.choice(n_documents, _start.MOST_DOCUMENTS, replace=False))]
        if len(self.batches.columns) == 1:
            weights = np.broadcast_to(weights[0], (len(rows), len(topics)))
        else:
            call = compiled(type(self.method).prior_mixture, self.method)
            weights = np.vstack(
                [
                    jax.device_get(call(*jax.device_put((batch, prior)))[0])[: len(some)]
                    for some, batch in self.batches.in_order(rows)
                ]
            )
        if not (np.isfinite(weights).all() and np.isfinite(topics).all()):
            raise non_finite_error(self.method.program, self.batches)
        expected = expectation(self.method.program, self.batches.first(), prior, weights, topics)
        # Several hosts must find the very same start, and a GPU's sums do not repeat exactly.
        on_host = self._devices.are_cpus or self._devices.span_hosts
        found = _start.proposal(rng, counts, expected, order, on_host=on_host)
        return found * np.float32(n_documents / len(rows))

    def _on_devices(self, run: Run) -> Run:
        """Return the run with a copy of its state on the devices, since a step overwrites its input."""
        return run._replace(state=self._devices.put(jax.tree.map(np.array, run.state)))

    def _order(self, stage: int, part: int) -> np.ndarray:
        """Return the shuffled documents of this `part` of an epoch."""
        n_documents = self.batches.n_documents
        of_epoch = np.random.default_rng([*self._seed, stage - part + 1])
        if self.per_epoch == 1:
            return of_epoch.permutation(n_documents)
        pages = of_epoch.permutation(-(-n_documents // _PAGE))[part :: self.per_epoch]
        rows = (_PAGE * pages[:, None] + np.arange(_PAGE)).ravel()
        return of_epoch.permutation(rows[rows < n_documents])

    def _has_levelled(self, history: np.ndarray, tol: float) -> bool:
        """Return whether the last window's mean objective is less than `tol` above the one before.

        The first window is never compared, because it reflects the start.
        """
        window = self._window
        if len(history) % window or len(history) < 3 * window:
            return False
        return bool(history[-window:].mean() - history[-2 * window : -window].mean() < tol)


def moving(run: Run, tol: float) -> list[str]:
    """Return the monitored sites that still drift."""
    return [name for name, path in run.path.items() if drifts(*path, tol=tol)]
