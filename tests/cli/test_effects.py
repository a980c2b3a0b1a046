"""--by, --time and --group."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import cotopic
from tests.cli.survey import (
    CLASSES,
    CLUSTER,
    KINDS,
    SCORES,
    TOPICS,
    on_survey as on_survey,
    run,
    survey as survey,
)


@pytest.mark.parametrize(
    ("line", "column"), [(TOPICS, "topic"), (CLUSTER, "cluster"), (CLASSES, "prediction"), (SCORES, None)]
)
def test_effects_by_a_column(on_survey, survey, tmp_path, line, column):
    model = "--model", on_survey(line).out / "model.safetensors"
    result = run(line.split()[0], survey, *model, "--by", "desk", "--group", "team", out=tmp_path)
    key = column if column in ("topic", "cluster") else "name"
    effects = pd.read_csv(tmp_path / "effects.csv", sep=";", dtype={key: str}, keep_default_na=False)
    assert list(effects) == [*{key: 0, "name": 0}, "term", "effect", "low", "high", "standard_error"]
    assert set(effects.term) == {"desk[post room]"} and (
        not column or set(effects.name) == set(result.column("name"))
    )
    assert f"{effects.name[effects.effect.argmin()]}, -" in result.printed.partition("Largest fall: ")[2]
    effects = effects.set_index(key)
    name, expected = (result.column(column)[1], 1) if column else ("prediction", -3)
    assert effects.loc[name, ["effect", "low", "high"]].tolist() == pytest.approx([expected] * 3, abs=0.2)
    assert result.page.count('<th scope="row">post room</th>') == len(effects)
    run(line.split()[0], survey, *model, "--force", out=tmp_path)
    assert not (tmp_path / "effects.csv").exists()


@pytest.mark.parametrize("command", ["predict", "label"])
def test_effects_count_the_given_labels_in_python_too(on_survey, survey, tmp_path, command):
    frame = pd.read_csv(survey, sep=";", skiprows=2, keep_default_na=False)[:58]
    frame.loc[:11, "Kind"] = "NA"  # For six of the post room's 29, against their words.
    frame.to_csv(file := tmp_path / "a.csv", index=False)
    how = ("--budget", 4) if command == "label" else ("--model", on_survey(CLASSES).out / "model.safetensors")
    result = run(command, file, *how, "--label", "kind", "--by", "desk", out=tmp_path / "out")
    model = cotopic.load(how[1] if command == "predict" else result.out / "model.safetensors")
    given = frame.Kind.replace("", None) if command == "predict" else None
    in_python = cotopic.effects(model, frame[" Text"], "Desk", columns=frame, y=given)
    assert in_python.effect.tolist() == pytest.approx([23 / 29, -23 / 29])
    assert np.float64(result.column("effect", "effects.csv")) == pytest.approx(in_python.effect, abs=1e-4)


def test_effects_count_a_clustered_document_where_it_was_put(on_survey, survey):
    model = cotopic.load(on_survey(CLUSTER).out / "model.safetensors")
    corpus = cotopic.read_corpus(survey, views="desk")[np.arange(58)]
    fitted = getattr(model, "fitted", model)
    fitted.labels_ = np.where(np.arange(60) < 12, fitted.labels_[0], fitted.labels_)
    for each in (fitted, cotopic.curate(fitted)):
        found = cotopic.effects(each, corpus[::-1], "kind", columns={"kind": KINDS[:58][::-1]})
        assert found.effect.abs().tolist() == pytest.approx([23 / 29] * 2)


def test_a_run_says_how_it_read_each_column_and_takes_their_types(on_survey, survey, tmp_path):
    line = "topics", survey, "--model", on_survey(TOPICS).out / "model.safetensors", "--by", "team"
    result = run(*line, "--time", "sent", "--label", "score", out=tmp_path / "codes")
    assert [said for said in result.printed.splitlines() if said.startswith("Read '")][-3:] == [
        "Read 'team' as categories, 7 in all: '0', '1', '2', '3' and 3 more. "
        "If they are quantities, pass --type team=number.",
        "Read 'sent' as dates from 2024-03-01 to 2024-09-30.",
        "Read 'score' as numbers from 1.3 to 4.7.",
    ]
    assert "team[6]" in result.column("term", "effects.csv")
    result = run(*line, "--type", "Team=Number", out=tmp_path / "numbers")
    assert result.column("term", "effects.csv") == ["team"] * 2


def test_effects_over_time_are_those_of_python(on_survey, survey, tmp_path):
    file = on_survey(TOPICS).out / "model.safetensors"
    result = run("topics", survey, "--model", file, "--time", "Sent", out=tmp_path)
    frame = pd.read_csv(survey, sep=";", skiprows=2)
    effects = partial(
        cotopic.effects, cotopic.curate(cotopic.load(file)), frame[" Text"], "Sent", columns=frame
    )
    in_python, trends = effects(), pd.read_csv(tmp_path / "trends.csv", sep=";")
    pd.testing.assert_frame_equal(trends, effects(trend=True), check_dtype=False, atol=0.05)
    assert set(in_python.term) == {"Sent (per year)"} and trends["count"].sum() == pytest.approx(59, abs=1)
    assert result.page.count("</title></circle>") == len(trends)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "effects.csv", sep=";"), in_python, rtol=1e-4)
    assert in_python.effect.abs().tolist() == pytest.approx([2, 2], abs=0.1)  # All of it, in half a year.
    assert result.page.count('<polygon class="band"') == 2 and "Jun 2024" in result.page
