"""Reading a program before anything is compiled.

What cannot be fitted is refused here, by the site's name.
"""

import difflib
import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from cotopic.inference._conjugate import family_of
from cotopic.inference._program import (
    DOCUMENTS,
    Model,
    Program,
    Site,
    Sites,
    Trace,
    column,
    data_of,
    is_local,
    is_mixture,
    log_density,
    run,
    to_support,
    unwrapped,
)
from cotopic.inference._tracing import Traced, labelled
from cotopic.models import Batch, Runs, WordLikelihood, Words
from cotopic.runtime import warn

# Joint values of a document's discrete sites. Each is solved separately, so a step's cost grows with them.
MOST_BRANCHES = 1024

_PLATE = f"`numpyro.plate({DOCUMENTS!r}, batch.size)`"
_WORDS = ".words"
_UPDATES = "conjugate", "gradient", "point"


class UnreadColumnWarning(UserWarning):
    """The data has a column that the program never reads."""


@dataclass(frozen=True)
class _RecordingBatch(Batch):
    """A batch that records the columns that the program asked for and did not get."""

    absent: dict[str, str | None] = field(default_factory=dict)

    def get(self, name: str) -> Any:
        if name not in self.columns:
            self.absent.setdefault(name, None)
        return super().get(name)

    def __getitem__(self, name: str) -> Any:
        try:
            return super().__getitem__(name)
        except KeyError as error:
            raise KeyError(f"{error.args[0]} To an estimator, pass columns={{{name!r}: ...}}.") from None


def survey(model: Model, batch: Batch, fitted: Sites | None = None, *, is_guided: bool = False) -> Program:
    """Return the `Program` found by tracing the model. With `fitted`, sites keep their roles in that fit.

    With `is_guided`, a guide of the user's may read the columns, and may hold mutable state.
    """
    if not callable(model):
        raise TypeError(
            f"model must be a NumPyro program, got a {type(model).__name__}. "
            "A fitted estimator's is its `posterior_.model`."
        )
    absent: dict[str, str | None] = {}  # for each column that is missing, the site that went without it
    trace: Trace = {}
    # The values of `Data` are no part of the fingerprint.
    ones = {name: np.ones_like(value) for name, value in data_of(model).items()}
    stand_in = partial(model, **ones)

    def note(site: Site) -> None:
        if site["type"] == "sample" and is_local(site):
            absent.update({name: site["name"] for name, culprit in absent.items() if culprit is None})

    def start(batch: Batch) -> Any:
        trace.update(run(stand_in, _RecordingBatch(**vars(batch), absent=absent), fill=note))
        _check_sites(trace, batch, fitted, is_guided)
        latent = {name: site for name, site in trace.items() if _is_unknown(site)}
        maps = {
            name: to_support(site).inv(site["value"])
            for name, site in latent.items()
            if not _is_discrete(site)
        }
        return {name: site["value"] for name, site in latent.items()}, maps

    first = Traced(start, batch)
    layouts = first.outputs[0]
    takers = {name: set[str]() for name in trace}  # the word likelihoods that take a site's value as it is
    mixtures: dict[str, str] = {}

    def outputs(batch: Batch, values: Any) -> Any:
        given = run(stand_in, batch, values)
        samples = {name: site for name, site in given.items() if site["type"] == "sample"}
        for name, site in samples.items():
            mixtures.update((name, read) for read in batch.columns if _is_plain_mixture(site, batch, read))
            if is_mixture(words := unwrapped(site["fn"])):
                for latent, value in values.items():
                    if value is words.weights or value is words.topics:
                        takers[latent].add(name)
        terms = {name: log_density(site) for name, site in samples.items()}
        observed = {name: site["value"] for name, site in samples.items() if site["is_observed"]}
        derived = {name: site["value"] for name, site in given.items() if site["type"] == "deterministic"}
        return terms, observed, derived

    second = Traced(outputs, batch, layouts)
    terms, observed, derived = second.sources(_labelled(batch), labelled(layouts))
    reaches = {
        source: frozenset(
            name for name, sources in terms.items() if name != source and _reads(sources, source)
        )
        for source in [*layouts, *map(column, batch.columns)]
    }
    words = {
        name: read
        for name in observed
        for read in batch.columns
        if column(read) + _WORDS in _data_of(trace[name], terms[name], observed[name])
    }
    read_by = {
        name: [c for c in batch.columns if _reads(_union(value), column(c))]
        for name, value in observed.items()
    }
    observes = {name: columns[0] for name, columns in read_by.items() if len(columns) == 1}
    _check_shared_terms(trace, terms, layouts)
    read = _union((terms, derived))
    _check_columns([name for name in batch.columns if not _reads(read, column(name))], absent, is_guided)

    widths = {batch[column].shape[1] for column in words.values()}
    sites = _roles(trace, reaches, words, widths) if fitted is None else _as_fitted(fitted, trace)
    families = {name: family_of(trace[name]) or "" for name in sites.local_conjugate + sites.conjugate}
    kinds = {name: type(unwrapped(site["fn"])) for name, site in trace.items() if site["type"] == "sample"}
    mixes = {
        name: frozenset(term for term in takers[name] if issubclass(kinds[term], Words))
        for name, family in families.items()
        if family == "dirichlet"
    }
    return Program(
        fingerprint=first.fingerprint + second.fingerprint,
        sites=sites,
        kinds=tuple(kinds.values()),
        model=model,
        layouts=layouts,
        families=families,
        reaches=reaches,
        taken=frozenset(name for name in families if takers[name]),
        mixes=mixes,
        observes=observes,
        words=words,
        mixtures=mixtures,
        branches=math.prod(_count_values(trace[name]) for name in sites.discrete),
        stated=frozenset(name for name in layouts if "update" in trace[name].get("infer", {})),
    )


