"""Labelling whole collections from 40 to 1,000 answers: `ClusterLabeller` against the usual ways.

The answers are the corpora's own labels. The score is accuracy over all documents, the answered ones
included; for the film reviews it is R². Also measured: the cost of wrong answers, and the coverage of the
audits' intervals.
"""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from cotopic import ClusterLabeller
from experiments import few_labels_peers as peers
from experiments._harness import Row, Run, grid
from experiments.few_labels_audits import audit, summary
from experiments.few_labels_corpora import (
    BUDGETS,
    FILMS,
    LOADERS,
    MAILBOXES,
    SEEDS,
    Job,
    load,
    three_for_each_class,
)

ONE_ROUND, ROUNDS, WRONG = "ClusterLabeller", "ClusterLabeller, in rounds", "a tenth of the answers wrong"
RANDOM, UNCERTAINTY = "random picks", "uncertainty sampling"
LSA = "medoids on LSA"
DRAWN = [ONE_ROUND, ROUNDS, LSA, UNCERTAINTY, RANDOM]
EXAMINED = [80, 400]  # the budgets with wrong answers and an audit
MEDOID_SEEDS = 1  # These peers need a new k-means for each budget, with up to 1,000 clusters.


def ours(corpus: str, seed: int, quick: bool) -> list[Row]:
    """One fit serves every budget: without vectors, `ask` goes on as a larger first round would have."""
    job, rng = load(corpus, seed, quick), np.random.default_rng(seed)
    unanswered = ClusterLabeller(job.budgets[0], task=job.task, random_state=seed).fit(job.documents)
    rows: list[Row] = []
    for budget, in_steps in zip(job.budgets, in_rounds(job, deepcopy(unanswered)), strict=True):
        if budget > unanswered.budget:
            unanswered.ask(budget - len(unanswered.queries_))
        labeller, answers = deepcopy(unanswered), job.truth[unanswered.queries_]
        scores = {ROUNDS: job.score(in_steps)}
        if budget in EXAMINED:
            scores[WRONG] = job.score(labeller.spread(spoiled(rng, job, answers)))
        score = job.score(labeller.spread(answers))
        about = audit(job, labeller) if budget in EXAMINED else {}
        rows.append({"method": ONE_ROUND, "answers": budget, "score": score, **about})
        rows += [{"method": method, "answers": budget, "score": score} for method, score in scores.items()]
    return rows


def in_rounds(job: Job, labeller: ClusterLabeller) -> Iterator[np.ndarray]:
    """Each round at most doubles the answers."""
    labels = labeller.spread(job.truth[labeller.pending_])
    for budget in job.budgets:
        while (asked := len(labeller.queries_)) < budget:
            labels = labeller.spread(job.truth[labeller.ask(min(budget - asked, asked))])
        yield labels


def spoiled(rng: np.random.Generator, job: Job, answers: np.ndarray) -> np.ndarray:
    """A random tenth of the answers become another of the values that the labels take."""
    answers, values = answers.copy(), np.unique(job.truth)
    for place in rng.permutation(len(answers))[: round(len(answers) / 10)]:
        answers[place] = rng.choice(values[values != answers[place]])
    return answers


def peer(corpus: str, method: str, seed: int, quick: bool) -> list[Row]:
    job = load(corpus, seed, quick)
    features = peers.tf_idf(job)
    if method == LSA:
        results = peers.medoids(job, peers.lsa(features, seed), features, seed)
    else:
        label = peers.uncertainty_sampling if method == UNCERTAINTY else peers.random_picks
        results = label(job, features, seed)
    with warnings.catch_warnings():  # Few answers in many classes look to scikit-learn like a mistake.
        warnings.filterwarnings("ignore", "The number of unique classes|Number of distinct clusters")
        return [
            {"answers": n, "score": job.score(labels)} for n, labels in zip(job.budgets, results, strict=True)
        ]


def means(rows: pd.DataFrame, index: list[str], columns: str, value: str = "score") -> pd.DataFrame:
    return rows.pivot_table(value, index, columns, sort=False).reset_index()


def plot_scores(axes: Any, rows: pd.DataFrame, corpus: str) -> None:
    for colour, method in enumerate(DRAWN):
        scores = rows[(rows.corpus == corpus) & (rows.method == method)].groupby("answers").score
        if len(mean := scores.mean()):
            axes.plot(mean, marker="o", color=f"C{colour}", label=method)
            axes.fill_between(
                mean.index, mean - scores.sem(), mean + scores.sem(), color=f"C{colour}", alpha=0.2, lw=0
            )
    axes.set(title=corpus, xscale="log", xlabel="answers", ylabel="R²" if corpus == FILMS else "accuracy")
    axes.set_xticks(BUDGETS, map(str, BUDGETS))
    axes.minorticks_off()


def report(run: Run, rows: pd.DataFrame) -> None:
    corpora, own = rows.corpus.unique(), rows[rows.method == ONE_ROUND]
    common = rows[rows.answers.isin(BUDGETS)]
    by_corpus = pd.concat([common[common.corpus == corpus] for corpus in corpora])
    run.table("scores", means(by_corpus, ["corpus", "method"], "answers"))
    mail = rows[rows.corpus.isin(MAILBOXES)]
    run.table(
        "mailboxes", means(mail[mail.answers == mail.corpus.map(three_for_each_class)], ["method"], "corpus")
    )
    run.table("audits", summary(own, "corpus"))

    with run.figure("scores", size=(11, 5.6), nrows=2, ncols=4) as panels:
        for axes, corpus in zip(panels.flat, corpora, strict=False):
            plot_scores(axes, rows, corpus)
        for axes in panels.flat[len(corpora) :]:
            axes.set_axis_off()
        panels.flat[-1].legend(*panels.flat[0].get_legend_handles_labels(), loc="center")


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("few_labels", __doc__, argv)
    corpora, seeds = (MAILBOXES[:1], SEEDS[:1]) if run.quick else (list(LOADERS), SEEDS)
    peer_jobs = [
        {"corpus": name, "method": method, "seed": seed, "quick": run.quick}
        for name in corpora
        for method in [RANDOM, LSA, *[UNCERTAINTY] * (name != FILMS)]  # A regression has no margin.
        for seed in seeds[: MEDOID_SEEDS if method == LSA else None]
    ]
    own = run.jobs(ours, grid(corpus=corpora, seed=seeds, quick=[run.quick]))
    report(run, pd.concat([own, run.jobs(peer, peer_jobs)]))


if __name__ == "__main__":
    main()
