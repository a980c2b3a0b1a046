"""Time and memory as the corpus grows, and the figures behind the cost model. Run it on a quiet machine.

It runs on whatever device JAX finds. On an accelerator it also measures the two targets that are set for
one: LDA against tomotopy at equal perplexity, and MDC once it is compiled.
"""

import contextlib
import io
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import cotopic
from cotopic import cli
from cotopic.corpus import blocks, stack
from cotopic.models import Batches
from cotopic.runtime import RUN
from experiments._harness import Row, Run, grid, measure, purity, shuffled
from experiments.mdc_corpora import NEWS, cluster, load
from experiments.topics_benchmark import WORKERS, quality, tokens

SEED = 20
LENGTH = 100  # tokens in a synthetic document
N_HELD = 2000
MOST_SWEEPS = 1000


def planted_topics(n_topics: int, n_words: int) -> np.ndarray:
    """Zipf's law over the words, which each topic bends in its own way."""
    frequencies = 1 / (np.arange(n_words) + 30)
    return np.random.default_rng(SEED).dirichlet(0.05 * n_words * frequencies / frequencies.sum(), n_topics)


def synthetic(n_documents: int, topic_words: np.ndarray, seed: int) -> sparse.csr_array:
    """Documents drawn from LDA with a prior of 0.1, a block at a time."""
    (n_topics, n_words), rng = topic_words.shape, np.random.default_rng([SEED, seed])

    def drawn() -> Iterator[sparse.csr_array]:
        for start in range(0, n_documents, 20_000):
            size = min(20_000, n_documents - start)
            shares = rng.multinomial(LENGTH, rng.dirichlet(np.full(n_topics, 0.1), size)).T
            rows = np.concatenate([np.repeat(np.arange(size), of_topic) for of_topic in shares])
            words = [
                rng.choice(n_words, n, p=p) for n, p in zip(shares.sum(axis=1), topic_words, strict=True)
            ]
            yield sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(words))), (size, n_words))

    return stack(drawn())


def run_command(*arguments: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(arguments):
            raise RuntimeError(f"cotopic {' '.join(arguments)} failed.")


def command(copies: int, quick: bool) -> Row:
    """`cotopic topics` on copies of 20 Newsgroups in one LDA-C file: reading, fitting and the report."""
    counts = load("Classic3" if quick else NEWS, SEED, quick)[0].counts
    cells = (zip(row.indices, row.data, strict=True) for row in counts)
    text = "".join(f"{len(c := [f'{word}:{n:g}' for word, n in row])} {' '.join(c)}\n" for row in cells)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "news.ldac")).write_text(text * copies)
        done = measure(run_command, "topics", str(file), "-k", "50", "--out", f"{folder}/out")
    return {"documents": copies * counts.shape[0], "seconds": done.seconds, "peak GB": done.peak_gb}


def fit_file(model: Any, file: Path) -> Any:
    return model.fit(cotopic.read_corpus(file)).posterior_


def fit_tomotopy(file: Path, n_topics: int, held: sparse.csr_array, perplexity: float) -> Row:
    """Its time until it is as good as `perplexity`, not counting the scoring."""
    import tomotopy

    counts, start = cotopic.read_corpus(file).counts, time.perf_counter()
    model = tomotopy.LDAModel(k=n_topics, alpha=0.1, eta=0.01, seed=SEED)
    for document in (document for block in blocks(counts) for document in tokens(block)):
        model.add_doc(document)
    seconds, reached = time.perf_counter() - start, np.inf
    while reached > perplexity and model.global_step < MOST_SWEEPS:
        start = time.perf_counter()
        model.train(20, workers=WORKERS)
        seconds += time.perf_counter() - start
        topic_words = np.full((n_topics, counts.shape[1]), 1e-12)
        topic_words[:, list(map(int, model.used_vocabs))] = [*map(model.get_topic_word_dist, range(n_topics))]
        reached = quality(topic_words, held, held)["perplexity"]
    return {"tomotopy's seconds": seconds, "sweeps": model.global_step, "tomotopy's perplexity": reached}


