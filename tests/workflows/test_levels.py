"""`cluster` with two levels, and with the count left open."""

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.cli import main

GROUPS = ["apple pear plum", "leek kale bean", "nut bolt screw", "saw drill file"]
THEMES = ["fresh ripe tasty", "steel sharp heavy"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    rng, file = np.random.default_rng(0), tmp_path_factory.mktemp("levels") / "shop.csv"
    texts = [" ".join(rng.choice(f"{GROUPS[n % 4]} {THEMES[n % 4 // 2]}".split(), 12)) for n in range(120)]
    pd.DataFrame({"text": [*texts, "zebra"]}).to_csv(file, index=False)
    return file


def test_both_levels_are_written_and_edited_in_one_sheet(shop, tmp_path, capsys):
    command = ["cluster", str(shop), "-k", "2,4", "--out", str(tmp_path)]
    assert main(command) == 0 and "4 clusters under 2 parents" in capsys.readouterr().out
    documents, sheet = (
        pd.read_csv(tmp_path / f"{name}.csv", dtype=str) for name in ("documents", "clusters")
    )
    assert len(set(zip(documents.parent[:120], np.arange(120) % 4 // 2, strict=True))) == 2
    assert (
        list(sheet.level) == ["cluster"] * 4 + ["parent"] * 2
        and documents.outlier_score.astype(float)[120] > 0
    )

    food, tools = documents.parent[[0, 2]]
    sheet.loc[sheet.cluster == food, "name"], sheet.loc[sheet.cluster == tools, "drop"] = "Food", "yes"
    sheet.loc[sheet.parent == tools, "parent"] = food
    sheet.to_csv(tmp_path / "clusters.csv", index=False)
    assert main(command) == 0
    printed = capsys.readouterr()
    assert "No new fit" in printed.out and "'parent', which cannot be edited" in printed.err
    documents = pd.read_csv(tmp_path / "documents.csv")[:4]
    assert list(documents.parent_name[:2]) == ["Food"] * 2 and documents.cluster[2:].isna().all()


def test_auto_says_why(shop, capsys):
    result = cotopic.cluster(shop, "auto")
    assert 2 <= len(result.groups) <= 4 and result.model.scores_[6] < result.model.scores_[4]
    assert "scores: " in str(result) and result.documents.outlier[120]


@pytest.mark.parametrize(("command", "k"), [("topics", "2,4"), ("cluster", "4,4"), ("cluster", "1,000")])
def test_other_pairs_are_refused(shop, capsys, command, k):
    with pytest.raises(SystemExit):
        main([command, str(shop), "-k", k, "--out", str(shop.parent / "refused")])
    assert "-k" in capsys.readouterr().err
