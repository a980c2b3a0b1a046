import numpy as np
import pandas as pd
import pytest

from cotopic import Corpus
from cotopic.corpus import View
from cotopic.datasets import load_classic3, load_film_reviews, load_poliblog, load_texts
from experiments import (
    constants,
    mdc_ablation,
    mdc_bekkerman,
    mdc_benchmark,
    mdc_choices,
    mdc_confidence,
    mdc_corpora,
    mdc_million,
    mdc_set_aside,
    mdc_tree,
    mdc_vectors,
    side_by_side,
)


@pytest.fixture
def quick(dataset, tmp_path):
    """Run an experiment's quick mode, and read one of the files that it wrote."""
    dataset(load_classic3)

    def run(experiment, name):
        experiment.main(["--quick", "--out", str(tmp_path)])
        return pd.read_csv(tmp_path / f"{name}.csv")

    return run


def test_a_fit_gets_shuffled_rows_and_no_labels(dataset):
    dataset(load_classic3)
    corpus, classes, n_classes = mdc_corpora.load("Classic3", seed=0)
    assert corpus.labels is None and n_classes == 3 and np.mean(np.diff(classes) != 0) > 0.5


def test_two_views_interact_through_the_documents_that_they_share():
    corpus = Corpus([[2, 0], [1, 1]], views={"people": View([[1, 0, 1], [1, 0, 0]])})
    graph = mdc_bekkerman.graph_of(corpus, mdc_bekkerman.THREE_WAY)
    assert graph.tables["words", "people"].toarray().tolist() == [[3, 0, 2], [1, 0, 0]]


@pytest.mark.exhaustive
def test_the_benchmark(quick):
    rows = quick(mdc_benchmark, "quality.rows")
    assert {"MDC", "LSA + k-means"} <= set(rows.method) and rows[rows.method == "MDC"].purity.min() > 0.9


@pytest.mark.exhaustive
def test_the_published_table(quick):
    [row] = quick(mdc_bekkerman, "accuracy").to_dict("records")
    assert min(row["sIB"], row["2-way MDC"], row["SVM"]) > 0.55


@pytest.mark.exhaustive
def test_the_ablation(quick):
    table = quick(mdc_ablation, "ablation")
    assert len(table) == 10 and table.Classic3.iloc[-1] > 0.9


@pytest.mark.exhaustive
def test_the_choices(quick):
    [row] = quick(mdc_choices, "noise").to_dict("records")
    assert row["chosen weight"] == row["change in purity"] == 0


@pytest.mark.exhaustive
def test_the_confidence(quick):
    table = quick(mdc_confidence, "confidence")
    assert table.confidence.is_monotonic_increasing and 0 < table["gap of one fit"].mean() < 0.15


@pytest.mark.exhaustive
def test_the_corpora_that_are_set_aside(quick, dataset):
    dataset(load_film_reviews)
    assert quick(mdc_set_aside, "quality.rows").purity.between(0.4, 0.99).all()


@pytest.mark.exhaustive
def test_the_vectors(quick, dataset):
    dataset(load_texts, "tweets")
    words, random = quick(mdc_vectors, "quality.rows").itertuples()
    assert random.weight == 0 and 0.5 < random.ACC == words.ACC < 0.95


@pytest.mark.exhaustive
def test_the_million(quick):
    assert quick(mdc_million, "million").ACC.item() > 0.2


@pytest.mark.exhaustive
def test_the_tree(quick):
    assert 0.5 < quick(mdc_tree, "auto").kept.item() <= 1.01


@pytest.mark.exhaustive
def test_the_constants(quick, dataset):
    dataset(load_texts, "tweets")
    assert 0 < abs(quick(constants, "constants").score.item()) < 1


@pytest.mark.exhaustive
def test_two_fits_side_by_side(quick, dataset):
    dataset(load_poliblog)
    assert quick(side_by_side, "side_by_side").estimator.tolist() == list(side_by_side.ESTIMATORS)
