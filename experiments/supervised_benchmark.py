"""Supervised LDA: what it predicts, what that costs its topics, and whether its intervals cover.

Regressions pool the predictions of five shuffled folds; 20 Newsgroups and R8 have one such fold. Perplexity
is of the held-out fold, and NPMI of the training folds.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from cotopic import LDA, Corpus, SLDAClassifier, SLDARegressor, models
from cotopic.datasets import load_texts
from experiments._harness import Row, Run, grid
from experiments.topics_benchmark import CORPORA

LEVEL = 0.9


@cache
def load(corpus: str) -> Corpus:
    return load_texts("r8") if corpus == "R8" else CORPORA[corpus]()


def fold_of(corpus: str, fold: int, seed: int) -> tuple[Any, Any, Any, Any]:
    counts, y = load(corpus).counts, np.asarray(load(corpus).labels)
    folds = (KFold if len(set(y)) > 20 else StratifiedKFold)(5, shuffle=True, random_state=seed)
    train, test = list(folds.split(counts, y))[fold]
    train = np.random.default_rng(seed).permutation(train)
    return counts[train], y[train], counts[test], y[test]


def estimator(method: str, topics: int, classes: bool, seed: int) -> Any:
    if method == "tf-idf, linear":
        return make_pipeline(TfidfTransformer(), LinearSVC() if classes else Ridge())
    if method == "LDA, then linear":
        linear = LogisticRegression(max_iter=1000) if classes else Ridge()
        return make_pipeline(LDA(topics, random_state=seed), StandardScaler(), linear)
    settings = {"model": models.lexical_slda} if method == "lexical" else {"algorithm": method}
    return (SLDAClassifier if classes else SLDARegressor)(topics, random_state=seed, **settings)


def predictions(corpus: str, topics: int, method: str, fold: int, seed: int) -> Row:
    train, y, test, truth = fold_of(corpus, fold, seed)
    model = estimator(method, topics, y.dtype.kind != "f", seed).fit(train, y)
    row = {"predicted": model.predict(test), "truth": truth}
    topic_model = model[0] if hasattr(model, "steps") else model
    if hasattr(topic_model, "coherence"):
        row |= {"perplexity": topic_model.perplexity(test), "NPMI": topic_model.coherence(train).mean()}
    return row


def pooled(rows: pd.DataFrame) -> pd.Series:
    predicted, truth = np.concatenate(rows.predicted.tolist()), np.concatenate(rows.truth.tolist())
    if truth.dtype.kind != "f":
        scores = {"accuracy": np.mean(predicted == truth), "R²": np.nan}
    else:
        signs = np.mean(np.sign(predicted) == truth) if truth.min() < 0 else np.nan
        scores = {"accuracy": signs, "R²": r2_score(truth, predicted)}
    return pd.Series(scores | {"perplexity": rows.perplexity.mean(), "NPMI": rows.NPMI.mean()})


def coverage(seed: int) -> Row:
    """On a corpus drawn from sLDA: fit on 600 documents, refit on 300, and check on 5,000.

    The true weights are those of the best regression on the fitted topics, which 5,000 documents pin down.
    """
    rng = np.random.default_rng(seed)
    proportions = rng.dirichlet(np.full(5, 0.3), 5900)
    counts = sparse.csr_array(rng.multinomial(100, proportions @ rng.dirichlet(np.full(300, 0.1), 5)))
    y = rng.normal(proportions @ np.linspace(-2, 2, 5), 0.7)
    model = SLDARegressor(5, random_state=seed).fit(counts[:600], y[:600])
    intervals = model.intervals(counts[600:900], y[600:900], level=LEVEL)
    weights = np.linalg.lstsq(model.transform(counts[900:]), y[900:])[0]

    def share(ends: np.ndarray, truth: np.ndarray) -> float:
        return float(np.mean((ends[:, 0] < truth) & (truth < ends[:, 1])))

    return {
        "weights": share(intervals.weights, weights),
        "predictions": share(intervals.predict(counts[900:1900]), y[900:1900]),
    }


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("supervised_benchmark", __doc__, argv)
    methods = ["lexical", "predictive", "textbook", "LDA, then linear", "tf-idf, linear"]
    jobs = grid(corpus=["poliblog"], topics=[10], method=methods, fold=range(1 if run.quick else 5), seed=[0])
    if not run.quick:
        jobs += grid(corpus=["film reviews"], topics=[20], method=methods, fold=range(5), seed=[0])
        jobs += grid(corpus=["20 Newsgroups"], topics=[50], method=methods, fold=[0], seed=[0])
        jobs += grid(corpus=["R8"], topics=[20], method=methods, fold=[0], seed=[0])
    rows = run.jobs(predictions, jobs).groupby(["corpus", "topics", "method"], sort=False)
    run.table("predictions", rows.apply(pooled).reset_index())

    covered = run.jobs(coverage, grid(seed=range(2 if run.quick else 20))).drop(columns="seed")
    run.table("coverage", covered.agg(["mean", "sem"]).reset_index(names=f"level {LEVEL}"))


if __name__ == "__main__":
    main()
