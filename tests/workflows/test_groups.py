"""The result of `cluster` and of `topics`: its tables, edits, figures and folder."""

from copy import copy

import pandas as pd
import pytest
from matplotlib.text import Text

import cotopic
from tests.cli.survey import run
from tests.cli.test_curating import ROWS, THEMES, read, table

FRAME = (
    table(range(ROWS))
    .assign(name="Ann", year=[2000 + row // 4 for row in range(ROWS)])
    .set_axis(range(ROWS, 0, -1))
)
SAME = {"k": 4, "hold_out": 0, "by": "odd", "time": "year", "label": "theme"}


@pytest.fixture(scope="module")
def _fitted():
    return cotopic.cluster(FRAME, **SAME)


@pytest.fixture
def result(_fitted):
    (result := copy(_fitted))._written = {}
    return result


def numbers(result):
    """Each theme's cluster."""
    return result.documents.cluster[:4].tolist()


def test_the_tables(result):
    documents, groups = result.documents, result.groups
    pd.testing.assert_frame_equal(documents.iloc[:, :5], FRAME.rename(columns={"name": "name (input)"}))
    assert (
        list(documents)[5:] == ["cluster", "name", "confidence", "outlier", "outlier_score"]
        and type(result.model) is cotopic.MDC
    )
    assert list(groups) == ["cluster", "name", "share", "documents", "words", "typical_text"]
    assert (
        groups.documents.tolist() == [20] * 4
        and documents.name.tolist() == groups.name[documents.cluster].tolist()
    )
    for number, theme in zip(numbers(result), THEMES, strict=True):
        assert (
            set(groups.typical_text[number].split())
            <= set(groups.words[number].split(", ")[:6])
            == set(theme.split())
        )
    odd = result.effects.query("term == 'odd'").set_index("cluster").effect
    assert odd[numbers(result)].tolist() == pytest.approx([-0.5, 0.5] * 2)
    assert result.trends["count"].sum() == ROWS and result.checks.value["Purity"] == 1


def test_every_table_follows_an_edit_and_a_refused_one_changes_nothing(result):
    (a, b, c, d), before, model = numbers(result), result.documents, result.model
    assert (
        result.rename({a: "Tea", result.groups.name[b]: "Service"}).merge(c, into="service").drop(d) is result
    )
    assert result.documents.name[:4].fillna("").tolist() == ["Tea", "Service", "Service", ""]
    assert numbers(result) == [a, b, b, pd.NA] and result.groups.documents.to_dict() == {a: 20, b: 40}
    assert set(result.effects.name) == set(result.trends.name) == {"Tea", "Service"}
    assert result.model.predict(["a bank fee"]).tolist() == [b] and model.predict(
        ["a bank fee"]
    ).tolist() == [c]
    for edit, cause in [
        (lambda: result.drop("Tea", b), "Every cluster"),
        (lambda: result.merge(9, into=a), "no cluster 9"),
    ]:
        with pytest.raises(ValueError, match=cause):
            edit()
    pd.testing.assert_frame_equal(result.restore([c, d]).rename([""] * 4).documents, before)


def test_a_name_stays_text_in_every_display(result):
    result.rename({0: "<img src=x> \x1b[2J"})
    assert (
        "&lt;img src=x&gt;" in result._repr_html_() and "<img" not in result._repr_html_() + result.report()
    )
    assert "\\x1b[2J" in repr(result) and all(
        "kettle" in shown for shown in (repr(result), result._repr_html_())
    )


def test_the_figures_show_the_names(result):
    result.rename({0: "Mine"})
    for figure in (result.plot(), result.plot_effects(), result.plot_structure("Theme")):
        assert "0: Mine" in " ".join(text.get_text() for text in figure.findobj(Text))
    with pytest.raises(ValueError, match="no column 'none'"):
        result.plot_structure("none")
    with pytest.raises(ValueError, match="Only a topic model"):
        result.plot_trace()


def test_names_carry_to_another_result(result):
    other = cotopic.cluster(FRAME, model=result)
    result.rename(dict(zip(numbers(result), "ABCD", strict=True)))
    assert "A" not in set(other.groups.name) and not other.documents.get("novel", pd.Series()).any()
    assert other.take_edits(result).documents.name[:4].tolist() == list("ABCD")


def test_python_and_the_command_take_turns_in_one_folder(result, tmp_path):
    (a, b, c, _), out, sheet = numbers(result), tmp_path / "out", tmp_path / "out/clusters.csv"

    def type_name(number, name):
        typed = read(sheet)
        typed.loc[number, "name"] = name
        typed.to_csv(sheet, index=False)

    result.rename({a: "A"}).write(out)
    type_name(b, "typed"), result.rename({b: "B"})
    with pytest.raises(ValueError, match=f"disagree on 'name' of cluster {b}"):
        result.write(out)
    result.rename({b: "", a: "a"}).write(out)
    assert result.documents.name[:2].tolist() == read(sheet).name[[a, b]].tolist() == ["a", "typed"]

    FRAME.to_csv(file := tmp_path / "in.csv", index=False), type_name(c, "C")
    command = run("cluster", file, "-k", 4, "--hold-out", 0, out=out)
    assert "No new fit" in command.printed and command.column("name")[:3] == ["a", "typed", "C"]
    with pytest.raises(FileExistsError, match="Pass force=True"):
        result.write(out)  # It has not seen the last name.
    written = (out / "model.safetensors").stat().st_mtime_ns
    assert cotopic.cluster(file, k=4, hold_out=0, out=out).documents.name[:3].tolist() == ["a", "typed", "C"]
    assert (out / "model.safetensors").stat().st_mtime_ns == written


def test_a_list_given_in_python_does_not_keep_the_command_out(tmp_path):
    cotopic.cluster(FRAME, k=4, hold_out=0, extra_stop_words=["zebra"], out=tmp_path / "out")
    FRAME.to_csv(file := tmp_path / "in.csv", index=False)
    assert "No new fit" in run("cluster", file, "-k", 4, "--hold-out", 0, out=tmp_path / "out").printed
    with pytest.raises(FileExistsError, match="another extra_stop_words"):
        cotopic.cluster(FRAME, k=4, hold_out=0, extra_stop_words=["tea"], out=tmp_path / "out")
