import numpy as np
import pandas as pd
import pytest

from cotopic.datasets import load_enron
from experiments import few_labels, few_labels_confidence, few_labels_peers
from experiments.few_labels_corpora import load


@pytest.fixture
def job(dataset):
    dataset(load_enron, "sanders-r")
    return load("sanders-r", seed=0, quick=True)


def test_a_job_hides_its_labels_and_its_order(job):
    assert job.documents.labels is None
    assert [name.partition("/")[0] for name in job.documents.ids] == list(job.truth) != sorted(job.truth)


def test_exactly_a_tenth_of_the_answers_are_spoiled(job):
    assert np.sum(few_labels.spoiled(np.random.default_rng(0), job, job.truth) != job.truth) == 15


@pytest.mark.parametrize("method", [few_labels_peers.random_picks, few_labels_peers.uncertainty_sampling])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_peer_knows_its_budget_of_labels_and_no_more(job, method):
    unguessable = job._replace(truth=np.arange(150), budgets=[25, 30])
    known = [
        np.sum(labels == unguessable.truth) for labels in method(unguessable, few_labels_peers.tf_idf(job), 0)
    ]
    assert known == [25, 30]


@pytest.mark.exhaustive
def test_the_quick_run_writes_its_tables_and_figures(job, tmp_path):
    few_labels.main(["--quick", "--out", str(tmp_path)])
    written = {path.name for path in tmp_path.iterdir()}
    assert {"mailboxes.md", "audits.md", "scores.png"} <= written
    scores = pd.read_csv(tmp_path / "scores.csv").set_index("method")["40"]
    assert scores[few_labels.ONE_ROUND] > scores[few_labels.RANDOM] + 0.05


@pytest.mark.exhaustive
def test_the_quick_run_of_the_confidence_has_a_gap_for_each_budget(dataset, tmp_path):
    dataset(load_enron, "lokay-m")
    few_labels_confidence.main(["--quick", "--out", str(tmp_path)])
    [(_, gaps)] = pd.read_csv(tmp_path / "gap.csv", index_col="corpus").iterrows()
    assert gaps.notna().sum() >= 5 and gaps.max() < 0.2
