"""What a report says of a fit."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from cotopic import report


@pytest.mark.parametrize(
    ("converged", "n_sweeps", "meaning"),
    [(True, 64, "stopped rising"), (False, 0, "still rising after 3 epochs"), (False, 64, "after 64 sweeps")],
)
def test_it_says_which_stage_did_not_converge(converged, n_sweeps, meaning):
    posterior = SimpleNamespace(n_epochs=3, n_sweeps=n_sweeps)
    model = SimpleNamespace(history_=[-3, -2, -2], converged_=converged, posterior_=posterior)
    [figure] = report.convergence(model).figures
    assert meaning in figure.meaning and figure.is_warning != converged


@pytest.mark.parametrize(("cross_validated", "n_independent"), [(False, 400), (True, 200)])
def test_the_accuracys_interval_is_the_binomial_one(cross_validated, n_independent):
    given = np.array(["a", "b"] * 200)
    predicted = np.where(np.arange(400) < 300, given, "c")
    [figure] = report.prediction_quality(given, predicted, given, cross_validated=cross_validated).figures
    wilsons = stats.binomtest(n_independent * 3 // 4, n_independent).proportion_ci(method="wilson")
    ends = [int(percent) / 100 for percent in re.search(r"(\d+)% to (\d+)%", figure.meaning).groups()]
    assert ends == pytest.approx(list(wilsons), abs=0.007)
