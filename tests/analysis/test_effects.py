"""Effects on planted documents whose topics are known, so that nothing is fitted."""

import numpy as np
import pytest
from scipy import sparse, stats

from cotopic.analysis import Comparison, Regression, Shares, Trend
from cotopic.corpus import Column

TOPICS = np.random.default_rng(0).dirichlet(np.full(60, 0.3), 3)


def regression(formula, columns, groups=None):
    return Regression.of(formula, columns, groups, np.ones(len(next(iter(columns.values()))), bool))


def share_held(intervals, truth):
    return np.mean((intervals.low <= truth) & (truth <= intervals.high))


def test_eight_words_a_document_do_not_shrink_an_effect():
    rng, treated = np.random.default_rng(0), np.arange(40_000) % 2
    gammas = rng.gamma(np.array([[0.5, 0.5, 1.0], [1.1, 0.3, 0.6]])[treated])
    counts = sparse.csr_array(rng.multinomial(8, gammas / gammas.sum(axis=1, keepdims=True) @ TOPICS))
    shares, truth = Shares.of_topics(counts, TOPICS, counts.sum(axis=0)).table, np.array([0.3, -0.1, -0.2])
    whole = regression("x", {"x": treated}).effects(shares)
    np.testing.assert_allclose(whole.estimate[:, 0], truth, atol=0.01)
    studies = regression("x", {"x": treated[:100]}).effects(np.hstack(np.split(shares, 400)))
    assert 0.93 < share_held(studies, np.tile(truth, 400)[:, None]) < 0.97


def test_copies_of_a_topic_share_alike_and_unknown_words_say_nothing():
    counts = sparse.csr_array(np.array([[3.0, 1, 0], [0, 0, 2]]))
    topics = np.array([[1.0, 0, 0], [1, 0, 0], [0, 0.9, 0.1]])
    shares = Shares.of_topics(counts, topics, np.array([3.0, 1, 0])).table
    np.testing.assert_allclose(shares, [[0.375, 0.375, 0.25], [np.nan] * 3])


def test_a_dropped_topic_makes_no_difference_between_the_others():
    rng, signed = np.random.default_rng(0), np.arange(20_000) % 2
    proportions = np.array([[0.3, 0.7, 0], [0.15, 0.35, 0.5]])[signed]
    counts = sparse.csr_array(rng.multinomial(20, proportions @ TOPICS))
    left = Shares([0, 1], Shares.of_topics(counts, TOPICS, counts.sum(axis=0)).table[:, :2]).of_what_is_left()
    np.testing.assert_allclose(left.table.mean(axis=0), [0.3, 0.7], atol=0.01)
    np.testing.assert_allclose(regression("x", {"x": signed}).effects(left.table).estimate, 0, atol=0.01)


def test_two_large_groups_get_welchs_interval():
    rng, treated = np.random.default_rng(0), np.arange(3000) < 600
    y = rng.normal(0, np.where(treated, 3, 1))
    _, low, high, error = regression("x", {"x": treated}).effects(y[:, None], level=0.9)
    welch = stats.ttest_ind(y[treated], y[~treated], equal_var=False).confidence_interval(0.9)
    np.testing.assert_allclose([low.item(), high.item()], welch, atol=0.003)
    assert error.item() == pytest.approx(np.hypot(stats.sem(y[treated]), stats.sem(y[~treated])), rel=0.01)


def test_groups_of_uneven_size_are_allowed_for():
    rng = np.random.default_rng(0)
    speech = np.repeat(np.arange(40), rng.geometric(0.05, 40))
    y = rng.normal(size=(40, 1500))[speech] + rng.normal(size=(len(speech), 1500))
    columns = {"x": rng.normal(size=40)[speech], "speech": speech}
    assert 0.93 < share_held(regression("x", columns, "speech").effects(y), 0) < 0.97
    assert share_held(regression("x", columns).effects(y), 0) < 0.7


def test_a_small_category_that_happens_to_lack_a_cluster_is_no_finding():
    members = np.random.default_rng(0).random((500, 1000)) < 0.04
    assert share_held(regression("x", {"x": np.arange(500) < 20}).effects(members), 0) > 0.94


