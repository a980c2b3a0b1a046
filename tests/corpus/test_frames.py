"""Tables that are in memory."""

import pandas as pd
import pytest

from cotopic.corpus import read_corpus
from tests.corpus.tables import (
    NAMED,
    assert_is_the_table,
    records,
)

pytestmark = pytest.mark.filterwarnings("ignore:Read 'NA' in")


def test_a_frame():
    frame = pd.DataFrame(records()).replace("", None).convert_dtypes()
    assert_is_the_table(read_corpus(frame, min_count=1, **NAMED))
    assert_is_the_table(read_corpus(frame.set_index("id"), min_count=1, **NAMED))
    assert_is_the_table(read_corpus(frame.to_dict("list"), min_count=1, **NAMED))
    assert_is_the_table(read_corpus({name: frame[name] for name in frame}, min_count=1, **NAMED))
    with pytest.raises(ValueError, match="from_texts"):
        read_corpus({"a": "tea"})
    with pytest.raises(ValueError, match=r"^Cannot read the frame: it has no column 'text'"):
        read_corpus(pd.DataFrame({"body": ["tea"]}))


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        ([7, 7], ["7", "7"]),
        (pd.MultiIndex.from_tuples([("a", 2), ("a", 1)]), ["a/2", "a/1"]),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
        (pd.CategoricalIndex(["b", None], name="key"), ["b", ""]),
    ],
)
def test_any_index_gives_the_ids(index, ids):
    corpus = read_corpus(pd.DataFrame({"text": ["tea", "jam"], "y": [1, 2]}, index), label="y")
    assert (list(corpus.ids), list(corpus.texts), list(corpus.labels)) == (ids, ["tea", "jam"], [1, 2])
