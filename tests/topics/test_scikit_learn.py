from sklearn.utils.estimator_checks import parametrize_with_checks

from cotopic import LDA, SLDAClassifier, SLDARegressor

SETTINGS = {"n_components": 2, "max_epochs": 5, "tol": None}


def exceptions(estimator):
    return {}


@parametrize_with_checks(
    [kind(**SETTINGS) for kind in (LDA, SLDARegressor, SLDAClassifier)], expected_failed_checks=exceptions
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
