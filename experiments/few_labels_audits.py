"""How the labelling experiments score an audit: against the truth, and against a simple random sample."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cotopic import ClusterLabeller
from experiments._harness import Row
from experiments.few_labels_corpora import Job

SIZE = 30


def audit(job: Job, labeller: ClusterLabeller) -> dict[str, Any]:
    """Whether each 95% interval holds the truth. Those of the classes are pooled."""
    labels = labeller.spread({row: job.truth[row] for row in labeller.audit(SIZE)}, doubtful="accept")
    actual = abs(labels - job.truth).mean() if job.numeric else job.score(labels)
    _, low, high, _ = labeller.estimate()
    found = {"covered": float(low <= actual <= high)}
    if job.numeric:
        return found
    table, right = labeller.shares(), labels == job.truth
    shares = np.mean(job.truth == table["class"][:, None], axis=1)
    accuracies = np.array([right[labels == name].mean() for name in table["class"]])
    unanswered = np.delete(right, labeller.queries_)
    return found | {
        "width": high - low,
        "simple width": simple_width(unanswered.mean()) * len(unanswered) / len(labels),
        "shares covered": np.mean((table["low"] <= shares) & (shares <= table["high"])),
        "accuracies covered": np.mean(
            (table["accuracy_low"] <= accuracies) & (accuracies <= table["accuracy_high"])
        ),
    }


def repeated_audits(job: Job, labeller: ClusterLabeller, n: int) -> list[Row]:
    """Return the scores of `n` audits of the same labels. After one more question, each draws other rows."""
    rows, labeller = list[Row](), deepcopy(labeller)
    for _ in range(n):
        rows.append(audit(job, deepcopy(labeller)))
        labeller.ask(1)
    return rows


def simple_width(accuracy: float) -> float:
    """The mean width of Wilson's interval, over all the simple random samples."""
    counts = np.arange(SIZE + 1)
    ends = [stats.binomtest(count, SIZE).proportion_ci(method="wilson") for count in counts]
    return float(stats.binom.pmf(counts, SIZE, accuracy) @ np.ptp(ends, axis=1))


def summary(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """A row for each group of audits, and one for all."""
    rows = rows.dropna(subset="covered")
    groups = pd.concat([rows, rows.assign(**{by: "all"})]).groupby(by, sort=False)
    means = groups[["covered", "width", "simple width", "shares covered", "accuracies covered"]].mean()
    return means.assign(audits=groups.size()).reset_index()
