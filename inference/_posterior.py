"""The result of a fit, and what it says of new documents."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array

from cotopic.corpus import Spool
from cotopic.inference._compiling import compiled, shapes_of
from cotopic.inference._conjugate import GUIDES
from cotopic.inference._document_chain import quickest_chain
from cotopic.inference._draws import Summary
from cotopic.inference._driver import each_batch
from cotopic.inference._faults import non_finite_error
from cotopic.inference._guided import Guided
from cotopic.inference._method import Method, leaves_documents
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._plan import Plan
from cotopic.inference._predictive import next_token
from cotopic.inference._program import (
    Arrays,
    Model,
    Program,
    Site,
    Sites,
    Trace,
    by_document,
    is_local,
    restored,
    run,
    shared_values,
    unwrapped,
)
from cotopic.inference._survey import survey
from cotopic.models import CHUNK, Batch, Batches, as_columns
from cotopic.runtime import advising_on_memory, check_count, fetched, saved

# The most numbers that one call of `sample` may return, which is 4 GB in float32.
MOST_NUMBERS = 2**30
_HELD_OUT = "held out"
# The draws behind a held-out token's probability. Too few miss the topics that a short text may yet use: with
# 64, a CTM's perplexity on Stack Overflow's titles is 3% too high, and with this many 2%.
_SCORED_DRAWS = 128


@saved("Posterior")
@dataclass(frozen=True, eq=False)
class Posterior:
    """A fitted program. Everything in it is on the host.

    Attributes:
        model: The program.
        means: The posterior mean of each global site, and the value of each parameter.
        deviations: The posterior standard deviation of each global site.
        history: The objective for each token, in each epoch, or on a large corpus in each part of one.
            With the collapsed guide it is the log likelihood of the observed sites; with any other guide,
            the evidence lower bound.
        converged: Whether the objective had stopped rising, and every site had converged.
        n_documents: How many documents the fit has seen.
        n_epochs: How many passes it made. On a large corpus it can stop within a pass.
        n_sweeps: How many sweeps of the sampler followed. With none, the posterior is variational.
        plan: The update that each site got, and why. Print it for a table. Fits before version 0.3 have none.
    """

    model: Model
    means: dict[str, Any] = field(repr=False)
    deviations: dict[str, np.ndarray] = field(repr=False)
    history: np.ndarray = field(repr=False)
    converged: bool
    n_documents: int
    n_epochs: float
    _guide: Any = field(repr=False)  # a name in `GUIDES`, or the user's own
    _sites: Sites = field(repr=False)
    _state: Any = field(repr=False)  # the method's; None if it cannot go on
    _reports_plug_in: bool = field(default=False, repr=False)
    _blank: Batch | None = field(default=None, repr=False)  # of one made-up row, to run the program with
    n_sweeps: int = 0
    plan: Plan | None = field(default=None, repr=False)
    _summary: Summary | None = field(default=None, repr=False)  # of the sampler that finished the fit
    _method: Callable[[Program], Method] | None = field(default=None, repr=False)  # as it was given to `fit`

    def infer(self, data: Any) -> dict[str, np.ndarray]:
        """Return the local sites of `data`, a row for each document, with the global sites at their means.

        A discrete site gets its mean, or its probabilities if it is categorical. So does a site that was
        observed in the fit and whose column is absent now. If the `plan` names biased sites, the results are
        means of a Markov chain. The same data then gives the same results. Another order of it may change
        them a little, unless a document's only site is a Dirichlet of weights, as in LDA.
        """
        return self._rows(_infer, Batches(data))

    def log_likelihood(self, data: Any, held_out: Any) -> np.ndarray:
        """Return the log probability of each document's `held_out` tokens, given its row of `data`.

        The program's own likelihood scores them, as further tokens: their number is taken as given. One
        that does not say how likely a further token is raises `NotImplementedError`. A token's probability is
        its mean over the document's Markov chain. With a guide of your own, it is that at the guide's centre.
        """
        columns = as_columns(data)
        columns[_HELD_OUT] = as_columns(held_out)["counts"]
        return self._rows(_score, Batches(columns))[_HELD_OUT].astype(np.float64)

    def sample(
        self, key: Array, n: int = 200, data: Any = None, *, sites: Collection[str] | None = None
    ) -> dict[str, Any]:
        """Return `n` draws of each global site, and with `data`, of each of its documents' sites.

        The draws are on the first axis, as NumPyro's `Predictive` takes them. The documents' are made with
        the global sites at their means. `sites` names the only ones to keep, since topics are large.
        """
        n, sites = check_count(n, "n"), [sites] if isinstance(sites, str) else sites
        with jax.set_mesh(None):
            if self._state is None or (data is None and self._blank is None):
                raise ValueError("This posterior kept too little to draw from: pass `data`, or fit it again.")
            batches = None if data is None else Batches(data)
            batch = jax.device_put(self._blank if batches is None else batches.first())
            method = self._prepared(batch, is_checked=batches is not None)
            state = self._drawable(method, batch) if self._summary is None else self._summary
            key = jax.random.wrap_key_data(jax.device_get(jax.random.key_data(key)))
            shared_key, local_key = jax.random.split(key)
            shared = tuple(name for name in self.means if sites is None or name in sites)
            check_size(n, sum(map(np.size, jax.tree.leaves([self.means[name] for name in shared]))))
            draw = compiled(_draw_shared, method, static_argnames="names")
            draws = draw(jax.random.split(shared_key, n), state, batch, names=shared) if shared else {}
            if batches is not None and (sites is None or set(sites) - set(shared)):
                local = method.program.layouts.keys() - self.means.keys()
                check_size(n, sum(map(method.program.size, local)) // batch.size * batches.n_documents)
                rows = self._rows(
                    _draw_documents,
                    batches,
                    lambda number: jax.random.split(jax.random.fold_in(local_key, number), n),
                )
                draws |= {
                    name: np.moveaxis(row, 1, 0)
                    for name, row in rows.items()
                    if sites is None or name in sites
                }
        if missing := sorted(set(sites or ()) - draws.keys()):
            hint = " For a document's site, pass `data`." if data is None else ""
            raise ValueError(f"There is no site {missing[0]!r}.{hint}")
        return jax.device_get(draws)

    def _drawable(self, method: Method, batch: Batch) -> Any:
        """Return the state that `method` draws from. That of a user's method is kept as named arrays."""
        if self._method is None:
            return self._state._replace(optimizer={})

        def first_state(batch: Batch) -> Any:
            return method.kept(method.init(jax.random.key(0), batch, None, {}))

        return restored(jax.eval_shape(first_state, batch), self._state)

    def _prepared(self, batch: Batch, *, is_checked: bool = True, for_documents: bool = False) -> Any:
        """Return the fit's method, or the one that solves its documents, on the program as it is now."""
        batch = replace(
            batch, columns={name: part for name, part in batch.columns.items() if name != _HELD_OUT}
        )
        program = survey(
            self.model, batch, self._sites, is_guided=not (is_checked and isinstance(self._guide, str))
        )
        if self._method is not None:
            method = self._method(program).prepared(batch)
            if not (for_documents and leaves_documents(method)):
                return method
        if not isinstance(self._guide, str):
            return Guided(program, self._guide).prepared(batch)
        steps = NaturalGradient(program, GUIDES[self._guide], reports_plug_in=self._reports_plug_in)
        plan = self.plan or Plan({}, {}, {})
        return replace(steps, samples_documents=bool(plan.biased), thinning=plan.thinning)

    def _values(self, program: Program) -> dict[str, Any]:
        """Return the global sites' means, each in the structure that the program expects."""
        return {name: restored(program.layouts[name], self.means[name]) for name in program.sites.shared}

    @advising_on_memory("Pass fewer documents at a time, or ask for fewer draws.")
    def _rows(
        self,
        function: Callable[..., Arrays],
        batches: Batches,
        more: Callable[[int], Any] = lambda number: None,
    ) -> dict[str, np.ndarray]:
        """Return `function` of every batch, joined into a row for each document."""
        with jax.set_mesh(None):
            method = self._prepared(batch := batches.first(), for_documents=True)
            state = None if isinstance(method, NaturalGradient) else self._drawable(method, batch)
            fitted = jax.device_put((state, self._values(method.program)))
            call = compiled(_over_chunk, method, static_argnames="function")
            chunks = batches.chunks(np.arange(batches.n_documents))
            spools: dict[str, Spool] = {}
            for sites, present in fetched(
                call(*fitted, jax.device_put(chunk), more(number), function=function)
                for number, chunk in enumerate(chunks)
            ):
                for name, rows in sites.items():
                    if np.isnan(rows := rows[present]).any():
                        raise non_finite_error(method.program, batches)
                    spools.setdefault(name, Spool(rows.dtype)).extend(rows)
        return {
            name: spool.finish().reshape(batches.n_documents, *sites[name].shape[2:])
            for name, spool in spools.items()
        }


