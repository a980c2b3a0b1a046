"""The further header rows that survey tools write below the columns' names.

Qualtrics adds a row of questions and a row of import ids. SurveyMonkey adds one row, which names the parts
of a question that spans several columns. A row is taken for a header by how it differs from all those below.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple, Self

from cotopic.corpus.readers._categories import spelling
from cotopic.corpus.readers._cells import is_gap, stating
from cotopic.corpus.readers._columns import Wanted, as_text, listing, name_key

_IMPORT_ID = re.compile(r"\{\W*ImportId\b.*")
_QUALTRICS = re.compile(r"Response ?ID|(?:Start|End|Recorded) ?Date")
_NUMERIC = re.compile(r"[-+]?\d[\d\W]*(?:T[\d\W]+Z?|[AaPp][Mm])?")  # a number or a date
_FEWEST_BELOW = 3  # rows, to show what a column holds

Cells = Sequence[Any]


class _Column(NamedTuple):
    """A column's name, its cell in the row that may be a header, and the cells below that."""

    name: str
    top: str
    below: Sequence[str]

    @property
    def is_numeric(self) -> bool:
        filled = [cell for cell in self.below if cell and not is_gap(cell)]
        return bool(filled) and all(map(_NUMERIC.fullmatch, filled))

    @property
    def is_closed(self) -> bool:
        """Whether it holds numbers or a few recurring answers, so that a header would stand out."""
        return self.is_numeric or 0 < _FEWEST_BELOW * len({*self.below} - {""}) <= sum(map(bool, self.below))

    @property
    def has_odd_top(self) -> bool:
        """Whether the top cell differs from every cell below it, as a header would."""
        return bool(self.top) and not is_gap(self.top) and self.top not in self.below

    @property
    def restates_name(self) -> bool:
        return self.has_odd_top and len({name_key(x).replace(" ", "") for x in (self.name, self.top)}) == 1

    @property
    def asks(self) -> bool:
        is_question = [cell.endswith(("?", "\uff1f")) for cell in (self.top, *self.below)]
        return self.has_odd_top and is_question[0] and not any(is_question[1:])

    @property
    def lacks_id(self) -> bool:
        """Whether the top cell is the only one without a number."""
        return not self.top and self.is_numeric and all(self.below)


def count_further_headers(header: Cells, rows: Sequence[Cells], wanted: Wanted, place: str) -> int:
    """Return how many of the `rows` below the `header` are headers too. The first is at `place`."""
    for count, row in enumerate(rows[:2], 1):
        if (cells := list(filter(None, _texts(row)))) and all(map(_IMPORT_ID.fullmatch, cells)):
            return count
    if not rows:
        return 0
    table = zip_longest(*map(_texts, (header, *rows)), fillvalue="")
    columns = [_Column(name, top, below) for name, top, *below in table]
    if any(re.match(r"[-+]?\d", c.top) for c in columns if c.is_numeric) or columns[0].top.isdecimal():
        return 0
    texts = set(map(name_key, wanted.texts))
    closed = [
        c for c in columns if c.is_closed and name_key(c.name) not in texts and not wanted.stated(c.name)
    ]
    is_unlike = all(column.has_odd_top or not column.top for column in closed)
    odd = [column for column in closed if column.has_odd_top and is_unlike]
    if _is_from_qualtrics(columns, odd) or _is_from_surveymonkey(columns):
        return 1
    ambiguous = [
        c for c in odd if c.asks or (c.is_numeric and re.match(r"\D{5}", c.top)) or columns[0].lacks_id
    ]
    if ambiguous and len(rows) > _FEWEST_BELOW:
        name, top, _ = ambiguous[0]
        raise ValueError(
            f"{place} may be a second header: its {top[:60]!r} is unlike the rest of {name!r}. If it is one, "
            f"delete it. If not, empty that cell, or pass {stating('types', {name: 'category'})}"
        )
    return 0


def _is_from_qualtrics(columns: Sequence[_Column], odd: Sequence[_Column]) -> bool:
    """Return whether the row repeats the columns' names, or has questions in the `odd` columns."""
    restated = [column for column in columns if column.restates_name]
    numeric = [column for column in columns if column.is_numeric and column.has_odd_top]
    is_own = any(_QUALTRICS.fullmatch(column.top) for column in (*restated, *numeric))
    if is_own or len(restated) > 1 or any(column.is_numeric for column in restated):
        return True
    n_questions = sum(column.asks for column in columns)
    return any(column.asks and (column.is_numeric or n_questions > 1) for column in odd)


def _is_from_surveymonkey(columns: Sequence[_Column]) -> bool:
    """Return whether the row has that tool's own words, or two of the other signs that it leaves."""
    odd_tops = [column.top for column in columns if column.has_odd_top]
    signs = (
        "Response" in odd_tops,
        any(left.top and right.top and not right.name for left, right in pairwise(columns)),  # the parts
        columns[0].lacks_id or columns[0].restates_name,  # A workbook merges the id's two cells.
    )
    return "Open-Ended Response" in odd_tops or odd_tops.count("Response") > 1 or sum(signs) > 1


class Questions(NamedTuple):
    """The columns of a table whose questions may span several, of which only the first has a name.

    Attributes:
        header: Each part is called "Question - Part". After them come the whole questions that are wanted.
        spans: For each of those, its columns and what joins their cells.
    """

    header: tuple[Any, ...]
    spans: Sequence[tuple[range, str]] = ()

    @classmethod
    def of(cls, header: Cells, second: Cells, rows: Sequence[Cells], wanted: Wanted) -> Self:
        """Return the layout that a `header`, the `second` one below it, and some `rows` of data show."""
        columns = list(zip_longest(*map(_texts, (header, second, *rows)), fillvalue=""))
        starts = [at for at, (name, part, *_) in enumerate(columns) if name or not part]
        names, wholes, spans = [name for name, *_ in columns], list[str](), list[tuple[range, str]]()
        for span in map(range, starts, [*starts[1:], len(columns)]):
            if len(span) < 2 or not (question := names[span[0]]):
                continue
            names[span.start : span.stop] = [f"{question} - {columns[at][1]}" for at in span]
            if name_key(question) in map(name_key, (*wanted.others, *wanted.optional)):
                if not all(_is_choice(*columns[at][1:]) for at in span[:-1]):  # The last may be "Other".
                    parts = listing(names[span.start : span.stop])
                    raise ValueError(f"the question {question!r} has several answers; name one of {parts}")
                spans.append((span, "; "))
            elif name_key(question) in map(name_key, wanted.texts):
                spans.append((span, "\n\n"))
            else:
                continue
            wholes.append(question)
        return cls((*names, *wholes), spans)

    def cells(self, row: Cells) -> Cells:
        """Return a row's cells, followed by its answer to each whole question."""
        if not self.spans:
            return row
        width = len(self.header) - len(self.spans)
        own = [*row, *[None] * (width - len(row))][:width]
        return [
            *own,
            *(mark.join(filter(None, _texts([own[at] for at in span]))) for span, mark in self.spans),
        ]


def _texts(cells: Cells) -> list[str]:
    return [as_text(cell).strip() for cell in cells]


def _is_choice(part: str, *cells: str) -> bool:
    """Return whether a column holds only its own choice, or only one code for it."""
    values = set(map(spelling, cells)) - {""}
    return values <= {spelling(part)} or (len(values) == 1 and values.pop().isdecimal())
