import csv
import gzip
import io
import json
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings, strategies as st

from cotopic.corpus import read_corpus
from cotopic.corpus.readers import _files

pytestmark = pytest.mark.filterwarnings("ignore:Read 'NA' in")
seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)

HEADER = ["id", "text", "kind", "tags"]
ROWS = [
    ["007", 'Café, "crème"; tea', "NA", "hot; sweet"],
    ["2", "two\nlines", "", "Sweet"],
    ["3", "", "null", ""],
]
NAMED = {"label": "kind", "views": ["tags"]}


def delimited(rows=(HEADER, *ROWS), **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def records(header=HEADER):
    return [dict(zip(header, row, strict=True)) for row in ROWS]


def assert_is_the_table(corpus):
    assert list(corpus.ids) == ["007", "2", "3"]
    assert list(corpus.texts) == [row[1] for row in ROWS]
    assert list(corpus.labels) == ["NA", None, "null"]
    assert list(corpus.vocabulary) == ["café", "crème", "lines", "tea"]
    assert list(corpus.views["tags"].vocabulary) == ["hot", "sweet"]
    assert corpus.views["tags"].counts.toarray().tolist() == [[1, 1], [0, 1], [0, 0]]


SAVED = {
    "plain.csv": delimited(),
    "CAPITALS.CSV": delimited(),
    "packed.csv.gz": delimited(),
    "bom.csv": "\ufeff" + delimited(),
    "crlf.csv": delimited().replace("\n", "\r\n"),
    "cr.csv": delimited().replace("\n", "\r"),
    "semicolons.csv": delimited(delimiter=";"),
    "bars.csv": delimited(delimiter="|"),
    "tabs.tsv": delimited(delimiter="\t"),
    "tabs.txt": delimited(delimiter="\t"),
    "all-quoted.csv": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "').replace('"\n', '" \n'),
    "sep-line.csv": "sep=;\n" + delimited(delimiter=";"),
    "title.csv": "Text\nExported, by the shop, today\n\n" + delimited(),
    "empty-rows.csv": delimited([[], HEADER, ROWS[0], [" "], [""] * 4, *ROWS[1:], [""] * 4, []]),
    "header-typed.csv": delimited([[" ID", "Text ", "KIND", "Tags"], *ROWS]),
    "joined.csv": delimited([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "joined-marks.csv": "\ufeff".join(["", *(delimited([HEADER, r], quoting=csv.QUOTE_ALL) for r in ROWS)]),
    "joined-reordered.csv": delimited([HEADER, ROWS[0], *(row[::-1] for row in (HEADER, *ROWS[1:]))]),
    "qualtrics.csv": delimited([HEADER, ["Who?", "Why?", "", ""], ['{"ImportId":"QID1"}'] * 4, *ROWS]),
    "qualtrics.xlsx": workbook(a=[HEADER, ["Response ID", "Why?", "Which?", "What?"], *ROWS]),
    "surveymonkey.csv": delimited([HEADER, ["", "Open-Ended Response", "Response", ""], *ROWS]),
    "columns.json": json.dumps(pd.DataFrame(records()).to_dict("list"), indent=2),
    "pandas.json": pd.DataFrame(records()).to_json(),
    "margins.csv": delimited([["", *row, ""] for row in (HEADER, *ROWS)]),
    "reversed.csv": delimited([row[::-1] for row in (HEADER, *ROWS)]),
    "lines.jsonl": "\n\n".join(map(json.dumps, records())),
    "keys.ndjson.gz": "\r\n".join(map(json.dumps, records(["ID", " Text", "Kind", "TAGS"]))),
    "array.json": "\ufeff" + json.dumps(records(), indent=2),
    "book.xlsx": workbook(notes=[["Read me"]], data=[["Survey"], [], *([None, *r] for r in (HEADER, *ROWS))]),
    "table.parquet": pd.DataFrame(records()).to_parquet(),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(read_file, name):
    assert_is_the_table(read_file(name, SAVED[name], **NAMED))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(read_file, encoding):
    with pytest.raises(ValueError, match=r"a\.csv.*line [12] is not UTF-8.*encoding="):
        read_file("a.csv", delimited().encode(encoding))
    assert_is_the_table(read_file("a.csv", delimited().encode(encoding), encoding=encoding, **NAMED))


def test_the_line_of_a_bad_byte_is_right_far_into_a_file(read_file):
    with pytest.raises(ValueError, match="line 5002 is not UTF-8"):
        read_file("a.csv", b"text\n" + b"plain words\n" * 5000 + b"caf\xe9\nmore\n")


def test_a_frame():
    frame = pd.DataFrame(records()).replace("", None).convert_dtypes()
    assert_is_the_table(read_corpus(frame, min_count=1, **NAMED))
    assert_is_the_table(read_corpus(frame.set_index("id"), min_count=1, **NAMED))
    assert_is_the_table(read_corpus(frame.to_dict("list"), min_count=1, **NAMED))
    assert_is_the_table(read_corpus({name: frame[name] for name in frame}, min_count=1, **NAMED))
    with pytest.raises(ValueError, match="from_texts"):
        read_corpus({"a": "tea"})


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


def test_a_row_whose_cells_name_their_columns_is_data(read_file):
    saved = "id,text,Email,Phone,Chat\n1,tea,Email,Phone,Chat\n"
    assert list(read_file("a.csv", saved).texts) == ["tea"]


def test_merged_cells_give_every_row_their_value(read_file):
    rows = [["text", "Both"], [None, "y", "z"], ["tea", "a"], ["jam"], ["fig"], ["pear", "b"], ["plum"]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(a=rows)))
    for cells in ("A1:A2", "B1:C1", "B3:B5"):
        book["a"].merge_cells(cells)
    book.save(file := io.BytesIO())
    assert list(read_file("a.xlsx", file.getvalue(), label="y").labels) == ["a", "a", "a", "b", None]
    assert len(read_file("a.xlsx", file.getvalue())) == 5


def test_formulas_with_no_saved_value_are_named(read_file):
    with pytest.warns(UserWarning, match=r"2 formula\(s\) have no saved value, first the one in B2"):
        read_file("a.xlsx", workbook(a=[["text", "y"], ["tea", "=1+1"], ['=A2&"s"', 2]]))


@pytest.mark.parametrize(
    ("saved", "options", "labels"),
    [
        ("d1\tpots\tkiln clay\nd2\ttall trees\toak\n", {}, ["pots", "tall trees"]),
        ("d1 __unknown__ kiln clay\nd2 __unknown__ oak\n", {}, [None, None]),
        ("d1 pots kiln clay\nd2  trees oak\n", {"format": "mallet"}, ["pots", "trees"]),
    ],
)
def test_mallets_lines(read_file, saved, options, labels):
    corpus = read_file("a.txt", saved, **options)
    assert (list(corpus.ids), list(corpus.texts)) == (["d1", "d2"], ["kiln clay", "oak"])
    assert list(corpus.labels) == labels


def test_threads_read_long_cells_at_once(write):
    file = write("a.csv", delimited([["id", "text"], *[["1", "-" * 200_000]] * 3]))
    limit, interval = csv.field_size_limit(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(map(len, pool.map(read_corpus, [file] * 8))) == [3] * 8
    finally:
        sys.setswitchinterval(interval)
    assert csv.field_size_limit() == limit


def test_a_single_column_needs_no_quotes_and_keeps_an_empty_text(read_file):
    corpus = read_file("a.csv", 'text\ntea, jam; figs\n""\n\n"cake, ""plain"""\n')
    assert list(corpus.texts) == ["tea, jam; figs", "", 'cake, "plain"']
    assert list(corpus.ids) == ["1", "2", "3"]


def test_tsv_without_quoting_may_have_stray_quotes(read_file):
    texts = ['"Tea is good', 'so is jam"', '"Figs" too']
    assert list(read_file("a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)).texts) == texts
    assert list(read_file("a.tsv", 'text\n"tea\njam, fig\n').texts) == ['"tea', "jam, fig"]


def test_a_very_long_cell(read_file):
    limit = csv.field_size_limit()
    assert read_file("a.csv", delimited([["id", "text"], ["1", "tea,\n" * 60_000]])).counts.sum() == 60_000
    assert csv.field_size_limit() == limit


def test_several_text_columns_are_joined(read_file):
    corpus = read_file("a.csv", "Post Title,body\ntea,jam\n,fig\n", text=["post_title", "body"])
    assert list(corpus.texts) == ["tea\n\njam", "fig"]


@pytest.mark.parametrize(
    ("cells", "items"),
    [
        (["Roe, Ann; Poe, Bo", "Roe,  Ann"], ["poe, bo", "roe, ann"]),
        (["red wine, tea", "tea"], ["red wine", "tea"]),
        ([["a;b", "c"], None], ["a;b", "c"]),
        (["Acme Inc\uff1b tea", "Acme Inc.; \uff34\uff25\uff21"], ["acme inc", "tea"]),
    ],
)
def test_how_a_view_lists_its_items(cells, items):
    corpus = read_corpus(pd.DataFrame({"text": "tea", "by": cells}), views="by")
    assert list(corpus.views["by"].vocabulary) == items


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


def test_what_may_be_a_misreading_is_read_aloud(read_file):
    with pytest.warns(UserWarning, match="Took row 3 for the header"):
        assert list(read_file("a.csv", "shop,Leeds\nmonth,May\nid,text\na,fig\n").texts) == ["fig"]
    with pytest.warns(UserWarning, match="several lines as one text, since the quotes in row 2"):
        assert len(read_file("a.tsv", 'text\n"tea\njam 12"\nfig\n')) == 2
    with pytest.warns(UserWarning, match="fewer cells than the header, first row 3"):
        assert list(read_file("a.csv", "text,kind\ntea,x\njam\n", label="kind").labels) == ["x", None]
    with pytest.warns(UserWarning, match="row 4, which holds totals"):
        assert list(read_file("a.csv", "id,text,n\n1,tea,2\n2,jam,3\nTotal,,5\n", label="n").labels) == [2, 3]


def test_a_workbook_shows_numbers_as_its_cells_do(read_file):
    book = openpyxl.load_workbook(io.BytesIO(workbook(a=[["id", "text"], [7, 12.0], [8.0, "tea_x000D_jam"]])))
    book["a"]["A2"].number_format = "000"
    book.save(file := io.BytesIO())
    corpus = read_file("a.xlsx", file.getvalue())
    assert (list(corpus.ids), list(corpus.texts)) == (["007", "8"], ["12", "tea\rjam"])


def test_two_sheets_with_the_columns_need_a_choice(read_file):
    book = workbook(May=[["text"], ["tea"]], June=[["text"], ["jam"]])
    with pytest.raises(ValueError, match=r"'May', 'June' all have the columns.*sheet="):
        read_file("a.xlsx", book)
    assert list(read_file("a.xlsx", book, sheet="june").texts) == ["jam"]


def test_one_document_a_line(read_file, write):
    corpus = read_file("a.txt.gz", "\ufefftea, jam\r\n\r\n42\r\nfig", label=write("kinds", "x\n\n\ny\n\n"))
    assert list(corpus.texts) == ["tea, jam", "42", "fig"]
    assert (list(corpus.ids), list(corpus.labels)) == (["1", "3", "4"], ["x", None, "y"])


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
@pytest.mark.filterwarnings("error::UserWarning")
@given(st.lists(st.text('ab,;\t|"\n é', max_size=8), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(read_file, texts, separator):
    rows = [["id", "text", "n"], *([row, text, 1] for row, text in enumerate(texts))]
    is_open = separator == "\t" and any("\t" in text and "\n" in text for text in texts)
    assume(not is_open)  # The next test has that case.
    corpus = read_file("a.csv", delimited(rows, delimiter=separator))
    assert [text.split() for text in corpus.texts] == [text.split() for text in texts]


def test_tsv_that_can_be_read_two_ways_says_so(read_file):
    with pytest.warns(UserWarning, match="quotes in row 2 could hold a line break"):
        assert list(read_file("a.tsv", 'id\ttext\n1\t"tea\n2\tjam"\n').texts) == ['"tea', 'jam"']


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
