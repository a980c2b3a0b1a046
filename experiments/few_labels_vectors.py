"""`ClusterLabeller` with MiniLM's vectors: accuracy, calibration, audits and novelty.

The budget is three answers for each class, and at least 40. Needs the extra `cotopic[embeddings]`.
"""

from copy import deepcopy

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score

from cotopic import ClusterLabeller, Corpus
from cotopic.corpus import with_vectors
from experiments import short_texts
from experiments._harness import Row, Run, grid
from experiments.few_labels import calibration
from experiments.few_labels_audits import audit, summary
from experiments.few_labels_corpora import QUICK_ROWS, SEEDS, Job

WORDS, MINILM, RANDOM = "words", "MiniLM", "random"
AUDITS = 2  # of each fit


def load(name: str, vectors: str, seed: int, quick: bool) -> Corpus:
    corpus = short_texts.load(name, seed, vectors=vectors == MINILM)[: 4 * QUICK_ROWS if quick else None]
    noise = np.random.default_rng(seed).normal(size=(len(corpus), 384))
    return with_vectors(corpus, noise) if vectors == RANDOM else corpus


def labels(corpus: str, vectors: str, seed: int, quick: bool) -> list[Row]:
    documents = load(corpus, vectors, seed, quick)
    truth, documents.labels = np.asarray(documents.labels), None
    job = Job(documents, truth, np.arange(len(truth)), [max(40, 3 * len(set(truth)))], False)
    labeller = ClusterLabeller(job.budgets[0], random_state=seed).fit(documents)
    score = job.score(labeller.spread(truth[labeller.queries_]))
    error = calibration(job, labeller)["calibration error"]
    rows: list[Row] = [{"accuracy": score, "calibration error": error, "share": labeller.vector_share_}]
    for extra in range(AUDITS * (vectors != RANDOM)):  # With one more answer, an audit draws other rows.
        (audited := deepcopy(labeller)).spread({row: truth[row] for row in range(extra)})
        rows.append(audit(job, audited))
    return rows


def novelty(vectors: str, seed: int, quick: bool) -> Row:
    """A fifth of banking77 arrives later, and the fit has seen none of a tenth of the intents."""
    documents = load("banking77", vectors, seed, quick)
    truth, n_new = np.asarray(documents.labels), len(documents) // 5
    intents = np.random.default_rng(seed).permutation(np.unique(truth))
    unseen = np.isin(truth, intents[: round(len(intents) / 10)])
    known = documents[n_new:][~unseen[n_new:]].prune(min_count=4)
    labeller = ClusterLabeller(1, clusterer=KMeans(1), random_state=seed).fit(known)  # It reads no clusters.
    new = documents[:n_new]
    in_tens = [labeller.novelty(new[start : start + 10]) for start in range(0, n_new, 10)]
    scores = {"in one batch": labeller.novelty(new), "ten at a time": np.concatenate(in_tens)}
    return {name: roc_auc_score(unseen[:n_new], score) for name, score in scores.items()}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_vectors", __doc__, argv)
    short, long, seeds = (
        (["tweets"], [], SEEDS[:1]) if run.quick else (short_texts.SHORT, short_texts.LONG, SEEDS)
    )
    jobs = grid(corpus=[*short, *long], vectors=[MINILM], seed=seeds, quick=[run.quick])
    if not run.quick:
        jobs += grid(corpus=short_texts.HEADLINE, vectors=[MINILM], seed=range(len(SEEDS), 10), quick=[False])
    jobs += grid(corpus=long, vectors=[WORDS], seed=seeds, quick=[run.quick])
    jobs += grid(corpus=short, vectors=[WORDS], seed=seeds[:1], quick=[run.quick])
    jobs += grid(corpus=["tweets", *long], vectors=[RANDOM], seed=seeds[:1], quick=[run.quick])
    columns = {name: (name, "mean") for name in ("accuracy", "calibration error", "share")}
    groups = (found := run.jobs(labels, jobs)).groupby(["vectors", "corpus"], sort=False)
    run.table("labels", groups.agg(**columns, deviation=("accuracy", "std")).reset_index())
    run.table("audits", summary(found, "vectors"))
    rows = run.jobs(novelty, grid(vectors=[MINILM, WORDS], seed=seeds, quick=[run.quick]))
    run.table("novelty", rows[["vectors", "seed", "in one batch", "ten at a time"]])


if __name__ == "__main__":
    main()
