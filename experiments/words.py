"""The default tokeniser against the benchmarks' preparation, on Chinese, German, requests and mail."""

import warnings
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from cotopic import LDA, MDC, ClusterLabeller, datasets
from cotopic.corpus import AlphanumericTokeniser, Corpus, Tokeniser, indicator
from experiments._harness import Row, Run, grid, purity, shuffled

DEFAULT, BENCHMARKS = "default", "benchmarks'"
STOCK_WORDS = (
    "original message sent cc subject forwarded pm am mailto ect hou com enron confidential privileged "
    "intended recipient prohibited sender attachments mail"
)


def load(name: str, words: str, seed: int, size: int | None) -> Corpus:
    with warnings.catch_warnings(action="ignore"):  # The empty documents are what is measured.
        corpus = shuffled(datasets.load_texts(name), seed)[:size]
        tokeniser = Tokeniser() if words == DEFAULT else AlphanumericTokeniser()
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


def mail(user: str, leave_out: Any, seed: int, quick: bool) -> Row:
    """`led` counts the clusters with three of mail's stock words among their top six."""
    box = shuffled(datasets.load_enron(user), seed)[: 200 if quick else None]
    box = Corpus.from_texts(
        box.texts, labels=box.labels, views=box.views, tokeniser=Tokeniser(leave_out=leave_out)
    )
    clusters = MDC(len(np.unique(np.asarray(box.labels))), random_state=seed).fit_predict(box)
    shares = (indicator(clusters).T @ box.counts).toarray() + 0.01
    shares /= shares.sum(axis=1, keepdims=True)
    top = box.vocabulary[np.argsort(-shares * np.log(shares / shares.mean(axis=0)))[:, :6]]
    scores = {
        "purity": purity(box.labels, clusters),
        "NMI": normalized_mutual_info_score(box.labels, clusters),
    }
    return scores | {"led": np.sum(np.isin(top, STOCK_WORDS.split()).sum(axis=1) >= 3)}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("words", __doc__, argv)
    seeds = range(1 if run.quick else 3)
    for work, score in ((chinese, "NMI"), (banking77, "accuracy")):
        rows = run.jobs(work, grid(words=[DEFAULT, BENCHMARKS], seed=seeds, quick=[run.quick]))
        columns = {score: (score, "mean"), "deviation": (score, "std"), "empty": ("empty", "mean")}
        run.table(work.__name__, rows.groupby("words", sort=False).agg(**columns).reset_index())
    choices, users = ["nothing", "boilerplate", "quotes"], ["sanders-r", "lokay-m"]
    rows = run.jobs(mail, grid(user=users, leave_out=choices, seed=seeds[:2], quick=[run.quick]))
    run.table(
        "mail", rows.groupby(["user", "leave_out"], sort=False)[["purity", "NMI", "led"]].mean().reset_index()
    )
    run.table("german", run.jobs(german, grid(seed=seeds, quick=[run.quick]))[["seed", "top words"]])


if __name__ == "__main__":
    main()
