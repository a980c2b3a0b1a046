"""From Bekkerman's algorithm to "annealed", one departure at a time. Each row keeps those above it."""

from typing import NamedTuple

import jax
import pandas as pd

from cotopic import MDC, mdc
from cotopic.mdc import InteractionGraph, Scaling, schedules
from experiments._harness import Row, Run, grid, purity
from experiments.mdc_bekkerman import accuracy
from experiments.mdc_corpora import NEWS, SEEDS, load, summary


class Stage(NamedTuple):
    damp: bool = False
    specific: bool = False
    annealed: bool = False
    rounds: bool = False
    views: bool = False


BEKKERMAN, DEFAULT = "Bekkerman's 2-way MDC", '+ chosen weights: "annealed"'
STAGES = {
    "merge from twice the count, against unclustered words": Stage(),
    "+ logarithms, and rows of mass √length": Stage(True),
    "+ specificity of columns": Stage(True, True),
    "+ annealing": Stage(True, True, True),
    "+ further rounds": Stage(True, True, True, True),
    "+ views, all of weight 1": Stage(True, True, True, True, True),
}


def departure(corpus: str, stage: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus, seed, quick)
    if stage == DEFAULT:
        return {
            "purity": purity(
                classes, MDC(n_classes, algorithm="annealed", random_state=seed).fit(documents).labels_
            )
        }
    damp, specific, annealed, rounds, views = STAGES[stage]
    tables = list(InteractionGraph.from_corpus(documents).tables.items())[: None if views else 1]
    scaled = {}
    for place, (pair, table) in enumerate(tables):
        row_power = None if not damp else 0 if place else 0.5
        scaled[pair] = Scaling.fit(table, damp=damp, specific=specific, row_power=row_power).apply(table)
    graph = InteractionGraph(scaled)
    steps = [step for step in schedules.annealed(graph, n_classes) if step.variable == "documents"]
    steps = [step._replace(doubt=step.doubt * annealed) for step in steps[: None if rounds else 2]]
    return {"purity": purity(classes, mdc.fit(jax.random.key(seed), graph, steps).labels["documents"])}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_ablation", __doc__, argv)
    quick = [run.quick]
    if run.quick:
        corpora, seeds = ["Classic3"], SEEDS[:1]
        jobs = grid(corpus=corpora, stage=[*STAGES, DEFAULT], seed=seeds, quick=quick)
    else:
        corpora, seeds = [NEWS, "sanders-r"], SEEDS[:1]
        jobs = grid(corpus=corpora[1:], stage=[*STAGES, DEFAULT], seed=SEEDS, quick=quick)
        jobs += grid(corpus=[NEWS], stage=list(STAGES)[:-1], seed=SEEDS[:2], quick=quick)  # It has no views.

    published = run.jobs(accuracy, grid(corpus=corpora, method=["2-way MDC"], seed=seeds, quick=quick))
    rows = pd.concat(
        [published.assign(stage=BEKKERMAN, purity=published.accuracy), run.jobs(departure, jobs)]
    )
    run.table("ablation", summary(rows, "stage", "corpus"))


if __name__ == "__main__":
    main()
