"""Choosing among programs and settings, for a program that reads a column."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from cotopic import LDA, models, selection
from tests import copies
from tests.planted import N_TOPICS, planted

RNG = np.random.default_rng(0)
KINDS = RNG.integers(N_TOPICS, size=600)
SHARES = RNG.gamma(0.1 + 2 * np.eye(N_TOPICS)[KINDS])
COUNTS = sparse.csr_array(RNG.multinomial(8, SHARES / SHARES.sum(1, keepdims=True) @ planted().topic_words))
QUICK = {"max_epochs": 30, "tol": None, "random_state": 0}


def hinted(batch, n_topics, hint: models.Data = 2.0):
    models.lda(batch, n_topics, 0.1 + hint * jax.nn.one_hot(batch["kind"], n_topics), 0.2)


def test_a_sweep_varies_a_programs_argument_and_compiles_nothing_for_a_new_value(caplog):
    sweep = partial(selection.sweep, LDA(N_TOPICS, model=hinted, **QUICK), COUNTS, columns={"kind": KINDS})
    [without] = sweep(hint=[0.0])
    with jax.log_compiles():
        [planted_value] = sweep(hint=[2.0])
    assert not [record for record in caplog.records if record.message.startswith("Compiling")]
    assert planted_value["hint"] == 2 and planted_value["perplexity"] < 0.95 * without["perplexity"]
    with pytest.raises(TypeError, match="argument 'hnt'"):
        sweep(hnt=[1.0])


@pytest.mark.exhaustive
def test_a_new_value_of_an_estimators_prior_compiles_nothing(caplog):
    sharp = LDA(N_TOPICS, topic_word_prior=0.01, random_state=0).fit(planted().counts)
    with jax.log_compiles():
        flat = LDA(N_TOPICS, topic_word_prior=3.0, random_state=0).fit(planted().counts)
    assert not [record for record in caplog.records if record.message.startswith("Compiling")]
    assert flat.components_.min() > 50 * sharp.components_.min()


def test_a_comparison_ranks_the_true_program_first_with_the_error_of_a_bootstrap():
    estimators = {
        "blind": LDA(N_TOPICS, model=partial(hinted, hint=0.0), **QUICK),
        "hinted": LDA(N_TOPICS, model=hinted, **QUICK),
    }
    comparisons = [
        selection.compare(estimators, COUNTS, columns={"kind": KINDS}, random_state=seed)
        for seed in range(12)
    ]
    best, other = comparisons[0]
    assert (best["name"], best["difference"], best["standard_error"]) == ("hinted", 0, 0)
    assert other["difference"] == pytest.approx(np.log(best["perplexity"] / other["perplexity"]))
    differences, errors = ([rows[1][key] for rows in comparisons] for key in ("difference", "standard_error"))
    assert np.std(differences, ddof=1) == pytest.approx(np.mean(errors), rel=0.5)


def test_restarts_take_columns_and_start_apart():
    estimator = LDA(N_TOPICS, model=hinted, **QUICK)
    found = selection.restarts(estimator, COUNTS, columns={"kind": KINDS}, n=3)
    assert sorted(str(model.init) for model in found.models) == ["None", "prior", "prior"]
    assert found.stability.min() > 0.9


def test_a_grid_search_hands_each_fold_its_rows_of_a_frame():
    grid = {"model": [partial(hinted, hint=hint) for hint in (0.0, 2.0)]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(LDA(N_TOPICS, **QUICK), grid, cv=ShuffleSplit(1, test_size=0.2, random_state=0))
        search.fit(COUNTS, columns=pd.DataFrame({"kind": KINDS}))
    assert search.best_params_["model"].keywords == {"hint": 2}


@pytest.mark.parametrize(
    ("select", "share"),
    [(selection.choose, 2 / 3), (partial(selection.sweep, n_components=[2]), 0.8)],
    ids=["choose", "sweep"],
)
def test_no_copy_of_a_held_out_document_is_fitted(select, share, monkeypatch):
    def stop(self, X, *_, **__):
        raise InterruptedError(getattr(X, "counts", X))

    monkeypatch.setattr(LDA, "fit", stop)
    with pytest.raises(InterruptedError) as stopped:
        select(LDA(random_state=0), copies.COUNTS[copies.ROWS])
    assert len(np.unique(stopped.value.args[0].toarray(), axis=0)) == pytest.approx(400 * share, abs=1)
