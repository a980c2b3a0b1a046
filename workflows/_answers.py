"""Answers as a Python program gives them, by the rows that they are about."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from cotopic.corpus import as_cell, is_filled

if TYPE_CHECKING:
    from pandas import DataFrame, Index


def by_row(answers: Any, questions: "DataFrame", index: "Index") -> dict[int, Any]:
    """Return the answers by their documents' places in the input's `index`, with None for an empty one."""
    import pandas as pd

    waiting = (questions["row"] - 1).tolist()
    if isinstance(answers, pd.DataFrame):
        if (
            not {"row", "answer"} <= set(answers.columns)
            or not answers["row"].isin(range(1, len(index) + 1)).all()
        ):
            raise ValueError("A frame of answers needs the columns 'row' and 'answer' of `questions`.")
        rows, cells = (answers["row"].astype(int) - 1).tolist(), answers["answer"].tolist()
    elif isinstance(answers, pd.Series) and answers.index.equals(questions.index):
        rows, cells = waiting, answers.tolist()
    elif isinstance(answers, pd.Series | Mapping):
        keys, cells = list(answers.keys()), [cell for _, cell in answers.items()]
        if isinstance(answers, pd.Series) and len(waiting) < len(index) and keys == list(range(len(waiting))):
            raise ValueError(
                "answers is a Series with the index 0, 1, 2, ..., which is not that of `questions`. If it "
                "has an answer for each question, pass it as a list; if it is about those rows, as a dict."
            )
        rows = list(range(len(index))) if keys == index.tolist() else _places(keys, index)
    elif isinstance(answers, str | set) or not isinstance(answers, Iterable):
        raise TypeError(f"answers must be a list, a mapping, a Series or a frame; got {answers!r:.60}.")
    elif len(cells := list(answers)) == len(waiting):
        rows = waiting
    else:
        raise ValueError(
            f"answers has {len(cells):,} entries, but there are {len(waiting):,} questions. To answer only "
            "some, pass a mapping from the index of `questions`."
        )
    found: dict[int, Any] = {}
    for row, cell in zip(rows, cells, strict=True):
        cell = as_cell(cell)
        if found.setdefault(row, cell := cell if is_filled(cell) else None) != cell:
            raise ValueError(f"answers has two answers for the index {index[[row]].tolist()[0]!r:.60}.")
    return found


def _places(keys: list[Any], index: "Index") -> list[int]:
    places = {key: place for place, key in enumerate(index)}
    recurring = set(index[index.duplicated()])
    for key in keys:
        if key not in places:
            raise ValueError(f"answers has the key {key!r:.60}, which is not in the input's index.")
        if key in recurring:
            raise ValueError(
                f"The input's index has {key!r:.60} several times. Fill in the column 'answer' of "
                "`questions`, and pass that frame."
            )
    return [places[key] for key in keys]
