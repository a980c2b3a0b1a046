"""What sentence vectors add to a topic model: the NMI of each short text's largest topic with its class."""

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from cotopic import LDA, models
from experiments import short_texts
from experiments._harness import Row, Run, grid


def agreement(corpus: str, model: str, seed: int) -> Row:
    texts = short_texts.load(corpus, seed)
    n_classes = len(np.unique(np.asarray(texts.labels)))
    estimator = LDA(n_classes, model=getattr(models, model), random_state=seed)
    topics = estimator.fit_transform(texts).argmax(axis=1)
    return {
        "NMI": normalized_mutual_info_score(texts.labels, topics),
        "NPMI": estimator.coherence(texts).mean(),
    }


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("vector_topics", __doc__, argv)
    corpora, seeds = (["stackoverflow"], [0]) if run.quick else (["banking77", "stackoverflow"], range(3))
    rows = run.jobs(agreement, grid(corpus=corpora, model=["lda", "vector_lda"], seed=seeds))
    groups = rows.groupby(["corpus", "model"], as_index=False)
    run.table("vectors", groups.agg(NMI=("NMI", "mean"), deviation=("NMI", "std"), NPMI=("NPMI", "mean")))


if __name__ == "__main__":
    main()
