"""How far the labeller's mean confidence is from its accuracy, from a codebook alone to many answers.

The labeller's constants were chosen on other seeds of `SEEN`, and `SET_ASIDE` had no part in that. Needs the
extra `cotopic[embeddings]`.
"""

from copy import deepcopy
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from cotopic import ClusterLabeller
from experiments import few_labels_vectors, mdc_corpora, short_texts
from experiments._harness import Row, Run, grid
from experiments.few_labels_audits import repeated_audits, summary
from experiments.few_labels_corpora import MAILBOXES, POLIBLOG, SEEDS, Job
from experiments.few_labels_vectors import MINILM, WORDS

WITH_VECTORS = [f"{name}, with vectors" for name in short_texts.HEADLINE]
SEEN = [*WITH_VECTORS, *short_texts.HEADLINE, "tweets", "20newsgroups", *MAILBOXES, POLIBLOG]
SET_ASIDE = ["r8", "gnad", "thucnews", "ACM", "Classic3"]
FOR_EACH_CLASS = {"¼": 0.25, "½": 0.5, "1": 1, "3": 3, "8": 8}  # answers
MOST_ANSWERS = 400
AUDITED, AUDITS = ["stackoverflow, with vectors"], 70  # of each fit
DRAWN = ["1", "3"]


def load(corpus: str, seed: int, quick: bool) -> Job:
    name = corpus.partition(",")[0]
    if name in (*short_texts.SHORT, "20newsgroups"):
        return few_labels_vectors.job_of(name, MINILM if corpus in WITH_VECTORS else WORDS, seed, quick)
    documents, truth, _ = mdc_corpora.load(name, seed, quick)
    return Job(documents, truth, np.arange(len(truth)), [], False)


def answered(job: Job, labeller: ClusterLabeller, n_answers: int) -> ClusterLabeller:
    """Return a copy of the labeller after one round, which brings its answers to `n_answers`."""
    labeller = deepcopy(labeller)
    if n_answers > len(labeller.queries_):
        labeller.ask(n_answers - len(labeller.queries_))
    labeller.spread(job.truth[labeller.pending_], doubtful="accept")
    return labeller


def calibration(job: Job, labeller: ClusterLabeller) -> dict[str, Any]:
    """Return the confidence and the accuracy of the unanswered documents, in ten groups by confidence."""
    right, ranked = labeller.labels_ == job.truth, np.argsort(labeller.confidence_)
    groups = np.array_split(ranked[~np.isin(ranked, labeller.queries_)], 10)
    claimed, found = (np.array([each[g].mean() for g in groups]) for each in (labeller.confidence_, right))
    gaps = claimed - found
    about = {"claimed": claimed, "found": found, "gap": gaps.mean(), "calibration error": abs(gaps).mean()}
    _, low, high, _ = labeller.estimate()
    return {"accuracy": right.mean(), "held": low <= right.mean() <= high, "width": high - low, **about}


def budgets(corpus: str, seed: int, quick: bool) -> list[Row]:
    """Return a row for each number of answers a class. One fit serves them all."""
    job = load(corpus, seed, quick)
    fitted, n_classes = ClusterLabeller(1, random_state=seed).fit(job.documents), len(set(job.truth))
    sizes = {name: ceil(each * n_classes) for name, each in FOR_EACH_CLASS.items()}
    most = min(MOST_ANSWERS, len(job.truth) // 2)
    found = {name: answered(job, fitted, n) for name, n in sizes.items() if n <= most or name in DRAWN}
    found["3, in rounds"] = answered(job, answered(job, found["1"], 2 * n_classes), 3 * n_classes)
    if corpus in WITH_VECTORS:
        named = found["names, 0"] = fitted.set_params(classes=np.unique(job.truth)).update(job.documents)
        found |= {f"names, {name}": answered(job, named, sizes[name]) for name in DRAWN}
    return [{"answers a class": name, **calibration(job, labeller)} for name, labeller in found.items()]


def audits(corpus: str, seed: int, quick: bool) -> list[Row]:
    """Return the scores of many audits, after three answers a class."""
    job = load(corpus, seed, quick)
    n_answers = 3 * len(set(job.truth))
    labeller = answered(job, ClusterLabeller(n_answers, random_state=seed).fit(job.documents), n_answers)
    return repeated_audits(job, labeller, 1 if quick else AUDITS)


def plot_calibration(axes: Any, rows: pd.DataFrame, each: str) -> None:
    axes.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    for corpus, runs in rows[rows["answers a class"] == each].groupby("corpus", sort=False):
        claimed, found = (np.mean(runs[name].tolist(), axis=0) for name in ("claimed", "found"))
        axes.plot(claimed, found, marker="o", label=corpus)
    axes.set(title=f"answers a class: {each}", xlabel="confidence", ylabel="share that is right", aspect=1)


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels_confidence", __doc__, argv)
    corpora, seeds = (["lokay-m"], SEEDS[:1]) if run.quick else ([*SEEN, *SET_ASIDE], SEEDS)
    rows = run.jobs(budgets, grid(seed=seeds, corpus=corpora, quick=[run.quick]))
    for value in ("gap", "calibration error", "accuracy"):
        means = rows.pivot_table(value, "corpus", "answers a class", sort=False)
        run.table(value.replace(" ", "_"), means.reset_index())
    rows["set aside"] = rows.corpus.isin(SET_ASIDE)
    for by in "answers a class", "set aside":
        intervals = rows.groupby(by, sort=False).agg(
            labellings=("held", "size"), held=("held", "mean"), width=("width", "mean")
        )
        run.table(f"unaudited_by_{by.replace(' ', '_')}", intervals.reset_index())
    drawn = rows[rows.corpus.isin([*WITH_VECTORS, "20newsgroups", "beck-s", "lokay-m"])]
    with run.figure("calibration", size=(9.4, 3.5), ncols=2) as panels:
        for axes, each in zip(panels, DRAWN, strict=True):
            plot_calibration(axes, drawn, each)
        panels[0].figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    rows = run.jobs(audits, grid(corpus=corpora if run.quick else AUDITED, seed=seeds, quick=[run.quick]))
    run.table("audits", summary(rows, "corpus"))


if __name__ == "__main__":
    main()
