"""Whether MDC's confidence is the share of other fits that put a new document in the matching cluster.

The other fits have other seeds and bootstrap samples. One of them agrees or disagrees about whole clusters
at once, so it takes dozens to measure a share. The fits that are judged all use the same ones.
"""

from functools import cache

import jax
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from cotopic import MDC, Corpus, mdc
from experiments._harness import Row, Run, grid
from experiments.mdc_corpora import load

# The fits that are judged, and the other fits. The more that fits differ, the more of both are needed.
N_FITS = {"r8": (5, 30), "tweets": (5, 30), "lokay-m": (10, 60)}


def _split(corpus: str, quick: bool) -> tuple[Corpus, Corpus, int]:
    """Return the documents to fit, a tenth that is held out, and the number of classes."""
    documents, classes, n_classes = load(corpus, 0, quick)
    return documents[len(classes) // 10 :], documents[: len(classes) // 10], n_classes


@cache
def _other_fit(corpus: str, seed: int, quick: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows of a bootstrap sample, their clusters, and the clusters of the held-out documents."""
    old, new, n_classes = _split(corpus, quick)
    rows = np.unique(np.random.default_rng(seed).integers(len(old), size=len(old)))
    sample, held_out = map(mdc.InteractionGraph.from_corpus, (old[rows], new))
    solution = mdc.cluster(jax.random.key(seed), sample, n_classes, resamples=0)
    return rows, solution.labels["documents"], solution.probabilities(held_out).argmax(axis=1)


def quarters(corpus: str, n_other_fits: int, seed: int, quick: bool) -> list[Row]:
    """Return for each quarter by confidence its mean, the share that it predicts, and that share's error."""
    old, new, n_classes = _split(corpus, quick)
    model, agrees = MDC(n_classes, random_state=seed).fit(old), []
    probabilities = model.predict_proba(new)
    for other_seed in range(1000, 1000 + n_other_fits):
        rows, labels, predicted = _other_fit(corpus, other_seed, quick)
        shared = np.zeros((n_classes, n_classes))
        np.add.at(shared, (model.labels_[rows], labels), 1)
        matches = linear_sum_assignment(shared, maximize=True)[1]
        agrees.append(matches[probabilities.argmax(axis=1)] == predicted)
    confidence = probabilities.max(axis=1)
    results: list[Row] = []
    for quarter, some in enumerate(np.array_split(np.argsort(confidence), 4), 1):
        shares = pd.Series(np.array(agrees)[:, some].mean(axis=1))
        means = {"confidence": confidence[some].mean(), "share": shares.mean()}
        results.append({"quarter": quarter, **means, "standard error": shares.sem()})
    return results


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("mdc_confidence", __doc__, argv)
    jobs: list[Row] = []
    for corpus, (n_seeds, n_others) in ({"Classic3": (1, 2)} if run.quick else N_FITS).items():
        jobs += grid(corpus=[corpus], n_other_fits=[n_others], seed=range(n_seeds), quick=[run.quick])
    rows = run.jobs(quarters, jobs).drop(columns=["n_other_fits", "seed", "quick"])
    groups = rows.assign(gap=(rows.confidence - rows.share).abs()).groupby(["corpus", "quarter"], sort=False)
    table = groups.mean().drop(columns="gap").assign(**{"largest gap of one fit": groups.gap.max()})
    run.table("confidence", table.reset_index(), digits=2)


if __name__ == "__main__":
    main()
