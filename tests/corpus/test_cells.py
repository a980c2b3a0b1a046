"""What a cell's text or items are."""

import json

import numpy as np
import pandas as pd
import pytest

from cotopic.corpus import read_corpus
from tests.corpus.tables import (
    delimited,
)


@pytest.mark.parametrize(
    "written",
    [list, tuple, set, np.array, json.dumps, lambda items: list(np.array(items))],
    ids=["list", "tuple", "set", "array", "json", "scalars"],
)
def test_lists_that_pandas_wrote_into_cells(read_file, written):
    cells = [written(items) for items in (["it's", "a; b", "thé"], ["thé"], [])]
    saved = pd.DataFrame({"text": [["tea", "jam"]] * 3, "tags": cells}).to_csv()
    corpus = read_file("a.csv", saved, views="tags")
    assert list(corpus.views["tags"].vocabulary) == ["a; b", "it's", "thé"]
    assert list(corpus.views["tags"].counts.sum(axis=1)) == [3, 1, 0] and corpus.texts[0] == "tea jam"


def test_several_text_columns_are_joined(read_file):
    corpus = read_file("a.csv", "Post Title,body\ntea,jam\n,fig\n", text=["post_title", "body"])
    assert list(corpus.texts) == ["tea\n\njam", "fig"]


@pytest.mark.parametrize(
    ("cells", "items"),
    [
        (["Roe, Ann; Poe, Bo", "Roe,  Ann"], ["poe, bo", "roe, ann"]),
        (["red wine, tea", "tea"], ["red wine", "tea"]),
        (["tea, jam", "jam, fig", "fig, ham, egg"], ["egg", "fig", "ham", "jam", "tea"]),
        ([["Roe, Ann"], ["Poe, Bo"]], ["poe, bo", "roe, ann"]),
        ([["a;b", "c"], None], ["a;b", "c"]),
        (["Acme Inc\uff1b tea", "Acme Inc.; \uff34\uff25\uff21"], ["acme inc", "tea"]),
    ],
)
def test_how_a_view_lists_its_items(cells, items):
    corpus = read_corpus(pd.DataFrame({"text": "tea", "by": cells}), views="by")
    assert list(corpus.views["by"].vocabulary) == items


@pytest.mark.parametrize("others", [[], ["Roe, Bo", "Poe, Ann"], ["Anonymous", "Bo, Cy", "Li, Di", "Ng, Ed"]])
def test_a_view_of_names_with_commas_must_be_stated(others):
    frame = pd.DataFrame({"text": "tea", "by": ["Roe, Ann", "Poe, Bo", *others]})
    with pytest.raises(ValueError, match=r"'Roe, Ann' in .* may be Roe and Ann or a name.*'category'"):
        read_corpus(frame, views="by")
    for stated, item in {"category": "roe, ann", "several": "roe"}.items():
        assert item in read_corpus(frame, views="by", types={"by": stated}).views["by"].vocabulary


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('<div dir="ltr"><p style="color: red">tea &amp; jam</p><p>fig</p></div>', "tea & jam\n\nfig"),
        ("tea<br />jam", "tea\njam"),
        ("<p>ask <ann@example.org> about List<String></p>", "ask <ann@example.org> about List<String>"),
        ("&lt;p&gt;tea &amp;amp; jam&lt;/p&gt;", "tea & jam"),
        ("Ann&#39;s &quot;tea&quot; at ?a=1&region;&copy=2", 'Ann\'s "tea" at ?a=1&region;&copy=2'),
        ("<style>p {}</style><b>my</b> <script> and <!-- stay", "my <script> and <!-- stay"),
        ("<b>if</b> x <a then y > b", "if x <a then y > b"),
        ("How do I centre a <div> if a <b and c> d?", None),
    ],
)
def test_html_in_a_cell_is_read_as_its_text(read_file, cell, text):
    saved = delimited([["id", "text"], [1, cell]])
    assert list(read_file("a.csv", saved).texts) == [text or cell]
    assert list(read_file("a.csv", saved, types={"text": "verbatim"}).texts) == [cell]
