"""A saved `STM` under the `topics` command and under `curate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.analysis import Design
from tests.cli.survey import run
from tests.saving import released

FILE = Path(released.__file__).parent / "format-2/structural.safetensors"


def test_the_command_gives_the_model_its_covariates_or_names_them(tmp_path):
    corpus, model = released.documents(), cotopic.load(FILE)
    frame = pd.DataFrame({"text": list(corpus.texts), "Kind": np.roll(corpus.labels, 1)})
    frame.to_csv(table := tmp_path / "a.csv", index=False)
    shares = np.float64(run("topics", table, "--model", FILE, out=tmp_path / "a").column("topic_0"))
    np.testing.assert_allclose(shares, model.transform(corpus, columns={"kind": frame.Kind})[:, 0], atol=1e-3)
    assert np.abs(shares - model.transform(corpus)[:, 0]).max() > 0.05

    frame[["text"]].to_csv(table, index=False)
    assert "no column 'kind'" in run("topics", table, "--model", FILE, out=tmp_path / "b", status=1).printed


def test_a_formulas_arithmetic_needs_the_columns_that_it_reads():
    model, columns = cotopic.load(FILE), {"income": [1, 5, 9, 20], "age": [20, 35, 31, 60]}
    model._design = Design.fit("log(income + 1) + I(age**2)", columns)
    assert cotopic.covariate_names(model) == ["income", "age", "kind"]


def test_curated_topics_have_each_groups_words():
    model = cotopic.load(FILE)
    curated = cotopic.curate(model).drop(0)
    tops = [curated.top_words(12, group=group).tolist() for group in model.groups_]
    assert tops == [model.top_words(12, group=group)[1:].tolist() for group in model.groups_]
    assert tops[0] != tops[1]
    merged = curated.merge(1, into=2).top_words(12, group=model.groups_[0])
    assert merged.shape == (1, 12) and {tops[0][0][0], tops[0][1][0]} < set(merged[0])
    with pytest.raises(ValueError, match="one of the categories"):
        curated.top_words(group="none")


def test_a_list_names_the_topics_that_are_left():
    curated = cotopic.curate(cotopic.load(FILE)).drop(1)
    assert curated.rename(["a", "b"]).names_ == {0: "a", 2: "b"}
    with pytest.raises(ValueError, match="each of the 2 topics, but has 3"):
        curated.rename(["a", "b", "c"])
    with pytest.raises(TypeError, match="a mapping or a list"):
        curated.rename("ab")
