"""A fit alone, and two at once in processes that share the cores. Run it on a quiet machine."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cotopic import LDA, MDC, ClusterLabeller, Corpus
from experiments._harness import Row, Run, grid, measure
from experiments.mdc_corpora import NEWS, load

ESTIMATORS = {"LDA": LDA, "MDC": MDC, "ClusterLabeller": ClusterLabeller}


def fit(estimator: Any, corpus: Corpus) -> None:
    estimator.fit(corpus)


def timing(corpus: str, estimator: str, quick: bool) -> Row:
    job = fit, ESTIMATORS[estimator](20, random_state=0), load(corpus, 0, quick)[0]
    alone = measure(*job).seconds
    with ThreadPoolExecutor() as threads:
        together = max(threads.map(lambda _: measure(*job).seconds, range(2)))
    return {"alone, s": alone, "side by side, s": together, "ratio": together / alone}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("side_by_side", __doc__, argv)
    corpora = ["poliblog"] if run.quick else ["poliblog", NEWS]
    rows = run.jobs(timing, grid(corpus=corpora, estimator=list(ESTIMATORS), quick=[run.quick]))
    run.table("side_by_side", rows.drop(columns="quick"), digits=1)


if __name__ == "__main__":
    main()
