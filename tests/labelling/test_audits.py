"""Audits by simulation, on labels whose truth is known."""

import numpy as np
import pytest
from scipy import special, stats

from cotopic.labelling import _audit, _shares
from tests.labelling.test_labeller import HARD, HARD_Y, NAMES, quick, spread

CONFIDENCE = np.random.default_rng(0).beta(2.2, 0.6, 5000)


def audits(right, n, repeats, confidence=CONFIDENCE):
    rng = np.random.default_rng(1)
    for _ in range(repeats):
        rows, chances = _audit.stratified_sample(rng, confidence, n)
        calibration = _audit.Reliability.fit(confidence[rows], right[rows], 1 / chances, uncalibrated=0)
        yield calibration.accuracy(confidence, confidence[:0], len(right), 0.95)


@pytest.mark.parametrize("n", [4, 11, 12])
def test_each_document_is_drawn_as_often_as_its_chance_says(n):
    rng, confidence, totals = np.random.default_rng(0), np.linspace(0.5, 1, 12), np.zeros(12)
    for _ in range(1500):
        rows, chances = _audit.stratified_sample(rng, confidence, n)
        assert len(set(rows)) == n
        totals[rows] += 1 / chances
    np.testing.assert_allclose(totals / 1500, 1, atol=0.15)


def test_the_interval_is_a_quarter_narrower_than_wilsons_and_covers():
    rng, covered, widths = np.random.default_rng(2), [], []
    for shift in rng.normal(0, 0.4, 60):  # as far as real confidences are off
        right = rng.random(5000) < special.expit(special.logit(CONFIDENCE) + shift)
        [(_, low, high, _)] = audits(right, 30, 1)
        plain = stats.binomtest(right[:30].sum(), 30).proportion_ci(0.95, "wilson")
        covered.append(low <= right.mean() <= high)
        widths.append([high - low, plain.high - plain.low])
    ours, wilsons = np.mean(widths, axis=0)
    assert np.mean(covered) >= 0.9 and ours < 0.75 * wilsons


@pytest.mark.filterwarnings("ignore:Most answers")
def test_before_an_audit_the_interval_holds_the_accuracy_and_narrows_with_the_answers():
    widths = []
    for budget in 3, 6, 18, 90:
        labels = spread(labeller := quick(budget, HARD), HARD_Y)
        value, low, high, n = labeller.estimate()
        assert n == 0 and value == pytest.approx(labeller.confidence_.mean(), abs=1e-4)
        assert low <= np.mean(labels == HARD_Y) <= high
        widths.append(high - low)
    assert widths == sorted(widths, reverse=True) and widths[-1] < 0.25


def test_before_an_audit_the_interval_allows_for_a_class_that_is_always_skipped():
    labeller = quick(90, HARD)
    answers = HARD_Y[labeller.queries_].astype(object)
    answers[np.isin(answers, NAMES[:2])] = None
    accuracy = np.mean(labeller.spread(answers) == HARD_Y)
    assert labeller.estimate().low <= accuracy < 2 / 3


def test_a_large_audit_overrules_a_confidence_that_is_nonsense():
    right = np.random.default_rng(3).random(5000) < np.where(abs(CONFIDENCE - 0.8) < 0.15, 0.2, 0.7)
    found = np.array(list(audits(right, 400, 10)))
    assert found[:, 0].mean() == pytest.approx(right.mean(), abs=0.025)
    assert np.sum((found[:, 1] <= right.mean()) & (right.mean() <= found[:, 2])) >= 8


def test_two_classes_shares_against_draws_from_the_dirichlet():
    rng, answered, guessed = np.random.default_rng(0), np.array([5, 5]), np.array([700, 290])
    expected, audited = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[15.0, 5], [2, 8]])
    prior = _shares.PRIOR_SIZE * expected + audited
    first = stats.betabinom(guessed, *prior.T).rvs((40_000, 2), rng)
    audit = np.eye(2)[[0, 0, 1, 1]], np.eye(2)[[0, 1, 0, 1]], audited.ravel()
    table = _shares.class_shares(answered, guessed, expected, audit, 0.9)
    for names, draws in [
        (("share", "low", "high"), (5 + first.sum(axis=1)) / 1000),
        (("accuracy", "accuracy_low", "accuracy_high"), (5 + first[:, 0]) / 705),
    ]:
        found = [table[name][0] for name in names]
        np.testing.assert_allclose(found, [draws.mean(), *np.quantile(draws, [0.05, 0.95])], atol=0.006)


def test_an_audit_corrects_the_share_of_a_class_that_was_taken_for_another():
    labeller, truth = quick(18, HARD), np.where((HARD_Y == "art") & (np.arange(900) % 2 == 0), "film", HARD_Y)
    spread(labeller, HARD_Y)
    assert np.isnan(labeller.shares()["share"]).all()
    labeller.spread(truth[labeller.audit(150)])
    table, actual = labeller.shares(), np.mean(truth == NAMES[:, None], axis=1)
    assert list(table["class"]) == list(NAMES) and table["documents"].sum() == 900
    assert np.all((table["low"] <= actual) & (actual <= table["high"]))
    assert np.max(table["high"] - table["low"]) < 0.12
    right = [np.mean(truth[labeller.labels_ == name] == name) for name in NAMES]
    assert np.sum((table["accuracy_low"] <= right) & (right <= table["accuracy_high"])) >= 5
