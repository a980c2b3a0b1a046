"""MDC on 20 Newsgroups as an accelerator runs it, on any device: its purity, and the blocks that it visits.

Blocks are visited one after another, so their number bounds an accelerator's speed.
"""

from typing import Any
from unittest.mock import patch

from cotopic import MDC
from cotopic.mdc import _step
from cotopic.runtime import Devices
from experiments._harness import Row, Run, grid, purity
from experiments.mdc_corpora import NEWS, SEEDS, load


def wide(seed: int, quick: bool) -> Row:
    corpus, classes, n_classes = load("Classic3" if quick else NEWS, seed, quick)
    anneal, visits = _step.anneal, []

    def counted(layout: Any, labels: Any, pinned: Any, cooling: Any, *static: Any) -> Any:
        visits.append(int(layout.n_blocks * (cooling.passes + 1)))  # One more pass makes the table.
        return anneal(layout, labels, pinned, cooling, *static)

    with patch.object(Devices, "are_cpus", False), patch.object(_step, "anneal", counted):
        found = MDC(n_classes, random_state=seed).fit_predict(corpus)
    return {"purity": purity(classes, found), "blocks": sum(visits)}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_accelerator_path", __doc__, argv)
    rows = run.jobs(wide, grid(seed=SEEDS[:1] if run.quick else SEEDS, quick=[run.quick]))
    run.table("wide", rows.drop(columns="quick"))


if __name__ == "__main__":
    main()
