import numpy as np
import pytest
from scipy.special import softmax

from cotopic.analysis import fit_temperature, tempered


def test_a_planted_temperature_is_found():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    for planted in (0.5, 3):
        found = fit_temperature(softmax(planted * logits, axis=1), logits.argmax(axis=1) == labels)
        assert found == pytest.approx(planted, rel=0.05)


@pytest.mark.parametrize(("n_right", "confidence"), [(0, 1 / 3), (4, 0.5), (8, 0.9)])
def test_few_labels_claim_neither_certainty_nor_less_than_chance(n_right, confidence):
    probabilities = np.tile([0.001, 0.997, 0.002], (8, 1))
    calibrated = tempered(probabilities, fit_temperature(probabilities, np.arange(8) < n_right))
    assert calibrated.max(axis=1) == pytest.approx(confidence, abs=1e-3)
    assert calibrated[0].argsort().tolist() == [0, 2, 1]


def test_one_class_stays_certain():
    assert tempered(np.ones((3, 1)), fit_temperature(np.ones((3, 1)), np.ones(3, bool))).tolist() == [[1]] * 3
