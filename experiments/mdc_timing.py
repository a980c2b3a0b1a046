"""The time and memory of one fit of MDC and of its peers. Run it on a quiet machine.

Each fit has a new process and no compilation cache, and is timed from counts in memory to labels on the host.
"""

import importlib.util

import pandas as pd

from experiments._harness import Row, Run, grid, measure, purity
from experiments.mdc_corpora import MAILBOXES, NEWS, SEEDS, cluster, clusterer, load


def timing(corpus: str, method: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    fit = measure(cluster, clusterer(method, 10 if corpus == "poliblog" else n_classes, seed), documents)
    return {"purity": purity(classes, fit.result), "seconds": fit.seconds, "peak GB": fit.peak_gb}


def with_ratios(rows: pd.DataFrame) -> pd.DataFrame:
    reference = rows[rows.method == "sib-clustering"].set_index("corpus").seconds
    ratios = {"times sib-clustering's": rows.seconds / rows.corpus.map(reference)}
    return rows.drop(columns=["seed", "quick"]).assign(**ratios)


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_timing", __doc__, argv)
    peers = ["LSA + k-means", *(["sib-clustering"] if importlib.util.find_spec("sib") else [])]
    common: dict[str, list] = {"seed": SEEDS[:1], "quick": [run.quick]}
    if run.quick:
        jobs = grid(corpus=["Classic3"], method=["MDC", *peers], **common)
    else:
        jobs = grid(corpus=["poliblog", NEWS], method=["MDC", *peers], **common)
        jobs += grid(corpus=MAILBOXES[:1], method=["MDC"], **common)
    run.table("timing", with_ratios(run.jobs(timing, jobs)), digits=2)


if __name__ == "__main__":
    main()
