"""Whether the 95% intervals of `cotopic.effects` can be trusted.

null: how often they exclude zero for a covariate that is noise. planted: how often they hold a known effect,
and how wide they are, beside topica's STM and stm's method of composition on our own posterior's draws.
finding: Gadarian and Albertson's. The peer needs the extra `cotopic[peers]`.
"""

import warnings
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.optimize import linear_sum_assignment

import cotopic
from cotopic import datasets
from experiments._harness import Run, grid

Rows = list[dict[str, Any]]

N_TOPICS, N_WORDS, N_DOCUMENTS = 5, 300, 600
SHIFT = np.array([0.8, -0.6, 0.3, 0, 0])  # of the treated documents' log odds
SPREAD = 1.5


def null(corpus: str, seed: int, n_covariates: int) -> Rows:
    rng = np.random.default_rng(seed)
    groups: dict[str, Any]
    if corpus == "gadarian":
        documents, columns = datasets.load_gadarian()
        model, groups = cotopic.LDA(3, random_state=seed).fit(documents), {"treatment shuffled": None}
        noise = [rng.permutation(columns["treatment"]) for _ in range(n_covariates)]
    else:
        documents, columns = datasets.load_state_of_the_union()
        model, speech = cotopic.LDA(30, random_state=seed).fit(documents), columns["address"]
        groups = {"one value a speech": None, "with its groups named": speech, "as independent rows": False}
        draws = (rng.normal(size=speech.max() + 1)[speech] for _ in range(n_covariates))
        noise = [values > 0 if number % 2 else values for number, values in enumerate(draws)]

    def excluded(groups: Any) -> float:
        with warnings.catch_warnings(action="ignore"):
            tables = [cotopic.effects(model, documents, "x", columns={"x": x}, groups=groups) for x in noise]
        return float(np.mean([table.low * table.high > 0 for table in tables]))

    return [{"covariate": name, "excludes zero": excluded(by)} for name, by in groups.items()]


def null_in_the_prior(corpus: str, seed: int) -> dict[str, Any]:
    """The noise is the STM's own covariate."""
    rng = np.random.default_rng(seed)
    if corpus == "gadarian":
        documents, columns = datasets.load_gadarian()
        n_topics, speech, noise = 3, None, {"x": rng.permutation(columns["treatment"])}
    else:
        documents, columns = datasets.load_state_of_the_union()
        n_topics, speech = 30, columns["address"]
        noise = {"x": rng.normal(size=speech.max() + 1)[speech]}
    model = cotopic.STM(n_topics, prevalence="x", random_state=seed).fit(documents, columns=noise)
    table = cotopic.effects(model, documents, "x", columns=noise, groups=speech)
    return {"excludes zero": np.mean(table.low * table.high > 0)}


def finding(seed: int) -> dict[str, Any]:
    documents, columns = datasets.load_gadarian()
    model = cotopic.LDA(3, random_state=seed).fit(documents)
    topic = (model.components_ @ np.isin(documents.vocabulary, ["jobs", "taxes", "welfare"])).argmax()
    row = cotopic.effects(model, documents, "treatment", columns=columns).iloc[topic]
    return {"words": " ".join(model.top_words(6)[topic]), **row[["effect", "low", "high"]]}


def planted(length: int, seed: int) -> Rows:
    """Documents as the STM itself would write them."""
    rng = np.random.default_rng(seed)

    def proportions(treated: np.ndarray) -> np.ndarray:
        return special.softmax(
            np.outer(treated, SHIFT) + rng.normal(0, SPREAD, (len(treated), N_TOPICS)), axis=1
        )

    topics, treated = rng.dirichlet(np.full(N_WORDS, 0.05), N_TOPICS), np.arange(N_DOCUMENTS) % 2
    treated = rng.permutation(treated)
    counts = rng.multinomial(length, proportions(treated) @ topics)
    truth = proportions(np.ones(10**5)).mean(axis=0) - proportions(np.zeros(10**5)).mean(axis=0)

    model = cotopic.LDA(N_TOPICS, random_state=seed).fit(X := sparse.csr_array(counts))
    table = cotopic.effects(model, X, "x", columns={"x": treated})
    draws = model.posterior_.sample(jax.random.key(seed), 25, {"counts": X}, sites=["proportions"])
    found = {
        "cotopic.effects": (model.components_, table[["low", "high"]].to_numpy()),
        "composition of our draws": (model.components_, _composition(draws["proportions"], treated)),
        "topica": _topica(counts, treated, seed),
    }
    rows = []
    for method, (fitted, intervals) in found.items():
        low, high = intervals[linear_sum_assignment(np.sqrt(topics) @ np.sqrt(fitted).T, maximize=True)[1]].T
        holds, slope = np.mean((low <= truth) & (truth <= high)), (low + high) @ truth / (2 * truth @ truth)
        rows.append({"method": method, "holds": holds, "width": np.mean(high - low), "size / truth": slope})
    return rows


def _composition(draws: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """A difference of means in each draw, pooled by Rubin's rules."""
    arms = [np.asarray(draws)[:, treated == arm] for arm in (0, 1)]
    differences = arms[1].mean(axis=1) - arms[0].mean(axis=1)
    within = np.sum([arm.var(axis=1, ddof=1).mean(axis=0) / arm.shape[1] for arm in arms], axis=0)
    margin = 1.96 * np.sqrt(within + (1 + 1 / len(draws)) * differences.var(axis=0, ddof=1))
    return differences.mean(axis=0)[:, None] + np.outer(margin, [-1, 1])


def _topica(counts: np.ndarray, treated: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    import topica

    tokens, design = (
        [np.repeat(np.arange(N_WORDS), row).astype(str).tolist() for row in counts],
        treated[:, None] * 1.0,
    )
    model = topica.STM(N_TOPICS, seed=seed)
    model.fit(tokens, prevalence=design, num_threads=1, progress=False)
    topics = np.zeros((N_TOPICS, N_WORDS))
    topics[:, list(map(int, model.vocabulary))] = model.topic_word
    effects = topica.estimate_effect(model, design, nsims=25, seed=seed)
    return topics, np.array([[effect.ci_low[1], effect.ci_high[1]] for effect in effects])


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("effects", __doc__, argv)
    seeds = range(1 if run.quick else 10)

    rows = run.jobs(planted, grid(length=[20] if run.quick else [20, 100], seed=seeds))
    run.table("planted", rows.drop(columns="seed").groupby(["length", "method"], as_index=False).mean())
    run.table("finding", run.jobs(finding, grid(seed=seeds[:3])), digits=2)

    jobs = grid(corpus=["gadarian"], seed=seeds[:3], n_covariates=[20 if run.quick else 300])
    jobs += grid(corpus=[] if run.quick else ["speeches"], seed=seeds[:1], n_covariates=[40])
    rates = run.jobs(null, jobs).groupby(["corpus", "covariate"])["excludes zero"]
    run.table("null", pd.DataFrame(rates.agg(["mean", "min", "max"])).reset_index())

    jobs = grid(corpus=["gadarian"], seed=range(2 if run.quick else 60))
    jobs += grid(corpus=[] if run.quick else ["speeches"], seed=range(12))
    rates = run.jobs(null_in_the_prior, jobs).groupby("corpus")["excludes zero"]
    run.table("null_in_the_prior", pd.DataFrame(rates.agg(["mean", "count"])).reset_index())


if __name__ == "__main__":
    main()
