import numpy as np
import pandas as pd
import pytest

from cotopic.datasets import load_poliblog
from experiments import poliblog


@pytest.fixture
def posts(dataset):
    return dataset(load_poliblog)


def test_the_papers_protocol_trains_on_one_class_until_310_posts(posts):
    assert set(poliblog.split("paper", 309, seed=0)[0].labels) == {1}
    assert set(poliblog.split("paper", 310, seed=0)[1].labels) == {-1}


def test_the_sound_protocol_is_stratified_and_disjoint(posts):
    train, test = poliblog.split("sound", 618, seed=0)
    assert sorted([*train.ids, *test.ids]) == sorted(posts.ids)
    assert np.mean(test.labels) == pytest.approx(np.mean(posts.labels), abs=0.01)
    assert set(test.ids) != set(poliblog.split("sound", 618, seed=1)[1].ids)


def test_table_1_leaves_out_the_small_training_sets():
    rows = pd.DataFrame(
        {"topics": 15, "method": "clustered", "n_train": [276, 301, 326], "error": [0, 0.9, 0.5]}
    )
    [row] = poliblog.table_1(rows).to_dict("records")
    assert (row["mean"], row["min"], row["paper's mean"]) == pytest.approx((0.7, 0.5, 0.6291))


@pytest.mark.exhaustive
def test_the_quick_run_writes_its_tables_and_figure(posts, tmp_path):
    poliblog.main(["--quick", "--out", str(tmp_path)])
    assert {"table1.md", "sound.md", "cost.md", "figure3.png"} <= {path.name for path in tmp_path.iterdir()}

    rows = pd.read_csv(tmp_path / "errors.rows.csv")
    assert rows.query("n_train == 301").error.tolist() == pytest.approx([464 / 472] * 3)
    sound = rows.query("protocol == 'sound'").groupby("method").error.mean()
    assert 0.1 < sound["predicted"] < sound["majority"]
    asked = pd.read_csv(tmp_path / "cost.csv")["sLDA predictions"]
    assert asked[0] == 155 and asked[1:].between(2, 10).all()