def _is_plain_mixture(site: Site, batch: Batch, column: str) -> bool:
    """Return whether the site is a mixture of topics, unweighted, and observes this sparse column."""
    given = site["fn"].base_dist if isinstance(site["fn"], dist.ExpandedDistribution) else site["fn"]
    is_one_term = site["scale"] is None and site["fn"].batch_shape == (batch.size,)
    observes = isinstance(site["value"], Runs) and site["value"] is batch[column]
    return is_mixture(given) and is_one_term and observes


def _is_unknown(site: Site) -> bool:
    return site["type"] == "param" or (site["type"] == "sample" and not site["is_observed"])


def _is_discrete(site: Site) -> bool:
    return site["type"] == "sample" and site["fn"].support.is_discrete


def _labelled(batch: Batch) -> Any:
    """Return a batch of labels: each array's column. A sparse column's word indices get their own label."""
    columns = {
        name: replace(part, words=column(name) + _WORDS, values=column(name), documents=column(name))  # type: ignore[arg-type]
        if isinstance(part, Runs)
        else column(name)
        for name, part in batch.columns.items()
    }
    return Batch(columns, *["batch"] * 4)  # type: ignore[arg-type]


def _union(sources: Any) -> frozenset[str]:
    return frozenset().union(*jax.tree.leaves(sources))


def _reads(sources: frozenset[str], source: str) -> bool:
    return source in sources or source + _WORDS in sources


def _data_of(site: Site, term: frozenset[str], value: Any) -> frozenset[str]:
    """Return the labels of the data that an observed site explains. A factor explains all that it reads."""
    return term if isinstance(unwrapped(site["fn"]), dist.Unit) else _union(value)


def _roles(
    trace: Trace, reaches: dict[str, frozenset[str]], words: dict[str, str], widths: set[int]
) -> Sites:
    """Return the sites, grouped by the update that the variational steps will give them."""
    latent = {
        name: site for name, site in trace.items() if site["type"] == "sample" and not site["is_observed"]
    }
    local = [name for name, site in latent.items() if is_local(site)]
    hierarchical = frozenset(local).union(*(reaches[name] for name in local)).difference(words)
    roles: dict[str, list[str]] = {role: [] for role in Sites._fields}
    for name, site in trace.items():
        update = site.get("infer", {}).get("update")
        if site["type"] == "param" or update == "point":
            roles["params"].append(name)
        elif name in latent and _is_discrete(site):
            roles["discrete"].append(name)
        elif name in latent and is_local(site):
            roles["local_conjugate" if family_of(site) and update != "gradient" else "local_other"].append(
                name
            )
        elif name in latent:
            # A prior of the documents' sites has no counts of its own, unless it is itself over the words.
            is_above = reaches[name] & hierarchical and widths.isdisjoint(site["fn"].shape())
            is_conjugate = update == "conjugate" or (family_of(site) and not is_above and not update)
            roles["conjugate" if is_conjugate else "other"].append(name)
        elif site["type"] == "sample":
            roles["observed"].append(name)
    return Sites(**{role: tuple(names) for role, names in roles.items()})


def _as_fitted(fitted: Sites, trace: Trace) -> Sites:
    """Return the roles of an earlier fit. A site that is no longer observed gets none, and is predicted."""
    known = {name for names in fitted for name in names}
    now = {name for name, site in trace.items() if site["type"] in ("sample", "param")}
    if changed := sorted(known.symmetric_difference(now) - set(fitted.observed)):
        raise ValueError(
            f"The program is not the one that was fitted: they differ in the site {changed[0]!r}."
        )
    observed = tuple(name for name, site in trace.items() if site.get("is_observed"))
    kept = Sites(*(tuple(name for name in names if name not in observed) for names in fitted))
    return kept._replace(observed=observed)


