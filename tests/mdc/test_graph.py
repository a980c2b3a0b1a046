import numpy as np
import pandas as pd
import pytest

from cotopic import Corpus
from cotopic.corpus import View
from cotopic.mdc import InteractionGraph

ONES = np.ones((3, 2))


def named(graph, pair):
    cells = graph.tables[pair].tocoo()
    rows, columns = (graph.elements[variable] for variable in pair)
    return {
        (rows[i], columns[j]): count for i, j, count in zip(cells.row, cells.col, cells.data, strict=True)
    }


def test_columns_are_counted_with_lists_and_gaps():
    frame = pd.DataFrame(
        {
            "user": ["u1", "u1", "u2", None],
            "item": ["pen", "pen", "ink", "cap"],
            "tag": [["red", "new"], "red", pd.NA, ["new"]],
            "times": [1, 2, 5, 7],
        }
    )
    graph = InteractionGraph.from_columns(frame, [("user", "item"), ("item", "tag")], count="times")
    assert graph.sizes == {"user": 2, "item": 3, "tag": 2}
    assert named(graph, ("user", "item")) == {("u1", "pen"): 3, ("u2", "ink"): 5}
    assert named(graph, ("item", "tag")) == {("pen", "red"): 3, ("pen", "new"): 1, ("cap", "new"): 7}


def test_edge_lists_share_their_elements():
    graph = InteractionGraph.from_edge_lists({("a", "b"): [(1, "x"), (1, "x", 2)], ("c", "b"): [(7, "y")]})
    assert named(graph, ("a", "b")) == {(1, "x"): 3}
    assert graph.uninformed("b").tolist() == [False, False] and graph.tables["a", "b"].shape == (1, 2)


def test_a_corpus_is_a_star_without_its_empty_views():
    views = {"people": View(ONES, ["p", "q"]), "subject": View(np.ones((3, 0)))}
    graph = InteractionGraph.from_corpus(Corpus(ONES, views=views))
    assert list(graph.tables) == [("documents", "words"), ("documents", "people")]
    assert graph.elements["people"].tolist() == ["p", "q"]


def test_an_edge_can_be_named_from_either_end():
    graph = InteractionGraph({("a", "b"): ONES, ("a", "c"): ONES}, weights={("b", "a"): 2})
    changed = graph.replace(tables={("c", "a"): 3 * ONES.T})
    assert changed.weights == {("a", "b"): 2, ("a", "c"): 1} and changed.stated_weights == {("a", "b"): 2}
    assert changed.tables["a", "c"].toarray().tolist() == (3 * ONES).tolist()
    assert graph.tables["a", "c"].sum() == 6


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({}, {}, "at least one edge"),
        ({"ab": ONES}, {}, "pair of names"),
        ({("a", "a"): ONES}, {}, r"\('a', 'a'\) links a variable to itself"),
        ({("a", "b"): ONES, ("b", "a"): ONES.T}, {}, r"\('b', 'a'\) is given twice"),
        (
            {("a", "b"): ONES, ("b", "c"): ONES},
            {},
            r"'b' has 2 elements .*\('a', 'b'\), but 3 .*\('b', 'c'\)",
        ),
        ({("a", "b"): np.ones((3, 0))}, {}, "'b' has no elements"),
        ({("a", "b"): -ONES}, {}, r"edge \('a', 'b'\) holds -1"),
        ({("a", "b"): ONES}, {"elements": {"c": [1]}}, "'c' has no edge"),
        ({("a", "b"): ONES}, {"elements": {"a": [1]}}, "'a' has 3 elements"),
        ({("a", "b"): ONES}, {"weights": {("a", "b"): -1}}, r"edge \('a', 'b'\).*got -1"),
        ({("a", "b"): ONES}, {"weights": {("a", "b"): np.nan}}, "got nan"),
        ({("a", "b"): ONES}, {"weights": {("a", "c"): 1}}, r"\('a', 'c'\), which is not an edge"),
        ({("a", "b"): ONES}, {"weights": [1]}, "weights must map edges"),
    ],
)
def test_a_bad_graph_names_the_edge_or_the_variable(tables, options, message):
    with pytest.raises(ValueError, match=message):
        InteractionGraph(tables, **options)


def test_bad_records_are_named():
    with pytest.raises(ValueError, match="no column 'b'"):
        InteractionGraph.from_columns({"a": [1]}, [("a", "b")])
    with pytest.raises(ValueError, match="one length"):
        InteractionGraph.from_columns({"a": [1], "b": [1, 2]}, [("a", "b")])
    with pytest.raises(ValueError, match=r"\('a', 'b'\) lists \(1, 2, -1\)"):
        InteractionGraph.from_edge_lists({("a", "b"): [(1, 2, 5), (1, 2, -1)]})
    with pytest.raises(ValueError, match="lists 4"):
        InteractionGraph.from_edge_lists({("a", "b"): [4]})
