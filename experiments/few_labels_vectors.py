"""`ClusterLabeller` with MiniLM's vectors: with and without a codebook; audits and novelty.

The budget is three answers for each class, and at least 40. A class's name is its label. Needs the extra
`cotopic[embeddings]`.
"""

from collections import Counter
from copy import deepcopy

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score

from cotopic import ClusterLabeller, Corpus
from cotopic.corpus import with_vectors
from experiments import short_texts
from experiments._harness import Row, Run, grid
from experiments.few_labels_audits import audit, repeated_audits, summary
from experiments.few_labels_corpora import QUICK_ROWS, SEEDS, Job

WORDS, MINILM, RANDOM = "words", "MiniLM", "random"
NAMES, MEANINGLESS, INCOMPLETE, NO_NAMES = "names", "class 1, class 2, ...", "six names in seven", "none"
AUDITS = 8  # of each fit
# Stack Overflow's labels are numbers. These are their tags, from the data set's description.
TAGS = """wordpress oracle svn apache excel matlab visual-studio cocoa osx bash spring hibernate scala
sharepoint ajax qt drupal linq haskell magento"""


def load(name: str, vectors: str, seed: int, quick: bool) -> Corpus:
    corpus = short_texts.load(name, seed, vectors=vectors == MINILM)[: 4 * QUICK_ROWS if quick else None]
    if name == "stackoverflow":
        corpus.labels = np.array(TAGS.split())[np.asarray(corpus.labels).astype(int) - 1]
    noise = np.random.default_rng(seed).normal(size=(len(corpus), 384))
    return with_vectors(corpus, noise) if vectors == RANDOM else corpus


def job_of(name: str, vectors: str, seed: int, quick: bool) -> Job:
    documents = load(name, vectors, seed, quick)
    truth, documents.labels = np.asarray(documents.labels), None
    return Job(documents, truth, np.arange(len(truth)), [max(40, 3 * len(set(truth)))], False)


def scored(job: Job, labeller: ClusterLabeller) -> Row:
    """Answer the waiting questions, and return the accuracy."""
    if len(labeller.pending_):
        labeller.spread(job.truth[labeller.pending_], doubtful="accept")
    return {"accuracy": job.score(labeller.labels_)}


def labels(corpus: str, vectors: str, seed: int, quick: bool, audited: bool = True) -> Row:
    job = job_of(corpus, vectors, seed, quick)
    labeller = ClusterLabeller(job.budgets[0], random_state=seed).fit(job.documents)
    return {**scored(job, labeller), **(audit(job, labeller) if audited else {})}


def codebook(corpus: str, seed: int, quick: bool) -> list[Row]:
    """One fit serves every setting, since `update` takes up another codebook without a new embedding."""
    job = job_of(corpus, MINILM, seed, quick)
    names, codes = np.unique(job.truth, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(names)
    numbered = np.array([f"class {number}" for number in np.argsort(shuffled)])
    fitted = ClusterLabeller(0, classes=names, random_state=seed).fit(job.documents)

    def with_classes(classes: np.ndarray | None) -> ClusterLabeller:
        return deepcopy(fitted).set_params(budget=1, classes=classes).update(job.documents)

    def asked(labeller: ClusterLabeller, each: int) -> ClusterLabeller:
        labeller.ask(each * len(names))
        return labeller

    plain = asked(with_classes(None), 3)
    found = {
        (NAMES, "0"): scored(job, fitted),
        (NAMES, "3"): scored(job, asked(deepcopy(fitted), 3)),
        (NO_NAMES, "1"): scored(job, asked(with_classes(None), 1)),
        (NO_NAMES, "3"): scored(job, plain),
    }
    if seed in SEEDS:
        in_rounds = deepcopy(fitted)
        rounds = [scored(job, asked(in_rounds, 1)) for _ in range(3)]
        found[NAMES, "1"], found[NAMES, "3, in three rounds"] = rounds[0], rounds[-1]
        found[MEANINGLESS, "3"] = scored(
            job._replace(truth=numbered[codes]), asked(with_classes(numbered), 3)
        )
        found[INCOMPLETE, "0"] = misfits(job, with_classes(shuffled[round(len(names) / 7) :]))
    rows = [{"codebook": given, "answers a class": each, **row} for (given, each), row in found.items()]
    return [*rows, *repeated_audits(job, plain, 1 if quick else AUDITS)]


def misfits(job: Job, labeller: ClusterLabeller) -> Row:
    """Return the shares of the documents that are flagged, and of the missing classes that lead a theme."""
    is_missing, themes = ~np.isin(job.truth, labeller.classes_), labeller.themes_
    leaders = {
        Counter(job.truth[themes.labels == theme]).most_common(1)[0][0] for theme in {*themes.labels} - {-1}
    }
    return {
        "flagged, of a missing class": themes.novel[is_missing].mean(),
        "flagged, of the others": themes.novel[~is_missing].mean(),
        "missing classes with a theme": np.isin(np.unique(job.truth[is_missing]), list(leaders)).mean(),
    }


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
    named, seeds = (["stackoverflow"], SEEDS[:1]) if run.quick else (short_texts.HEADLINE, SEEDS)
    statistics = {"accuracy": "mean", "deviation": "std", "seeds": "size"}
    columns = {name: ("accuracy", statistic) for name, statistic in statistics.items()}
    rows = run.jobs(codebook, grid(seed=seeds if run.quick else range(10), corpus=named, quick=[run.quick]))
    is_incomplete = rows.codebook == INCOMPLETE
    by_setting = rows[~is_incomplete].groupby(["corpus", "codebook", "answers a class"])
    run.table("codebook", by_setting.agg(**columns).reset_index())
    flagged = rows[is_incomplete].set_index("corpus").filter(regex="flagged|missing")
    run.table("misfits", flagged.groupby("corpus").mean().reset_index())

    others = ["tweets"] if run.quick else ["tweets", "agnews", *short_texts.LONG]
    jobs = grid(corpus=others, vectors=[MINILM], seed=seeds, quick=[run.quick])
    jobs += grid(corpus=[*named, *others], vectors=[WORDS], seed=seeds, quick=[run.quick], audited=[False])
    jobs += grid(corpus=["tweets"], vectors=[RANDOM], seed=seeds[:1], quick=[run.quick], audited=[False])
    found = run.jobs(labels, jobs)
    run.table("labels", found.groupby(["vectors", "corpus"], sort=False).agg(**columns).reset_index())
    run.table("audits", summary(pd.concat([rows, found]), "corpus"))
    rows = run.jobs(novelty, grid(vectors=[MINILM, WORDS], seed=seeds, quick=[run.quick]))
    run.table("novelty", rows[["vectors", "seed", "in one batch", "ten at a time"]])


if __name__ == "__main__":
    main()