def _check_sites(trace: Trace, batch: Batch, fitted: Sites | None, is_guided: bool) -> None:
    """Raise an error that names the first site or plate that the engine cannot fit."""
    if DOCUMENTS not in trace or trace[DOCUMENTS]["args"][0] != batch.size:
        raise ValueError(f"The program needs {_PLATE} around its per-document sites.")
    if fitted is None and not any(site.get("is_observed") for site in trace.values()):
        raise ValueError("The program observes nothing: pass `obs=batch.counts` to its site of words.")
    branches = 1
    for name, site in trace.items():
        if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
            raise ValueError(
                f"The plate {name!r} subsamples. The engine makes the batches: drop `subsample_size`."
            )
        if site["type"] == "mutable" and not is_guided:
            raise ValueError(
                f"The site {name!r} is mutable state, which only a fit with your own `guide=` keeps."
            )
        if site["type"] in ("sample", "param"):
            _check_site(site, batch)
        if "update" in site.get("infer", {}):
            _check_update(site, is_guided and fitted is None)
        if _is_unknown(site) and _is_discrete(site) and not (fitted and name in fitted.observed):
            branches *= _count_values(site)
            if branches > MOST_BRANCHES:
                raise ValueError(
                    f"With the site {name!r}, "
                    f"a document's discrete sites have {branches:,} joint values; the "
                    f"limit is {MOST_BRANCHES:,}. Sum some out in the program."
                )


def _check_site(site: Site, batch: Batch) -> None:
    name = site["name"]
    if any(frame.name == DOCUMENTS and frame.dim != -1 for frame in site["cond_indep_stack"]):
        raise ValueError(
            f"At the site {name!r}, the plate {DOCUMENTS!r} needs dim=-1: make it the outer one."
        )
    if site["type"] == "param":
        if is_local(site):
            raise ValueError(f"The parameter {name!r} is inside the plate {DOCUMENTS!r}: move it out.")
    elif not site["is_observed"]:
        if site["scale"] is not None or isinstance(site["fn"], dist.MaskedDistribution):
            raise ValueError(f"The latent site {name!r} is scaled or masked: do that to observed sites only.")
    elif isinstance(site["value"], Runs):
        if not isinstance(unwrapped(site["fn"]), WordLikelihood) and _is_numpyros(unwrapped(site["fn"])):
            raise ValueError(f"The site {name!r} needs dense counts: write `obs=batch.counts.todense()`.")
    elif is_local(site) and not isinstance(unwrapped(site["fn"]), dist.Unit):
        ours = jnp.shape(site["value"])[: jnp.ndim(site["value"]) - site["fn"].event_dim]
        if len(ours) > len(site["fn"].batch_shape) or ours[-1:] not in ((), (batch.size,)):
            raise ValueError(
                f"The site {name!r} observes the shape {jnp.shape(site['value'])}, but its distribution has "
                f"{site['fn'].shape()}. Give a document's several values `.to_event(1)`, "
                "and one value no axis."
            )


def _check_update(site: Site, is_guided: bool) -> None:
    """Raise an error if the site cannot have the update that its `infer` asks for."""
    name, update = site["name"], site["infer"]["update"]
    faults = {
        f"it must be one of {list(_UPDATES)}": update not in _UPDATES,
        "only a continuous latent site has a choice": site["is_observed"] or _is_discrete(site),
        "only a Dirichlet, Beta or Gamma is conjugate": update == "conjugate" and not family_of(site),
        "only a global site can be a point": update == "point" and is_local(site),
        "with your own guide, give it a `Delta` there": update == "point" and is_guided,
    }
    for fault in filter(faults.get, faults):
        raise ValueError(f"The site {name!r} asks for the update {update!r}, but {fault}.")


def _is_numpyros(distribution: dist.Distribution) -> bool:
    return type(distribution).__module__.startswith("numpyro.")


def _count_values(site: Site) -> int:
    """Return the number of values of a discrete latent site, or raise an error if it cannot be enumerated."""
    if not (is_local(site) and len(site["fn"].shape()) == 1 and site["fn"].has_enumerate_support):
        raise ValueError(
            f"The site {site['name']!r} is discrete and latent, "
            "and not one choice for each document among a few "
            "values. If it is data, give it its column; if not, sum it out, "
            "as `Words` does each word's topic."
        )
    return len(site["fn"].enumerate_support(expand=False))


def _check_shared_terms(trace: Trace, terms: dict[str, frozenset[str]], layouts: dict[str, Any]) -> None:
    """Raise an error if a global term depends on the batch, since it is counted once for the corpus."""
    shared = {name for name in layouts if not is_local(trace[name])}
    for name, sources in terms.items():
        if not is_local(trace[name]) and sources - shared:
            raise ValueError(
                f"The site {name!r} depends on the batch's documents: move it inside {_PLATE}, with one term "
                "for each document."
            )


def _check_columns(unread: list[str], absent: dict[str, str | None], is_guided: bool) -> None:
    """Warn of each column that is never read, or raise an error if it looks like a misspelt one."""
    for name in unread:
        for meant in difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.75):
            site = f", so the site {absent[meant]!r} observes nothing" if absent[meant] else ""
            raise ValueError(f"The data has the column {name!r}, but the program asks for {meant!r}{site}.")
        if not is_guided and name != "counts":
            asked = f" It asks for {sorted(absent)}, which the data lacks." if absent else ""
            warn(f"The program never reads the column {name!r}.{asked}", UnreadColumnWarning)
