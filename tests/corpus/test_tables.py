"""Tables in text files: their separators, quotes and headers."""

import csv
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import assume, given, strategies as st

from cotopic.corpus import read_corpus
from tests.corpus.tables import (
    NAMED,
    SAVED,
    assert_is_the_table,
    delimited,
    seeded,
)

pytestmark = pytest.mark.filterwarnings("ignore:Read 'NA' in")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(read_file, name):
    assert_is_the_table(read_file(name, SAVED[name], **NAMED))


def test_a_row_whose_cells_name_their_columns_is_data(read_file):
    saved = "id,text,Email,Phone,Chat\n1,tea,Email,Phone,Chat\n"
    assert list(read_file("a.csv", saved).texts) == ["tea"]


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


def test_what_may_be_a_misreading_is_read_aloud(read_file):
    with pytest.warns(UserWarning, match="Took row 3 for the header"):
        assert list(read_file("a.csv", "shop,Leeds\nmonth,May\nid,text\na,fig\n").texts) == ["fig"]
    with pytest.warns(UserWarning, match="several lines as one text, since the quotes in row 2"):
        assert len(read_file("a.tsv", 'text\n"tea\njam 12"\nfig\n')) == 2
    with pytest.warns(UserWarning, match="fewer cells than the header, first row 3"):
        assert list(read_file("a.csv", "text,kind\ntea,x\njam\n", label="kind").labels) == ["x", None]
    with pytest.warns(UserWarning, match="row 4, which holds totals"):
        assert list(read_file("a.csv", "id,text,n\n1,tea,2\n2,jam,3\nTotal,,5\n", label="n").labels) == [2, 3]


def test_one_document_a_line(read_file, write):
    corpus = read_file("a.txt.gz", "\ufefftea, jam\r\n\r\n42\r\nfig", label=write("kinds", "x\n\n\ny\n\n"))
    assert list(corpus.texts) == ["tea, jam", "42", "fig"]
    assert (list(corpus.ids), list(corpus.labels)) == (["1", "3", "4"], ["x", None, "y"])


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
