"""Reading a run's input, from a file or from whatever a Python program has in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from cotopic.corpus import (
    Corpus,
    Labels,
    Reader,
    as_cell,
    as_counts,
    as_text,
    check_indexes,
    distinct_words,
    entries,
    holds_texts,
    is_positional,
    name_key,
)
from cotopic.runtime import warn
from cotopic.workflows import _words
from cotopic.workflows._input import Input, unused_name
from cotopic.workflows._interface import bare, option
from cotopic.workflows._options import Options

if TYPE_CHECKING:
    from pandas import DataFrame

_KINDS = "a path, a pandas frame, texts, a Corpus, a matrix of counts or an AnnData"


def path_of(data: Any) -> Path | None:
    return Path(data).expanduser() if isinstance(data, str | os.PathLike) else None


def read_input(data: Any, options: Options, columns: Sequence[str], views: Sequence[str]) -> Input:
    """Return the input, with its `columns` and with those of the `views` that it has."""
    reader = Reader(
        text=options.text or (),
        id=options.id,
        label=options.label if isinstance(options.label, str) else None,
        views=options.view or (),
        optional_views=views,
        columns=columns,
        types=options.type,
        format=options.format,
        encoding=options.encoding,
        sheet=options.sheet,
        decimal=options.decimal,
        skip_unreadable=options.skip_unreadable,
        tokeniser=_words.tokeniser(options),
    )
    if (path := path_of(data)) is None:
        return _from_memory(data, reader, options)
    for name in ("columns", "label", "vocabulary"):
        if not isinstance(options.given.get(name), str | Path | None):
            raise ValueError(
                f"With a path, {bare(name)} cannot be given from memory. Read the file first, with pandas or "
                "cotopic.read_corpus, and pass the result."
            )
    source = replace(reader, verbatim=True, vocabulary=options.vocabulary).read(path)
    if source.table is not None:
        return Input(source, path, has_names=(options.id or "id") in source.table.columns)
    return Input(source, path, has_names=source.kind == "folder" and not source.corpus.views)


def _from_memory(data: Any, reader: Reader, options: Options) -> Input:
    """Read the texts and columns as a file's table is read. Any counts then take the texts' place."""
    frame, counted = _frame_and_counts(data, reader, options)
    if options.vocabulary is not None and (counted is None or counted is data):
        raise ValueError(f"{bare('vocabulary')} applies to a matrix of counts.")
    if counted is not None and options.text:
        raise ValueError(f"{bare('text')} names a column of texts, and these documents are counted already.")
    if counted is None and not options.text and frame.shape[1] == 1:
        reader = replace(reader, text=[as_text(frame.columns[0])])
    labels = None if isinstance(options.label, str) else options.label
    if options.multilabel and isinstance(labels, list):
        labels = np.fromiter(labels, object)
    frame, label = _joined(frame, options.columns, labels)
    check_indexes({"data": frame, "embed": options.embed})
    if not len(frame):
        raise ValueError("data holds no documents.")
    reader, table = replace(reader, label=label or reader.label), frame
    if counted is not None:
        reader = replace(reader, text=[blank := _new_name("text", frame)], tokeniser=None)
        table = frame.assign(**{blank: ""})
    if options.multilabel:
        table = table.copy()
        for name in (name for name in table if name_key(as_text(name)) == name_key(str(reader.label))):
            table[name] = list(map(as_cell, table[name]))
    source = reader.read(table)

    has_ids = bool(options.id) or "id" in (name_key(as_text(name)) for name in frame.columns)
    if not (has_names := has_ids or not is_positional(frame.index)):
        source.corpus.ids = np.arange(1, len(frame) + 1)  # as the rows of a file are numbered
    if counted is not None:
        corpus = copy(counted)
        corpus.ids, corpus.views = source.corpus.ids, counted.views | source.corpus.views
        labels = source.labels or (None if corpus.labels is None else Labels.of_values(corpus.labels))
        is_pruned = counted is data or counted.texts is None
        source = source._replace(corpus=corpus, labels=labels, kind="corpus" if is_pruned else "frame")
    return Input(source, None, frame, has_names)


def _frame_and_counts(data: Any, reader: Reader, options: Options) -> "tuple[DataFrame, Corpus | None]":
    """Return the input's own columns, and its documents if they are counted already."""
    import pandas as pd

    if isinstance(data, Corpus):
        if reader.tokeniser is not None:
            flag = next(name for name in _words.FOR_THE_TOKENISER if name in options.given)
            raise ValueError(f"A Corpus has its words counted already, so {bare(flag)} does not apply.")
        is_numbered = np.array_equal(data.ids, np.arange(len(data)).astype(str))
        return pd.DataFrame({} if is_numbered else {"id": data.ids}, range(len(data))), data
    if all(hasattr(data, part) for part in ("X", "obs", "var_names")):  # an AnnData
        counted = _counted(data.X, data.var_names, reader, options)
        if np.any(counted.counts.data % 1):
            warn("X of the AnnData has fractions. The models need raw counts, which are often in its layers.")
        return data.obs, counted
    if isinstance(data, Mapping):
        data = pd.Series(data) if all(isinstance(text, str) for text in data.values()) else pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        if options.text or holds_texts(data) or data.empty:
            return data, None
        return data[[]], _counted(data.to_numpy(), list(map(as_text, data.columns)), reader, options)
    if not isinstance(data, Iterable) or isinstance(data, bytes | set):
        raise TypeError(f"data must be {_KINDS}; got a {type(data).__name__}.")
    data = list(data) if isinstance(data, Iterator) else data
    if sparse.issparse(data) or (len(data) and not holds_texts(data)):
        counted = _counted(data, None, reader, options)
        return pd.DataFrame(index=range(len(counted))), counted
    frame = (texts := pd.Series(data)).to_frame("text" if texts.name is None else texts.name)
    are_tokens = len(texts) > 0 and np.ndim(texts.iloc[0]) > 0
    if are_tokens:  # They are not cut again.
        return frame, Corpus.from_texts(texts, tokeniser=reader.tokeniser, min_count=1)
    return frame, None


