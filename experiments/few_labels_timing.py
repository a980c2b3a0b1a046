"""How long `ClusterLabeller` takes on 20 Newsgroups, in a new process and with compilation."""

import time

from cotopic import ClusterLabeller
from experiments._harness import Row, Run, grid, measure
from experiments.few_labels_corpora import NEWS, SEEDS, Job, load


def steps(labeller: ClusterLabeller, job: Job, totals: list[int]) -> dict[str, float]:
    """The seconds of each step of a job whose rounds bring the answers to each of `totals`."""
    seconds = {}
    for total in totals:
        start = time.perf_counter()
        if total == labeller.budget:
            labeller.fit(job.documents)
        else:
            labeller.ask(total - len(labeller.queries_))
        asked = time.perf_counter()
        labeller.spread(job.truth[labeller.pending_])
        seconds[f"{'fit' if total == labeller.budget else 'ask'}, to {total} questions"] = asked - start
        seconds[f"spread {total} answers"] = time.perf_counter() - asked
    return seconds


def timing(seed: int, quick: bool) -> list[Row]:
    totals = [20, 40] if quick else [80, 400, 1000]
    run = measure(steps, ClusterLabeller(totals[0], random_state=seed), load(NEWS, seed, quick), totals)
    return [{"step": step, "seconds": s, "peak GB": run.peak_gb} for step, s in run.result.items()]


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_timing", __doc__, argv)
    rows = run.jobs(timing, grid(seed=SEEDS[:1], quick=[run.quick]))
    run.table("timing", rows[["step", "seconds", "peak GB"]], digits=1)


if __name__ == "__main__":
    main()
