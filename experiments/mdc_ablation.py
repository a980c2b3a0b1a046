"""What each part of the default MDC is worth: ACC with one part left out, or one constant made neutral."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

from cotopic import MDC
from cotopic.mdc import InteractionGraph, Step, schedules
from experiments._harness import Row, Run, grid
from experiments.mdc_corpora import SEEDS, load, summary
from experiments.short_texts import accuracy

CORPORA = ["r8", "tweets", "sanders-r", "stackoverflow", "banking77", "gnad", "r8, small"]
SMALL = 1500  # documents, among which many words occur only once or twice
Edit = Callable[[list[Step]], list[Step]]


def _every(**fields: Any) -> Edit:
    return lambda steps: [step._replace(**fields) for step in steps]


def _without_reweighing(steps: list[Step]) -> list[Step]:
    return [step._replace(move="correct") if step.move == "reweigh" else step for step in steps]


def _without_tree(steps: list[Step]) -> list[Step]:
    """Return steps that anneal the final count directly, with as many passes in all."""
    count, later = steps[-1].n_clusters, sum(step.passes for step in steps[2:])
    last = steps[1]._replace(passes=steps[1].passes + later, quench=steps[-1].quench)
    return [steps[0]._replace(n_clusters=count), last]


def _with_balance(balance: float, steps: list[Step]) -> list[Step]:
    return [step._replace(balance=balance) if step.move == "link" else step for step in steps]


EDITS: dict[str, Edit] = {
    "the default": list,
    "no annealing": _every(doubt=1e-6),
    "no reweighing": _without_reweighing,
    "no tree": _without_tree,
    "always even sizes": partial(_with_balance, 1.0),
    "never even sizes": partial(_with_balance, 0.05),
}
CONSTANTS: dict[str, tuple[str, Any]] = {
    "raw counts": ("_scaling.Scaling.apply", lambda scaling, table: table),
    "every edge of weight 1": ("_prepared.choose_weights", lambda *arguments: {}),
    "no prior on sizes": ("_step.size_weight", lambda *arguments: 0.0),
    "no shrinkage of relevance": ("_scaling.SHRINKAGE", 1e-3),
}


def without(corpus: str, part: str, seed: int, quick: bool) -> Row:
    documents, classes, n_classes = load(corpus.removesuffix(", small"), seed, quick)
    if corpus.endswith(", small"):
        documents, classes = documents[:SMALL], classes[:SMALL]
    steps = schedules.annealed(InteractionGraph.from_corpus(documents), n_classes, balance="auto")
    steps = EDITS.get(part, list)([step for step in steps if step.variable == "documents"])
    name, value = CONSTANTS.get(part, ("", None))
    with patch(f"cotopic.mdc.{name}", value) if name else nullcontext():
        return {"ACC": accuracy(classes, MDC(schedule=steps, random_state=seed).fit(documents).labels_)}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_ablation", __doc__, argv)
    corpora, seeds = (["Classic3"], SEEDS[:1]) if run.quick else (CORPORA, list(range(5)))
    jobs = grid(corpus=corpora, part=[*EDITS, *CONSTANTS], seed=seeds, quick=[run.quick])
    rows = run.jobs(without, jobs)
    run.table("ablation", summary(rows, "part", "corpus", "ACC"))


if __name__ == "__main__":
    main()
