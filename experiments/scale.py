"""Time and memory as the corpus grows, and the figures behind the cost model. Run it on a quiet machine.

It runs on whatever device JAX finds. `experiments.gpu` compares that device with the CPU and the peers.
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import cotopic
from cotopic import cli
from cotopic.models import Batches
from cotopic.runtime import RUN
from experiments._harness import Row, Run, grid, measure, purity, shuffled, varied
from experiments._planted import SEED, planted_topics, synthetic
from experiments.mdc_corpora import NEWS, cluster, load
from experiments.topics_benchmark import quality

N_HELD = 2000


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


def topics(documents: int, n_topics: int, n_words: int) -> Row:
    """LDA from a corpus file of synthetic documents."""
    truth = planted_topics(n_topics, n_words)
    held = synthetic(N_HELD, truth, 1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "synthetic.corpus")
        cotopic.write_corpus(cotopic.Corpus(synthetic(documents, truth, 0)), file)
        fit = measure(fit_file, cotopic.LDA(n_topics, random_state=SEED), file)
        found = fit.result.means["topic_words"]
        row = {"seconds": fit.seconds, "peak GB": fit.peak_gb, "file GB": file.stat().st_size / 1e9}
        row["epochs"], row["converged"] = fit.result.n_epochs, fit.result.converged
        row["mean prior"] = fit.result.means["doc_topic_prior"].mean()
        row["matched"] = n_matched(truth, found)
        row["perplexity"] = quality(found, held, held)["perplexity"]
        row["the truth's"] = quality(truth + 1e-12, held, held)["perplexity"]
        return row


def fit_stm(model: Any, file: Path, covariate: np.ndarray) -> Any:
    return model.fit(cotopic.read_corpus(file), columns={"x": covariate}).posterior_


def structural_topics(documents: int, n_topics: int, n_words: int) -> Row:
    """STM from a corpus file, with a covariate that says whether a document's leading topic is an odd one."""
    truth, covariate = planted_topics(n_topics, n_words), np.arange(documents) % n_topics % 2.0
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "synthetic.corpus")
        cotopic.write_corpus(cotopic.Corpus(synthetic(documents, truth, 0, lead=1.0)), file)
        fit = measure(fit_stm, cotopic.STM(n_topics, prevalence="x", random_state=SEED), file, covariate)
    matched = n_matched(truth, fit.result.means["topic_words"])
    row = {"seconds": fit.seconds, "peak GB": fit.peak_gb, "epochs": fit.result.n_epochs}
    return row | {"converged": fit.result.converged, "matched": matched}


def n_matched(truth: np.ndarray, found: np.ndarray) -> int:
    """Return how many planted topics have a found one of their own, at a cosine of at least 0.9."""
    cosines = truth @ found.T / np.outer(np.linalg.norm(truth, axis=1), np.linalg.norm(found, axis=1))
    return int(np.sum(cosines[linear_sum_assignment(cosines, maximize=True)] >= 0.9))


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
    """MDC on varied copies of 20 Newsgroups."""
    corpus, classes, n_classes = load("Classic3" if quick else NEWS, SEED, quick)
    rows = shuffled(np.tile(np.arange(len(corpus)), copies), SEED)
    larger = cotopic.Corpus(varied(corpus.counts[rows], SEED)) if copies > 1 else corpus[rows]
    fit = measure(cluster, cotopic.MDC(n_classes, random_state=SEED), larger)
    scores = {"purity": purity(classes[rows], fit.result), "seconds": fit.seconds, "peak GB": fit.peak_gb}
    return {"documents": len(rows), **scores}


def with_fit(rows: pd.DataFrame) -> pd.DataFrame:
    """Least squares of the relative error for: time = topics * (a * cells + b * words)."""
    terms = rows[["cells", "n_words"]].to_numpy() * rows[["n_topics"]].to_numpy()
    costs = np.linalg.lstsq(terms / rows[["ms a step"]].to_numpy(), np.ones(len(rows)))[0]
    return rows.assign(modelled=terms @ costs, **{"a, ns": 1e6 * costs[0], "b, ns": 1e6 * costs[1]})


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("scale", __doc__, argv)
    quick = run.quick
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

    run.table("topics", run.jobs(topics, [large]), digits=2)
    run.table("stm", run.jobs(structural_topics, [large | {"n_topics": 10 if quick else 30}]), digits=2)
    run.table("command", run.jobs(command, copies).drop(columns="quick"), digits=2)
    run.table("steps", with_fit(run.jobs(step_cost, steps)), digits=2)
    run.table("clusters", run.jobs(clusters, copies).drop(columns="quick"))


if __name__ == "__main__":
    main()