def _counted(matrix: Any, words: Any, reader: Reader, options: Options) -> Corpus:
    """Return a matrix as a corpus. Stop words and the pattern apply to words that are already counted."""
    counts = as_counts(matrix, "data")
    if (listed := options.vocabulary) is not None:
        words = entries(listed, options.encoding) if isinstance(listed, Path) else listed
    corpus = Corpus(counts, None if words is None else distinct_words(list(map(str, words))))
    if words is None or reader.tokeniser is None:
        return corpus
    kept = np.flatnonzero([any(reader.tokeniser(word)) for word in corpus.vocabulary])
    return Corpus(counts[:, kept], corpus.vocabulary[kept])


def _joined(data: "DataFrame", columns: Any, labels: Any) -> "tuple[DataFrame, str | None]":
    """Return a copy of the frame with more columns, and the name of the one that has the labels."""
    import pandas as pd

    def by_place(name: str, given: Any) -> Any:
        if len(given) != len(data):
            raise ValueError(f"{bare(name)} has {len(given):,} rows, but there are {len(data):,} documents.")
        return given.set_axis(data.index)

    check_indexes({"data": data, "columns": columns, "label": labels})
    frame = data.copy()
    if columns is not None:
        columns = pd.DataFrame(columns)
        for name, column in by_place("columns", columns).items():
            if name not in frame.columns or not column.equals(frame[name]):
                frame[unused_name(name, frame.columns)] = column.array
        frame.index = columns.index if is_positional(data.index) else data.index
    if labels is None:
        return frame, None
    if np.ndim(labels) != 1:
        raise ValueError(f"{option('label')} takes the name of a column, or a label for each document.")
    frame[name := _new_name("label", frame)] = by_place("label", pd.Series(labels)).array
    return frame, name


def _new_name(name: str, frame: "DataFrame") -> str:
    return unused_name(name, {name_key(as_text(column)) for column in frame.columns})
