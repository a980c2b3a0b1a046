"""LDA against tomotopy and scikit-learn: held-out perplexity, coherence, time and memory.

Every tool's topics go through one scorer. Each fit runs in a new process, with compilation included.
tomotopy is scored twice: once it has run for as long as cotopic did, and after 500 sweeps.
"""

import os
import time
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation

from cotopic import LDA
from cotopic.analysis import coherence, completion_perplexity, mixture
from cotopic.datasets import load_20newsgroups, load_film_reviews, load_poliblog
from experiments._harness import Row, Run, grid, measure, shuffled

CORPORA = {"20 Newsgroups": load_20newsgroups, "film reviews": load_film_reviews, "poliblog": load_poliblog}
WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
PRIOR_INTERVAL = 10  # sweeps after which tomotopy learns its prior


@cache
def split(corpus: str, seed: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """A tenth of the documents is held out, without the words that training never saw."""
    counts = shuffled(CORPORA[corpus]().counts, seed)
    n_held = -(-counts.shape[0] // 10)
    train, held = counts[n_held:], counts[:n_held]
    seen = train.sum(axis=0) > 0
    return train[:, seen], held[:, seen]


def quality(topic_words: np.ndarray, train: sparse.csr_array, held: sparse.csr_array) -> Row:
    """50 EM steps fit a held-out document's proportions to one half of it, and the other is scored."""
    topic_words = topic_words / topic_words.sum(axis=1, keepdims=True)

    def proportions_of(seen: sparse.csr_array, rows: slice) -> np.ndarray:
        proportions, ratios = np.ones((seen.shape[0], len(topic_words))), seen.copy()
        for _ in range(50):
            ratios.data = seen.data / mixture(seen, proportions, topic_words)
            proportions = proportions * (ratios @ topic_words.T) + 0.1
        return proportions / proportions.sum(axis=1, keepdims=True)

    return {
        "perplexity": completion_perplexity(np.random.default_rng(0), held, topic_words, proportions_of),
        "NPMI": coherence(train, np.argsort(-topic_words)[:, :10]).mean(),
    }


def tokens(counts: sparse.csr_array) -> list[list[str]]:
    """Documents as tomotopy takes them."""
    words = np.arange(counts.shape[1]).astype(str).astype(object)
    flat = np.repeat(words[counts.indices], counts.data.astype(int))
    return [list(document) for document in np.split(flat, counts.sum(axis=1).astype(int).cumsum()[:-1])]


def fit_estimator(estimator: Any, counts: sparse.csr_array) -> np.ndarray:
    return estimator.fit(counts).components_


def fit_tomotopy(
    counts: sparse.csr_array, topics: int, seed: int, sweeps: int, seconds: float = 0
) -> tuple[np.ndarray, int]:
    """Return its topics and its number of sweeps, once it has made `sweeps` and run for `seconds`."""
    import tomotopy

    start, model = time.perf_counter(), tomotopy.LDAModel(k=topics, alpha=0.1, eta=0.01, seed=seed)
    for document in tokens(counts):
        model.add_doc(document)
    model.train(sweeps, workers=WORKERS)
    while time.perf_counter() - start < seconds:
        model.train(PRIOR_INTERVAL, workers=WORKERS)
    topic_words = np.zeros((topics, counts.shape[1]), np.float32)
    topic_words[:, list(map(int, model.used_vocabs))] = list(map(model.get_topic_word_dist, range(topics)))
    return topic_words, model.global_step


def compare(corpus: str, topics: int, seed: int, sweeps: int) -> list[Row]:
    train, held = split(corpus, seed)
    ours = measure(fit_estimator, LDA(topics, random_state=seed), train)
    fits = [("cotopic", ours)]
    for length in (PRIOR_INTERVAL, ours.seconds), (sweeps, 0):
        peer = measure(fit_tomotopy, train, topics, seed, *length)
        fits.append((f"tomotopy, {peer.result[1]} sweeps", peer._replace(result=peer.result[0])))
    return [
        {"tool": tool, **quality(fit.result, train, held), "seconds": fit.seconds, "GB": fit.peak_gb}
        for tool, fit in fits
    ]


def alone(corpus: str, topics: int, seed: int) -> Row:
    train, held = split(corpus, seed)
    fit = measure(fit_estimator, LDA(topics, random_state=seed), train)
    return {**quality(fit.result, train, held), "seconds": fit.seconds}


def scikit_learn(corpus: str, topics: int, seed: int) -> Row:
    train, held = split(corpus, seed)
    priors = {"doc_topic_prior": 0.1, "topic_word_prior": 0.01}
    estimator = LatentDirichletAllocation(topics, n_jobs=WORKERS, random_state=seed, **priors)
    fit = measure(fit_estimator, estimator, train)
    return {"tool": "scikit-learn, 10 passes", **quality(fit.result, train, held), "seconds": fit.seconds}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("topics_benchmark", __doc__, argv)
    corpus, topics, sweeps = ("poliblog", 10, 50) if run.quick else ("20 Newsgroups", 50, 500)
    main_case: dict[str, list] = {"corpus": [corpus], "topics": [topics]}
    jobs = grid(**main_case, seed=range(1 if run.quick else 3), sweeps=[sweeps])
    if not run.quick:
        jobs += grid(corpus=["poliblog"], topics=[10], seed=range(3), sweeps=[500])
        jobs += grid(corpus=["film reviews"], topics=[50], seed=[0], sweeps=[500])
    rows = run.jobs(compare, jobs).drop(columns="sweeps")
    others = run.jobs(scikit_learn, grid(**main_case, seed=[0]))
    run.table("topics", pd.concat([rows, others]))
    seeds = run.jobs(alone, grid(**main_case, seed=range(1 if run.quick else 10)))
    run.table("seeds", seeds[["perplexity", "NPMI", "seconds"]].agg(["mean", "std"]).reset_index())


if __name__ == "__main__":
    main()
