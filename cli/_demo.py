"""`cotopic demo`: all three engines on real text that is already installed."""

import numpy as np
from sklearn.frozen import FrozenEstimator

import cotopic
from cotopic import report
from cotopic.cli._console import working
from cotopic.cli._job import Job
from cotopic.report import Figure, Findings, Grouping, Report

N_TOPICS, N_CLUSTERS = 16, 24


def run(job: Job) -> None:
    with working("Reading SciPy's docstrings"):
        job.corpus = corpus = cotopic.datasets.load_scipy_docstrings()
    subpackages = corpus.labels
    held = job.hold_out(np.arange(len(corpus)))
    known = subpackages.copy()
    known[held] = None

    step = f"1. Topic model: sLDA learns each docstring's subpackage, with {len(held)} labels held out"
    slda = job.fit(step, cotopic.SLDAClassifier(N_TOPICS, random_state=job.seed), corpus, known)
    step = "2. MDC: clustering, with no labels"
    mdc = job.fit(step, cotopic.MDC(N_CLUSTERS, random_state=job.seed), corpus)
    with working("3. Clustered prediction: asking sLDA about one docstring of each cluster"):
        model = cotopic.ClusteredPredictor(FrozenEstimator(mdc), FrozenEstimator(slda)).fit(corpus)
        spread, predicted = model.predict(corpus), slda.predict(corpus)
        topics, effects = report.with_effects(Grouping.of_topics(corpus, slda, slda.transform(corpus)), slda)
    clusters = Grouping.of_clusters(corpus, mdc, mdc.labels_)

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
    job.finish(model, columns, Report(title, findings, [topics, clusters]))
