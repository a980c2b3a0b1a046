"""The default MDC against the `sib-clustering` package and LSA + k-means: purity, ACC, NMI and ARI.

There are as many clusters as classes. `experiments.mdc_timing` has the times.
"""

import importlib.util

from experiments._harness import Row, Run, grid
from experiments.mdc_corpora import CORPORA, NEWS, SEEDS, agreement, cluster, clusterer, load, mean_and_spread

SCORES = ["purity", "ACC", "NMI", "ARI"]
HEADLINE = [NEWS, "r8", "lokay-m", "sanders-r", "Freebase", "tweets"]  # These get ten seeds.


def quality(corpus: str, method: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    return agreement(classes, cluster(clusterer(method, n_classes, seed), documents))


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_benchmark", __doc__, argv)
    corpora, seeds = (["Classic3"], SEEDS[:2]) if run.quick else (CORPORA, SEEDS)
    others = [corpus for corpus in corpora if corpus not in HEADLINE]
    jobs = grid(method=["MDC"], corpus=others, seed=seeds, quick=[run.quick])
    if not run.quick:
        jobs += grid(method=["MDC"], corpus=HEADLINE, seed=range(40, 50), quick=[False])
    # One fit of a peer is already the best of ten starts, and one of sIB takes minutes.
    jobs += grid(method=["LSA + k-means"], corpus=corpora, seed=seeds[:2], quick=[run.quick])
    if importlib.util.find_spec("sib"):
        jobs += grid(method=["sib-clustering"], seed=seeds[:1], corpus=corpora, quick=[run.quick])
    else:
        print("sib-clustering is left out: install cotopic[peers] to compare with it.")
    rows = run.jobs(quality, jobs)

    table = rows.groupby(["corpus", "method"], sort=False)[SCORES].agg(mean_and_spread)
    run.table("quality", table.loc[corpora].reset_index())
    with run.figure("purity", size=(7.2, 3.6)) as axes:
        for place, (method, runs) in enumerate(rows.groupby("method", sort=False)):
            axes.plot(
                runs.purity, runs.corpus.map(corpora.index) + 0.2 * (place - 1), "o", alpha=0.7, label=method
            )
        axes.set_yticks(range(len(corpora)), corpora)
        axes.set(xlabel="purity, one dot for each seed", ylim=(len(corpora) - 0.5, -0.5))
        axes.legend()


if __name__ == "__main__":
    main()
