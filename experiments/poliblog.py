"""Clustered prediction on poliblog: Table 1 and Figures 2 to 4 of Lubell-Doughtie's paper, and its cost.

"Predicted" is the textbook sLDA on every test post, and "clustered" is Algorithm 1. Both run under two
protocols. The paper's trains on the first n posts of a file that is sorted by rating. The sound one
draws stratified random splits. The error is the share of wrong signs, which is the paper's "scaled MSE".
"""

import timeit
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from cotopic import LDA, ClusteredPredictor, Corpus, SLDARegressor
from cotopic.datasets import load_poliblog
from experiments._harness import Row, Run, grid

PRIORS: dict[str, Any] = {"doc_topic_prior": 0.1, "topic_word_prior": 0.1}
TABLE_FROM = 301  # Table 1 leaves out smaller training sets.
FOUR_FIFTHS = 618
METHODS = {"predicted": "sLDA on every post", "clustered": "Algorithm 1", "majority": "larger training class"}
FIGURES = {25: "figure2", 10: "figure3", 15: "figure4"}

PUBLISHED = pd.DataFrame(
    [
        (10, "predicted", 0.6509, 0.3289, 0.09278),
        (10, "clustered", 0.6765, 0.4283, 0.1277),
        (15, "predicted", 0.6071, 0.3452, 0.2128),
        (15, "clustered", 0.6291, 0.4118, 0.4118),
        (25, "predicted", 0.5951, 0.2717, 0.1702),
        (25, "clustered", 0.5717, 0.4592, 0.0),
    ],
    columns=["topics", "method", "paper's mean", "paper's variance", "paper's min"],
)

poliblog = cache(load_poliblog)


def split(protocol: str, n_train: int, seed: int) -> tuple[Corpus, Corpus]:
    posts = poliblog()
    if protocol == "paper":
        return posts[:n_train], posts[n_train:]
    return train_test_split(posts, train_size=n_train, stratify=posts.labels, random_state=seed)


def algorithm_1(topics: int, seed: int) -> ClusteredPredictor:
    """The paper's settings, with an epoch for each of its sweeps: 50 for LDA, and 10 x 4 for sLDA."""
    lda = LDA(topics, max_epochs=50, tol=None, random_state=seed, **PRIORS)
    slda = SLDARegressor(topics, algorithm="textbook", max_epochs=40, tol=None, random_state=seed, **PRIORS)
    return ClusteredPredictor(lda, slda)


def errors(protocol: str, topics: int, n_train: int, seed: int) -> list[Row]:
    train, test = split(protocol, n_train, seed)
    model = algorithm_1(topics, seed).fit(train, train.labels)
    predictions = {
        "predicted": model.predictor_.predict(test),
        "clustered": model.predict(test),
        "majority": np.sign(np.asarray(train.labels).mean()),
    }
    return [
        {"method": method, "error": np.mean(np.sign(ratings) != test.labels)}
        for method, ratings in predictions.items()
    ]


def cost(topics: int, copies: int, seed: int) -> list[Row]:
    """The time to label the test posts, stacked `copies` times, with the predictor fitted and compiled."""
    train, test = split("sound", FOUR_FIFTHS, seed)
    posts = test[np.tile(np.arange(len(test)), copies)]
    refitting = algorithm_1(topics, seed).fit(train, train.labels)
    lda, slda = algorithm_1(topics, seed).clusterer.fit(train), refitting.predictor_
    frozen = ClusteredPredictor(FrozenEstimator(lda), FrozenEstimator(slda)).fit(train)

    def row(method: str, predict: Callable[[Corpus], Any], n_asked: int) -> Row:
        predict(posts)
        seconds = np.median(timeit.repeat(lambda: predict(posts), number=1, repeat=3))
        return {"posts": len(posts), "method": method, "sLDA predictions": n_asked, "ms": 1000 * seconds}

    return [
        row(METHODS["predicted"], slda.predict, len(posts)),
        row(METHODS["clustered"], refitting.predict, len(set(refitting.cluster(posts).representatives))),
        row("Algorithm 1, frozen LDA", frozen.predict, len(set(frozen.cluster(posts).representatives))),
    ]


def table_1(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's error over the training sizes in file order, beside the published figures."""
    curves = rows[rows.n_train >= TABLE_FROM].groupby(["topics", "method", "n_train"]).error.mean()
    ours = curves.groupby(["topics", "method"]).agg(["mean", "std", "min"]).reset_index()
    columns = ["mean", "paper's mean", "std", "paper's variance", "min", "paper's min"]
    return PUBLISHED.merge(ours)[["topics", "method", *columns]]


def sound_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Mean and standard error over the 80/20 splits; the difference is paired by split."""
    splits = rows[rows.n_train == FOUR_FIFTHS].pivot(
        index=["topics", "seed"], columns="method", values="error"
    )
    splits = splits[list(METHODS)].assign(**{"clustered - predicted": splits.clustered - splits.predicted})
    return (
        splits.groupby("topics").agg(lambda errors: f"{errors.mean():.3f} ± {errors.sem():.3f}").reset_index()
    )


def cost_table(rows: pd.DataFrame) -> pd.DataFrame:
    """With the price of one prediction above which the clustering would have paid for itself."""
    direct = rows.groupby("posts").ms.transform("first")
    spared = (rows.posts - rows["sLDA predictions"]).replace(0, np.nan)
    table = rows[["posts", "method", "sLDA predictions", "ms"]]
    return table.assign(**{"times sLDA's": rows.ms / direct, "break-even, ms a prediction": rows.ms / spared})


def plot(axes: Any, rows: pd.DataFrame, title: str) -> None:
    for method, label in METHODS.items():
        errors = rows[rows.method == method].groupby("n_train").error
        mean, spread = errors.mean(), errors.sem()
        style = {"color": "0.45", "linestyle": ":"} if method == "majority" else {"marker": "o"}
        [line] = axes.plot(mean, label=label, **style)
        axes.fill_between(mean.index, mean - spread, mean + spread, color=line.get_color(), alpha=0.2, lw=0)
    axes.set(title=title, xlabel="training posts", xlim=(0, len(poliblog())), ylim=(-0.03, 1.03))


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("poliblog", __doc__, argv)
    if run.quick:
        topics, in_order, at_random, n_splits, copies = [10], [301, 626], [FOUR_FIFTHS], 2, [1]
    else:
        topics, in_order, n_splits, copies = [10, 15, 25], list(range(1, 752, 25)), 5, [1, 10, 100]
        at_random = [77, 309, FOUR_FIFTHS]

    jobs = grid(protocol=["paper"], topics=topics, n_train=in_order, seed=[0])
    jobs += grid(protocol=["sound"], topics=topics, n_train=at_random, seed=range(n_splits))
    rows = run.jobs(errors, jobs)
    costs = run.jobs(cost, grid(topics=topics[-1:], copies=copies, seed=[0]))

    paper, sound = rows[rows.protocol == "paper"], rows[rows.protocol == "sound"]
    run.table("table1", table_1(paper))
    run.table("sound", sound_table(sound))
    run.table("cost", cost_table(costs), digits=2)
    for n_topics in topics:
        with run.figure(FIGURES[n_topics], size=(8.4, 3.4), ncols=2, sharey=True) as (left, right):
            plot(left, paper[paper.topics == n_topics], f"{n_topics} topics, file order (the paper's)")
            plot(right, sound[sound.topics == n_topics], f"{n_topics} topics, {n_splits} stratified splits")
            left.set_ylabel("share of wrong signs")
            right.legend()


if __name__ == "__main__":
    main()
