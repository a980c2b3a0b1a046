"""Design matrices, against formulaic's own."""

from datetime import date

import formulaic
import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.analysis import Design, Trend, with_types

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "party": RNG.choice(["Whig", "Democrat", "Republican"], 90),
        "year": RNG.permutation(90) + 1900,
        "war (y/n)": RNG.random(90) < 0.5,
        "x": RNG.random(90) + 1,
    }
)


@pytest.mark.parametrize(
    "formula",
    [
        "party * year",
        "~ party + bs(year, df=6)",
        "party / log(x)",
        "(party + `war (y/n)` + x)**2",
        "x + I(x**2) + log(year - 1899)",
        "party * poly(year, 3)",
        "I(x * year / 10) + I(x > 1.5)",
        "poly(x, 2, raw=True) + bs(np.log(year), df=4)",
    ],
)
def test_the_matrix_is_white_and_spans_what_formulaics_does(formula):
    design, theirs = Design.fit(formula, FRAME), formulaic.model_matrix(formula, FRAME).to_numpy(float)
    ours = design.matrix(FRAME)
    assert ours.shape == (90, len(design.names)) == (90, theirs.shape[1] - 1)
    np.testing.assert_allclose(ours.T @ ours / 90, np.eye(ours.shape[1]), atol=1e-4)
    np.testing.assert_allclose(theirs @ np.linalg.lstsq(theirs, ours)[0], ours, atol=1e-4)


def test_a_saved_design_reads_new_rows_as_it_read_the_first(tmp_path):
    design = Design.fit("C(party, 'whig') * x + bs(year, df=4) + poly(x / year, 2)", FRAME)
    cotopic.save(design, tmp_path / "design")
    loaded = cotopic.load(tmp_path / "design")
    assert loaded.names[:3] == ["party[Democrat]", "party[Republican]", "x"]
    typed = {"party": [f" {FRAME.party[0].upper()}"], "year": [str(FRAME.year[0])], "x": [FRAME.x[0]]}
    np.testing.assert_allclose(loaded.matrix(typed), design.matrix(FRAME)[:1], atol=1e-6)
    with pytest.raises(ValueError, match=r"'party', 'Green' .* did not see; it saw 'Whig'"):
        loaded.matrix(typed | {"party": ["Green"]})


@pytest.mark.parametrize("formula", ["poly(x, 3)", "poly(year, degree=2, raw=True)", "I((x + 1)**2 - year)"])
def test_polynomials_and_arithmetic_have_formulaics_values(formula):
    theirs = formulaic.model_matrix(formula, FRAME).to_numpy(float)[:, 1:]
    np.testing.assert_allclose(Design.fit(formula.replace("**", "^"), FRAME).raw(FRAME), theirs, atol=1e-9)


@pytest.mark.parametrize("formula", ["x + x**2", "x + x^2", "year + (x)**2", "x*x", "x + x:x"])
def test_a_square_that_would_vanish_is_refused(formula):
    with pytest.raises(ValueError, match=r"write I\(x\*\*2\) or poly\(x, 2\)"):
        Design.fit(formula, FRAME)


def test_arithmetic_reads_any_name_keeps_gaps_and_names_what_is_undefined():
    columns = {"my age": ["01", "02", "", "03"], "a.b": [1, 2, 3, 0]}
    design = Design.fit("`my age` + I(`my age`**2 > a.b)", columns)
    np.testing.assert_allclose(design.raw(columns), [[1, 0], [2, 1], [2, 2 / 3], [3, 1]])
    with pytest.raises(ValueError, match=r"not defined for a\.b = 0"):
        Design.fit("I(1 / a.b)", columns)


def test_codes_get_no_slope_and_a_trend_no_bare_serial_numbers():
    stores, serials = np.arange(90) % 30, 45123 + 4 * np.arange(90)
    columns = pd.DataFrame({"store": stores, "age": 20 + stores, "date": serials, "when": serials})
    assert len(Design.fit("store", columns).names) == 29 and Design.fit("age", columns).names == ["age"]
    assert Trend.of("date", columns, None, stores >= 0).periods.names[:2] == ["2023-07", "2023-08"]
    with pytest.raises(ValueError, match="may be 45123 or 2023-07-16"):
        Trend.of("when", columns, None, stores >= 0)


def test_each_of_several_values_is_a_term():
    columns = {"Q4": ["1", "1,3", "2,3", "", "3"]}
    design = Design.fit("Q4", with_types(columns, {"Q4": "several"}))
    assert design.names == ["Q4[1]", "Q4[2]", "Q4[3]"]
    np.testing.assert_array_equal(design.raw({"Q4": ["1,2", "3"]}), [[1, 1, 0], [0, 0, 1]])


def test_an_empty_cell_counts_as_the_average():
    columns = {"party": ["a", "b", "a", None, "b"], "age": ["1,5", "2", "n/a", "", "4"]}
    design = Design.fit("party + age", columns)
    np.testing.assert_allclose(design.raw(columns), [[0, 1.5], [1, 2], [0, 2.5], [0.5, 2.5], [1, 4]])


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-04-01", "2021-12-31T00:00:00Z"],
        ["4/1/2021", "12/31/21"],
        ["1/4/2021", "31/12/2021 00:00"],
        ["01.04.2021", "31.12.2021"],
        ["April 2021", "Fri, 31 Dec 2021 00:00:00 -0800"],
        ["1-Apr-21", "December 31st, 2021"],
        [20210401, 20211231],
        [date(2021, 4, 1), pd.Timestamp("2021-12-31")],
        np.array(["2021-04-01", "2021-12-31"], "datetime64[ns]"),
    ],
)
def test_dates_are_read_as_years(cells):
    years = Design.fit("sent on", {"sent on": cells}).raw({"sent on": cells})
    np.testing.assert_allclose(years[:, 0], [2021 + 90 / 365, 2021 + 364 / 365], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "cells", [["18-24", "25-34"], ["May", "June"], ["2018-19", "2019-20"], ["T1", "T2"], ["1", "2+"]]
)
def test_what_only_resembles_a_date_is_a_category(cells):
    assert Design.fit("x", {"x": cells * 2}).names == [f"x[{max(cells)}]"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a", "A ", "a"], "only one value"),
        ([3, 3.0, None], "only one value"),
        ([None, "", np.nan], "is empty"),
        (["a", "b", "c"], "as many values as rows"),
        (["19.5", "19.7", "l9.9"], "'l9.9' in row 3 is not a number like the others"),
        ([1.5, 2.0, np.inf], "'inf'"),
        (["1/2/2020", "1/3/2020", "1/4/2020"], "may be 2020-01-02 or 2020-02-01"),
        (["13/2/2020", "2/13/2020", "2/14/2020"], "'13/2/2020'"),
        ([1, 2], "has 2 rows, not 3"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(cells, message):
    with pytest.raises(ValueError, match=message) as error:
        Design.fit("odd", {"odd": cells}, n_rows=3)
    assert "'odd'" in str(error.value)


@pytest.mark.parametrize(
    "formula",
    [
        "{CODE}",
        "I(CODE)",
        "log(CODE)",
        "bs(x, df=CODE)",
        "CODE",
        "x ~ year",
        "x - 1",
        "(x+year)**99",
        "x +",
        "I(x.real())",
        "I(x[0])",
        "poly(x, CODE)",
        "I(2)",
    ],
)
def test_a_formula_runs_no_code(formula, tmp_path):
    with pytest.raises(ValueError, match="Cannot use the formula"):
        Design.fit(formula.replace("CODE", f"open('{tmp_path}/ran', 'w')"), FRAME)
    assert not (tmp_path / "ran").exists()
