"""A table that cannot be read is refused, with its place and the cause."""

import gzip
import io
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from cotopic.corpus.readers import _files
from tests.corpus.tables import (
    NAMED,
    SAVED,
    assert_is_the_table,
    delimited,
    seeded,
)

pytestmark = pytest.mark.filterwarnings("ignore:Read 'NA' in")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(read_file, encoding):
    with pytest.raises(ValueError, match=r"a\.csv.*line [12] is not UTF-8.*encoding="):
        read_file("a.csv", delimited().encode(encoding))
    assert_is_the_table(read_file("a.csv", delimited().encode(encoding), encoding=encoding, **NAMED))


def test_the_line_of_a_bad_byte_is_right_far_into_a_file(read_file):
    with pytest.raises(ValueError, match="line 5002 is not UTF-8"):
        read_file("a.csv", b"text\n" + b"plain words\n" * 5000 + b"caf\xe9\nmore\n")


@pytest.mark.parametrize("name", SAVED)
def test_a_wrong_name_gets_the_columns_that_exist(read_file, name):
    with pytest.raises(ValueError, match=r"(?i)no column 'body'; its columns are .*'kind'"):
        read_file(name, SAVED[name], text="body")


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


BAD = [
    ("a.csv", "", "it is empty"),
    ("a.csv", "id,text\n", "holds no documents"),
    ("a.csv", 'id,text\n1,"a\nb"\n2,tea, jam\n', r"row 3 \(line 4\) has 3 cell"),
    ("a.csv", "id,text\n1,tea\nand jam\n", "row 3 has 1 cell"),
    ("a.csv", 'id,text\n1,"tea\n2,"jam"\n', "row 2 opens a quote"),
    ("a.csv", 'id,text\n1,tea\n2,"jam\n', "row 3 opens a quote"),
    ("a.csv", "kind,body\ntext,tea\ntext,jam\n", "no column 'text'; its columns are 'kind', 'body'"),
    ("a.csv", "n,kind,body\n1,photo,tea\n2,text,jam\n", "no column 'text'; its columns are 'n'"),
    ("a.csv", "kind,body\nphoto,tea\ntext,jam\nfig,cake\n", "no column 'text'; its columns are 'kind'"),
    ("a.csv", "text,text\ntea,jam\n", "2 columns called 'text'"),
    ("a.csv", "id,text\n1,tea".encode("utf-16-le"), "UTF-16"),
    ("a.jsonl", '{"text": "tea"}\n\n{"text": "jam"', "line 3 is not JSON"),
    ("a.jsonl", '{"text": "tea"}\n"jam"', "line 2 is not an object"),
    ("a.jsonl", '{"text": "tea"}\n{"body": "jam"}', "line 2 has no column 'text'"),
    ("a.jsonl", '{"text": {"en": "tea"}}\n' * 2, "line 1, 'text' is a dict"),
    ("a.json", '{"text": ["tea", "jam"], "id": [1]}', "columns differ in their lengths"),
    ("a.json", pd.DataFrame({"text": ["tea"]}).to_json(orient="split"), "orient='records'"),
    (
        "a.csv",
        "id,text,n\n1,tea,2\nid,body,n\n2,jam,3\n",
        "row 3 starts a file that was joined on, and it has no column 'text'",
    ),
    ("a.txt", "pots\tkiln\ntrees\toak\n", "cells between tabs"),
    ("a.txt", "id\tkind\tbody\nd1\tpots\tkiln\n", "name the column of a header with text="),
    ("a.jsonl", '{"text": ' + "[" * 100_000, "line 1 is nested too deeply"),
    ("a.xlsx", "id,text", "not what its name says"),
    ("a.xlsx", zipped(note="tea"), "not an xlsx workbook"),
    ("a.xls", "", r"save it as \.xlsx"),
    ("a.parquet", SAVED["table.parquet"][:-20], "not a Parquet file"),
    ("a.csv.GZ", gzip.compress(b"text\ntea\n")[:-9], "cut short"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=[cause for *_, cause in BAD])
def test_a_bad_table_is_named_with_its_row_and_cause(read_file, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_file(name, content)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"format": "pdf"}, "format must be one of"),
        ({"sheet": "May"}, "sheet= applies to a workbook"),
        ({"vocabulary": "v.txt"}, "applies to a matrix"),
        ({"task": "ranking"}, "task must be"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(read_file, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_file("a.csv", delimited(), **options)


@pytest.mark.parametrize(("name", "module"), [("book.xlsx", "openpyxl"), ("table.parquet", "pyarrow")])
def test_a_missing_extra_is_named(read_file, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"cotopic\[{name.partition('.')[2]}\]"):
        read_file(name, SAVED[name])


def test_input_past_a_limit_is_refused(read_file, monkeypatch):
    monkeypatch.setattr(_files, "ALWAYS_UNPACKED", 2**20)
    monkeypatch.setattr(_files, "MAX_DOCUMENT_SIZE", 2**20)
    repeated = pd.DataFrame({"text": np.repeat("tea " * 1000, 2000)}).to_parquet()
    for name, content in {
        "a.csv.gz": "\n" * 2**21,
        "a.xlsx": zipped(a=" " * 2**21),
        "a.pq": repeated,
    }.items():
        with pytest.raises(ValueError, match="unpacks to over the limit: 1 MB"):
            read_file(name, content)
    with pytest.raises(ValueError, match="line 2 is over the limit of 1 MB"):
        read_file("a.txt", "tea\n" + "a" * 2**21)
    with pytest.raises(ValueError, match="row 2 is over the limit of 1 MB"):
        read_file("a.csv", 'id,text\n1,"' + f"{'a' * 1023}\n" * 1025 + '"')


@seeded
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["plain.csv", "tabs.tsv", "lines.jsonl", "book.xlsx", "table.parquet"])
@given(st.data())
def test_a_damaged_table_is_read_or_refused_by_name(read_file, name, data):
    raw = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    start = data.draw(st.integers(0, len(raw)))
    damaged = raw[:start] + data.draw(st.binary(max_size=3)) + raw[start + data.draw(st.integers(0, 3)) :]
    try:
        corpus = read_file(name, damaged, **NAMED)
    except ValueError as error:
        assert name in str(error) and "\n" not in str(error)
    else:
        assert len(corpus) == len(corpus.labels) <= 5
