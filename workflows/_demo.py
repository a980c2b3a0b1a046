"""`cotopic demo`: all three engines on real text that is already installed."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

import cotopic
from cotopic import report
from cotopic.analysis import Shares
from cotopic.report import Figure, Findings, Grouping, Report
from cotopic.workflows._interface import working
from cotopic.workflows._outcome import Outcome, numbered
from cotopic.workflows._result import Result
from cotopic.workflows._run import Run

N_TOPICS, N_CLUSTERS = 16, 24  # more than the 12 subpackages, since the large ones have several subjects


class Demo(Result):
    def __init__(self, run: Run, model: Any, outcome: Outcome) -> None:
        super().__init__(run)
        self._model, self._found = model, outcome

    @property
    def model(self) -> Any:
        return self._model

    def _describe(self) -> Outcome:
        return self._found


def result_of(run: Run) -> Demo:
    """Return the demo's result. The documents are SciPy's docstrings, labelled with their subpackages."""
    corpus, subpackages = run.corpus, run.labels()
    held = run.hold_out(np.arange(len(corpus)))
    known = subpackages.copy()
    known[held] = None

    step = f"1. Topic model: sLDA learns each docstring's subpackage, with {len(held)} labels held out"
    slda = run.fit(step, cotopic.SLDAClassifier(N_TOPICS, random_state=run.options.seed), corpus, known)
    step = "2. MDC: clustering, with no labels"
    mdc = run.fit(step, cotopic.MDC(N_CLUSTERS, random_state=run.options.seed), corpus)
    with working("3. Clustered prediction: asking sLDA about one docstring of each cluster"):
        model = cotopic.ClusteredPredictor(FrozenEstimator(mdc), FrozenEstimator(slda)).fit(corpus)
        spread, predicted = model.predict(corpus), slda.predict(corpus)
        topics, effects = report.with_effects(Grouping.of_topics(corpus, slda, slda.transform(corpus)), slda)
    clusters = Grouping.of_partition(corpus, "cluster", range(mdc.labels_.max() + 1), mdc.labels_, None)

    right = np.mean(spread[held] == subpackages[held])
    meaning = f"of the same labels, from {N_CLUSTERS} predictions"
    findings, learned = Findings(panels=[effects]), np.delete(subpackages, held)
    findings += report.prediction_quality(subpackages[held], predicted[held], learned, "sLDA's held-out")
    findings += report.label_agreement(clusters, subpackages, "MDC's purity")
    findings += Findings([Figure("Clustered prediction", f"{right:.0%}", meaning)]) + report.convergence(slda)
    findings += Findings(panels=list(report.clustered_tables(mdc, clusters)))
    columns = {"label": subpackages, "topic": topics.members, "cluster": clusters.members}
    columns |= {"prediction": predicted, "clustered_prediction": spread}
    title = "Topics and clusters in SciPy's docstrings"
    page, shares = Report(title, findings, [topics, clusters]), partial(Shares.of_labels, predicted)
    return Demo(run, model, Outcome(columns, page, topics, numbered(topics), shares))
