"""`read_corpus`, which chooses the reader for a source and returns a `Corpus`."""

import io
import os
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from cotopic.corpus._alignment import rows_in_step
from cotopic.corpus._corpus import MIN_COUNT, Corpus, embedded
from cotopic.corpus._empty import warn_if_many
from cotopic.corpus._given import is_frame
from cotopic.corpus._spool import TextSpool
from cotopic.corpus._store import open_corpus
from cotopic.corpus._text import Tokenise, Tokeniser
from cotopic.corpus._view import View, names
from cotopic.corpus.readers import _records
from cotopic.corpus.readers._categories import LINES, commonest_spellings, items
from cotopic.corpus.readers._cells import Column
from cotopic.corpus.readers._columns import Table, Wanted, as_text, is_list, name_key, table_from, unpacked
from cotopic.corpus.readers._delimited import read_delimited
from cotopic.corpus.readers._files import check_file, entries, filled_lines, option, reading
from cotopic.corpus.readers._folder import Collection
from cotopic.corpus.readers._formats import COUNTS, FORMATS, TABLES, Format, format_of
from cotopic.corpus.readers._labels import Labels, Task, without_na
from cotopic.corpus.readers._matrices import read_counts
from cotopic.corpus.readers._types import checked_types
from cotopic.corpus.readers._workbook import read_workbook
from cotopic.runtime import PathLike, progress_if_slow, tracked

_FRAME = "the frame"
_ONE_A_LINE = Tokeniser(r"[^\n]+", stop_words=())


