"""What MDC does by itself: it ignores a view of noise, and follows known labels."""

from functools import cache

import numpy as np
from scipy import sparse

from cotopic import MDC, Corpus
from cotopic.corpus import View
from experiments._harness import Row, Run, grid, purity, shuffled
from experiments.mdc_corpora import NEWS, load, mean_and_spread, summary

NOISES = ["20 random items", "one random category", "the words, shuffled"]
KNOWN_SHARE = 0.05


def noise_view(kind: str, documents: Corpus, n_classes: int, seed: int) -> View:
    """A category with as many values as there are clusters is the worst case: it can be fitted perfectly."""
    if kind == NOISES[2]:
        return View(shuffled(documents.counts, seed + 1))
    n_each, n_items = (20, 1000) if kind == NOISES[0] else (1, n_classes)
    rows = np.repeat(np.arange(len(documents)), n_each)
    items = np.random.default_rng(seed + 1).integers(n_items, size=len(rows))
    return View(sparse.coo_array((np.ones(len(rows)), (rows, items)), shape=(len(documents), n_items)))


@cache
def _without_noise(corpus: str, seed: int, quick: bool) -> float:
    documents, classes, n_classes = load(corpus, seed, quick)
    return purity(classes, MDC(n_classes, random_state=seed).fit(documents).labels_)


def noise(corpus: str, kind: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    views = documents.views | {"noise": noise_view(kind, documents, n_classes, seed)}
    noisy = Corpus(documents.counts, views=views)
    chosen = MDC(n_classes, random_state=seed).fit(noisy)
    forced = MDC(n_classes, weights={("documents", "noise"): 1}, random_state=seed).fit(noisy)
    clean = _without_noise(corpus, seed, quick)
    return {
        "chosen weight": chosen.weights_["documents", "noise"],
        "change in purity": purity(classes, chosen.labels_) - clean,
        "change at weight 1": purity(classes, forced.labels_) - clean,
    }


def guided(corpus: str, seed: int, quick: bool) -> Row:
    """Accuracy on the documents whose label was not given. The rows are shuffled, so the first are random."""
    documents, classes, n_classes = load(corpus, seed, quick)
    given = np.arange(len(classes)) < KNOWN_SHARE * len(classes)
    model = MDC(n_classes, random_state=seed).fit(documents, known_labels=np.where(given, classes, np.nan))
    named = np.append(model.classes_, np.full(n_classes - len(model.classes_), np.nan))
    return {"accuracy": np.mean((named[model.labels_] == classes)[~given])}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_choices", __doc__, argv)

    def jobs(corpora: list[str], n_seeds: int, **more: list[str]) -> list[Row]:
        if run.quick:
            corpora, n_seeds, more = ["Classic3"], 1, {name: values[:1] for name, values in more.items()}
        return grid(corpus=corpora, **more, seed=range(n_seeds), quick=[run.quick])

    run.table(
        "guided", summary(run.jobs(guided, jobs([NEWS], 3)).assign(known="5%"), "corpus", "known", "accuracy")
    )

    rows = run.jobs(noise, jobs(["sanders-r", "ACM"], 1, kind=NOISES))
    worst = {"chosen weight": "max", "change in purity": "min", "change at weight 1": mean_and_spread}
    run.table("noise", rows.groupby(["corpus", "kind"], sort=False).agg(worst).reset_index())


if __name__ == "__main__":
    main()
