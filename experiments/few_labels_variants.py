"""The clustered-prediction paper's variants on poliblog: which representatives, how many, and in what space.

Half of the posts train the predictor, and the other half are clustered and labelled. Each split fits the
predictor and the clusterer once, and every rule uses those two. That leaves out the space "cluster topics",
which fits the clusterer again for each cluster.
"""

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from cotopic import LDA, ClusteredPredictor, SLDAClassifier
from cotopic.clustered import Representatives
from experiments._harness import Row, Run, grid
from experiments.few_labels_corpora import POLIBLOG, SEEDS, whole

RULES = {
    "the most central (Algorithm 1)": Representatives(),
    "the most central, in topics": Representatives(space="topics"),
    "the 3 most central": Representatives(3),
    "the 3 most central, in topics": Representatives(3, space="topics"),
    "those above 0.7 of the highest centrality": Representatives(None, threshold=0.7),
    "all": Representatives(None),
    "all, weighted by centrality": Representatives(None, weighted=True),
}


def variants(topics: int, seed: int) -> list[Row]:
    posts = whole(POLIBLOG)
    train, test = train_test_split(posts, train_size=0.5, stratify=posts.labels, random_state=seed)
    slda, lda = (
        SLDAClassifier(10, random_state=seed).fit(train, train.labels),
        LDA(topics, random_state=seed).fit(test),
    )
    rows: list[Row] = []
    for name, rule in RULES.items():
        model = ClusteredPredictor(FrozenEstimator(lda), FrozenEstimator(slda), representatives=rule).fit(
            train
        )
        clusters = model.cluster(test)
        accuracy = np.mean(model.predict(test, clusters=clusters) == test.labels)
        rows.append(
            {"who speaks": name, "predictions": len(set(clusters.weights.indices)), "accuracy": accuracy}
        )
    alone = {
        "who speaks": "each post for itself",
        "predictions": len(test),
        "accuracy": slda.score(test, test.labels),
    }
    return [*rows, alone]


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_variants", __doc__, argv)
    rows = run.jobs(
        variants, grid(topics=[2], seed=SEEDS[:1]) if run.quick else grid(topics=[25], seed=SEEDS)
    )
    columns = {
        "predictions": ("predictions", "mean"),
        "accuracy": ("accuracy", "mean"),
        "standard error": ("accuracy", "sem"),
    }
    run.table("variants", rows.groupby("who speaks", sort=False).agg(**columns).reset_index())


if __name__ == "__main__":
    main()
