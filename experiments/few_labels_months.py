"""Next month on banking77: 500 more rows of the known intents arrive, with 150 of two unseen ones.

The first month has 4,000 rows and 225 answers, and the second 20 more. The seed picks the two intents.
Needs the extra `cotopic[embeddings]`.
"""

import numpy as np

from cotopic import ClusterLabeller, Corpus
from experiments import short_texts
from experiments._harness import Row, Run, grid
from experiments.few_labels_corpora import SEEDS

FIRST, KNOWN, UNSEEN = 4000, 500, 150
BUDGET, MORE = 225, 20


def months(vectors: bool, seed: int, n_first: int) -> tuple[Corpus, np.ndarray]:
    """The rows of both months in order, with the unseen intents last; and their intents."""
    corpus = short_texts.load("banking77", seed, vectors=vectors)
    truth, corpus.labels = np.asarray(corpus.labels), None
    intents, sizes = np.unique(truth, return_counts=True)
    unseen = np.isin(
        truth, np.random.default_rng(seed).choice(intents[sizes >= UNSEEN / 2], 2, replace=False)
    )
    rows = np.append(np.flatnonzero(~unseen)[: n_first + KNOWN], np.flatnonzero(unseen)[:UNSEEN])
    return corpus[rows], truth[rows]


def next_month(vectors: bool, seed: int, quick: bool) -> Row:
    corpus, truth = months(vectors, seed, n_first := 600 if quick else FIRST)
    labeller = ClusterLabeller(BUDGET, random_state=seed).fit(corpus[:n_first].prune(min_count=4))
    labeller.spread(truth[labeller.queries_])
    labels, confidence = labeller.predict(corpus[n_first:], return_confidence=True)

    themes = labeller.update(corpus.prune(min_count=4)).themes_
    still_sure, asked = labeller.confidence_[-UNSEEN:] > 0.5, labeller.ask(MORE)
    return {
        "known: right by predict": np.mean(labels[:KNOWN] == truth[n_first:-UNSEEN]),
        "known: flagged": themes.novel[:-UNSEEN].sum(),
        "unseen: flagged": themes.novel[-UNSEEN:].sum(),
        "candidate themes": themes.labels.max() + 1,
        "unseen: sure, by predict": np.sum(confidence[KNOWN:] > 0.5),
        "unseen: sure, after update": still_sure.sum(),
        "intents in 10 questions": len(set(truth[asked[:10]]) & set(truth[-UNSEEN:])),
        "unseen: right after 20": np.sum((labeller.spread(truth[asked]) == truth)[-UNSEEN:]),
    }


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_months", __doc__, argv)
    vectors, seeds = ([False], SEEDS[:1]) if run.quick else ([True, False], SEEDS)
    rows = run.jobs(next_month, grid(vectors=vectors, seed=seeds, quick=[run.quick]))
    run.table("months", rows.drop(columns="quick"), digits=2)


if __name__ == "__main__":
    main()
