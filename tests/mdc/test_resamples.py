import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from cotopic.mdc._layout import ABSENT
from cotopic.mdc._resamples import _stability


@pytest.mark.parametrize(("n_clusters", "kept"), [(1, 1.0), (2, 0.5), (7, 0.0), (7, 1.0), (60, 0.7)])
def test_stability_is_scikit_learns_adjusted_mutual_information(n_clusters, kept):
    rng = np.random.default_rng(n_clusters)
    one, fresh = rng.choice(n_clusters, (2, 500), p=rng.dirichlet(np.ones(n_clusters)))
    other = np.where(rng.random(500) < kept, one, fresh)
    expected = adjusted_mutual_info_score(one[50:-50], other[50:-50])
    one[:50], other[-50:] = ABSENT, ABSENT
    assert _stability(one, other) == pytest.approx(expected, abs=1e-9)