@rows_in_step
def read_corpus(
    source: Any,
    *,
    text: str | Sequence[str] | None = None,
    label: PathLike | None = None,
    id: str | None = None,
    views: str | Sequence[str] = (),
    task: Task | None = None,
    types: Mapping[str, str] | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    vocabulary: PathLike | None = None,
    skip_unreadable: bool = False,
    tokeniser: Tokenise | None = None,
    min_count: float | None = None,
    max_share: float = 1.0,
    max_words: int | None = None,
    embed: Any = None,
    vectors: Any = None,
) -> Corpus:
    """Return the corpus in a table, a file of lines, a folder, mail, a matrix of counts or a corpus file.

    Every document keeps its row. The source is read as a stream, and a large corpus stays on the disk.

    Args:
        source: A path, a pandas frame or a dict of columns. Any text format may be gzipped.
        text: The column of a table that holds the documents, or several to join; "text" by default.
            Letter case and surrounding spaces do not matter in the name of a column.
        label: The column that holds the labels; for a source without columns, a file of one label a
            line. The documents of a folder are labelled with their subfolders.
        id: The column that names the documents; by default "id", if there is one.
        views: Columns that list items, such as authors or tags. Each becomes a `View`.
        task: Keep the labels as typed ("classification"), or require numbers ("regression"). By default
            they are numbers if every one is a number.
        types: What some columns are, where their cells leave it open, as `{"store": "category"}`. The others
            are "number", "date", "several", "decimal-point", "decimal-comma", "day-first", "month-first",
            "year-first", "excel-date", and a date's pattern such as "%d%m%Y". "verbatim" keeps the HTML in
            the texts.
        format: The format, where the file's name does not tell it.
        encoding: Of text files, UTF-8 by default; and of mail that declares none, by default UTF-8 or
            Windows-1252, whichever it is.
        sheet: The sheet of a workbook, where several have the columns.
        decimal: The decimal mark of the labels, where they leave it open, as "1,250" does.
        vocabulary: For a matrix of counts, a file of one word a line.
        skip_unreadable: Give a message or a file of a folder that cannot be read an empty row, and warn.
        tokeniser: A function from a text to its words; `Tokeniser()` by default.
        min_count: Drop the words that occur less often. By default 4 for texts, and none for counts.
        max_share: Drop the words that are in a larger share of the documents.
        max_words: Keep only this many of the most frequent words.
        embed: Give each document a sentence vector: True for all-MiniLM-L6-v2, the name or folder of a
            sentence-transformers model, or any object with `encode(texts)`. A named model is downloaded once.
        vectors: Your own vectors instead, as an array or a .npy file with a row for each document.

    Raises:
        ValueError: With the file, the row and the cause, if the source cannot be read for certain.
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}.")
    reader = Reader(
        text=_names(text),
        label=label,
        id=id,
        views=_names(views),
        types=types,
        format=format,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
        vocabulary=vocabulary,
        skip_unreadable=skip_unreadable,
        tokeniser=tokeniser,
    )
    found = reader.read(source)
    corpus, labels = found.corpus, found.labels
    if labels is not None and (corpus.labels is None or task or label):
        with reading(_FRAME if found.kind == "frame" else Path(source)):
            corpus.labels = labels.values(task)
    if min_count is None:
        min_count = 0 if found.is_counted else MIN_COUNT
    corpus = corpus.prune(min_count=min_count, max_share=max_share, max_words=max_words)
    if (corpus := embedded(corpus, embed, vectors)).vectors is None and not found.is_counted:
        warn_if_many(corpus._words)
    return corpus


class Source(NamedTuple):
    """What a reader found: a corpus with no word dropped yet, and the labels as they were typed."""

    corpus: Corpus
    labels: Labels | None = None
    separator: str | None = None  # of a table in a text file
    kind: str = "frame"  # the format, or "folder"
    table: Table | None = None  # with the reader's `columns`
    headers: Mapping[str, Sequence[str]] = {}  # each message's sender, recipients and date

    @property
    def is_counted(self) -> bool:
        """Whether it came as counts, so that its vocabulary has been chosen already."""
        return self.kind in (*COUNTS, "corpus")


@dataclass(frozen=True)
class Reader:
    """The settings of `read_corpus` that say how to read. `optional_views` are read if they are there."""

    text: Sequence[str] = ()
    label: PathLike | None = None
    id: str | None = None
    views: Sequence[str] = ()
    optional_views: Sequence[str] = ()
    columns: Sequence[str] = ()  # kept as typed
    types: Mapping[str, str] | None = None
    verbatim: bool = False  # keep every cell of a table
    format: Format | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    vocabulary: PathLike | None = None
    skip_unreadable: bool = False
    tokeniser: Tokenise | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}.")
        checked_types(self.types)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}; try cp1252 or utf-16.") from None

    def read(self, source: Any) -> Source:
        if is_frame(source) or isinstance(source, Mapping):
            with reading(_FRAME):
                self._refuse_unused("frame")
                return self._from_table(source, "frame")
        if not isinstance(source, str | os.PathLike):
            advice = "For a list of texts, use Corpus.from_texts"
            raise TypeError(f"source must be a path or a table, got {type(source).__name__}. {advice}.")
        path = Path(source).expanduser()
        with reading(path):
            kind = "folder" if path.is_dir() else self._format(path)
            self._refuse_unused(kind)
            readers = {"lines": self._lines, "corpus": self._stored} | dict.fromkeys(COUNTS, self._counts)
            found = (readers | dict.fromkeys(TABLES, self._from_table)).get(kind, self._files)(path, kind)
            if not len(found.corpus):
                raise ValueError("it holds no documents")
            return (found if kind in TABLES else self._with_label_file(found, kind))._replace(kind=kind)

    def _format(self, path: Path) -> Format:
        check_file(path)
        names_column = self.label is not None and not Path(self.label).expanduser().is_file()
        has_columns = bool(self.text or self.id or self.views or self.columns or names_column)
        return self.format or format_of(path, self.encoding, has_columns=has_columns)

    def _refuse_unused(self, kind: str) -> None:
        is_table = kind in (*TABLES, "frame")
        applies = {"text": is_table, "id": is_table, "views": is_table, "columns": is_table}
        applies |= {"types": is_table, "sheet": kind == "xlsx", "vocabulary": kind in COUNTS}
        for name, used in applies.items():
            if getattr(self, name) and not used:
                needs = {"sheet": "a workbook", "vocabulary": "a matrix of counts"}.get(name, "a table")
                raise ValueError(f"{option(name)} applies to {needs}, and this is read as {kind!r}")

    def _table(self, source: Any, kind: str) -> Table:
        named = [os.fspath(name) for name in (self.label, self.id) if name is not None]
        optional = [*self.optional_views, *(["id"] if self.id is None else [])]
        texts, types = self.text or ["text"], checked_types(self.types)
        others = [*named, *self.views, *self.columns]
        used = set(map(name_key, (*texts, *others, *optional)))
        others += [name for name in types if name_key(name) not in used]  # A misspelt name is an error.
        wanted = Wanted(others, optional, texts, verbatim=self.verbatim, types=types)
        if kind == "csv":
            return read_delimited(source, wanted, self.encoding)
        if kind == "xlsx":
            return read_workbook(source, wanted, self.sheet)
        return table_from(_records.records(source, kind, wanted, self.encoding), wanted)

    def _from_table(self, source: Any, kind: str) -> Source:
        if kind == "mallet" and self.label is None:
            return replace(self, label="label")._from_table(source, kind)
        table = self._table(source, kind)
        table.decimal = self.decimal
        texts = table.texts.finish()
        ids: Any = _from_one(len(texts))
        if (name := self.id or "id") in table.columns:
            ids = [as_text(cell).strip() for cell in table.values(name)]
        listed = (name for name in (*self.views, *self.optional_views) if name in table.columns)
        views = {name.strip(): _item_view(table, name) for name in listed}
        corpus = Corpus._of(View.from_texts(texts, tokeniser=self.tokeniser), ids, None, views)
        corpus._remember(table.former_texts.finish())
        if self.label is None:
            return Source(corpus, None, table.separator, table=table)
        cells = without_na(table.values(name := os.fspath(self.label)), name)
        stated, expects_commas = table.wanted.stated(name), table.separator == ";"
        labels = Labels(cells, table.places, self.decimal, expects_commas, name=name, stated=stated)
        return Source(corpus, labels, table.separator, table=table)

    def _lines(self, path: Path, kind: str) -> Source:
        texts, numbers = TextSpool(), array("q")
        for number, line in tracked(filled_lines(path, self.encoding), "Reading"):
            texts.append(line.strip())
            numbers.append(number)
        ids = np.array(numbers, np.int64)
        return Source(Corpus._of(View.from_texts(texts.finish(), tokeniser=self.tokeniser), ids, None, None))

    def _stored(self, path: Path, kind: str) -> Source:
        corpus = open_corpus(path, self.tokeniser)
        return Source(corpus, None if corpus.labels is None else Labels.of_values(corpus.labels))

    def _files(self, path: Path, kind: str) -> Source:
        with progress_if_slow("Reading") as update:
            found = Collection(self.encoding, self.skip_unreadable, update)
            if kind == "folder":
                found.add_folder(path)
            elif kind == "mbox":
                found.add_mbox(path)
            else:
                found.add_message(path, path.name)
        found.warn_of_faults()
        corpus = found.documents.finish(ids=found.ids, tokeniser=self.tokeniser, min_count=1)
        labels = Labels(folders := found.folders(), list(map(repr, found.ids)), self.decimal, are_names=True)
        return Source(corpus, labels if any(folders) else None, headers=found.documents.headers())

    def _counts(self, path: Path, kind: str) -> Source:
        listed = Path(self.vocabulary).expanduser() if self.vocabulary else None
        counts, words = read_counts(path, kind, listed, self.encoding)
        view = View._of(counts, names(words, counts.shape[1], "vocabulary", "columns"), None, None)
        if words and self.tokeniser:  # Stop words and the pattern apply to words that are already counted.
            view = view._keep(np.flatnonzero([any(self.tokeniser(word)) for word in words]))
        return Source(Corpus._of(view, _from_one(counts.shape[0]), None, None))

    def _with_label_file(self, found: Source, kind: str) -> Source:
        if self.label is None:
            return found
        file = Path(self.label).expanduser()
        if not file.exists():
            advice = f"{option('label')} must name a file of one label a line"
            raise ValueError(f"it has no columns, so {advice}, and there is no file {str(file)!r}")
        # Two files of lines stay side by side, whichever lines are empty.
        numbers = found.corpus.ids.astype(int) if kind == "lines" else _from_one(len(found.corpus))
        with reading(file):
            cells = without_na(entries(file, self.encoding), file.name)
            if len(cells) < numbers[-1] or any(cells[numbers[-1] :]):
                raise ValueError(f"it has {len(cells):,} lines, where the documents need {numbers[-1]:,}")
        places = [f"line {number} of {file.name!r}" for number in numbers]
        return found._replace(labels=Labels([cells[number - 1] for number in numbers], places, self.decimal))


def _item_view(table: Table, name: str) -> View:
    """Return a view of the items that a column's cells list, each in its commonest spelling."""
    table.columns[name] = list(map(unpacked, table.columns[name]))
    cells = [as_text(cell) for cell in table.values(name, joined_by=LINES)]
    marks = LINES
    if not any(map(is_list, table.columns[name])):
        kind, notation = replace(Column.of_table(table, name), use="view").reading
        marks = notation if kind == "several" and notation else LINES
    spelled = commonest_spellings(Counter(item for cell in cells for item in items(cell, marks)))
    lines = (LINES.join(map(spelled.__getitem__, items(cell, marks))) for cell in cells)
    return View.from_texts(lines, tokeniser=_ONE_A_LINE)


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given or ()))


def _from_one(count: int) -> np.ndarray:
    return np.arange(1, count + 1, dtype=np.int64)
