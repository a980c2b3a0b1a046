"""What it costs to remove each tuned constant that has a neutral value. Needs `cotopic[embeddings]`.

A cell is the change in a score from the defaults', as the mean over the same seeds.
"""

from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np

from cotopic import MDC
from experiments import few_labels_vectors, mdc_choices, short_texts
from experiments._harness import Row, Run, grid
from experiments.few_labels_vectors import MINILM, WORDS
from experiments.mdc_corpora import NEWS, QUICK_ROWS, SEEDS

# For each constant: its neutral value, and the jobs that it bears on.
NEUTRAL: dict[str, tuple[Any, list[str]]] = {
    "mdc._prepared.KNOWN_MASS": (1.0, [f"known: {NEWS}", "known: r8"]),
    "mdc._landmarks.COSINE_WEIGHT": (0.0, ["clusters: banking77"]),
    "labelling._features.VIEW_LENGTH": (1.0, ["words: sanders-r"]),
    "labelling._embedding.CLUSTER_COUNTS": ((32,), ["words: sanders-r", "words: stackoverflow"]),
    "labelling._sentences.MOST_SHARE": (1.0, ["labels: stackoverflow", "labels: banking77"]),
    "labelling._sentences.HEAD_START": (1.0, ["labels: sanders-r", "labels: tweets"]),
    "labelling._process.NEIGHBOURHOOD_LEAD": (0.0, ["labels: banking77", "words: sanders-r"]),
}


def _scores(job: str, seed: int, quick: bool) -> Row:
    kind, corpus = job.split(": ")
    if kind == "known":
        return {"accuracy": mdc_choices.guided(corpus, seed, quick)["accuracy"]}
    if kind == "clusters":
        documents = short_texts.load(corpus, seed, vectors=corpus == "banking77")
        documents = documents[: QUICK_ROWS if quick else None]
        classes = np.asarray(documents.labels)
        found = MDC(len(set(classes)), random_state=seed).fit_predict(documents)
        return {"accuracy": short_texts.accuracy(classes, found)}
    return few_labels_vectors.labels(corpus, WORDS if kind == "words" else MINILM, seed, quick, audited=False)


def without(constant: str, job: str, seed: int, quick: bool) -> Row:
    with ExitStack() as changes:
        if constant:
            changes.enter_context(patch(f"cotopic.{constant}", NEUTRAL[constant][0]))
        return _scores(job, seed, quick)


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("constants", __doc__, argv)
    cases = [(constant, job) for constant, (_, jobs) in NEUTRAL.items() for job in jobs]
    cases, seeds = ([("mdc._prepared.KNOWN_MASS", "known: tweets")], [0]) if run.quick else (cases, SEEDS)
    cases = [*dict.fromkeys(("", job) for _, job in cases), *cases]
    jobs = [j for c, job in cases for j in grid(constant=[c], job=[job], seed=seeds, quick=[run.quick])]
    means = run.jobs(without, jobs).groupby(["constant", "job"], sort=False)[["accuracy"]]
    changes = means.mean().drop("").sub(means.mean().loc[""], level="job")
    run.table("constants", changes.reset_index())


if __name__ == "__main__":
    main()
