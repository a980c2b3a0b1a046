"""Every kind of input that the functions take, and how they name what is wrong."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cotopic
from cotopic.runtime import _progress
from tests.cli.survey import CLUSTER, KINDS, on_survey as on_survey, survey as survey

pytestmark = pytest.mark.filterwarnings("ignore:No word is left")

INDEX = pd.Index([f"doc {row}" for row in range(60)], name="key")
TWO = pd.DataFrame({"text": ["green tea", "late parcel"], "kind": ["x", "y"]}, index=[7, 3])


@pytest.fixture(scope="module")
def corpus(survey):
    return cotopic.read_corpus(survey)


def as_kind(kind, corpus):
    """The documents, the keywords that they need, and the index and first columns of their result."""
    texts, kinds = list(corpus.texts), pd.DataFrame({"kind": KINDS}, INDEX)
    counts = pd.DataFrame(corpus.counts.toarray(), INDEX, corpus.vocabulary)
    cells = SimpleNamespace(X=corpus.counts, obs=kinds, var_names=counts.columns)
    return {
        "frame": (kinds.assign(Body=texts), {"text": "body"}, INDEX, ["kind", "Body"]),
        "series": (pd.Series(texts, INDEX, name="body"), {"columns": kinds}, INDEX, ["body", "kind"]),
        "generator": (iter(texts), {"columns": {"kind": KINDS}}, range(60), ["text", "kind"]),
        "tokens": ([text.split() for text in texts], {"columns": kinds}, INDEX, ["text", "kind"]),
        "dict": ({"text": texts, "kind": KINDS}, {}, range(60), ["text", "kind"]),
        "corpus": (corpus, {"columns": {"kind": KINDS}}, range(60), ["id", "kind", "text"]),
        "matrix": (corpus.counts, {"vocabulary": corpus.vocabulary, "columns": kinds}, INDEX, ["kind"]),
        "counts": (counts, {"columns": kinds}, INDEX, ["kind"]),
        "anndata": (cells, {}, INDEX, ["kind"]),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["frame", "series", "generator", "tokens", "dict", "corpus", "matrix", "counts", "anndata"]
)
def test_documents_keep_their_index_and_columns(on_survey, corpus, tmp_path, kind):
    data, keywords, index, columns = as_kind(kind, corpus)
    result = cotopic.cluster(data, model=on_survey(CLUSTER).out / "model.safetensors", by="kind", **keywords)
    documents = result.documents
    assert documents.index.tolist() == list(index) and list(documents)[: len(columns) + 2] == [
        *columns,
        "cluster",
        "name",
    ]
    assert documents.cluster.tolist()[:59] == list(map(int, on_survey(CLUSTER).column("cluster")[:59]))
    assert result.effects.effect.abs().tolist() == pytest.approx([1, 1]) and result.trends.empty
    result.write(tmp_path)
    assert pd.read_csv(tmp_path / "documents.csv").kind.notna().sum() == 30


@pytest.mark.parametrize(
    ("data", "keywords", "error", "cause"),
    [
        (TWO, {}, ValueError, "k is required, unless model names"),
        (TWO, {"k": 0}, ValueError, "For k, 0 is not a whole number from 1 to 2,000"),
        (TWO, {"k": 2.5}, ValueError, "For k, 2.5 is not a whole number"),
        (TWO, {"k": 3}, ValueError, "k is 3, but the data has 2 documents"),
        (TWO, {"k": 2, "views": "kind"}, TypeError, "no keyword 'views'. Did you mean 'view'"),
        (TWO, {"k": 2, "budget": 1}, TypeError, "no keyword 'budget'"),
        (TWO, {"k": 2, "text": "body"}, ValueError, "no column 'body'.*Name the one with the texts in text="),
        (TWO, {"k": 2, "by": TWO.kind}, ValueError, "For by, this Series is not a name or a list of names"),
        (TWO, {"k": 2, "min_count": 5}, ValueError, "check min_count= and max_share="),
        (TWO, {"k": 2, "time": "kind"}, ValueError, "as in type={'kind'"),
        (TWO, {"k": 2, "label": ["a"]}, ValueError, "label has 1 rows, but there are 2 documents"),
        (TWO, {"k": 2, "label": TWO.kind[::-1]}, ValueError, "data and label share an index"),
        (TWO, {"k": 2, "folders": True}, ValueError, "folders files messages, and the data is not mail"),
        (TWO, {"model": cotopic.LDA()}, ValueError, "model is a model of the kind LDA"),
        (TWO[:0], {"k": 2}, ValueError, "data holds no documents"),
        ([], {"k": 2}, ValueError, "data holds no documents"),
        (7, {"k": 2}, TypeError, "data must be a path, a pandas frame"),
        (-np.eye(2), {"k": 2}, ValueError, "data"),
        (np.eye(2), {"k": 2, "text": "a"}, ValueError, "counted already"),
        (cotopic.Corpus(np.eye(2)), {"k": 2, "phrases": True}, ValueError, "so phrases does not apply"),
        ("a.csv", {"k": 2, "label": ["a", "b"]}, ValueError, "With a path, label cannot be given"),
    ],
)
def test_an_error_names_the_keyword(data, keywords, error, cause):
    with pytest.raises(error, match=cause) as raised:
        cotopic.cluster(data, **keywords)
    assert "--" not in str(raised.value)


def test_a_warning_names_the_index_and_points_to_the_call(on_survey):
    texts = pd.Series(["green tea", "?"], ["a", "b"])
    with pytest.warns(UserWarning, match="first the one with the index 'b'.*token_pattern=") as caught:
        cotopic.cluster(texts, model=on_survey(CLUSTER).out / "model.safetensors")
    assert caught[0].filename == __file__


def test_reading_shows_progress_only_when_it_is_slow(tmp_path, capsys, monkeypatch):
    (file := tmp_path / "a.csv").write_text("text\n" + "green tea\n" * 200)
    cotopic.read_corpus(file)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(_progress, "SLOW", 0)
    cotopic.read_corpus(file)
    assert capsys.readouterr().err == "Reading: 64 documents\nCounting words: 64 of 200 documents\n"
