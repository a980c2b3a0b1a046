"""The experiments of Bekkerman, El-Yaniv and McCallum (2005), with the published figures.

First their table of accuracy, which is purity for the clusterers. Then their other findings, on one mailbox:
the full 4-way graph, other directions for the variables, and the ratio of splits to merges.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from cotopic import MDC, Corpus
from cotopic.mdc import InteractionGraph, schedules
from experiments._harness import Row, Run, grid, purity
from experiments.mdc_corpora import NEWS, SEEDS, load, mean_and_spread

TWO_WAY = [("documents", "words")]
THREE_WAY = [*TWO_WAY, ("documents", "people"), ("words", "people")]
FOUR_WAY = [*THREE_WAY, ("documents", "subject"), ("words", "subject")]
FULL = [*FOUR_WAY, ("people", "subject")]

CLUSTERERS = {
    "sIB": ("sib", TWO_WAY),
    "ITCC": ("itcc", TWO_WAY),
    "2-way MDC": ("bekkerman", TWO_WAY),
    "3-way MDC": ("bekkerman", THREE_WAY),
    "4-way MDC": ("bekkerman", FOUR_WAY),
}
METHODS = [*CLUSTERERS, "SVM"]
PUBLISHED = {
    NEWS: {"sIB": 0.610, "ITCC": 0.577, "2-way MDC": 0.718, "SVM": 0.913},
    "sanders-r": {"sIB": 0.648, "ITCC": 0.593, "2-way MDC": 0.677, "3-way MDC": 0.671, "SVM": 0.876},
    "kitchen-l": {"sIB": 0.332, "ITCC": 0.330, "2-way MDC": 0.419, "3-way MDC": 0.385, "SVM": 0.731},
}
VARIANTS: dict[str, tuple[list[tuple[str, str]], dict[str, Any]]] = {
    "2-way, as published": (TWO_WAY, {}),
    "2-way, both bottom-up": (TWO_WAY, {"directions": {"words": "bottom-up"}}),
    "2-way, documents top-down": (TWO_WAY, {"directions": {"documents": "top-down", "words": "bottom-up"}}),
    "2-way, 0.5 splits a merge": (TWO_WAY, {"ratio": 0.5}),
    "2-way, 2 splits a merge": (TWO_WAY, {"ratio": 2}),
    "4-way, as published": (FOUR_WAY, {}),
    "4-way, full graph": (FULL, {}),
}
RAW, ONCE = "raw counts", "each word once in a document"


def graph_of(corpus: Corpus, edges: list[tuple[str, str]]) -> InteractionGraph:
    """Two variables other than the documents interact as often as they share a document."""
    views = {"words": corpus.counts} | {name: view.counts for name, view in corpus.views.items()}
    return InteractionGraph(
        {(a, b): views[b] if a == "documents" else views[a].T @ views[b] for a, b in edges}
    )


def accuracy(corpus: str, method: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    if method == "SVM":
        svm = make_pipeline(TfidfTransformer(sublinear_tf=True), LinearSVC(random_state=seed))
        return {"accuracy": cross_val_score(svm, documents.counts, classes, cv=KFold(4)).mean()}
    algorithm, edges = CLUSTERERS[method]
    model = MDC(n_classes, algorithm=algorithm, tries=1 if quick else None, random_state=seed)
    return {"accuracy": purity(classes, model.fit(graph_of(documents, edges)).labels_)}


def variant(corpus: str, name: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    edges, options = VARIANTS[name]
    graph = graph_of(documents, edges)
    schedule = schedules.bekkerman(graph, n_classes, tries=1 if quick else 10, **options)
    model = MDC(algorithm="bekkerman", schedule=schedule, random_state=seed).fit(graph)
    return {"purity": purity(classes, model.labels_), "word clusters": model.n_clusters_["words"]}


def cause(name: str, seed: int, quick: bool) -> Row:
    """Return the purity at the last two levels on 20 Newsgroups, with one restart a step."""
    documents, classes, n_classes = load("Classic3" if quick else NEWS, seed, quick)
    counts = documents.counts.sign() if name == ONCE else documents.counts
    model = MDC(n_classes, algorithm="bekkerman", tries=1, random_state=seed).fit(counts)
    before = model.levels_[min(count for count in model.levels_ if count > n_classes)]
    return {
        "purity": purity(classes, model.labels_),
        "before the last merges": purity(classes, before),
        "smallest cluster": np.bincount(model.labels_).min(),
    }


def accuracy_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Ours, then the published figure in brackets."""
    table: dict[str, dict[str, str]] = {}
    for (corpus, method), runs in rows.groupby(["corpus", "method"], sort=False):
        published = PUBLISHED.get(corpus, {}).get(method)
        cell = mean_and_spread(runs.accuracy) + (f" ({published:.3f})" if published else "")
        table.setdefault(corpus, {"corpus": corpus})[method] = cell
    return pd.DataFrame(table.values()).reindex(columns=["corpus", *METHODS])


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_bekkerman", __doc__, argv)
    if run.quick:
        table = grid(seed=SEEDS[:1], corpus=["Classic3"], method=["sIB", "2-way MDC", "SVM"], quick=[True])
        others = grid(seed=SEEDS[:1], corpus=["Classic3"], name=["2-way, 0.5 splits a merge"], quick=[True])
    else:
        table = grid(corpus=[NEWS], method=list(PUBLISHED[NEWS]), seed=SEEDS, quick=[False])
        table += grid(corpus=["sanders-r", "kitchen-l"], method=METHODS, seed=SEEDS, quick=[False])
        others = grid(corpus=["sanders-r"], name=list(VARIANTS), seed=SEEDS[:2], quick=[False])

    run.table("accuracy", accuracy_table(run.jobs(accuracy, table)))
    rows = run.jobs(cause, grid(seed=SEEDS[: 1 if run.quick else 2], name=[RAW, ONCE], quick=[run.quick]))
    causes = rows.drop(columns=["seed", "quick"]).groupby("name", sort=False).agg(mean_and_spread)
    run.table("causes", causes.reset_index())
    rows = run.jobs(variant, others)
    by_name = rows.groupby("name", sort=False)
    run.table("variants", by_name.agg({"purity": mean_and_spread, "word clusters": "max"}).reset_index())
    with run.figure("variants", size=(6.4, 3.0)) as axes:
        axes.plot(rows.purity, rows.name, "o", alpha=0.7)
        axes.set(xlabel=f"purity on {rows.corpus[0]}, one dot for each seed")
        axes.invert_yaxis()


if __name__ == "__main__":
    main()
