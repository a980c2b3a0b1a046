"""MDC with sentence vectors, by ACC: against words alone, with random vectors, and beside k-means.

Needs the extra `cotopic[embeddings]`.
"""

import numpy as np
from sklearn.cluster import KMeans

from cotopic import MDC, Corpus
from experiments import short_texts
from experiments._harness import Row, Run, grid
from experiments.mdc_corpora import QUICK_ROWS, summary

K_MEANS = "k-means"
WORDS, VECTORS, RANDOM = "words", "with vectors", "random vectors"


def quality(corpus: str, setting: str, seed: int, quick: bool) -> Row:
    whole = short_texts.load(corpus, seed, vectors=setting == VECTORS)[: QUICK_ROWS if quick else None]
    assert whole.labels is not None
    vectors = (
        np.random.default_rng(seed).normal(size=(len(whole), 384)) if setting == RANDOM else whole.vectors
    )
    documents = Corpus(whole.counts, views=whole.views, vectors=vectors)
    model = MDC(len(set(whole.labels)), random_state=seed).fit(documents)
    return {
        "ACC": short_texts.accuracy(whole.labels, model.labels_),
        "weight": model.weights_.get(("documents", "vectors"), 0.0),
    }


def peer(corpus: str, setting: str, seed: int) -> Row:
    whole = short_texts.load(corpus, seed)
    assert whole.labels is not None
    found = KMeans(len(set(whole.labels)), n_init=3, random_state=seed).fit_predict(whole.vectors)
    return {"ACC": short_texts.accuracy(whole.labels, found)}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_vectors", __doc__, argv)
    if run.quick:
        jobs = grid(corpus=["tweets"], setting=[WORDS, RANDOM], seed=[0], quick=[True])
    else:
        corpora = [*short_texts.SHORT, "sanders-r"]
        jobs = grid(seed=range(3), corpus=corpora, setting=[VECTORS, WORDS], quick=[False])
        noisy = [*short_texts.HEADLINE, "sanders-r"]
        jobs += grid(seed=range(3, 10), corpus=noisy, setting=[VECTORS, WORDS], quick=[False])
        jobs += grid(corpus=short_texts.SHORT, setting=[RANDOM], seed=[0], quick=[False])
    rows = run.jobs(quality, jobs)
    if not run.quick:
        peers = run.jobs(peer, grid(corpus=short_texts.SHORT, setting=[K_MEANS], seed=range(3)))
        run.table("peer", summary(peers, "corpus", "setting", "ACC"))
    for value in ("ACC", "weight"):
        run.table(value.lower(), summary(rows, "corpus", "setting", value))


if __name__ == "__main__":
    main()
