"""The labeller's time and memory, in a new process and with compilation. Run it on a quiet machine.

It labels 20 Newsgroups; a million made-up short documents with vectors; and, for comparison, 20,000 of those.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from cotopic import ClusterLabeller, Corpus
from experiments._harness import Row, Run, grid, measure
from experiments.few_labels_corpora import NEWS, Job, load

ANSWERS = 400
CLASSES, THEMES, WORDS, WIDTH, LENGTH = 100, 2000, 20_000, 384, 10
BLOCK = 20_000


def tickets(n_documents: int, seed: int) -> Job:
    """Uneven classes of many themes each. A third of a document's words are of its theme or of its class.

    Its vector is the sum of its words' vectors, a little of its theme's, and noise.
    """
    rng = np.random.default_rng(seed)
    class_of, sizes = rng.integers(CLASSES, size=THEMES), rng.dirichlet(np.ones(THEMES))
    common = 1 / (np.arange(WORDS) + 30)
    own_words = np.hstack(
        [rng.integers(WORDS, size=(CLASSES, 20))[class_of], rng.integers(WORDS, size=(THEMES, 20))]
    )
    of_words, of_classes, of_themes = (
        rng.standard_normal((n, WIDTH), np.float32) for n in (WORDS, CLASSES, THEMES)
    )
    meanings = 0.6 * of_classes[class_of] + of_themes

    themes, vectors, tables = np.empty(n_documents, int), np.empty((n_documents, WIDTH), np.float32), []
    for block in (slice(start, start + BLOCK) for start in range(0, n_documents, BLOCK)):
        shape = len(themes[block]), LENGTH
        some = themes[block] = rng.choice(THEMES, shape[0], p=sizes)
        own = own_words[some[:, None], rng.integers(own_words.shape[1], size=shape)]
        words = np.where(rng.random(shape) < 1 / 3, own, rng.choice(WORDS, shape, p=common / common.sum()))
        cells = np.arange(shape[0]).repeat(LENGTH), words.ravel()
        tables.append(sparse.csr_array((np.ones(words.size, np.float32), cells), (shape[0], WORDS)))
        vectors[block] = (
            tables[-1] @ of_words + meanings[some] + rng.standard_normal((shape[0], WIDTH), np.float32)
        )
    vectors.flags.writeable = False  # so that the corpus need not copy them
    corpus = Corpus(sparse.vstack(tables, format="csr"), vectors=vectors)
    return Job(corpus, class_of[themes], np.arange(n_documents), [ANSWERS], numeric=False)


def label(make: Callable[[], Job], seed: int) -> Row:
    job = make()
    start = time.perf_counter()
    labeller = ClusterLabeller(min(ANSWERS, len(job.truth) // 4), random_state=seed).fit(job.documents)
    asked = time.perf_counter()
    right = labeller.spread(job.truth[labeller.queries_]) == job.truth
    seconds = {"fit, s": asked - start, "spread, s": time.perf_counter() - asked}
    return {"documents": len(right), **seconds, "accuracy": np.delete(right, labeller.queries_).mean()}


def timing(corpus: str | int, seed: int, quick: bool) -> Row:
    make = partial(load, corpus, seed, quick) if isinstance(corpus, str) else partial(tickets, corpus, seed)
    run = measure(label, make, seed)
    return {**run.result, "peak GB": run.peak_gb}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_scale", __doc__, argv)
    corpora = [2000] if run.quick else [1_000_000, 20_000, NEWS]
    rows = run.jobs(timing, grid(corpus=corpora, seed=[0], quick=[run.quick]))
    run.table("timing", rows.drop(columns=["seed", "quick"]))


if __name__ == "__main__":
    main()
