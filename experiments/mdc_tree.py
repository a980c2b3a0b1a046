"""MDC's tree: the count that "auto" chooses, the themes above 150 intents, and the queries that fit none.

Needs the extra `cotopic[embeddings]`.
"""

import json

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

from cotopic import MDC, Corpus
from cotopic.datasets import WORDS, locate
from experiments import short_texts
from experiments._harness import Row, Run, grid, purity
from experiments.mdc_corpora import MAILBOXES, NEWS, SEEDS, load, mean_and_spread
from experiments.short_texts import SHORT, accuracy

BY_WORDS = [*SHORT, NEWS, "r8", "gnad", "thucnews", *MAILBOXES, "Classic3", "ACM"]


def automatic(corpus: str, vectors: bool, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    if vectors:
        sample = short_texts.load(corpus, seed)
        documents, classes = Corpus(sample.counts, vectors=sample.vectors), np.asarray(sample.labels)
    chosen, told = (MDC(count, random_state=seed).fit(documents) for count in ("auto", n_classes))
    found, best = (accuracy(classes, model.labels_) for model in (chosen, told))
    counts = {"classes": n_classes, "chosen": chosen.n_clusters_["documents"]}
    return counts | {"ACC": found, "ACC at the true count": best, "kept": found / best}


def fewer_documents(n_documents: int, seed: int) -> Row:
    """Return the count for a sample of 20 Newsgroups, and whether its clusters are unions of newsgroups."""
    documents, classes, _ = load(NEWS, seed)
    model = MDC("auto", random_state=seed).fit(documents[:n_documents].prune(min_count=4))
    return {
        "chosen": model.n_clusters_["documents"],
        "also offered": model.other_counts_,
        "ACC": accuracy(classes[:n_documents], model.labels_),
        "in the newsgroup's cluster": purity(model.labels_, classes[:n_documents]),
    }


def levels(seed: int) -> Row:
    """Return how well two levels find clinc150's intents and domains, and a fit for the domains alone."""
    sample = short_texts.load("clinc150", seed)
    assert sample.labels is not None
    intents = json.loads(locate("clinc150/domains.json").read_bytes())
    domain_of = {intent: domain for domain, some in intents.items() for intent in some}
    documents, domains = Corpus(sample.counts, vectors=sample.vectors), [*map(domain_of.get, sample.labels)]
    nested, direct = (MDC(count, random_state=seed).fit(documents) for count in ((10, 150), 10))
    return {
        "NMI of 150 clusters": normalized_mutual_info_score(sample.labels, nested.labels_),
        "NMI of 10 parents": normalized_mutual_info_score(domains, nested.cut(10)),
        "NMI of a fit for 10": normalized_mutual_info_score(domains, direct.labels_),
    }


def outliers(seed: int) -> Row:
    """Return how well a third of clinc150's out-of-scope queries are found, when mixed into its sample."""
    sample = short_texts.load("clinc150", seed)
    splits = json.loads(locate("clinc150/data_full.json").read_bytes())
    assert sample.texts is not None and sample.vectors is not None
    outside = [text for split in ("oos_train", "oos_val", "oos_test") for text, _ in splits[split]][::3]
    vectors = np.vstack([sample.vectors, short_texts.embed(outside)])
    counts = Corpus.from_texts([*sample.texts, *outside], tokeniser=WORDS).prune(min_count=4).counts
    model = MDC((10, 150), random_state=seed).fit(Corpus(counts, vectors=vectors))

    is_outside, flagged = np.arange(len(vectors)) >= len(sample), model.outlier_scores_ > 0
    distances = KMeans(150, n_init=1, random_state=seed).fit_transform(vectors).min(axis=1)
    return {
        "smallest cluster": np.bincount(model.labels_).min(),
        "AUC": roc_auc_score(is_outside, model.outlier_scores_),
        "AUC of k-means": roc_auc_score(is_outside, distances),
        "flagged, out of scope": flagged[is_outside].mean(),
        "flagged, in scope": flagged[~is_outside].mean(),
    }


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_tree", __doc__, argv)
    common: dict[str, list] = {"seed": SEEDS[: 1 if run.quick else None], "quick": [run.quick]}
    jobs = grid(corpus=["Classic3"] if run.quick else BY_WORDS, vectors=[False], **common)
    if not run.quick:
        jobs += grid(corpus=SHORT, vectors=[True], **common)
    runs = run.jobs(automatic, jobs).drop(columns=["seed", "quick"])
    groups = runs.groupby(["corpus", "vectors", "classes"], sort=False)
    chosen = groups["chosen"].agg(lambda counts: ", ".join(map(str, counts)))
    run.table("auto", groups.mean().assign(chosen=chosen, least=groups["kept"].min()).reset_index())
    if run.quick:
        return
    run.table("fewer", run.jobs(fewer_documents, grid(n_documents=[3000], seed=range(6))))
    for job, seeds in [(levels, list(range(5))), (outliers, SEEDS[:2])]:
        rows = run.jobs(job, grid(seed=seeds)).drop(columns="seed")
        run.table(job.__name__, rows.agg(mean_and_spread).rename_axis("measure").reset_index(name="value"))


if __name__ == "__main__":
    main()