def compile_infer_ahead(steps: NaturalGradient, batches: Batches) -> None:
    """Start to compile `infer` of these batches, for the posterior that `steps` will find."""
    program = survey(steps.program.model, batch := batches.first(), steps.program.sites)
    values = shapes_of({name: program.layouts[name] for name in program.sites.shared})
    call = compiled(_over_chunk, NaturalGradient(program, steps.guide), static_argnames="function")
    call.ahead(None, values, shapes_of(batch, CHUNK), None, function=_infer)


def _over_chunk(
    method: Method,
    state: Any,
    values: dict[str, Any],
    chunk: Batch,
    keys: Any,
    function: Callable[..., Arrays],
) -> tuple[Arrays, Array]:
    """Return `function` of each batch of a chunk, and which of their rows are not padding."""
    places = jnp.arange(len(chunk.share))
    rows = each_batch(lambda batch, place: function(method, state, values, batch, keys, place), chunk, places)
    return rows, chunk.present


def _infer(method: Method, state: Any, values: dict[str, Any], batch: Batch, *_: Any) -> Arrays:
    """Return the estimates of a batch's local sites, averaged over the values of its discrete sites."""

    def read(trace: Trace) -> Arrays:
        return {name: _estimate(site, method.program) for name, site in _unknown(trace).items()}

    rows, weights = method.infer(state, values, batch, read)
    if len(weights) == 1:
        return {name: row[0] for name, row in rows.items()}
    return {
        name: (weights.reshape(*weights.shape, *[1] * (row.ndim - 2)) * row).sum(0)
        for name, row in rows.items()
    }


