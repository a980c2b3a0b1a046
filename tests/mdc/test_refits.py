"""MDC makes as many refits as its confidence needs."""

import numpy as np
import pytest

from cotopic import MDC
from cotopic.mdc import _refits
from tests.mdc.planted import matrix


def refits_that_cut_a_large_cluster(rng, n, chance):
    """Return the agreements of `n` fits. With this chance, one moves 70% of a cluster of half the rows."""
    held = rng.random((n, 400)) < _refits.BOOTSTRAP
    moved = (rng.random((n, 1)) < chance) & (rng.random((n, 400)) < 0.7) & (np.arange(400) < 200)
    return np.stack([held, held & ~moved], axis=1)


@pytest.mark.parametrize("chance", [0, 0.25, 0.5])
def test_the_needed_refits_give_about_the_stated_standard_error(chance):
    rng, errors, counts = np.random.default_rng(0), [], []
    for _ in range(200):
        found, n = refits_that_cut_a_large_cluster(rng, 100, chance), _refits.MOST_AT_ONCE
        while _refits.needed(found[:n], 0.5) > n:
            n += 1
        held, agreeing = found[:n, :, :100].sum(axis=(0, 2))
        errors.append(agreeing / held - (1 - 0.7 * chance))
        counts.append(n)
    assert np.median(counts) == pytest.approx(max(0.49 * chance * (1 - chance) / 0.05**2, 10), rel=0.15)
    assert np.sqrt(np.mean(np.square(errors))) < 0.075  # Seven refits alone give 0.11 and 0.13.


def test_an_unsteady_clustering_gets_more_refits_and_the_same_clusters(monkeypatch):
    counts, needed = [], _refits.needed
    monkeypatch.setattr(_refits, "needed", lambda *args: counts.append(len(args[0])) or needed(*args))
    X = matrix(3, 240, 60, inside=0.8, outside=0.05)[0]
    MDC(3, random_state=0).fit(X)
    assert counts[-1] <= 8

    labels = MDC(2, random_state=0).fit(X).labels_  # Any two of the three groups may be joined.
    assert counts[-1] > 2 * _refits.MOST_AT_ONCE
    np.testing.assert_array_equal(MDC(2, resamples=2, random_state=0).fit(X).labels_, labels)
    assert counts[-1] == 2
