"""The time and memory of one fit of MDC and of its peers. Run it on a quiet machine.

Each fit has a new process and no compilation cache, and is timed from counts in memory to labels on the host.
"""

import importlib.util

from experiments._harness import Row, Run, grid, measure, purity
from experiments.mdc_corpora import MAILBOXES, NEWS, SEEDS, cluster, clusterer, load


def timing(corpus: str, method: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    fit = measure(cluster, clusterer(method, n_classes, seed), documents)
    return {"purity": purity(classes, fit.result), "seconds": fit.seconds, "peak GB": fit.peak_gb}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_timing", __doc__, argv)
    peers = ["LSA + k-means", *(["sib-clustering"] if importlib.util.find_spec("sib") else [])]
    common: dict[str, list] = {"seed": SEEDS[:1], "quick": [run.quick]}
    if run.quick:
        jobs = grid(corpus=["Classic3"], method=["MDC", *peers], **common)
    else:
        jobs = grid(corpus=[NEWS], method=["MDC", "the slides' MDC", *peers], **common)
        jobs += grid(corpus=MAILBOXES, method=["MDC"], **common)
    rows = run.jobs(timing, jobs)

    reference = rows[rows.method == "sib-clustering"].set_index("corpus").seconds
    rows["times sib-clustering's"] = rows.seconds / rows.corpus.map(reference)
    run.table("timing", rows.drop(columns=["seed", "quick"]), digits=2)


if __name__ == "__main__":
    main()