def _score(method: Method, state: Any, values: dict[str, Any], batch: Batch, *_: Any) -> Arrays:
    """Return the log probability of each document's held-out tokens."""
    cells = batch[_HELD_OUT]
    read = partial(next_token, method.program, cells=cells)
    if isinstance(method, NaturalGradient):
        documents = method.solved(values, batch)
        chain, weights = quickest_chain(documents, values, method.thinning), documents.weights
        probabilities = chain.means(jax.random.key(0), read, _SCORED_DRAWS, is_linear=True)
    else:
        probabilities, weights = method.infer(state, values, batch, read)
    mixed = (weights[:, cells.documents, None] * probabilities).sum(0)
    return {_HELD_OUT: cells.sum_by_document(cells.values * jnp.log(mixed + 1e-30))}


def _draw_documents(
    method: Method, state: Any, values: dict[str, Any], batch: Batch, keys: Array, place: Array
) -> Arrays:
    def read(trace: Trace) -> Arrays:
        sites = (site for site in _unknown(trace).values() if not _is_predicted(site, method.program))
        return {site["name"]: by_document(site, site["value"]) for site in sites}

    draws = method.draw_documents(
        jax.vmap(jax.random.fold_in, (0, None))(keys, place), state, values, batch, read
    )
    return {name: jnp.moveaxis(rows, 0, 1) for name, rows in draws.items()}


def _draw_shared(
    method: Method, keys: Array, state: Any, batch: Batch, names: tuple[str, ...]
) -> dict[str, Any]:
    def draw(key: Array) -> dict[str, Any]:
        if isinstance(state, Summary):
            values = state.sample(key, method.program, batch)
        else:
            values = method.sample(key, state, batch)
        values = shared_values(run(method.program.model, batch, values), method.program) | values
        return {name: values[name] for name in names}

    return jax.lax.map(draw, keys)


def _unknown(trace: Trace) -> Trace:
    """Return the local sites that are latent, predicted or deterministic."""
    kinds = ("sample", "deterministic")
    return {
        name: site
        for name, site in trace.items()
        if site["type"] in kinds and is_local(site) and not site.get("is_observed")
    }


def _is_predicted(site: Site, program: Program) -> bool:
    """Return whether the site was observed in the fit, and lacks its column now."""
    return site["type"] == "sample" and not any(site["name"] in names for names in program.sites)


def _estimate(site: Site, program: Program) -> Array:
    """Return what `infer` reports for a site: its value, or if it is predicted, its mean or probabilities."""
    if site["type"] == "deterministic":
        return jnp.asarray(site["value"])
    value, distribution = site["value"], unwrapped(site["fn"])
    if isinstance(distribution, dist.CategoricalLogits | dist.CategoricalProbs):
        probabilities = jnp.broadcast_to(
            distribution.probs, (*site["fn"].shape(), distribution.probs.shape[-1])
        )
        value = (
            probabilities if _is_predicted(site, program) else jax.nn.one_hot(value, probabilities.shape[-1])
        )
    elif _is_predicted(site, program):
        value = site["fn"].mean
    return by_document(site, value)


def check_size(n: int, size: int) -> None:
    """Raise an error if `n` draws of `size` numbers would take too much memory."""
    if n * size > MOST_NUMBERS:
        raise ValueError(
            f"{n:,} draws of {size:,} numbers are over the limit of {MOST_NUMBERS:,}. Lower n, "
            "or name the `sites` to keep."
        )
