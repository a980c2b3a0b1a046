import jax
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from cotopic import LDA, SLDAClassifier, SLDARegressor

SETTINGS = {"n_components": 2, "max_epochs": 3, "tol": None}


@pytest.fixture(scope="module", autouse=True)
def _compile_quickly():
    """The checks fit tiny tables of many widths, so nearly all of their time is compilation."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


@parametrize_with_checks([LDA(**SETTINGS)])
def test_lda_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.exhaustive
@parametrize_with_checks([SLDARegressor(**SETTINGS), SLDAClassifier(**SETTINGS)])
def test_slda_passes_scikit_learns_checks(estimator, check):
    check(estimator)