def topics(documents: int, n_topics: int, n_words: int, peer: bool) -> Row:
    """LDA from a corpus file of synthetic documents."""
    truth = planted_topics(n_topics, n_words)
    held = synthetic(N_HELD, truth, 1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "synthetic.corpus")
        cotopic.write_corpus(cotopic.Corpus(synthetic(documents, truth, 0)), file)
        fit = measure(fit_file, cotopic.LDA(n_topics, random_state=SEED), file)
        found = fit.result.means["topic_words"]
        cosines = truth @ found.T / np.outer(np.linalg.norm(truth, axis=1), np.linalg.norm(found, axis=1))
        row = {"seconds": fit.seconds, "peak GB": fit.peak_gb, "file GB": file.stat().st_size / 1e9}
        row["epochs"] = fit.result.n_epochs
        row["matched"] = np.sum(cosines[linear_sum_assignment(cosines, maximize=True)] >= 0.9)
        row["perplexity"] = quality(found, held, held)["perplexity"]
        row["the truth's"] = quality(truth + 1e-12, held, held)["perplexity"]
        # Both tools end close to the truth, so "equal" has to allow for their noise: 1%.
        return row | (
            measure(fit_tomotopy, file, n_topics, held, 1.01 * row["perplexity"]).result if peer else {}
        )


def step_cost(documents: int, n_topics: int, n_words: int, batch_size: int) -> Row:
    """The time of a step, from the difference between a long and a short fit that are both compiled."""
    counts = cotopic.Corpus(synthetic(documents, planted_topics(n_topics, n_words), 0))
    model = cotopic.LDA(n_topics, batch_size=batch_size, random_state=SEED)
    batches = Batches(counts, size=batch_size)

    def seconds(epochs: int) -> float:
        start = time.perf_counter()
        model.set_params(max_epochs=epochs, tol=None).fit(counts)
        return time.perf_counter() - start

    seconds(1)
    step = (seconds(3) - seconds(1)) / (2 * batches.per_epoch)
    return {"cells": batches.shape[1] * RUN, "ms a step": 1000 * step}


def clusters(copies: int, quick: bool) -> Row:
    """MDC on copies of 20 Newsgroups."""
    corpus, classes, n_classes = load("Classic3" if quick else NEWS, SEED, quick)
    rows = shuffled(np.tile(np.arange(len(corpus)), copies), SEED)
    fit = measure(cluster, cotopic.MDC(n_classes, random_state=SEED), corpus[rows])
    scores = {"purity": purity(classes[rows], fit.result), "seconds": fit.seconds, "peak GB": fit.peak_gb}
    return {"documents": len(rows), **scores}


def second_fit(model: Any, corpus: cotopic.Corpus) -> tuple[np.ndarray, float]:
    model.fit(corpus)
    start = time.perf_counter()
    return model.fit(corpus).labels_, time.perf_counter() - start


def compiled_clusters(quick: bool) -> Row:
    corpus, classes, n_classes = load("Classic3" if quick else NEWS, SEED, quick)
    labels, seconds = measure(second_fit, cotopic.MDC(n_classes, random_state=SEED), corpus).result
    return {"seconds": seconds, "purity": purity(classes, labels)}


def with_fit(rows: pd.DataFrame) -> pd.DataFrame:
    """Least squares of the relative error for: time = topics * (a * cells + b * words)."""
    terms = rows[["cells", "n_words"]].to_numpy() * rows[["n_topics"]].to_numpy()
    costs = np.linalg.lstsq(terms / rows[["ms a step"]].to_numpy(), np.ones(len(rows)))[0]
    return rows.assign(modelled=terms @ costs, **{"a, ns": 1e6 * costs[0], "b, ns": 1e6 * costs[1]})


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("scale", __doc__, argv)
    quick, peer = run.quick, jax.default_backend() != "cpu"
    copies = grid(copies=[1, 2] if quick else [1, 10], quick=[quick])
    size = (3000, 10, 2000) if quick else (1_000_000, 100, 20_000)
    large = dict(zip(("documents", "n_topics", "n_words"), size, strict=True))
    shapes = (
        [(1000, 10, 2000, 50), (1000, 10, 2000, 200)]
        if quick
        else [
            (5_000, 100, 20_000, 320),
            (20_000, 100, 20_000, 320),
            (10_000, 100, 20_000, 80),
            (10_000, 100, 20_000, 1280),
            (10_000, 100, 80_000, 320),
            (10_000, 25, 20_000, 320),
        ]
    )
    steps: list[Row] = [dict(zip([*large, "batch_size"], shape, strict=True)) for shape in shapes]

    run.table("topics", run.jobs(topics, [large | {"peer": peer}]).drop(columns="peer"), digits=2)
    run.table("compiled_clusters", run.jobs(compiled_clusters, [{"quick": quick}]).drop(columns="quick"))
    run.table("command", run.jobs(command, copies).drop(columns="quick"), digits=2)
    run.table("steps", with_fit(run.jobs(step_cost, steps)), digits=2)
    run.table("clusters", run.jobs(clusters, copies).drop(columns="quick"))


if __name__ == "__main__":
    main()
