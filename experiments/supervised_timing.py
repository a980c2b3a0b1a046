"""The time of supervised LDA on one fold of the film reviews, against tomotopy's."""

from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from cotopic import SLDARegressor
from experiments._harness import Row, Run, grid, measure
from experiments.supervised_benchmark import fold_of
from experiments.topics_benchmark import WORKERS, tokens


def fit_ours(model: SLDARegressor, train: Any, y: np.ndarray, test: Any) -> np.ndarray:
    return model.fit(train, y).predict(test)


def fit_tomotopy(topics: int, seed: int, train: Any, y: np.ndarray, test: Any) -> np.ndarray:
    import tomotopy

    model = tomotopy.SLDAModel(k=topics, vars=["l"], alpha=0.1, eta=0.01, seed=seed)
    for document, response in zip(tokens(train), (y - y.mean()) / y.std(), strict=True):
        model.add_doc(document, y=[response])
    model.train(300, workers=WORKERS)
    documents = [model.make_doc(document) for document in tokens(test)]
    model.infer(documents, workers=WORKERS)
    return y.mean() + y.std() * np.array([model.estimate(document)[0] for document in documents])


def timing(corpus: str, topics: int, seed: int) -> list[Row]:
    """One fold, fitted and predicted in a new process."""
    train, y, test, truth = fold_of(corpus, 0, seed)
    fits = {
        "cotopic": measure(fit_ours, SLDARegressor(topics, random_state=seed), train, y, test),
        "tomotopy's sLDA, 300 sweeps": measure(fit_tomotopy, topics, seed, train, y, test),
    }
    return [
        {"tool": tool, "R²": r2_score(truth, fit.result), "seconds": fit.seconds}
        for tool, fit in fits.items()
    ]


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("supervised_timing", __doc__, argv)
    corpus, topics = ("poliblog", 10) if run.quick else ("film reviews", 20)
    run.table("time", run.jobs(timing, grid(corpus=[corpus], topics=[topics], seed=[0])))


if __name__ == "__main__":
    main()
