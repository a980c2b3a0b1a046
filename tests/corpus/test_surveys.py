"""A survey tool's further headers are never documents, and a first row of data always is."""

import pytest

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DATA = "".join(f"{900 + row},2024-01-0{row + 1},tea,jam\n" for row in range(4))


@pytest.mark.parametrize(
    "headers",
    [
        "n,day,text,more\n,,Response,Response",
        "n,day,more,text\n,,Response,Open-Ended Response",
        "n,day,text,more\nWhich?,When?,Why?,What else?",
        "ResponseId,StartDate,text,more\nResponse ID,Start Date,Say why,Say more",
        "Progress,Finished on,text,more\nProgress,Finished on,Say why,Say more",
        'V1,V2,text,more\nA,B,C,D\n"{""ImportId"":""a""}","{""ImportId"":""b""}",,',
    ],
)
def test_further_headers_are_passed_over_in_every_joined_file(read_file, headers):
    assert len(read_file("a.csv", f"{headers}\n{DATA}")) == 4
    assert len(read_file("a.csv", f"{headers}\n{DATA}" * 2)) == 8


@pytest.mark.parametrize(
    "rows",
    [
        "id,kind,text\n1,Start Date,tea\n2,Pay,jam",
        "id,kind,text\na,Start Date,tea\nb,Pay,jam",
        "kind,text\nOpen-Ended Response,tea\nOpen-Ended Response,jam",
        "id,kind,text\n1,Response,tea\n2,Query,jam",
        "kind,text\nphoto,text\nfilm,jam",
        "id,kind,text\n1,kind,text\n2,photo,jam",
        "n,kind,text\n,photo,Why?\n2,film,jam",
        "text,kind,n\ntea,Response,\njam,Query,1\nfig,Query,2\npear,Query,3",
        "ref,kind,text,n\nT-1,Start Date,tea,-3\nT-2,Pay,jam,4",
        ",text,n\na,tea,\nb,jam,1\nc,fig,2",
        "text,n,\ntea,,check this\njam,1,\nfig,2,",
        "text,other\nWhy?,How?\nWho?,When?\nWho?,When?\nWho?,When?",
        "text\ntext\njam\ntext",
        "n,text\nunknown,tea\n2,jam\n3,fig\n4,pear",
        "n,text\npending,tea\n2,jam\n3,fig\n4,pear\npending,plum",
    ],
)
def test_a_first_row_that_resembles_a_header_is_data(read_file, rows):
    assert len(read_file("a.csv", rows)) == rows.count("\n")


@pytest.mark.parametrize(
    "headers",
    [
        "text,Q2\nHow was it?,Which branch?",
        "text,ResponseId\nSay more,Response ID",
        "text,Q2\nResponse,Response",
    ],
)
def test_a_survey_without_numbers_has_headers_too(read_file, headers):
    assert list(read_file("a.csv", f"{headers}\n" + "tea,North\n" * 4).texts) == ["tea"] * 4


@pytest.mark.parametrize(
    ("top", "row", "name"),
    [
        ("text,n\nSay why,How many", "tea,{}", "n"),
        ("text,subject\nSay why,Refund?", "tea,Billing", "subject"),
        ("n,text,Filiale\n,Offene Antwort,Antwort", "{},tea,Nord", "Filiale"),
    ],
)
def test_a_row_that_may_be_either_is_refused_until_its_odd_column_is_stated(read_file, top, row, name):
    saved = "\n".join([top, *map(row.format, range(4))])
    with pytest.raises(ValueError, match=rf"row 2 may be a second header.*types=\{{'{name}': 'category'"):
        read_file("a.csv", saved)
    assert len(read_file("a.csv", saved, types={name: "category"})) == 5


SPANNING = """\
n,Improve,,Branch,,,Rate,
,First,Second,NORTH,South,Other (please specify),Food,Staff
1,queue,soup,North,,,good,bad
2,,music,North,South,,bad,good
3,price,,,,Dock,good,good
"""


def test_a_question_that_spans_columns_is_read_whole_or_by_its_parts(read_file):
    corpus = read_file("a.csv", SPANNING, text="Improve", label="Branch", views="Branch")
    assert list(corpus.texts) == ["queue\n\nsoup", "music", "price"]
    assert list(corpus.labels) == ["North", "North; South", "Dock"]
    assert list(corpus.views["Branch"].vocabulary) == ["dock", "north", "south"]
    corpus = read_file("a.csv", SPANNING, text="Improve - Second", label="Rate - Staff")
    assert (list(corpus.texts), list(corpus.labels)) == (["soup", "music", ""], ["bad", "good", "good"])
    with pytest.raises(
        ValueError, match="'Rate' has several answers; name one of 'Rate - Food', 'Rate - Staff'"
    ):
        read_file("a.csv", SPANNING, text="Improve", label="Rate")