def test_means_hold_the_other_columns_at_their_averages():
    columns = {"party": ["a", "a", "a", "b", "b", "b"], "year": [1, 2, 3, 3, 4, 5]}
    y = np.array(columns["year"]) + np.repeat([0, 10], 3)
    fitted = regression("party + year", columns)
    means = fitted.means(y[:, None], fitted.design.factors[0], np.arange(2.0))
    np.testing.assert_allclose(means.estimate, [[3, 13]])


def test_rows_with_an_empty_cell_are_left_out_with_their_category():
    columns = {"party": ["a", "a", "b", "b", "c", "b", "a"], "dose": [1, 2, 1, 2, None, 3, 3]}
    with pytest.warns(UserWarning, match="1 row.* 'dose' is empty"):
        fitted = regression("party + dose", columns)
    assert fitted.design.names == ["party[b]", "dose"]
    np.testing.assert_allclose(fitted.effects(np.c_[[1, 2, 6, 7, 99, 8, 3]]).estimate, [[5, 1]])


def test_a_category_is_not_credited_with_the_bend_of_a_trend():
    rng, year = np.random.default_rng(0), np.arange(400) / 400
    party = np.where((year < 0.2) & (rng.random(400) < 0.5), "whig", "other")
    columns = {name: Column.from_cells(name, cells) for name, cells in dict(party=party, year=year).items()}
    comparison = Comparison.of(["party"], "year", columns, None, np.ones(400, bool))
    table = comparison.table(Shares(["t"], year[:, None] ** 2 + rng.normal(0, 0.01, (400, 1))))
    assert table["term"] == ["party[whig]", "year"]
    assert abs(table["effect"][0]) < 0.01 and 0.95 < table["effect"][1] < 1.15


def test_the_ends_of_a_trend_are_as_steady_as_one_month_and_their_band_holds():
    rng = np.random.default_rng(0)
    days = np.datetime64("2026-01-01") + rng.integers(212, size=2100)
    trend = Trend.of("day", {"day": days}, None, np.ones(2100, bool))
    times = trend.regression.values[trend.factor]
    truth = 0.03 + 0.1 * (times - 2026)
    ends = [times.argmin(), times.argmax()]
    curves = trend.regression.means(rng.random((2100, 500)) < truth[:, None], trend.factor, times[ends])
    of_a_month = np.sqrt(truth[ends] * (1 - truth[ends]) / 300)
    assert (curves.estimate.std(axis=0) < 1.5 * of_a_month).all() and share_held(curves, truth[ends]) > 0.92


@pytest.mark.parametrize(
    ("times", "periods"),
    [
        (np.datetime64("2024-02-28") + np.arange(3), ["2024-02-28", "2024-02-29", "2024-03-01"]),
        (np.datetime64("2024-01-03") + np.arange(60), ["2024-01-01", "2024-01-08", "2024-01-15"]),
        (np.datetime64("2023-12-31") + np.arange(200), ["2023-12", "2024-01", "2024-02"]),
        (np.datetime64("2000-06-01") + 100 * np.arange(30), ["2000", "2001", "2002"]),
        (np.arange(1790, 2020), ["1790", "1791", "1792"]),
        (np.arange(100) / 10 + 0.25, ["0", "0.5", "1"]),
    ],
)
def test_periods_are_those_that_a_reader_would_count_by(times, periods):
    trend = Trend.of("time", {"time": np.repeat(times, 4)}, None, np.ones(4 * len(times), bool))
    table = trend.table(Shares.of_labels(np.tile(list("abbb"), len(times))))
    assert table["period"][:3] == periods and table["count"].sum() == pytest.approx(4 * len(times))
    np.testing.assert_allclose(table["share"], np.where(np.array(table["name"]) == "a", 0.25, 0.75))


@pytest.mark.parametrize(
    ("formula", "groups", "message"),
    [
        ("party + speaker", None, "cannot be told apart"),
        ("speaker", "speaker", "nothing to measure chance by"),
        ("party", range(8), "as many values as rows"),
        ("party", [1] * 8, "only one value"),
        ("party", [1, 2], "has 2 rows, not 8"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(formula, groups, message):
    with pytest.raises(ValueError, match=message):
        regression(formula, {"party": list("aaaabbbb"), "speaker": list("ppqqrrss")}, groups)
