"""The default MDC and LSA + k-means on corpora that had no part in choosing the defaults.

Do not tune on these. Two of them have no loader, and are read from the folder that `COTOPIC_DATA` names.
`curekart/curekart.csv` is described in `experiments.few_labels_traffic`. `pbmc/pbmc.npz` has the counts of
genes in the blood cells of the R package `fastTopics`, and `pbmc/pbmc.labels.csv` has their types.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from cotopic import Corpus, datasets
from experiments._harness import Row, Run, grid, shuffled
from experiments.mdc_corpora import QUICK_ROWS, SEEDS, agreement, cluster, clusterer, mean_and_spread


def intents() -> Corpus:
    table = pd.read_csv(Path(os.environ["COTOPIC_DATA"], "curekart/curekart.csv"))
    table = table[table.label != "out of scope"]
    return Corpus.from_texts(table.text.tolist(), labels=table.label.tolist())


def cell_types() -> Corpus:
    folder = Path(os.environ["COTOPIC_DATA"], "pbmc")
    types = pd.read_csv(folder / "pbmc.labels.csv").label.tolist()
    return Corpus(sparse.load_npz(folder / "pbmc.npz"), labels=types)


def critics() -> Corpus:
    reviews = datasets.load_film_reviews()
    return Corpus(reviews.counts, labels=[name.split("/")[0] for name in reviews.ids])


def presidents() -> Corpus:
    paragraphs, columns = datasets.load_state_of_the_union()
    recent = np.flatnonzero(columns["year"] >= 1961)
    return Corpus(paragraphs[recent].prune(min_count=4).counts, labels=columns["president"][recent])


CORPORA = {reader.__name__: cache(reader) for reader in (intents, cell_types, critics, presidents)}


def quality(corpus: str, method: str, seed: int, quick: bool) -> Row:
    documents = shuffled(CORPORA[corpus](), seed)[: QUICK_ROWS if quick else None]
    names, classes = np.unique(np.asarray(documents.labels), return_inverse=True)
    found = cluster(clusterer(method, len(names), seed), Corpus(documents.counts))
    return {"documents": len(classes), "classes": len(names)} | agreement(classes, found)


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_set_aside", __doc__, argv)
    corpora, seeds = (["critics"], SEEDS[:1]) if run.quick else (list(CORPORA), SEEDS)
    jobs = grid(corpus=corpora, method=["MDC", "LSA + k-means"], seed=seeds, quick=[run.quick])
    rows = run.jobs(quality, jobs).drop(columns=["seed", "quick"])
    table = rows.groupby(["corpus", "documents", "classes", "method"], sort=False).agg(mean_and_spread)
    run.table("quality", table.reset_index())


if __name__ == "__main__":
    main()
