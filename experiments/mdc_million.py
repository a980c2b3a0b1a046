"""MDC on a million short documents with given vectors, into 100 clusters, and on 20,000 of them.

The documents are drawn from 100 themes, which overlap in their words and in their vectors.
"""

import time

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans

from cotopic import MDC, Corpus
from experiments._harness import Row, Run, grid, measure
from experiments.mdc_corpora import SEEDS
from experiments.short_texts import accuracy

N_THEMES, N_WORDS, LENGTH, DIMENSIONS = 100, 20_000, 10, 384


def drawn(size: int, n_themes: int) -> tuple[Corpus, np.ndarray]:
    rng = np.random.default_rng(0)
    own_words = rng.integers(N_WORDS, size=(n_themes, 50))
    centres = rng.standard_normal((n_themes, DIMENSIONS), np.float32)
    themes, shape = rng.integers(n_themes, size=size), (size, LENGTH)
    own, common = own_words[themes[:, None], rng.integers(50, size=shape)], rng.zipf(1.2, shape) % N_WORDS
    words = np.where(rng.random(shape) < 0.2, own, common).ravel()
    counts = sparse.csr_array(
        (np.ones(words.size), (np.arange(words.size) // LENGTH, words)), (size, N_WORDS)
    )
    vectors = rng.standard_normal((size, DIMENSIONS), np.float32)
    for theme, centre in enumerate(centres):
        vectors[themes == theme] += 0.25 * centre
    vectors.flags.writeable = False  # so that the corpus shares them
    return Corpus(counts, vectors=vectors), themes


def _fit(size: int) -> Row:
    n_themes = min(N_THEMES, size // 200)
    corpus, themes = drawn(size, n_themes)
    start = time.perf_counter()
    labels = MDC(n_themes, random_state=0).fit_predict(corpus)
    return {"seconds": time.perf_counter() - start, "ACC": accuracy(themes, labels)}


def clusters(documents: int) -> Row:
    fit = measure(_fit, documents)
    return {**fit.result, "peak GB": fit.peak_gb}


def beside_k_means(seed: int) -> Row:
    corpus, themes = drawn(20_000, N_THEMES)
    found = MDC(N_THEMES, random_state=seed).fit_predict(corpus)
    peer = KMeans(N_THEMES, n_init=3, random_state=seed).fit_predict(corpus.vectors)
    return {"ACC": accuracy(themes, found), "ACC of k-means": accuracy(themes, peer)}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_million", __doc__, argv)
    sizes = [2000] if run.quick else [20_000, 1_000_000]
    run.table("million", pd.DataFrame(run.jobs(clusters, grid(documents=sizes))))
    if not run.quick:
        run.table("peer", run.jobs(beside_k_means, grid(seed=SEEDS)))


if __name__ == "__main__":
    main()
