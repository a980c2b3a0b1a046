"""The default tokeniser against the benchmarks' preparation, on Chinese, German and English requests."""

import warnings

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from cotopic import LDA, MDC, ClusterLabeller, datasets
from cotopic.corpus import Corpus, Tokeniser
from experiments._harness import Row, Run, grid, shuffled

DEFAULT, BENCHMARKS = "default", "benchmarks'"


def load(name: str, words: str, seed: int, size: int | None) -> Corpus:
    with warnings.catch_warnings(action="ignore"):  # The empty documents are what is measured.
        corpus = shuffled(datasets.load_texts(name), seed)[:size]
        tokeniser = Tokeniser() if words == DEFAULT else corpus.tokeniser
        return Corpus.from_texts(corpus.texts or (), labels=corpus.labels, tokeniser=tokeniser)


def empty(corpus: Corpus) -> float:
    return float(np.mean(np.diff(corpus.counts.indptr) == 0))


def chinese(words: str, seed: int, quick: bool) -> Row:
    titles = load("thucnews", words, seed, 1000 if quick else None)
    clusters = MDC(10, random_state=seed).fit_predict(titles)
    return {"NMI": normalized_mutual_info_score(titles.labels, clusters), "empty": empty(titles)}


def banking77(words: str, seed: int, quick: bool) -> Row:
    """Three answers for each of the 77 intents."""
    requests = load("banking77", words, seed, 1000 if quick else 8000)
    truth = np.asarray(requests.labels)
    labeller = ClusterLabeller(3 * 77, random_state=seed).fit(requests)
    return {"accuracy": np.mean(labeller.spread(truth[labeller.queries_]) == truth), "empty": empty(requests)}


def german(seed: int, quick: bool) -> list[Row]:
    topics = LDA(9, random_state=seed).fit(load("gnad", DEFAULT, seed, 200 if quick else None))
    return [{"top words": " ".join(words)} for words in topics.top_words(5)]


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("words", __doc__, argv)
    seeds = range(1 if run.quick else 3)
    for work, score in ((chinese, "NMI"), (banking77, "accuracy")):
        rows = run.jobs(work, grid(words=[DEFAULT, BENCHMARKS], seed=seeds, quick=[run.quick]))
        columns = {score: (score, "mean"), "deviation": (score, "std"), "empty": ("empty", "mean")}
        run.table(work.__name__, rows.groupby("words", sort=False).agg(**columns).reset_index())
    run.table("german", run.jobs(german, grid(seed=seeds, quick=[run.quick]))[["seed", "top words"]])


if __name__ == "__main__":
    main()
