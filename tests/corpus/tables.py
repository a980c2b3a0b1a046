"""One small table, in every form that people save it in."""

import csv
import io
import json

import openpyxl
import pandas as pd
from hypothesis import HealthCheck, settings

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
