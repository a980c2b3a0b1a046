import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from cotopic.corpus.readers._labels import Labels

nan = np.nan


@pytest.fixture
def labels(read_file):
    def labels(cells, **options):
        table = "text;y\n" + "".join(f"tea;{cell}\n" for cell in cells)
        return read_file("a.csv", table, label="y", **options).labels

    return labels


def typed(cells):
    return Labels(cells, [f"row {row}" for row in range(len(cells))])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["-1", "+1", "1.0"], [-1, 1, 1]),
        (["3,5", "", "-0,125"], [3.5, nan, -0.125]),
        (["1.234,5", "1 234", "1\xa0234,5"], [1234.5, 1234, 1234.5]),
        (["1,234.5", "1,234", "2e3"], [1234.5, 1234, 2000]),
        (["\u22122.5", "\uff11\uff12", ".5"], [-2.5, 12, 0.5]),
    ],
)
def test_numbers_as_people_type_them(labels, cells, numbers):
    np.testing.assert_array_equal(labels(cells), numbers)


@pytest.mark.parametrize(
    "cells", [["NA", "nan", "None"], ["007", "7", "1"], ["1", "2", "n.a."], ["1e999", "1"]]
)
@pytest.mark.filterwarnings("ignore:Read '(NA|nan)' in")
def test_classes_stay_as_typed(labels, cells):
    assert list(labels(cells)) == cells


@pytest.mark.parametrize("mark", ["NA", "NaN", "<NA>", "N/A", "NULL", "\\N", "."])
def test_among_numbers_the_marks_of_other_programs_are_missing(labels, read_file, write, mark):
    np.testing.assert_array_equal(labels(["1", mark, mark, "2,5"]), [1, nan, nan, 2.5])
    assert list(labels(["1", mark], task="classification")) == ["1", None]
    np.testing.assert_array_equal(read_file("a.txt", "a\nb", label=write("y", f"{mark}\n3")).labels, [nan, 3])


@pytest.mark.parametrize("mark", ["NA", "nan", "NULL"])
def test_among_classes_na_is_one_and_a_warning_says_so(labels, mark):
    with pytest.warns(UserWarning, match=f"'{mark}' in 'y' as a class.*empty the cell"):
        assert list(labels(["EU", mark])) == ["EU", mark]


def test_the_task_decides(labels):
    assert list(labels(["1.10", "1.1", ""], task="classification")) == ["1.10", "1.1", None]
    assert list(labels(["007", "8"], task="regression")) == [7, 8]
    with pytest.raises(ValueError, match=r"a\.csv.*'good' in row 3 is not a number"):
        labels(["1", "good"], task="regression")


def test_an_open_decimal_mark_is_not_guessed(labels):
    with pytest.raises(ValueError, match=r"'1,250' in row 3 may be 1250 or 1\.25.*'y': 'decimal-comma'"):
        labels(["3", "1,250"])
    with pytest.raises(ValueError, match=r"'1\.250' in row 3 may be"):
        labels(["3", "1.250"])
    assert list(labels(["3", "1,250"], decimal=",")) == [3, 1.25]
    assert list(typed(["3", "1.250"]).numbers()) == [3, 1.25]


@pytest.mark.parametrize("cells", [["1.5", "2.5", "3.5", "oops"], [f"{n}.5 kg" for n in range(30)]])
def test_quantities_with_other_entries_do_not_become_classes(labels, cells):
    with pytest.raises(ValueError, match=r"row \d (is not a number|may be .* or a name).*'y': 'category'"):
        labels(cells)


def test_spellings_of_one_class_are_joined_aloud(labels):
    with pytest.warns(UserWarning, match=r"3 label.*'CAFÉ' as 'café' in row 2"):
        assert list(labels(["CAFÉ", "café", " café ", "cafe\u0301", "café.", "tea"])) == ["café"] * 5 + [
            "tea"
        ]


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["yes", "no"], "classification"),
        (["-1", "1"], "classification"),
        (list("12345") * 2, "classification"),
        ([str(n % 20) for n in range(100)], "classification"),
        ([str(n) for n in range(12)], "regression"),
        (["0,5", "1", "2"], "regression"),
        (["$5", "$6", "$7"], "regression"),
        (["1,2,3", "1,3", "2"], "classification"),
        ([True, False, None], "classification"),
    ],
)
def test_the_likely_task(cells, task):
    assert typed(cells).likely_task() == task


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_convention_gives_the_same_numbers(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert list(typed(cells).numbers()) == [value / 100 for value in cents]
